"""`parlour transcribe` and `dictate`."""

from pathlib import Path

import click

from app.cli.running import ProgressLine, json_flag, name_or_path, print_json, through_owner, write
from app.commands import Dictate, TranscribeFile
from app.instance import Instance, relay
from backend.errors import ParlourError
from backend.profile import Profile
from backend.voice.recordings import Format, formatted
from backend.workers.messages import ignore


@click.command()
@click.option("-m", "--model", help="A speech model's name, or a file's path.")
@click.option("--language", metavar="CODE", help="Such as en or de. Detected if not given.")
@click.option("--format", "style", type=click.Choice(["text", "srt", "vtt"]), default="text")
@json_flag
@click.argument("file", type=click.Path(path_type=Path, resolve_path=True))
@click.pass_obj
def transcribe(
    profile: Profile,
    file: Path,
    model: str | None,
    language: str | None,
    style: Format,
    as_json: bool,
) -> None:
    """Print the transcript of an audio file."""
    with ProgressLine() as progress:
        transcript = through_owner(
            profile, TranscribeFile(str(file), name_or_path(model), language), progress
        )
    if as_json:
        fields = ("text", "language", "duration", "segments")
        print_json({name: getattr(transcript, name) for name in fields})
    else:
        write(formatted(transcript, style))


@click.command()
@click.pass_obj
def dictate(profile: Profile) -> None:
    """Start or stop dictation in the open window."""
    if not (connection := Instance(profile).connect()):
        raise ParlourError("Parlour's window is not open. Start it with `parlour` first.")
    relay(connection, Dictate(), ignore)
