"""What a spec becomes, given what runs."""

import pytest

from schedop.controller.decide.acceptance import accept, candidate_for, reusable
from schedop.controller.decide.reuse import revalidate
from schedop.schedulers.base import Installation
from schedop.state.history import RevisionRecord
from tests.support.observed import CLUSTER, LETTERS, RECORDS, SPECS, new, record_of, rolling, scene, stored
from tests.support.offline import table

RENAMED = {"config": {"profiles": [{"schedulerName": "other"}]}}

# Revision "a" as a release without the selector for Linux would have rendered it.
_NO_SELECTOR = {"workload": {"podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/os": None}}}}}
OLDER = RevisionRecord.of(
    record_of(SPECS["a"] | _NO_SELECTOR).revision._replace(spec=SPECS["a"]), 1, RECORDS["a"].choice
)
NAMES = LETTERS | {OLDER.id: "older"}


def decide(seen, spec):
    candidate = candidate_for("p", spec, CLUSTER, Installation(), None)
    revalidations = {
        reused.id: revalidate("p", reused, candidate.record, CLUSTER, frozenset()) for reused in reusable(seen)
    }
    return accept(seen, candidate, revalidations)


def codes(decision):
    return [problem.code for problem in decision.problems.first]


CASES = {
    "the first": (new(), SPECS["a"], "a", []),
    "an edit": (scene(), SPECS["b"], "b", []),
    "a default spelled out": (scene(), SPECS["a"] | {"flags": {"v": 0}}, "a", []),
    "a revert": (rolling(), SPECS["a"], "a", []),
    "a mistake": (scene(), {"config": {"parallelism": 0}}, None, ["OutOfRange"]),
    "another Lease": (scene(), {"scheduler": "kai", "version": "v0.17.0"}, None, ["LeaseChange"]),
    "older defaults are kept while they run": (
        scene(revisions=[stored("a", 1, record=OLDER)]),
        SPECS["a"],
        "older",
        ["OutdatedDefaults"],
    ),
    "an edit that spells out today's default gets it": (
        scene(revisions=[stored("a", 1, record=OLDER)]),
        SPECS["a"] | {"workload": {"podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}},
        "a",
        [],
    ),
    "but not if they never ran": (scene(revisions=[stored("a", record=OLDER)], pods=[]), SPECS["a"], "a", []),
    "too large to store": (
        scene(),
        {"config": {"extenders": [{"urlPrefix": "http://" + "x" * 800_000}]}},
        None,
        ["TooLarge"],
    ),
}


@pytest.mark.parametrize(("seen", "spec", "revision", "problems"), **table(CASES))
def test_acceptance(seen, spec, revision, problems):
    decision = decide(seen, spec)
    assert (decision.wanted and NAMES.get(decision.wanted.id, "new")) == revision
    assert codes(decision) == problems


def test_a_record_is_read_back_whole():
    for record in (RECORDS["a"]._replace(accepted=3, rolled_out=2, replicas=5), record_of(RENAMED)):
        assert RevisionRecord.read(record.as_object("p")) == record
