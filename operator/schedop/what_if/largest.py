"""Finds the most replicas that a workload can have without a Pod waiting, being refused or being preempted."""

from collections.abc import Collection

from schedop.replay.cluster import SimulatedCluster
from schedop.snapshot.snapshot import LIMITS
from schedop.what_if.causes import cause_of
from schedop.what_if.outcome import Tally, preempted_in

_FIRST_STEP = 16


async def scale_to_the_largest(
    cluster: SimulatedCluster, key: str, gone: Collection[str]
) -> tuple[str, int, str] | None:
    """Scale a workload as far as it fits. Return the workload, that number and what stops one more, if known."""
    state = cluster.state
    fitting = min(
        sum(bool(pod.node) and not pod.is_terminating for pod in state.pods_of(key)), state.workload(key).replicas
    )
    cluster.scale(key, fitting)
    await cluster.settle()
    step, is_growing = _FIRST_STEP, True
    while True:
        with state.undone() as attempt:
            since = len(state.disrupted)
            cluster.scale(key, fitting + step)
            await cluster.settle()
            tally = Tally.of(state, cluster.scheduler.config, key)
            if tally.not_simulated:
                attempt.is_kept = True
                return None
            is_short = tally.pending or tally.missing or len(state.disrupted) > since or len(state.pods) > LIMITS["Pod"]
            if is_short and step == 1:
                return key, fitting, await _limit(cluster, key, tally, since, gone)
            attempt.is_kept = not is_short
        fitting += step * attempt.is_kept
        is_growing &= attempt.is_kept
        step = step * 2 if is_growing else max(step // 2, 1)


async def _limit(cluster: SimulatedCluster, key: str, tally: Tally, since: int, gone: Collection[str]) -> str:
    if preempted := preempted_in(cluster.state, since):
        return f"One more would preempt a Pod of {preempted[0].workload}."
    if tally.pending:
        return await cause_of(cluster, tally.pending[0], gone)
    return cluster.state.workload(key).refusal or "Its controller creates no further Pod."
