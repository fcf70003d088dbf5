"""Reads Parlour's own JSON export."""

import json
import re

import msgspec
from msgspec import structs

from backend.store.archive import FORMAT, PROJECT_FORMAT, Archived
from backend.store.projects import ArchivedProject
from backend.store.transfer.values import Json, clean, seconds


def from_parlour(data: Json) -> Archived:
    if data["parlour"] > FORMAT:
        raise ValueError("a newer Parlour wrote it")
    archived = msgspec.json.decode(clean(json.dumps(data, ensure_ascii=False)), type=Archived)
    chat = archived.chat
    if not re.fullmatch(r"[\w-]+", chat.id, re.ASCII):  # it names the chat's snapshots
        raise ValueError("its id is not one of Parlour's")
    chat = structs.replace(chat, created=seconds(chat.created), updated=seconds(chat.updated))
    messages = [structs.replace(each, created=seconds(each.created)) for each in archived.messages]
    return structs.replace(archived, chat=chat, messages=messages)


def project_from(data: object) -> ArchivedProject | None:
    """Reads a JSON value as a project, if it is one."""
    if not (isinstance(data, dict) and data.get("parlour") == PROJECT_FORMAT):
        return None
    archived = msgspec.convert(data, ArchivedProject)
    if not (re.fullmatch(r"[\w-]+", archived.project.id, re.ASCII) and archived.project.name):
        raise ValueError("it is not one of Parlour's projects")
    return archived
