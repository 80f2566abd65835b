"""Helpers for JSON values of unknown shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]

MAX_DEPTH = 64
_SHOWN_LENGTH = 80
# A credential's field, as opposed to a label's `key` or a `keyFile`.
SECRET_KEY = re.compile(r"(token|password|secret|key_?data|api_?key|private_?key|connectionString)$", re.IGNORECASE)
# user:password@, or anything@ after a scheme, but not an image's tag@sha256.
_URL_CREDENTIALS = re.compile(r'((?<=://)[^/@\s"]+|(?<![^/@\s"])[^/@\s":]*:[^/@\s"]*)@(?!sha[0-9]+:)')


class InputError(Exception):
    """Input that cannot be used at all. The message is for the user."""


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None if anything on the way is missing or of another type."""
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


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def one_line(text: str) -> str:
    """With line breaks and terminal escapes spelled out, so that a user's text cannot pose as our output."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def show(value: Any) -> str:
    """A user's value, fit for a one-line message."""
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        value = clipped(_URL_CREDENTIALS.sub("...@", value), _SHOWN_LENGTH)
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return clipped(json.dumps(value), _SHOWN_LENGTH)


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


def whole_numbers(value: Any) -> Any:
    """A copy with 16.0 as 16, which is what a trip through Go's JSON encoder makes of it."""
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return int(value)
    return value


def redacted(text: str, source: Any) -> str:
    """Another program's `text`, without the credentials that `source` holds."""
    for secret in _secrets(source):
        text = text.replace(secret, "[hidden]")
    return _URL_CREDENTIALS.sub("...@", text)


def _secrets(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending.extend(node)
        elif isinstance(node, dict):
            pending.extend(node.values())
            for key, item in node.items():
                # An environment variable's name says what its value is.
                label = str(node.get("name")) if key == "value" else key
                if isinstance(item, str) and item and SECRET_KEY.search(label):
                    yield item
