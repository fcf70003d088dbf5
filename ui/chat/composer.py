"""The box where the next message is put together, and the line of status beneath it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec import structs
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFrame

from backend.chat.attaching import Attacher
from backend.chat.open_chat import OpenChat
from backend.conversation.messages import AttachedText, Attachment, Picture
from backend.errors import ParlourError
from backend.tasks import Tasks
from backend.workers.messages import Event, Progress
from ui.chat.attachments import Chip, Tray, attachment_view
from ui.dialogs import pick_files, show_text
from ui.editor import Editor, as_png
from ui.icons import IconButton
from ui.parts import (
    Elided,
    add_action,
    button,
    column,
    discard,
    frame,
    label,
    meter,
    passing_menu,
    pop_below,
    row,
    say,
)
from ui.voice.pane import VoicePane

Source = Path | bytes | str | QImage


class Composer(QFrame):
    def __init__(
        self,
        chat: OpenChat,
        attacher: Attacher,
        tasks: Tasks,
        editor: Editor,
        voice: VoicePane,
        after_indexing: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__()
        self._chat, self._attacher, self._after_indexing = chat, attacher, after_indexing
        self._start = tasks.start
        self._attaching: set[asyncio.Task[None]] = set()
        self._shown_attachments: tuple[Attachment, ...] = ()
        self._indexing = ""
        self.editor, self.voice = editor, voice
        self.editor.setPlaceholderText("Ask anything")
        self.editor.textChanged.connect(lambda: chat.type(self.editor.text))
        self.editor.submitted.connect(self.send)
        self._plus = IconButton("plus", "Attach", self._offer_attachments)
        self.button = IconButton("send", "Send", self._press, filled=True)
        self._chips, self._pending = Tray(), column()
        self.problem = label(look="bad")
        self._queued_text = Elided(look="quiet")
        self._queued = frame(
            row(self._queued_text, None, button("Take back", chat.unqueue, "link"))
        )
        self._status = Elided(look="quiet")
        self._meter, self._share = meter("Context used", 72), label(look="quiet", wrap=False)
        controls = row(self._plus, self.voice, self.button, gap=4)
        inside = column(
            voice.failures,
            self._queued,
            self._chips,
            self._pending,
            row(self.editor, margins=(6, 0, 0, 0)),
            controls,
            gap=6,
            margins=(10, 12, 10, 8),
        )
        below = row(self._status, None, self._meter, self._share, margins=(16, 0, 16, 0))
        self.setLayout(column(self.problem, frame(inside, "composer"), below))
        for signal in (
            chat.changed,
            chat.fit_changed,
            chat.model_changed,
            chat.draft_changed,
            voice.input.changed,
        ):
            signal.connect(self._refresh)
        attacher.indexing.connect(self._show_indexing)
        self._refresh()

    def send(self) -> None:
        self._start(self._send())

    def attach(self, source: Source) -> None:
        self._attaching.add(task := self._start(self._attach(source)))
        task.add_done_callback(self._attaching.discard)

    def choose_attachments(self, *, folder: bool = False) -> None:
        async def choose() -> None:
            for path in await pick_files(self, "Attach", folder=folder):
                self.attach(path)

        self._start(choose())

    def read_attachment(self, attachment: Attachment) -> None:
        async def read(attachment: AttachedText) -> None:
            text = await self._attacher.text_of(self._chat.outbox.store, attachment)
            show_text(self, attachment.name, text)

        if isinstance(attachment, AttachedText):
            self._start(read(attachment))

    def _press(self) -> None:
        if self._chat.reply:
            self._chat.stop()
        else:
            self.send()

    async def _send(self) -> None:
        if not await self.voice.input.finish():
            return  # the message would go without its end
        if self._attaching:
            done, _ = await asyncio.wait(self._attaching)
            if any(task.cancelled() or task.exception() for task in done):
                return  # the message would go without what it is about
        await self._chat.send()

    def _offer_attachments(self) -> None:
        menu = passing_menu(self)
        add_action(menu, "Files or pictures…", self.choose_attachments)
        add_action(menu, "A folder…", lambda: self.choose_attachments(folder=True))
        pop_below(menu, self._plus)

    async def _attach(self, source: Source) -> None:
        task = asyncio.current_task()
        assert task
        chip = Chip(
            source.name if isinstance(source, Path) else "Pasted", "Reading…", None, task.cancel
        )
        self._pending.addWidget(chip)

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                chip.status.setText(
                    f"{event.stage}… {event.done / event.total:.0%}" if event.done else event.stage
                )

        try:
            if isinstance(source, QImage):
                source = await asyncio.to_thread(as_png, source)
            attachment = await self._attacher.add_to_draft(self._chat, source, show)
        finally:
            discard(chip)
        if isinstance(attachment, AttachedText) and attachment.document:
            await self._after_indexing()

    def _remove(self, attachment: Attachment) -> None:
        self._start(self._chat.outbox.detach(self._chat.key, attachment))

    def show_progress(self, progress: Progress | None) -> None:
        """Shows how the work on documents is going, under the composer."""
        self._indexing = ""
        if progress:
            self._indexing = f"{progress.stage}… {progress.done / progress.total:.0%}"
        self._refresh()

    def _show_indexing(self, document: str, progress: Progress | None) -> None:
        self.show_progress(progress and structs.replace(progress, stage="Indexing by meaning"))

    def _refresh(self) -> None:
        chat = self._chat
        draft = chat.draft
        self.editor.replace_text(draft.text)
        if draft.attachments != self._shown_attachments:
            self._shown_attachments = draft.attachments
            self._chips.show_views(
                [
                    attachment_view(e, partial(self.read_attachment, e), partial(self._remove, e))
                    for e in draft.attachments
                ]
            )
        self.button.become(*(("stop", "Stop") if chat.reply else ("send", "Send")))
        self.button.setEnabled(bool(chat.reply) or draft.sendable or self.voice.active)
        blind = (
            chat.model
            and not chat.model.projector
            and any(isinstance(e, Picture) for e in draft.attachments)
        )
        say(self.problem, chat.too_long if draft or not blind else "")
        if blind:
            self._start(self._explain_blindness())
        queued = chat.unsent.queued
        self._queued.setVisible(bool(queued))
        self._queued_text.setText(f"Next: {queued.text[:200]}".replace("\n", " "))
        usual = (
            "Temporary chat: nothing is saved"
            if chat.conversation.temporary
            else "Everything stays on this computer"
        )
        self._status.setText(self._indexing or usual)
        share = chat.fit.tokens / chat.fit.context if chat.fit else 0
        self._meter.setVisible(chat.fit is not None)
        self._meter.setValue(int(1000 * share))
        say(self._share, f"{share:.0%} of context" if chat.fit else "")

    async def _explain_blindness(self) -> None:
        try:
            await self._chat.check_draft()
        except ParlourError as problem:
            say(self.problem, str(problem))
