"""Watches the Pods that wait. Their events are many, so none wakes a profile; a slow round over the cache does."""

import asyncio
import time
from collections.abc import Callable

from schedop.controller.cache import Cache
from schedop.controller.decide.backlog import Wait
from schedop.controller.decide.scheduling import PATIENCE_SECONDS
from schedop.kube.client import ApiError, Client
from schedop.kube.informer import Informer

_ROUND_SECONDS = 2
_AFTER_A_REFUSAL_SECONDS = 60


class Watchman(Informer):
    def __init__(self, client: Client, cache: Cache, timeout: int, wake: Callable[[str], None]) -> None:
        super().__init__(client, cache.waiting, timeout, cache.note_outage)
        self._cache, self._wake = cache, wake

    async def go_round(self) -> None:
        overdue_before: set[str] = set()
        sight = None
        while True:
            await asyncio.sleep(_ROUND_SECONDS)
            backlog, overdue = self._cache.waiting.backlog, self._overdue_names()
            has_sight_changed = (backlog.is_listed, backlog.refusal) != sight
            sight = backlog.is_listed, backlog.refusal
            touched, overdue_before = overdue | overdue_before, overdue
            for profile in self._cache.profiles.all() if touched or has_sight_changed else ():
                if has_sight_changed or touched.intersection(profile.status.served_names):
                    self._wake(profile.meta.name)

    def _overdue_names(self) -> set[str]:
        limit, states = time.time() - PATIENCE_SECONDS, (Wait.UNANSWERED, Wait.ERROR)
        lines = self._cache.waiting.backlog.lines.items()
        return {name for name, line in lines if any(p.since <= limit and p.state in states for p in line.pods.values())}

    async def _recover_from(self, failure: ApiError) -> None:
        """The RBAC of an earlier release is no outage, and must not hold up the rest."""
        if failure.code != 403:
            await super()._recover_from(failure)
            return
        self._cache.waiting.keep_only(set(), 0)
        self._cache.waiting.refusal, self._version = str(failure), None
        await asyncio.sleep(_AFTER_A_REFUSAL_SECONDS)
