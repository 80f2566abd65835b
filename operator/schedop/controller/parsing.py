"""The cache's door: each object from the API server becomes a view here, once. `before` is its earlier view."""

import time
from typing import TypedDict

from schedop.api import names
from schedop.api.status import Status
from schedop.controller.decide.views import (
    Child,
    Container,
    Counts,
    Deployment,
    Exit,
    FailedPulls,
    Lease,
    PlainChild,
    Pod,
    Profile,
    ReplicaSet,
    StoredRevision,
)
from schedop.gojson.decoding import decode
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kube.meta import Meta, condition
from schedop.problems.problem import ROOT
from schedop.resources.contents import budget_contents, config_map_contents, service_contents
from schedop.resources.history import Record, UnreadableRevisionError
from schedop.resources.objects import content_hash
from schedop.resources.revision import claims_in
from schedop.schedulers.base import Claim
from schedop.schedulers.judge import scheduler_named

_PULL_ERRORS, _PULL_BACK_OFF = ("ErrImagePull", "RegistryUnavailable"), "ImagePullBackOff"


class _ChildFields(TypedDict):
    meta: Meta
    group: str
    label: str | None
    is_managed: bool
    is_trial: bool


class _TemplateFields(TypedDict):
    revision: str | None
    config_map: str | None
    claims: tuple[Claim, ...]


def profile(found: Object, before: Profile | None = None) -> Profile:
    meta, spec = Meta.of(found), map_at(found, "spec")
    return Profile(
        meta=meta,
        spec=spec,
        status=decode(Status, found.get("status"), ROOT)[0],
        is_suspended=bool(spec.get("suspend")),
        claims=scheduler_named(spec.get("scheduler")).claims(meta.name, spec),
        manager=_last_editor(found),
        retry=content_hash(retry) if (retry := dig(found, "metadata", "annotations", names.RETRY_ANNOTATION)) else "",
    )


def _last_editor(found: Object) -> str:
    entries = [each for each in list_at(found, "metadata", "managedFields") if "f:spec" in map_at(each, "fieldsV1")]
    latest: Object = max(reversed(entries), key=lambda entry: entry.get("time") or "", default={})
    return str(latest.get("manager", ""))


def child(found: Object) -> Child:
    return Child(**_child(found))


def revision(found: Object, before: StoredRevision | None = None) -> StoredRevision:
    try:
        record, fault = Record.read(found), ""
    except UnreadableRevisionError as failure:
        record, fault = None, str(failure)
    return StoredRevision(
        **_child(found), accepted=found.get("revision", 0), claims=claims_in(found), record=record, fault=fault
    )


def config_map(found: Object, before: PlainChild | None = None) -> PlainChild:
    return PlainChild(**_child(found), contents=config_map_contents(found), is_immutable=bool(found.get("immutable")))


def service(found: Object, before: PlainChild | None = None) -> PlainChild:
    return PlainChild(**_child(found), contents=service_contents(found))


def budget(found: Object, before: PlainChild | None = None) -> PlainChild:
    return PlainChild(**_child(found), contents=budget_contents(found))


def deployment(found: Object, before: Deployment | None = None) -> Deployment:
    template, generation = found["spec"]["template"], found["metadata"]["generation"]
    annotations = map_at(found, "metadata", "annotations")
    return Deployment(
        **_child(found),
        **_template(template),
        replicas=found["spec"]["replicas"],
        pods=_counts(found),
        contents=before.contents if before and before.meta.generation == generation else content_hash(found["spec"]),
        is_observed=dig(found, "status", "observedGeneration") == generation,
        has_drifted=annotations.get(names.GENERATION_ANNOTATION) != str(generation),
        is_making_room=names.MAKING_ROOM_ANNOTATION in annotations,
        restarted_at=dig(template, "metadata", "annotations", names.RESTARTED_ANNOTATION),
        overdue=_complaint(found, "Progressing", "False"),
    )


