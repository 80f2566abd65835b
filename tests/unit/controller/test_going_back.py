"""When a revision is rolled back, and when a Lease is freed."""

from dataclasses import replace

import pytest

from schedop.api.status import Condition
from schedop.controller.decide.backlog import Backlog, Wait
from schedop.controller.decide.going_back import blame, fault
from schedop.controller.decide.leases import abandoned_lease
from schedop.controller.decide.proof import Finding, Purpose, Question, Trials
from schedop.controller.decide.views import Container, Exit
from schedop.gojson.gotypes import timestamp
from schedop.resources.course import Course, Outcome, Policy
from schedop.schedulers.base import NAME_CLAIM, Claim
from tests.support.offline import table
from tests.support.scenes import (
    NOW,
    RECORDS,
    backlog,
    deployment,
    led_by,
    pod,
    profile,
    scene,
    stored,
    waiting,
    with_config,
)

SILENCE = backlog(waiting(61))
ERRORS = [waiting(70, Wait.ERROR, "web"), waiting(61, Wait.ERROR, "jobs")]
BINDER = {"extenders": [{"urlPrefix": "http://a", "bindVerb": "bind"}]}
B = RECORDS["b"]
WITH_ANOTHER_NAME = B._replace(outline=B.outline._replace(claims=(*B.outline.claims, Claim(NAME_CLAIM, "new"))))


def promoted(ago=100, record=None, before=None, course=None, **changes):
    """ "b" replaced "a", in a rollout of ten seconds."""
    times = {"started_at": NOW - ago - 10, "liable_from": NOW - ago - 10, "promoted_at": NOW - ago}
    course = Course(**times | {"fallback": RECORDS["a"].id} | (course or {}))
    revisions = [stored("a", 1, record=before), stored("b", 2, record=record, course=course)]
    usual = {"deployment": deployment("b"), "pods": [pod("b")], "leases": led_by("b"), "profile": profile(created=0)}
    return scene(revisions=revisions, **usual | changes)


def tried(outcome, is_complete=False, bound_at=None, **changes):
    seen = promoted(backlog=backlog(*ERRORS, bound_at=bound_at or {}), **changes)
    finding = Finding(outcome, "on trial", is_complete)
    return replace(seen, trials=Trials({Question.of(Purpose.BLAME, seen.history.goal): finding}))


def down(seconds, **changes):
    before = profile("NoLeader", created=0)
    before.status.conditions.append(
        Condition(type="Available", status="False", last_transition_time=timestamp(NOW - seconds))
    )
    return promoted(profile=before, **changes)


def exited(ago, reason="OOMKilled", is_ready=False, **fields):
    container = Container("scheduler", is_ready, last_exit=Exit(137, reason, "", NOW - ago))
    return pod("b", is_ready, containers=(container,), **fields)


