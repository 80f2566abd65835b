"""A profile's revisions: what became of each, and how to go back to one."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from schedop.api import names
from schedop.api.profile import BESIDE_REVISIONS, Workload
from schedop.api.route import Route
from schedop.api.status import Reason, Status
from schedop.gojson.gotypes import timestamp
from schedop.gojson.output import JsonOutput
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.errors import InputError
from schedop.resources.merge import merged
from schedop.state.history import History, RevisionRecord
from schedop.state.rollout_state import Phase
from schedop.state.views import Profile

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# A label, an annotation or a field manager that each tool leaves on what it owns.
_GITOPS_MARKS = names.GITOPS_MANAGERS | {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}
_NOT_ACCEPTED = (Reason.INVALID_SPEC, Reason.MISSING_DEPENDENCY, Reason.SCHEDULER_NAME_CONFLICT)


class RouteEntry(JsonOutput):
    """A line of `schedop history` about the route."""

    revision: str
    time: str
    manager: str
    outcome: str = "RouteChanged"
    change: str


class RouteToRestore(NamedTuple):
    # None stands for no route.
    route: Object | None


class HistoryEntry(JsonOutput):
    """A line of `schedop history` about a revision."""

    number: int
    revision: str
    time: str
    manager: str
    outcome: str
    proof: str
    change: str
    cause: str


def entries(history: History, status: Status, created: dict[str, float]) -> Iterator[HistoryEntry]:
    """Describe each stored revision.

    `created` has the creation time of each revision's object. The first release stored no other time.
    """
    for record in history.records.values():
        state = record.state
        yield HistoryEntry(
            number=record.accepted,
            revision=record.id,
            time=timestamp(state.accepted_at or created[record.id]),
            manager=state.manager,
            outcome=outcome(history, status, record),
            proof="" if state.phase is Phase.PROVING else str(state.proof),
            change=state.change,
            cause=state.cause,
        )


def route_entries(history: History) -> list[RouteEntry]:
    return [
        RouteEntry(revision=change.revision, time=timestamp(change.at), manager=change.manager, change=change.change)
        for change in (history.route_log.changes if history.route_log else ())
    ]


def route_to_restore(history: History, profile: Profile) -> RouteToRestore | None:
    """Return the route from before the latest edit, if that edit changed only the route."""
    log, target, in_force = history.route_log, history.target, profile.status.route
    if log and log.changes[-1].generation == profile.meta.generation:
        return RouteToRestore(log.previous) if log.changes[-1].is_alone else None
    # The log lacks an edit that is invalid, or that the operator has not seen yet.
    is_in_force = profile.is_observed and not profile.status.error_count
    if is_in_force or target is None or spec_of(target, history, profile.spec) != profile.spec:
        return None
    route = in_force.as_written() if in_force else None
    return None if _with_percent(route) == _with_percent(profile.spec.get("route")) else RouteToRestore(route)


def _with_percent(route: Object | None) -> Object | None:
    return {"percent": Route().percent} | route if isinstance(route, dict) else route


def with_route(spec: Object, route: Object | None) -> Object:
    others = {key: value for key, value in spec.items() if key != "route"}
    return others if route is None else others | {"route": route}


def outcome(history: History, status: Status, record: RevisionRecord) -> str:
    phase, ready = record.state.phase, status.condition("Ready")
    if phase in (Phase.PROOF_FAILED, Phase.ROLLED_BACK):
        return str(phase)
    if record is history.current and phase is Phase.ADMITTED:
        return "Current"
    if record is history.target and ready and ready.reason == Reason.ROLLOUT_FAILED:
        return str(Reason.ROLLOUT_FAILED)
    if record is history.desired or record is history.target:
        return str(Reason.ROLLING_OUT if phase is Phase.ADMITTED else phase)
    return "Superseded" if record.rolled_out else "Abandoned"


def numbered(history: History, number: int) -> RevisionRecord:
    found = next((record for record in history.records.values() if record.accepted == number), None)
    if found is None:
        stored = ", ".join(str(record.accepted) for record in history.records.values()) or "none"
        raise InputError(f"there is no revision {number}; the stored revisions are {stored}")
    return found


def last_good(history: History, status: Status) -> RevisionRecord:
    """Return the latest revision that was rolled out without a fault, other than the revision in the present spec."""
    ready = status.condition("Ready")
    asked = None if ready and ready.reason in _NOT_ACCEPTED else history.target
    good = [
        revision_record
        for revision_record in history.records.values()
        if revision_record.rolled_out and revision_record.state.phase is Phase.ADMITTED
    ]
    found = max(
        (revision_record for revision_record in good if revision_record is not asked),
        key=lambda record: record.rolled_out,
        default=None,
    )
    if found is None:
        raise InputError("no earlier revision that worked is stored; `schedop history` lists those that are")
    return found


def spec_of(record: RevisionRecord, history: History, live_spec: Object) -> Object:
    spec = record.revision.spec | {key: value for key, value in live_spec.items() if key in BESIDE_REVISIONS}
    if record.replicas != (dig(spec, "workload", "replicas") or Workload().replicas):
        spec = merged(spec, {"workload": {"replicas": record.replicas}})
    if is_left_behind(record, history):
        spec["version"] = record.choice.release
    return spec


def is_left_behind(record: RevisionRecord, history: History) -> bool:
    """Return whether the revision followed an older minor of the cluster, so that only a `version` restores it."""
    latest = history.target.choice if history.target else record.choice
    return not record.choice.wanted and record.choice.cluster_minor != latest.cluster_minor


def document(name: str, spec: Object) -> Object:
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": name}, "spec": spec}


def gitops_owner(profile: Object) -> str | None:
    metadata = profile["metadata"]
    managers = (entry.get("manager") for entry in list_at(metadata, "managedFields"))
    marks = (*map_at(metadata, "labels"), *map_at(metadata, "annotations"), *managers)
    return next((_GITOPS_MARKS[mark] for mark in marks if mark in _GITOPS_MARKS), None)


def replacing_spec(profile: Object, spec: Object) -> list[Object]:
    """Return a JSON patch that replaces the spec, and that fails if someone has edited the profile meanwhile."""
    metadata = profile["metadata"]
    patch = [{"op": "test", "path": f"/metadata/{key}", "value": metadata[key]} for key in ("uid", "generation")]
    patch.append({"op": "add", "path": "/spec", "value": spec})
    try:
        applied = json.loads(map_at(metadata, "annotations")[_LAST_APPLIED]) | {"spec": spec}
    except (KeyError, TypeError, ValueError):
        return patch
    # Without this, the next `kubectl apply` would leave the fields that only this spec has.
    path = f"/metadata/annotations/{_LAST_APPLIED.replace('/', '~1')}"
    return [*patch, {"op": "add", "path": path, "value": json.dumps(applied, separators=(",", ":"))}]
