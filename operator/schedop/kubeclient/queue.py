"""A work queue of names: each waits at most once, and no two workers have one name together."""

import asyncio
import itertools
import random
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import NamedTuple

_FIRST_RETRY, _LAST_RETRY = 0.1, 15.0
# While this many workers are busy with urgent names, the names that a timer queued are put off, because their requests
# would slow the urgent work.
_BUSY_WORKERS, _POSTPONE_SECONDS = 8, 0.2


class _Priority(IntEnum):
    NOW = 0
    TIMED = 1


class _Entry(NamedTuple):
    urgency: _Priority
    ticket: int
    name: str


class Queue:
    def __init__(self) -> None:
        # When a name is queued again more urgently, its old entry stays in the queue and is skipped.
        self._line: asyncio.PriorityQueue[_Entry] = asyncio.PriorityQueue()
        self._waiting: dict[str, _Entry] = {}
        self._tickets = itertools.count()
        self._running: set[str] = set()
        self._running_urgently: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._delays: dict[str, float] = {}

    def depth(self) -> int:
        return len(self._waiting)

    def add(self, name: str, after: float = 0) -> None:
        """Queue a name, now or after a delay.

        Names without a delay go first, and only a name's earliest timer counts.
        """
        if not after:
            self._enter(name, _Priority.NOW)
            return
        loop, timer = asyncio.get_running_loop(), self._timers.get(name)
        if name not in self._waiting and (timer is None or timer.when() > loop.time() + after):
            self._cancel_timer(name)
            self._timers[name] = loop.call_later(after, self._fall_due, name)

    def retry(self, name: str) -> float:
        """Add the name after a delay that doubles with each failure in a row, and return the delay."""
        delay = min(2 * self._delays[name], _LAST_RETRY) if name in self._delays else _FIRST_RETRY
        self._delays[name] = delay
        # The jitter keeps names that failed together from being retried together.
        self.add(name, delay * random.uniform(1, 1.25))
        return delay

    def forget_failures(self, name: str) -> None:
        self._delays.pop(name, None)

    async def run(self, work: Callable[[str], Awaitable[None]], workers: int) -> None:
        await asyncio.gather(*(self._serve(work) for _ in range(workers)))

    def _fall_due(self, name: str) -> None:
        if len(self._running_urgently) >= _BUSY_WORKERS:
            self._cancel_timer(name)
            self.add(name, _POSTPONE_SECONDS)
        else:
            self._enter(name, _Priority.TIMED)

    def _enter(self, name: str, urgency: _Priority) -> None:
        self._cancel_timer(name)
        if name in self._waiting and self._waiting[name].urgency <= urgency:
            return
        self._waiting[name] = _Entry(urgency, next(self._tickets), name)
        if name not in self._running:
            self._line.put_nowait(self._waiting[name])

    def _cancel_timer(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

    async def _serve(self, work: Callable[[str], Awaitable[None]]) -> None:
        while True:
            place = await self._line.get()
            name = place.name
            if self._waiting.get(name) != place:
                continue
            del self._waiting[name]
            self._running.add(name)
            if place.urgency is _Priority.NOW:
                self._running_urgently.add(name)
            await work(name)
            self._running.remove(name)
            self._running_urgently.discard(name)
            if name in self._waiting:
                self._line.put_nowait(self._waiting[name])
            await asyncio.sleep(
                0
            )  # Yield to the event loop: a thousand reconciles that await nothing would delay the Lease's renewal.
