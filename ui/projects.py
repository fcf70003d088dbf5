"""Projects in the window: what can be done with one, and the page that sets one up."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from backend.chat.bin import Bin
from backend.chat.projects import Projects
from backend.conversation.messages import Project
from backend.models.manager import ModelManager
from backend.tasks import Tasks
from backend.units import counted
from ui.card import Card
from ui.dialogs import ask_text, pick_files, show_text
from ui.form import Lines
from ui.notices import Notices
from ui.page import TabbedPage
from ui.parts import Choice, add_action, button, frame, label, named, row

ABOUT = (
    "Every chat in the project can draw on these. They are read once, and again when they change."
)


class ProjectActions:
    def __init__(
        self,
        projects: Projects,
        bin: Bin,
        tasks: Tasks,
        parent: QWidget,
        notices: Notices,
        show: Callable[[Project], None],
        new_chat: Callable[[Project], None],
    ) -> None:
        self._projects, self._bin, self._start = projects, bin, tasks.start
        self._parent, self._notices, self._show, self._new_chat = parent, notices, show, new_chat

    def fill_menu(self, menu: QMenu, project: Project) -> None:
        add_action(menu, "New chat", lambda: self._new_chat(project))
        add_action(menu, "Instructions and documents…", lambda: self._show(project))
        add_action(menu, "Rename…", lambda: self._start(self._rename(project)))
        menu.addSeparator()
        add_action(menu, "Delete", lambda: self._start(self._delete(project)))

    async def create(self) -> None:
        if name := await ask_text(self._parent, "The project's name"):
            self._show(await self._projects.create(name))

    async def _rename(self, project: Project) -> None:
        if name := await ask_text(self._parent, "The project's name", project.name):
            await self._projects.amend(project, name=name)

    async def _delete(self, project: Project) -> None:
        entry = await self._bin.put(project.id)
        self._notices.tell(
            f"Moved “{project.name[:40]}” and its {counted(entry.chats or 0, 'chat')} to "
            "Recently deleted.",
            {"Undo": lambda: self._start(self._bin.restore(project.id))},
        )


class ProjectPage(TabbedPage):
    def __init__(
        self,
        projects: Projects,
        manager: ModelManager,
        tasks: Tasks,
        notices: Notices,
        new_chat: Callable[[Project], None],
    ) -> None:
        self._projects, self._manager = projects, manager
        self._start, self._notices = tasks.start, notices
        self._project = Project("")
        starting = button("New chat here", lambda: new_chat(self._project), "primary")
        super().__init__("", {"all": "All"}, tasks, starting)

    def show_project(self, project: Project) -> None:
        self._project = project
        self.rebuild()

    def follow(self, paths: Sequence[Path]) -> None:
        self._start(self._set_paths([*self._project.paths, *map(str, paths)]))

    async def build(self, tab: str) -> list[QWidget]:
        project = self._project = await self._projects.with_id(self._project.id) or self._project
        self.title.setText(project.name[:60])
        instructions = Lines(project.system, lambda text: self._amend(project, system=text))
        files = await self._projects.files(project)
        widgets: list[QWidget] = [
            label("Instructions", "strong"),
            named(instructions, "Instructions for this project"),
            frame(row(label("Model for new chats", "strong"), None, await self._models(project))),
            label("Documents", "strong"),
            label(ABOUT, "quiet"),
        ]
        for path in project.paths:
            own = [file for file in files if Path(file.path).is_relative_to(path)]
            card = Card(Path(path).name, f"{counted(len(own), 'file')} · {path}")
            if notes := "\n".join(file.notice for file in own if file.notice):
                card.add_button("Left out", partial(show_text, self, "Left out", notes))
            card.add_button("Remove", partial(self._remove, path))
            widgets.append(card)
        adding = (
            button("Add files…", lambda: self._start(self._choose(folder=False))),
            button("Follow a folder…", lambda: self._start(self._choose(folder=True))),
        )
        return [*widgets, frame(row(*adding, None))]

    async def _models(self, project: Project) -> QWidget:
        choice = named(Choice(), "Model for new chats")
        choice.setFixedWidth(240)
        choice.addItem("The usual one", None)
        for model in await self._manager.models("chat"):
            choice.addItem(model.title, model.name)
        choice.setCurrentIndex(max(0, choice.findData(project.model)))
        choice.currentIndexChanged.connect(lambda: self._amend(project, model=choice.currentData()))
        return choice

    def _amend(self, project: Project, **changes: object) -> None:
        self._start(self._projects.amend(project, **changes))

    def _remove(self, path: str) -> None:
        self._start(self._set_paths([each for each in self._project.paths if each != path]))

    async def _choose(self, *, folder: bool) -> None:
        self.follow(await pick_files(self, "Add to the project", folder=folder))

    async def _set_paths(self, paths: Sequence[str]) -> None:
        project = self._project = await self._projects.follow(self._project, paths)
        try:
            with self._notices.progress(f"Reading {project.name[:40]}") as show:
                await self._projects.catch_up(project.id, show)
        finally:
            self.rebuild()
