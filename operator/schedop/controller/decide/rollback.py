"""Whether a new revision must be rolled back, and whether a rollback has helped."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller.decide import scheduling, stuck_pods
from schedop.controller.decide.failures import find_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import PendingPod
from schedop.controller.decide.readiness import availability
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose, TrialKey, TrialRequest
from schedop.schedulers.kube_scheduler.messages import failing_plugin
from schedop.schedulers.kube_scheduler.trial import ConfigTraits
from schedop.state.history import RevisionRecord

# A kubelet reports these reasons for containers that ended because the node restarted.
_NODE_FAULTS = ("Unknown", "ContainerStatusUnknown")
_MOST_PODS_FOLLOWED = 20


class Evidence(NamedTuple):
    cause: str
    # A pending Pod that shows the fault.
    example_pod: PendingPod | None = None
    # If no check of ours has confirmed the fault: the UIDs of the Pods that will show whether the rollback helps.
    stuck_pods: tuple[str, ...] = ()


class Fault(NamedTuple):
    # A key of RULES.
    rule: str
    evidence: Evidence


class Effect(Enum):
    """What a rollback has done for the Pods that were stuck."""

    NOT_KNOWN_YET = auto()
    HELPED = auto()
    DID_NOT_HELP = auto()


def is_in_rollback_window(record: RevisionRecord, seen: Observed) -> bool:
    """Return whether the revision has a fallback, and is new enough to be rolled back automatically."""
    state = record.state
    is_new = not state.promoted_at or seen.now < state.promoted_at + seen.timings.rollback_window
    return bool(state.fallback) and is_new


def rollback_pair(seen: Observed) -> tuple[RevisionRecord, RevisionRecord] | None:
    """Return the revision that a fault would roll back now, and the revision that would run instead."""
    desired, fallback, target = seen.history.desired, seen.history.fallback, seen.history.target
    if not (desired and fallback and target and target.policy.auto_rollback and is_in_rollback_window(desired, seen)):
        return None
    if not (desired.state.promoted_at or seen.is_led_by(desired.id)):
        return None
    # A rollback is of no use if all the pending Pods name a scheduler that only the new revision serves.
    is_useless = seen.pending.of(desired.info.scheduler_names) and not seen.pending.of(fallback.info.scheduler_names)
    return None if is_useless else (desired, fallback)


def fault(seen: Observed) -> Fault | None:
    pair = rollback_pair(seen)
    if pair is None:
        return None
    return next((Fault(name, evidence) for name, rule in RULES.items() if (evidence := rule(seen, *pair))), None)


def diagnoses(seen: Observed) -> Iterator[TrialRequest]:
    """Yield a trial of the serving revision if Pods have errors. Soon after a rollout, the trial has a baseline."""
    serving, pair = seen.serving, rollback_pair(seen)
    if serving is None:
        return
    baseline, errors = serving, scheduling.suspicious_errors(seen)
    if pair and pair[0].id == serving.id:
        baseline = pair[1]
        errors += [pod for pod in _overdue_since_rollout(seen, *pair) if pod.state is PendingState.ERROR]
    if errors or scheduling.needs_diagnosis(seen):
        key = TrialKey.of(Purpose.DIAGNOSIS, serving)
        yield TrialRequest(key, serving, baseline, suspected_at=scheduling.latest_overdue_at(seen, errors))


def effect_of_rollback(seen: Observed, rolled_back: RevisionRecord) -> Effect:
    """Return whether the rollback of a revision has helped the Pods that were stuck."""
    desired = seen.history.desired
    if desired is None or not seen.pending.is_listed:
        return Effect.NOT_KNOWN_YET
    waiting = {pod.uid for pod in seen.pending.pods(desired.info.scheduler_names) if pod.state.is_schedulers_turn}
    if not waiting.issuperset(rolled_back.state.stuck_pods):
        return Effect.HELPED
    if not (desired.state.promoted_at and seen.is_led_by(desired.id)):
        return Effect.NOT_KNOWN_YET
    leads_since = max(desired.state.started_at, seen.led_since or 0, seen.watch_healthy_since)
    return Effect.DID_NOT_HELP if seen.now >= leads_since + seen.timings.stuck_after else Effect.NOT_KNOWN_YET


def is_in_doubt(seen: Observed) -> bool:
    """Return whether a fault may have just begun: a Pod has waited a few seconds, and nothing was bound since."""
    latest = seen.now - stuck_pods.SLACK_SECONDS
    pods = [pod for pod in seen.pending.pods(seen.served_names) if pod.state.is_schedulers_turn and pod.since <= latest]
    return not stuck_pods.why_unwatched(seen) and bool(stuck_pods.since_last_binding(seen, pods))


def _overdue_since_rollout(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord) -> list[PendingPod]:
    """Return the overdue Pods that the new revision may have caused, and that the fallback would serve."""
    if seen.serving is None or seen.serving.id != desired.id:
        return []
    began, served = desired.state.faults_count_from, seen.pending.of(fallback.info.scheduler_names)
    # A Pod in a long queue is stuck only from the moment when the queue stops moving.
    has_queue_stopped = bool(stuck_pods.in_silence(seen)) and seen.pending.last_answer(seen.served_names) >= began
    return [
        pod
        for pod in stuck_pods.overdue(seen)
        if (pod.since >= began or (has_queue_stopped and pod.state is PendingState.UNANSWERED))
        and any(pod.uid in queue.pods for queue in served)
    ]


def _suspicious_pods(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord) -> list[PendingPod]:
    """Return the overdue Pods that count against a scheduler which serves and has had time to catch up."""
    if availability(seen).reason is not Reason.SERVING or seen.now < scheduling.settled_at(seen):
        return []
    return _overdue_since_rollout(seen, desired, fallback)


def _seconds_down(seen: Observed, desired: RevisionRecord) -> float:
    """Return for how long no scheduler has served. An outage that began before the rollout does not count."""
    began = seen.profile.earlier.down_since or seen.now
    return 0 if began < desired.state.faults_count_from else seen.now - max(began, desired.state.promoted_at)


def _crashing(seen: Observed, desired: RevisionRecord, _: RevisionRecord) -> Evidence | None:
    """Find a revision that has no ready Pod, and whose containers exit."""
    why = availability(seen)
    if why.reason is not Reason.NO_READY_REPLICAS or _seconds_down(seen, desired) < seen.timings.crashing_for:
        return None
    failure = find_failure(seen, desired.id)
    return Evidence(failure.message if failure else why.message) if _has_crashed(seen, desired) else None


def _no_leader(seen: Observed, desired: RevisionRecord, _: RevisionRecord) -> Evidence | None:
    """Find a revision whose Pods are ready and do not lead."""
    why = availability(seen)
    # A lost node's Pods stay Ready for most of a minute, and a leader needs time after an API server's outage too.
    lasted = min(_seconds_down(seen, desired), seen.now - seen.watch_healthy_since)
    return Evidence(why.message) if why.reason is Reason.NO_LEADER and lasted >= seen.timings.stuck_after else None


def _no_answer(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord) -> Evidence | None:
    """Find a revision that answers neither new Pods nor a canary."""
    unanswered = [pod for pod in _suspicious_pods(seen, desired, fallback) if pod.state is PendingState.UNANSWERED]
    stall, known = scheduling.confirmed_silence(seen), seen.profile.earlier.stall
    began_before_the_rollout = known is not None and known.since < desired.state.faults_count_from
    return Evidence(stall.message, unanswered[0]) if stall and unanswered and not began_before_the_rollout else None


def _errors(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord) -> Evidence | None:
    """Find a revision that gives Pods errors, and on trial fails a Pod that the fallback places."""
    failing = [pod for pod in _suspicious_pods(seen, desired, fallback) if pod.state is PendingState.ERROR]
    diagnosis = stuck_pods.check_result(seen, Purpose.DIAGNOSIS)
    return Evidence(diagnosis.message, failing[0]) if diagnosis and diagnosis.is_regression and failing else None


def _stuck_in_untested_part(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord) -> Evidence | None:
    """Find Pods that are stuck in a bind extender or a custom plugin, which no trial can test in full."""
    traits, began = desired.info.traits, desired.state.faults_count_from
    new = {pod.uid for pod in _suspicious_pods(seen, desired, fallback) if pod.since >= began}
    pods = [
        pod
        for pod in stuck_pods.stuck(seen)
        if pod.uid in new
        and _may_be_in_untested_part(traits, pod)
        and not stuck_pods.has_similar_pod_been_bound(seen, pod)
    ]
    if not pods:
        return None
    part = (
        "bind extender"
        if traits.binder and stuck_pods.may_be_binders_fault(traits.binder, pods[0])
        else "custom plugin"
    )
    # Take one Pod of each namespace first, so that one tenant's Pods cannot fill the list.
    followed = dict.fromkeys(pod.uid for pod in (*{pod.namespace: pod for pod in pods}.values(), *pods))
    cause = f"no trial can test its {part}, and {stuck_pods.describe(pods[0])}"
    return Evidence(cause, pods[0], tuple(followed)[:_MOST_PODS_FOLLOWED])


# The first rule that finds evidence causes the rollback. Its name labels the metric schedop_rollbacks_total.
RULES: dict[str, Callable[[Observed, RevisionRecord, RevisionRecord], Evidence | None]] = {
    "Crashing": _crashing,
    "NoLeader": _no_leader,
    "NoAnswer": _no_answer,
    "Errors": _errors,
    "StuckInUntestedPart": _stuck_in_untested_part,
}


def _may_be_in_untested_part(traits: ConfigTraits, pod: PendingPod) -> bool:
    """Return whether a bind extender or a custom plugin could be what keeps a Pod stuck."""
    if traits.binder and stuck_pods.may_be_binders_fault(traits.binder, pod):
        return True
    if pod.state is PendingState.ERROR:
        return failing_plugin(pod.error) in traits.custom_plugins
    return bool(traits.custom_plugins) and not pod.is_oversized


def _has_crashed(seen: Observed, desired: RevisionRecord) -> bool:
    """Return whether a container of the revision has exited. Exits in an outage or a node's restart do not count."""
    containers = (
        container for pod in seen.pods if pod.revision == desired.id and pod.is_running for container in pod.containers
    )
    exits = (container.last_exit for container in containers if container.last_exit and not container.is_ready)
    return any(
        termination.at > seen.watch_healthy_since and termination.reason not in _NODE_FAULTS for termination in exits
    )
