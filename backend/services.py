"""The backend's parts, wired together. The window and the command line are fronts on these."""

from backend.chat.service import ChatService
from backend.engine.host import ModelHost
from backend.models.shelf import Shelf
from backend.profile import Profile
from backend.settings import SettingsFile
from backend.store.database import Database
from backend.tasks import Tasks


class Services:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.tasks = Tasks()
        self.settings = SettingsFile(profile.settings)
        self.database = Database(profile.database)
        self.shelf = Shelf(profile, self.settings)
        self.chat_host = ModelHost(profile.load_marks)
        self.chats = ChatService(
            self.database, self.chat_host, self.shelf, self.settings, self.tasks, profile.snapshots
        )

    async def close(self) -> None:
        await self.tasks.close()
        await self.chat_host.close()
        await self.database.close()
