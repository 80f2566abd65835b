"""Readiness, the conditions that follow from it, their Events, and when to look again."""

from dataclasses import replace

import pytest

from schedop.api.route import Route
from schedop.api.status import ProfileState, Reason, Status
from schedop.controller.decide.decision import Blocker, Decision, ProblemList
from schedop.controller.decide.events import events_between
from schedop.controller.decide.readiness import readiness
from schedop.controller.decide.requeue import requeue_after
from schedop.controller.decide.route_proof import route_proof_key
from schedop.controller.decide.status import status_for
from schedop.gojson.decoding import decode
from schedop.problems.codes import Code
from schedop.problems.problem import ROOT, SPEC, error, warning
from schedop.proof.results import TrialProgress, TrialResult, TrialResults
from schedop.state.rollout_state import FailedPod, Phase, ProofOutcome, RolloutState
from schedop.state.views import Container, Termination
from tests.support.observed import (
    PROVING,
    PULLED_ONCE,
    RECORDS,
    UNPULLABLE,
    canary_unanswered,
    deployment,
    led_by,
    new,
    pending,
    pod,
    profile,
    record_of,
    replica_set,
    rolling,
    scene,
    stored,
    unreadable,
    waiting,
    with_config,
)
from tests.support.offline import table

FINE = Decision()
INVALID = Decision(ProblemList().plus([error(Code.REQUIRED, SPEC / "x", "is missing")]))
WARNED = Decision(ProblemList().plus([warning(Code.IGNORED, SPEC / "x", "is ignored")]))
CONFLICT = Decision(blocker=Blocker(Reason.RESOURCE_CONFLICT, "not ours"))
CRASHED = (Container("scheduler", last_exit=Termination(1, "Error", "lost the Lease")),)
ON_B = {"revisions": [stored("b", 2)], "deployment": deployment("b"), "replica_sets": [replica_set("b")]}


def status_of(seen, decision=FINE):
    return status_for(seen, decision, readiness(seen, decision))


def starting(reason=None, generation=1, **fields):
    return rolling(profile=profile(reason, "b", generation), pods=[pod("a"), pod("b", False, **fields)])


ROUTED = Decision(wanted=RECORDS["a"], route=Route())
ROUTE_FAILURE = TrialResult(ProofOutcome.FAILED, "no fit", failed_pod=FailedPod(body={}))


def on_trial(**fields):
    return scene(revisions=[stored("a", 1), stored("b", state=PROVING)], trial_pods=[pod("b", False, **fields)])


