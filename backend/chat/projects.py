"""Projects: folders of chats that share instructions, a model and documents."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs
from psygnal import Signal

from backend.chat.service import ChatService
from backend.conversation.listings import ProjectFile
from backend.conversation.messages import AttachedText, Conversation, Project
from backend.documents import folders
from backend.documents.requests import EXTRACTOR, Extract, readable_name
from backend.errors import ParlourError
from backend.store import projects
from backend.workers.messages import OnEvent, Progress, ignore
from backend.workers.worker import Worker

log = logging.getLogger(__name__)

FILES_BETWEEN_NEWS = 100


class Projects:
    changed = Signal()
    progressed = Signal(object)  # the Progress of reading files, or None when that is over

    def __init__(self, service: ChatService) -> None:
        self._service = service
        self._database = service.history.database
        self._reading: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.changed.connect(service.history.changed.emit)

    async def listed(self) -> list[Project]:
        return await self._database.read(projects.listed)

    async def named(self, name: str) -> Project | None:
        return await self._database.read(projects.named, name)

    async def with_id(self, project: str) -> Project | None:
        return await self._database.read(projects.with_id, project)

    async def files(self, project: Project) -> list[ProjectFile]:
        return await self._database.read(projects.files, project.id)

    async def create(self, name: str) -> Project:
        project = await self._database.write(projects.create, name)
        self.changed.emit()
        return project

    async def amend(self, project: Project, **changes: object) -> Project:
        project = await self._database.write(projects.amend, project.id, changes)
        self.changed.emit()
        return project

    async def follow(self, project: Project, paths: Sequence[str]) -> Project:
        """Sets the files and folders that a project follows. Too many files are refused at once."""
        for path in set(paths) - set(project.paths):
            if readable_name(path) != path:
                raise ParlourError(
                    f"{readable_name(path)} has a name that is not UTF-8. Rename it."
                )
            if not await asyncio.to_thread(Path(path).exists):
                raise ParlourError(f"There is no file or folder at {path}.")
        await asyncio.to_thread(folders.files_of, paths)
        return await self.amend(project, paths=tuple(dict.fromkeys(paths)))

    async def new_conversation(self, name: str | None) -> Conversation:
        conversation = self._service.new_conversation()
        if name is None:
            return conversation
        if (project := await self.named(name)) is None:
            raise ParlourError(
                f"There is no project called {name}. Make it with `parlour project`."
            )
        return in_project(conversation.set_up(model=project.model), project)

    async def catch_up(self, project_id: str, on_event: OnEvent = ignore) -> int:
        """Reads the files that are new or have changed, and returns how many those were."""
        async with self._reading[project_id]:
            if (project := await self.with_id(project_id)) is None:
                return 0
            known = await self.files(project)
            changes = await asyncio.to_thread(folders.changes, project.paths, known)
            if not any(changes):
                return 0
            log.info("A project has %d files to read and %d outdated", *map(len, changes))
            try:
                await self._database.write(projects.drop_files, project.id, changes.outdated)
                await self._read_all(project, changes.to_read, on_event)
            finally:
                self.progressed.emit(None)
                self.changed.emit()
        self._service.retrieval.embed_later(self._database, project.id)
        return len(changes.to_read)

    async def _read_all(
        self, project: Project, files: Mapping[Path, ProjectFile], on_event: OnEvent
    ) -> None:
        worker: Worker | None = None
        try:
            for done, (path, file) in enumerate(files.items()):
                on_event(progress := Progress("Reading the project's files", done, len(files)))
                self.progressed.emit(progress)
                if not (worker and worker.alive):  # one file may have ended it
                    worker = Worker(EXTRACTOR)
                await self._read(worker, project, path, file)
                if done % FILES_BETWEEN_NEWS == 0:
                    self.changed.emit()
        finally:
            if worker:
                await worker.close(at_once=True)

    async def _read(self, worker: Worker, project: Project, path: Path, file: ProjectFile) -> None:
        request = Extract(file.name, project.id, 0, str(path), sees_pictures=False)
        unfinished = file._replace(version="")
        while True:
            try:
                got = await worker.call(request)
            except ParlourError as error:
                notice = readable_name(str(error))
                break
            if isinstance(got.attachment, AttachedText):
                notice = got.attachment.notice
                break
            await self._database.write(projects.add_to_file, project.id, unfinished, got.passages)
        await self._database.write(
            projects.add_to_file, project.id, file._replace(notice=notice), ()
        )


def in_project(conversation: Conversation, project: Project | None) -> Conversation:
    chat = structs.replace(conversation.chat, folder=project.name if project else "")
    return structs.replace(conversation, chat=chat, project=project)
