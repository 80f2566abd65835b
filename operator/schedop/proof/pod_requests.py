"""Creates the objects of a trial or a canary, and watches them."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries

_WATCH_SECONDS = 90
# A refusal with these words ends by itself, without a change of any policy.
_TRANSIENT_REFUSALS = (
    "exceeded quota",
    "status unknown for quota",
    "being terminated",
    "error looking up service account",
)


class RefusedError(Exception):
    """The cluster does not take one of our Pods, or not as the Pod is."""

    @property
    def is_transient(self) -> bool:
        return any(words in str(self) for words in _TRANSIENT_REFUSALS)


class InterruptedTrialError(Exception):
    """A check could not be finished, for a reason that says nothing about the revision."""


async def create(client: Client, kind: Kind, body: Object, **query: str) -> Object:
    """Create an object, or raise RefusedError. A cancellation waits for the request, which could land after a sweep."""
    request = asyncio.create_task(client.request("POST", kind.path(), body, REQUEST_TIMEOUT, **query))
    try:
        return (await asyncio.shield(request)).body
    except ApiError as failure:
        if failure.is_refusal:
            raise RefusedError(str(failure)) from failure
        raise
    finally:
        await asyncio.wait([request])


async def wait_until(
    client: Client, kind: Kind, found: Object, holds: Callable[[Object], bool], seconds: float
) -> Object:
    """Watch an object until `holds` is true of it or the time runs out, and return the object's last state."""
    only = kind.only(found["metadata"]["name"])
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not holds(found):
                found = await with_retries(partial(_next_state, client, only, found))
    return found


async def read_pod(client: Client, path: str) -> Object:
    live = await client.find(path)
    if live is None:
        raise InterruptedTrialError(f"the Pod {path.rpartition('/')[2]} is gone")
    return live


async def _next_state(client: Client, only: Kind, found: Object) -> Object:
    try:
        async with client.watch(only, _WATCH_SECONDS, resourceVersion=found["metadata"]["resourceVersion"]) as events:
            async for event_type, changed in events:
                if event_type != "DELETED":
                    return changed
                break
    except ApiError as failure:
        if failure.code != 410:
            raise
    return await read_pod(client, only.path(found["metadata"]["name"]))
