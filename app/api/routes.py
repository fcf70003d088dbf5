"""The endpoints. Models are served by their name in the library, never by a path."""

import asyncio
import base64
import shutil
import tempfile
from array import array
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from app.api import bodies
from app.api.completions import ChatShape, TextShape
from app.api.errors import ApiError, described, json_response
from backend.engine.contract import Finished, Token, Vectors
from backend.inference import Inference
from backend.voice.recordings import formatted
from backend.workers.messages import ignore

AUDIO = "/v1/audio/transcriptions"
SMALL_BYTES = 100_000  # decoded sooner than a thread could be woken
B = TypeVar("B")


def server_event(value: object) -> bytes:
    return b"data: " + msgspec.json.encode(value) + b"\n\n"


def save(upload: UploadFile, path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)


async def sized_work(request: Request, work: Callable[[], B]) -> B:
    """Does work on a body, off the window's thread unless the body is known to be small."""
    if int(request.headers.get("content-length", SMALL_BYTES)) < SMALL_BYTES:
        return work()
    return await asyncio.to_thread(work)


async def decoded(request: Request, shape: type[B]) -> B:
    pieces = [piece async for piece in request.stream()]
    return await sized_work(request, lambda: msgspec.json.decode(b"".join(pieces), type=shape))


def model_record(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "parlour"}


def embeddings_response(body: bodies.Embeddings, vectors: Vectors) -> Response:
    packed = body.encoding_format == "base64"
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": base64.b64encode(array("f", row)).decode() if packed else row,
        }
        for index, row in enumerate(vectors.rows)
    ]
    usage = {"prompt_tokens": vectors.tokens, "total_tokens": vectors.tokens}
    return json_response({"object": "list", "model": body.model, "data": data, "usage": usage})


class Endpoints:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def routes(self) -> list[Route]:
        return [
            Route("/v1/models", self.models),
            Route("/v1/models/{name:path}", self.models),
            Route("/v1/chat/completions", self.chat_completions, methods=["POST"]),
            Route("/v1/completions", self.completions, methods=["POST"]),
            Route("/v1/embeddings", self.embeddings, methods=["POST"]),
            Route(AUDIO, self.transcriptions, methods=["POST"]),
        ]

    async def models(self, request: Request) -> Response:
        if name := request.path_params.get("name"):
            await self._inference.require_listed(name)
            return json_response(model_record(name))
        listed = [model_record(name) for name in await self._inference.model_names()]
        return json_response({"object": "list", "data": listed})

    async def chat_completions(self, request: Request) -> Response:
        body = await decoded(request, bodies.ChatCompletion)
        shape = ChatShape(body.model, one_call=body.parallel_tool_calls is False)
        return await self._complete(request, body, shape)

    async def completions(self, request: Request) -> Response:
        body = await decoded(request, bodies.Completion)
        return await self._complete(request, body, TextShape(body.model))

    async def embeddings(self, request: Request) -> Response:
        body = await decoded(request, bodies.Embeddings)
        await self._inference.require_listed(body.model)
        texts = [body.input] if isinstance(body.input, str) else body.input
        vectors = await self._inference.embed(body.model, texts)
        return await asyncio.to_thread(embeddings_response, body, vectors)

    async def transcriptions(self, request: Request) -> Response:
        async with request.form(max_files=1, max_fields=16) as form:
            if not isinstance(upload := form.get("file"), UploadFile):
                raise ApiError(400, "`file` is missing.")
            fields = {name: value for name, value in form.items() if name != "file"}
            body = msgspec.convert(fields, bodies.Transcription, strict=False)
            await self._inference.require_listed(body.model)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "The upload")
                await asyncio.to_thread(save, upload, path)
                heard = await self._inference.transcribe(
                    path, ignore, body.model, body.language, body.prompt
                )
        if body.response_format == "json":
            return json_response({"text": heard.text})
        if body.response_format != "verbose_json":
            return PlainTextResponse(formatted(heard, body.response_format))
        segments = [
            {"id": index} | msgspec.structs.asdict(each)
            for index, each in enumerate(heard.segments)
        ]
        about = {"task": "transcribe", "language": heard.language, "duration": heard.duration}
        return json_response(about | {"text": heard.text, "segments": segments})

    async def _complete(
        self, request: Request, body: bodies.Completion | bodies.ChatCompletion, shape: TextShape
    ) -> Response:
        generate = await sized_work(request, body.request)
        await self._inference.require_listed(body.model)
        stream = self._inference.generate(body.model, generate)
        request.scope["cleanup"].push_async_callback(stream.aclose)
        # Nothing is sent before the first token, so the status can still report a failure.
        first = await anext(stream)
        if not body.stream:
            tokens, item = [], first
            while isinstance(item, Token):
                tokens.append(item)
                item = await anext(stream)
            return json_response(shape.whole(tokens, item))

        async def chunks(item: Token | Finished) -> AsyncIterator[bytes]:
            try:
                while isinstance(item, Token):
                    if item.text or item.reasoning or item.logprob is not None:
                        yield server_event(shape.chunk([item], None))
                    item = await anext(stream)
            except Exception as error:
                yield server_event(described(error)[0])
                return
            yield server_event(shape.chunk([], item))
            if body.stream_options and body.stream_options.include_usage:
                yield server_event(shape.usage_chunk(item))
            yield b"data: [DONE]\n\n"

        return StreamingResponse(chunks(first), media_type="text/event-stream")
