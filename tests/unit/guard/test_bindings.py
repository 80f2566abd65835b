"""Which bindings the guard checks, with a reader that takes time. tests/cluster/test_guard.py has the real races."""

import asyncio
from collections import Counter

import pytest

from schedop.guard.bindings import Binding, Guard, Outcome
from schedop.guard.conflicts import LATELY_SECONDS, NodeState, Schedulers
from schedop.guard.pods import GuardedPod
from schedop.pods.admission import HostPort, sizes_offered_by
from tests.support.fake.time import in_fake_time, now

OURS, DEFAULT = "ours", "default-scheduler"
ONE_CORE = sizes_offered_by({"cpu": "1"})


class SlowReader:
    """Reads one node at a time. Each node has one core, and each Pod takes one core and names its scheduler."""

    def __init__(self, host_ports=()):
        self._needs = {"sizes": ONE_CORE, "host_ports": host_ports}
        self.bound, self.nodes_read, self._turn = {}, [], asyncio.Lock()

    async def pod(self, namespace, name):
        return GuardedPod(f"{namespace}/{name}", namespace, name, scheduler_name=namespace, **self._needs)

    async def node(self, name):
        async with self._turn:
            await asyncio.sleep(0.02)
        self.nodes_read.append(name)
        return NodeState(ONE_CORE, True, self.bound.get(name, []))


def started(reader):
    guard = Guard(reader, now)
    guard.scheduler_pods._schedulers = Schedulers({OURS: OURS})
    return guard


async def bind(guard, scheduler, node):
    verdict = await guard.decide(Binding(scheduler, f"for-{node}", node, hash(scheduler)))
    return verdict.outcome


@in_fake_time
async def test_a_new_guard_finds_the_pod_that_was_bound_before_its_start():
    reader = SlowReader()
    earlier = await reader.pod(DEFAULT, "earlier")
    reader.bound["a"] = [earlier._replace(node="a", bound_at=now())]
    assert await bind(started(reader), OURS, "a") == Outcome.REFUSED


@in_fake_time
async def test_a_guard_that_has_recorded_for_long_enough_reads_only_the_nodes_of_two_schedulers():
    reader = SlowReader()
    guard = started(reader)
    await asyncio.sleep(LATELY_SECONDS + 1)
    assert await bind(guard, DEFAULT, "a") == Outcome.UNCONTESTED
    assert reader.nodes_read == []
    assert await bind(guard, OURS, "a") == Outcome.REFUSED


@in_fake_time
async def test_a_burst_on_other_nodes_does_not_let_a_race_through():
    guard = started(SlowReader())
    burst = [bind(guard, DEFAULT, f"node-{number}") for number in range(500)]
    *outcomes, raced = await asyncio.gather(*burst, bind(guard, OURS, "node-499"))
    assert raced == Outcome.REFUSED
    assert Counter(outcomes) == {Outcome.FITS: 16, Outcome.UNCHECKED: 484}


@pytest.mark.parametrize(("host_ports", "refusals"), [((), 3), ((HostPort(80, "TCP", ""),), 10)])
@in_fake_time
async def test_only_a_lost_host_port_is_refused_more_than_three_times(host_ports, refusals):
    reader = SlowReader(host_ports)
    winner = await reader.pod(DEFAULT, "winner")
    reader.bound["a"] = [winner._replace(node="a", bound_at=now())]
    guard = started(reader)
    outcomes = [await bind(guard, OURS, "a") for _ in range(10)]
    assert outcomes.count(Outcome.REFUSED) == refusals
