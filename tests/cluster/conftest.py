import pytest

from tests.support.extender import running_extender
from tests.support.proxy import Proxy


@pytest.fixture
def extender():
    with running_extender() as server:
        yield server


@pytest.fixture(scope="module")
def own_cluster(shared_sandbox):
    """Yield a cluster without an operator. A file that does lasting damage overrides this with its own sandbox."""
    yield shared_sandbox
    shared_sandbox.clean_up()
    if "operator" in shared_sandbox.sandbox.processes:
        shared_sandbox.stop_operator()
    # The Lease of a killed operator would delay the operator of the next test file.
    shared_sandbox.kubectl("delete", "lease", "schedop", "-n", "schedop-system", "--ignore-not-found")


@pytest.fixture(scope="module")
def running_proxy(own_cluster):
    proxy = Proxy(own_cluster.sandbox)
    yield proxy
    proxy.close()


@pytest.fixture
def proxy(running_proxy):
    yield running_proxy
    running_proxy.heal()


@pytest.fixture(scope="module")
def operator_flags():
    return []


@pytest.fixture
def cluster(own_cluster, running_proxy, operator_flags):
    """Yield the cluster, with the operator running behind the proxy."""
    operator = own_cluster.sandbox.processes.get("operator")
    if operator is None or operator.poll() is not None:
        own_cluster.sandbox.processes.pop("operator", None)
        own_cluster.start_operator(*operator_flags, server=running_proxy.url)
    yield own_cluster
    own_cluster.clean_up()
