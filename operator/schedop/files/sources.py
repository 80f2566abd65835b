"""The objects in a user's files, at the top and in Lists, and the places in them."""

import json
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.gojson.yaml_reader import MAX_BYTES, Document, Node, Position, YamlError, read_documents
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT, FieldPath, Problem, error

_SUFFIXES = {".yaml", ".yml", ".json"}
_KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_KUSTOMIZE_TRANSFORMERS = (
    "bases components helmCharts namePrefix nameSuffix patches patchesJson6902 patchesStrategicMerge replacements "
    "transformers"
).split()


class Source(NamedTuple):
    """One map from a file, or one that was put together from parts of it."""

    file: str
    value: Object
    document: Document
    lines: list[str]
    # For text inside an object: the object, and the field.
    holder: "tuple[Source, FieldPath] | None" = None
    # For a source that was assembled from parts: where each part of `value` stands in `document`.
    places: Mapping[FieldPath, FieldPath] = {}

    @property
    def kind(self) -> Any:
        return self.value.get("kind")

    @property
    def outer(self) -> Object:
        """Return the top-level object in the file that contains this source."""
        return self.holder[0].value if self.holder else map_at(self.document.root.value)

    @property
    def name(self) -> str:
        name = dig(self.outer, "metadata", "name")
        return name if isinstance(name, str) else ""

    @property
    def namespace(self) -> str:
        return str(dig(self.outer, "metadata", "namespace") or "")

    @property
    def title(self) -> str:
        return f"{self.outer.get('kind') or 'the document'} {self.name}".strip()

    def written(self, path: FieldPath) -> FieldPath:
        """Translate a path in this source to the path that the user wrote."""
        for length in range(len(path), -1, -1):
            if (place := self.places.get(FieldPath(path[:length]))) is not None:
                return FieldPath((*place, *path[length:]))
        return path

    def position(self, path: tuple[str | int, ...]) -> Position:
        return self._in_file(self.document.node(self.written(FieldPath(path))).position)

    def _in_file(self, position: Position) -> Position:
        return self.holder[0].position_in_text(self.holder[1], position) if self.holder else position

    def position_in_text(self, at: FieldPath, inner: Position) -> Position:
        """Translate a position in embedded text to a position in the file.

        Only a `|` block keeps its lines as they are. For other text, the position of the key is returned.
        """
        node = self.document.node(at)
        if not node.is_literal_block:
            return node.position
        line = node.position[0]
        first = next((text for text in self.lines[line : line + 100] if text.strip()), "")
        return line + inner[0], inner[1] + len(first) - len(first.lstrip(" "))

    def duplicates(self) -> Iterator[Problem]:
        """Yield the duplicate keys. For a source that was assembled from parts, only keys inside those parts count."""
        parts = {place: part for part, place in self.places.items()} if self.places else {ROOT: ROOT}
        for path, line in self.document.root.duplicates:
            length = next((n for n in range(len(path), -1, -1) if path[:n] in parts), None)
            if length is not None:
                field = FieldPath((*parts[FieldPath(path[:length])], *path[length:]))
                yield error(
                    Code.DUPLICATE, field, f"duplicate key; it is already on line {self._in_file((line, 1))[0]}"
                )

    def embedded(self, at: FieldPath) -> list["Source"]:
        try:
            documents = read_documents(dig(self.value, *at).encode())
        except YamlError as failure:
            raise YamlError(
                f"{'.'.join(map(str, at))} {failure}", self.position_in_text(at, failure.position)
            ) from None
        return [
            Source(self.file, document.value, document, [], (self, at))
            for document in documents
            if isinstance(document.root.value, dict)
        ]


def source_of(label: str, value: Object) -> Source:
    """Wrap an object that came from a cluster as a source."""
    [document] = read_documents(json.dumps(value).encode())
    return Source(label, document.value, document, [])


class Origin(NamedTuple):
    """A place in the input: a field of a file, or a flag."""

    source: Source | None
    path: FieldPath = ROOT
    flag: str = ""

    def __truediv__(self, step: str | int) -> "Origin":
        return self._replace(path=self.path / step)

    def __str__(self) -> str:
        file = f"{self.source.file}:{self.source.position(self.path)[0]}" if self.source else "command line"
        field = f"--{self.flag}" if self.flag else str(self.source.written(self.path) if self.source else self.path)
        return f"{file}: {field}" if field else file


