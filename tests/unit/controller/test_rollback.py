"""When a revision is rolled back, and when a Lease is freed."""

from dataclasses import replace

import pytest

from schedop.api.status import Condition
from schedop.controller.decide.leases import abandoned_lease
from schedop.controller.decide.pending import PendingPods
from schedop.controller.decide.rollback import diagnoses, fault
from schedop.gojson.gotypes import timestamp
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose, TrialKey, TrialResult, TrialResults
from schedop.schedulers.base import NAME_CLAIM, Claim
from schedop.state.rollout_state import ProofOutcome, RolloutPolicy, RolloutState
from schedop.state.views import Container, Termination
from tests.support.observed import (
    NOW,
    RECORDS,
    deployment,
    led_by,
    pending,
    pod,
    profile,
    scene,
    stored,
    waiting,
    with_config,
)
from tests.support.offline import table

SILENCE = pending(waiting(61))
ERRORS = [waiting(70, PendingState.ERROR, "web"), waiting(61, PendingState.ERROR, "jobs")]
BINDER = {"extenders": [{"urlPrefix": "http://a", "bindVerb": "bind"}]}
B = RECORDS["b"]
WITH_ANOTHER_NAME = B._replace(info=B.info._replace(claims=(*B.info.claims, Claim(NAME_CLAIM, "new"))))


def promoted(ago=100, record=None, before=None, state=None, **changes):
    """ "b" replaced "a", in a rollout of ten seconds."""
    times = {"started_at": NOW - ago - 10, "faults_count_from": NOW - ago - 10, "promoted_at": NOW - ago}
    state = RolloutState(**times | {"fallback": RECORDS["a"].id} | (state or {}))
    revisions = [stored("a", 1, record=before), stored("b", 2, record=record, state=state)]
    usual = {"deployment": deployment("b"), "pods": [pod("b")], "leases": led_by("b"), "profile": profile(created=0)}
    return scene(revisions=revisions, **usual | changes)


def tried(outcome, is_complete=False, bound_at=None, **changes):
    seen = promoted(pending=pending(*ERRORS, bound_at=bound_at or {}), **changes)
    result = TrialResult(outcome, "on trial", is_complete)
    return replace(seen, trials=TrialResults({TrialKey.of(Purpose.DIAGNOSIS, seen.history.desired): result}))


def down(seconds, **changes):
    before = profile("NoLeader", created=0)
    before.status.conditions.append(
        Condition(type="Available", status="False", last_transition_time=timestamp(NOW - seconds))
    )
    return promoted(profile=before, **changes)


def exited(ago, reason="OOMKilled", is_ready=False, **fields):
    container = Container("scheduler", is_ready, last_exit=Termination(137, reason, "", NOW - ago))
    return pod("b", is_ready, containers=(container,), **fields)


