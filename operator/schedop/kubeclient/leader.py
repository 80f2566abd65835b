"""Takes and holds a Lease. The client library's election can give two leaders when a connection hangs."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from schedop.gojson.values import Object, map_at
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.election import DEADLINE, Election
from schedop.kubeclient.kind import Kind

_RENEW_SECONDS = DEADLINE / 2
_RETRY_SECONDS = 1
_REQUEST_SECONDS = 3
_WATCH_SECONDS = 300
log = logging.getLogger(__name__)


class Leadership:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self._client, self._name, self._election = client, name, Election(identity)
        self._leases = Kind("Lease", "coordination.k8s.io", "v1", "leases", namespace)
        self._path = self._leases.path(name)
        # The answer to our last write, so that the next renewal needs no read.
        self._written: Object | None = None

    def is_held(self) -> bool:
        return self._seconds_left() > 0

    async def acquire(self) -> None:
        while not await self._attempt(_REQUEST_SECONDS * 2):
            await asyncio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(ApiError, TimeoutError):  # The next attempt reports a lasting failure.
                await self._watch_until_open()

    async def try_to_acquire(self, patience: float) -> None:
        """Take the Lease, or raise TimeoutError. Unlike `acquire`, this raises ApiError if the server refuses."""
        async with asyncio.timeout(patience):
            while not await self._take_or_renew():
                await asyncio.sleep(_RETRY_SECONDS)

    async def hold(self) -> None:
        """Renew the Lease, and return once the Lease is lost."""
        pause = _RENEW_SECONDS
        while self.is_held():
            await asyncio.sleep(min(pause, self._seconds_left()))
            is_renewed = self.is_held() and await self._attempt(min(_REQUEST_SECONDS, self._seconds_left()))
            pause = _RENEW_SECONDS if is_renewed else _RETRY_SECONDS

    async def release(self) -> None:
        if not self.is_held():
            return
        self._election.resign()
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                lease = await self._client.find(self._path)  # A renewal may have been under way.
                if lease and lease["spec"].get("holderIdentity") == self._election.identity:
                    lease["spec"]["holderIdentity"] = ""
                    await self._client.request("PUT", self._path, lease)
        except (ApiError, TimeoutError) as failure:
            log.warning("cannot release the Lease: %s", str(failure) or "timed out")

    def _seconds_left(self) -> float:
        return self._election.held_until - time.monotonic()

    async def _watch_until_open(self) -> None:
        """Watch the Lease until it is free or has expired. A watch costs a standby almost no requests."""
        election, loop = self._election, asyncio.get_running_loop()
        async with (
            asyncio.timeout(election.seconds_until_open(time.monotonic())) as expiry,
            self._client.watch(self._leases, _WATCH_SECONDS, fieldSelector=f"metadata.name={self._name}") as events,
        ):
            async for event_type, lease in events:
                election.see({} if event_type == "DELETED" else map_at(lease, "spec"), time.monotonic())
                expiry.reschedule(loop.time() + election.seconds_until_open(time.monotonic()))

    async def _attempt(self, timeout: float) -> bool:
        try:
            async with asyncio.timeout(timeout):
                return await self._take_or_renew()
        except (ApiError, TimeoutError) as failure:
            log.warning("cannot take or renew the Lease: %s", str(failure) or "timed out")
            return False

    async def _take_or_renew(self) -> bool:
        started, lease = time.monotonic(), self._written
        self._written = None
        lease = lease or await self._client.find(self._path)
        self._election.see(map_at(lease, "spec"), time.monotonic())
        if self._election.seconds_until_open(time.monotonic()):
            return False
        try:
            self._written = await self._write(lease)
        except ApiError as failure:
            if failure.code != 409:
                raise
            return False  # Another candidate wrote first, which is usual when two replicas start together.
        self._election.win(started)
        return True

    async def _write(self, lease: Object | None) -> Object:
        spec = self._election.bid(datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"))
        if lease:
            return (await self._client.request("PUT", self._path, lease | {"spec": spec})).body
        new = {"metadata": {"name": self._name}, "spec": spec}
        return (await self._client.request("POST", self._leases.path(), new)).body
