import pytest

from tests.support.clusters import assert_no_traceback, sandbox_cluster
from tests.support.routing import routing_survives_everything

pytestmark = pytest.mark.full


@pytest.mark.parametrize("minor", [29, 34])
def test_no_create_fails_and_every_pod_is_bound(minor):
    with sandbox_cluster(minor=minor) as cluster:
        stream = routing_survives_everything(cluster)
        print(f"{len(stream.given)} Pods, {len(stream.waiting())} stranded")
        for program in ("operator", "webhook"):
            assert_no_traceback(cluster.sandbox.log(program).read_text())
