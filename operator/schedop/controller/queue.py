"""A work queue of profile names: each at most once, and never two reconciles of one name together."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from schedop.controller import metrics
from schedop.controller.client import ApiError
from schedop.controller.writer import ObstacleError, StaleError

WORKERS = 16
_FIRST_RETRY, _LAST_RETRY = 0.1, 15.0
log = logging.getLogger(__name__)


class Queue:
    def __init__(self) -> None:
        self._line: asyncio.Queue[str] = asyncio.Queue()
        self._waiting: set[str] = set()
        self._running: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._delays: dict[str, float] = {}
        metrics.QUEUE_DEPTH.set_function(self._line.qsize)

    def add(self, name: str, after: float = 0) -> None:
        if name in self._waiting:
            return
        loop, timer = asyncio.get_running_loop(), self._timers.get(name)
        if timer and timer.when() <= loop.time() + after and after:
            return
        if timer:
            self._timers.pop(name).cancel()
        if after:
            self._timers[name] = loop.call_later(after, self.add, name)
            return
        self._waiting.add(name)
        if name not in self._running:
            self._line.put_nowait(name)

    async def run(self, reconcile: Callable[[str], Awaitable[None]]) -> None:
        await asyncio.gather(*(self._work(reconcile) for _ in range(WORKERS)))

    async def _work(self, reconcile: Callable[[str], Awaitable[None]]) -> None:
        while True:
            name = await self._line.get()
            self._waiting.remove(name)
            self._running.add(name)
            started = time.monotonic()
            try:
                await reconcile(name)
                self._delays.pop(name, None)
            except Exception as failure:
                self._retry(name, failure)
            metrics.RECONCILES.inc()
            metrics.DURATION.observe(time.monotonic() - started)
            self._running.remove(name)
            if name in self._waiting:
                self._line.put_nowait(name)
            await asyncio.sleep(0)  # A reconcile at rest awaits nothing, and a thousand would starve the Lease.

    def _retry(self, name: str, failure: Exception) -> None:
        delay = self._delays[name] = min(self._delays.get(name, _FIRST_RETRY / 2) * 2, _LAST_RETRY)
        self.add(name, delay)
        if not isinstance(failure, StaleError):
            metrics.ERRORS.inc()
            is_bug = not isinstance(failure, ApiError | ObstacleError)
            log.warning("trying again in %.1fs: %s", delay, failure, exc_info=is_bug, extra={"profile": name})
