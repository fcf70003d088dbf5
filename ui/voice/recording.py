"""An audio file that was dropped on the window, turned into text or subtitles."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from backend.inference import Inference
from backend.profile import write_file
from backend.tasks import Tasks
from backend.voice.recordings import Format, formatted
from ui.dialogs import pick_target, show_text
from ui.notices import Notices
from ui.parts import button

SUFFIXES: dict[Format, str] = {"text": "txt", "srt": "srt", "vtt": "vtt"}


async def transcribe_file(
    inference: Inference,
    tasks: Tasks,
    parent: QWidget,
    notices: Notices,
    path: Path,
    attach: Callable[[str], None],
) -> None:
    with notices.progress(f"Transcribing {path.name}") as show:
        transcript = await inference.transcribe(path, show)
    if not transcript.segments:
        notices.warn(f"No speech was heard in {path.name}.")
        return
    text, kept = formatted(transcript, "text"), False

    async def save(style: Format) -> None:
        nonlocal kept
        if target := await pick_target(parent, path.stem, SUFFIXES[style]):
            await asyncio.to_thread(write_file, target, formatted(transcript, style).encode())
            kept = True

    def offer_undo() -> None:
        closed = f"Closed the transcript of {path.name}."
        notices.tell(closed, {"Undo": show_transcript}, lasting=not kept)

    def show_transcript() -> None:
        savers = (
            button(f"Save {suffix.upper()}…", partial(lambda s: tasks.start(save(s)), style))
            for style, suffix in SUFFIXES.items()
        )
        asking = button("Ask about it", lambda: attach(text))
        show_text(parent, path.name, text, *savers, asking).finished.connect(offer_undo)

    show_transcript()
