"""Why a workload's Pods stay Pending after a change, and which nodes would help."""

from collections.abc import Collection, Sequence

from schedop.replay.cluster import SimulatedCluster
from schedop.snapshot.objects import Pod
from schedop.what_if.outcome import Case
from schedop.why.refusals import judge
from schedop.why.room import nodes_that_help
from schedop.why.subject import Subject
from schedop.why.summary import summary_of

# Further workloads get the scheduler's own message, and no count of nodes.
_MOST_EXPLAINED, _MOST_HELPED = 50, 30


async def add_reasons(cluster: SimulatedCluster, case: Case, gone: Collection[str]) -> None:
    """Fill in the reasons of a case's Pending Pods. `gone` are the lost and the drained nodes."""
    for position, pending in enumerate(case.pending):
        pod = case.tallies[pending.workload].pending[0]
        is_explained = position < _MOST_EXPLAINED or pod.node
        reason = await cause_of(cluster, pod, gone) if is_explained else cluster.scheduler.messages[pod.key]
        case.pending[position] = pending._replace(reason=reason)


async def add_more_nodes(cluster: SimulatedCluster, case: Case, drained: Sequence[str]) -> None:
    """Fill in the nodes that would help each workload, and all workloads together."""
    for position, pending in enumerate(case.pending[:_MOST_HELPED]):
        case.pending[position] = pending._replace(
            more_nodes=await nodes_that_help(cluster, [pending.workload], drained)
        )
    helped = [pending.workload for pending in case.pending if pending.more_nodes]
    case.more_nodes = together = await nodes_that_help(cluster, helped, drained) if helped[1:] else None
    for position, entry in enumerate(case.pending):
        if together and entry.more_nodes and len(entry.more_nodes.like) > len(together.like):
            case.pending[position] = entry._replace(more_nodes=together)


async def cause_of(cluster: SimulatedCluster, pod: Pod, gone: Collection[str]) -> str:
    """Explain a Pod without a node, or a Pod on a lost node that nothing replaces."""
    state = cluster.state
    if pod.node and pod.workload_kind != "StatefulSet":
        return _why_not_replaced(pod)
    subject = Subject(pod, state, cluster.scheduler.config)
    with state.undone():
        state.remove_pod(pod)
        verdict = await judge(cluster, subject)
        if set(verdict.fitting) - set(gone) or (verdict.fitting and pod.node):
            return _why_not_replaced(pod) if pod.node else cluster.scheduler.messages[pod.key]
        return summary_of(subject, verdict, gone)


def _why_not_replaced(pod: Pod) -> str:
    lost = f"The Pod {pod.name} is on the lost node {pod.node}"
    if pod.workload is None:
        return f"{lost}, and has no controller."
    if not pod.is_terminating:
        return f"{lost}. It tolerates an unreachable node without a time limit, so it is never replaced."
    return f"{lost}. A {pod.workload_kind} does not replace such a Pod until its node is deleted."
