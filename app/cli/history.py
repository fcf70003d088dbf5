"""`parlour chats`, `search`, `export` and `import`."""

import sys
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Literal

import apsw
import click

from app.cli.running import (
    ProgressLine,
    json_flag,
    print_json,
    refresh_window,
    with_services,
    write,
)
from backend.profile import Profile, replacing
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


@click.command()
@click.option("--chat", metavar="ID", help="One chat, in place of all.")
@click.option("--format", "style", type=click.Choice(["md", "html", "json"]), default="md")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="A file to write."
)
@json_flag
@click.pass_obj
def export(
    profile: Profile,
    chat: str | None,
    style: Literal["md", "html", "json"],
    output: Path | None,
    as_json: bool,
) -> None:
    """Export chats. JSON holds every branch, and imports back with nothing lost."""
    from backend.store.transfer import exporting  # Markdown is slow to import

    def run(db: apsw.Connection) -> None:
        with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
            file.writelines(exporting.export(db, chat, "json" if as_json else style))

    with_services(profile, lambda services: services.database.read(run))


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
        print_json({"added": outcome.added, "known": outcome.known, "skipped": outcome.skipped})
    else:
        write("".join(f"{line}\n" for line in (outcome.summary, *outcome.skipped)))
