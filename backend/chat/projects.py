"""Projects: folders of chats that share instructions, a model and documents."""

from backend.chat.service import ChatService
from backend.conversation.messages import Conversation


class Projects:
    def __init__(self, service: ChatService) -> None:
        self._service = service

    async def new_conversation(self, name: str | None) -> Conversation:
        return self._service.new_conversation()
