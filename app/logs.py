"""The local log. It never holds chat text."""

import logging
from logging.handlers import RotatingFileHandler

from backend.profile import Profile


def start_log(profile: Profile) -> None:
    handler = RotatingFileHandler(
        profile.log, maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True
    )
    logging.raiseExceptions = False  # a full disk must not print tracebacks
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(process)d %(name)s: %(message)s")
    for package in ("app", "backend", "ui"):  # libraries may quote what they handle
        logging.getLogger(package).setLevel(logging.INFO)
