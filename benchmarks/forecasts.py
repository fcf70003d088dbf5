"""Estimated memory and speed beside the measured ones, and what the API adds to a first token."""

import asyncio
import http.client
import json
import statistics
import sys
import time
from pathlib import Path

import psutil

from app.api.server import ApiServer
from backend.engine.contract import Generate, Prompt, Token
from backend.engine.fit import Plan, needs
from benchmarks.harness import heading, passage, row, session


async def api_overhead(services):
    server, direct = ApiServer(services, 0), []
    serving = asyncio.create_task(server.run())
    load = services.manager.load_request(await services.manager.resolve("repeater", "chat"))
    for _ in range(100):
        began, times = time.perf_counter(), []
        await services.hosts["chat"].call(
            load,
            Generate(Prompt("a")),
            lambda e, times=times: isinstance(e, Token) and times.append(time.perf_counter()),
        )
        direct.append(times[0] - began)

    def request():
        began = time.perf_counter()
        connection = http.client.HTTPConnection(server.address.split("/")[2])
        body = json.dumps({"model": "repeater", "prompt": "a", "stream": True})
        connection.request(
            "POST",
            "/v1/completions",
            body,
            {"Authorization": f"Bearer {services.profile.key_for_api()}"},
        )
        assert connection.getresponse().readline().startswith(b"data:")
        return time.perf_counter() - began

    served = [await asyncio.to_thread(request) for _ in range(100)]
    serving.cancel()
    print(
        "\nThe API adds "
        f"{1000 * (statistics.median(served) - statistics.median(direct)):.1f} ms to the "
        "first token."
    )


async def main(models):
    heading("Model", "Memory, estimated", "measured", "Tokens/s, forecast", "measured")
    for path in models:
        async with session(path) as ours:
            services, facts = ours.services, ours.chat.model.facts
            await ours.ready()
            await services.machine.survey()
            ours.chat.type("Write a story.")
            speed = (await ours.send(max_tokens=48, ignore_eos=True)).tokens_per_s
            ours.chat.type(passage(1, 1000))
            await ours.send(max_tokens=1)
            host = services.hosts["chat"]
            sizes = (
                needs(facts, Plan(host.status.loaded.context)).on_cpu,
                psutil.Process(host.worker.pid).memory_info().rss,
            )
            row(
                Path(path).stem,
                *(f"{size / 1e6:.0f} MB" for size in sizes),
                f"{services.machine.forecast(facts).tokens_per_s:.1f}",
                f"{speed:.1f}",
            )
    async with session() as ours:
        await api_overhead(ours.services)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
