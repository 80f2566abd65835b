"""Plans the writes that bring a profile's children to their wanted state. At rest, there are no writes."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

from schedop.api import names
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.rollout import Move, Step
from schedop.gojson.values import Object
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import Meta
from schedop.resources.contents import budget_contents
from schedop.resources.objects import disruption_budget
from schedop.state import kinds
from schedop.state.history import History, RevisionRecord
from schedop.state.rollout_state import Phase
from schedop.state.views import Child, SimpleChild

_OLD_REPLICA_SETS_KEPT = 2
_RECENT_REVISIONS_KEPT = 3
# An object's annotations may have 256 KiB in all.
_LARGEST_SPARE_SPEC = 100_000
DELETED = ""
C = TypeVar("C", bound=Child)


class Verb(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class Change(NamedTuple):
    verb: Verb
    kind: Kind
    name: str
    live: Meta | None = None
    # The object as the operator wants it, without the metadata that others have added.
    body: Object = {}
    # The value None removes an annotation.
    annotations: Mapping[str, str | None] = {}
    # The name of a ConfigMap that must exist first.
    needs: str | None = None
    # What to write if the server refuses this.
    otherwise: "Change | None" = None
    # If this change repairs someone else's edit: the hash of the contents that they left, or DELETED.
    undoes: str | None = None


def plan_history(seen: Observed, history: History) -> Iterator[Change]:
    """Yield the writes that store `history`.

    A rolled-back revision is written first, because the rest of the rollback follows from that write.
    """
    if seen.unreadable:
        return
    lost = {record.id for record in seen.lost}
    for record in sorted(history.records.values(), key=lambda record: record.state.phase is not Phase.ROLLED_BACK):
        name = _revision_name(seen, record)
        live = _named(seen.revisions, name)
        if live and live.record is None:  # Its data cannot be changed.
            yield _deletion(kinds.REVISION, live)
            live = None
        if live is None or live.record != record or not live.is_adopted:
            change = _write(kinds.REVISION, name, record.as_object(seen.name), live)
            yield change._replace(undoes=DELETED if record.id in lost else None)


def plan_children(seen: Observed, desired: RevisionRecord, step: Step) -> Iterator[Change]:
    """Yield the writes that carry out one step of a rollout, repair the other children, and prune what is unused."""
    records, current = list(seen.history.records.values()), seen.history.current
    in_use = seen.in_use | {step.record.id, desired.id}
    needed = [record for record in records if record is current or record.id in in_use]

    for record in {record.info.config_map: record for record in needed}.values():
        yield from _config_map(seen, record)
    deployment = _deployment_with_alternative(seen, desired, step)
    if deployment:
        yield deployment
    for replica_set in step.discard:
        yield _deletion(kinds.REPLICA_SET, replica_set)
    yield from _service(seen, current or desired)
    yield from _budget(seen, step.replicas)

    if deployment or not (seen.deployment and seen.deployment.is_observed):
        # The Deployment controller may yet make a ReplicaSet from a recent template. Waiting for it to catch up
        # would let steady edits pile up without end.
        needed += [record for record in records[-_RECENT_REVISIONS_KEPT:] if not record.is_retired]
    yield from _retiring(seen, needed)
    yield from _pruning(seen, needed)


def _deployment_with_alternative(seen: Observed, desired: RevisionRecord, step: Step) -> Change | None:
    """Plan the Deployment's write. A step back to an old revision gets the desired revision as its alternative.

    If a policy now forbids the old revision, insisting on the step back would block the edit that complies.
    """
    deployment = _deployment(seen, step)
    if deployment is None or desired.id in (step.record.id, seen.deployed_revision):
        return deployment
    return deployment._replace(otherwise=_deployment(seen, Step(Move.REPLACE, desired, step.replicas)))


def _config_map(seen: Observed, record: RevisionRecord) -> Iterator[Change]:
    name = record.info.config_map
    live = _named(seen.config_maps, name)
    undoes = live.contents if live else _deleted_if(record is seen.history.current)
    is_right = live is not None and live.contents == record.info.config_map_contents
    if live and not is_right and live.is_immutable and not live.meta.is_deleting:
        yield _deletion(kinds.CONFIG_MAP, live)
        live = None
    if not (live and is_right and live.is_immutable and live.is_adopted):
        yield _write(kinds.CONFIG_MAP, name, record.revision.config_map, live)._replace(undoes=undoes)


def _deployment(seen: Observed, step: Step) -> Change | None:
    live = seen.deployment
    if live:
        wanted = step.record.id, step.replicas, step.is_making_room
        is_as_wanted = (live.revision, live.replicas, live.is_making_room) == wanted
        if live.meta.is_deleting or (is_as_wanted and live.is_adopted and not live.has_drifted):
            return None
    # A changed annotation also raises a Deployment's generation, so the generation after this write is known
    # beforehand.
    spec = json.dumps(step.record.revision.spec, separators=(",", ":"))
    annotations = {
        names.SPEC_ANNOTATION: spec if len(spec) <= _LARGEST_SPARE_SPEC else None,
        names.GENERATION_ANNOTATION: str(live.meta.generation + 1 if live else 1),
        names.MAKING_ROOM_ANNOTATION: "true" if step.is_making_room else None,
    }
    body = step.record.revision.scaled(step.replicas, live.restarted_at if live else None)
    change = _write(kinds.DEPLOYMENT, names.child_name(seen.name), body, live)
    undoes = (live.contents if live.has_drifted else None) if live else _deleted_if(seen.history.current)
    return change._replace(annotations=annotations, needs=step.record.info.config_map, undoes=undoes)


def _service(seen: Observed, record: RevisionRecord) -> Iterator[Change]:
    name = names.child_name(seen.name)
    live = _named(seen.services, name)
    if not _is_in_place(live, record.info.service_contents):
        undoes = live.contents if live else _deleted_if(seen.history.current)
        yield _write(kinds.SERVICE, name, record.revision.service, live)._replace(undoes=undoes)


def _budget(seen: Observed, replicas: int) -> Iterator[Change]:
    name, wanted = names.child_name(seen.name), disruption_budget(seen.name)
    live = _named(seen.budgets, name)
    # The Cluster Autoscaler drains no node whose Pods have an unmet budget, even if those Pods never started.
    if replicas <= 1 or not (seen.history.current or seen.has_ready_pod):
        yield from _deletions(seen, kinds.BUDGET, seen.budgets, keep=())
    elif not _is_in_place(live, budget_contents(wanted)):
        # The budget is first created in the reconcile that first reports a current revision, or earlier.
        had_one = seen.profile.status.current and seen.deployment and seen.deployment.replicas > 1
        yield _write(kinds.BUDGET, name, wanted, live)._replace(undoes=live.contents if live else _deleted_if(had_one))


def _deleted_if(was_there: object) -> str | None:
    return DELETED if was_there else None


def _retiring(seen: Observed, needed: list[RevisionRecord]) -> Iterator[Change]:
    """Retire the revisions that are not needed, so that they hold no name, and delete those beyond the limit."""
    history = seen.history
    active = {record.id for record in (*needed, history.target) if record}
    kept = active | {record.id for record in history.essential}
    for record in reversed(history.records.values()):
        if history.target and len(kept) < history.target.policy.history_limit:
            kept.add(record.id)
        live = _named(seen.revisions, _revision_name(seen, record))
        if live and record.id in kept - active and not record.is_retired:
            yield _write(kinds.REVISION, live.meta.name, record._replace(is_retired=True).as_object(seen.name), live)
    names_kept = {_revision_name(seen, history.records[revision_id]) for revision_id in kept}
    yield from _deletions(seen, kinds.REVISION, seen.revisions, names_kept)


def _pruning(seen: Observed, kept: list[RevisionRecord]) -> Iterator[Change]:
    # The Deployment controller trims its history only after a rollout that finished. Failed ones would pile up.
    ids = {record.id for record in kept}
    spent = [
        replica_set
        for replica_set in seen.own_sets
        if not (replica_set.replicas or replica_set.pods.total or replica_set.revision in ids)
    ]
    yield from (_deletion(kinds.REPLICA_SET, replica_set) for replica_set in spent[:-_OLD_REPLICA_SETS_KEPT])

    mounted = {child.config_map for child in (seen.deployment, *seen.replica_sets, *seen.pods) if child}
    wanted = {record.info.config_map for record in kept}
    yield from _deletions(seen, kinds.CONFIG_MAP, seen.config_maps, mounted | wanted)


def _deletions(seen: Observed, kind: Kind, children: Sequence[Child], keep: Collection[str | None]) -> Iterator[Change]:
    for live in children:
        # Anyone can copy a label, so an object without an owner is pruned only if it also looks like one of our
        # children.
        is_ours = (live.meta.owner or live.is_managed) and live.meta.name.startswith(names.child_name(seen.name))
        if is_ours and live.meta.name not in keep and not live.meta.is_deleting:
            yield _deletion(kind, live)


def _revision_name(seen: Observed, record: RevisionRecord) -> str:
    return f"{names.child_name(seen.name)}-{record.id}"


def _named(children: Sequence[C], name: str) -> C | None:
    return next((child for child in children if child.meta.name == name), None)


def _is_in_place(live: SimpleChild | None, contents: str) -> bool:
    return live is not None and live.contents == contents and live.is_adopted


def _write(kind: Kind, name: str, body: Object, live: Child | None) -> Change:
    """Plan a create or an update. Server-side apply is not used, because it would take over a stranger's object."""
    if live:
        return Change(Verb.UPDATE, kind, name, live.meta, body)
    return Change(Verb.CREATE, kind, name, None, body)


def _deletion(kind: Kind, live: Child) -> Change:
    return Change(Verb.DELETE, kind, live.meta.name, live.meta)
