"""The backend's parts, wired together. The window, the command line and the API front these."""

from backend.chat.answering import Answerer
from backend.chat.history import History
from backend.chat.service import ChatService
from backend.chat.tools.toolbox import Toolbox
from backend.documents.attaching import Attacher
from backend.documents.retrieval import Retrieval
from backend.engine.host import ModelHost
from backend.engine.turns import Turns
from backend.models.downloads import Downloads
from backend.models.library import LocalModel
from backend.models.machine import ThisMachine
from backend.models.shelf import Shelf
from backend.profile import Profile
from backend.settings import SettingsFile
from backend.store.database import Database
from backend.tasks import Tasks
from backend.voice.recordings import Recordings
from backend.voice.speech import Speech


class Services:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.tasks = tasks = Tasks()
        self.settings = settings = SettingsFile(profile.settings)
        self.database = Database(profile.database)

        turns = Turns()
        self.machine = ThisMachine(profile.root / "machine.json", turns)
        self.shelf = shelf = Shelf(profile, settings, self.machine)
        self.downloads = Downloads(profile.root / "downloads.json", shelf, tasks)
        self.hosts = {
            kind: ModelHost(profile.load_marks, turns, lambda: 60 * settings.current.unload_minutes)
            for kind in ("chat", "speech", "embedding")
        }

        self.speech = Speech(self.hosts["speech"], shelf, settings)
        self.recordings = Recordings(self.speech)
        self.history = History(self.database, self.hosts["chat"], profile.snapshots)
        self.retrieval = Retrieval(self.history.store, self.hosts["embedding"], shelf, tasks)
        self.attacher = Attacher(self.retrieval, self.recordings)
        self.toolbox = Toolbox(settings, self.retrieval)
        self.toolbox.failed.connect(tasks.failed)
        self.answerer = Answerer(self.hosts["chat"], self.toolbox)
        self.chats = ChatService(
            self.history, self.answerer, self.retrieval, shelf, settings, tasks
        )

    async def remove_model(self, model: LocalModel) -> None:
        if (host := self.hosts[model.kind]).holds(model.path):
            await host.close()  # Windows cannot delete a file that is in use
        await self.shelf.remove(model.name)

    async def close(self) -> None:
        await self.tasks.close()
        await self.toolbox.close()
        await self.speech.close()
        for host in self.hosts.values():
            await host.close()
        await self.history.close()
