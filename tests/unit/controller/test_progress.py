"""A revision's way from its acceptance to its promotion, and back."""

import json
from dataclasses import replace

import pytest

from schedop.controller.decide.decision import Decision
from schedop.controller.decide.plan import plan_history
from schedop.controller.decide.progress import advanced
from schedop.controller.decide.rollback import Evidence, Fault
from schedop.controller.decide.wanted_trials import wanted_trials
from schedop.proof.results import Purpose, TrialKey, TrialProgress, TrialResult, TrialResults
from schedop.state.annotation import STATE_ANNOTATION
from schedop.state.history import History, RevisionRecord
from schedop.state.rollout_state import Phase, ProofOutcome, RolloutPolicy, RolloutState
from tests.support.observed import (
    LETTERS,
    NOW,
    PROVING,
    RECORDS,
    deployment,
    led_by,
    new,
    pending,
    pod,
    profile,
    replica_set,
    rolling,
    scene,
    stored,
    waiting,
)
from tests.support.offline import table

A, B, C = (RECORDS[letter] for letter in "abc")
UNPROVED = B._replace(policy=RolloutPolicy(proof=False))
AFTER_A = RolloutState(
    started_at=int(NOW) - 30, promoted_at=int(NOW) - 20, faults_count_from=int(NOW) - 30, fallback=A.id
)
FAILED = RolloutState(Phase.PROOF_FAILED, proof=ProofOutcome.FAILED)
ROLLED_BACK = AFTER_A._replace(phase=Phase.ROLLED_BACK, retry="1")


def on_b(state=AFTER_A, **changes):
    running = {
        "deployment": deployment("b"),
        "replica_sets": [replica_set("b")],
        "pods": [pod("b")],
        "leases": led_by("b"),
    }
    return scene(revisions=[stored("a", 1), stored("b", 2, state=state)], **running | changes)


def back_on_a(**changes):
    revisions = [stored("a", 3), stored("b", 2, state=ROLLED_BACK)]
    revisions[0] = replace(revisions[0], record=revisions[0].record._replace(admitted=3))
    return scene(revisions=revisions, **changes)


def trying(outcome=None, state=PROVING, **changes):
    seen = scene(revisions=[stored("a", 1), stored("b", state=state)], **changes)
    results = {TrialKey.of(Purpose.PROOF, seen.history.target): TrialResult(outcome, "why")} if outcome else {}
    return replace(seen, trials=TrialResults(results))


def failed_earlier(**changes):
    """The user went back to "a" after "b" had failed its proof."""
    back = replace(stored("a", 1), record=stored("a", 1).record._replace(accepted=3))
    return scene(revisions=[stored("b", state=FAILED), back], **changes)


def told(history):
    state = history.target.state
    back = f", back to {LETTERS[history.fallback.id]}" if history.fallback else ""
    return f"{LETTERS[history.target.id]} {state.phase} {state.proof}; runs {LETTERS[history.desired.id]}{back}"


