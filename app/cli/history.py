"""`parlour chats` and `search`."""

from datetime import datetime

import click

from app.cli.running import json_flag, print_json, with_services, write
from backend.profile import Profile
from backend.store import search as index
from backend.store.chats import list_chats


@click.command()
@json_flag
@click.pass_obj
def chats(profile: Profile, as_json: bool) -> None:
    """List the chats, newest first."""
    found = with_services(profile, lambda services: services.database.read(list_chats))
    if as_json:
        fields = ("id", "title", "created", "updated")
        print_json([{name: getattr(chat, name) for name in fields} for chat in found])
        return
    lines = (
        f"{c.id}  {datetime.fromtimestamp(c.updated):%Y-%m-%d %H:%M}  {c.title}\n" for c in found
    )
    write("".join(lines))


@click.command()
@click.argument("text")
@json_flag
@click.pass_obj
def search(profile: Profile, text: str, as_json: bool) -> None:
    """Find the chats that mention TEXT."""
    hits = with_services(profile, lambda services: services.database.read(index.search, text))
    if as_json:
        print_json([{"id": hit.chat, "title": hit.title, "snippet": hit.snippet} for hit in hits])
        return
    write("".join(f"{hit.chat}  {hit.title}\n    {hit.snippet}\n" for hit in hits))
