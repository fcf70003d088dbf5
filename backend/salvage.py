"""Reads stored JSON so that a bad value costs only itself, and survives the next save."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
ABSENT: Any = object()


def salvage(stored: Any, shape: type[T], required: tuple[str, ...] = ()) -> tuple[T, list[str]]:
    """Converts what it can, and names the rest. Raises only if a required field is bad."""
    rejected: list[str] = []
    base = {name: stored[name] for name in required if name in stored}

    def valid_part(value: Any, whole: Callable[[Any], Any], path: str) -> Any:
        def is_valid(candidate: Any) -> bool:
            try:
                msgspec.convert(whole(candidate), shape, strict=False)
            except (msgspec.ValidationError, TypeError):
                return False
            return True

        def field(key: str) -> Any:
            return valid_part(value[key], lambda each: whole({key: each}), f"{path}.{key}")

        def item(index: int) -> Any:
            return valid_part(value[index], lambda each: whole([each]), f"{path}.{index + 1}")

        if is_valid(value):
            return value
        if isinstance(value, dict) and is_valid({}):
            return {key: kept for key in value if (kept := field(key)) is not ABSENT}
        if isinstance(value, list) and is_valid([]):
            return [kept for kept in map(item, range(len(value))) if kept is not ABSENT]
        rejected.append(path.removeprefix(".") or "everything")
        return ABSENT

    kept = valid_part(stored, lambda value: base | value, "")
    return msgspec.convert(base if kept is ABSENT else base | kept, shape, strict=False), rejected


def with_changes(stored: Any, before: Any, after: Any) -> Any:
    """Applies the difference between two readings to what is stored, and leaves the rest be."""
    if before == after:
        return stored
    if not all(isinstance(each, dict) for each in (stored, before, after)):
        return after
    merged = {key: value for key, value in stored.items() if key in after or key not in before}
    for key, value in after.items():
        unread = {} if isinstance(value, dict) else ABSENT
        was = before.get(key, unread)
        merged[key] = with_changes(stored[key], was, value) if key in stored else value
    return merged
