"""Changes of the route in the history, with the real operator in a fake cluster."""

from schedop.live import timeline
from schedop.state import parsing
from tests.support.fake.cluster import fake_cluster
from tests.support.fake.time import in_fake_time
from tests.support.harness import weighted


def changes(cluster):
    return [entry.change for entry in timeline.route_entries(cluster.history)]


def to_restore(cluster):
    return timeline.route_to_restore(cluster.history, parsing.profile(cluster.profile))


@in_fake_time
async def test_each_change_is_listed_once_rolls_nothing_and_outlasts_its_revision():
    async with fake_cluster() as cluster:
        short = {"rollout": {"historyLimit": 1}}
        first = await cluster.settle(weighted(2) | short)
        for route in ({"route": {"percent": 10}}, {"route": {}}, {"route": {"percent": 100}}, {}):
            assert await cluster.settle(weighted(2) | short | route) == first
        await cluster.restart_operator()
        for weight in range(3, 8):
            await cluster.settle(weighted(weight) | short)
        assert first not in cluster.history.records
        assert changes(cluster) == ["spec.route added", "spec.route.percent: 10 -> 100", "spec.route removed"]


@in_fake_time
async def test_only_an_edit_of_the_route_alone_is_undone_by_restoring_the_route():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2) | {"route": {"percent": 10}})
        assert changes(cluster) == []
        assert to_restore(cluster) is None

        cluster.apply(weighted(2) | {"route": {"percent": 50}})
        assert to_restore(cluster).route == {"percent": 10}  # The operator has not seen the edit yet.
        await cluster.wait()
        assert to_restore(cluster).route == {"percent": 10}

        await cluster.settle(weighted(2) | {"route": {"percent": 500}}, "InvalidSpec")
        assert to_restore(cluster).route == {"percent": 50}

        await cluster.settle(weighted(3) | {"route": {"percent": 60}})
        assert to_restore(cluster) is None
        await cluster.settle(weighted(4) | {"route": {"percent": 60}})
        assert len(changes(cluster)) == 2
        assert to_restore(cluster) is None
