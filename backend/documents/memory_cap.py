"""Ends the worker that reads files before one file can take the computer's memory."""

import os
import sys
import threading
import time

import psutil

MOST_MEMORY = 2_000_000_000
LAST_WORDS = "memory allocation of"  # as Rust begins its own, when the system refuses it memory
TOO_MUCH_MEMORY = "Reading this takes more than the limit of 2 GB of memory. Attach a part of it."


def cap_memory(most: int = MOST_MEMORY) -> None:
    """Watches this process's memory from now on. Only Linux can also refuse a sudden request."""

    def watch() -> None:
        process = psutil.Process()
        while process.memory_info().rss < most:
            time.sleep(0.05)
        os.write(2, f"{LAST_WORDS} more than the limit\n".encode())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY:  # twice as much, since reserved memory counts here
            resource.setrlimit(resource.RLIMIT_DATA, (2 * most, hard))
