"""Whether a new revision is to blame for a fault, so that the last good one must run again."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller.decide import scheduling
from schedop.controller.decide.backlog import ANY_RESOURCE, WaitingPod
from schedop.controller.decide.failures import find_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.proof import Assignment, Purpose, Question
from schedop.controller.decide.readiness import availability
from schedop.controller.decide.scheduling import PATIENCE_SECONDS, Stall
from schedop.gojson.gotypes import moment
from schedop.resources.course import Outcome
from schedop.resources.history import Record

PROBATION_SECONDS = 15 * 60
# One crash is over sooner than this.
_DOWN_SECONDS = 30
# A kubelet gives these to the containers that it finds gone after its node's restart.
_NODE_FAULTS = ("Unknown", "ContainerStatusUnknown")


class Fault(NamedTuple):
    cause: str
    # A waiting Pod that shows it.
    witness: WaitingPod | None = None


def is_on_probation(record: Record, now: float) -> bool:
    course = record.course
    return bool(course.fallback) and (not course.promoted_at or now < course.promoted_at + PROBATION_SECONDS)


def way_back(seen: Observed) -> tuple[Record, Record] | None:
    """The revision that would be rolled back now for a fault of its own, and the one that would run instead."""
    goal, fallback, target = seen.history.goal, seen.history.fallback, seen.history.target
    if not (goal and fallback and target and target.policy.auto_rollback and is_on_probation(goal, seen.now)):
        return None
    if not (goal.course.promoted_at or seen.is_led_by(goal.id)):
        return None
    lost_names = [name for name in goal.outline.scheduler_names if name not in fallback.outline.scheduler_names]
    return None if seen.backlog.of(lost_names) else (goal, fallback)


def fault(seen: Observed) -> Fault | None:
    way = way_back(seen)
    if way is None:
        return None
    goal, fallback = way
    if availability(seen).reason is not Reason.SERVING:
        return _outage(seen, goal)
    finding = seen.trials.findings.get(Question.of(Purpose.BLAME, goal))
    for stall in _ripe_stalls(seen, goal):
        if stall.reason is Reason.NO_VERDICT:
            if stall.began >= goal.course.liable_from:
                return Fault(stall.message, stall.witness)
        elif finding and finding.outcome is Outcome.FAILED:
            return Fault(finding.message, stall.witness)
        elif finding and finding.is_complete and _has_new_idle_binder(seen, goal, fallback, stall):
            return Fault(f"its bind extender has bound no Pod; {stall.message}", stall.witness)
    return None


def blame(seen: Observed) -> Iterator[Assignment]:
    """A tenant can cause errors at will. So they count only if the old revision does better on trial."""
    if way := way_back(seen):
        goal, fallback = way
        if any(stall.reason is Reason.SCHEDULER_ERRORS for stall in _ripe_stalls(seen, goal)):
            yield Assignment(Question.of(Purpose.BLAME, goal), goal, fallback)


def _ripe_stalls(seen: Observed, goal: Record) -> list[Stall]:
    """A revision that is to mend a stall gets as long for that as any other."""
    ripe_at = max(scheduling.settled_at(seen), goal.course.started_at + PATIENCE_SECONDS)
    return scheduling.stalls(seen) if seen.now >= ripe_at else []


def _has_new_idle_binder(seen: Observed, goal: Record, fallback: Record, stall: Stall) -> bool:
    """No trial calls a bind extender, so it is what is left when a trial places the Pods that fail."""
    binder = goal.outline.traits.binder
    if binder is None or binder == fallback.outline.traits.binder:
        return False
    lines = seen.backlog.of(goal.outline.scheduler_names)
    bound = (line.bound_at.get(resource, 0) for line in lines for resource in binder.resources or [ANY_RESOURCE])
    return max(bound, default=0) < max(stall.began, goal.course.promoted_at) + goal.outline.traits.hand_over_seconds


def _outage(seen: Observed, goal: Record) -> Fault | None:
    stated = seen.profile.status.condition("Available")
    began = moment(stated.last_transition_time) if stated and stated.status == "False" else seen.now
    if began < goal.course.liable_from:
        return None
    why, lasted = availability(seen), seen.now - max(began, goal.course.promoted_at)
    if why.reason is Reason.NO_LEADER:
        # A lost node's Pods stay Ready for most of a minute, and a leader that the API server failed needs time too.
        return Fault(why.message) if min(lasted, seen.now - seen.calm_since) >= PATIENCE_SECONDS else None
    if lasted < _DOWN_SECONDS or not _has_crashed(seen, goal):
        return None
    failure = find_failure(seen, goal.id)
    return Fault(failure.message if failure else why.message)


def _has_crashed(seen: Observed, goal: Record) -> bool:
    """A lost node reports no exit, and those of an API server's outage are older than the calm since."""
    containers = (each for pod in seen.pods if pod.revision == goal.id and pod.is_running for each in pod.containers)
    exits = (each.last_exit for each in containers if each.last_exit and not each.is_ready)
    return any(each.at > seen.calm_since and each.reason not in _NODE_FAULTS for each in exits)
