"""Reads a snapshot from a cluster, with paged lists and no other request."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable

from schedop.api import names
from schedop.api.status import Reason
from schedop.gojson.values import Object, dig
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.live import timeline
from schedop.live.reading import read_profile
from schedop.schedulers.release import served_release
from schedop.snapshot.events import NOT_ROUTINE
from schedop.snapshot.kinds import EVENT, KINDS, NODE, POD, POD_METRICS, WITHOUT_NAMESPACE
from schedop.snapshot.objects import Node
from schedop.snapshot.refusals import workloads_that_lack_pods
from schedop.snapshot.snapshot import Snapshot, check_size
from schedop.state import kinds, parsing

# kubectl uses the same page size.
_PAGE_SIZE = "500"


async def capture(client: Client, *, with_use: bool = True, about: Collection[str] = ()) -> Snapshot:
    """Read every kind that the user may list and that the cluster serves. Nodes and Pods are a must.

    If the question is only `about` some namespaces, the Events of other namespaces are not read.
    """
    snapshot = await _new_snapshot(client)
    wanted = (kind for kind in KINDS.values() if kind is not EVENT and (with_use or kind is not POD_METRICS))
    await _together([*(_add_all(client, kind.resource, snapshot) for kind in wanted), _add_profiles(client, snapshot)])
    return await _with_events(client, snapshot, about)


async def capture_namespace(client: Client, namespace: str) -> Snapshot:
    """Read one namespace, and whatever the user may list of the kinds without a namespace, even if not the nodes."""
    snapshot = await _new_snapshot(client)
    snapshot.only_namespace = namespace
    wanted = (
        kind.resource._replace(namespace=None if name in WITHOUT_NAMESPACE else namespace)
        for name, kind in KINDS.items()
        if kind not in (EVENT, POD_METRICS)
    )
    await _together([*(_add_all(client, kind, snapshot) for kind in wanted), _add_profiles(client, snapshot)])
    return await _with_events(client, snapshot, [namespace])


async def _new_snapshot(client: Client) -> Snapshot:
    release = served_release(await client.find("/version") or {})
    return Snapshot(release, is_whole=True, default_namespace=client.namespace)


async def _together(reads: Iterable[Awaitable[None]]) -> None:
    for outcome in await asyncio.gather(*reads, return_exceptions=True):
        if outcome:
            raise outcome


async def _with_events(client: Client, snapshot: Snapshot, about: Collection[str]) -> Snapshot:
    """Add the Events of the namespaces that need them. To filter, the API server reads all Events of a namespace."""
    pending = (pod for pod in snapshot.of(POD) if dig(pod, "status", "phase") == "Pending")
    namespaces = {pod["metadata"]["namespace"] for pod in pending}
    namespaces |= {key.partition("/")[0] for key in workloads_that_lack_pods(snapshot)}
    wanted = [
        EVENT.resource._replace(namespace=namespace).where(NOT_ROUTINE)
        for namespace in sorted(namespaces)
        if namespace in about or not about
    ]
    if wanted and any(Node.of(raw).faults for raw in snapshot.of(NODE)):
        wanted.append(EVENT.resource._replace(namespace="default").where("involvedObject.kind=Node,type=Warning"))
    await _together(_add_all(client, kind, snapshot) for kind in wanted)
    snapshot.objects[EVENT.name] = dict(sorted(snapshot.objects.get(EVENT.name, {}).items()))
    snapshot.objects = {name: snapshot.objects[name] for name in KINDS if name in snapshot.objects}
    snapshot.forbidden = sorted(set(snapshot.forbidden))
    return snapshot


async def _add_all(client: Client, kind: Kind, snapshot: Snapshot) -> None:
    try:
        async for page in client.pages(kind, limit=_PAGE_SIZE):
            check_size(kind.name, len(page["items"]) + (dig(page, "metadata", "remainingItemCount") or 0))
            for item in page["items"]:
                snapshot.add(kind.name, item)
    except ApiError as failure:
        is_a_must = kind.name == POD.name or (kind.name == NODE.name and not snapshot.only_namespace)
        # The metrics come from an add-on, which may be down in a cluster that is otherwise well.
        if (failure.code not in (403, 404) and kind.name != POD_METRICS.name) or is_a_must:
            raise
        if failure.code == 403:
            snapshot.forbidden.append(kind.name)
    else:
        snapshot.objects.setdefault(kind.name, {})


async def _add_profiles(client: Client, snapshot: Snapshot) -> None:
    try:
        listed = [raw async for raw in client.items(kinds.PROFILE)]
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
