"""Reads a snapshot from a cluster, with paged lists and no other request."""

from collections.abc import AsyncIterator

from schedop.api import names
from schedop.api.status import Reason
from schedop.gojson.values import Object, dig
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.live import timeline
from schedop.live.reading import read_profile
from schedop.problems.output import warn
from schedop.schedulers.release import served_release
from schedop.simulation.cluster.fields import SCHEMAS
from schedop.simulation.cluster.snapshot import LIMITS, Snapshot, check_size
from schedop.state import kinds, parsing


async def capture(client: Client) -> Snapshot:
    snapshot = Snapshot(served_release(await client.find("/version") or {}))
    for name, (kind, _) in SCHEMAS.items():
        try:
            async for found in _all(client, kind):
                snapshot.add(name, found)
            snapshot.objects.setdefault(name, {})
        except ApiError as failure:
            if failure.code != 403 or name in LIMITS:
                raise
            warn(f"note: going on without {kind.plural}: {failure}")
    await _add_profiles(client, snapshot)
    return snapshot


async def _all(client: Client, kind: Kind) -> AsyncIterator[Object]:
    async for page in client.pages(kind):
        check_size(kind.name, len(page["items"]) + (dig(page, "metadata", "remainingItemCount") or 0))
        for item in page["items"]:
            yield item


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
