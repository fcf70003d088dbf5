"""What the command line asks of a profile's owner: this process, or the window that is open."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from backend.chat.asking import Ask
from backend.chat.bin import place_of
from backend.conversation.messages import Project
from backend.engine.contract import Transcript
from backend.errors import ParlourError
from backend.services import Services
from backend.store.restoring import Restored
from backend.workers.messages import Done, OnEvent, Progress, Request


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


class ProjectReport(Struct, frozen=True):
    project: Project
    read: int
    notices: list[str]


class SetUpProject(Request[ProjectReport], frozen=True):
    name: str
    add: tuple[str, ...]
    remove: tuple[str, ...]
    system: str | None
    model: str | None


async def set_up_project(
    services: Services, command: SetUpProject, on_event: OnEvent
) -> ProjectReport:
    projects = services.projects
    project = await projects.named(command.name) or await projects.create(command.name)
    if command.system is not None:
        project = await projects.amend(project, system=command.system)
    if command.model is not None:
        model = await services.manager.resolve(command.model, "chat")
        project = await projects.amend(project, model=model.name)
    for path in set(command.remove) - set(project.paths):
        raise ParlourError(f"{project.name} does not follow {path}.")
    paths = [path for path in (*project.paths, *command.add) if path not in command.remove]
    project = await projects.follow(project, paths)
    read = await projects.catch_up(project.id, on_event)
    if paths:  # there is no later here, in which the index could be finished
        on_event(Progress("Indexing", 0, 1))
        await services.retrieval.embed_later(services.database, project.id)
    notices = [file.notice for file in await projects.files(project) if file.notice]
    return ProjectReport(await projects.with_id(project.id) or project, read, notices)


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
        case SetUpProject():
            return await set_up_project(services, command, on_event)
        case Ask():
            if command.project and (project := await services.projects.named(command.project)):
                await services.projects.catch_up(project.id, on_event)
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
