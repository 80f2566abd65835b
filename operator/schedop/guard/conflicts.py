"""Whether a binding must be refused, and for how long one Pod may be refused."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schedop.guard.pods import GuardedPod
from schedop.pods.admission import Sizes, lacking, total

# A scheduler can take ten minutes from choosing a node to binding, while it waits for a volume.
LATELY_SECONDS = 15 * 60
# A scheduler retries after at most 10 seconds by default. So these limits delay a Pod by at most 15 seconds.
MOST_REFUSALS_IN_A_ROW, SECONDS_OF_REFUSALS = 3, 5
# The longest that room is kept for a Pod which has preempted others.
SECONDS_FOR_A_PREEMPTOR = 10 * 60
# A Pod that has never been Unschedulable may fit another node, which its scheduler does not try meanwhile.
SECONDS_OF_WAITING_FOR_A_PREEMPTOR = 60


class Schedulers(NamedTuple):
    # The profile of each scheduler name that schedop serves.
    profiles: Mapping[str, str]

    def can_race(self, first: GuardedPod, second: GuardedPod) -> bool:
        """Return whether two Pods have different schedulers, of which at least one is ours."""
        return self.profiles.get(first.scheduler_name) != self.profiles.get(second.scheduler_name)


class NodeState(NamedTuple):
    offered: Sizes
    has_hostname: bool
    # The node's Pods, including the Pods whose binding the guard has just allowed.
    pods: Sequence[GuardedPod]


def lost_race(pod: GuardedPod, node: NodeState, schedulers: Schedulers, now: float) -> str:
    """Return what another scheduler has lately taken from a Pod on a node, or an empty text.

    A Pod that would not fit without those Pods either has lost no race, because its scheduler overbooks on purpose.
    """
    rivals = _rivals_of(pod, node, schedulers, now)
    others = [other for other in node.pods if other.uid not in rivals]
    return _taken_by(list(rivals.values()), pod, node._replace(pods=others))


def has_lost_a_port(pod: GuardedPod, node: NodeState, schedulers: Schedulers, now: float) -> bool:
    """Return whether another scheduler has lately taken a host port from a Pod. Such a refusal has no count limit.

    kube-scheduler keeps a node's ports as a set. When it drops the refused Pod, it drops the winner's port too, and
    chooses the node again until the winner's Pod next changes. The kubelet would fail the Pod for certain.
    """
    return bool(_ports_taken_by(list(_rivals_of(pod, node, schedulers, now).values()), pod))


def _rivals_of(pod: GuardedPod, node: NodeState, schedulers: Schedulers, now: float) -> dict[str, GuardedPod]:
    lately = now - LATELY_SECONDS
    return {other.uid: other for other in node.pods if schedulers.can_race(pod, other) and other.bound_at > lately}


def kept_for_a_preemptor(
    pod: GuardedPod, node: NodeState, schedulers: Schedulers, preemptors: Sequence[GuardedPod]
) -> str:
    """Return what another scheduler's preemptor will need on a node once its victims have ended, or an empty text."""
    bound = {other.uid for other in node.pods}
    waiting = [other for other in preemptors if other.priority > pod.priority and other.uid not in bound]
    staying = [other for other in node.pods if not other.is_terminating]
    rivals = [other for other in waiting if schedulers.can_race(pod, other)]
    return _taken_by(rivals, pod, node._replace(pods=[*staying, *(other for other in waiting if other not in rivals)]))


def _taken_by(rivals: Sequence[GuardedPod], pod: GuardedPod, node: NodeState) -> str:
    if not rivals:
        return ""
    if resources := _resources_taken_by(rivals, pod, node):
        return "the last place for a Pod" if resources == ["pods"] else f"the {resources[0]} that this Pod needs"
    if ports := _ports_taken_by(rivals, pod):
        return f"the host port {ports[0]}"
    if node.has_hostname and any(pod.repels(rival) or rival.repels(pod) for rival in rivals):
        return "the one place that a required anti-affinity allows"
    return ""


def _ports_taken_by(rivals: Sequence[GuardedPod], pod: GuardedPod) -> list[int]:
    taken = [port for rival in rivals for port in rival.host_ports]
    return [port.port for port in pod.host_ports if any(map(port.clashes_with, taken))]


def _resources_taken_by(rivals: Sequence[GuardedPod], pod: GuardedPod, node: NodeState) -> list[str]:
    used = total(other.sizes for other in node.pods)
    lacking_anyway = lacking(pod.sizes, used, node.offered)
    lacking_now = lacking(pod.sizes, used + total(rival.sizes for rival in rivals), node.offered)
    return [name for name in lacking_now if name not in lacking_anyway]


class Refusals(NamedTuple):
    """How one Pod has been refused since its scheduler last found no node for it."""

    first_at: float
    has_been_unschedulable: bool = False
    # The times of the refusals for a lost race.
    lost_races: tuple[float, ...] = ()

    @classmethod
    def before(cls, pod: GuardedPod, earlier: "Refusals | None", now: float) -> "Refusals":
        """Return the refusals that count against a new attempt.

        If the scheduler has since found no room either, the earlier refusals were right, and do not count.
        """
        return cls(now, pod.is_unschedulable) if earlier is None or pod.is_unschedulable else earlier

    def allow_a_lost_race(self, now: float) -> bool:
        return (
            len(self.lost_races) < MOST_REFUSALS_IN_A_ROW
            and now < min(self.lost_races, default=now) + SECONDS_OF_REFUSALS
        )

    def allow_waiting_for_a_preemptor(self, now: float) -> bool:
        seconds = SECONDS_FOR_A_PREEMPTOR if self.has_been_unschedulable else SECONDS_OF_WAITING_FOR_A_PREEMPTOR
        return now < self.first_at + seconds
