"""What `schedop status` knows, as its JSON."""

import time

from schedop.api import names
from schedop.controller import parsing
from schedop.controller.decide.views import Profile
from schedop.gojson.values import Object
from schedop.kube.client import ApiError, Client
from schedop.live.pending import Pending
from schedop.live.reading import get_profile
from schedop.live.stragglers import stragglers
from schedop.problems.text import safe, secrets_in
from schedop.resources import kinds
from schedop.resources.revision import lease_of
from schedop.resources.routes import Rule
from schedop.schedulers.base import served_names


async def overview(client: Client, name: str | None) -> Object:
    """`name` is that of a profile, or a scheduler name."""
    profiles, is_complete = await _profiles(client, name)
    served = {each.meta.name: _names_of(each) for each in profiles}
    chosen = [each for each in profiles if name in (None, each.meta.name)]
    chosen = chosen or [each for each in profiles if name in served[each.meta.name]]
    pending, failure = await _pending(client)
    shown = {scheduler_name for each in chosen for scheduler_name in served[each.meta.name]}
    unserved = [
        {"schedulerName": asked, "likelyName": likely, **group.as_json(time.time()), "pods": group.pods}
        for asked, group, likely in pending.unserved(served)
        if is_complete and (name in (None, asked) or likely in shown)
    ]
    if name and not chosen and not unserved:
        chosen = [parsing.profile(await get_profile(client, name))]  # For the server's own words.
    described = [await _described(client, each, _waiting(each, pending, failure)) for each in chosen]
    if any(each.rule for each in chosen):
        await _add_routes(client, described, [rule for each in profiles if (rule := each.rule)])
    return {"profiles": described, "unserved": unserved}


async def _add_routes(client: Client, described: list[Object], rules: list[Rule]) -> None:
    try:
        routes: dict[str, Object] = {
            name: {"notMoved": each} for name, each in (await stragglers(client, rules)).items()
        }
    except ApiError as failure:
        routes = {rule.profile: {"error": str(failure)} for rule in rules}
    for profile in described:
        profile["route"] = routes.get(profile["name"])


async def _profiles(client: Client, name: str | None) -> tuple[list[Profile], bool]:
    try:
        return [parsing.profile(each) async for each in client.items(kinds.PROFILE)], True
    except ApiError as failure:
        if not (name and failure.code == 403):  # A role may allow just the one.
            raise
        return [parsing.profile(await get_profile(client, name))], False


async def _pending(client: Client) -> tuple[Pending, str | None]:
    pending = Pending()
    try:
        async for pod in client.items(kinds.WAITING_POD.where("spec.schedulerName!=default-scheduler")):
            pending.add(pod)
    except ApiError as failure:
        return Pending(), str(failure)
    return pending, None


def _names_of(profile: Profile) -> list[str]:
    return profile.status.served_names or served_names(profile.claims)


def _waiting(profile: Profile, pending: Pending, failure: str | None) -> Object:
    if failure:
        return {"error": failure}
    secrets, groups = secrets_in(profile.spec), []
    for name, group in pending.of(_names_of(profile)):
        groups.append({"schedulerName": name, **group.as_json(time.time()), "message": safe(group.message, secrets)})
    return {"count": sum(each["count"] for each in groups), "groups": groups}


async def _described(client: Client, profile: Profile, pending: Object) -> Object:
    ready = profile.status.condition("Ready")
    try:
        running = await _running(client, profile)
    except ApiError as failure:
        running = {"error": str(failure)}
    return {
        "name": profile.meta.name,
        "ready": ready is not None and ready.status == "True",
        "reason": ready.reason if ready else "New",
        "observed": profile.is_observed,
        "schedulerNames": _names_of(profile),
        "status": profile.status.render(),
        "running": running,
        "pending": pending,
        "route": None,
    }


async def _running(client: Client, profile: Profile) -> Object:
    """By the Pods themselves, since a hand edit of a suspended profile's Deployment stays."""
    own = kinds.POD._replace(selector=f"{names.PROFILE_LABEL}={profile.meta.name}")
    pods = [parsing.pod(each) async for each in client.items(own)]
    revisions = {pod.revision: served_names(pod.claims) for pod in pods if pod.is_ready}
    leases = [await client.find(kinds.LEASE.path(name)) for name in {lease_of(pod.claims) for pod in pods} if name]
    lease = next((parsing.lease(each) for each in leases if each), None)
    leader = None
    if lease and lease.holder and lease.renewed:
        since = max(time.time() - lease.renewed, 0)
        leader = {"pod": lease.host, "renewedSecondsAgo": int(since), "expired": since > lease.duration}
    return {
        "revisions": [{"revision": key, "schedulerNames": each} for key, each in revisions.items()],
        "leader": leader,
    }
