import asyncio
import time

import psutil


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        await asyncio.sleep(0.01)
    return value


async def until_idle(host):
    worker = psutil.Process(host.worker.pid)
    while await asyncio.to_thread(worker.cpu_percent, 0.5) > 5:
        pass


async def until_at_rest(services):
    """Waits until every task has ended but the window's own, so that nothing more can happen."""
    lasting = ("_look_after_store", "serve")
    await until(lambda: all(t.get_coro().__name__ in lasting for t in services.tasks._running))
