"""Creates the Pods that a check needs, and waits for their answers."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries
from schedop.proof.probes import Answer, answer_to, harmful_rewrite
from schedop.state import kinds

_WATCH_SECONDS = 90
# The API server's words for refusals that end without anyone changing a policy.
_PASSING_REFUSALS = (
    "exceeded quota",
    "status unknown for quota",
    "being terminated",
    "error looking up service account",
)
T = TypeVar("T")


class RefusedError(Exception):
    """The cluster does not take one of our Pods, or not as the Pod is."""

    @property
    def is_transient(self) -> bool:
        return any(words in str(self) for words in _PASSING_REFUSALS)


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


async def dry_run(client: Client, body: Object) -> None:
    """Raise RefusedError if a policy denies or rewrites a probe. A probe that lost its gate would really be bound."""
    _require_unchanged(body, await with_retries(partial(create, client, kinds.PROBE, body, dryRun="All")))


async def send_probe(client: Client, body: Object, patience: float) -> Answer | None:
    """Create a probe or a canary, wait for the scheduler's answer, and delete the Pod again."""
    await dry_run(client, body)
    created = await with_retries(partial(create, client, kinds.PROBE, body))
    path = kinds.PROBE.path(created["metadata"]["name"])
    try:
        _require_unchanged(body, created)
    except RefusedError:
        await _delete(client, path)
        raise
    answer = await wait_for(client, kinds.PROBE, created, answer_to, patience)
    if answer is None:  # Our watch may have hung.
        answer = answer_to(await _read(client, path))
    await _delete(client, path)
    return answer


async def wait_for(
    client: Client, kind: Kind, found: Object, read: Callable[[Object], T | None], patience: float | None
) -> T | None:
    """Watch an object until `read` returns something, and return that. Return None when `patience` runs out."""
    only = kind.only(found["metadata"]["name"])
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while (result := read(found)) is None:
                found = await with_retries(partial(_next_state, client, only, found))
            return result
    return None


def _require_unchanged(sent: Object, admitted: Object) -> None:
    if harm := harmful_rewrite(sent, admitted):
        raise RefusedError(f"an admission policy rewrote the probe: it {harm}")


async def _delete(client: Client, path: str) -> None:
    with contextlib.suppress(ApiError):  # The sweep will get the Pod.
        await client.request("DELETE", path)


async def _read(client: Client, path: str) -> Object:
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
    return await _read(client, only.path(found["metadata"]["name"]))
