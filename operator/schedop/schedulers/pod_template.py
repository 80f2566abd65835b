"""What can be said about `workload` without a cluster. The API server's dry run says the rest."""

import re
from collections.abc import Iterator
from posixpath import normpath
from typing import Any

from schedop.api import names
from schedop.gojson.decoding import Model, decode
from schedop.gojson.gotypes import Quantity
from schedop.gojson.values import dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, FieldPath, Problem, error, repeats
from schedop.problems.text import show
from schedop.schedulers.base import POD_TEMPLATE, ValidationRequest

_IMAGE = re.compile(r"[A-Za-z0-9][-A-Za-z0-9._/:]*(@[a-z0-9]+:[0-9a-f]{32,})?")
_OURS = {
    "args": "use spec.flags",
    "readinessProbe": "a safe rollout depends on the operator's value",
    "image": "use spec.workload.image",
}


class Resources(Model):
    """A container's resources. The API server's complaint about a quantity names no field, so we check them here."""

    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}
    claims: list[Any] = []


def workload_problems(request: ValidationRequest) -> Iterator[Problem]:
    workload = request.spec.workload
    if workload.image and not _IMAGE.fullmatch(workload.image):
        text = f"is {show(workload.image)}; use the form registry.example/name, with an optional :tag or @digest"
        yield error(Code.INVALID_VALUE, SPEC / "workload" / "image", text)
    if workload.resources:
        yield from decode(Resources, workload.resources, SPEC / "workload" / "resources")[1]
    if workload.pod_template:
        yield from _shape(workload.pod_template)
        yield from _containers(request)
        yield from _reserved(workload.pod_template)


def _shape(template: dict[str, Any]) -> Iterator[Problem]:
    """Check the types of the template's main fields. A value of another type would replace ours instead of merging."""
    maps = [("metadata",), ("metadata", "labels"), ("metadata", "annotations"), ("spec",)]
    for path in [*maps, ("spec", "containers"), ("spec", "initContainers"), ("spec", "volumes")]:
        yield from _typed(FieldPath((*POD_TEMPLATE, *path)), dig(template, *path), dict if path in maps else list)


def _typed(at: FieldPath, value: Any, wanted: type) -> Iterator[Problem]:
    if value is not None and not isinstance(value, wanted):
        yield error(Code.WRONG_TYPE, at, f"is {show(value)}; use {show(wanted())}")


def _containers(request: ValidationRequest) -> Iterator[Problem]:
    yield from repeats((at / "name", str(c["name"])) for at, c in request.containers() if c.get("name"))
    for at, container in request.containers():
        yield from decode(Resources, container.get("resources"), at / "resources")[1]
        if not container.get("name"):
            yield error(Code.REQUIRED, at / "name", f"is missing; the scheduler's container is named {names.CONTAINER}")
    at, ours = request.own_container
    for key, advice in _OURS.items():
        if ours.get(key) is not None:
            yield error(Code.RESERVED, at / key, f"is set by the operator; {advice}")
    yield from _typed(at / "volumeMounts", ours.get("volumeMounts"), list)
    for index, mount in enumerate(list_at(ours, "volumeMounts")):
        if normpath(str(dig(mount, "mountPath"))) in (names.CONFIG_FOLDER, names.CONFIG_FILE):
            yield error(Code.RESERVED, at / "volumeMounts" / index / "mountPath", "holds the config; use another path")


def _reserved(template: dict[str, Any]) -> Iterator[Problem]:
    for kind in ("labels", "annotations"):
        for key in map_at(template, "metadata", kind):
            if key.startswith(f"{names.GROUP}/") or key == "pod-template-hash":
                yield error(Code.RESERVED, POD_TEMPLATE / "metadata" / kind / key, "is set by the operator; remove it")
    for index, volume in enumerate(list_at(template, "spec", "volumes")):
        if dig(volume, "name") == names.CONFIG_VOLUME:
            at = POD_TEMPLATE / "spec" / "volumes" / index / "name"
            yield error(Code.RESERVED, at, "is the config volume; use another name")


def self_scheduling(request: ValidationRequest, served: list[str]) -> Iterator[Problem]:
    name = dig(request.spec.workload.pod_template, "spec", "schedulerName")
    if name in served:
        text = f"is {show(name)}, so once its Pods are gone nothing can place their replacements; remove it"
        yield error(Code.CANNOT_SCHEDULE, POD_TEMPLATE / "spec" / "schedulerName", text)
