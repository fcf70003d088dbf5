"""`parlour ask`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec import inspect

from app.cli.running import (
    ProgressLine,
    json_flag,
    print_json,
    printable,
    tell,
    through_owner,
    write,
)
from app.commands import Ask
from backend.chat.messages import ENDINGS_EXPLAINED, MOST_MESSAGE_BYTES, check_size
from backend.engine.contract import Event, Fit, Progress, Token
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import Profile
from backend.settings import options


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


def name_or_path(model: str | None) -> str | None:
    """A path is made absolute, since the window stands in another folder."""
    return str(Path(model).absolute()) if model and Path(model).is_file() else model


def read_prompt(argument: str) -> str:
    try:
        if argument != "-":
            return argument.encode().decode()
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")  # type: ignore[union-attr]
        text = sys.stdin.read(MOST_MESSAGE_BYTES + 1)
    except UnicodeError:
        raise ParlourError(
            "The prompt is not UTF-8 text. Save it as UTF-8 and try again."
        ) from None
    if "\0" in text:
        raise ParlourError("The prompt is binary data or UTF-16. Save it as UTF-8 and try again.")
    check_size(text)
    return text


@click.command()
@click.option("-m", "--model", help="A model's name, or a file's path.")
@click.option("--chat", metavar="ID", help="Go on with this chat.")
@click.option("--system", help="The system prompt.")
@click.option("--context", type=click.IntRange(256), metavar="N", help="Context length in tokens.")
@sampling_flags
@json_flag
@click.argument("prompt")
@click.pass_obj
def ask(
    profile: Profile,
    prompt: str,
    model: str | None,
    chat: str | None,
    system: str | None,
    context: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Stream a reply and store the chat. A PROMPT of - is read from standard input."""
    sampling = Sampling(**flags | {"stop": flags["stop"] or None})
    progress = ProgressLine()

    def show(event: Event) -> None:
        match event:
            case Fit():
                for notice in event.notices:
                    tell(notice)
                if event.forgotten:
                    tell(
                        f"The oldest {event.forgotten} messages no longer fit the model's context."
                    )
            case Progress() if sys.stderr.isatty():
                progress(event)
            case Token():
                progress.clear()
                if not as_json:
                    if event.reasoning and sys.stderr.isatty():
                        click.secho(printable(event.reasoning), nl=False, err=True, dim=True)
                    write(event.text)

    command = Ask(read_prompt(prompt), name_or_path(model), chat, system, context, sampling)
    answer = through_owner(profile, command, show)
    details = answer.details
    if answer.text and not as_json:
        write("\n")
    if details.problem:
        raise ParlourError(details.problem)
    if as_json:
        print_json(
            {
                "chat": answer.chat,
                "text": answer.text,
                "reasoning": answer.reasoning,
                "finish_reason": details.ending,
                "usage": details.usage,
                "timings": details.timings,
            }
        )
    elif details.ending in ENDINGS_EXPLAINED:
        tell(ENDINGS_EXPLAINED[details.ending])
