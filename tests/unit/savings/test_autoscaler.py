"""Single steps of the autoscaler's model, on the fake scheduler."""

import asyncio
import random

import pytest

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import default_config, simulated_config
from schedop.savings.over_time.autoscaler import Autoscaler
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.schedulers.release import Release
from tests.support.generated import lone_pod
from tests.support.offline import table
from tests.support.running import snapshot_of, with_volumes
from tests.support.untidy import budget
from tests.support.what_if_cases import NODES, db, web

pytestmark = pytest.mark.usefixtures("fake_scheduler")
WEB = "default/Deployment/web"
# A bare Pod keeps the node a, which has room for other Pods.
KEEPER = lone_pod("keeper", nodeName="a")


def after(steps, objects):
    """Return the cluster's state after these steps."""

    async def run():
        replay = input_for_scope(snapshot_of(*objects), Scope())
        config = simulated_config("default", default_config(Release(1, 34)), None)
        async with SimulatedCluster.running(replay.state(keeps_places=True), config, 1) as cluster:
            await steps(Autoscaler(replay, cluster, random.Random(1)), cluster)
            return cluster.state

    return asyncio.run(run())


def marked(state):
    return [name for name, node in state.nodes.items() if node.taints]


MARKS = {
    "a node whose Pod fits elsewhere": (web("b"), ["b"]),
    "not a node whose Pod has a budget": ([*web("b"), budget("web", minAvailable=1)], []),
    "a node whose Pods can all reach their volumes from elsewhere": (
        with_volumes(db("bb", "500m"), "zone-a", "zone-a"),
        ["b"],
    ),
    "not a node with one Pod that cannot": (with_volumes(db("bb", "500m"), "zone-a", "zone-b"), []),
}


@pytest.mark.parametrize(("objects", "names"), **table(MARKS))
def test_the_nodes_that_are_marked_as_not_needed(objects, names):
    async def mark(autoscaler, cluster):
        await autoscaler.mark()

    assert marked(after(mark, [*NODES[:2], KEEPER, *objects])) == names


@pytest.mark.parametrize("first", ["a", "b"])
def test_of_two_nodes_that_could_go_the_marked_node_stays_marked(first):
    async def mark_twice(autoscaler, cluster):
        await autoscaler.mark(failed={"a", "b"} - {first})
        await autoscaler.mark()

    assert marked(after(mark_twice, [*NODES[:2], *web("ab")])) == [first]


async def shrink_and_grow(autoscaler, cluster):
    await autoscaler.scale_down()
    cluster.scale(WEB, 4)
    await cluster.settle()
    await autoscaler.scale_up()


def test_an_added_node_never_has_the_name_of_a_removed_node():
    state = after(shrink_and_grow, [*NODES, *web("a", "3")])
    assert [name for name in state.nodes if not name.startswith("schedop-added-")] == ["a"]


def test_pods_stay_pending_once_the_limit_of_added_nodes_is_reached(monkeypatch):
    monkeypatch.setattr("schedop.savings.over_time.autoscaler._MOST_ADDED", 0)
    state = after(shrink_and_grow, [NODES[0], *web("a", "3")])
    assert {"nodes": len(state.nodes), "pending": len(state.pods_on(None))} == {"nodes": 2, "pending": 2}
