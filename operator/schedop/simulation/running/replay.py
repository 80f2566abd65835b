"""Places a scene's Pods, and gives the same answer for the same seed."""

import asyncio
import json
import os
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.schedulers.kube.verdicts import filter_reasons
from schedop.simulation.cluster.scene import Scene
from schedop.simulation.running.contender import Contender
from schedop.simulation.running.session import lists_of, session
from schedop.simulation.running.stand_in import StandIn

RANKING = {"prioritizeVerb": "rank", "weight": 1}
# Each run holds the whole cluster, so large ones take turns.
_PODS_AT_ONCE = 100_000


class Run(NamedTuple):
    # For each replayed Pod, by namespace/name.
    placements: dict[str, str | None]
    reasons: dict[str, str]


class Job(NamedTuple):
    scene: Scene
    contender: Contender
    seed: int


class TieBreak:
    """The scheduler picks among its best nodes by chance. This extender picks by a seed, and changes nothing else."""

    def __init__(self, nodes: Sequence[str], seed: int) -> None:
        ranked = random.Random(seed).sample(sorted(nodes), len(nodes))
        self._scores = {name: json.dumps({"Host": name, "Score": rank}) for rank, name in enumerate(ranked)}
        # The scheduler counts an extender's score tenfold. Times this, one point of a plugin outweighs every rank.
        self.factor = 10 * len(nodes)

    def __call__(self, request: Object) -> str:
        return f"[{','.join([self._scores[name] for name in request['NodeNames']])}]"


async def replay_all(jobs: Sequence[Job], advance: Callable[[int], None]) -> list[Run]:
    """`advance` hears of the Pods that were tried."""
    largest = max(len(job.scene.replayed) + len(job.scene.staying) for job in jobs)
    slots = asyncio.Semaphore(max(1, min(os.cpu_count() or 1, _PODS_AT_ONCE // max(largest, 1))))

    async def in_turn(job: Job) -> Run:
        async with slots:
            return await replay(job, advance)

    tasks = [asyncio.create_task(in_turn(job)) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():  # A second cancellation would cut its clean-up short.
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def replay(job: Job, advance: Callable[[int], None] = lambda count: None) -> Run:
    """Those that found no node are tried again after the rest, for as long as that places any."""
    scene, contender, seed = job
    ties = TieBreak([node.name for node in scene.nodes], seed)
    aliases = {name: f"lane-{number}" for number, name in enumerate(contender.lanes)}
    profiles = [lane.as_profile(aliases[name], ties.factor) for name, lane in contender.lanes.items()]

    def copies(indexes: Sequence[int], round_number: int) -> dict[str, tuple[int, Object]]:
        made = {}
        for index in indexes:
            pod, name = scene.replayed[index], f"pod-{index}-{round_number}"
            made[name] = index, pod.as_object(name, name, aliases[contender.lane_for(pod, scene)])
        return made

    run, round_number = Run(dict.fromkeys(pod.key for pod in scene.replayed), {}), 0
    waiting = copies(range(len(scene.replayed)), round_number)
    stand_in = StandIn(lists_of(scene, [body for _, body in waiting.values()]), {"rank": ties})
    async with session(contender, scene, stand_in, profiles, RANKING) as running:
        while True:
            failed, tried = [], len(waiting)
            while waiting:
                name, node, message = await running.next_verdict()
                if name not in waiting:
                    continue
                index, body = waiting.pop(name)
                key = scene.replayed[index].key
                run.placements[key] = node
                run.reasons.pop(key, None)
                advance(round_number == 0)
                if node is None:
                    run.reasons[key] = filter_reasons(message)
                    failed.append(index)
                    stand_in.announce("DELETED", body)
            if len(failed) in (0, tried):
                return run
            round_number += 1
            waiting = copies(sorted(failed), round_number)
            for _, body in waiting.values():
                stand_in.announce("ADDED", body)
