"""`parlour ask`."""

import sys
from collections.abc import Callable
from typing import Any

import click
from msgspec import inspect

from app.cli.running import (
    ProgressLine,
    json_flag,
    name_or_path,
    print_json,
    printable,
    tell,
    through_owner,
    write,
)
from backend.chat.asking import Ask
from backend.chat.reply import ReadingProgress, rough_time
from backend.conversation.messages import (
    ENDINGS_EXPLAINED,
    MOST_MESSAGE_BYTES,
    Coverage,
    check_size,
)
from backend.documents.question_kinds import Wanted
from backend.engine.contract import Fit, Token
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import Profile
from backend.settings import options
from backend.workers.messages import Event, Progress


def sampling_flags(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(list(options(Sampling))):
        kind: dict[str, Any]
        match option.type:
            case inspect.IntType(ge=least, le=most):
                kind = {"type": click.IntRange(least, most), "metavar": "N"}
            case inspect.FloatType(ge=least, le=most):
                kind = {"type": click.FloatRange(least, most), "metavar": "X"}
            case inspect.BoolType():
                kind = {"is_flag": True, "default": None}
            case _:
                kind = {"multiple": True}
        flag = f"--{option.name.replace('_', '-')}"
        command = click.option(flag, help=option.description, **kind)(command)
    return command


def read_prompt(argument: str) -> str:
    if argument != "-":
        return argument.encode(errors="replace").decode()
    # UTF-32 is the roomiest way to write a message that is within the limit.
    data = sys.stdin.buffer.read(4 * MOST_MESSAGE_BYTES + 8)
    check_size(" " * (len(data) // 4 - 1))
    from backend.text import decode  # slow to import

    text, notice = decode(data, "The prompt")
    if notice:
        tell(notice)
    return text


class ReadingReport:
    """Tells how the reading of a whole document goes, and offers a quicker one once."""

    def __init__(self, line: ProgressLine, *, offer: bool) -> None:
        self.answer_begun = False
        self._line = line
        self._offer = offer

    def show(self, progress: ReadingProgress) -> None:
        if self.answer_begun and sys.stdout.isatty() and sys.stderr.isatty():
            tell(f"\n{progress.line}")  # rewriting the line would wipe out the answer's end
        else:
            self._line(Progress(progress.line, 0, 1))
        if self._offer and progress.quicker_seconds:
            self._offer = False
            self._line.clear()
            wait = rough_time(progress.quicker_seconds)
            tell(f"With --quick, parts spread over the document are read in {wait}. Ctrl+C stops.")


def coverage_json(coverage: Coverage | None) -> dict[str, object] | None:
    if coverage is None:
        return None
    return {"read": coverage.scope, "share": coverage.share, "text": coverage.line}


@click.command()
@click.option("-m", "--model", help="A model's name, or a file's path.")
@click.option("--chat", metavar="ID", help="Go on with this chat.")
@click.option("--project", metavar="NAME", help="Start the chat in this project.")
@click.option("--system", help="The system prompt.")
@click.option("--context", type=click.IntRange(256), metavar="N", help="Context length in tokens.")
@click.option(
    "--attach",
    multiple=True,
    type=click.Path(resolve_path=True),
    help="A document, a folder or a picture.",
)
@click.option(
    "--read",
    type=click.Choice(["search", "whole", "notes", "parts"]),
    help="Search a long document, or read it whole: through notes, or answering for each of its "
    "parts. Without this, the question decides.",
)
@click.option("--quick", is_flag=True, help="Of a whole document, read only parts spread over it.")
@sampling_flags
@json_flag
@click.argument("prompt")
@click.pass_obj
def ask(
    profile: Profile,
    /,
    prompt: str,
    model: str | None,
    chat: str | None,
    project: str | None,
    system: str | None,
    context: int | None,
    attach: tuple[str, ...],
    read: Wanted | None,
    quick: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Stream a reply and store the chat. A PROMPT of - is read from standard input."""
    if chat and project:
        raise ParlourError("A chat stays in its own project. Leave out --project or --chat.")
    sampling = Sampling(**flags | {"stop": flags["stop"] or None})
    progress = ProgressLine()
    reading = ReadingReport(progress, offer=not quick)

    def show(event: Event) -> None:
        match event:
            case Fit():
                for notice in event.notices:
                    tell(notice)
                if event.forgotten:
                    tell(
                        f"The oldest {event.forgotten} exchanges no longer fit the model's context."
                    )
            case Progress() if sys.stderr.isatty():
                progress(event)
            case ReadingProgress():
                reading.show(event)
            case Token():
                progress.clear()
                if not as_json:
                    if event.reasoning and sys.stderr.isatty():
                        click.secho(printable(event.reasoning), nl=False, err=True, dim=True)
                    write(event.text)
                    reading.answer_begun = True

    command = Ask(
        read_prompt(prompt),
        name_or_path(model),
        chat,
        system,
        context,
        sampling,
        attach,
        project,
        read,
        quick,
    )
    answer = through_owner(profile, command, show)
    details = answer.details
    if answer.text and not as_json:
        write("\n")
    for line in answer.attachments:
        tell(line)
    if answer.sources and not as_json:
        tell(f"Sources: {'; '.join(dict.fromkeys(answer.sources))}")
    if details.coverage and not as_json:
        tell(details.coverage.line)
        if details.scope == "search" and not read:
            tell("To have all of it read, add --read whole.")
    for notice in details.notices if details.scope == "parts" else ():
        tell(notice)
    if details.problem:
        raise ParlourError(details.problem)
    if as_json:
        print_json(
            {
                "chat": answer.chat,
                "text": answer.text,
                "reasoning": answer.reasoning,
                "sources": answer.sources,
                "coverage": coverage_json(details.coverage),
                "finish_reason": details.ending,
                "usage": details.usage,
                "timings": details.timings,
            }
        )
    elif details.ending in ENDINGS_EXPLAINED:
        tell(ENDINGS_EXPLAINED[details.ending])
