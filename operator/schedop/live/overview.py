"""Reads from the cluster what `schedop status` shows."""

import time
from collections.abc import Collection, Iterator, Mapping

from schedop.api import names
from schedop.kubeclient.client import ApiError, Client
from schedop.live.pending import PendingGroup, PendingGroups
from schedop.live.reading import get_profile
from schedop.live.status_output import (
    Leader,
    NamingWorkload,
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
    pending = await _read_pending(client)
    unserved = []
    if is_complete and isinstance(pending, PendingGroups):
        unserved = list(_unserved(pending, profiles, chosen, name))
    if name and not chosen and not unserved:
        chosen = [parsing.profile(await get_profile(client, name))]  # Fails with the API server's own message.
    routes = await _read_routes(client, profiles) if any(each.rule for each in chosen) else {}
    described = [await _describe(client, each, pending, routes) for each in chosen]
    for each in described if name else ():
        each.workloads = await _read_workloads(client, each.scheduler_names)
    return StatusOutput(profiles=described, unserved=unserved)


async def _read_profiles(client: Client, name: str | None) -> tuple[list[Profile], bool]:
    """Return the profiles, and whether those are all of them. A role may let its user read only a named profile."""
    try:
        return [parsing.profile(each) async for each in client.items(kinds.PROFILE)], True
    except ApiError as failure:
        if not name or failure.code != 403:
            raise
        return [parsing.profile(await get_profile(client, name))], False


def _select(profiles: list[Profile], name: str | None) -> list[Profile]:
    if name is None:
        return profiles
    by_own_name = [each for each in profiles if each.meta.name == name]
    return by_own_name or [each for each in profiles if name in _scheduler_names(each)]


def _scheduler_names(profile: Profile) -> list[str]:
    return profile.status.served_names or served_names(profile.claims)


async def _read_pending(client: Client) -> PendingGroups | Unknown:
    pending = PendingGroups()
    try:
        async for pod in client.items(kinds.PENDING_POD.where(kinds.NOT_OF_THE_DEFAULT_SCHEDULER)):
            pending.add(pod)
    except ApiError as failure:
        return Unknown(error=str(failure))
    return pending


def _unserved(
    pending: PendingGroups, profiles: list[Profile], chosen: list[Profile], name: str | None
) -> Iterator[UnservedOutput]:
    """Yield the unserved Pods that the user asked about, or that were probably meant for a chosen profile."""
    shown = {scheduler_name for each in chosen for scheduler_name in _scheduler_names(each)}
    for group, likely_name in pending.unserved({each.meta.name: _scheduler_names(each) for each in profiles}):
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
    rules = [rule for each in profiles if (rule := each.rule)]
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
    pods = [parsing.pod(each) async for each in client.items(own_pods)]
    revisions = {pod.revision: served_names(pod.claims) for pod in pods if pod.is_ready}
    return Running(
        revisions=[RunningRevision(revision=key, scheduler_names=served) for key, served in revisions.items()],
        leader=await _read_leader(client, {name for pod in pods if (name := lease_of(pod.claims))}),
    )


async def _read_leader(client: Client, lease_names: set[str]) -> Leader | None:
    for name in sorted(lease_names):
        found = await client.find(kinds.LEASE.path(name))
        lease = parsing.lease(found) if found else None
        if lease and lease.holder and lease.renewed:
            is_expired = time.time() - lease.renewed > lease.duration
            return Leader(pod=lease.host, renewed_seconds_ago=_seconds_since(lease.renewed), expired=is_expired)
    return None
