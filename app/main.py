"""The `parlour` command."""

import sys

import click

from app.cli import ask, history, models, system, voice
from app.cli.running import tell
from app.logs import start_log
from backend.errors import explain
from backend.profile import Profile
from backend.tasks import log_bug


@click.group(
    invoke_without_command=True,
    commands=[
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
@click.option(
    "--open",
    "files",
    multiple=True,
    type=click.Path(resolve_path=True),
    help="Open a model or another file in the window.",
)
@click.pass_context
def parlour(context: click.Context, files: tuple[str, ...]) -> None:
    """A private chat app for local language models. With no command, it opens the window."""
    profile = context.obj = Profile()
    start_log(profile)
    if context.invoked_subcommand is None:
        from app.window import open_window  # Qt, which the other commands do without

        open_window(profile, files)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        parlour()
    except Exception as error:
        log_bug(error)
        tell(explain(error))
        sys.exit(1)
