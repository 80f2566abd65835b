"""Which revision the Deployment should have now, and with how many replicas.

The Deployment controller does not know which ReplicaSet is the good one: it scales them all in proportion and
removes unready Pods oldest first. That is safe only between two revisions, the good and the desired. So before an edit
goes over an unfinished rollout, the good template is restored and the other ReplicaSets are deleted.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.controller.decide.failures import find_failure
from schedop.controller.decide.observed import Observed
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import Phase
from schedop.state.views import Deployment, ReplicaSet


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
    record: RevisionRecord
    replicas: int
    is_making_room: bool = False
    discard: Sequence[ReplicaSet] = ()


def good_revision(seen: Observed) -> RevisionRecord | None:
    """Return the revision whose Pods work. That is the current revision, unless only a later revision has such Pods."""
    current = seen.history.current
    if current and seen.available_pods(current.id):
        return current
    if current and current.state.phase is Phase.ROLLED_BACK and seen.deployment is None:
        return None
    return next((record for record in seen.history.records.values() if seen.available_pods(record.id)), current)


def next_step(seen: Observed, desired: RevisionRecord) -> Step:
    good, deployment = good_revision(seen), seen.deployment
    if deployment is None:
        return Step(Move.CREATE, good or desired, desired.replicas)
    if deployment.revision == desired.id:
        return _during_rollout(seen, deployment, desired, good)
    if good is None:
        return Step(Move.REPLACE, desired, desired.replicas)  # Nothing works, so there is nothing to protect.
    return _before_rollout(seen, deployment, desired, good)


def _before_rollout(seen: Observed, deployment: Deployment, desired: RevisionRecord, good: RevisionRecord) -> Step:
    replicas, is_making_room = deployment.replicas or desired.replicas, deployment.is_making_room
    if deployment.revision != good.id or deployment.has_drifted or not deployment.is_observed:
        return Step(Move.STEP_BACK, good, replicas, is_making_room)
    if others := [replica_set for replica_set in seen.active_sets if replica_set.revision != good.id]:
        return Step(Move.CLEAR, good, replicas, is_making_room, _to_discard(seen, good, others))
    if sum(replica_set.replicas for replica_set in seen.active_sets) < replicas:
        return Step(Move.REFILL, good, replicas, is_making_room)
    return Step(Move.START, desired, desired.replicas if is_making_room else max(replicas, desired.replicas))


def _to_discard(seen: Observed, good: RevisionRecord, others: list[ReplicaSet]) -> list[ReplicaSet]:
    """Pick the ReplicaSets to delete. Ready Pods are replaced one by one, unless their replacements cannot start."""
    failure = find_failure(seen, good.id) if seen.available_pods(good.id) else None
    if failure and (failure.lacks_room or not failure.is_transient):
        return others
    return [replica_set for replica_set in others if not replica_set.pods.ready]


def _during_rollout(
    seen: Observed, deployment: Deployment, desired: RevisionRecord, good: RevisionRecord | None
) -> Step:
    fallback = good if good and good.id != desired.id else None
    if fallback and deployment.is_observed and not seen.sets_of(fallback.id):
        # Someone removed the good Pods, and no new one works yet.
        return Step(Move.RESTORE, fallback, deployment.replicas or desired.replicas)
    is_mixed = len(seen.active_sets) > 1 or len(seen.sets_of(desired.id)) != len(seen.active_sets)
    if desired.replicas >= deployment.replicas or good is None or not is_mixed:
        return Step(Move.FOLLOW, desired, desired.replicas)
    # A scale-down waits for the rollout, unless the rollout waits for the room that it would make.
    failure = find_failure(seen, desired.id)
    if not (failure and failure.lacks_room):
        return Step(Move.HOLD_SCALE, desired, deployment.replicas)
    if fallback:
        return Step(Move.MAKE_ROOM, fallback, deployment.replicas, is_making_room=True)
    return Step(Move.FOLLOW, desired, desired.replicas)
