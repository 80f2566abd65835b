"""What each release stored on a ControllerRevision still opens."""

import json

import pytest

from schedop.state.annotation import STATE_ANNOTATION
from schedop.state.history import RevisionRecord, UnreadableRevisionError
from schedop.state.rollout_state import Phase, RolloutPolicy, RolloutState
from tests.support.observed import RECORDS

CHOICE = {"scheduler": "kube-scheduler", "wanted": "", "cluster_minor": 34, "release": "v1.34.3"}
FIRST = {"replicas": 2, "choice": CHOICE, "rolledOut": 1}
SECOND = FIRST | {"admitted": 0, "course": {"phase": "RolledBack", "liable_from": 7}, "policy": [False, True, 3]}


def read(state):
    stored = RECORDS["a"]._replace(accepted=5).as_object("p")
    stored["metadata"]["annotations"][STATE_ANNOTATION] = json.dumps(state)
    return RevisionRecord.read(stored)


def test_a_revision_of_the_first_release_may_run():
    record = read(FIRST)
    assert record.admitted == 5
    assert record.state == RolloutState()
    assert record.policy == RolloutPolicy()


def test_the_second_releases_keys_are_read():
    record = read(SECOND)
    assert record.state == RolloutState(Phase.ROLLED_BACK, faults_count_from=7)
    assert record.admitted == 0
    assert record.policy == RolloutPolicy(proof=False, history_limit=3)
    assert RevisionRecord.read(record.as_object("p")) == record


def test_what_a_later_release_adds_is_ignored():
    later = SECOND | {"new": 1, "policy": [False, True, 3, "new"], "course": SECOND["course"] | {"new": 1}}
    assert read(later) == read(SECOND)


def test_a_value_of_the_wrong_type_is_named():
    with pytest.raises(UnreadableRevisionError, match=r"course\.promoted_at"):
        read(SECOND | {"course": {"promoted_at": "soon"}})
