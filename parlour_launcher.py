"""Starts the command, the window or a worker.

Parlour's packages have common names, such as `app`. So this module, whose name is its own, first
takes the user's folders off the import path.
"""

import os
import sys


def main() -> None:
    if not getattr(sys, "frozen", False):
        absolute = os.path.abspath  # pathlib could itself be shadowed
        listed = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        users = set(map(absolute, listed if listed != [""] else ()))
        others = [folder for folder in sys.path if absolute(folder) not in users]
        sys.path[:] = [*others, os.path.dirname(__file__)]  # noqa: PTH120
    if sys.argv[1:2] == ["--worker"]:
        from backend.workers.main import main as start
    else:
        from app.main import main as start
    start()
