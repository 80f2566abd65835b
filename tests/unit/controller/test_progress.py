"""A revision's way from its acceptance to its promotion, and back."""

import json
from dataclasses import replace

import pytest

from schedop.controller.decide.plan import plan_history
from schedop.controller.decide.progress import advanced, assignments
from schedop.controller.decide.proof import Finding, Purpose, Question, Trials
from schedop.resources.course import Course, Outcome, Phase, Policy
from schedop.resources.history import STATE_ANNOTATION, History, Record
from tests.support.offline import table
from tests.support.scenes import (
    LETTERS,
    NOW,
    PROVING,
    RECORDS,
    backlog,
    deployment,
    led_by,
    new,
    pod,
    profile,
    replica_set,
    rolling,
    scene,
    stored,
    waiting,
)

A, B, C = (RECORDS[letter] for letter in "abc")
UNPROVED = B._replace(policy=Policy(proof=False))
AFTER_A = Course(started_at=int(NOW) - 30, promoted_at=int(NOW) - 20, liable_from=int(NOW) - 30, fallback=A.id)
FAILED = Course(Phase.PROOF_FAILED, proof=Outcome.FAILED)
ROLLED_BACK = AFTER_A._replace(phase=Phase.ROLLED_BACK, retry="1")


def on_b(course=AFTER_A, **changes):
    running = {
        "deployment": deployment("b"),
        "replica_sets": [replica_set("b")],
        "pods": [pod("b")],
        "leases": led_by("b"),
    }
    return scene(revisions=[stored("a", 1), stored("b", 2, course=course)], **running | changes)


def back_on_a(**changes):
    revisions = [stored("a", 3), stored("b", 2, course=ROLLED_BACK)]
    revisions[0] = replace(revisions[0], record=revisions[0].record._replace(admitted=3))
    return scene(revisions=revisions, **changes)


def trying(outcome=None, course=PROVING, **changes):
    seen = scene(revisions=[stored("a", 1), stored("b", course=course)], **changes)
    findings = {Question.of(Purpose.PROOF, seen.history.target): Finding(outcome, "why")} if outcome else {}
    return replace(seen, trials=Trials(findings))


def failed_earlier(**changes):
    """The user went back to "a" after "b" had failed its proof."""
    back = replace(stored("a", 1), record=stored("a", 1).record._replace(accepted=3))
    return scene(revisions=[stored("b", course=FAILED), back], **changes)


def told(history):
    course = history.target.course
    back = f", back to {LETTERS[history.fallback.id]}" if history.fallback else ""
    return f"{LETTERS[history.target.id]} {course.phase} {course.proof}; runs {LETTERS[history.goal.id]}{back}"


