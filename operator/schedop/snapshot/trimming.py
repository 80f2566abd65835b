"""Drops what every healthy object has, which would double a snapshot's size."""

from collections.abc import Callable
from typing import Any

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.text import safe_message

_POD_CONDITIONS = (("PodScheduled", "False"), ("Ready", "False"), ("PodResizePending", "True"))


def trim(kind: str, kept: Object) -> None:
    """Trim an object in place. Its fields must have been checked."""
    status = map_at(kept, "status")
    if not dig(kept, "metadata", "annotations"):
        kept["metadata"].pop("annotations", None)
    if kind == "Pod":
        _trim_pod(kept)
    elif kind == "Node":
        _keep(status, "conditions", _shows_a_fault)
    elif kind == "ReplicaSet" and dig(kept, "spec", "replicas") == 0 and kept["metadata"].get("ownerReferences"):
        kept["spec"].pop("template", None)
    elif kind == "PodMetrics":
        kept["metadata"].pop("labels", None)
    elif kind in ("Deployment", "Rollout"):
        kept.pop("status", None)
    for condition in list_at(status, "conditions"):
        if "message" in condition:
            condition["message"] = safe_message(condition["message"])


def _shows_a_fault(condition: Object) -> bool:
    """Return whether a node's condition is bad. Agents add conditions of both kinds, such as StorageReady."""
    is_good_if_true = str(condition.get("type")).endswith(("Ready", "Healthy", "Voter"))
    return bool(condition.get("status") != ("True" if is_good_if_true else "False"))


def _trim_pod(pod: Object) -> None:
    spec, status = pod["spec"], map_at(pod, "status")
    containers = [*spec["containers"], *list_at(spec, "initContainers")]
    requests = {declared.get("name"): map_at(declared, "resources", "requests") for declared in containers}

    def is_unusual(container: Object) -> bool:
        enacted = map_at(container, "resources", "requests")
        is_resizing = bool(enacted) and enacted != requests.get(container.get("name"), enacted)
        return is_resizing or bool(dig(container, "state", "waiting"))

    _keep(pod["metadata"], "managedFields", lambda entry: dig(entry, "fieldsV1", "f:spec", "f:nodeName") is not None)
    _keep(status, "containerStatuses", is_unusual)
    is_starting = status.get("phase") == "Pending"
    _keep(status, "initContainerStatuses", lambda status: is_starting or is_unusual(status))
    _keep(status, "conditions", lambda condition: (condition.get("type"), condition.get("status")) in _POD_CONDITIONS)
    if not spec.get("resources"):
        status.pop("resources", None)
        status.pop("allocatedResources", None)


def _keep(holder: Object, field: str, is_wanted: Callable[[Any], bool]) -> None:
    if wanted := list(filter(is_wanted, list_at(holder, field))):
        holder[field] = wanted
    else:
        holder.pop(field, None)
