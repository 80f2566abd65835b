"""What profiles depend on but the operator may not watch: the cluster's version, its APIs, accounts and rights."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.schedulers.base import ApiResource, OtherOperator, Permission
from schedop.schedulers.release import Release, served_release

# The shortest pause between polls, used after a change, and the longest pause, used at rest.
_SOONEST_POLL, _LATEST_POLL = 5, 60
# While API servers of two minors take turns to answer, the lower one counts.
_RISE_AFTER_SECONDS = 600
_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass
class _PolledValue:
    value: Any
    fetch: Callable[[], Awaitable[Any]]
    # Checking a right takes a POST, so a right that is held is checked only at the longest pause.
    is_right: bool
    fetched: float = field(default_factory=loop_time)


class ClusterInfo:
    """Fetches each fact once for all profiles, and then polls it. A change wakes the profiles that asked."""

    def __init__(self, client: Client, wake: Callable[[str], None]) -> None:
        self._client, self._wake = client, wake
        self._known: dict[str, _PolledValue] = {}
        self._readers: dict[str, set[str]] = {}
        self._waiting: set[str] = set()
        self._last_change = loop_time()
        self._release: Release | None = None
        self._may_rise_at = 0.0

    async def cluster(self, profile: str) -> Release:
        return await self._get(profile, "/version", self._fetch_release)

    async def _fetch_release(self) -> Release:
        version = await self._client.find("/version") or {}
        release = served_release(version)
        if release is None:
            raise ApiError(0, {"message": f"cannot read the cluster's version, {version.get('gitVersion')}"})
        if self._release and release.minor < self._release.minor:
            self._may_rise_at = loop_time() + _RISE_AFTER_SECONDS
        if self._release is None or release.minor <= self._release.minor or loop_time() > self._may_rise_at:
            self._release = release
        return self._release

    async def api_groups(self, profile: str) -> frozenset[str]:
        return await self._read(profile, "/apis", lambda found: frozenset(g["name"] for g in list_at(found, "groups")))

    async def serves(self, profile: str, resource: ApiResource) -> bool:
        if not resource.version:
            return resource.group in await self.api_groups(profile)
        path = f"/apis/{resource.group}/{resource.version}"
        plurals = await self._read(
            profile, path, lambda found: {served["name"] for served in list_at(found, "resources")}
        )
        return resource.plural in plurals

    async def has_account(self, profile: str, account: str) -> bool:
        path = f"/api/v1/namespaces/{names.SCHEDULER_NAMESPACE}/serviceaccounts/{quote(account, safe='')}"
        return await self._read(profile, path, bool)

    async def allows(self, profile: str, account: str, right: Permission) -> bool:
        """Return whether the account has the right."""
        namespace = names.SCHEDULER_NAMESPACE
        review = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
            "resourceAttributes": right._asdict(),
        }

        async def fetch() -> bool:
            answer = await self._client.request("POST", _REVIEWS, {"spec": review})
            return bool(dig(answer.body, "status", "allowed"))

        return await self._get(profile, f"the right of {account} to {right}", fetch, is_right=True)

    async def run_by(self, profile: str, other: OtherOperator) -> str | None:
        """Return the name of the other operator's object that runs the same scheduler."""

        def digest(found: Object | None) -> dict[str, str]:
            return {dig(item, *other.field) or "": item["metadata"]["name"] for item in list_at(found, "items")}

        async def is_switched_on() -> bool:
            return dig(await self._client.find(other.settings_path), *other.switch) is not False

        holder = (await self._read(profile, "/apis/" + "/".join(other.resource), digest)).get(other.value)
        if holder is None:
            return None
        is_on = await self._get(profile, other.settings_path, is_switched_on)
        return holder if is_on else None

    def poll_soon(self) -> None:
        """Poll more often for a while. Call this when a change is likely, such as after an API server's restart."""
        self._last_change = loop_time()

    def await_change(self, profile: str) -> None:
        self._waiting.add(profile)

    def forget(self, profile: str) -> None:
        self._waiting.discard(profile)
        for readers in self._readers.values():
            readers.discard(profile)

    async def _read(self, profile: str, path: str, digest: Callable[[Object | None], T]) -> T:
        async def fetch() -> T:
            return digest(await self._client.find(path))

        return await self._get(profile, path, fetch)

    async def _get(self, profile: str, key: str, fetch: Callable[[], Awaitable[T]], *, is_right: bool = False) -> T:
        self._readers.setdefault(key, set()).add(profile)
        if key not in self._known:
            self._known[key] = _PolledValue(await fetch(), fetch, is_right)
        value: T = self._known[key].value
        return value

    async def poll(self) -> None:
        while True:
            await asyncio.sleep(_SOONEST_POLL)
            for key, polled in list(self._known.items()):
                if not self._readers[key]:
                    del self._known[key], self._readers[key]
                elif loop_time() - polled.fetched >= self._interval(key, polled):
                    await self._refresh(key, polled)

    def _interval(self, key: str, polled: _PolledValue) -> float:
        if polled.is_right and polled.value:
            return _LATEST_POLL
        if not self._waiting.isdisjoint(self._readers[key]):
            return 0
        return min((loop_time() - self._last_change) / 2, _LATEST_POLL)

    async def _refresh(self, key: str, polled: _PolledValue) -> None:
        before = polled.value
        try:
            polled.value, polled.fetched = await polled.fetch(), loop_time()
        except ApiError as failure:
            log.warning("cannot read %s: %s", key, failure)
        if polled.value != before:
            self.poll_soon()
            for profile in self._readers[key]:
                self._wake(profile)
