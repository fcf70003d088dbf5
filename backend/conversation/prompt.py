"""What the model is shown of a chat."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from backend.conversation.messages import (
    AttachedText,
    Conversation,
    Excerpts,
    Message,
    Passage,
    Picture,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from backend.engine.contract import Prompt, Tool, Turn

NO_RESULT = "The call was interrupted."


def quote_passages(passages: Iterable[Passage]) -> str:
    return "\n\n".join(f"[{passage.source}]\n{passage.text}" for passage in passages)


def question_turn(message: Message) -> Turn:
    """Documents go ahead of the question, so they can be read while it is being typed."""
    quoted = [
        quote_passages(part.pages) or f"[{part.name} is attached. Passages from it are quoted.]"
        for part in message.every(AttachedText)
    ]
    quoted += [quote_passages(part.passages) for part in message.every(Excerpts)]
    pictures = tuple(picture.data for picture in message.every(Picture))
    return Turn("user", "\n\n".join(filter(None, (*quoted, message.text))), pictures)


def reply_turns(message: Message) -> Iterator[Turn]:
    """Splits a reply into turns: each round of tool calls and results, then what came after."""
    results = {result.answers: result.text for result in message.every(ToolResult)}
    turn = Turn("assistant", "")
    for part in (*message.parts, None):
        if turn.calls and not isinstance(part, ToolCall):
            yield turn
            yield from (
                Turn("tool", results.get(c.id, NO_RESULT), answers=c.id) for c in turn.calls
            )
            turn = Turn("assistant", "")
        match part:
            case Text():
                turn = structs.replace(turn, text="\n\n".join(filter(None, (turn.text, part.text))))
            case Reasoning():
                turn = structs.replace(turn, reasoning=part.text)
            case ToolCall():
                turn = structs.replace(turn, calls=(*turn.calls, part.call))
    if turn.text or turn.reasoning:
        yield turn


def turns_of(messages: Iterable[Message]) -> Iterator[Turn]:
    for message in messages:
        if message.role == "user":
            yield question_turn(message)
            continue
        for turn in reply_turns(message):
            if turn.calls or turn.role == "tool":
                yield turn
            elif turn.text:
                yield Turn("assistant", turn.text)  # templates drop finished reasoning anyway


def prompt_for(conversation: Conversation, then: Message, tools: Sequence[Tool] = ()) -> Prompt:
    """Builds the prompt for a conversation and `then`: a draft, or the reply so far."""
    chat = conversation.chat
    turns = [Turn("system", conversation.system)] if conversation.system else []
    turns += turns_of(conversation.messages)
    begun = None
    if then.role == "user":
        turns.append(question_turn(then))
    else:
        turns += reply_turns(then)
        if turns[-1].role == "assistant":
            begun = turns.pop()
    kept = conversation.stored and not conversation.temporary
    name = chat.id if kept else None
    return Prompt(tuple(turns), name, chat.created, chat.setup.thinking, tuple(tools), begun)
