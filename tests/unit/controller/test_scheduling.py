"""The condition Scheduling, the checks that it asks for, and the Pods that are reported as stuck."""

from dataclasses import replace

import pytest

from schedop.api.status import Finding
from schedop.controller.decide import stuck_pods
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.pending import PendingPods
from schedop.controller.decide.readiness import readiness
from schedop.controller.decide.scheduling import needs_diagnosis, wanted_canary
from schedop.controller.decide.status import status_for
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose
from schedop.state.rollout_state import ProofOutcome, RolloutState
from tests.support.observed import (
    BIND_ERROR,
    NOW,
    TYPO_ERROR,
    canary_answered,
    canary_unanswered,
    checked,
    failing,
    led_by,
    made_up_pod_failed,
    pending,
    profile,
    record_of,
    scene,
    stored,
    waiting,
    with_config,
)
from tests.support.offline import table

KAI = [stored("a", 1, record=record_of({"scheduler": "kai", "version": "v0.17.0"}))]
GPUS_ONLY = {"managedResources": [{"name": "a.b/gpu"}]}


def scheduling(seen):
    return status_for(seen, Decision(), readiness(seen, Decision())).condition("Scheduling")


def with_pods(*pods, **fields):
    return scene(pending=pending(*pods, **fields))


def binding(found, extender=None, **changes):
    revisions = [stored("a", 1, record=with_config("a", extenders=[{"bindVerb": "bind", **(extender or {})}]))]
    return scene(revisions=revisions, pending=found, **changes)


def reported(reason, seen=None):
    """Return the same view, but with Scheduling false for the last five minutes."""
    before = profile(reason)
    before.earlier.stall = Finding(reason=reason, message="first", since=int(NOW - 300))
    return replace(seen or scene(), profile=before)


def overtaken(pod, answered):
    return pending(pod, answered_at=NOW, youngest_answered=answered)


def inconclusive(seen, purpose, **fields):
    return checked(seen, purpose, ProofOutcome.INCONCLUSIVE, **fields)


