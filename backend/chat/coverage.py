"""Which documents a question is about, and the line that says how much of them a reply drew on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from backend.conversation.messages import (
    AttachedText,
    Conversation,
    Coverage,
    Excerpts,
    Project,
    Scope,
    ToolResult,
)
from backend.units import counted

NAMED_FILES = 2


class Sources(NamedTuple):
    attached: Sequence[AttachedText]
    project: Project | None = None

    @property
    def documents(self) -> list[str]:
        shared = [self.project.id] if self.project else []
        return shared + [each.document for each in self.attached if each.document]

    @property
    def name(self) -> str:
        names = [f"the files of {self.project.name}"] if self.project else []
        if len(self.attached) > NAMED_FILES:
            names.append(counted(len(self.attached), "attachment"))
        else:
            names += [each.name for each in self.attached]
        return " and ".join(names)

    @property
    def all_of_it(self) -> str:
        """Names the whole, which is less than the file where its reader left something out."""
        if any(each.notice for each in self.attached):
            return f"all that could be read of {self.name}"
        return f"all of {self.name}"


def searched_in(history: Conversation) -> Sources:
    attached = [part for each in history.messages for part in each.every(AttachedText)]
    project = history.project if history.project and history.project.files else None
    return Sources([each for each in attached if each.document], project)


def subject_of(history: Conversation) -> Sources:
    """Gives what "it" means in the last question: its files, or the chat's, or the project's."""
    if own := history.messages[-1].every(AttachedText):
        return Sources(own)
    attached = [part for each in history.messages for part in each.every(AttachedText)]
    return Sources(attached) if attached else searched_in(history)


def to_read_through(history: Conversation) -> Sources:
    """Gives the question's subject, or the chat's long documents if the subject has none."""
    subject = subject_of(history)
    return subject if subject.documents else searched_in(history)


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{min(share, 0.99):.0%}"


def of_parts(
    scope: Scope, sources: Sources, sizes: Sequence[int], read: Collection[int]
) -> Coverage:
    share = sum(sizes[at] for at in read) / sum(sizes)
    if len(read) < len(sizes):
        line = f"Drew on {percent(share)} of {sources.name}: {len(read):,} of {len(sizes):,} parts."
    elif scope == "notes":
        line = f"Drew on {sources.all_of_it}, through notes on its {counted(len(sizes), 'part')}."
    else:
        line = f"Drew on {sources.all_of_it}, in {counted(len(sizes), 'part')}."
    return Coverage(scope, line, share)


def of_prompt(chat: Conversation, characters: int, forgotten: int) -> Coverage | None:
    """Describes an ordinary reply, the chat's last message: what was found, and what held whole.

    `characters` is the length of the indexed documents, and `forgotten` counts the exchanges that
    no longer fit the context.
    """
    questions = [each for each in chat.messages if each.role == "user"]
    lost = [part for each in questions[:forgotten] for part in each.every(AttachedText)]
    held = [part for each in questions[forgotten:] for part in each.every(AttachedText)]
    lost, held = [each for each in lost if each.pages], [each for each in held if each.pages]
    searched = searched_in(chat)
    lines, quoted = [], 0
    if searched.documents and characters:
        found = [each for part in questions[-1].every(Excerpts) for each in part.passages]
        quoted = sum(len(each.text) for each in found)
        line = f"Drew on {percent(quoted / characters)} of {searched.name}: "
        line += counted(len(found), "passage")
        if chat.messages[-1].every(ToolResult):
            line += ", and whatever its tools returned"
        lines.append(f"{line}.")
    if held:
        lines.append(f"Drew on {Sources(held).all_of_it}.")
    if lost:
        lines.append(f"Drew on none of {Sources(lost).name}, which no longer fits the context.")
    if not lines:
        return None
    seen = sum(len(page.text) for each in held for page in each.pages)
    unseen = sum(len(page.text) for each in lost for page in each.pages)
    share = min(1.0, (quoted + seen) / (characters + seen + unseen or 1))
    return Coverage("search" if characters else None, " ".join(lines), share)
