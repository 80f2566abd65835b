"""Helpers for JSON values of unknown shape."""

from typing import Any

Object = dict[str, Any]

MAX_DEPTH = 64


def dig(value: Any, *path: str | int) -> Any:
    """Return the value at `path`, or None if anything on the way is missing or of another type."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def map_at(value: Any, *path: str | int) -> Object:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def too_deep(value: Any, limit: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def is_larger(value: Any, limit: int) -> bool:
    """Return whether the value's JSON has more than about `limit` characters, without reading further than that."""
    pending, size = [value], 0
    while pending and size <= limit:
        node = pending.pop()
        size += len(node) + 2 if isinstance(node, str | list | dict) else 2
        if size <= limit and isinstance(node, dict):
            pending += [*node, *node.values()]
        elif size <= limit and isinstance(node, list):
            pending += node
    return size > limit


def whole_numbers(value: Any) -> Any:
    """Return a copy with 16.0 as 16, which is what Go's JSON encoder writes."""
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return int(value)
    return value
