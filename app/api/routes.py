"""The endpoints. Models are served by their name in the library, never by a path."""

import asyncio
import base64
import shutil
import tempfile
from array import array
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

import msgspec
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from app.api import bodies
from app.api.completions import ChatShape, TextShape
from app.api.errors import ApiError, described, json_response
from backend.engine.contract import Embed, Event, Finished, Generate, Token
from backend.engine.host import REPEATER
from backend.engine.turns import Priority
from backend.engine.worker import ignore
from backend.models.facts import Kind
from backend.models.library import LocalModel
from backend.services import Services
from backend.voice.recordings import formatted


def server_event(value: object) -> bytes:
    return b"data: " + msgspec.json.encode(value) + b"\n\n"


def save(upload: UploadFile, path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)


class Routes:
    def __init__(
        self, services: Services, start: Callable[[Coroutine[Any, Any, None]], None]
    ) -> None:
        """`start` runs work for as long as the request lasts."""
        self._services = services
        self._start = start

    async def models(self, request: Request) -> Response:
        names = [model.name for model in await self._services.shelf.models()]
        listed = [
            {"id": name, "object": "model", "created": 0, "owned_by": "parlour"}
            for name in (*names, REPEATER)
        ]
        if wanted := request.path_params.get("name"):
            if wanted not in (*names, REPEATER):
                raise ApiError(404, f"There is no model called {wanted}.", "model_not_found")
            return json_response(next(each for each in listed if each["id"] == wanted))
        return json_response({"object": "list", "data": listed})

    async def chat_completions(self, request: Request) -> Response:
        body = msgspec.json.decode(await request.body(), type=bodies.ChatCompletion)
        shape = ChatShape(body.model, one_call=body.parallel_tool_calls is False)
        return await self._complete(body, body.request(), shape)

    async def completions(self, request: Request) -> Response:
        body = msgspec.json.decode(await request.body(), type=bodies.Completion)
        return await self._complete(body, body.request(), TextShape(body.model))

    async def embeddings(self, request: Request) -> Response:
        body = msgspec.json.decode(await request.body(), type=bodies.Embeddings)
        load = self._services.shelf.load_request(await self._model(body.model, "embedding"))
        texts = (body.input,) if isinstance(body.input, str) else tuple(body.input)
        vectors = await self._services.hosts["embedding"].call(
            load, Embed(texts), priority=Priority.RECORDING
        )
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

    async def transcriptions(self, request: Request) -> Response:
        async with request.form(max_files=1, max_fields=16) as form:
            if not isinstance(upload := form.get("file"), UploadFile):
                raise ApiError(400, "`file` is missing.")
            fields = {name: value for name, value in form.items() if name != "file"}
            body = msgspec.convert(fields, bodies.Transcription, strict=False)
            model = await self._model(body.model, "speech")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "The upload")
                await asyncio.to_thread(save, upload, path)
                heard = await self._services.recordings.transcribe(
                    path, ignore, model.name, body.language, body.prompt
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

    async def _model(self, name: str, kind: Kind) -> LocalModel:
        shelf = self._services.shelf
        if name == REPEATER:
            return shelf.library.resolve(name, kind)
        if (
            model := next((each for each in await shelf.models() if each.name == name), None)
        ) is None:
            raise ApiError(
                404, f"There is no model called {name}. See /v1/models.", "model_not_found"
            )
        return model.as_kind(kind)

    async def _complete(self, body: bodies.Common, request: Generate, shape: TextShape) -> Response:
        load = self._services.shelf.load_request(await self._model(body.model, "chat"))
        arrived: asyncio.Queue[Token | Finished | Exception] = asyncio.Queue()

        def note(event: Event) -> None:
            if isinstance(event, Token):
                arrived.put_nowait(event)

        async def generate() -> None:
            try:
                arrived.put_nowait(await self._services.answerer.serve(load, request, note))
            except Exception as error:
                arrived.put_nowait(error)

        self._start(generate())
        tokens = []
        while isinstance(item := await arrived.get(), Token) and not body.stream:
            tokens.append(item)
        if isinstance(item, Exception):  # nothing has been sent, so the status can still say it
            raise item
        if isinstance(item, Finished) and not body.stream:
            return json_response(shape.whole(tokens, item))

        async def chunks(item: Token | Finished | Exception) -> AsyncIterator[bytes]:
            while isinstance(item, Token):
                if item.text or item.reasoning or item.logprob is not None:
                    yield server_event(shape.chunk([item], None))
                item = await arrived.get()
            if isinstance(item, Exception):
                yield server_event(described(item)[0])
                return
            yield server_event(shape.chunk([], item))
            if body.stream_options and body.stream_options.include_usage:
                yield server_event(shape.usage_chunk(item))
            yield b"data: [DONE]\n\n"

        return StreamingResponse(chunks(item), media_type="text/event-stream")
