"""Keeps a store up to date, by a list and then by watches."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from typing import Protocol

from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import version_of

# The server no longer has, or does not have yet, the version to watch from.
_NEEDS_A_LIST = (410, 504)
_SHORTEST_ROUND = 1.0
_WITHOUT_THE_API_SECONDS = 30
log = logging.getLogger(__name__)


class Sink(Protocol):
    kind: Kind

    def put(self, raw: Object) -> None: ...

    def holds(self, raw: Object) -> bool: ...

    def apply(self, event_type: str, raw: Object) -> None: ...

    def keep_only(self, uids: set[str], listed_at: int) -> None: ...


class Informer:
    def __init__(self, client: Client, store: Sink, timeout: int, on_outage: Callable[[], None]) -> None:
        self._client, self.store, self._timeout, self._on_outage = client, store, timeout, on_outage
        self.synced = asyncio.Event()
        self._watch_started: float | None = None
        self._version: int | None = None
        self._is_failing = False

    @property
    def is_stalled(self) -> bool:
        """Return whether the watch hangs.

        The server ends each watch after the timeout, so a live watch keeps restarting.
        """
        return self._watch_started is not None and time.monotonic() - self._watch_started > 2.5 * self._timeout

    async def run(self) -> None:
        self._note_watch()
        while True:
            began = time.monotonic()
            try:
                await self._follow()
            except ApiError as failure:
                await self._recover_from(failure)
            await asyncio.sleep(began + _SHORTEST_ROUND * random.uniform(1, 1.25) - time.monotonic())

    async def _recover_from(self, failure: ApiError) -> None:
        self._note_failure(failure)
        await asyncio.sleep(failure.retry_after or 0)

    async def _follow(self) -> None:
        if self._version is None:
            self._version = await self._list()
        start = {"resourceVersion": str(self._version), "allowWatchBookmarks": "true"}
        async with self._client.watch(self.store.kind, self._timeout, **start) as events:
            self._note_watch()
            async for event_type, raw in events:
                self._version = version_of(raw)
                if event_type != "BOOKMARK":
                    self.store.apply(event_type, raw)

    async def _list(self) -> int:
        uids, listed_at = set(), 0
        async for page in self._client.pages(self.store.kind):
            listed_at = version_of(page)
            for item in page["items"]:
                self.store.put(item)
                if self.store.holds(item):
                    uids.add(item["metadata"]["uid"])
        self.store.keep_only(uids, listed_at)
        self.synced.set()
        return listed_at

    def _note_watch(self) -> None:
        self._watch_started, self._is_failing = time.monotonic(), False

    def _note_failure(self, failure: ApiError) -> None:
        if failure.code in _NEEDS_A_LIST:
            self._version = None
        elif not self._is_failing:
            log.warning("cannot watch %s, and will keep trying: %s", self.store.kind.plural, failure)
            self._is_failing = True
        self._on_outage()


class OptionalInformer(Informer):
    """Follows a kind that the cluster may not serve. Until the cluster serves the kind, the store is empty."""

    async def _recover_from(self, failure: ApiError) -> None:
        if failure.code != 404:
            await super()._recover_from(failure)
            return
        self._version = None
        self.synced.set()
        self._note_watch()
        await asyncio.sleep(_WITHOUT_THE_API_SECONDS)
