"""Failures in OpenAI's shape."""

import logging

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from backend.errors import ParlourError, TooLong, WorkerDied, explain
from backend.inference import QueueFull, UnknownModel
from backend.tasks import log_bug

log = logging.getLogger(__name__)


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def json_response(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


def described(error: Exception) -> tuple[dict[str, object], int]:
    status, code, message = 400, None, str(error)
    match error:
        case ApiError():
            status, code = error.status, error.code
        case HTTPException():
            status, message = error.status_code, error.detail
            code = "unknown_url" if status == 404 else None
        case UnknownModel():
            status, code = 404, "model_not_found"
        case QueueFull():
            status, code = 429, "rate_limit_exceeded"
        case TooLong():
            code = "context_length_exceeded"
        case ParlourError() | msgspec.DecodeError() | UnicodeDecodeError() if not isinstance(
            error, WorkerDied
        ):
            pass
        case _:
            log_bug(error)
            status, message = 500, explain(error)
    log.info("A request ended with status %d (%s)", status, code or type(error).__name__)
    kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}, status
