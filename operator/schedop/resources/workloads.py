"""Which workload a Pod belongs to."""

from schedop.gojson.values import Object, dig, list_at


def controller_of(metadata: Object) -> Object:
    return next((each for each in list_at(metadata, "ownerReferences") if each.get("controller")), {})


def workload_of(metadata: Object) -> str | None:
    """As namespace/Kind/name. All ReplicaSets of one Deployment are one workload."""
    owner = controller_of(metadata)
    if not owner:
        return None
    kind, name, suffix = owner["kind"], owner["name"], f"-{dig(metadata, 'labels', 'pod-template-hash')}"
    if kind == "ReplicaSet" and name.endswith(suffix):
        kind, name = "Deployment", name.removesuffix(suffix)
    return f"{metadata['namespace']}/{kind}/{name}"
