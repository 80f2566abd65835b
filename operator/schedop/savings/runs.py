"""Places the Pods of a replay, and gives the same answer for the same seed."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from schedop.replay.config import SimulatedConfig
from schedop.replay.scheduler import Purpose, Scheduler
from schedop.savings.replay_input import ReplayInput

# Each run holds the whole cluster in memory, so runs on a large cluster take turns.
_PODS_AT_ONCE = 100_000
T = TypeVar("T")


class Run(NamedTuple):
    # For each replayed Pod, by namespace/name.
    placements: dict[str, str | None]
    reasons: dict[str, str]


class Job(NamedTuple):
    replay: ReplayInput
    simulated: SimulatedConfig
    seed: int


async def replay_all(jobs: Sequence[Job], advance: Callable[[int], None]) -> list[Run]:
    """Run the jobs. `advance` is called with the number of Pods that were tried."""
    largest = max(len(job.replay.replayed) + len(job.replay.staying) for job in jobs)
    return await in_parallel([partial(run_job, job, advance) for job in jobs], largest)


async def in_parallel(jobs: Sequence[Callable[[], Awaitable[T]]], pods_each: int) -> list[T]:
    """Run jobs that each start a scheduler, as many at a time as the cores and the memory allow."""
    slots = asyncio.Semaphore(max(1, min(os.cpu_count() or 1, _PODS_AT_ONCE // max(pods_each, 1))))

    async def in_turn(job: Callable[[], Awaitable[T]]) -> T:
        async with slots:
            return await job()

    tasks = [asyncio.create_task(in_turn(job)) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():  # A second cancellation would cut its clean-up short.
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def run_job(job: Job, advance: Callable[[int], None] = lambda count: None) -> Run:
    """Replay the Pods once. Pods that found no node are tried again at the end, for as long as that places any Pod."""
    replay, simulated, seed = job
    state = replay.state(keeps_places=False)
    async with Scheduler.running(state, simulated, seed, Purpose.REPLAY) as scheduler:
        scheduler.advance = advance
        failed = await scheduler.place(state.pods_on(None))
    placements = {pod.key: state.pods[pod.key].node for pod in replay.replayed}
    return Run(placements, {pod.key: scheduler.messages[pod.key] for pod in failed})
