"""Which function explains which filter plugin."""

from collections.abc import Callable, Iterable

from schedop.snapshot.objects import Node
from schedop.why.obstacles import affinity, devices, labels, ports, resources, spreading, taints, volumes
from schedop.why.remedies import Obstacle
from schedop.why.subject import Subject

_Explainer = Callable[[Subject, Node], Iterable[Obstacle]]
_PLUGINS: dict[str, _Explainer] = {
    "NodeUnschedulable": taints.cordon,
    "TaintToleration": taints.taints,
    "NodeAffinity": labels.labels,
    "NodePorts": ports.ports,
    "NodeResourcesFit": resources.requests,
    "PodTopologySpread": spreading.constraints,
    "InterPodAffinity": affinity.terms,
    "VolumeBinding": volumes.claims,
    "VolumeZone": volumes.claims,
    "VolumeRestrictions": volumes.conflicts,
    **dict.fromkeys(["NodeVolumeLimits", "EBSLimits", "GCEPDLimits", "AzureDiskLimits"], volumes.limits),
    "DynamicResources": devices.claims,
}


def obstacles_of(plugin: str, subject: Subject, node: Node, own_words: str) -> list[Obstacle]:
    """Return why a plugin refused a node. If the objects do not show why, the plugin's own words stand."""
    found = list(_PLUGINS[plugin](subject, node)) if plugin in _PLUGINS else []
    return found or [Obstacle(plugin, f"{plugin} says: {own_words}")]
