"""Which running Pods would have to move, so that waiting Pods fit."""

from collections.abc import Sequence

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.limits import why_not_simulated
from schedop.replay.profiles import PREEMPTING
from schedop.replay.scheduler import Candidate
from schedop.snapshot.mobility import annotation_against_eviction, local_volumes
from schedop.snapshot.objects import Pod
from schedop.why.subject import Subject

# Above every class that a user can create, and below the system's own Pods.
_TOP_PRIORITY = 1_000_000_001
_MOST_HELPED, _OTHER_NODES_TRIED = 8, 2
_MOVABLE = ("Deployment", "StatefulSet", "ReplicaSet")


async def possible_moves(simulated: SimulatedCluster, subject: Subject, waiting: Sequence[Pod]) -> list[list[Pod]]:
    """Return sets of Pods whose moving would make room, first the set that helps the most waiting Pods."""
    state, plans, others = simulated.state, list[list[Pod]](), list[list[Pod]]()
    with state.undone():
        for pod in waiting[:_MOST_HELPED]:
            state.remove_pod(pod)
            candidates = await _candidates(simulated, subject, pod)
            if not candidates:
                break
            others += [] if plans else [candidate.victims for candidate in candidates[1 : 1 + _OTHER_NODES_TRIED]]
            plans.append([*(plans[-1] if plans else []), *candidates[0].victims])
            for victim in candidates[0].victims:
                state.remove_pod(victim)
            state.bind(pod, candidates[0].node)
    return [*reversed(plans), *others]


async def _candidates(simulated: SimulatedCluster, subject: Subject, pod: Pod) -> list[Candidate]:
    """Let the scheduler's own preemption find the Pods that are in the way, by giving the copy the top priority."""
    urgent = pod._replace(spec=pod.spec | {"priority": _TOP_PRIORITY, "preemptionPolicy": "PreemptLowerPriority"})
    [answer] = await simulated.scheduler.ask(subject.profile, [(PREEMPTING, urgent)])
    # The copy outranks nominated Pods, so it would take the room that is kept for them.
    promised = {waiting.nominated_node for waiting in simulated.state.nominated}
    usable = [
        candidate
        for candidate in answer.candidates
        if candidate.victims
        and candidate.node not in promised
        and not simulated.state.nodes[candidate.node].is_cordoned
        if all(victim.workload != pod.workload and _can_move(simulated, victim) for victim in candidate.victims)
    ]
    return sorted(usable, key=lambda candidate: (len(candidate.victims), candidate.node))


def _can_move(simulated: SimulatedCluster, pod: Pod) -> bool:
    """Return whether a Pod loses nothing by a move, and belongs to a healthy workload that makes the same Pod again."""
    state = simulated.state
    if not pod.workload or pod.workload_kind not in _MOVABLE or annotation_against_eviction(pod) or local_volumes(pod):
        return False
    workload = state.workload(pod.workload)
    is_at_rest = all(sibling.is_ready and workload.is_current(sibling) for sibling in state.pods_of(pod.workload))
    return workload.is_modelled and is_at_rest and not why_not_simulated(state, simulated.scheduler.config, pod)