UNHURRIED = with_config("a", leaderElection={"retryPeriod": "26s"})
# The state, Ready's reason, and the conditions that are true. test_scheduling.py covers Scheduling.
STATES = {
    "at rest": (scene(), FINE, "RolledOut, RolledOut: Valid Available Ready"),
    "an invalid spec": (scene(), INVALID, "Invalid, InvalidSpec: Available Stalled"),
    "suspended": (scene(profile=profile(is_suspended=True)), FINE, "Suspended, Suspended: Valid Available Ready"),
    "created suspended": (new(profile=profile(is_suspended=True)), FINE, "Suspended, Suspended: Valid"),
    "an obstacle": (scene(), CONFLICT, "Blocked, ResourceConflict: Valid Available Stalled"),
    "an unreadable revision": (
        scene(revisions=[unreadable("a")]),
        CONFLICT,
        "Blocked, ResourceConflict: Valid Available Stalled",
    ),
    "whose leader has gone": (
        scene(revisions=[unreadable("a")], leases=led_by("a", 16)),
        CONFLICT,
        "Blocked, ResourceConflict: Valid Stalled",
    ),
    "nothing stored": (new(), FINE, "Unrecorded, Retrying: Valid Reconciling"),
    "under way": (rolling(), FINE, "RollingOut, RollingOut: Valid Available Reconciling"),
    "finished, but an old Pod leads": (
        scene(**ON_B, pods=[pod("a"), pod("b")]),
        FINE,
        "RollingOut, RollingOut: Valid Available Reconciling",
    ),
    "the new one leads": (
        scene(**ON_B, pods=[pod("b")], leases=led_by("b")),
        FINE,
        "RolledOut, RolledOut: Valid Available Ready",
    ),
    "a standby restarts": (
        scene(profile=profile("RolledOut"), deployment=deployment("a", finished=False)),
        FINE,
        "RolledOut, RolledOut: Valid Available Ready",
    ),
    "one failed pull": (starting(containers=PULLED_ONCE), FINE, "RollingOut, RollingOut: Valid Available Reconciling"),
    "two": (starting(containers=UNPULLABLE), FINE, "Failed, RolloutFailed: Valid Available Stalled"),
    "a restarted operator counts anew": (
        starting("RolloutFailed", containers=PULLED_ONCE),
        FINE,
        "Failed, RolloutFailed: Valid Available Stalled",
    ),
    "an earlier generation's failure does not count": (
        starting("RolloutFailed", generation=2, containers=PULLED_ONCE),
        FINE,
        "RollingOut, RollingOut: Valid Available Reconciling",
    ),
    "a new Pod crashes": (starting(containers=CRASHED), FINE, "Failed, RolloutFailed: Valid Available Stalled"),
    "an old one crashes once": (
        scene(profile=profile("RolledOut"), pods=[pod("a", False, containers=CRASHED)]),
        FINE,
        "Down, NoReadyReplicas: Valid Reconciling",
    ),
    "the progress deadline": (
        rolling(deployment=deployment("b", finished=False, overdue="ProgressDeadlineExceeded")),
        FINE,
        "Failed, RolloutFailed: Valid Available Stalled",
    ),
    "that of an earlier template": (
        rolling(deployment=deployment("b", finished=False, overdue="ProgressDeadlineExceeded", is_observed=False)),
        FINE,
        "RollingOut, RollingOut: Valid Available Reconciling",
    ),
    "a leader that stops renewing": (scene(leases=led_by("a", 16)), FINE, "Down, NoLeader: Valid Reconciling"),
    "a hand-over from one that is gone": (
        scene(profile=profile("RolledOut"), leases=led_by("f", 16)),
        FINE,
        "RolledOut, RolledOut: Valid Available Ready",
    ),
    "a standby with OpenShift's timings takes its time": (
        scene(revisions=[stored("a", 1, record=UNHURRIED)], leases=led_by("", 50)),
        FINE,
        "RollingOut, RollingOut: Valid Available Reconciling",
    ),
    "a new route": (scene(), ROUTED, "ProvingRoute, RollingOut: Valid Available Reconciling"),
    "that fails its proof": (
        scene(trials=TrialResults({route_proof_key(scene(), ROUTED): ROUTE_FAILURE})),
        ROUTED,
        "RouteRefused, ProofFailed: Valid Available Stalled",
    ),
    "on trial": (on_trial(), FINE, "Proving, RollingOut: Valid Available Reconciling"),
    "whose Pod cannot start": (on_trial(containers=UNPULLABLE), FINE, "Failed, RolloutFailed: Valid Available Stalled"),
    "or never turns ready": (on_trial(age=301), FINE, "Failed, RolloutFailed: Valid Available Stalled"),
    "or is refused": (
        replace(on_trial(), trials=TrialResults(progress=TrialProgress(refusal="exceeded quota"))),
        FINE,
        "Failed, RolloutFailed: Valid Available Stalled",
    ),
    "a failed proof": (
        scene(revisions=[stored("a", 1), stored("b", state=RolloutState(Phase.PROOF_FAILED))]),
        FINE,
        "Refused, ProofFailed: Valid Available Stalled",
    ),
    "a rollback": (
        scene(revisions=[stored("a", 1), stored("b", state=RolloutState(Phase.ROLLED_BACK, fallback=RECORDS["a"].id))]),
        FINE,
        "Refused, RolledBack: Valid Available Stalled",
    ),
    "Pods without a verdict": (
        canary_unanswered(scene(pending=pending(waiting(61)))),
        FINE,
        "Stalled, NoVerdict: Valid Available Stalled",
    ),
    "that nobody follows": (scene(leases=led_by("f", 40)), FINE, "Down, NoLeader: Valid Reconciling"),
}


@pytest.mark.parametrize(("seen", "decision", "expected"), **table(STATES))
def test_states(seen, decision, expected):
    status = status_of(seen, decision)
    true = " ".join(
        condition.type
        for condition in status.conditions
        if condition.status == "True" and condition.type != "Scheduling"
    )
    assert f"{readiness(seen, decision).state}, {status.condition('Ready').reason}: {true}" == expected


