"""Places the Pods of a replay, and gives the same answer for the same seed."""

import asyncio
import json
import os
import random
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from schedop.gojson.values import Object
from schedop.replay.config import SimulatedConfig
from schedop.replay.fake_api_server import FakeApiServer
from schedop.replay.replay_input import ReplayInput
from schedop.replay.session import lists_of, session
from schedop.schedulers.kube_scheduler.messages import filter_reasons

RANKING = {"prioritizeVerb": "rank", "weight": 1}
# Each run holds the whole cluster, so large ones take turns.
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


class TieBreak:
    """An extender that picks among the best nodes by a seed, where the scheduler would pick by chance."""

    def __init__(self, nodes: Sequence[str], seed: int) -> None:
        ranked = random.Random(seed).sample(sorted(nodes), len(nodes))
        self._scores = {name: json.dumps({"Host": name, "Score": rank}) for rank, name in enumerate(ranked)}
        # The scheduler counts an extender's score tenfold. Times this, one point of a plugin outweighs every rank.
        self.factor = 10 * len(nodes)

    def __call__(self, request: Object) -> str:
        return f"[{','.join([self._scores[name] for name in request['NodeNames']])}]"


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
    ties = TieBreak([node.name for node in replay.nodes], seed)
    aliases = {name: f"lane-{number}" for number, name in enumerate(simulated.profiles_by_name)}
    profiles = [lane.as_profile(aliases[name], ties.factor) for name, lane in simulated.profiles_by_name.items()]

    def copies(indexes: Sequence[int], round_number: int) -> dict[str, tuple[int, Object]]:
        made = {}
        for index in indexes:
            pod, name = replay.replayed[index], f"pod-{index}-{round_number}"
            made[name] = index, pod.as_object(name, name, aliases[simulated.profile_name_for(pod, replay)])
        return made

    run, round_number = Run(dict.fromkeys(pod.key for pod in replay.replayed), {}), 0
    waiting = copies(range(len(replay.replayed)), round_number)
    api_server = FakeApiServer(lists_of(replay, [body for _, body in waiting.values()]), {"rank": ties})
    async with session(simulated, api_server, profiles, RANKING) as running:
        while True:
            failed, tried = [], len(waiting)
            while waiting:
                name, node, message = await running.next_attempt()
                if name not in waiting:
                    continue
                index, body = waiting.pop(name)
                key = replay.replayed[index].key
                run.placements[key] = node
                run.reasons.pop(key, None)
                advance(round_number == 0)
                if node is None:
                    run.reasons[key] = filter_reasons(message)
                    failed.append(index)
                    api_server.announce("DELETED", body)
            if len(failed) in (0, tried):
                return run
            round_number += 1
            waiting = copies(sorted(failed), round_number)
            for _, body in waiting.values():
                api_server.announce("ADDED", body)
