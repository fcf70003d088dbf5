"""The `parlour` command."""

import sys

import click

from app.cli import ask, history, models, system, voice
from app.cli.running import tell
from app.logs import start_log
from backend.errors import explain
from backend.profile import Profile
from backend.tasks import log_bug


@click.command("open")
@click.argument("files", nargs=-1, type=click.Path(resolve_path=True))
@click.pass_obj
def open_files(profile: Profile, files: tuple[str, ...]) -> None:
    """Open the window as if FILES had been dropped on it."""
    from app.window import open_window  # Qt, which the other commands do without

    open_window(profile, files)


@click.group(
    invoke_without_command=True,
    commands=[
        open_files,
        ask.ask,
        models.pull,
        models.add,
        models.models,
        models.remove,
        history.chats,
        history.search,
        history.export,
        history.import_,
        voice.transcribe,
        voice.dictate,
        system.serve,
        system.doctor,
    ],
)
@click.version_option(package_name="parlour")
@click.pass_context
def parlour(context: click.Context) -> None:
    """A private chat app for local language models. With no command, it opens the window."""
    profile = context.obj = Profile()
    start_log(profile)
    if context.invoked_subcommand is None:
        context.invoke(open_files, files=())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        parlour()
    except Exception as error:
        log_bug(error)
        tell(explain(error))
        sys.exit(1)
