"""Reads a snapshot from a file: ours, or what `kubectl get` printed as JSON or YAML."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from schedop.api import names
from schedop.files.sources import located
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.gojson.yaml_reader import YamlError, read_documents
from schedop.problems.errors import InputError
from schedop.schedulers.release import Release
from schedop.simulation.cluster.fields import SCHEMAS
from schedop.simulation.cluster.snapshot import FORMAT, Snapshot, check_size

MAX_JSON_BYTES = 2**31
# YAML takes twenty times as long to read, and as much more memory.
MAX_YAML_BYTES = 64 * 2**20


def read_snapshot(file: str) -> Snapshot:
    try:
        documents = _documents(_content(file))
        found = [each for document in documents for each in _objects(document)]
        for kind, count in Counter(kind for kind, _ in found).items():
            check_size(kind, count)
        snapshot = _begun(map_at(documents, 0, "schedop"))
        for kind, each in found:
            snapshot.add(kind, each)
    except YamlError as failure:
        raise InputError(located(file, failure)) from None
    except RecursionError:
        raise InputError(f"{file}: is nested too deeply") from None
    except InputError as failure:
        raise InputError(f"{file}: {failure}") from None
    return snapshot


def _content(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_JSON_BYTES:
                raise InputError(f"is larger than the limit of {MAX_JSON_BYTES // 2**30} GiB")
            return stream.read()
    except (OSError, ValueError) as failure:
        raise InputError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}") from None


def _documents(content: bytes) -> list[Any]:
    try:
        return [json.loads(content)]
    except ValueError as failure:
        if len(content) > MAX_YAML_BYTES:
            raise InputError(f"is no JSON ({failure}), and YAML may have {MAX_YAML_BYTES // 2**20} MiB") from None
    return [each.value for each in read_documents(content, MAX_YAML_BYTES)]


def _objects(value: Any, kind_of_list: str = "") -> Iterator[tuple[str, Object]]:
    """Yield each object with its kind. Items in a list from the API server take their kind from the list."""
    kind = str(dig(value, "kind") or kind_of_list)
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, kind_of_list)
    elif not isinstance(value, dict):
        raise InputError("holds something that is no Kubernetes object; make it with `schedop snapshot`")
    elif kind.endswith("List"):
        yield from _objects(list_at(value, "items"), kind.removesuffix("List"))
    elif (
        kind not in SCHEMAS or value.get("apiVersion", SCHEMAS[kind].kind.api_version) == SCHEMAS[kind].kind.api_version
    ):
        yield kind, value  # Knative has a Service too, and OpenKruise a StatefulSet.


def _begun(about: Object) -> Snapshot:
    if about and about.get("format") != FORMAT:
        raise InputError(f"has the format {about.get('format')}, and this release reads {FORMAT}; upgrade schedop")
    kinds = list_at(about, "kinds")
    release = Release.parse(str(about.get("kubernetesVersion")))
    return Snapshot(release, {kind: {} for kind in SCHEMAS if kind in kinds}, [] if names.KIND in kinds else None)