CASES = {
    "a first revision needs no proof": (new(), A, "a Admitted Skipped; runs a"),
    "an edit does": (scene(), B, "b Proving Skipped; runs a"),
    "unless it is switched off": (scene(), UNPROVED, "b Admitted Skipped; runs b, back to a"),
    "or the scheduler is down": (scene(pods=[]), B, "b Admitted Skipped; runs b, back to a"),
    "which skips no proof that has begun": (trying(pods=[]), B, "b Proving Skipped; runs a"),
    "proved": (trying(ProofOutcome.PROVED), B, "b Admitted Proved; runs b, back to a"),
    "also while the spec is invalid": (trying(ProofOutcome.PROVED), None, "b Admitted Proved; runs b, back to a"),
    "not tried": (trying(ProofOutcome.INCONCLUSIVE), B, "b Proving Skipped; runs a"),
    "failed": (trying(ProofOutcome.FAILED), B, "b ProofFailed Failed; runs a"),
    "and passed later": (
        trying(ProofOutcome.PROVED, RolloutState(Phase.PROOF_FAILED)),
        B,
        "b Admitted Proved; runs b, back to a",
    ),
    "but a repeat that cannot run lifts no failure": (
        trying(ProofOutcome.INCONCLUSIVE, FAILED),
        B,
        "b ProofFailed Failed; runs a",
    ),
    "nor does applying the spec again": (failed_earlier(), B, "b ProofFailed Failed; runs a"),
    "even while the scheduler is down": (failed_earlier(pods=[]), B, "b ProofFailed Failed; runs a"),
    "unless a retry comes with it": (failed_earlier(profile=profile(retry="1")), B, "b Proving Failed; runs a"),
    "or overruled": (trying(state=RolloutState(Phase.PROOF_FAILED)), UNPROVED, "b Admitted Skipped; runs b, back to a"),
    "a finding is for its own revision": (trying(ProofOutcome.PROVED), C, "c Proving Skipped; runs a"),
    "a revert to what runs needs none": (trying(ProofOutcome.FAILED), A, "a Admitted Skipped; runs a"),
    "nor in the middle of a rollout": (rolling(), A, "a Admitted Skipped; runs a"),
    "a revert to history does": (on_b(), A, "a Proving Skipped; runs b, back to a"),
    "the last good one moves on": (on_b(), C._replace(policy=UNPROVED.policy), "c Admitted Skipped; runs c, back to b"),
    "but not to one whose Pods wait": (
        on_b(pending=pending(waiting(10))),
        C._replace(policy=UNPROVED.policy),
        "c Admitted Skipped; runs c, back to a",
    ),
    "a rollback stays": (back_on_a(profile=profile(retry="1")), B, "b RolledBack Skipped; runs a"),
    "also without the annotation": (back_on_a(), B, "b RolledBack Skipped; runs a"),
    "until a retry": (back_on_a(profile=profile(retry="2")), B, "b Proving Skipped; runs a"),
    "or until it is switched off": (
        back_on_a(),
        B._replace(policy=RolloutPolicy(auto_rollback=False)),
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
    read = [RevisionRecord.read(json.loads(json.dumps(record.as_object("p")))) for record in history.records.values()]
    assert History.of(read) == history
    again = replace(
        seen, revisions=[replace(stored(LETTERS[read_record.id]), record=read_record) for read_record in read]
    )
    assert not list(plan_history(again, advanced(again, wanted)))


def test_a_rollback_writes_its_cause_first_and_leaves_no_way_further_back():
    seen = on_b()
    history = advanced(seen, B, Fault("NoAnswer", Evidence("it is silent")))
    assert told(history) == "b RolledBack Skipped; runs a"
    assert history.target.state.cause == "it is silent"
    assert [change.name for change in plan_history(seen, history)] == [f"schedop-p-{B.id}", f"schedop-p-{A.id}"]


def test_a_record_tells_who_changed_what():
    state = advanced(scene(profile=profile(generation=2, manager="helm")), B).target.state
    assert state.manager == "helm"
    assert state.change == "spec.config.parallelism: 1 -> 2"
    assert state.accepted_at == NOW


def test_a_record_of_the_first_release_may_run():
    found = A._replace(accepted=4).as_object("p")
    annotations = found["metadata"]["annotations"]
    state = json.loads(annotations[STATE_ANNOTATION])
    annotations[STATE_ANNOTATION] = json.dumps({key: state[key] for key in ("replicas", "choice", "rolledOut")})
    assert History.of([RevisionRecord.read(found)]).desired == A._replace(accepted=4, admitted=4)


def test_a_trial_that_lacks_room_gets_the_edits_scale_down():
    seen = replace(trying(), revisions=[stored("a", 1, replicas=3), stored("b", state=PROVING)])
    assert advanced(seen, B).desired.replicas == 3
    assert (
        advanced(
            replace(seen, trials=TrialResults(progress=TrialProgress(refusal="exceeded quota"))), B
        ).desired.replicas
        == 1
    )


def test_a_suspended_profile_has_no_trial():
    [request] = wanted_trials(trying(), Decision())
    assert request.record.id == B.id
    assert request.baseline.id == A.id
    assert not list(wanted_trials(trying(profile=profile(is_suspended=True)), Decision()))