class LocatedProblem(NamedTuple):
    """A problem, with the source that holds its field."""

    source: Source
    problem: Problem

    @property
    def field(self) -> str:
        return str(self.source.written(self.problem.field))

    @property
    def position(self) -> Position:
        return self.source.position(self.problem.field)

    def __str__(self) -> str:
        place, problem = ":".join(map(str, (self.source.file, *self.position))), self.problem
        parts = place, problem.severity.lower(), self.field, problem.message
        return f"{': '.join(filter(None, parts))} [{problem.code}]"


class RefusalError(InputError):
    def __init__(self, where: Origin, text: str) -> None:
        super().__init__(f"{where}: {text}")
        self.where, self.text = where, text


def refuse(where: Origin, text: str) -> NoReturn:
    raise RefusalError(where, text)


def files_in(arguments: list[str], suffixes: Collection[str] = _SUFFIXES) -> Iterator[str]:
    for argument in arguments:
        if argument != "-" and Path(argument).is_dir():
            found = (file for file in Path(argument).rglob("*") if file.suffix.lower() in suffixes and file.is_file())
            # As in a ConfigMap's volume, whose hidden folders hold every file a second time.
            yield from sorted(
                str(f) for f in found if not any(p.startswith(".") for p in f.relative_to(argument).parts)
            )
        else:
            yield argument


def read_file(file: str, limit: int = MAX_BYTES) -> list[Source]:
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            content = stream.read(limit + 1)
    except (OSError, ValueError) as failure:
        raise YamlError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}") from None
    documents = read_documents(content, limit)
    lines = content.decode(json.detect_encoding(content), errors="replace").splitlines()
    roots = [Document(node, document.is_json) for document in documents for node in _unwrapped(document.root)]
    return [Source(file, root.value, root, lines) for root in roots]


def _unwrapped(node: Node) -> Iterator[Node]:
    is_list_object = str(dig(node.value, "kind")).endswith("List") and isinstance(node.value.get("items"), list)
    if is_list_object or isinstance(node.value, list):
        for item in (node.children["items"] if is_list_object else node).children.values():
            yield from _unwrapped(item)
    elif isinstance(node.value, dict):
        yield node


def located(file: str, failure: YamlError) -> str:
    return f"{file}:{failure.position[0]}:{failure.position[1]}: {failure}"


class Unreadable(NamedTuple):
    file: str
    failure: YamlError

    def __str__(self) -> str:
        return located(*self)


def read_each(arguments: list[str], limit: int = MAX_BYTES) -> tuple[list[Source], list[Unreadable]]:
    sources, unreadable = [], []
    for argument in arguments:
        read, failed = _read_files(list(files_in([argument])), limit)
        for overlay in _overlays(argument) if Path(argument).is_dir() else ():
            folder = Path(overlay).parent
            read = [source for source in read if not Path(source.file).is_relative_to(folder)]
            failed = [failure for failure in failed if not Path(failure.file).is_relative_to(folder)]
            text = f"changes other files, so its folder was not read; pipe in `kustomize build {folder}` and give -"
            unreadable.append(Unreadable(overlay, YamlError(text)))
        sources += read
        unreadable += failed
    return sources, unreadable


def _read_files(files: list[str], limit: int = MAX_BYTES) -> tuple[list[Source], list[Unreadable]]:
    sources, unreadable = [], []
    for file in files:
        try:
            sources += read_file(file, limit)
        except YamlError as failure:
            unreadable.append(Unreadable(file, failure))
    return sources, unreadable


def kustomizations_in(arguments: list[str]) -> list[str]:
    folders = [argument for argument in arguments if Path(argument).is_dir()]
    return [file for file in files_in(folders, {*_SUFFIXES, ""}) if Path(file).name in _KUSTOMIZATION_FILES]


def _overlays(folder: str) -> list[str]:
    """Return the kustomizations whose result differs from the files beside them, so that those files would mislead."""

    def is_overlay(kustomization: Object) -> bool:
        has_base = any(".." in str(resource) for resource in list_at(kustomization, "resources"))
        return has_base or any(map(kustomization.get, _KUSTOMIZE_TRANSFORMERS))

    return [source.file for source in _read_files(kustomizations_in([folder]))[0] if is_overlay(source.value)]


def read_all(arguments: list[str], limit: int = MAX_BYTES) -> list[Source]:
    sources, unreadable = read_each(arguments, limit)
    if unreadable:
        raise InputError(str(unreadable[0]))
    return sources
