"""Reads from the cluster what `schedop status` shows."""

import time
from collections.abc import Collection, Iterator, Mapping

from schedop.api import names
from schedop.gojson.gotypes import timestamp
from schedop.kubeclient.client import ApiError, Client
from schedop.live.pending import PendingGroup, PendingGroups
from schedop.live.reading import get_profile
from schedop.live.status_output import (
    DeletedProfileOutput,
    Leader,
    NamingWorkload,
    OperatorOutput,
    PendingOutput,
    PodGroupOutput,
    ProfileOutput,
    RouteOutput,
    Running,
    RunningRevision,
    StatusOutput,
    Unknown,
    UnservedOutput,
)
from schedop.live.unrouted import unrouted_workloads
from schedop.live.workloads import workloads_naming
from schedop.problems.text import safe, secrets_in
from schedop.resources.revision import lease_of
from schedop.schedulers.base import served_names
from schedop.state import kinds, parsing
from schedop.state.views import Profile

_EXAMPLES = 3


async def overview(client: Client, name: str | None) -> StatusOutput:
    """Describe all profiles, or the profile that has `name` as its own name or as a scheduler name."""
    profiles, is_complete = await _read_profiles(client, name)
    chosen = _select(profiles, name)
    pending, operator = await _read_pending(client), await _read_operator(client)
    outlasting = await _read_outlasting(client, profiles) if is_complete else {}
    asked = {profile: served for profile, served in outlasting.items() if name in (None, profile, *served)}
    deleted = [await _describe_deleted(client, *entry) for entry in asked.items()]
    unserved = []
    if is_complete and isinstance(pending, PendingGroups):
        served = {profile.meta.name: _scheduler_names(profile) for profile in profiles} | outlasting
        unserved = list(_unserved(pending, served, chosen, name))
    if name and not (chosen or unserved or deleted):
        chosen = [parsing.profile(await get_profile(client, name))]  # Fails with the API server's own message.
    described = await _describe_all(client, chosen, profiles, pending, with_workloads=bool(name))
    _mark_as_stale(described, chosen, operator)
    return StatusOutput(profiles=described, unserved=unserved, deleted=deleted, operator=operator)


async def _describe_all(
    client: Client,
    chosen: list[Profile],
    profiles: list[Profile],
    pending: PendingGroups | Unknown,
    *,
    with_workloads: bool,
) -> list[ProfileOutput]:
    routes = await _read_routes(client, profiles) if any(profile.rule for profile in chosen) else {}
    described = [await _describe(client, profile, pending, routes) for profile in chosen]
    for output in described:
        output.workloads = await _read_workloads(client, output.scheduler_names) if with_workloads else None
    return described


def _mark_as_stale(described: list[ProfileOutput], profiles: list[Profile], operator: OperatorOutput | Unknown) -> None:
    if isinstance(operator, OperatorOutput) and not operator.running:
        for profile, output in zip(profiles, described, strict=True):
            output.ready, output.stale_since = False, operator.last_seen or _last_change(profile)


async def _read_operator(client: Client) -> OperatorOutput | Unknown:
    try:
        found = await client.find(kinds.OPERATOR_LEASE.path(names.OPERATOR_NAME))
    except ApiError as failure:
        return Unknown(error=str(failure))
    if found is None:
        return OperatorOutput(running=False, last_seen=None)
    lease = parsing.lease(found)
    return OperatorOutput(
        running=bool(lease.holder) and time.time() < lease.expires, last_seen=timestamp(lease.renewed)
    )


def _last_change(profile: Profile) -> str:
    return max(
        (condition.last_transition_time for condition in profile.status.conditions),
        default=timestamp(profile.meta.created),
    )


async def _read_outlasting(client: Client, profiles: list[Profile]) -> dict[str, list[str]]:
    """Return the scheduler names of each deleted profile whose Deployment still exists."""
    live = {profile.meta.name for profile in profiles if not profile.meta.is_deleting}
    try:
        deployments = [parsing.deployment(raw) async for raw in client.items(kinds.DEPLOYMENT)]
    except ApiError as failure:
        if failure.code != 403:  # The profiles' own rows report that the user may not read that namespace.
            raise
        return {}
    return {
        deployment.group: served_names(deployment.unique_names)
        for deployment in deployments
        if deployment.is_marked and deployment.group not in live
    }


async def _describe_deleted(client: Client, profile: str, served: list[str]) -> DeletedProfileOutput:
    workloads = await _read_workloads(client, served)
    return DeletedProfileOutput(
        name=profile, scheduler_names=served, workloads=workloads, command=names.removal_command(profile)
    )


async def _read_profiles(client: Client, name: str | None) -> tuple[list[Profile], bool]:
    """Return the profiles, and whether those are all of them. A role may let its user read only a named profile."""
    try:
        return [parsing.profile(raw) async for raw in client.items(kinds.PROFILE)], True
    except ApiError as failure:
        if not name or failure.code != 403:
            raise
        return [parsing.profile(await get_profile(client, name))], False


