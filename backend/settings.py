"""Every setting, declared once. The form and the reference page derive from this."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, inspect, structs
from psygnal import Signal

from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import replacing

log = logging.getLogger(__name__)


def about(section: str, title: str, description: str, choices: str = "", **limits: Any) -> Meta:
    """`choices` names a list that only the running app knows, such as the microphones."""
    extra = {"section": section, "choices": choices}
    return Meta(title=title, description=description, extra=extra, **limits)


class Settings(Struct, frozen=True, omit_defaults=True):
    theme: Annotated[
        Literal["system", "light", "dark"], about("General", "Theme", "The window's colours.")
    ] = "system"
    system_prompt: Annotated[
        str,
        about(
            "General", "Instructions", "What the model is told at the start of new chats.", "lines"
        ),
    ] = ""

    context: (
        Annotated[
            int,
            about(
                "Advanced",
                "Context length",
                "Tokens that the model can keep in mind. Automatic is 16,384 where it fits.",
                ge=256,
                le=2**24,
            ),
        ]
        | None
    ) = None
    threads: (
        Annotated[
            int,
            about("Advanced", "Threads", "Automatic is one for each physical core.", ge=1, le=256),
        ]
        | None
    ) = None
    sampling: Sampling = Sampling()

    # Remembered rather than set.
    chat_model: str | None = None


class Option(NamedTuple):
    name: str
    title: str
    description: str
    type: inspect.Type
    default: Any
    section: str
    choices: str


def options(declaration: type[Struct]) -> Iterator[Option]:
    """The fields that carry a title."""
    described = inspect.type_info(declaration)
    assert isinstance(described, inspect.StructType)
    for field in described.fields:
        kind = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
        if isinstance(kind, inspect.Metadata) and (texts := kind.extra_json_schema):
            extra = kind.extra or {}
            yield Option(
                field.name,
                texts["title"],
                texts["description"],
                kind.type,
                field.default,
                extra.get("section", "Advanced"),
                extra.get("choices", ""),
            )


def valid_part(values: object, declaration: type[Struct]) -> dict[str, Any]:
    """A bad value resets only itself."""
    kept: dict[str, Any] = {}
    for name, value in values.items() if isinstance(values, dict) else ():
        candidate = {name: valid_part(value, Sampling) if name == "sampling" else value}
        try:
            msgspec.convert(candidate, declaration, strict=False)
            kept |= candidate
        except msgspec.ValidationError as error:
            log.warning("A setting is ignored: %s", error)
    return kept


class SettingsFile:
    changed = Signal(Settings)

    def __init__(self, path: Path) -> None:
        self.problem = ""
        self._path = path
        self._writing = asyncio.Lock()
        self.current = msgspec.convert(valid_part(self._read(), Settings), Settings, strict=False)

    async def update(self, **changes: Any) -> None:
        changed = structs.replace(self.current, **changes)
        if changed == self.current:
            return
        try:
            self.current = msgspec.convert(msgspec.to_builtins(changed), Settings)
        except msgspec.ValidationError as error:
            raise ParlourError(f"That value is out of range: {error}.") from None
        self.changed.emit(self.current)
        async with self._writing:
            await asyncio.to_thread(self._write, self.current)

    def _read(self) -> object:
        try:
            return msgspec.json.decode(self._path.read_text("utf-8-sig"))
        except FileNotFoundError:
            return {}
        except ValueError as error:
            aside = self._path.with_suffix(".damaged")
            with suppress(OSError):
                self._path.replace(aside)
            self.problem = (
                f"Your settings were not valid JSON in UTF-8 ({error}), so the defaults apply. "
                f"The file is now at {aside}."
            )
            return {}

    def _write(self, settings: Settings) -> None:
        with replacing(self._path) as file:
            file.write(msgspec.json.format(msgspec.json.encode(settings)))
