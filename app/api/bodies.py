"""The bodies that the API takes. An option that is not declared here is refused, never ignored."""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from app.api.errors import ApiError
from backend.engine import sampling as limits
from backend.engine.contract import Call, Generate, Prompt, Thinking, Tool, Turn
from backend.engine.sampling import Sampling

Alternatives = Annotated[int, Meta(ge=0, le=20)]
Schema = dict[str, Any]


class StreamOptions(Struct):
    include_usage: bool = False


class Common(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    temperature: limits.Temperature | None = None
    top_p: limits.TopP | None = None
    top_k: limits.TopK | None = None
    min_p: limits.MinP | None = None
    repeat_penalty: limits.RepeatPenalty | None = None
    frequency_penalty: limits.FrequencyPenalty | None = None
    presence_penalty: limits.PresencePenalty | None = None
    max_tokens: limits.MaxTokens | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    ignore_eos: bool | None = None
    # Clients send these with their default values, which change nothing.
    n: Literal[1] | None = None
    logit_bias: Annotated[dict[str, float], Meta(max_length=0)] | None = None
    user: str | None = None

    def sampling(self) -> Sampling:
        values = {name: getattr(self, name, None) for name in Sampling.__struct_fields__}
        values["stop"] = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ())
        values["seed"] = None if self.seed is None else self.seed % (2**32 - 1)
        return Sampling(**values)


class Completion(Common, kw_only=True):
    prompt: str | Annotated[list[str], Meta(min_length=1, max_length=1)]
    logprobs: Alternatives | None = None
    echo: bool | None = None

    def request(self) -> Generate:
        if self.echo:
            raise ApiError(400, "`echo` is not supported.", "unsupported_parameter")
        return Generate(Prompt("".join(self.prompt)), self.sampling(), self.logprobs)


class TextPart(Struct):
    type: Literal["text"]
    text: str


class Invocation(Struct):
    name: str
    arguments: str = "{}"


class ToolCall(Struct):
    id: str
    function: Invocation

    def call(self) -> Call:
        arguments = self.function.arguments or "{}"
        try:
            msgspec.json.decode(arguments, type=dict)
        except msgspec.DecodeError as error:
            return Call(self.id, self.function.name, arguments, str(error))
        return Call(self.id, self.function.name, arguments)


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[TextPart] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None

    def turn(self) -> Turn:
        content = self.content or ""
        return Turn(
            "system" if self.role == "developer" else self.role,
            content if isinstance(content, str) else "\n".join(part.text for part in content),
            calls=tuple(each.call() for each in self.tool_calls or ()),
            answers=self.tool_call_id or "",
            reasoning=self.reasoning_content or "",
        )


class Function(Struct):
    name: str
    description: str | None = None
    parameters: Schema | None = None


class Declared(Struct):
    type: Literal["function"]
    function: Function

    def tool(self) -> Tool:
        parameters = self.function.parameters or {"type": "object", "properties": {}}
        return Tool(self.function.name, self.function.description or "", json.dumps(parameters))


class NamedSchema(Struct):
    schema: Schema


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    def schema(self) -> str | None:
        if self.type != "json_schema":
            return '{"type": "object"}' if self.type == "json_object" else None
        if self.json_schema is None:
            raise ApiError(400, "`response_format.json_schema` is missing.")
        return json.dumps(self.json_schema.schema)


class ChatCompletion(Common, kw_only=True):
    messages: Annotated[list[Message], Meta(min_length=1)]
    max_completion_tokens: limits.MaxTokens | None = None
    logprobs: bool | None = None
    top_logprobs: Alternatives | None = None
    tools: list[Declared] | None = None
    tool_choice: Literal["none", "auto", "required"] | Declared | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None

    def request(self) -> Generate:
        self.max_tokens = self.max_completion_tokens or self.max_tokens
        choice = self.tool_choice
        tools = [] if choice == "none" else [each.tool() for each in self.tools or ()]
        if isinstance(choice, Declared):
            tools = [tool for tool in tools if tool.name == choice.function.name]
        must_call = choice == "required" or isinstance(choice, Declared)
        if must_call and not tools:
            raise ApiError(400, "`tool_choice` asks for a tool that is not in `tools`.")
        efforts: dict[str | None, Thinking] = {
            "none": "off",
            "minimal": "off",
            "low": "low",
            "medium": "medium",
            "high": "high",
        }
        turns = tuple(message.turn() for message in self.messages)
        return Generate(
            Prompt(
                turns, thinking=efforts.get(self.reasoning_effort), tools=tuple(tools), whole=True
            ),
            self.sampling(),
            (self.top_logprobs or 0) if self.logprobs else None,
            self.response_format.schema() if self.response_format else None,
            must_call,
        )


class Embeddings(Struct, forbid_unknown_fields=True):
    model: str
    input: str | Annotated[list[str], Meta(min_length=1, max_length=2048)]
    encoding_format: Literal["float", "base64"] = "float"
    user: str | None = None


class Transcription(Struct, forbid_unknown_fields=True):
    model: str
    language: str | None = None
    prompt: str = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    temperature: Annotated[float, Meta(ge=0, le=0)] = 0
