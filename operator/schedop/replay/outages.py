"""What the loss of a node does to that node and to its Pods."""

from schedop.replay.controllers.replicas import replaces_terminating_pods
from schedop.replay.state import ClusterState
from schedop.snapshot.fields.common import Taint
from schedop.snapshot.matching import tolerates
from schedop.snapshot.objects import UNREACHABLE_TAINT, Node, Pod

_EVICTING: Taint = {"key": UNREACHABLE_TAINT, "effect": "NoExecute"}


def unreachable(node: Node) -> Node:
    others = [taint for taint in node.taints if taint["key"] != UNREACHABLE_TAINT]
    return node.with_taints([*others, {"key": UNREACHABLE_TAINT, "effect": "NoSchedule"}, _EVICTING])


def outlasts_an_outage(pod: Pod) -> bool:
    """Return whether a Pod is never evicted from an unreachable node. The first toleration that matches counts."""
    first = next(
        (toleration for toleration in pod.spec.get("tolerations", []) if tolerates(toleration, _EVICTING)), None
    )
    return pod.is_node_bound or (first is not None and "tolerationSeconds" not in first)


def is_stranded(state: ClusterState, pod: Pod) -> bool:
    """Return whether a Pod is on a node that is down, and no other Pod takes its place."""
    if pod.node not in state.nodes or not state.node_of(pod).is_down or pod.is_node_bound:
        return False
    if pod.workload is None or not pod.is_terminating:
        return True
    workload = state.workload(pod.workload)
    return workload.is_modelled and not replaces_terminating_pods(workload)
