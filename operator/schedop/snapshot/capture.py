"""Reads a snapshot from a cluster, with paged lists and no other request."""

import asyncio

from schedop.api import names
from schedop.api.status import Reason
from schedop.gojson.values import Object, dig
from schedop.kubeclient.client import ApiError, Client
from schedop.live import timeline
from schedop.live.reading import read_profile
from schedop.schedulers.release import served_release
from schedop.snapshot.kinds import KINDS, POD_METRICS
from schedop.snapshot.snapshot import LIMITS, Snapshot, check_size
from schedop.state import kinds, parsing

# As kubectl.
_PAGE_SIZE = "500"


async def capture(client: Client, *, with_use: bool = True) -> Snapshot:
    """Read every kind that the user may list and that the cluster serves. Nodes and Pods are a must."""
    snapshot = Snapshot(served_release(await client.find("/version") or {}), is_whole=True)
    snapshot.default_namespace = client.namespace
    wanted = (name for name in KINDS if with_use or name != POD_METRICS.name)
    reads = [*(_add_all(client, name, snapshot) for name in wanted), _add_profiles(client, snapshot)]
    for outcome in await asyncio.gather(*reads, return_exceptions=True):
        if outcome:
            raise outcome
    snapshot.objects = {name: snapshot.objects[name] for name in KINDS if name in snapshot.objects}
    return snapshot


async def _add_all(client: Client, name: str, snapshot: Snapshot) -> None:
    try:
        async for page in client.pages(KINDS[name].resource, limit=_PAGE_SIZE):
            check_size(name, len(page["items"]) + (dig(page, "metadata", "remainingItemCount") or 0))
            for item in page["items"]:
                snapshot.add(name, item)
    except ApiError as failure:
        # The metrics come from an add-on, which may be down in a cluster that is otherwise well.
        if (failure.code not in (403, 404) and name != POD_METRICS.name) or name in LIMITS:
            raise
        if failure.code == 403:
            snapshot.forbidden.append(name)
    else:
        snapshot.objects.setdefault(name, {})


async def _add_profiles(client: Client, snapshot: Snapshot) -> None:
    try:
        listed = [each async for each in client.items(kinds.PROFILE)]
    except ApiError as failure:
        if failure.code not in (403, 404):
            raise
        snapshot.profiles = [] if failure.code == 404 else None
        return
    snapshot.profiles = []
    for found in listed:
        snapshot.add(names.KIND, found | {"spec": await _running_spec(client, found)})


async def _running_spec(client: Client, found: Object) -> Object:
    view = parsing.profile(found)
    ready = view.status.condition("Ready")
    if ready and ready.reason == Reason.ROLLED_OUT:
        return view.spec
    try:
        history = (await read_profile(client, view.meta.name)).history
    except ApiError:
        return view.spec
    route = {"route": view.status.route.model_dump(by_alias=True, exclude={"to"})} if view.status.route else {}
    return timeline.spec_of(history.desired, history, route) if history.desired else view.spec
