"""Every setting, declared once. The form and the reference page derive from this."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, inspect, structs
from psygnal import Signal

from backend.conversation.messages import Setup
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import write_file

log = logging.getLogger(__name__)


def about(section: str, title: str, description: str, choices: str = "", **limits: Any) -> Meta:
    """`choices` names a list that only the running app knows, such as the microphones."""
    extra = {"section": section, "choices": choices}
    return Meta(title=title, description=description, extra=extra, **limits)


class Settings(Struct, frozen=True, omit_defaults=True):
    theme: Annotated[
        Literal["system", "light", "dark"], about("General", "Theme", "The window's colours.")
    ] = "system"
    text_size: Annotated[int, about("General", "Text size", "In pixels.", ge=11, le=28)] = 15
    system_prompt: Annotated[
        str,
        about(
            "General",
            "Instructions",
            "What the model is told at the start of each new chat.",
            "lines",
        ),
    ] = ""

    microphone: (
        Annotated[str, about("Voice", "Microphone", "Automatic follows the system.", "microphones")]
        | None
    ) = None
    speech_model: (
        Annotated[str, about("Voice", "Speech model", "Automatic is the newest.", "speech")] | None
    ) = None
    language: (
        Annotated[
            str,
            about(
                "Voice", "Language", "Automatic detects it once for each dictation.", "languages"
            ),
        ]
        | None
    ) = None
    translate: Annotated[
        bool, about("Voice", "Translate to English", "Write English, whatever you speak.")
    ] = False
    vocabulary: Annotated[
        str,
        about(
            "Voice",
            "Your words",
            "Names and terms that dictation should know, separated by commas.",
            "lines",
            max_length=1000,
        ),
    ] = ""
    read_aloud: Annotated[
        bool, about("Voice", "Read replies aloud", "With the system's voice, as they are written.")
    ] = False

    built_in_tools: Annotated[
        bool,
        about(
            "Tools",
            "Built-in tools",
            "Let the model use a calculator, the clock and a search of attached documents.",
        ),
    ] = False
    mcp_tools: Annotated[
        bool,
        about(
            "Tools",
            "MCP servers",
            "Let the model use the servers below. Each call waits for your approval.",
        ),
    ] = False
    mcp_servers: Annotated[
        str,
        about(
            "Tools", "Servers", 'The usual JSON: {"mcpServers": {"name": {"command": …}}}', "lines"
        ),
    ] = ""
    allowed_tools: Annotated[
        tuple[str, ...],
        about("Tools", "Always allowed", "MCP tools that run without asking, one on each line."),
    ] = ()

    api: Annotated[
        bool, about("Local API", "Serve the API", "Let programs on this computer use your models.")
    ] = False
    api_port: Annotated[int, about("Local API", "Port", "On 127.0.0.1.", ge=1024, le=65535)] = 7275

    models_folder: (
        Annotated[str, about("Advanced", "Models folder", "Where new models are put.", "folder")]
        | None
    ) = None
    embedding_model: (
        Annotated[
            str,
            about(
                "Advanced", "Embedding model", "Searches large documents by meaning.", "embedding"
            ),
        ]
        | None
    ) = None
    unload_minutes: Annotated[
        int,
        about(
            "Advanced",
            "Unload after",
            "Idle minutes before a model frees its memory; 0 for never.",
            ge=0,
            le=10_000,
        ),
    ] = 30
    context: (
        Annotated[
            int,
            about(
                "Advanced",
                "Context length",
                "Tokens that a model keeps in mind. Automatic is 16,384 where it fits.",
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

    # Remembered, with no place in the form.
    chat_model: str | None = None
    assistants: dict[str, Setup] = {}
    window: str = ""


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
            await asyncio.to_thread(
                write_file, self._path, msgspec.json.format(msgspec.json.encode(self.current))
            )

    def _read(self) -> object:
        try:
            return json.loads(self._path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            aside = self._path.with_suffix(".damaged")
            with suppress(OSError):
                self._path.replace(aside)
            self.problem = (
                f"Your settings were not valid JSON ({error}), so the defaults apply. "
                f"The file is now at {aside}."
            )
            return {}
