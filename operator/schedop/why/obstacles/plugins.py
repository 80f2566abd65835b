"""Which function explains which filter plugin."""

from collections.abc import Callable, Iterable, Iterator

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.gojson.values import list_at
from schedop.snapshot.objects import Node
from schedop.why.obstacles import affinity, devices, nodes, resources, spreading, volumes
from schedop.why.remedies import Edit, Obstacle, Remedy
from schedop.why.subject import Subject

_Explainer = Callable[[Subject, Node], Iterable[Obstacle]]
_PLUGINS: dict[str, _Explainer] = {
    "NodeUnschedulable": nodes.cordon,
    "TaintToleration": nodes.taints,
    "NodeAffinity": nodes.labels,
    "NodePorts": resources.ports,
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


def before_any_filter(subject: Subject) -> Iterator[tuple[str, Obstacle]]:
    """Yield what keeps a scheduler from trying the Pod at all, each with a name like a plugin's."""
    if gates := [str(each.get("name")) for each in list_at(subject.pod.spec, "schedulingGates")]:
        text = f"The Pod has the scheduling gate {', '.join(gates)}, so no scheduler tries the Pod yet."
        risk = "The controller that set the gate, such as Kueue, no longer decides when the Pod starts."
        remedy = Remedy("remove the scheduling gates", [Edit(("schedulingGates",), None)], risk)
        advice = "Ask the controller that set the gate why it holds the Pod."
        yield "SchedulingGates", Obstacle("gates", text, [remedy], advice)


def use_the_default_scheduler() -> Obstacle:
    remedy = Remedy("use the default scheduler", [Edit(("schedulerName",), DEFAULT_SCHEDULER)])
    return Obstacle("scheduler", "No scheduler has answered the Pod.", [remedy])
