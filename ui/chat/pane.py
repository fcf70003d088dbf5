"""The chat pane, and what its messages' buttons do."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QStackedLayout, QWidget

from backend.chat.open_chat import OpenChat
from backend.chat.sources import Sources
from backend.conversation.messages import Attachment, Message, Passage
from backend.documents.question_kinds import Wanted
from backend.tasks import Tasks
from backend.units import counted
from ui.chat.composer import Composer
from ui.chat.find import FindBar
from ui.chat.header import Header
from ui.chat.setup import SetupPanel
from ui.chat.transcript import Transcript
from ui.notices import Notices
from ui.parts import column, frame, label, reading_column, row


class ChatPane(QFrame):
    def __init__(
        self,
        chat: OpenChat,
        sources: Sources,
        tasks: Tasks,
        notices: Notices,
        header: Header,
        composer: Composer,
        setup: SetupPanel,
        make_welcome: Callable[[], QWidget],
    ) -> None:
        super().__init__()
        self._chat, self._notices, self._make_welcome = chat, notices, make_welcome
        self._sources, self._start = sources, tasks.start
        self._welcome: QWidget | None = None
        self.header, self.composer, self.setup = header, composer, setup
        self.transcript = Transcript(chat, chat.host, self)
        self.finder = FindBar(chat, self.transcript)
        self._greeting = label(look="title")
        self._greeting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._middle = QStackedLayout()
        self._middle.addWidget(self._greeting)
        self._middle.addWidget(self.transcript)
        main = column(
            self.header, reading_column(self.finder), reading_column(self.composer, 4, 12), gap=0
        )
        main.insertLayout(2, self._middle, 1)
        self.setLayout(row(frame(main), self.setup, gap=0))
        chat.changed.connect(self._show_middle)
        chat.model_changed.connect(self._offer_first_model)
        chat.sent.connect(self.transcript.go_to_end)

    def escape(self) -> None:
        if self.composer.voice.active:
            self.composer.voice.cancel()
        elif self.finder.isVisible():
            self.finder.hide()
        else:
            self._chat.stop()
        self.composer.editor.setFocus()

    def edit(self, message: Message, text: str) -> None:
        self._start(self._chat.edit(message, text))

    def type_edit(self, message: Message, text: str | None) -> None:
        self._chat.type_edit(message, text)

    def unsent_edit(self, message: Message) -> str | None:
        return self._chat.unsent.edits.get(message.id)

    def regenerate(self, message: Message) -> None:
        self._start(self._chat.regenerate(message))

    def read_again(self, message: Message, scope: Wanted) -> None:
        self._start(self._chat.regenerate(message, scope=scope))

    def offer_models(self, message: Message, below: QWidget) -> None:
        self.header.offer_models(
            below, lambda model: self._start(self._chat.regenerate(message, model))
        )

    def go_on(self) -> None:
        self._start(self._chat.go_on())

    def show_version(self, message: int) -> None:
        self._start(self._chat.show_branch(message))

    def show_source(self, passages: Sequence[Passage]) -> None:
        from ui.chat.sources import show_page

        async def show() -> None:
            page = await self._sources.page(self._chat.conversation, passages)
            show_page(self, passages[0].source, page)

        self._start(show())

    def read_aloud(self, message: Message) -> None:
        self.composer.voice.speaker.toggle(message.text)

    def read_attachment(self, attachment: Attachment) -> None:
        self.composer.read_attachment(attachment)

    def delete(self, message: Message) -> None:
        async def delete() -> None:
            outbox, temporary = self._chat.outbox, self._chat.conversation.temporary
            entry = await self._chat.delete(message)
            what = "the message"
            if entry.messages > 1:
                what += f" and {counted(entry.messages - 1, 'message')} after it"
            self._notices.tell(
                f"Deleted {what}." if temporary else f"Moved {what} to Recently deleted.",
                {"Undo": lambda: self._start(self._chat.undelete(entry, outbox))},
            )

        self._start(delete())

    def _show_middle(self) -> None:
        conversation = self._chat.conversation
        greeting = "Off the record" if conversation.temporary else "What's on your mind?"
        self._greeting.setText(conversation.project.name if conversation.project else greeting)
        self._middle.setCurrentWidget(
            self.transcript if conversation.messages else self._welcome or self._greeting
        )

    def _offer_first_model(self) -> None:
        if self._chat.model is None and self._welcome is None:
            self._welcome = self._make_welcome()
            self._middle.addWidget(self._welcome)
        elif self._chat.model and self._welcome:
            self._middle.removeWidget(self._welcome)
            self._welcome.deleteLater()
            self._welcome = None
            self.composer.editor.setFocus()
        self._show_middle()
