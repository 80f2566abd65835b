"""Which workload a Pod belongs to."""

from collections.abc import Mapping
from typing import Any

from schedop.gojson.values import Object, dig, list_at

# The label whose value ends a ReplicaSet's name, and the kind that made it. A Rollout is Argo's.
REVISION_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}


def controller_of(metadata: Mapping[str, Any]) -> Object:
    return next((reference for reference in list_at(metadata, "ownerReferences") if reference.get("controller")), {})


def workload_of(metadata: Mapping[str, Any]) -> str | None:
    """Return a Pod's workload as namespace/Kind/name. All ReplicaSets of one Deployment are one workload."""
    owner = controller_of(metadata)
    if not owner:
        return None
    kind, name = owner["kind"], owner["name"]
    for label, parent in REVISION_LABELS.items():
        suffix = f"-{dig(metadata, 'labels', label)}"
        if kind == "ReplicaSet" and name.endswith(suffix):
            kind, name = parent, name.removesuffix(suffix)
    return f"{metadata['namespace']}/{kind}/{name}"
