"""The kinds and fields that scheduling depends on. All else is dropped, and what is kept has the type that Go expects.

A scheduler that cannot decode one object waits for ever, so nothing reaches it unchecked.
"""

import re
from functools import cache
from typing import Annotated, Any, NamedTuple, Required

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32, Int64
from schedop.gojson.values import Object
from schedop.kubeclient.kind import Kind
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath
from schedop.problems.text import show

_QUANTITY = re.compile(r"\+?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?")
_ADVICE = {
    "dict_type": "use a map",
    "list_type": "use a list",
    "string_type": "use a string",
    "int_type": "use a whole number",
    "bool_type": "use true or false",
}


def _quantity(value: Any) -> str:
    if type(value) not in (str, int, float) or not _QUANTITY.fullmatch(str(value)):
        raise ValueError("use a quantity, such as 500m or 2Gi")
    return str(value)


def _namespace(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^/%.]+", value):  # It becomes part of a request's path.
        raise ValueError("use a namespace's name")
    return value


# In these shapes, a key that ends with "!" is required.
_TEXTS, _LABELS = list[str], dict[str, str]
_AMOUNTS = dict[str, Annotated[str, BeforeValidator(_quantity)]]
_REQUIREMENTS = [{"key!": str, "operator!": str, "values": _TEXTS}]
_SELECTOR = {"matchLabels": _LABELS, "matchExpressions": _REQUIREMENTS}
_NODE_TERM = {"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}
_NODE_SELECTOR = {"nodeSelectorTerms": [_NODE_TERM]}
_POD_TERM = {"labelSelector": _SELECTOR, "namespaces": _TEXTS, "namespaceSelector": _SELECTOR, "topologyKey!": str}
_REQUIRED, _PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
_POD_AFFINITY = {_REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": Int32, "podAffinityTerm!": _POD_TERM}]}
_RESOURCES = {"requests": _AMOUNTS, "limits": _AMOUNTS}
_CONTAINER = {
    "name": str,
    "image": str,
    "resources": _RESOURCES,
    "restartPolicy": str,
    "ports": [{"containerPort": Int32, "hostPort": Int32, "hostIP": str, "protocol": str}],
}
_DISKS = {
    "awsElasticBlockStore": {"volumeID": str, "readOnly": bool},
    "gcePersistentDisk": {"pdName": str, "readOnly": bool},
    "azureDisk": {"diskName": str, "diskURI": str},
}
_NAMED = {"name!": Annotated[str, Field(min_length=1)], "labels": _LABELS}
_NAMESPACED = _NAMED | {"namespace": Annotated[str, BeforeValidator(_namespace)]}
_POD = {
    "metadata!": _NAMESPACED
    | {
        "generateName": str,
        "creationTimestamp": str,
        "deletionTimestamp": str,
        "annotations": {"kubernetes.io/config.mirror": str},
        "ownerReferences": [{"apiVersion": str, "kind!": str, "name!": str, "controller": bool}],
    },
    "spec!": {
        "containers!": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "resources": _RESOURCES,
        "overhead": _AMOUNTS,
        "nodeName": str,
        "schedulerName": str,
        "priority": Int32,
        "priorityClassName": str,
        "hostNetwork": bool,
        "nodeSelector": _LABELS,
        "tolerations": [{"key": str, "operator": str, "value": str, "effect": str}],
        "affinity": {
            "nodeAffinity": {_REQUIRED: _NODE_SELECTOR, _PREFERRED: [{"weight": Int32, "preference!": _NODE_TERM}]},
            "podAffinity": _POD_AFFINITY,
            "podAntiAffinity": _POD_AFFINITY,
        },
        "topologySpreadConstraints": [
            {
                "maxSkew!": Int32,
                "topologyKey!": str,
                "whenUnsatisfiable!": str,
                "labelSelector": _SELECTOR,
                "minDomains": Int32,
                "nodeAffinityPolicy": str,
                "nodeTaintsPolicy": str,
                "matchLabelKeys": _TEXTS,
            }
        ],
        "volumes": [{"name": str, "persistentVolumeClaim": {"claimName!": str}, "ephemeral": {}, **_DISKS}],
        "schedulingGates": [{"name": str}],
        "resourceClaims": [{"name": str}],
        "workloadRef": {"name": str},
        "schedulingGroup": {"podGroupName": str},
    },
    "status": {"phase": str},
}
_NODE = {
    "metadata!": _NAMED,
    "spec": {"unschedulable": bool, "taints": [{"key!": str, "value": str, "effect!": str}]},
    "status!": {
        "allocatable": _AMOUNTS,
        "capacity": _AMOUNTS,
        "images": [{"names": _TEXTS, "sizeBytes": Int64}],
        "nodeInfo": {"kubeletVersion": str},
    },
}
_VOLUME = {"nodeAffinity": {"required": _NODE_SELECTOR}, "csi": {"driver": str, "volumeHandle": str}, **_DISKS}
_DRIVERS = [{"name!": str, "topologyKeys": _TEXTS, "allocatable": {"count": Int32}}]
_MIGRATED = {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": str}}


class KindSchema(NamedTuple):
    kind: Kind
    shape: Object


def _kept(name: str, group: str, shape: Object, plural: str = "") -> tuple[str, KindSchema]:
    return name, KindSchema(Kind(name, group, "v1", plural or f"{name.lower()}s"), shape)


SCHEMAS = dict(
    [
        _kept("Node", "", _NODE),
        _kept("Pod", "", _POD),
        _kept("Namespace", "", {"metadata!": _NAMED}),
        _kept("Service", "", {"metadata!": _NAMESPACED, "spec": {"selector": _LABELS}}),
        _kept("ReplicationController", "", {"metadata!": _NAMESPACED, "spec": {"selector": _LABELS}}),
        _kept("ReplicaSet", "apps", {"metadata!": _NAMESPACED, "spec": {"selector": _SELECTOR}}),
        _kept("StatefulSet", "apps", {"metadata!": _NAMESPACED, "spec": {"selector": _SELECTOR}}),
        _kept(
            "PersistentVolumeClaim", "", {"metadata!": _NAMESPACED, "spec": {"volumeName": str, "accessModes": _TEXTS}}
        ),
        _kept("PersistentVolume", "", {"metadata!": _NAMED, "spec": _VOLUME}),
        _kept("CSINode", "storage.k8s.io", {"metadata!": _NAMED | _MIGRATED, "spec": {"drivers": _DRIVERS}}),
        _kept("PriorityClass", "scheduling.k8s.io", {"metadata!": _NAMED, "value!": Int32}, "priorityclasses"),
    ]
)


def pruned(kind: str, found: Object) -> Object:
    try:
        kept: Object = _adapter(kind).validate_python(found, strict=True)
    except ValidationError as failure:
        first = failure.errors(include_url=False)[0]
        advice = _ADVICE.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        problem = "is missing" if first["type"] == "missing" else f"is {show(first['input'])}; {advice}"
        raise InputError(f"{described(kind, found)}: {FieldPath(first['loc'])}: {problem}") from None
    return kept


def described(kind: str, found: Object) -> str:
    metadata = found.get("metadata")
    parts = [metadata.get(key) for key in ("namespace", "name")] if isinstance(metadata, dict) else []
    return f"{kind} {'/'.join(str(part)[:253] for part in parts if part) or 'without a name'}"


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_as_type(SCHEMAS[kind].shape))


def _as_type(shape: Any) -> Any:
    if isinstance(shape, list):
        return list[_as_type(shape[0])]  # type: ignore[misc]
    if not isinstance(shape, dict):
        return shape
    required = {key[:-1]: Required[_as_type(part)] for key, part in shape.items() if key.endswith("!")}
    optional = {key: _as_type(part) | None for key, part in shape.items() if not key.endswith("!")}
    return TypedDict("Fields", required | optional, total=False)  # type: ignore[operator]
