"""Which revision the Deployment should have now, and with how many replicas.

The Deployment controller does not know which ReplicaSet is the good one: it scales them all in proportion and
removes unready Pods oldest first. It is safe only between two, the good one and the goal. So before a new goal
goes over an unfinished rollout, the good template is restored and the other ReplicaSets are deleted.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.controller.decide.failures import find_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.views import Deployment, ReplicaSet
from schedop.resources.course import Phase
from schedop.resources.history import Record


class Move(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    STEP_BACK = "step back"
    CLEAR = "clear"
    REFILL = "refill"
    START = "start"
    FOLLOW = "follow"
    RESTORE = "restore"
    HOLD_SCALE = "hold scale"
    MAKE_ROOM = "make room"


class Step(NamedTuple):
    move: Move
    record: Record
    replicas: int
    is_making_room: bool = False
    discard: Sequence[ReplicaSet] = ()


def good_revision(seen: Observed) -> Record | None:
    """`current`, unless only a later, unfinished revision has Pods that work."""
    current = seen.history.current
    if current and seen.available_pods(current.id):
        return current
    if current and current.course.phase is Phase.ROLLED_BACK and seen.deployment is None:
        return None
    return next((record for record in seen.history.records.values() if seen.available_pods(record.id)), current)


def next_step(seen: Observed, goal: Record) -> Step:
    good, deployment = good_revision(seen), seen.deployment
    if deployment is None:
        return Step(Move.CREATE, good or goal, goal.replicas)
    if deployment.revision == goal.id:
        return _during_rollout(seen, deployment, goal, good)
    if good is None:
        return Step(Move.REPLACE, goal, goal.replicas)  # Nothing works, so there is nothing to protect.
    return _before_rollout(seen, deployment, goal, good)


def _before_rollout(seen: Observed, deployment: Deployment, goal: Record, good: Record) -> Step:
    replicas, is_making_room = deployment.replicas or goal.replicas, deployment.is_making_room
    if deployment.revision != good.id or deployment.has_drifted or not deployment.is_observed:
        return Step(Move.STEP_BACK, good, replicas, is_making_room)
    if others := [each for each in seen.active_sets if each.revision != good.id]:
        # Ready Pods are left to be replaced one by one, unless their replacements cannot start.
        failure = find_failure(seen, good.id) if seen.available_pods(good.id) else None
        is_stuck = failure is not None and (failure.lacks_room or not failure.may_pass)
        discard = [each for each in others if is_stuck or not each.pods.ready]
        return Step(Move.CLEAR, good, replicas, is_making_room, discard)
    if sum(each.replicas for each in seen.active_sets) < replicas:
        return Step(Move.REFILL, good, replicas, is_making_room)
    return Step(Move.START, goal, goal.replicas if is_making_room else max(replicas, goal.replicas))


def _during_rollout(seen: Observed, deployment: Deployment, goal: Record, good: Record | None) -> Step:
    fallback = good if good and good.id != goal.id else None
    if fallback and deployment.is_observed and not seen.sets_of(fallback.id):
        # Someone removed the good Pods, and no new one works yet.
        return Step(Move.RESTORE, fallback, deployment.replicas or goal.replicas)
    is_mixed = len(seen.active_sets) > 1 or len(seen.sets_of(goal.id)) != len(seen.active_sets)
    if goal.replicas >= deployment.replicas or good is None or not is_mixed:
        return Step(Move.FOLLOW, goal, goal.replicas)
    # A scale-down waits for the rollout, unless the rollout waits for the room that it would make.
    failure = find_failure(seen, goal.id)
    if not (failure and failure.lacks_room):
        return Step(Move.HOLD_SCALE, goal, deployment.replicas)
    if fallback:
        return Step(Move.MAKE_ROOM, fallback, deployment.replicas, is_making_room=True)
    return Step(Move.FOLLOW, goal, goal.replicas)
