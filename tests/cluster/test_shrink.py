"""Carries out plans of `schedop shrink` with the real kubectl, controllers and scheduler."""

from collections import Counter

import pytest

from tests.cluster.shrink_differential import run_case
from tests.support.offline import first_is_quick
from tests.support.real_cluster import real_cluster


@pytest.fixture(scope="module")
def real():
    with real_cluster() as cluster:
        yield cluster


@pytest.mark.parametrize("seeds", first_is_quick([range(1), range(1, 5)]))
def test_a_default_plan_loses_nothing(real, seeds):
    counts = Counter()
    assert [run_case(real, seed, counts) for seed in seeds] == [None] * len(seeds)
    assert counts["removed"] >= len(seeds)
