"""Reads YAML and JSON as kubectl and the scheduler do, within limits, and remembers where each value stood."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from schedop.gojson.values import MAX_DEPTH, whole_numbers
from schedop.problems.errors import InputError
from schedop.problems.text import show

MAX_BYTES = 3 * 2**20
# What aliases may add to a file, counted in characters and values.
MAX_ALIASED = 3 * 2**20

_MAX_DUPLICATES = 100
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"

Position = tuple[int, int]

# go-yaml v2's rules, which differ from PyYAML's: y and n are booleans, 1e3 is a number, dates and 1:30 are text.
_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: meaning
    for meaning, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[+-]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[+-]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_SURROGATE_PAIR = re.compile(rb"(?<!\\)\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w")
_PASTED = {
    r"(```)": "this line is a Markdown code fence; remove it",
    r" *+(\t)\s*+[^\s#]": "this line is indented with a tab; use spaces",
    r"(?: *+-?| *+(?:- )?[-\w./]++:)(\xa0)": "this is a no-break space, as web pages have; use a plain space",
}


def plain_scalar(text: str) -> Any:
    """Return the value of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 400:
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch("[+-]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits) and abs(float(digits)) != float("inf"):
        return float(digits)
    return text


class Node(NamedTuple):
    value: Any
    position: Position
    children: "dict[str | int, Node]"
    size: int = 1
    depth: int = 0
    is_literal_block: bool = False
    # Each key that was written twice, by its path from here, with the line of the first.
    duplicates: tuple[tuple[tuple[str | int, ...], int], ...] = ()


class Document(NamedTuple):
    root: Node
    # The scheduler reads a JSON file with a stricter decoder, for which 16.0 is not an integer.
    is_json: bool

    @property
    def value(self) -> Any:
        return self.root.value if self.is_json else whole_numbers(self.root.value)

    def node(self, path: tuple[str | int, ...]) -> Node:
        """Return the node at `path`, or else its nearest ancestor that the user wrote."""
        node = self.root
        for step in path:
            if step not in node.children:
                break
            node = node.children[step]
        return node


class YamlError(InputError):
    def __init__(self, message: str, position: Position = (1, 1)) -> None:
        super().__init__(message)
        self.position = position


def read_documents(source: bytes, limit: int = MAX_BYTES) -> list[Document]:
    """Parse the documents of a stream, and leave out the empty documents."""
    if len(source) > limit:
        raise YamlError(f"is larger than the limit of {limit // 2**20} MiB")
    is_json = source.lstrip().startswith(b"{")
    if is_json:  # JSON may escape a character as a surrogate pair, which YAML refuses.
        source = _SURROGATE_PAIR.sub(lambda pair: json.loads(b'"%s"' % pair[0]).encode(), source)
    try:
        roots = list(_Composer(yaml.parse(source, Loader=yaml.CSafeLoader)).roots())
    except yaml.MarkedYAMLError as failure:
        if "nesting depth" in str(failure.problem):  # The parser reads ahead, and can meet its own limit first.
            raise YamlError(_TOO_DEEP, _position(failure.problem_mark)) from None
        cause, at = _pasted(source, failure) or (
            " ".join(filter(None, [failure.problem, failure.context])),
            _position(failure.problem_mark),
        )
        raise YamlError(f"is not valid YAML or JSON: {cause}", at) from None
    except yaml.reader.ReaderError as failure:
        raise YamlError(f"is not UTF-8 or UTF-16 text: {failure.reason} at byte {failure.position}") from None
    return [Document(root, is_json) for root in roots if root.value is not None]


def _pasted(source: bytes, failure: yaml.MarkedYAMLError) -> tuple[str, Position] | None:
    """Look for a typical copy-and-paste mistake near a syntax error. The parser may fail a line after the cause."""
    marks = [mark.line for mark in (failure.context_mark, failure.problem_mark) if mark]
    lines = source.decode(json.detect_encoding(source), errors="replace").split("\n")
    for number in sorted({line - back for line in marks for back in (0, 1) if 0 <= line - back < len(lines)}):
        for pattern, cause in _PASTED.items():
            if found := re.match(pattern, lines[number]):
                return cause, (number + 1, found.start(1) + 1)
    return None


def _position(mark: Any) -> Position:
    return mark.line + 1, mark.column + 1


class _Composer:
    """Builds values from parser events, because the library's own composer has no limits and keeps no positions."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def roots(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                yield self._node(next(self._events), 0)

    def _node(self, event: Any, level: int) -> Node:
        at = _position(event.start_mark)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, at)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), at, level)
        else:
            self._check_depth(level + 1, at)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            children, repeated = (self._items(level + 1), {}) if is_list else self._entries(level + 1)
            nodes = children.values()
            value = [node.value for node in nodes] if is_list else {key: node.value for key, node in children.items()}
            size, depth = sum(node.size for node in nodes), max((node.depth for node in nodes), default=0)
            duplicates = [((key, *path), line) for key, child in children.items() for path, line in child.duplicates]
            duplicates += [((key,), line) for key, line in repeated.items()]
            node = Node(value, at, children, size + 1, depth + 1, duplicates=tuple(duplicates[:_MAX_DUPLICATES]))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, at: Position) -> Node:
        is_resolved = event.implicit[0] or (event.tag or "").endswith((":int", ":float", ":bool", ":null"))
        value = plain_scalar(event.value) if is_resolved else event.value
        if isinstance(value, float) and _NOT_FINITE.fullmatch(event.value):
            raise YamlError(f"{event.value} is not a number that Kubernetes can store", at)
        return Node(value, at, {}, len(event.value) + 8, is_literal_block=event.style == "|")

    def _alias(self, anchor: str, at: Position, level: int) -> Node:
        node = self._anchors.get(anchor)
        if node is None:
            raise YamlError(f"the alias {show('*' + anchor)} names no complete anchor above it", at)
        self._check_depth(level + node.depth, at)
        self._aliased += node.size
        if self._aliased > MAX_ALIASED:
            raise YamlError(f"its aliases expand to more than the limit of {MAX_ALIASED // 2**20} MiB", at)
        return node

    @staticmethod
    def _check_depth(depth: int, at: Position) -> None:
        if depth > MAX_DEPTH:
            raise YamlError(_TOO_DEEP, at)

    def _items(self, level: int) -> dict[str | int, Node]:
        items: dict[str | int, Node] = {}
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items[len(items)] = self._node(event, level)
        return items

    def _entries(self, level: int) -> tuple[dict[str | int, Node], dict[str, int]]:
        repeated: dict[str, int] = {}
        entries: dict[str | int, Node] = {}
        written: dict[str, Position] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, child = self._node(event, level), self._node(next(self._events), level)
            if isinstance(key.value, dict | list) or key.value is None:
                raise YamlError(f"{show(key.value)} cannot be a key; is this an unrendered template?", key.position)
            if key.value == "<<" and getattr(event, "implicit", [False])[0]:
                # In go-yaml v2 a merge overrides the keys before it; of several merged maps, the first wins.
                for source in reversed(child.children.values()) if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise YamlError("<< needs a map or a list of maps", key.position)
                    entries.update(source.children)
                continue
            name = key.value if isinstance(key.value, str) else json.dumps(whole_numbers(key.value))
            if written.setdefault(name, key.position) != key.position:
                repeated[name] = written[name][0]
            entries[name] = child._replace(position=key.position)
        return entries, repeated
