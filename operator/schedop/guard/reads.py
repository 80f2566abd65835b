"""Reads a Pod, or a node with its Pods, from the API server's cache and in bounded memory."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import islice
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from schedop.api import names
from schedop.gojson.values import map_at
from schedop.guard.conflicts import NodeState
from schedop.guard.pods import GuardedPod
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.oversized import LARGEST_WHOLE_OBJECT, parse_page
from schedop.pods.admission import sizes_offered_by
from schedop.pods.outline import PodOutline
from schedop.pods.phase import has_ended
from schedop.state import kinds

_LARGEST_NODE, _MOST_PODS, _PODS_AT_ONCE = 2**20, 500, 32
# A burst of bindings needs many reads at once. To bound the memory, few of those reads may be large.
_USUAL_LIST_BYTES, _USUAL_LISTS_AT_ONCE = 2**20, 24
_LARGE_LIST_BYTES, _LARGE_LISTS_AT_ONCE = 8 * 2**20, 2
_READ_SECONDS = 2
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
T = TypeVar("T")


class TooLargeError(Exception):
    """A node or its Pods are larger than the guard reads."""


class SharedRead(Generic[T]):
    """The latest result of one read, which all checks share."""

    def __init__(self, read: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._read, self.started_at = read, 0.0
        self._task: asyncio.Task[T] | None = None

    async def since(self, moment: float) -> T:
        """Return the result of a read that began at that moment or later."""
        if self._task is None or self.started_at < moment:
            self.started_at = loop_time()
            self._task = asyncio.create_task(self._read_in_time())
            # Every check that waits for the read may have run out of time, and asyncio would log an unread failure.
            self._task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._task)

    async def _read_in_time(self) -> T:
        async with asyncio.timeout(_READ_SECONDS):
            return await self._read()


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pods = asyncio.Semaphore(_PODS_AT_ONCE)
        self._usual_lists = asyncio.Semaphore(_USUAL_LISTS_AT_ONCE)
        self._large_lists = asyncio.Semaphore(_LARGE_LISTS_AT_ONCE)

    async def pod(self, namespace: str, name: str) -> GuardedPod | None:
        """Return a Pod, or None if it is gone, has finished or is too large."""
        path = kinds.ANY_POD._replace(namespace=quote(namespace, safe="")).path(quote(name, safe=""))
        try:
            async with self._pods:
                content = await self._client.read_at_most(LARGEST_WHOLE_OBJECT, path, resourceVersion="0")
        except ApiError as failure:
            if failure.code != 404:
                raise
            return None
        found = msgspec.json.decode(content) if content else None
        return GuardedPod.of(found) if found and not has_ended(found) else None

    async def node(self, name: str) -> NodeState:
        try:
            async with self._usual_lists:
                return await self._node(name, _USUAL_LIST_BYTES)
        except TooLargeError:
            async with self._large_lists:
                return await self._node(name, _LARGE_LIST_BYTES)

    async def _node(self, name: str, most_bytes: int) -> NodeState:
        on_the_node = f"spec.nodeName={name},{_UNFINISHED}"
        node, listed = await asyncio.gather(
            self._client.read_at_most(_LARGEST_NODE, kinds.NODE.path(quote(name, safe="")), resourceVersion="0"),
            self._client.read_at_most(most_bytes, kinds.ANY_POD.path(), resourceVersion="0", fieldSelector=on_the_node),
        )
        if node is None or listed is None:
            raise TooLargeError(name)
        pods = [GuardedPod.of(pod) for pod in islice(parse_page(listed, PodOutline)["items"], _MOST_PODS + 1)]
        if len(pods) > _MOST_PODS:
            raise TooLargeError(name)
        found = msgspec.json.decode(node)
        has_hostname = names.HOST_LABEL in map_at(found, "metadata", "labels")
        return NodeState(sizes_offered_by(map_at(found, "status", "allocatable")), has_hostname, pods)
