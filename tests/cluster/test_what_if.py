"""Holds `schedop what-if` to what the real API server, controllers and scheduler do."""

from collections import Counter

import pytest

from tests.cluster.what_if_differential import CHANGES, run_case
from tests.support.offline import schedop
from tests.support.real_cluster import real_cluster
from tests.support.untidy import Untidy


@pytest.fixture(scope="module")
def real():
    with real_cluster() as cluster:
        yield cluster


@pytest.mark.parametrize(
    "start", [0, pytest.param(12, marks=pytest.mark.full), pytest.param(18, marks=pytest.mark.full)]
)
def test_each_kind_of_change_has_the_outcome_that_was_predicted(real, start):
    counts = Counter()
    assert [run_case(real, seed, counts) for seed in range(start, start + len(CHANGES))] == [None] * len(CHANGES)
    assert counts["same"] >= len(CHANGES) - 2


def test_a_name_is_looked_up_in_the_contexts_namespace(real):
    real.build(untidy := Untidy(1000))
    real.plane.kubectl("config", "set-context", "--current", f"--namespace={untidy.namespace}")
    done = schedop("what-if", "--scale", "deployment/web-0=1", "--kubeconfig", real.plane.kubeconfig)
    assert done.out.startswith(f"If {untidy.namespace}/Deployment/web-0 is scaled to 1")
