import pytest

from e2e.clusters import sandbox_cluster
from tests.cluster.proxy import Proxy


@pytest.fixture(scope="module")
def own_cluster():
    """Each file gets a sandbox of its own, since these tests break things."""
    with sandbox_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def running_proxy(own_cluster):
    proxy = Proxy(own_cluster.sandbox)
    yield proxy
    proxy.close()


@pytest.fixture
def proxy(running_proxy):
    yield running_proxy
    running_proxy.heal()


@pytest.fixture
def cluster(own_cluster, running_proxy):
    """With the operator running behind the proxy."""
    operator = own_cluster.sandbox.processes.get("operator")
    if operator is None or operator.poll() is not None:
        own_cluster.sandbox.processes.pop("operator", None)
        own_cluster.start_operator(server=running_proxy.url)
    yield own_cluster
    own_cluster.clean_up()
