"""The search of `tune`, with made-up results in place of replays."""

import asyncio
from types import SimpleNamespace

import pytest

from schedop.savings.report import Result
from schedop.savings.tuning import search
from schedop.savings.tuning.candidate import Candidate, Spreading
from schedop.savings.tuning.search import Search, SearchOptions
from tests.support.offline import table

FIRST = Candidate(None, Spreading("over nodes", ()))


def metrics(nodes, unplaced=0):
    figures = {"nodes": nodes, "cores": nodes, "unplaced": unplaced, "loseZone": 0}
    return SimpleNamespace(figures=figures, on_one_node=set(), spreads={}, in_fewer_zones=set(), unplaced=set())


def tuned(monkeypatch, in_the_search, on_fresh_runs, present=None):
    """The two tables have the metrics of each config, by its packing weight or its name."""

    async def results(self, replay, configs, seeds):
        known = in_the_search if seeds[0] == 0 else in_the_search | on_fresh_runs
        return [Result(config, [known[config] for _ in seeds], []) for config in configs]

    monkeypatch.setattr(Search, "_results", results)
    monkeypatch.setattr(Search, "simulated", lambda self, candidate: candidate.packing_weight)
    monkeypatch.setattr(search, "current_metrics", lambda replay, prices: None)
    monkeypatch.setattr(search, "sample_of", lambda replay: replay)
    monkeypatch.setattr(search, "first_candidate", lambda replay: FIRST)
    monkeypatch.setattr(search, "example_candidates", lambda replay: [FIRST._replace(packing_weight=9)])
    monkeypatch.setattr(search, "options_for", lambda replay, prices: {"packing_weight": [1, 2, 3]})
    options = SearchOptions(None, None, None, None, "nodes", zone_percent=10, seed=0, runs=2, advance=None)
    found = asyncio.run(Search(options).run("default", present))
    return found.candidate and found.candidate.packing_weight, found.is_better


USUAL = {"default": metrics(10), 1: metrics(9), 2: metrics(7), 3: metrics(8), 9: metrics(10)}
LOSING = metrics(5, unplaced=1)
CASES = {
    "the fewest nodes win": (USUAL, {}, None, (2, True)),
    "but not by losing a Pod": (USUAL | {3: LOSING}, {}, None, (2, True)),
    "nor by losing a Pod on fresh runs": (USUAL, {2: LOSING}, None, (3, True)),
    "every finalist loses a Pod": (USUAL, dict.fromkeys([1, 2, 3, 9], LOSING), None, (None, False)),
    "a tie goes to the config at which the search has ended": (
        USUAL | {1: metrics(7), 3: metrics(7)},
        {},
        None,
        (1, True),
    ),
    "a shipped example is best": (USUAL | {9: metrics(6)}, {}, None, (9, True)),
    "a gain that fresh runs do not repeat": (USUAL, {2: metrics(10)}, None, (2, False)),
    "the current config is as good": (USUAL, {"now": metrics(7)}, "now", (2, False)),
    "the current config is better only by losing a Pod": (USUAL, {"now": LOSING}, "now", (2, True)),
}


@pytest.mark.parametrize(("in_the_search", "on_fresh_runs", "present", "expected"), **table(CASES))
def test_the_winner(monkeypatch, in_the_search, on_fresh_runs, present, expected):
    assert tuned(monkeypatch, in_the_search, on_fresh_runs, present) == expected
