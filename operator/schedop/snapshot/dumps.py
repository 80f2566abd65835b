"""Reads a snapshot from schedop's own file, or from whatever objects another tool has dumped."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from schedop.api import names
from schedop.files.sources import located
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.gojson.yaml_reader import YamlError, read_documents
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath
from schedop.schedulers.release import Release
from schedop.snapshot.dump_files import DumpFile, files_in
from schedop.snapshot.kinds import KINDS
from schedop.snapshot.snapshot import FORMAT, Skipped, Snapshot, check_size

# YAML takes twenty times as long to read as JSON, and as much more memory.
MAX_YAML_BYTES = 64 * 2**20
# What `kubectl cluster-info dump` prints between its lists. The logs of a dump that was cut off have no end.
_LOGS = re.compile(r"(?ms)^==== START logs for container .*?(?:==== END logs for container [^\n]*|\Z)")
_LAST_LINE = re.compile(r"(?m)^Cluster info dumped to .*")
# Each of the files that `cat` has joined keeps its own byte order mark.
_BYTE_ORDER_MARK = "\ufeff"
_SPACE = re.compile(r"\s*")
_KINDS_BY_WORD = {word: kind for kind, described in KINDS.items() for word in (kind.lower(), described.plural)}
_KINDS_BY_WORD |= {"pods": "Pod", "pvcs": "PersistentVolumeClaim", "pvs": "PersistentVolume"}


def read_snapshot(*paths: str) -> Snapshot:
    """Read the objects of files, folders and archives into one snapshot."""
    snapshot = Snapshot()
    for path in paths:
        try:
            if not sum(_add_file(snapshot, file) for file in files_in(path)):
                raise InputError("holds no Kubernetes object; make a snapshot with `schedop snapshot`")
        except YamlError as failure:
            raise InputError(located(path, failure)) from None
        except RecursionError:
            raise InputError(f"{path}: is nested too deeply") from None
        except InputError as failure:
            raise InputError(f"{path}: {failure}") from None
    snapshot.skipped = list(dict.fromkeys(snapshot.skipped))
    return snapshot


def _add_file(snapshot: Snapshot, file: DumpFile) -> int:
    """Add a file's objects, and return how many objects and lists the file has."""
    try:
        documents = _documents(file.content)
        found = [item for document in documents for item in _objects(document, "", file.member)]
    except (InputError, RecursionError) as failure:
        if not file.member:
            raise
        # A dump has many other files, and some of those only look like JSON or YAML.
        if kinds := _kinds_in_path(file.member):
            snapshot.skipped.append(Skipped(kinds[0], f"file {file.member}", f"the file {failure}"))
        return 0
    for kind, count in Counter(kind for kind, _ in found).items():
        check_size(kind, count)
    for kind, item in found:
        if item is not None:
            snapshot.add(kind, item)
        elif kind in KINDS:
            snapshot.objects.setdefault(kind, {})
    snapshot.is_bundle |= any(kind == "Pod" for kind, _ in found) and _is_from_a_bundle(file, documents)
    if about := map_at(documents, 0, "schedop"):
        _add_header(snapshot, about)
    return len(found)


def _is_from_a_bundle(file: DumpFile, documents: list[Any]) -> bool:
    """Return whether a tool listed the Pods namespace by namespace. `kubectl get` prints one List instead."""
    kinds = [dig(document, "kind") for document in documents]
    return "PodList" in kinds or (bool(file.member) and "List" not in kinds)


def _documents(content: bytes) -> list[Any]:
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "==== START logs" in text or _BYTE_ORDER_MARK in text:
        text = _LAST_LINE.sub("", _LOGS.sub("", text)).replace(_BYTE_ORDER_MARK, "")
        content = text.encode(errors="replace")
    try:
        return list(_json_values(text))
    except ValueError as failure:
        if len(content) > MAX_YAML_BYTES:
            raise InputError(
                f"is not JSON ({failure}), and a YAML file may have at most {MAX_YAML_BYTES // 2**20} MiB"
            ) from None
    documents = read_documents(content, MAX_YAML_BYTES)
    for document in documents:
        if repeated := [path for path, _ in document.root.duplicates if len(path) == 1]:
            path = ("items",) if ("items",) in repeated else repeated[0]
            text = f"repeats the key {FieldPath(path)}; put a line with --- between two YAML documents"
            raise YamlError(text, document.node(path).position)
    return [document.value for document in documents]


def _json_values(text: str) -> Iterator[Any]:
    """Yield JSON values that follow each other, as `cat` joins them."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield value


def _objects(value: Any, kind_of_list: str, path: str) -> Iterator[tuple[str, Object | None]]:
    """Yield each object with its kind. An empty list yields only its kind, which shows that the kind was dumped."""
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, kind_of_list, path)
    elif isinstance(value, dict) and "items" in value:
        kind = str(value.get("kind") or "").removesuffix("List")
        if not value["items"]:
            yield kind, None
        yield from _objects(list_at(value, "items"), kind, path)
    elif isinstance(value, dict) and (kind := str(value.get("kind") or kind_of_list or _guessed_kind(value, path))):
        usual = KINDS[kind].api_version if kind in KINDS else None
        if usual is None or value.get("apiVersion", usual) == usual:  # Knative has a Service too.
            yield kind, value


def _guessed_kind(found: Object, path: str) -> str:
    """Return the kind of an object that names none. A Pod and a node show in their fields, and others in the path."""
    if not dig(found, "metadata", "name"):
        return ""
    if dig(found, "spec", "containers"):
        return "Pod"
    if dig(found, "status", "allocatable") or dig(found, "status", "nodeInfo"):
        return "Node"
    return next((kind for kind in _kinds_in_path(path) if kind not in ("Pod", "Node")), "")


def _kinds_in_path(path: str) -> list[str]:
    """Return the kinds that a path names, the last first."""
    words = re.split("[/_.]", path.lower().replace("-", ""))
    return [_KINDS_BY_WORD[word] for word in reversed(words) if word in _KINDS_BY_WORD]


def _add_header(snapshot: Snapshot, about: Object) -> None:
    if about.get("format") != FORMAT:
        raise InputError(f"has the format {about.get('format')}, and this release reads {FORMAT}; upgrade schedop")
    kinds = list_at(about, "kinds")
    snapshot.release = Release.parse(str(about.get("kubernetesVersion")))
    snapshot.is_whole, snapshot.fields = True, about["fields"] if about.get("fields") in range(1, 100) else 1
    snapshot.forbidden = list(map(str, list_at(about, "forbidden")))
    snapshot.objects = {kind: {} for kind in KINDS if kind in kinds} | snapshot.objects
    if names.KIND in kinds:
        snapshot.profiles = snapshot.profiles or []
    whole = list_at(about, "wholeProfiles")
    snapshot.whole_profiles = {name: profile for name, profile in snapshot.whole_profiles.items() if name in whole}
    for entry in list_at(about, "skipped"):
        snapshot.skipped.append(Skipped(*(str(dig(entry, field) or "") for field in Skipped._fields)))