def replica_set(found: Object, before: ReplicaSet | None = None) -> ReplicaSet:
    return ReplicaSet(
        **_child(found, for_updates=False),
        **_template(found["spec"]["template"]),
        replicas=found["spec"]["replicas"],
        pods=_counts(found),
        refusal=_complaint(found, "ReplicaFailure", "True"),
        spec=dig(found, "metadata", "annotations", names.SPEC_ANNOTATION) or "",
    )


def pod(found: Object, before: Pod | None = None) -> Pod:
    statuses = [*list_at(found, "status", "initContainerStatuses"), *list_at(found, "status", "containerStatuses")]
    pulls = {container.name: container.failed_pulls for container in before.containers} if before else {}
    fields, template = _child(found, for_updates=False), _template(found)
    if not fields["group"]:  # Someone has taken it out of its profile.
        template["claims"] = ()
    return Pod(
        **fields,
        **template,
        is_ready=condition(found, "Ready").get("status") == "True" and "deletionTimestamp" not in found["metadata"],
        has_ended=dig(found, "status", "phase") in ("Failed", "Succeeded"),
        unscheduled=_complaint(found, "PodScheduled", "False"),
        containers=tuple(_container(status, pulls.get(status["name"])) for status in statuses),
    )


def lease(found: Object, before: Lease | None = None) -> Lease:
    spec = map_at(found, "spec")
    stated = spec.get("renewTime") or ""
    if before is None:
        renewed = moment(stated)
    elif stated == before.renewed_by_holders_clock:
        renewed = before.renewed
    else:
        renewed = time.time()
    return Lease(
        meta=Meta.of(found, for_updates=True),
        holder=spec.get("holderIdentity") or "",
        duration=spec.get("leaseDurationSeconds") or 0,
        renewed=renewed,
        renewed_by_holders_clock=stated,
        acquired=moment(spec.get("acquireTime")),
        transitions=spec.get("leaseTransitions") or 0,
    )


def _child(found: Object, *, for_updates: bool = True) -> _ChildFields:
    labels = map_at(found, "metadata", "labels")
    owners = (each["name"] for each in list_at(found, "metadata", "ownerReferences") if each["kind"] == names.KIND)
    label = labels.get(names.PROFILE_LABEL)
    return {
        "meta": Meta.of(found, for_updates=for_updates),
        "group": next(owners, label or labels.get(names.TRIAL_LABEL, "")),
        "label": label,
        "is_managed": labels.get("app.kubernetes.io/managed-by") == "schedop",
        "is_trial": names.TRIAL_LABEL in labels,
    }


def _template(template: Object) -> _TemplateFields:
    volumes = (each for each in list_at(template, "spec", "volumes") if each["name"] == names.CONFIG_VOLUME)
    return {
        "revision": dig(template, "metadata", "labels", names.REVISION_LABEL),
        "config_map": dig(next(volumes, None), "configMap", "name"),
        "claims": claims_in(template),
    }


def _counts(found: Object) -> Counts:
    status = map_at(found, "status")
    return Counts(
        total=status.get("replicas", 0),
        updated=status.get("updatedReplicas", 0),
        ready=status.get("readyReplicas", 0),
        available=status.get("availableReplicas", 0),
    )


def _complaint(found: Object, kind: str, bad_status: str) -> str:
    stated = condition(found, kind)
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


def _exit(ended: Object) -> Exit:
    at = moment(ended.get("finishedAt"))
    return Exit(ended.get("exitCode", 0), ended.get("reason", ""), ended.get("message", ""), at)


def _failed_pulls(reason: str, message: str, earlier: FailedPulls | None) -> FailedPulls | None:
    if reason not in (*_PULL_ERRORS, _PULL_BACK_OFF):
        return None
    cause, is_backing_off = f"{reason}: {message}", reason == _PULL_BACK_OFF
    if earlier is None:
        return FailedPulls(1, cause, is_backing_off)
    if earlier.is_backing_off and not is_backing_off:
        return FailedPulls(earlier.times + 1, cause, is_backing_off)
    return earlier._replace(is_backing_off=is_backing_off)
