"""What the command line asks of a profile's owner: this process, or the window that is open."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from backend.chat.asking import Ask
from backend.engine.contract import Transcript
from backend.services import Services
from backend.workers.messages import Done, OnEvent, Request


class TranscribeFile(Request[Transcript], frozen=True):
    path: str
    model: str | None
    language: str | None


class Raise(Request[Done], frozen=True):
    files: tuple[str, ...] = ()  # to open, as if they had been dropped on the window


class Dictate(Request[Done], frozen=True):
    pass


class Refresh(Request[Done], frozen=True):
    """Another process has changed the models or the chats."""


async def perform(services: Services, command: Request[Any], on_event: OnEvent) -> Struct:
    match command:
        case Ask():
            return await services.inference.ask(command, on_event)
        case TranscribeFile():
            return await services.inference.transcribe(
                Path(command.path), on_event, command.model, command.language
            )
        case Refresh():
            services.manager.changed.emit()
            services.history.changed.emit()
    return Done()
