"""The entry point. Neither the window nor the commands wait for the other's imports."""

import sys

from app.logs import start_log
from backend.errors import explain
from backend.profile import Profile
from backend.tasks import log_bug


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        if sys.argv[1:] in ([], ["open"]):
            from app.window import open_window

            start_log(profile := Profile())
            open_window(profile, ())
        else:
            from app.cli.group import parlour

            parlour()
    except Exception as error:
        log_bug(error)
        sys.exit("".join(filter(str.isprintable, explain(error))))
