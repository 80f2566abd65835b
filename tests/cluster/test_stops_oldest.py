"""As test_stops.py, where a scheduler is ready before it has read the cluster."""

from tests.support.clusters import sandbox_cluster
from tests.support.harness import configured
from tests.support.stops import check_that_no_edit_stops_scheduling


def test_on_the_oldest_release(extender):
    with sandbox_cluster(minor=29) as cluster:
        cluster.start_operator()
        check_that_no_edit_stops_scheduling(cluster, extender)
        cluster.settle("guarded", configured(clientConnection={"contentType": "application/cbor"}), "InvalidSpec")
        cluster.clean_up()
