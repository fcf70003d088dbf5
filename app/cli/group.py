"""The commands, gathered under `parlour`."""

import click

from app.cli import ask, history, models, projects, system, voice
from app.logs import start_log
from backend.profile import Profile


@click.command("open")
@click.argument("files", nargs=-1, type=click.Path(resolve_path=True))
@click.pass_obj
def open_files(profile: Profile, files: tuple[str, ...]) -> None:
    """Open the window as if FILES had been dropped on it."""
    from app.window import open_window  # Qt, which the other commands do without

    open_window(profile, files)


@click.group(
    commands=[
        open_files,
        ask.ask,
        models.pull,
        models.add,
        models.models,
        models.remove,
        history.chats,
        history.search,
        projects.project,
        history.delete,
        history.undelete,
        history.backups,
        history.export,
        history.import_,
        voice.transcribe,
        voice.dictate,
        system.serve,
        system.doctor,
    ]
)
@click.version_option(package_name="parlour")
@click.pass_context
def parlour(context: click.Context) -> None:
    """A private chat app for local language models. With no command, it opens the window."""
    profile = context.obj = Profile()
    start_log(profile)
