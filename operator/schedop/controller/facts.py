"""What profiles depend on but the operator may not watch: the cluster's version, CRDs and ServiceAccounts."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from schedop.api import names
from schedop.api.values import Object, dig, list_at
from schedop.controller.client import ApiError, Client
from schedop.schedulers.base import ApiResource, Rival
from schedop.schedulers.release import Release

POLL_SECONDS = 5
_Digest = Callable[[Object | None], Any]
log = logging.getLogger(__name__)


class Facts:
    """Each is fetched once for all profiles and then polled. A change wakes the profiles that asked."""

    def __init__(self, client: Client, wake: Callable[[str], None]) -> None:
        self._client, self._wake = client, wake
        self._known: dict[str, tuple[Any, _Digest]] = {}
        self._readers: dict[str, set[str]] = {}

    async def cluster(self, profile: str) -> Release:
        text = await self._get(profile, "/version", lambda found: dig(found, "gitVersion"))
        release = Release.parse(str(text))
        if release is None:
            raise ApiError(0, {"message": f"cannot read the cluster's version, {text}"})
        return release

    async def serves(self, profile: str, resource: ApiResource) -> bool:
        path = f"/apis/{resource.group}/{resource.version}"
        plurals = await self._get(profile, path, lambda found: {each["name"] for each in list_at(found, "resources")})
        return resource.plural in plurals

    async def has_account(self, profile: str, account: str) -> bool:
        path = f"/api/v1/namespaces/{names.SCHEDULER_NAMESPACE}/serviceaccounts/{quote(account, safe='')}"
        return bool(await self._get(profile, path, bool))

    async def rival(self, profile: str, rival: Rival) -> str | None:
        def digest(found: Object | None) -> dict[str, str]:
            return {dig(each, *rival.field) or "": each["metadata"]["name"] for each in list_at(found, "items")}

        by_value: dict[str, str] = await self._get(profile, "/apis/" + "/".join(rival.resource), digest)
        return by_value.get(rival.value)

    def forget(self, profile: str) -> None:
        for readers in self._readers.values():
            readers.discard(profile)

    async def _get(self, profile: str, path: str, digest: _Digest) -> Any:
        self._readers.setdefault(path, set()).add(profile)
        if path not in self._known:
            self._known[path] = digest(await self._client.find(path)), digest
        return self._known[path][0]

    async def poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for path, (value, digest) in list(self._known.items()):
                if not self._readers[path]:
                    del self._known[path], self._readers[path]
                    continue
                try:
                    self._known[path] = digest(await self._client.find(path)), digest
                except ApiError as failure:
                    log.warning("cannot read %s: %s", path, failure)
                if self._known[path][0] != value:
                    for profile in self._readers[path]:
                        self._wake(profile)
