"""The commands that list, find, delete, restore, export and import chats."""

import gc
import sys
from contextlib import closing, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Literal

import click

from app.cli.running import (
    ProgressLine,
    json_flag,
    print_json,
    printable,
    printable_json,
    refresh_window,
    through_owner,
    with_services,
    write,
)
from app.commands import Delete, RestoreBackup, Undelete
from backend.profile import Profile, replacing
from backend.store.database import connect, plain_errors
from backend.store.migrations import MIGRATIONS
from backend.units import counted
from backend.workers.messages import ignore

Style = Literal["md", "html", "json"]
SUFFIXES: dict[str, Style] = {".html": "html", ".htm": "html", ".json": "json"}


def date_text(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def list_deleted(profile: Profile, as_json: bool) -> None:
    entries = with_services(profile, lambda services: services.bin.entries())
    if as_json:
        fields = ("id", "title", "chat", "message", "messages", "text", "chats")
        records = [
            {name: getattr(e, name) for name in fields} | {"deleted": e.when} for e in entries
        ]
        print_json(records)
        return
    for entry in entries:
        what = (
            f": {counted(entry.messages, 'message')} from “{entry.text}”" if entry.message else ""
        )
        if entry.chats is not None:
            what = f": a project of {counted(entry.chats, 'chat')}"
        write(f"{entry.id}  {date_text(entry.when)}  {entry.title}{what}\n")


@click.command()
@click.option("--deleted", is_flag=True, help="List what is in Recently deleted instead.")
@json_flag
@click.pass_obj
def chats(profile: Profile, deleted: bool, as_json: bool) -> None:
    """List the chats, newest first."""
    if deleted:
        list_deleted(profile, as_json)
        return
    found = with_services(profile, lambda services: services.history.chats())
    if as_json:
        fields = ("id", "title", "created", "updated")
        print_json([{name: getattr(chat, name) for name in fields} for chat in found])
    else:
        write("".join(f"{chat.id}  {date_text(chat.updated)}  {chat.title}\n" for chat in found))


@click.command()
@click.option("--for-good", is_flag=True, help="Skip Recently deleted, and clean the backups too.")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_flag
@click.pass_obj
def delete(profile: Profile, ids: tuple[str, ...], for_good: bool, as_json: bool) -> None:
    """Move chats or projects to Recently deleted, which keeps them for 30 days."""
    ids = tuple(dict.fromkeys(ids))
    through_owner(profile, Delete(ids, for_good), ignore)
    if as_json:
        print_json({"deleted": ids, "for_good": for_good})
    elif for_good:
        write(f"Deleted {len(ids)} for good.\n")
    else:
        write(f"Moved {len(ids)} to Recently deleted. `parlour undelete ID` brings one back.\n")


@click.command()
@click.argument("entry", metavar="ID")
@json_flag
@click.pass_obj
def undelete(profile: Profile, entry: str, as_json: bool) -> None:
    """Bring a chat or a message back from Recently deleted."""
    through_owner(profile, Undelete(entry), ignore)
    if as_json:
        print_json({"restored": entry})
    else:
        write(f"{entry} is back.\n")


@click.command()
@click.option("--restore", metavar="NAME", help="Bring back its chats. Newer ones stay.")
@json_flag
@click.pass_obj
def backups(profile: Profile, restore: str | None, as_json: bool) -> None:
    """List the backups, newest first, or restore from one."""
    if restore:
        with ProgressLine() as progress:
            outcome = through_owner(profile, RestoreBackup(restore), progress)
        refresh_window(profile)
        if as_json:
            print_json(outcome)
        else:
            write(f"{outcome.summary}\n")
        return
    found = with_services(profile, lambda services: services.backups.listed())
    if as_json:
        print_json([backup._asdict() for backup in found])
        return
    for backup in found:
        held = "damaged" if backup.chats is None else counted(backup.chats, "chat")
        missing = f", {backup.missing:,} no longer in Parlour" if backup.missing else ""
        write(f"{backup.name}  {date_text(backup.created)}  {held}{missing}\n")


@click.command()
@click.argument("text")
@json_flag
@click.pass_obj
def search(profile: Profile, text: str, as_json: bool) -> None:
    """Find the chats that mention TEXT."""
    hits = with_services(profile, lambda services: services.history.search(text))
    if as_json:
        print_json([{"id": hit.chat, "title": hit.title, "snippet": hit.snippet} for hit in hits])
        return
    write("".join(f"{hit.chat}  {hit.title}\n    {hit.snippet}\n" for hit in hits))


@click.command()
@click.option("--chat", metavar="ID", help="One chat, in place of all.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["md", "html", "json"]),
    help="By default it goes by the file's name, or else is md.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    help="A file to write.",
)
@json_flag
@click.pass_obj
def export(
    profile: Profile, chat: str | None, style: Style | None, output: Path | None, as_json: bool
) -> None:
    """Export chats. JSON holds every branch, and imports back with nothing lost."""
    from backend.store.transfer import exporting  # Markdown is slow to import

    gc.enable()
    if as_json:
        style = "json"
    elif style is None:
        style = SUFFIXES.get(output.suffix.lower() if output else "", "md")
    database = profile.database
    with plain_errors(database), closing(connect(database, MIGRATIONS)) as db:
        pieces = exporting.export(db, chat, style)
        with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
            if file.isatty():
                harmless = printable_json if style == "json" else printable
                pieces = (harmless(piece.decode()).encode() for piece in pieces)
            file.writelines(pieces)


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path, resolve_path=True))
@json_flag
@click.pass_obj
def import_(profile: Profile, path: Path, as_json: bool) -> None:
    """Import chats from ChatGPT, Claude, Open WebUI, LM Studio, Jan or Parlour."""
    with ProgressLine() as progress:
        outcome = with_services(
            profile, lambda services: services.history.import_from(path, progress)
        )
    refresh_window(profile)
    if as_json:
        fields = ("added", "updated", "known", "skipped")
        print_json({name: getattr(outcome, name) for name in fields})
    else:
        write("".join(f"{line}\n" for line in (outcome.summary, *outcome.skipped)))
