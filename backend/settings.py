"""Every setting, declared once. The form and the reference page derive from this."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, inspect, structs
from psygnal import Signal

from backend.conversation.messages import Setup
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import read_json, write_json
from backend.salvage import salvage, with_changes


def about(section: str, title: str, description: str, choices: str = "", **limits: Any) -> Meta:
    """Describes a setting. `choices` names a list that only the running app knows."""
    extra = {"section": section, "choices": choices}
    return Meta(title=title, description=description, extra=extra, **limits)


class Settings(Struct, frozen=True, omit_defaults=True):
    theme: Annotated[
        Literal["system", "light", "dark"], about("general", "Theme", "The window's colours.")
    ] = "system"
    text_size: Annotated[int, about("general", "Text size", "In pixels.", ge=11, le=28)] = 15
    system_prompt: Annotated[
        str,
        about(
            "general",
            "Instructions",
            "What the model is told at the start of each new chat.",
            "lines",
        ),
    ] = ""

    microphone: (
        Annotated[str, about("voice", "Microphone", "Automatic follows the system.", "microphones")]
        | None
    ) = None
    speech_model: (
        Annotated[str, about("voice", "Speech model", "Automatic is the newest.", "speech")] | None
    ) = None
    language: (
        Annotated[
            str,
            about(
                "voice", "Language", "Automatic detects it once for each dictation.", "languages"
            ),
        ]
        | None
    ) = None
    translate: Annotated[
        bool, about("voice", "Translate to English", "Write English, whatever you speak.")
    ] = False
    vocabulary: Annotated[
        str,
        about(
            "voice",
            "Your words",
            "Names and terms that dictation should know, separated by commas.",
            "lines",
            max_length=1000,
        ),
    ] = ""
    read_aloud: Annotated[
        bool, about("voice", "Read replies aloud", "With the system's voice, as they are written.")
    ] = False

    built_in_tools: Annotated[
        bool,
        about(
            "tools",
            "Built-in tools",
            "Let the model use a calculator, the clock and a search of attached documents.",
        ),
    ] = False
    mcp_tools: Annotated[
        bool,
        about(
            "tools",
            "MCP servers",
            "Let the model use the servers below. Each call waits for your approval.",
        ),
    ] = False
    mcp_servers: Annotated[
        str,
        about(
            "tools", "Servers", 'The usual JSON: {"mcpServers": {"name": {"command": …}}}', "lines"
        ),
    ] = ""
    allowed_tools: Annotated[
        tuple[str, ...],
        about("tools", "Always allowed", "MCP tools that run without asking, one on each line."),
    ] = ()

    api: Annotated[
        bool, about("api", "Serve the API", "Let programs on this computer use your models.")
    ] = False
    api_port: Annotated[int, about("api", "Port", "On 127.0.0.1.", ge=1024, le=65535)] = 7275

    models_folder: (
        Annotated[str, about("advanced", "Models folder", "Where new models are put.", "folder")]
        | None
    ) = None
    embedding_model: (
        Annotated[
            str,
            about(
                "advanced", "Embedding model", "Searches large documents by meaning.", "embedding"
            ),
        ]
        | None
    ) = None
    unload_minutes: Annotated[
        int,
        about(
            "advanced",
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
                "advanced",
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
            about("advanced", "Threads", "Automatic is one for each physical core.", ge=1, le=256),
        ]
        | None
    ) = None
    sampling: Sampling = Sampling()

    # Remembered, with no place in the form.
    chat_model: str | None = None
    assistants: dict[str, Setup] = {}
    window: str = ""
    collapsed_projects: tuple[str, ...] = ()


class Option(NamedTuple):
    name: str
    title: str
    description: str
    type: inspect.Type
    default: Any
    section: str
    choices: str


def options(declaration: type[Struct]) -> Iterator[Option]:
    """Lists the fields of a declaration that carry a title."""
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
                extra.get("section", "advanced"),
                extra.get("choices", ""),
            )


class SettingsFile:
    changed = Signal(Settings)

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writing = asyncio.Lock()
        stored, self.problem = read_json(path, dict[str, Any]())
        self.current, rejected = salvage(stored, Settings)
        self._saved = self.current
        if rejected:
            self.problem = (
                f"Some settings are not understood, and are ignored: {', '.join(rejected)}. "
                f"They are still in {path}."
            )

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
            await asyncio.to_thread(self._save, self.current)

    def _save(self, settings: Settings) -> None:
        """Writes only what has changed, so that what is not understood stays in the file."""
        before, after = msgspec.to_builtins((self._saved, settings))
        for name in ("assistants", "sampling"):  # emptied, these may still hold unread values
            if name in before:
                after.setdefault(name, {})
        stored, _ = read_json(self._path, dict[str, Any]())
        write_json(self._path, with_changes(stored, before, after))
        self._saved = settings