SILENCE, ERRORS = with_pods(waiting(60)), with_pods(failing(60))
CASES = {
    "no Pod waits": (scene(), "Answering"),
    "a Pod without an answer is only a suspicion": (SILENCE, "Answering"),
    "which an unanswered canary confirms": (canary_unanswered(SILENCE), "NoVerdict"),
    "and an answered canary ends": (canary_answered(SILENCE), "Answering"),
    "and a refused canary leaves open": (inconclusive(SILENCE, Purpose.CANARY), "NotChecked"),
    "a Pod that has waited under a minute": (canary_unanswered(with_pods(waiting(59))), "Answering"),
    "another scheduler's Pod": (canary_unanswered(with_pods(waiting(600), name="other")), "Answering"),
    "a deep queue that moves": (canary_unanswered(with_pods(waiting(600), answered_at=NOW - 59)), "Answering"),
    "and stops": (canary_unanswered(with_pods(waiting(600), answered_at=NOW - 60)), "NoVerdict"),
    "an answer since the canary": (canary_unanswered(with_pods(waiting(600), answered_at=NOW - 60), 61), "Answering"),
    "a new leader since the canary": (
        canary_unanswered(replace(SILENCE, leases=led_by("a", acquired=NOW - 5)), 30),
        "Answering",
    ),
    "Pods that fit nowhere": (canary_unanswered(with_pods(waiting(600, PendingState.UNSCHEDULABLE))), "Answering"),
    "Pods that wait for a claim": (canary_unanswered(with_pods(waiting(600, PendingState.HELD))), "Answering"),
    "errors in many namespaces": (with_pods(*(failing(600, namespace=namespace) for namespace in "abc")), "Answering"),
    "errors that our own test Pod gets too": (made_up_pod_failed(ERRORS), "SchedulerErrors"),
    "but from another source": (made_up_pod_failed(with_pods(failing(60, TYPO_ERROR))), "Answering"),
    "but Pods are being bound": (made_up_pod_failed(with_pods(failing(60), bound_at={"": NOW - 59})), "Answering"),
    "but a Pod was bound since the trial": (
        made_up_pod_failed(with_pods(failing(60), bound_at={"": NOW - 70}), ago=80),
        "Answering",
    ),
    "errors that no trial could check": (inconclusive(ERRORS, Purpose.DIAGNOSIS), "NotChecked"),
    "errors of a suspended profile": (replace(ERRORS, profile=profile(is_suspended=True)), "NotChecked"),
    "an error from the bind call": (binding(pending(failing(60, BIND_ERROR))), "SchedulerErrors"),
    "after which a Pod was bound": (binding(pending(failing(600, BIND_ERROR), bound_at={"": NOW - 500})), "Answering"),
    "from before we watched": (binding(pending(failing(600, BIND_ERROR)), watch_healthy_since=NOW - 99), "Answering"),
    "a plugin's error that quotes the binder": (binding(pending(failing(60, TYPO_ERROR))), "Answering"),
    "a filter's error beside a binder": (binding(pending(failing(60))), "Answering"),
    "the binder's own words": (binding(pending(failing(60, "no device"))), "SchedulerErrors"),
    "which could be a filter's": (binding(pending(failing(60, "no device")), {"filterVerb": "f"}), "Answering"),
    "in two namespaces": (
        binding(pending(*(failing(60, "no device", namespace=namespace) for namespace in "ab")), {"filterVerb": "f"}),
        "SchedulerErrors",
    ),
    "a binder leaves a Pod behind": (binding(overtaken(waiting(61), {0: NOW})), "NoVerdict"),
    "and only the canary overtakes it": (canary_answered(binding(pending(waiting(61)))), "NoVerdict"),
    "that it does not manage": (binding(overtaken(waiting(61), {0: NOW}), GPUS_ONLY), "Answering"),
    "that may take no status": (binding(overtaken(waiting(61, is_oversized=True), {0: NOW})), "Answering"),
    "for a Pod that goes first": (binding(overtaken(waiting(61), {9: NOW})), "Answering"),
    "or that a new leader found too": (
        binding(overtaken(waiting(61), {0: NOW - 30}), leases=led_by("a", acquired=NOW - 20)),
        "Answering",
    ),
    "a new watch has not seen the queue move yet": (
        canary_unanswered(replace(SILENCE, watch_healthy_since=NOW - 59)),
        "Answering",
    ),
    "a new profile finds old Pods": (
        canary_unanswered(replace(SILENCE, profile=profile(created=NOW - 5))),
        "Answering",
    ),
    "so does a new revision": (
        canary_unanswered(replace(SILENCE, revisions=[stored("a", 1, state=RolloutState(promoted_at=NOW - 5))])),
        "Answering",
    ),
    "a fault outlasts a restart": (reported("NoVerdict", replace(SILENCE, watch_healthy_since=NOW)), "NoVerdict"),
    "and a list": (reported("NoVerdict", scene(pending=PendingPods(is_listed=False))), "NoVerdict"),
    "and its Pods": (made_up_pod_failed(reported("SchedulerErrors")), "SchedulerErrors"),
    "until its check passes": (
        checked(reported("SchedulerErrors"), Purpose.DIAGNOSIS, ProofOutcome.PROVED),
        "Answering",
    ),
    "but not the other check": (canary_answered(reported("SchedulerErrors")), "SchedulerErrors"),
    "or a Pod is bound": (
        made_up_pod_failed(reported("SchedulerErrors", with_pods(bound_at={"": NOW - 99}))),
        "Answering",
    ),
    "a check that cannot run now": (
        inconclusive(reported("NoVerdict"), Purpose.CANARY, is_transient=True),
        "NoVerdict",
    ),
    "or ever, with no Pod stuck": (inconclusive(reported("NoVerdict"), Purpose.CANARY), "Answering"),
    "no right to watch Pods": (scene(pending=PendingPods(refusal="forbidden")), "NotWatched"),
    "KAI": (scene(revisions=KAI, pending=pending(waiting(600), name="kai-scheduler")), "NotWatched"),
}
_STATUS = {"Answering": "True", "NotWatched": "Unknown", "NotChecked": "Unknown"}


@pytest.mark.parametrize(("seen", "reason"), **table(CASES))
def test_the_condition(seen, reason):
    found = scheduling(seen)
    assert found.reason == reason
    assert found.status == _STATUS.get(reason, "False")


def test_the_message_does_not_follow_the_pods():
    assert "team/web-60" in scheduling(canary_unanswered(SILENCE)).message
    assert scheduling(canary_unanswered(reported("NoVerdict", SILENCE))).message == "first"


CHECKS = {
    "nothing is suspicious": (with_pods(waiting(59), failing(58)), False, False),
    "silence": (SILENCE, True, False),
    "errors": (ERRORS, False, True),
    "errors, and a Pod was bound since": (with_pods(failing(600), bound_at={"": NOW - 500}), False, False),
    "a reported silence": (reported("NoVerdict"), True, False),
    "reported errors": (reported("SchedulerErrors"), False, True),
}


@pytest.mark.parametrize(("seen", "canary", "diagnosis"), **table(CHECKS))
def test_a_check_runs_only_on_a_suspicion_or_a_fault(seen, canary, diagnosis):
    assert (wanted_canary(seen) is not None) == canary
    assert needs_diagnosis(seen) == diagnosis


def test_the_warning_names_the_oldest_stuck_pods_and_none_of_a_long_queue():
    seen = with_pods(waiting(900), *(failing(seconds) for seconds in (61, 62, 63, 64)), answered_at=NOW)
    [found] = stuck_pods.stuck_pod_warnings(seen, stuck_pods.stuck(seen), ())
    assert "team/web-64, team/web-63, team/web-62 and others" in found.message
    assert not stuck_pods.stuck_pod_warnings(seen, stuck_pods.stuck(seen), ("PodsStuck",))
