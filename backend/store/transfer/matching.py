"""Pairs the stored messages of an imported chat with those of a new reading of its export.

An earlier reading may lack words, lack whole messages or have them in another order, but it gave
each message the same role and time.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from backend.conversation.messages import AttachedText, Message, Reasoning, Text

# Markup that earlier readings left in the text. Its words are no loss.
MARKUP = re.compile(
    r'</?(?:details|antArtifact|antThinking)\b(?:"[^"]*"|[^>"])*>|<summary>.*?</summary>'
    r"|【\d+(?::\d+)?†[^【】]*】|This block is not supported on your current device yet"
    r"|(?:file)?citeturn\w*"
)
# Outside the alphabets that put spaces between words, each letter counts as one.
WORD = re.compile(r"[0-9A-Za-z\u00c0-\u052f]+|\w")

Children = defaultdict[int | None, list[Message]]


def by_parent(messages: Iterable[Message]) -> Children:
    children: Children = defaultdict(list)
    for message in messages:
        children[message.parent].append(message)
    return children


def words(message: Message, *, with_markup: bool) -> Counter[str]:
    texts = [part.text for part in message.parts if isinstance(part, Text | Reasoning)]
    texts += (page.text for file in message.every(AttachedText) for page in file.pages)
    text = "\n".join(texts)
    return Counter(WORD.findall(html.unescape(text if with_markup else MARKUP.sub(" ", text))))


def has_same_text(stored: Message, new: Message) -> bool:
    return stored.text == new.text


def is_covered(stored: Message, new: Message) -> bool:
    """Says whether replacing the stored message with the new one would lose nothing."""
    if not all(isinstance(part, Text | Reasoning) or part in new.parts for part in stored.parts):
        return False
    return words(stored, with_markup=False) <= words(new, with_markup=True)


def was_continued(stored: Message, new: Message) -> bool:
    return stored.role == "assistant" and bool(new.text) and stored.text.startswith(new.text)


def match(stored: list[Message], new: list[Message]) -> dict[int, Message]:
    """Maps the ids of stored messages to their new readings. The user's own have none."""
    stored_children, new_children = by_parent(stored), by_parent(new)
    times = Counter((each.role, each.created) for each in new)
    by_time = {(each.role, each.created): each for each in new}
    matched: dict[int, Message] = {}
    taken: set[int] = set()

    def has_unique_time(old: Message, _: Message) -> bool:
        return times[old.role, old.created] == 1

    def pair(
        siblings: list[Message], level: list[Message], test: Callable[[Message, Message], bool]
    ) -> None:
        for old in siblings:
            for each in level:
                if old.id in matched:
                    break
                same_time = (each.role, each.created) == (old.role, old.created)
                if same_time and each.id not in taken and test(old, each):
                    matched[old.id] = each
                    taken.add(each.id)

    waiting: list[tuple[int | None, int | None]] = [(None, None)]
    while waiting:
        stored_parent, new_parent = waiting.pop()
        siblings = [old for old in stored_children[stored_parent] if times[old.role, old.created]]
        level = new_children[new_parent]
        while level and any(old.id not in matched for old in siblings):
            for test in (has_same_text, is_covered, was_continued, has_unique_time):
                pair(siblings, level, test)
            # The earlier reading may have dropped the rest, and moved their children up.
            dropped = [each for each in level if each.id not in taken]
            level = [child for each in dropped for child in new_children[each.id]]
        for old in siblings:
            if has_unique_time(old, old):
                pair([old], [by_time[old.role, old.created]], is_covered)
        waiting += ((old.id, matched[old.id].id) for old in siblings if old.id in matched)
    return matched
