"""The backend's parts, wired together. The window, the command line and the API front these."""

from typing import get_args

from backend.chat.answering import Answerer
from backend.chat.asking import Asker
from backend.chat.attaching import Attacher
from backend.chat.backups import Backups
from backend.chat.bin import Bin
from backend.chat.history import History
from backend.chat.open_chat import OpenChat
from backend.chat.projects import Projects
from backend.chat.service import ChatService
from backend.chat.sources import Sources
from backend.chat.tools.toolbox import Toolbox
from backend.documents.retrieval import Retrieval
from backend.engine.budget import MemoryBudget
from backend.engine.facts import Kind
from backend.engine.host import ModelHost
from backend.inference import Inference
from backend.models.downloads import Downloads
from backend.models.machine import ThisMachine
from backend.models.manager import ModelManager
from backend.profile import Profile
from backend.settings import SettingsFile
from backend.store.database import Database
from backend.tasks import Tasks
from backend.voice.recordings import Recordings
from backend.voice.speech import Speech
from backend.workers.priorities import Priorities


class Services:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.tasks = tasks = Tasks()
        self.settings = settings = SettingsFile(profile.settings)
        self.database = Database(profile.database)

        priorities = Priorities()
        self.machine = ThisMachine(profile.root / "machine.json", priorities)
        self.manager = manager = ModelManager(profile, settings, self.machine)
        manager.warned.connect(tasks.failed)
        self.downloads = Downloads(profile.root / "downloads.json", manager, tasks)
        self.budget = MemoryBudget()
        self.hosts = {
            kind: ModelHost(
                profile.load_marks,
                priorities,
                self.budget,
                lambda: 60 * settings.current.unload_minutes,
            )
            for kind in get_args(Kind)
        }

        self.speech = Speech(self.hosts["speech"], manager, settings)
        self.recordings = Recordings(self.speech)
        self.history = History(self.database, tasks)
        self.retrieval = Retrieval(self.history.store, self.hosts["embedding"], manager, tasks)
        self.attacher = Attacher(self.retrieval, self.recordings)
        self.toolbox = Toolbox(settings, self.retrieval)
        self.toolbox.failed.connect(tasks.failed)
        self.answerer = Answerer(self.hosts["chat"], self.toolbox)
        self.chats = ChatService(
            self.history, self.answerer, self.retrieval, manager, settings, tasks
        )
        self.bin = Bin(self.chats, profile.database, profile.snapshots)
        self.backups = Backups(self.history, profile.database)
        self.sources = Sources(self.history)
        self.projects = Projects(self.chats)
        asker = Asker(self.chats, self.attacher, manager, self.projects)
        self.inference = Inference(manager, self.hosts, self.recordings, asker)

    def open_chat(self) -> OpenChat:
        return OpenChat(
            self.chats, self.bin, self.projects, self.manager, self.settings, self.tasks
        )

    async def close(self) -> None:
        await self.tasks.close()
        await self.toolbox.close()
        await self.speech.close()
        for host in self.hosts.values():
            await host.close()
        await self.history.close()
