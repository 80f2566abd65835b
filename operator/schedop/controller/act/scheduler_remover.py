"""Removes the scheduler of a deleted profile, once its scheduler names are no longer in use."""

import logging
from collections.abc import Callable

from schedop.controller.act.name_usage import NameUsage
from schedop.controller.cache import Cache
from schedop.controller.decide.name_owners import NameOwners
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.kind import Kind
from schedop.state import kinds
from schedop.state.views import Child

# The webhook needs a moment to stop routing, and `kubectl replace --force` creates the profile again at once.
_GRACE_SECONDS = 3

log = logging.getLogger(__name__)


class SchedulerRemover:
    def __init__(
        self, client: Client, cache: Cache, owners: NameOwners, usage: NameUsage, wake: Callable[[str, float], None]
    ) -> None:
        self._client, self._cache, self._owners, self._usage, self._wake = client, cache, owners, usage, wake
        self._noticed_at: dict[str, float] = {}

    async def remove_if_unused(self, profile: str) -> None:
        children = self._cache.children_to_remove(profile)
        if not children:
            self.forget(profile)
            self._usage.forget(profile)
            return
        wait = self._noticed_at.setdefault(profile, loop_time()) + _GRACE_SECONDS - loop_time()
        if wait > 0:
            self._wake(profile, wait)
        elif not await self._is_in_use(profile) and await self._is_deleted(profile):
            for kind, child in children:
                await self._delete(profile, kind, child)

    def forget(self, profile: str) -> None:
        self._noticed_at.pop(profile, None)
        self._owners.outlasting.discard(profile)

    async def _is_in_use(self, profile: str) -> bool:
        needed = self._owners.without_successor(profile, self._cache.running_names(profile))
        is_in_use = any((await self._usage.users(profile, needed)).values())
        if is_in_use:
            self._owners.outlasting.add(profile)
        else:
            self._owners.outlasting.discard(profile)
        return is_in_use

    async def _is_deleted(self, profile: str) -> bool:
        """Ask the API server itself, because the cache may not show a profile that was just created again."""
        live = await self._client.find(kinds.PROFILE.path(profile))
        return live is None or "deletionTimestamp" in live["metadata"]

    async def _delete(self, profile: str, kind: Kind, child: Child) -> None:
        try:
            await self._client.request("DELETE", kind.path(child.meta.name), {"preconditions": {"uid": child.meta.uid}})
        except ApiError as failure:
            if failure.code not in (404, 409):
                raise
        self._cache.stores[kind].drop(child.meta.uid, child.meta.version)
        log.info("deleted %s %s", kind.name, child.meta.name, extra={"profile": profile})
