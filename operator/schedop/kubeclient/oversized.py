"""Parses objects that anyone can create, in bounded memory.

A Pod of 1.5 MB can be 9 MB as JSON, and 60 MB as Python's dicts. So only an outline of a large object is parsed.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from schedop.gojson.values import Object

LARGEST_WHOLE_OBJECT = 128 * 2**10
# An object has this key if it was too large, so that only its outline was parsed.
OVERSIZED = "schedop.io/oversized"


class _Page(msgspec.Struct):
    metadata: dict[str, Any]
    items: list[msgspec.Raw]


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


def parse_page(content: bytearray, outline: type) -> Object:
    """Parse a page of a list. Its items are an iterator, so that only one item is in memory at a time."""
    page = msgspec.json.decode(content, type=_Page)
    items: Iterator[Object] = (_parse_object(item, outline) for item in page.items)
    return {"metadata": page.metadata, "items": items}


def parse_event(line: bytearray, outline: type) -> Object:
    event = msgspec.json.decode(line, type=_Event)
    return {"type": event.type, "object": _parse_object(event.object, outline)}


def _parse_object(text: msgspec.Raw, outline: type) -> Object:
    if len(text) <= LARGEST_WHOLE_OBJECT:
        return msgspec.json.decode(text, type=dict[str, Any])
    found: Object = msgspec.json.decode(text, type=outline)
    return found | {OVERSIZED: True}
