"""Watches the Pods that wait. A periodic pass over the cache wakes the profiles, since events are too many."""

import asyncio
from collections.abc import Callable

from schedop.controller.cache import Cache
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.informer import Informer


class PendingPodWatcher(Informer):
    def __init__(self, client: Client, cache: Cache, timeout: int, wake: Callable[[str], None]) -> None:
        super().__init__(client, cache.pending, timeout, cache.note_outage)
        self._cache, self._wake = cache, wake

    async def scan(self) -> None:
        """Wake the profiles that have an overdue Pod or a fault, or had one at the last scan. Runs for ever."""
        stuck_before: set[str] = set()
        watch_before = None
        while True:
            await asyncio.sleep(self._cache.timings.scan_interval)
            pending, stuck = self._cache.pending.view, self._names_with_stuck_pods()
            watch = pending.is_listed, pending.refusal
            if watch != watch_before:
                self._wake_all()
            else:
                self._wake_servers_of(stuck | stuck_before)
            watch_before, stuck_before = watch, stuck

    def _wake_all(self) -> None:
        for profile in self._cache.profiles.all():
            self._wake(profile.meta.name)

    def _wake_servers_of(self, scheduler_names: set[str]) -> None:
        for profile in self._cache.profiles.all():
            if scheduler_names.intersection(profile.status.served_names) or profile.earlier.stall:
                self._wake(profile.meta.name)

    def _names_with_stuck_pods(self) -> set[str]:
        latest = self._cache.clock() - self._cache.timings.stuck_after
        return {
            name
            for name, queue in self._cache.pending.view.queues.items()
            if any(pod.since <= latest and pod.state.is_schedulers_turn for pod in queue.pods.values())
        }

    async def _recover_from(self, failure: ApiError) -> None:
        """Handle a failed watch, and keep the server's words for the status if the server forbids the watch."""
        if failure.code == 403:
            self._cache.pending.refusal, self._version = str(failure), None
        await super()._recover_from(failure)
