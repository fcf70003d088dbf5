"""The messages of the open chat. Only a stretch of a long one has widgets at any time."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QResizeEvent, QTextCursor
from PySide6.QtWidgets import QAbstractSlider, QScrollArea, QTextBrowser

from backend.chat.open_chat import OpenChat
from backend.chat.reply import Reply
from backend.engine.cores import usable_cores
from backend.engine.host import ModelHost
from ui.icons import IconButton
from ui.markdown.slow_work import SlowWork
from ui.parts import column, discard, frame, label, reading_column, row, scrolling

# The views are imported with the first message, since an empty window does without them.
if TYPE_CHECKING:
    from ui.chat.messages import Actions, MessageView

PAGE = 6
MOST_VIEWS = 40
# Where the model has every processor, drawing a frame stalls all its threads, so there are fewer.
FRAME_SECONDS, CROWDED_FRAME_SECONDS = 1 / 30, 1 / 8
NEAR = 24
MEMORY_BEGINS = "The model's memory begins here: what is above no longer fits its context."


class Transcript(QScrollArea):
    def __init__(self, chat: OpenChat, host: ModelHost, actions: Actions) -> None:
        super().__init__()
        self.setAccessibleName("Transcript")
        self.views: dict[int, MessageView] = {}
        self._chat, self._host, self._actions = chat, host, actions
        self._slow = SlowWork(self)
        self._live: Reply | None = None
        self._first = 0  # the stretch of messages that is shown
        self._end: int | None = None
        self._following = True
        self._anchor: tuple[MessageView, int] | None = None  # holds its place while others load
        self._identity = ""
        self._column = column(gap=12)
        self.divider = frame(column(rule := frame(row(), "rule"), label(MEMORY_BEGINS, "warning")))
        rule.setFixedHeight(1)
        self._column.addWidget(self.divider)
        self.divider.hide()
        scrolling(reading_column(frame(column(self._column, None)), 8, 16), self)
        self._to_end = IconButton("bottom", "Go to the end", self.go_to_end, filled=True)
        self._to_end.setParent(self)
        self._to_end.hide()
        self._frame = QTimer(self, singleShot=True)
        self._frame.timeout.connect(self._show_live)
        self._redraw = QTimer(self, singleShot=True, interval=60)
        self._redraw.timeout.connect(self._take_slow_results)
        self._slow.finished.connect(self._schedule_redraw)
        self._next_frame = 0.0
        self._crowded = (os.cpu_count() or 1) <= usable_cores()
        bar = self.verticalScrollBar()
        bar.rangeChanged.connect(self._keep_place)
        bar.actionTriggered.connect(self._scrolled)
        chat.changed.connect(self.refresh)
        chat.fit_changed.connect(self._place_divider)
        host.changed.connect(self._schedule_frame)

    def refresh(self, *, afresh: bool = False) -> None:
        conversation, live = self._chat.conversation, self._chat.reply
        messages = conversation.messages
        if not (messages or self.views):
            return
        from ui.chat.messages import QuestionView, ReplyView

        began = live is not None and live is not self._live
        switched = conversation.chat.id != self._identity
        if switched or (began and self._following) or self._first >= len(messages):
            kept = PAGE if switched else max(PAGE, min(MOST_VIEWS, len(messages) - self._first))
            self._first = max(0, len(messages) - kept)
            self._end = None
            self._following = True
            self._anchor = None
        self._identity = conversation.chat.id
        if live is not self._live:
            if self._live:
                self._live.happened.disconnect(self._schedule_frame)
            if live:
                live.happened.connect(self._schedule_frame)
            self._live = live

        shown = messages[self._first : self._end]
        old, self.views = self.views, {}
        self._column.removeWidget(self.divider)
        for index, message in enumerate(shown, self._first):
            versions = conversation.versions.get(message.parent, [])
            view = old.get(message.id)
            if view and view.versions == versions and not (afresh or switched):
                del old[message.id]
            elif message.role == "user":
                view = QuestionView(message, versions, self._actions)
            else:
                view = ReplyView(
                    message,
                    versions,
                    self._actions,
                    messages[index - 1] if index else None,
                    self._slow,
                )
            self.views[message.id] = view
        for view in old.values():
            self._column.removeWidget(view)
            discard(view)
        for index, (message, view) in enumerate(zip(shown, self.views.values(), strict=True)):
            if self._column.indexOf(view) != index:
                self._column.insertWidget(index, view)
            if isinstance(view, ReplyView) and not (live and message.id == live.message.id):
                view.show_reply(message, None, last=message.id == conversation.leaf)
        self._show_live()
        self._place_divider()
        QTimer.singleShot(50, self, self._load_more)

    def go_to_end(self) -> None:
        self._following, self._anchor = True, None
        if self._end is not None:
            self._first, self._end = max(0, len(self._chat.conversation.messages) - PAGE), None
            self.refresh()
        self._keep_place()

    def turn_page(self, *, up: bool) -> None:
        steps = QAbstractSlider.SliderAction
        self.verticalScrollBar().triggerAction(
            steps.SliderPageStepSub if up else steps.SliderPageStepAdd
        )

    def reveal(self, message: int, text: str = "", occurrence: int = 0) -> None:
        """Scrolls to a message, and selects `text` in it."""
        ids = [each.id for each in self._chat.conversation.messages]
        if message not in ids:
            return
        self._following = False
        if message not in self.views:
            at = ids.index(message)
            self._first, self._end = max(0, at - 2), at + PAGE if at + PAGE < len(ids) else None
            self.refresh()
        for prose in self.findChildren(QTextBrowser):
            prose.moveCursor(QTextCursor.MoveOperation.Start)
        view = self.views[message]
        self._anchor = (view, 16)
        self._keep_place()
        QTimer.singleShot(30, view, lambda: self._select(view, text, occurrence))

    def _select(self, view: MessageView, text: str, occurrence: int) -> None:
        for prose in view.findChildren(QTextBrowser) if text else ():
            while prose.isVisible() and prose.find(text):
                if (occurrence := occurrence - 1) < 0:
                    depth = prose.mapTo(view, QPoint(0, prose.cursorRect().top())).y()
                    self._anchor = (view, min(16, self.height() // 3 - depth))
                    self._keep_place()
                    return
            prose.moveCursor(QTextCursor.MoveOperation.Start)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._to_end.move((self.width() - self._to_end.width()) // 2, self.height() - 48)

    def _scrolled(self) -> None:
        bar = self.verticalScrollBar()
        self._anchor = None
        self._following = self._end is None and bar.sliderPosition() >= bar.maximum() - NEAR
        self._to_end.setVisible(not self._following)
        QTimer.singleShot(0, self, self._load_more)

    def _keep_place(self) -> None:
        bar = self.verticalScrollBar()
        if self._following:
            bar.setValue(bar.maximum())
        elif self._anchor and self._anchor[0] in self.views.values():
            # The column has been resized, and has yet to move its children.
            QTimer.singleShot(0, self, self._return_to_anchor)
        self._to_end.setVisible(not self._following)

    def _return_to_anchor(self) -> None:
        if self._anchor and self._anchor[0] in self.views.values():
            self.verticalScrollBar().setValue(self._top_of(self._anchor[0]) - self._anchor[1])

    def _top_of(self, view: MessageView) -> int:
        content = self.widget()
        assert content
        return view.mapTo(content, QPoint()).y()

    def _load_more(self) -> None:
        bar, count = self.verticalScrollBar(), len(self._chat.conversation.messages)
        earlier = self._first > 0 and bar.value() < self.height() // 2
        later = self._end is not None and bar.value() > bar.maximum() - self.height() // 2
        if (earlier or later) and self.isVisible():
            if not self._following and self._anchor is None:
                view = next(iter(self.views.values()))
                self._anchor = (view, self._top_of(view) - bar.value())
            self._first = max(0, self._first - PAGE * earlier)
            if self._end is not None and later:
                self._end = self._end + PAGE if self._end + PAGE < count else None
            self.refresh()

    def _schedule_frame(self) -> None:
        """Draws the first token at once, and the rest in frames."""
        if not self._frame.isActive():
            self._frame.start(max(0, int(1000 * (self._next_frame - time.monotonic()))))

    def _show_live(self) -> None:
        if not (live := self._live):
            return
        from ui.chat.messages import ReplyView

        if not isinstance(view := self.views.get(live.message.id), ReplyView):
            return
        began, status = time.monotonic(), self._host.status
        if status.phase == "loading":
            waiting = f"Loading the model… {status.progress:.0%}"
        elif live.reading:
            waiting = f"Reading… {live.reading.done / live.reading.total:.0%}"
        else:
            waiting = "Reading…" if live.fit else "Waiting for the model…"
        view.show_reply(live.message, live, last=True, waiting=waiting)
        if live.message.parts:
            crowded = self._crowded and not (status.loaded and status.loaded.share_on_gpu == 1)
            least = CROWDED_FRAME_SECONDS if crowded else FRAME_SECONDS
            self._next_frame = began + min(0.5, max(least, 10 * (time.monotonic() - began)))

    def _schedule_redraw(self) -> None:
        if not self._redraw.isActive():
            self._redraw.start()

    def _take_slow_results(self) -> None:
        for view in self.views.values():
            view.redraw()

    def _place_divider(self) -> None:
        forgotten = self._chat.fit.forgotten if self._chat.fit else 0
        questions = [each.id for each in self._chat.conversation.messages if each.role == "user"]
        self._column.removeWidget(self.divider)
        ids = list(self.views)
        at = None
        if forgotten >= len(questions):
            at = len(ids)
        elif questions[forgotten] in ids:
            at = ids.index(questions[forgotten])
        self._column.insertWidget(at or 0, self.divider)
        self.divider.setVisible(bool(forgotten) and at is not None)
