"""An audio file that was dropped on the window, turned into text or subtitles."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from backend.profile import write_file
from backend.services import Services
from backend.voice.recordings import Format, formatted
from backend.workers.messages import Event, Progress
from ui.dialogs import pick_target, show_text
from ui.notices import Notices
from ui.parts import button
from ui.voice.pane import has_speech_model

SUFFIXES: dict[Format, str] = {"text": "txt", "srt": "srt", "vtt": "vtt"}


async def transcribe_file(
    services: Services, parent: QWidget, notices: Notices, path: Path, attach: Callable[[str], None]
) -> None:
    task = asyncio.current_task()
    if not (task and await has_speech_model(services, notices)):
        return

    def show(event: Event) -> None:
        if isinstance(event, Progress):
            notices.tell(
                f"Transcribing {path.name}… {event.done / event.total:.0%}",
                {"Cancel": task.cancel},
                lasting=True,
            )

    show(Progress("", 0, 1))
    try:
        transcript = await services.inference.transcribe(path, show)
    finally:
        notices.hide()

    async def save(style: Format) -> None:
        if target := await pick_target(parent, path.stem, SUFFIXES[style]):
            await asyncio.to_thread(write_file, target, formatted(transcript, style).encode())

    if not transcript.segments:
        notices.warn(f"No speech was heard in {path.name}.")
        return
    savers = (
        button(f"Save {suffix.upper()}…", partial(lambda s: services.tasks.start(save(s)), style))
        for style, suffix in SUFFIXES.items()
    )
    text = formatted(transcript, "text")
    show_text(parent, path.name, text, *savers, button("Ask about it", lambda: attach(text)))
