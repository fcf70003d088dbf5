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
