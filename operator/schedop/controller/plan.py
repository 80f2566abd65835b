"""The writes that bring a profile's children to where they should be. None at rest."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from schedop.api import names
from schedop.api.values import Object, dig, map_at
from schedop.controller import kinds
from schedop.controller.history import Record
from schedop.controller.kinds import Kind
from schedop.controller.observed import GENERATION_ANNOTATION, Observed, count, is_leaving, owner_of, revision_of
from schedop.controller.rollout import MAKING_ROOM_ANNOTATION, Step, next_step
from schedop.resources.merge import merged
from schedop.resources.objects import disruption_budget

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_SPENT_SETS_KEPT = 2
_RECENT_REVISIONS_KEPT = 3


class Change(NamedTuple):
    method: str
    kind: Kind
    body: Object
    # The name of a ConfigMap that must exist first.
    needs: str | None = None
    # What to write if the server refuses this.
    otherwise: "Change | None" = None

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])


def plan_history(seen: Observed, wanted: Record | None) -> Iterator[Change]:
    """Records a finished rollout and a newly accepted spec. Children follow from the history alone."""
    history = seen.history
    records = dict(history.records)
    deployed = records.get(seen.deployed_revision or "")
    if deployed and deployed is not history.current and seen.is_finished:
        records[deployed.id] = history.promoting(deployed)
    if wanted:
        accepted = history.accepting(wanted)
        records[wanted.id] = accepted._replace(rolled_out=records.get(wanted.id, accepted).rolled_out)
    for record in records.values():
        live = seen.children[kinds.REVISION].get(f"{names.child_name(seen.name)}-{record.id}")
        if live is None or record != history.records.get(record.id) or not _is_claimed(seen, live):
            yield _write(seen, kinds.REVISION, record.as_object(seen.name, dig(live, "data")), live)


def plan_children(seen: Observed) -> Iterator[Change]:
    target, current = seen.history.target, seen.history.current
    if target is None:
        return
    step = next_step(seen, target)
    running = {revision_of(each) for each in seen.active_sets} | {seen.deployed_revision, step.record.id}
    needed = [r for r in seen.history.records.values() if r is target or r is current or r.id in running]

    for config_map in {record.revision.config_map_name: record.revision.config_map for record in needed}.values():
        yield from _config_map(seen, config_map)
    if change := _deployment(seen, step):
        # If a policy now forbids the old revision, insisting on it would block the edit that complies.
        can_skip = target.id not in (step.record.id, seen.deployed_revision)
        yield change._replace(otherwise=_deployment(seen, Step(target, step.replicas)) if can_skip else None)
    yield from (Change("DELETE", kinds.REPLICA_SET, each) for each in step.discard)
    yield from _in_step(seen, kinds.SERVICE, (current or target).revision.service)
    if step.replicas > 1:
        yield from _in_step(seen, kinds.BUDGET, disruption_budget(seen.name))
    else:
        yield from _deletions(seen, kinds.BUDGET, set())

    if change or not seen.is_noticed:
        # The Deployment controller may yet make a ReplicaSet from a recent template. Waiting for it to catch up
        # would let steady edits pile up without end.
        needed += list(seen.history.records.values())[-_RECENT_REVISIONS_KEPT:]
    yield from _pruning(seen, needed)


def _pruning(seen: Observed, kept: list[Record]) -> Iterator[Change]:
    yield from _deletions(seen, kinds.REVISION, {f"{names.child_name(seen.name)}-{record.id}" for record in kept})
    yield from _spent_replica_sets(seen, {record.id for record in kept})
    mounted = {dig(each, "configMap") for each in (seen.deployment, *seen.replica_sets, *seen.pods)}
    yield from _deletions(seen, kinds.CONFIG_MAP, mounted | {record.revision.config_map_name for record in kept})


def _spent_replica_sets(seen: Observed, needed: set[str]) -> Iterator[Change]:
    """The Deployment controller trims its history only after a rollout that finished. Failed ones would pile up."""
    spent = [
        each
        for each in seen.own_sets
        if not each["spec"]["replicas"] and not count(each, "replicas") and revision_of(each) not in needed
    ]
    yield from (Change("DELETE", kinds.REPLICA_SET, each) for each in spent[:-_SPENT_SETS_KEPT])


def _config_map(seen: Observed, wanted: Object) -> Iterator[Change]:
    live = seen.children[kinds.CONFIG_MAP].get(wanted["metadata"]["name"])
    if live and live.get("data") != wanted["data"] and live.get("immutable") and not is_leaving(live):
        yield Change("DELETE", kinds.CONFIG_MAP, live)
        live = None
    if live is None or live.get("data") != wanted["data"] or not live.get("immutable") or not _is_claimed(seen, live):
        yield _write(seen, kinds.CONFIG_MAP, wanted, live)


def _deployment(seen: Observed, step: Step) -> Change | None:
    live = seen.deployment
    if live:
        was_making_room = dig(live, "metadata", "annotations", MAKING_ROOM_ANNOTATION) is not None
        state = seen.deployed_revision, live["spec"]["replicas"], was_making_room
        is_as_wanted = state == (step.record.id, step.replicas, step.is_making_room)
        if is_leaving(live) or (is_as_wanted and not seen.has_drifted and _is_claimed(seen, live)):
            return None
    # Changing an annotation raises a Deployment's generation too, so we know the one that this write will give it.
    annotations = {GENERATION_ANNOTATION: str((dig(live, "metadata", "generation") or 0) + 1)}
    restart = {"annotations": {_RESTARTED_AT: dig(live, "spec", "template", "metadata", "annotations", _RESTARTED_AT)}}
    extras = {"metadata": {"annotations": annotations}, "spec": {"template": {"metadata": restart}}}
    change = _write(seen, kinds.DEPLOYMENT, merged(step.record.revision.scaled(step.replicas), extras), live)
    change.body["metadata"]["annotations"].pop(MAKING_ROOM_ANNOTATION, None)
    if step.is_making_room:
        change.body["metadata"]["annotations"][MAKING_ROOM_ANNOTATION] = "true"
    return change._replace(needs=step.record.revision.config_map_name)


def _in_step(seen: Observed, kind: Kind, wanted: Object) -> Iterator[Change]:
    live = seen.children[kind].get(wanted["metadata"]["name"])
    is_right = (
        live and _covers(live["spec"], wanted["spec"]) and live["spec"].get("selector") == wanted["spec"]["selector"]
    )
    if not (live and is_right and _is_claimed(seen, live)):
        yield _write(seen, kind, wanted, live)


def _covers(live: Any, wanted: Any) -> bool:
    """Whether `live` is `wanted` plus the server's defaults."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(_covers(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_covers, live, wanted))
    return bool(live == wanted)


def _deletions(seen: Observed, kind: Kind, keep: set[str]) -> Iterator[Change]:
    for name, live in seen.children[kind].items():
        # An orphan is pruned only if it has the form of ours, since anyone can copy a label.
        is_ours = owner_of(live) or dig(live, "metadata", "labels", "app.kubernetes.io/managed-by") == "schedop"
        if name not in keep and is_ours and name.startswith(names.child_name(seen.name)) and not is_leaving(live):
            yield Change("DELETE", kind, live)


def _is_claimed(seen: Observed, live: Object) -> bool:
    return owner_of(live) is not None and dig(live, "metadata", "labels", names.PROFILE_LABEL) == seen.name


def _write(seen: Observed, kind: Kind, wanted: Object, live: Object | None) -> Change:
    """A POST cannot take over a stranger's object, as an apply would. A PUT removes what we no longer want."""
    metadata = merged(map_at(live, "metadata"), wanted["metadata"])
    owner = {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "name": seen.name,
        "uid": seen.profile["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    metadata["ownerReferences"] = [*(r for r in metadata.get("ownerReferences", []) if r["uid"] != owner["uid"]), owner]
    return Change("PUT" if live else "POST", kind, wanted | {"metadata": metadata})