FAULTS = {
    "all is well": (promoted(), None),
    "silence": (promoted(backlog=SILENCE), "no verdict"),
    "up to a quarter of an hour later": (promoted(899, backlog=SILENCE), "no verdict"),
    "and no later": (promoted(900, backlog=SILENCE), None),
    "that began before the rollout": (promoted(backlog=backlog(waiting(111))), None),
    "in a deep queue that moved until after it": (
        promoted(backlog=backlog(waiting(500), answered_at=NOW - 90)),
        "no verdict",
    ),
    "before the new leader has had its minute": (promoted(55, backlog=SILENCE), None),
    "just after an outage": (promoted(backlog=SILENCE, calm_since=NOW - 59), None),
    "when it is switched off": (promoted(record=B._replace(policy=Policy(auto_rollback=False)), backlog=SILENCE), None),
    "twice in a row": (promoted(course={"fallback": ""}, backlog=SILENCE), None),
    "halfway, while the new one leads": (promoted(course={"promoted_at": 0}, backlog=SILENCE), "no verdict"),
    "or the old one": (promoted(course={"promoted_at": 0}, backlog=SILENCE, leases=led_by("a")), None),
    "with a new name that nobody uses": (promoted(record=WITH_ANOTHER_NAME, backlog=SILENCE), "no verdict"),
    "or that a Pod waits for": (promoted(record=WITH_ANOTHER_NAME, backlog=backlog(waiting(61), name="new")), None),
    "errors alone": (promoted(backlog=backlog(*ERRORS)), None),
    "that the old revision does not have": (tried(Outcome.FAILED), "on trial"),
    "that no trial shows": (tried(Outcome.PROVED, is_complete=True), None),
    "that could not be tried": (tried(Outcome.UNTRIED), None),
    "beside a new binder": (tried(Outcome.PROVED, True, record=with_config("b", **BINDER)), "bind extender"),
    "that binds others": (tried(Outcome.PROVED, True, {"": NOW - 1}, record=with_config("b", **BINDER)), None),
    "or is not new": (
        tried(Outcome.PROVED, True, record=with_config("b", **BINDER), before=with_config("a", **BINDER)),
        None,
    ),
    "a crash loop": (down(30, pods=[exited(30)]), "OOMKilled"),
    "one crash": (down(29, pods=[exited(29)]), None),
    "a lost node": (down(90, pods=[pod("b", False, containers=(Container("scheduler", is_ready=True),))]), None),
    "a node that restarted": (down(90, pods=[exited(30, "Unknown")]), None),
    "exits in an outage": (down(90, pods=[exited(80)], calm_since=NOW - 70), None),
    "down since before the rollout": (down(200, pods=[exited(5)]), None),
    "no leader": (down(60, leases=led_by("b", 90)), "no Pod renews"),
    "for as long as a lost node's Pod looks ready": (down(50, leases=led_by("b", 90)), None),
    "or just after an outage": (down(90, leases=led_by("b", 120), calm_since=NOW - 30), None),
}


@pytest.mark.parametrize(("seen", "words"), **table(FAULTS))
def test_faults(seen, words):
    found = fault(seen)
    assert words in found.cause if words else found is None


def test_only_errors_on_probation_are_put_on_trial():
    [assignment] = blame(promoted(backlog=backlog(*ERRORS)))
    assert (assignment.record.id, assignment.control.id) == (B.id, RECORDS["a"].id)
    for seen in (promoted(backlog=SILENCE), promoted(900, backlog=backlog(*ERRORS)), promoted(backlog=Backlog())):
        assert not list(blame(seen))


def held(acquired_ago=50, renewed_ago=1, duration=86400):
    return led_by("b", renewed_ago, acquired=NOW - acquired_ago, duration=duration)


LEASES = {
    "a live holder": (scene(leases=held(), pods=[pod("b")]), False),
    "whose node is out of reach": (scene(leases=held(5000, 4000), pods=[pod("b", False)]), False),
    "whose container has ended": (scene(leases=held(), pods=[exited(1)]), True),
    "and runs again": (scene(leases=held(), pods=[exited(1, is_ready=True)]), True),
    "and has taken the Lease since": (scene(leases=held(), pods=[exited(50, is_ready=True)]), False),
    "whose sidecar has ended": (
        scene(leases=held(), pods=[pod("b", containers=(Container("side", last_exit=Exit(1, "", "", NOW)),))]),
        False,
    ),
    "whose Pod has ended and gone": (scene(leases=held(), departed=exited(1)), True),
    "or was removed by force": (scene(leases=held(), departed=pod("b")), False),
    "and has been silent for two minutes": (scene(leases=held(500, 120)), True),
    "as far as we could see": (scene(leases=held(500, 120), calm_since=NOW - 10), False),
    "a holder with a host name of its own": (scene(leases=led_by("b", 500, holder="x_1", duration=86400)), False),
    "none": (scene(leases=led_by("", 500)), False),
}


@pytest.mark.parametrize(("seen", "is_freed"), **table(LEASES))
def test_leases(seen, is_freed):
    assert bool(abandoned_lease(seen)) == is_freed