CASES = {
    "a first revision needs no proof": (new(), A, "a Admitted Skipped; runs a"),
    "an edit does": (scene(), B, "b Proving Skipped; runs a"),
    "unless it is switched off": (scene(), UNPROVED, "b Admitted Skipped; runs b, back to a"),
    "or the scheduler is down": (scene(pods=[]), B, "b Admitted Skipped; runs b, back to a"),
    "which skips no proof that has begun": (trying(pods=[]), B, "b Proving Skipped; runs a"),
    "proved": (trying(Outcome.PROVED), B, "b Admitted Proved; runs b, back to a"),
    "also while the spec is invalid": (trying(Outcome.PROVED), None, "b Admitted Proved; runs b, back to a"),
    "not tried": (trying(Outcome.UNTRIED), B, "b Admitted Untried; runs b, back to a"),
    "failed": (trying(Outcome.FAILED), B, "b ProofFailed Failed; runs a"),
    "and passed later": (trying(Outcome.PROVED, Course(Phase.PROOF_FAILED)), B, "b Admitted Proved; runs b, back to a"),
    "but a repeat that cannot run lifts no failure": (
        trying(Outcome.UNTRIED, FAILED),
        B,
        "b ProofFailed Failed; runs a",
    ),
    "nor does applying the spec again": (failed_earlier(), B, "b ProofFailed Failed; runs a"),
    "even while the scheduler is down": (failed_earlier(pods=[]), B, "b ProofFailed Failed; runs a"),
    "unless a retry comes with it": (failed_earlier(profile=profile(retry="1")), B, "b Proving Failed; runs a"),
    "or overruled": (trying(course=Course(Phase.PROOF_FAILED)), UNPROVED, "b Admitted Skipped; runs b, back to a"),
    "a finding is for its own revision": (trying(Outcome.PROVED), C, "c Proving Skipped; runs a"),
    "a revert to what runs needs none": (trying(Outcome.FAILED), A, "a Admitted Skipped; runs a"),
    "nor in the middle of a rollout": (rolling(), A, "a Admitted Skipped; runs a"),
    "a revert to history does": (on_b(), A, "a Proving Skipped; runs b, back to a"),
    "the last good one moves on": (on_b(), C._replace(policy=UNPROVED.policy), "c Admitted Skipped; runs c, back to b"),
    "but not to one whose Pods wait": (
        on_b(backlog=backlog(waiting(10))),
        C._replace(policy=UNPROVED.policy),
        "c Admitted Skipped; runs c, back to a",
    ),
    "a rollback stays": (back_on_a(profile=profile(retry="1")), B, "b RolledBack Skipped; runs a"),
    "also without the annotation": (back_on_a(), B, "b RolledBack Skipped; runs a"),
    "until a retry": (back_on_a(profile=profile(retry="2")), B, "b Proving Skipped; runs a"),
    "or until it is switched off": (
        back_on_a(),
        B._replace(policy=Policy(auto_rollback=False)),
        "b Proving Skipped; runs a",
    ),
    "one that was cut short is finished": (on_b(ROLLED_BACK), B, "b RolledBack Skipped; runs a"),
}


@pytest.mark.parametrize(("seen", "wanted", "expected"), **table(CASES))
def test_the_next_history(seen, wanted, expected):
    assert told(advanced(seen, wanted)) == expected


@pytest.mark.parametrize(("seen", "wanted", "_"), **table(CASES))
def test_what_was_stored_is_read_whole_and_not_written_again(seen, wanted, _):
    history = advanced(seen, wanted)
    read = [Record.read(json.loads(json.dumps(each.as_object("p")))) for each in history.records.values()]
    assert History.of(read) == history
    again = replace(seen, revisions=[replace(stored(LETTERS[each.id]), record=each) for each in read])
    assert not list(plan_history(again, advanced(again, wanted)))


def test_a_rollback_writes_its_cause_first_and_leaves_no_way_further_back():
    seen = on_b()
    history = advanced(seen, B, "it is silent")
    assert (told(history), history.target.course.cause) == ("b RolledBack Skipped; runs a", "it is silent")
    assert [change.name for change in plan_history(seen, history)] == [f"schedop-p-{B.id}", f"schedop-p-{A.id}"]


def test_a_record_tells_who_changed_what():
    course = advanced(scene(profile=profile(generation=2, manager="helm")), B).target.course
    assert (course.manager, course.change, course.accepted_at) == ("helm", "spec.config.parallelism: 1 -> 2", NOW)


def test_a_record_of_the_first_release_may_run():
    found = A._replace(accepted=4).as_object("p")
    annotations = found["metadata"]["annotations"]
    state = json.loads(annotations[STATE_ANNOTATION])
    annotations[STATE_ANNOTATION] = json.dumps({key: state[key] for key in ("replicas", "choice", "rolledOut")})
    assert History.of([Record.read(found)]).goal == A._replace(accepted=4, admitted=4)


def test_a_trial_that_lacks_room_gets_the_edits_scale_down():
    seen = replace(trying(), revisions=[stored("a", 1, replicas=3), stored("b", course=PROVING)])
    assert advanced(seen, B).goal.replicas == 3
    assert advanced(replace(seen, trials=Trials(refusal="exceeded quota")), B).goal.replicas == 1


def test_a_suspended_profile_has_no_trial():
    [assignment] = assignments(trying())
    assert (assignment.record.id, assignment.control.id) == (B.id, A.id)
    assert not list(assignments(trying(profile=profile(is_suspended=True))))
