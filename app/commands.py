"""What the command line asks of a profile's owner: this process, or the window that is open."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from backend.chat.asking import Ask
from backend.chat.bin import place_of
from backend.engine.contract import Transcript
from backend.services import Services
from backend.store.restoring import Restored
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


class Delete(Request[Done], frozen=True):
    ids: tuple[str, ...]
    for_good: bool


class Undelete(Request[Done], frozen=True):
    id: str


class RestoreBackup(Request[Restored], frozen=True):
    name: str


async def delete(services: Services, command: Delete) -> None:
    places = [place_of(each) for each in command.ids]
    await services.bin.require(places)  # a mistyped id deletes nothing
    if command.for_good:
        await services.bin.erase(places)
    else:
        for place in places:
            await services.bin.put(*place)


async def perform(services: Services, command: Request[Any], on_event: OnEvent) -> Struct:
    match command:
        case Ask():
            return await services.inference.ask(command, on_event)
        case TranscribeFile():
            return await services.inference.transcribe(
                Path(command.path), on_event, command.model, command.language
            )
        case Delete():
            await delete(services, command)
        case Undelete():
            await services.bin.restore(*place_of(command.id))
        case RestoreBackup():
            return await services.backups.restore(command.name, on_event)
        case Refresh():
            services.manager.changed.emit()
            services.history.changed.emit()
    return Done()
