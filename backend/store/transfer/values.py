"""Reads JSON values that may be missing, odd or of the wrong type."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

Json = dict[str, Any]


def clean(value: object) -> str:
    """Returns a string that UTF-8 can hold. JSON can hold half of a surrogate pair."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else value.encode(errors="replace").decode()


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Returns a list as it is, and any other value as a list of one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def objects(value: object) -> list[Json]:
    return [each for each in as_list(value) if isinstance(each, dict)]


def blocks(value: object) -> list[Json]:
    """Returns a message's content as objects. A bare value becomes a block of text."""
    return [
        each if isinstance(each, dict) else {"type": "text", "text": str(each)}
        for each in as_list(value)
        if each is not None
    ]


def parsed(text: str) -> Any:
    """Returns the value of JSON that is inside a string, or None."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def seconds(value: object, otherwise: float = 0.0) -> float:
    """Reads a time given in seconds, in milliseconds or in ISO 8601."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError, OSError):
            is_number = value.replace(".", "").isdigit()
            value = float(value) if is_number else datetime.fromisoformat(value).timestamp()
    if isinstance(value, int | float) and 0 < value < 1e14:
        return value / 1000 if value > 1e11 else value
    return otherwise
