"""Makes the current revision anew, from the spec on its ReplicaSet, if it was deleted while no operator ran."""

import json

from schedop.controller.decide.acceptance import RenderedSpec
from schedop.controller.decide.observed import Observed
from schedop.gojson.values import Object
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import RolloutState


def lost_spec(seen: Observed) -> Object | None:
    current = seen.profile.status.current
    if current is None or current.revision in seen.history.records:
        return None
    try:
        spec = json.loads(next((replica_set.spec for replica_set in seen.sets_of(current.revision)), ""))
    except (RecursionError, ValueError):
        return None
    return spec if isinstance(spec, dict) else None


def _place_for(record: RevisionRecord, seen: Observed) -> int:
    """Return the rebuilt revision's number.

    It is the highest number, or the lowest if the status names another target.
    """
    numbers, target = (
        [revision_record.accepted for revision_record in seen.history.records.values()],
        seen.profile.status.target,
    )
    if target and target.revision != record.id and target.revision in seen.history.records:
        return max(min(numbers) - 1, 0)
    return max(numbers, default=0) + 1


def recovered_record(seen: Observed, candidate: RenderedSpec) -> RevisionRecord | None:
    """Return the rebuilt revision, or None if the spec no longer renders to the revision that runs."""
    record, others = candidate.record, seen.history.records.values()
    if seen.deployment is None or not seen.sets_of(record.id):
        return None
    is_deployed = record.id == seen.deployed_revision
    return record._replace(
        replicas=seen.deployment.replicas or record.replicas,
        accepted=_place_for(record, seen),
        admitted=max((revision_record.admitted for revision_record in others), default=0) + 1 if is_deployed else 0,
        rolled_out=max((revision_record.rolled_out for revision_record in others), default=0) + 1,
        state=RolloutState(manager="schedop", change="restored"),
    )
