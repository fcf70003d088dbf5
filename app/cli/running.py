"""How a command reaches the backend, and how it prints."""

import asyncio
import gc
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar, cast

import click
import msgspec

from app.commands import Refresh, perform
from app.instance import Instance, relay
from backend.errors import ParlourError
from backend.profile import Profile
from backend.services import Services
from backend.units import size_text
from backend.workers.messages import Event, OnEvent, Progress, R, Request, ignore

T = TypeVar("T")

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def with_services(profile: Profile, work: Callable[[Services], Awaitable[T]]) -> T:
    async def session() -> T:
        services = Services(profile)
        services.tasks.failed.connect(tell)
        if services.settings.problem:
            tell(services.settings.problem)
        try:
            if profile.database.exists():
                with suppress(ParlourError, OSError):  # the command meets it too, if it matters
                    await services.bin.tidy()
            return await work(services)
        finally:
            await services.close()

    gc.enable()
    return asyncio.run(session())


def through_owner(profile: Profile, command: Request[R], on_event: OnEvent) -> R:
    """Uses the open window's workers if there is one, so that no model is loaded twice."""
    if connection := Instance(profile).connect():
        return relay(connection, command, on_event)
    return cast(R, with_services(profile, lambda services: perform(services, command, on_event)))


def refresh_window(profile: Profile) -> None:
    if connection := Instance(profile).connect():
        relay(connection, Refresh(), ignore)


def name_or_path(model: str | None) -> str | None:
    """Makes a model's path absolute, since the window stands in another folder."""
    return str(Path(model).absolute()) if model and Path(model).is_file() else model


def tell(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(value: object) -> None:
    click.echo(printable_json(msgspec.json.encode(value).decode()))


CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\r\t"}


def printable(text: str) -> str:
    """Replaces the control characters with which a text could drive the terminal."""
    return text.translate(CONTROLS)


def printable_json(text: str) -> str:
    """Escapes the control characters that JSON allows as they are."""
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)


def write(text: str) -> None:
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


class ProgressLine:
    """One line that is rewritten on a terminal, or a line for each tenth in a log."""

    def __init__(self) -> None:
        self._shown: object = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Progress):
            return
        share = event.done / (event.total or 1)
        text = f"{event.stage} {share:.0%}" if share else event.stage
        if event.in_bytes:
            text += f" of {size_text(event.total)}"
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{text}", nl=False, err=True)
            self._shown = text
        elif (step := (event.stage, int(share * 10))) != self._shown:
            tell(text)
            self._shown = step

    def clear(self) -> None:
        if self._shown and sys.stderr.isatty():
            click.echo("\r\x1b[K", nl=False, err=True)
        self._shown = None
