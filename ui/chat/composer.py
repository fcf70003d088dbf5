"""The box where the next message is put together, and the line of status beneath it."""

import asyncio
from functools import partial
from pathlib import Path

from msgspec import structs
from PySide6.QtWidgets import QFrame

from backend.chat.attaching import room_for_documents
from backend.chat.open_chat import OpenChat
from backend.conversation.messages import AttachedText, Attachment, Picture, check_size
from backend.conversation.prompt import quote_passages
from backend.documents.chunking import joined
from backend.errors import ParlourError
from backend.models.catalogue import catalogue
from backend.services import Services
from backend.store import passages
from backend.units import size_text
from backend.workers.messages import Event, Progress
from ui.chat.attachments import Chip, Tray, attachment_view
from ui.chat.editor import Editor
from ui.dialogs import pick_files, show_text
from ui.icons import IconButton
from ui.notices import Notices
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

PREVIEWED_PASSAGES = 5000


class Composer(QFrame):
    def __init__(self, services: Services, chat: OpenChat, notices: Notices) -> None:
        super().__init__()
        self._services, self._chat, self._notices = services, chat, notices
        self._start = services.tasks.start
        self._attaching: set[asyncio.Task[None]] = set()
        self._shown_attachments: tuple[Attachment, ...] = ()
        self._indexing = ""
        self._one_at_a_time = asyncio.Lock()
        self.editor = Editor("Message", takes_files=True)
        self.editor.setPlaceholderText("Ask anything")
        self.editor.textChanged.connect(lambda: chat.type(self.editor.text))
        self.editor.submitted.connect(self.send)
        self.voice = VoicePane(services, chat, self.editor, notices)
        self._plus = IconButton("plus", "Attach", self._offer_attachments)
        self.button = IconButton("send", "Send", self._press, filled=True)
        self._chips, self._pending = Tray(), column()
        self.problem = label(look="bad")
        self._queued_text = Elided(look="quiet")
        self._queued = frame(
            row(
                self._queued_text,
                None,
                button("Take back", lambda: self._start(chat.unqueue()), "link"),
            )
        )
        self._status = Elided(look="quiet")
        self._meter, self._share = meter("Context used", 72), label(look="quiet", wrap=False)
        controls = row(self._plus, self.voice, self.button, gap=4)
        inside = column(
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
            chat.draft.changed,
            services.chats.queue_changed,
        ):
            signal.connect(self._refresh)
        services.retrieval.progressed.connect(self._show_indexing)
        self._refresh()

    def send(self) -> None:
        self._start(self._send())

    def attach(self, source: Path | bytes | str) -> None:
        self._attaching.add(task := self._start(self._attach(source)))
        task.add_done_callback(self._attaching.discard)

    def choose_attachments(self, *, folder: bool = False) -> None:
        async def choose() -> None:
            for path in await pick_files(self, "Attach", folder=folder):
                self.attach(path)

        self._start(choose())

    def read_attachment(self, attachment: Attachment) -> None:
        async def read(attachment: AttachedText) -> None:
            pages, more = list(attachment.pages), ""
            if attachment.document:
                store = self._chat.draft.store
                pages = await store.read(passages.of, attachment.document, PREVIEWED_PASSAGES)
                more = "[Only the beginning is shown.]" * (len(pages) == PREVIEWED_PASSAGES)
                pages = joined(pages)
            text = "\n\n".join((attachment.notice, quote_passages(pages), more))
            show_text(self, attachment.name, text.strip())

        if isinstance(attachment, AttachedText):
            self._start(read(attachment))

    def _press(self) -> None:
        self._chat.stop() if self._chat.reply else self.send()

    async def _send(self) -> None:
        await self.voice.finish()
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

    async def _attach(self, source: Path | bytes | str) -> None:
        services, chat, task = self._services, self._chat, asyncio.current_task()
        assert task
        if isinstance(source, str):
            check_size(source)
        chip = Chip(
            source.name if isinstance(source, Path) else "Pasted", "Reading…", None, task.cancel
        )
        self._pending.addWidget(chip)

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                chip.status.setText(
                    f"{event.stage}… {event.done / event.total:.0%}" if event.done else event.stage
                )

        store, key = chat.draft.store, chat.draft.key
        try:
            async with self._one_at_a_time:  # each takes room from the next
                room = room_for_documents(chat.context, chat.draft.current.attachments)
                attachment = await services.attacher.attach(source, store, key, room, show)
                await chat.draft.enclose(attachment, store, key)
        finally:
            discard(chip)
        if (
            isinstance(attachment, AttachedText)
            and attachment.document
            and not await services.retrieval.model()
        ):
            offer = catalogue("embedding")[0]
            self._notices.tell(
                "Long documents are searched by their words. A small extra model finds "
                "passages by meaning too.",
                {
                    f"Download it ({size_text(offer.facts.size)})": lambda: (
                        services.downloads.start(offer.title, offer.sources)
                    )
                },
                lasting=True,
            )

    def _remove(self, attachment: Attachment) -> None:
        draft = self._chat.draft
        draft.set(
            structs.replace(
                draft.current,
                attachments=tuple(e for e in draft.current.attachments if e is not attachment),
            )
        )
        if isinstance(attachment, AttachedText) and attachment.document:
            self._start(draft.store.write(passages.delete, attachment.document))

    def _show_indexing(self, document: str, progress: Progress | None) -> None:
        self._indexing = (
            f"Indexing by meaning… {progress.done / progress.total:.0%}" if progress else ""
        )
        self._refresh()

    def _refresh(self) -> None:
        chat = self._chat
        draft = chat.draft.current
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
        self._queued.setVisible(chat.queued is not None)
        self._queued_text.setText(
            f"Next: {chat.queued.text[:200]}".replace("\n", " ") if chat.queued else ""
        )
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
            if model := self._chat.model:
                await self._services.chats.check(self._chat.draft.current, model)
        except ParlourError as problem:
            say(self.problem, str(problem))
