import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")

# A test that forgets to pass a kubeconfig must not reach the user's own cluster.
os.environ["KUBECONFIG"] = os.devnull
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
# A test must not reach the hosts of the official downloads either. Nothing listens on this port.
os.environ["SCHEDOP_DOWNLOAD_URL"] = os.environ["SCHEDOP_ETCD_DOWNLOAD_URL"] = "http://127.0.0.1:9"


def pytest_addoption(parser):
    parser.addoption("--cluster", choices=["sandbox", "kind"], default="sandbox", help="where e2e/ runs")
    parser.addoption("--binary", action="append", default=[], metavar="IMAGE=PATH", help="lend the sandbox a scheduler")


@pytest.fixture(scope="session")
def custom_binaries(request):
    pairs = (text.partition("=") for text in request.config.getoption("--binary"))
    return {image: Path(path).resolve() for image, _, path in pairs}


@pytest.fixture(scope="session")
def shared_sandbox(custom_binaries):
    """Start one sandbox for each worker. A test file that uses it must leave no profile and no running operator."""
    from tests.support.clusters import sandbox_cluster

    with sandbox_cluster(custom_binaries) as cluster:
        yield cluster
