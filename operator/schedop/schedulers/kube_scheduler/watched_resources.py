"""What a kube-scheduler lists. Without the right to one of these its caches never fill, and it places no Pod."""

from collections.abc import Iterator

from schedop.schedulers.base import DRA_GROUP, Permission, Runtime

_STORAGE = "storage.k8s.io"
_VOLUMES = [("", "persistentvolumeclaims"), ("", "persistentvolumes"), (_STORAGE, "storageclasses")]
_ALWAYS = [("", "pods"), ("", "nodes")]
_BY_PLUGIN = {
    "DefaultPreemption": [("policy", "poddisruptionbudgets")],
    "InterPodAffinity": [("", "namespaces")],
    "NodeVolumeLimits": [*_VOLUMES, (_STORAGE, "csinodes")],
    "PodTopologySpread": [
        ("", "services"),
        ("", "replicationcontrollers"),
        ("apps", "replicasets"),
        ("apps", "statefulsets"),
    ],
    "VolumeBinding": [*_VOLUMES, (_STORAGE, "csinodes"), (_STORAGE, "csidrivers"), (_STORAGE, "csistoragecapacities")],
    "VolumeZone": _VOLUMES,
}
_ATTACHMENTS, _ATTACHMENTS_SINCE = (_STORAGE, "volumeattachments"), 32
_DEVICES_SINCE = 31
_LEASES = "coordination.k8s.io", "leases"


def watched_resources(runtime: Runtime, minor: int) -> list[tuple[str, str]]:
    """Return the API group and name of each resource that the scheduler lists and watches."""
    stages = (stages for pipeline in runtime.pipelines.values() for stages in pipeline.stages.values())
    running = {stage.plugin for at_one_point in stages for stage in at_one_point}
    found = [
        *_ALWAYS,
        *(resource for plugin, resources in _BY_PLUGIN.items() if plugin in running for resource in resources),
    ]
    if minor >= _ATTACHMENTS_SINCE and "NodeVolumeLimits" in running:
        found.append(_ATTACHMENTS)
    found += [(need.resource.group, need.resource.plural) for need in runtime.dependencies]
    if (DRA_GROUP, "resourceclaims") in found and minor >= _DEVICES_SINCE:
        found += [(DRA_GROUP, "resourceslices"), (DRA_GROUP, "deviceclasses")]
    return list(dict.fromkeys(found))


def needed_rights(runtime: Runtime, minor: int, lease: tuple[str, str] | None) -> Iterator[Permission]:
    """Yield the rights that the scheduler needs. `lease` has the Lease's namespace and name."""
    yield from (
        Permission(verb, *resource) for resource in watched_resources(runtime, minor) for verb in ("list", "watch")
    )
    yield Permission("create", "", "pods", "binding")
    if lease:
        yield from (Permission(verb, *_LEASES, namespace=lease[0], name=lease[1]) for verb in ("get", "update"))
