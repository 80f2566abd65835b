"""Turns each object from the API server into a view as it enters the cache. `before` is its earlier view."""

from collections.abc import Callable
from typing import TypedDict

from schedop.api import names
from schedop.api.status import Status
from schedop.gojson.decoding import decode
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kubeclient.meta import Meta, condition
from schedop.pods.phase import has_ended
from schedop.problems.problem import ROOT
from schedop.resources.contents import budget_contents, config_map_contents, service_contents
from schedop.resources.objects import content_hash
from schedop.resources.revision import unique_names_in
from schedop.schedulers.base import UniqueName
from schedop.schedulers.validation import scheduler_named
from schedop.state.history import RevisionRecord, UnreadableRevisionError
from schedop.state.views import (
    Child,
    Container,
    ControllerRevision,
    Deployment,
    FailedPulls,
    Lease,
    Pod,
    PodCounts,
    Profile,
    ReplicaSet,
    SimpleChild,
    Termination,
)

_PULL_ERRORS, _PULL_BACK_OFF = ("ErrImagePull", "RegistryUnavailable"), "ImagePullBackOff"


class _ChildFields(TypedDict):
    meta: Meta
    group: str
    label: str | None
    is_managed: bool
    is_trial: bool
    is_marked: bool


class _TemplateFields(TypedDict):
    revision: str | None
    config_map: str | None
    unique_names: tuple[UniqueName, ...]


def profile(raw: Object, before: Profile | None = None) -> Profile:
    meta, spec = Meta.of(raw), map_at(raw, "spec")
    return Profile(
        meta=meta,
        spec=spec,
        status=decode(Status, raw.get("status"), ROOT)[0],
        is_suspended=bool(spec.get("suspend")),
        unique_names=scheduler_named(spec.get("scheduler")).unique_names(meta.name, spec),
        manager=_last_editor(raw),
        retry=content_hash(retry) if (retry := dig(raw, "metadata", "annotations", names.RETRY_ANNOTATION)) else "",
        is_for_adoption_proof=names.ADOPTION_PROOF_ANNOTATION in map_at(raw, "metadata", "annotations"),
    )


def _last_editor(raw: Object) -> str:
    entries = [field for field in list_at(raw, "metadata", "managedFields") if "f:spec" in map_at(field, "fieldsV1")]
    latest: Object = max(reversed(entries), key=lambda entry: entry.get("time") or "", default={})
    return str(latest.get("manager", ""))


def child(raw: Object) -> Child:
    return Child(**_child(raw))


def revision(raw: Object, before: ControllerRevision | None = None) -> ControllerRevision:
    try:
        record, fault = RevisionRecord.read(raw), ""
    except UnreadableRevisionError as failure:
        record, fault = None, str(failure)
    return ControllerRevision(
        **_child(raw), accepted=raw.get("revision", 0), unique_names=unique_names_in(raw), record=record, fault=fault
    )


def config_map(raw: Object, before: SimpleChild | None = None) -> SimpleChild:
    return SimpleChild(**_child(raw), contents=config_map_contents(raw), is_immutable=bool(raw.get("immutable")))


def service(raw: Object, before: SimpleChild | None = None) -> SimpleChild:
    return SimpleChild(**_child(raw), contents=service_contents(raw))


def budget(raw: Object, before: SimpleChild | None = None) -> SimpleChild:
    return SimpleChild(**_child(raw), contents=budget_contents(raw))


def deployment(raw: Object, before: Deployment | None = None) -> Deployment:
    template, generation = raw["spec"]["template"], raw["metadata"]["generation"]
    annotations = map_at(raw, "metadata", "annotations")
    return Deployment(
        **_child(raw),
        **_template(template),
        replicas=raw["spec"]["replicas"],
        pods=_counts(raw),
        contents=before.contents if before and before.meta.generation == generation else content_hash(raw["spec"]),
        is_observed=dig(raw, "status", "observedGeneration") == generation,
        has_drifted=annotations.get(names.GENERATION_ANNOTATION) != str(generation),
        is_making_room=names.MAKING_ROOM_ANNOTATION in annotations,
        restarted_at=dig(template, "metadata", "annotations", names.RESTARTED_ANNOTATION),
        overdue=_complaint(raw, "Progressing", "False"),
    )


def replica_set(raw: Object, before: ReplicaSet | None = None) -> ReplicaSet:
    return ReplicaSet(
        **_child(raw, for_updates=False),
        **_template(raw["spec"]["template"]),
        replicas=raw["spec"]["replicas"],
        pods=_counts(raw),
        refusal=_complaint(raw, "ReplicaFailure", "True"),
        spec=dig(raw, "metadata", "annotations", names.SPEC_ANNOTATION) or "",
    )


