"""Failures in OpenAI's shape."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from backend.errors import ParlourError, TooLong, WorkerDied, explain
from backend.tasks import log_bug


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
        case TooLong():
            code = "context_length_exceeded"
        case ParlourError() | msgspec.DecodeError() | UnicodeDecodeError() if not isinstance(
            error, WorkerDied
        ):
            pass
        case _:
            log_bug(error)
            status, message = 500, explain(error)
    kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}, status
