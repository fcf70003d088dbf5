"""Other apps' chats, each recognised by its keys. Any field may be missing."""

from typing import Any

from backend.store.archive import Archived
from backend.store.transfer.apps.chatgpt import from_chatgpt
from backend.store.transfer.apps.claude import from_claude
from backend.store.transfer.apps.lm_studio import from_lm_studio
from backend.store.transfer.apps.open_webui import from_open_webui
from backend.store.transfer.apps.parlour import from_parlour


def recognise(data: Any, folder: str) -> Archived | None:
    """Reads a JSON value as a chat, if it is one of a known app."""
    match data:
        case {"parlour": int()}:
            return from_parlour(data)
        case {"chat_messages": _}:
            return from_claude(data)
        case {"mapping": _} | {"conversation_id": _, "create_time": _}:
            return from_chatgpt(data)
        case {"chat": {"history": _}} | {"history": {"messages": _}}:
            return from_open_webui(data)
        case {"messages": list(), "createdAt": _}:
            return from_lm_studio(data, folder)
    return None