def pod(raw: Object, before: Pod | None = None) -> Pod:
    statuses = [*list_at(raw, "status", "initContainerStatuses"), *list_at(raw, "status", "containerStatuses")]
    pulls = {container.name: container.failed_pulls for container in before.containers} if before else {}
    fields, template = _child(raw, for_updates=False), _template(raw)
    if not fields["group"]:  # Someone has taken it out of its profile.
        template["unique_names"] = ()
    return Pod(
        **fields,
        **template,
        is_ready=condition(raw, "Ready").get("status") == "True" and "deletionTimestamp" not in raw["metadata"],
        has_ended=has_ended(raw),
        unscheduled=_complaint(raw, "PodScheduled", "False"),
        containers=tuple(_container(status, pulls.get(status["name"])) for status in statuses),
    )


def lease(raw: Object, before: Lease | None = None, clock: Callable[[], float] | None = None) -> Lease:
    """Parse a Lease. A watcher passes the previous version and its own clock, since the holder's clock may be off."""
    spec = map_at(raw, "spec")
    stated = spec.get("renewTime") or ""
    if before is None or clock is None:
        renewed = moment(stated)
    elif stated == before.renewed_by_holders_clock:
        renewed = before.renewed
    else:
        renewed = clock()
    return Lease(
        meta=Meta.of(raw, for_updates=True),
        holder=spec.get("holderIdentity") or "",
        duration=spec.get("leaseDurationSeconds") or 0,
        renewed=renewed,
        renewed_by_holders_clock=stated,
        acquired=moment(spec.get("acquireTime")),
        transitions=spec.get("leaseTransitions") or 0,
    )


def _child(raw: Object, *, for_updates: bool = True) -> _ChildFields:
    labels = map_at(raw, "metadata", "labels")
    owners = (
        reference["name"]
        for reference in list_at(raw, "metadata", "ownerReferences")
        if reference["kind"] == names.KIND
    )
    label, mark = labels.get(names.PROFILE_LABEL), dig(raw, "metadata", "annotations", names.CHILD_OF_ANNOTATION)
    return {
        "meta": Meta.of(raw, for_updates=for_updates),
        "group": next(owners, mark or label or labels.get(names.TRIAL_LABEL, "")),
        "label": label,
        "is_managed": labels.get("app.kubernetes.io/managed-by") == "schedop",
        "is_trial": names.TRIAL_LABEL in labels,
        "is_marked": bool(mark),
    }


def _template(template: Object) -> _TemplateFields:
    volumes = (volume for volume in list_at(template, "spec", "volumes") if volume["name"] == names.CONFIG_VOLUME)
    return {
        "revision": dig(template, "metadata", "labels", names.REVISION_LABEL),
        "config_map": dig(next(volumes, None), "configMap", "name"),
        "unique_names": unique_names_in(template),
    }


def _counts(raw: Object) -> PodCounts:
    status = map_at(raw, "status")
    return PodCounts(
        total=status.get("replicas", 0),
        updated=status.get("updatedReplicas", 0),
        ready=status.get("readyReplicas", 0),
        available=status.get("availableReplicas", 0),
    )


def _complaint(raw: Object, kind: str, bad_status: str) -> str:
    stated = condition(raw, kind)
    return f"{stated.get('reason')}: {stated.get('message')}" if stated.get("status") == bad_status else ""


def _container(status: Object, earlier: FailedPulls | None) -> Container:
    waiting = map_at(status, "state", "waiting")
    reason, message = waiting.get("reason", ""), waiting.get("message") or status.get("image", "")
    ended = map_at(status, "state", "terminated") or map_at(status, "lastState", "terminated")
    return Container(
        name=status["name"],
        is_ready=bool(status.get("ready")),
        waiting_reason=reason,
        waiting_message=message,
        last_exit=_exit(ended) if ended else None,
        failed_pulls=_failed_pulls(reason, message, earlier),
    )


def _exit(ended: Object) -> Termination:
    at = moment(ended.get("finishedAt"))
    return Termination(ended.get("exitCode", 0), ended.get("reason", ""), ended.get("message", ""), at)


def _failed_pulls(reason: str, message: str, earlier: FailedPulls | None) -> FailedPulls | None:
    if reason not in (*_PULL_ERRORS, _PULL_BACK_OFF):
        return None
    cause, is_backing_off = f"{reason}: {message}", reason == _PULL_BACK_OFF
    if earlier is None:
        return FailedPulls(1, cause, is_backing_off)
    if earlier.is_backing_off and not is_backing_off:
        return FailedPulls(earlier.times + 1, cause, is_backing_off)
    return earlier._replace(is_backing_off=is_backing_off)