def test_the_table_has_every_state():
    assert {expected.partition(",")[0] for *_, expected in STATES.values()} == set(ProfileState)


@pytest.mark.parametrize(("seen", "decision", "_"), **table(STATES))
def test_a_status_that_was_written_is_not_written_again(seen, decision, _):
    written = decode(Status, status_of(seen, decision).render(), ROOT)[0]
    again = replace(seen, profile=replace(seen.profile, status=written), now=seen.now + 1)
    assert status_of(again, decision) == written


def test_only_a_condition_that_turns_gets_a_new_time():
    assert status_of(scene(profile=profile("RolledOut"))).condition("Ready").last_transition_time == "then"
    assert status_of(rolling(profile=profile("RolledOut"))).condition("Ready").last_transition_time.startswith("2027-")


def test_messages_hide_credentials_and_spell_out_escapes():
    spec = {
        "workload": {"podTemplate": {"spec": {"containers": [{"env": [{"name": "API_TOKEN", "value": "s3cr3t"}]}]}}}
    }
    refused = Decision(blocker=Blocker(Reason.APPLY_FAILED, "no s3cr3t\nnor http://u:p@h/?k=v"))
    message = status_of(scene(profile=profile(spec=spec)), refused).condition("Stalled").message
    assert message == r"no [hidden]\nnor http://...@h/?k=[hidden]"

    record = record_of({"config": {"profiles": [{"schedulerName": "a\x1b[2J"}]}})
    running = replace(deployment("a"), revision=record.id)
    seen = scene(profile=profile(), revisions=[stored("a", 1, record=record)], deployment=running)
    seen = replace(seen, pods=[replace(pod("a"), revision=record.id)])
    assert status_of(seen).condition("Ready").message.endswith(r"serves a\x1b[2J")


EVENTS = {
    "the first status": (profile(), scene(), FINE, ["Normal RolledOut"]),
    "no change": (profile("RolledOut"), scene(), FINE, []),
    "a warning that no edit caused": (profile("RolledOut"), scene(), WARNED, ["Warning Ignored"]),
    "Pods that wait": (
        profile("RolledOut"),
        canary_unanswered(scene(pending=pending(waiting(61)))),
        FINE,
        ["Warning NoVerdict"],
    ),
    "also behind an invalid spec": (
        profile("InvalidSpec"),
        canary_unanswered(scene(pending=pending(waiting(61)))),
        INVALID,
        ["Warning NoVerdict"],
    ),
    "an edit with a warning": (
        profile("RolledOut"),
        scene(profile=profile(generation=2)),
        WARNED,
        ["Normal RolledOut", "Warning Ignored"],
    ),
    "a stall": (profile("RolledOut"), scene(), INVALID, ["Warning InvalidSpec"]),
    "an outage": (profile("RolledOut"), scene(pods=[]), FINE, ["Warning NoReadyReplicas"]),
}


@pytest.mark.parametrize(("before", "seen", "decision", "expected"), **table(EVENTS))
def test_events(before, seen, decision, expected):
    found = events_between(before.status, status_of(seen, decision))
    assert [f"{condition.type} {condition.reason}" for condition in found] == expected


LOOKS = {
    "nothing runs": (new(), FINE, None),
    "when the Lease would expire": (scene(), FINE, 14.1),
    "also beside an unreadable revision": (scene(revisions=[unreadable("a")], leases=led_by("a", 13)), CONFLICT, 2.1),
    "when a hand-over would be overdue": (scene(leases=led_by("f", 30)), FINE, 7.6),
    "a stranger's object may go": (new(), CONFLICT, 5),
    "a waiting Pod ages": (starting(unscheduled="0/3"), FINE, 5),
    "the server may relent": (new(), Decision(is_refused=True), 15.1),
}


@pytest.mark.parametrize(("seen", "decision", "seconds"), **table(LOOKS))
def test_the_next_look(seen, decision, seconds):
    assert requeue_after(seen, decision) == pytest.approx(seconds)


def test_errors_are_listed_before_earlier_warnings():
    both = WARNED.problems.plus([error(Code.REQUIRED, SPEC / "y", "is missing")])
    assert [problem.severity for problem in both.first] == ["Error", "Warning"]