FAULTS = {
    "all is well": (promoted(), None),
    "silence": (promoted(pending=SILENCE), "no answer"),
    "up to a quarter of an hour later": (promoted(899, pending=SILENCE), "no answer"),
    "and no later": (promoted(900, pending=SILENCE), None),
    "that began before the rollout": (promoted(pending=pending(waiting(111))), None),
    "in a deep queue that moved until after it": (
        promoted(pending=pending(waiting(500), answered_at=NOW - 90)),
        "no answer",
    ),
    "before the new leader has had its minute": (promoted(55, pending=SILENCE), None),
    "just after an outage": (promoted(pending=SILENCE, watch_healthy_since=NOW - 59), None),
    "when it is switched off": (
        promoted(record=B._replace(policy=RolloutPolicy(auto_rollback=False)), pending=SILENCE),
        None,
    ),
    "twice in a row": (promoted(state={"fallback": ""}, pending=SILENCE), None),
    "halfway, while the new one leads": (promoted(state={"promoted_at": 0}, pending=SILENCE), "no answer"),
    "or the old one": (promoted(state={"promoted_at": 0}, pending=SILENCE, leases=led_by("a")), None),
    "with a new name that nobody uses": (promoted(record=WITH_ANOTHER_NAME, pending=SILENCE), "no answer"),
    "or that a Pod waits for": (promoted(record=WITH_ANOTHER_NAME, pending=pending(waiting(61), name="new")), None),
    "errors alone": (promoted(pending=pending(*ERRORS)), None),
    "that the old revision does not have": (tried(ProofOutcome.FAILED), "on trial"),
    "that no trial shows": (tried(ProofOutcome.PROVED, is_complete=True), None),
    "that could not be tried": (tried(ProofOutcome.INCONCLUSIVE), None),
    "beside a new binder": (tried(ProofOutcome.PROVED, True, record=with_config("b", **BINDER)), "bind extender"),
    "that binds others": (tried(ProofOutcome.PROVED, True, {"": NOW - 1}, record=with_config("b", **BINDER)), None),
    "or is not new": (
        tried(ProofOutcome.PROVED, True, record=with_config("b", **BINDER), before=with_config("a", **BINDER)),
        None,
    ),
    "a crash loop": (down(30, pods=[exited(30)]), "OOMKilled"),
    "one crash": (down(29, pods=[exited(29)]), None),
    "a lost node": (down(90, pods=[pod("b", False, containers=(Container("scheduler", is_ready=True),))]), None),
    "a node that restarted": (down(90, pods=[exited(30, "Unknown")]), None),
    "exits in an outage": (down(90, pods=[exited(80)], watch_healthy_since=NOW - 70), None),
    "down since before the rollout": (down(200, pods=[exited(5)]), None),
    "no leader": (down(60, leases=led_by("b", 90)), "no Pod renews"),
    "for as long as a lost node's Pod looks ready": (down(50, leases=led_by("b", 90)), None),
    "or just after an outage": (down(90, leases=led_by("b", 120), watch_healthy_since=NOW - 30), None),
}


@pytest.mark.parametrize(("seen", "words"), **table(FAULTS))
def test_faults(seen, words):
    found = fault(seen)
    assert words in found.cause if words else found is None


def test_only_errors_on_probation_are_put_on_trial():
    [request] = diagnoses(promoted(pending=pending(*ERRORS)))
    assert (request.record.id, request.baseline.id) == (B.id, RECORDS["a"].id)
    for seen in (promoted(pending=SILENCE), promoted(900, pending=pending(*ERRORS)), promoted(pending=PendingPods())):
        assert not list(diagnoses(seen))


def held(acquired_ago=50, renewed_ago=1, duration=86400):
    return led_by("b", renewed_ago, acquired=NOW - acquired_ago, duration=duration)


LEASES = {
    "a live holder": (scene(leases=held(), pods=[pod("b")]), False),
    "whose node is out of reach": (scene(leases=held(5000, 4000), pods=[pod("b", False)]), False),
    "whose container has ended": (scene(leases=held(), pods=[exited(1)]), True),
    "and runs again": (scene(leases=held(), pods=[exited(1, is_ready=True)]), True),
    "and has taken the Lease since": (scene(leases=held(), pods=[exited(50, is_ready=True)]), False),
    "whose sidecar has ended": (
        scene(leases=held(), pods=[pod("b", containers=(Container("side", last_exit=Termination(1, "", "", NOW)),))]),
        False,
    ),
    "whose Pod has ended and gone": (scene(leases=held(), departed=exited(1)), True),
    "or was removed by force": (scene(leases=held(), departed=pod("b")), False),
    "and has been silent for two minutes": (scene(leases=held(500, 120)), True),
    "as far as we could see": (scene(leases=held(500, 120), watch_healthy_since=NOW - 10), False),
    "a holder with a host name of its own": (scene(leases=led_by("b", 500, holder="x_1", duration=86400)), False),
    "none": (scene(leases=led_by("", 500)), False),
}


@pytest.mark.parametrize(("seen", "is_freed"), **table(LEASES))
def test_leases(seen, is_freed):
    assert bool(abandoned_lease(seen)) == is_freed
