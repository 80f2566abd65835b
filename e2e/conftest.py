import pytest

from e2e.clusters import kind_cluster, sandbox_cluster


@pytest.fixture(scope="session")
def running_cluster(request, tmp_path_factory, lent):
    is_kind = request.config.getoption("--cluster") == "kind"
    with kind_cluster(tmp_path_factory.mktemp("kind")) if is_kind else sandbox_cluster(lent) as cluster:
        cluster.start_operator()
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.clean_up()