def _select(profiles: list[Profile], name: str | None) -> list[Profile]:
    if name is None:
        return profiles
    by_own_name = [profile for profile in profiles if profile.meta.name == name]
    return by_own_name or [profile for profile in profiles if name in _scheduler_names(profile)]


def _scheduler_names(profile: Profile) -> list[str]:
    return profile.status.served_names or served_names(profile.unique_names)


async def _read_pending(client: Client) -> PendingGroups | Unknown:
    pending = PendingGroups()
    try:
        async for pod in client.items(kinds.PENDING_POD.where(kinds.NOT_OF_THE_DEFAULT_SCHEDULER)):
            pending.add(pod)
    except ApiError as failure:
        return Unknown(error=str(failure))
    return pending


def _unserved(
    pending: PendingGroups, served: Mapping[str, list[str]], chosen: list[Profile], name: str | None
) -> Iterator[UnservedOutput]:
    """Yield the unserved Pods that the user asked about, or that were probably meant for a chosen profile."""
    shown = {scheduler_name for profile in chosen for scheduler_name in _scheduler_names(profile)}
    for group, likely_name in pending.unserved(served):
        if name in (None, group.scheduler_name) or likely_name in shown:
            yield UnservedOutput(**dict(_group_output(group)), likely_name=likely_name, pods=group.pods)


def _group_output(group: PendingGroup, secrets: Collection[str] = ()) -> PodGroupOutput:
    return PodGroupOutput(
        scheduler_name=group.scheduler_name,
        reason=group.reason,
        message=safe(group.message, secrets),
        count=len(group.pods),
        oldest_seconds=_seconds_since(group.oldest),
        newest_seconds=_seconds_since(group.newest),
        examples=group.pods[:_EXAMPLES],
    )


def _seconds_since(then: float) -> int:
    return max(int(time.time() - then), 0)


async def _read_workloads(client: Client, scheduler_names: list[str]) -> list[NamingWorkload] | Unknown:
    try:
        return await workloads_naming(client, scheduler_names)
    except ApiError as failure:
        return Unknown(error=str(failure))


async def _read_routes(client: Client, profiles: list[Profile]) -> Mapping[str, RouteOutput | Unknown]:
    rules = [rule for profile in profiles if (rule := profile.rule)]
    try:
        unrouted = await unrouted_workloads(client, rules)
    except ApiError as failure:
        return {rule.profile: Unknown(error=str(failure)) for rule in rules}
    return {name: RouteOutput(not_moved=workloads) for name, workloads in unrouted.items()}


async def _describe(
    client: Client, profile: Profile, pending: PendingGroups | Unknown, routes: Mapping[str, RouteOutput | Unknown]
) -> ProfileOutput:
    ready = profile.status.condition("Ready")
    running: Running | Unknown
    try:
        running = await _read_running(client, profile)
    except ApiError as failure:
        running = Unknown(error=str(failure))
    return ProfileOutput(
        name=profile.meta.name,
        ready=ready is not None and ready.status == "True",
        reason=ready.reason if ready else "New",
        observed=profile.is_observed,
        scheduler_names=_scheduler_names(profile),
        status=profile.status,
        running=running,
        pending=pending if isinstance(pending, Unknown) else _pending_for(profile, pending),
        route=routes.get(profile.meta.name),
    )


def _pending_for(profile: Profile, pending: PendingGroups) -> PendingOutput:
    secrets = secrets_in(profile.spec)
    groups = [_group_output(group, secrets) for group in pending.of(_scheduler_names(profile))]
    return PendingOutput(count=sum(group.count for group in groups), groups=groups)


async def _read_running(client: Client, profile: Profile) -> Running:
    """Read what runs from the Pods themselves, since a suspended profile's Deployment may be edited by hand."""
    own_pods = kinds.POD._replace(selector=f"{names.PROFILE_LABEL}={profile.meta.name}")
    pods = [parsing.pod(raw) async for raw in client.items(own_pods)]
    revisions = {pod.revision: served_names(pod.unique_names) for pod in pods if pod.is_ready}
    return Running(
        revisions=[RunningRevision(revision=key, scheduler_names=served) for key, served in revisions.items()],
        leader=await _read_leader(client, {name for pod in pods if (name := lease_of(pod.unique_names))}),
    )


async def _read_leader(client: Client, lease_names: set[str]) -> Leader | None:
    for name in sorted(lease_names):
        found = await client.find(kinds.LEASE.path(name))
        lease = parsing.lease(found) if found else None
        if lease and lease.holder and lease.renewed:
            is_expired = time.time() - lease.renewed > lease.duration
            return Leader(pod=lease.host, renewed_seconds_ago=_seconds_since(lease.renewed), expired=is_expired)
    return None
