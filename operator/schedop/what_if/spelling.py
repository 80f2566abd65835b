"""Finds the misspelt and misplaced fields of a manifest. They would be dropped, and the answer would be wrong."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from schedop.problems.problem import FieldPath
from schedop.snapshot.fields.pods import Container, PodTemplate
from schedop.snapshot.fields.workloads import WorkloadSpec

# Kubernetes has many fields that a snapshot does not keep, so only a very like name counts as a misspelling.
_LIKENESS = 0.86
_OF_A_POD = ("containers", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName")
_BELONGS_ELSEWHERE: dict[object, dict[str, str]] = {
    WorkloadSpec: dict.fromkeys(_OF_A_POD, "the Pod template's spec"),
    PodTemplate: dict.fromkeys(_OF_A_POD, "the Pod template's spec"),
    Container: dict.fromkeys(_OF_A_POD, "the Pod's spec") | dict.fromkeys(("requests", "limits"), "resources"),
}


def mistakes_in(value: Any, fields: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if get_origin(fields) is list and isinstance(value, list):
        for index, entry in enumerate(value):
            yield from mistakes_in(entry, get_args(fields)[0], path / index)
    if not (is_typeddict(fields) and isinstance(value, dict)):
        return
    known = _fields_of(fields)
    for key, child in value.items():
        if key in known:
            yield from mistakes_in(child, known[key], path / key)
        elif place := _BELONGS_ELSEWHERE.get(fields, {}).get(key):
            yield path / key, f"belongs under {place}"
        elif likely := get_close_matches(key[:100], known, 1, _LIKENESS):
            yield path / key, f"unknown field; did you mean {likely[0]}?"


@cache
def _fields_of(fields: Any) -> dict[str, Any]:
    return get_type_hints(fields)
