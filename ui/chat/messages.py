"""One message in the transcript: the user's in a bubble, a reply as typeset text."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from PySide6.QtWidgets import QFrame, QHBoxLayout, QWidget

from backend.chat.reply import Approval, Reply, Verdict
from backend.conversation.messages import (
    ENDINGS_EXPLAINED,
    Attachment,
    Message,
    Part,
    Passage,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from backend.documents.question_kinds import Wanted
from ui.chat.attachments import attachment_view
from ui.chat.reading import ReadingPanel, coverage_line
from ui.chat.sources import source_links
from ui.dialogs import show_text
from ui.editor import Editor
from ui.icons import IconButton
from ui.markdown.body import MarkdownBody
from ui.markdown.code import CopyButton
from ui.markdown.prose import Prose
from ui.markdown.slow_work import SlowWork
from ui.markdown.typeset import plain_lines
from ui.parts import Elided, as_caption, button, clear, column, discard, frame, label, row, say

SHOWN_CHARACTERS, SHOWN_LINES = 3000, 30
QUIET = frozenset({"quiet"})


class Actions(Protocol):
    def edit(self, message: Message, text: str) -> None: ...
    def type_edit(self, message: Message, text: str | None) -> None: ...
    def unsent_edit(self, message: Message) -> str | None: ...
    def regenerate(self, message: Message) -> None: ...
    def read_again(self, message: Message, scope: Wanted) -> None: ...
    def offer_models(self, message: Message, below: QWidget) -> None: ...
    def go_on(self) -> None: ...
    def delete(self, message: Message) -> None: ...
    def show_version(self, message: int) -> None: ...
    def show_source(self, passages: Sequence[Passage]) -> None: ...
    def read_aloud(self, message: Message) -> None: ...
    def read_attachment(self, attachment: Attachment) -> None: ...


class MessageView(QFrame):
    def __init__(self, message: Message, versions: list[int], actions: Actions) -> None:
        super().__init__()
        self.message = message
        self.versions = versions
        self._actions = actions

    def redraw(self) -> None:
        """Takes up formulas and highlighting that have become ready."""

    def _version_switch(self) -> QHBoxLayout:
        versions = self.versions
        if len(versions) < 2:
            return row()
        at = versions.index(self.message.id)
        earlier = IconButton(
            "left", "Previous version", lambda: self._actions.show_version(versions[at - 1])
        )
        later = IconButton(
            "right", "Next version", lambda: self._actions.show_version(versions[at + 1])
        )
        earlier.setEnabled(at > 0)
        later.setEnabled(at < len(versions) - 1)
        return row(earlier, label(f"{at + 1} / {len(versions)}", "quiet", wrap=False), later, gap=0)

    def _delete_button(self) -> IconButton:
        return IconButton(
            "trash", "Delete from here on", lambda: self._actions.delete(self.message)
        )


class QuestionView(MessageView):
    def __init__(self, message: Message, versions: list[int], actions: Actions) -> None:
        super().__init__(message, versions, actions)
        self._column = column(gap=2)
        self.setLayout(self._column)
        for part in message.parts:
            if isinstance(part, Attachment):
                self._column.addLayout(
                    row(
                        None,
                        attachment_view(part, partial(actions.read_attachment, part)),
                        margins=(0, 0, 0, 4),
                    )
                )
        shown = "\n".join(message.text[:SHOWN_CHARACTERS].split("\n")[:SHOWN_LINES])
        text = Prose("Your message", hug=True)
        inside = column(text, gap=0, margins=(16, 7, 14, 8))
        if shown != message.text:
            inside.addWidget(
                button(
                    "Show all of it", lambda: show_text(self, "Your message", message.text), "link"
                )
            )
        bubble = frame(inside, "bubble")
        edit = IconButton("edit", "Edit", self._begin_editing)
        tools = row(
            None,
            self._version_switch(),
            CopyButton("Copy message", lambda: message.text),
            edit,
            self._delete_button(),
            gap=0,
        )
        self._resting = frame(column(row(None, bubble, margins=(64, 0, 0, 0)), tools, gap=0))
        self._column.addWidget(self._resting)
        if not shown:
            bubble.hide()
        text.show_flow(plain_lines(shown))
        if message.details.problem:
            self._column.addWidget(label(message.details.problem, "bad"))
        if actions.unsent_edit(message):
            self._begin_editing()

    def _begin_editing(self) -> None:
        def finish(send: bool) -> None:
            if send:
                self._actions.edit(self.message, editor.text)
            else:
                self._actions.type_edit(self.message, None)
                discard(box)
                self._resting.show()

        editor = Editor("Edit your message")
        editor.replace_text(self._actions.unsent_edit(self.message) or self.message.text)
        editor.textChanged.connect(lambda: self._actions.type_edit(self.message, editor.text))
        editor.submitted.connect(lambda: finish(True))
        buttons = row(
            None,
            button("Cancel", lambda: finish(False)),
            button("Send", lambda: finish(True), "primary"),
        )
        self._column.addWidget(
            box := frame(column(editor, buttons, margins=(16, 12, 12, 12)), "composer")
        )
        self._resting.hide()
        editor.setFocus()


class Fold(QFrame):
    """A quiet line that opens to show more. Its content is laid out only while it is open."""

    def __init__(self) -> None:
        super().__init__()
        self._title = self._text = ""
        self._head = button("", self._toggle, "link")
        self._view = Prose("Details")
        self._inside = frame(column(self._view, margins=(14, 0, 0, 0)), "fold")
        self.setLayout(column(row(self._head, None), self._inside, gap=4))
        self._inside.hide()

    def show_folded(self, title: str, text: str) -> None:
        self._title, self._text = title, text
        self._head.setText(as_caption(f"{'›' if self._inside.isHidden() else '⌄'} {title}"))
        if not self._inside.isHidden():
            self._view.show_flow(plain_lines(text[:200_000].strip(), QUIET))

    def _toggle(self) -> None:
        self._inside.setVisible(self._inside.isHidden())
        self.show_folded(self._title, self._text)


def folded(part: Part, *, running: bool) -> tuple[str, str]:
    match part:
        case Reasoning() if running:
            return f"Thinking… {part.seconds:.0f} s", part.text
        case Reasoning():
            return (
                f"Thought for {max(1, part.seconds):.0f} s" if part.seconds else "Thoughts",
                part.text,
            )
        case ToolCall():
            return f"Called {part.call.name[:60]}", part.call.arguments
        case ToolResult():
            return "The call failed" if part.failed else "Its result", part.text
    return "Attachment", ""


def speed_line(message: Message) -> str:
    timings, model = message.details.timings, message.details.model
    facts = [model.replace("\\", "/").rpartition("/")[2]]
    if timings.tokens_per_s:
        facts += [
            f"{timings.tokens_per_s:.0f} tokens/s",
            f"first word in {timings.first_token_s:.1f} s",
        ]
    return " · ".join(filter(None, facts))


class ReplyView(MessageView):
    def __init__(
        self,
        message: Message,
        versions: list[int],
        actions: Actions,
        question: Message | None,
        slow: SlowWork,
    ) -> None:
        super().__init__(message, versions, actions)
        self._slow = slow
        self._question = question
        self._views: list[MarkdownBody | Fold] = []
        self._parts, self._footer = column(), column(gap=4)
        self._waiting = label(look="quiet")
        self._reading: ReadingPanel | None = None
        self._state: object = None
        self.setLayout(column(self._parts, self._waiting, self._footer, gap=4))

    def show_reply(
        self, message: Message, live: Reply | None, *, last: bool, waiting: str = ""
    ) -> None:
        self.message = message
        for index, part in enumerate(message.parts):
            running = live is not None and index == len(message.parts) - 1
            if index == len(self._views):
                self._views.append(MarkdownBody(self._slow) if isinstance(part, Text) else Fold())
                self._parts.addWidget(self._views[-1])
            view = self._views[index]
            if isinstance(view, Fold):
                view.show_folded(*folded(part, running=running))
            elif isinstance(part, Text):
                view.show_text(part.text, complete=not running)
        reading = bool(live and live.is_reading_through)
        say(self._waiting, waiting if live and not (message.parts or reading) else "")
        state = (live.thinking, live.approval, reading) if live else (message.details, last)
        if state != self._state:
            self._state = state
            self._reading = None
            clear(self._footer)
            if live:
                self._show_controls(live)
            else:
                self._show_outcome(last=last)
        if self._reading:
            self._reading.refresh()

    def redraw(self) -> None:
        for view in self._views:
            if isinstance(view, MarkdownBody):
                view.draw(again=True)

    def _read_again(self, scope: Wanted) -> None:
        self._actions.read_again(self.message, scope)

    def _show_controls(self, live: Reply) -> None:
        if live.is_reading_through:
            self._reading = ReadingPanel(live, self._read_again)
            self._footer.addWidget(self._reading)
        if live.thinking:
            self._footer.addLayout(row(button("Answer now", live.hurried.set), None))
        if live.approval:
            self._footer.addWidget(approval_card(live.approval))

    def _show_outcome(self, *, last: bool) -> None:
        message, actions, details = self.message, self._actions, self.message.details
        if self._question and not details.read_through:
            self._footer.addLayout(source_links(self._question, actions))
        if details.coverage:
            self._footer.addLayout(coverage_line(details, self._read_again))
        for notice in details.notices:
            self._footer.addWidget(label(notice, "warning"))
        if details.problem or details.ending in ENDINGS_EXPLAINED:
            said = details.problem or ENDINGS_EXPLAINED[details.ending]
            line = row(why := label(said, "bad" if details.problem else "quiet"))
            line.setStretchFactor(why, 1)
            if last and (message.parts or details.read_through) and details.ending != "context":
                line.addWidget(button("Continue", actions.go_on))
            elif last and details.ending != "context":
                line.addWidget(button("Try again", lambda: actions.regenerate(message)))
            self._footer.addLayout(line)
        other: IconButton = IconButton(
            "models", "Regenerate with another model", lambda: actions.offer_models(message, other)
        )
        tools = row(
            CopyButton("Copy reply", lambda: message.text),
            IconButton("again", "Regenerate", lambda: actions.regenerate(message)),
            other,
            IconButton("speaker", "Read aloud", lambda: actions.read_aloud(message)),
            self._delete_button(),
            self._version_switch(),
            row(Elided(speed_line(message), "quiet"), margins=(8, 0, 0, 0)),
            None,
            gap=0,
        )
        self._footer.addLayout(tools)


def approval_card(approval: Approval) -> QFrame:
    def decide(verdict: Verdict) -> None:
        if not approval.verdict.done():
            approval.verdict.set_result(verdict)

    def choice(text: str, verdict: Verdict, look: str = "") -> QWidget:
        return button(text, partial(decide, verdict), look)

    arguments = Prose("Arguments")
    buttons = row(
        None,
        choice("Deny", "no"),
        choice("Always allow", "always"),
        choice("Allow", "once", "primary"),
    )
    card = frame(
        column(
            label(f"The model wants to use {approval.call.name}", "strong"),
            arguments,
            buttons,
            margins=(16, 16, 16, 16),
        ),
        "card",
    )
    arguments.show_flow(plain_lines(approval.call.arguments, frozenset({"mono"})))
    return card
