"""When a revision is rolled back, and when a Lease is freed."""

import pytest

from schedop.controller.decide.leases import abandoned_lease
from schedop.controller.decide.pending import PendingPods
from schedop.controller.decide.rollback import RULES, Effect, diagnoses, effect_of_rollback, fault
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose
from schedop.schedulers.base import SCHEDULER_NAME, UniqueName
from schedop.state.rollout_state import Phase, ProofOutcome, RolloutPolicy, RolloutState
from schedop.state.views import Container, Termination
from tests.support.observed import (
    BIND_ERROR,
    NOW,
    RECORDS,
    TYPO_ERROR,
    canary_answered,
    canary_unanswered,
    checked,
    deployment,
    failing,
    led_by,
    made_up_pod_failed,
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
ERRORS = pending(failing(61))
ON_BOTH_NAMES = PendingPods(SILENCE.queues | pending(waiting(5), name="new").queues)
BINDER = {"extenders": [{"urlPrefix": "http://a", "bindVerb": "bind"}]}
B = RECORDS["b"]
WITH_ANOTHER_NAME = B._replace(
    info=B.info._replace(unique_names=(*B.info.unique_names, UniqueName(SCHEDULER_NAME, "new")))
)


def promoted(ago=100, record=None, before=None, state=None, **changes):
    """Build a view in which "b" has replaced "a", in a rollout of ten seconds."""
    times = {"started_at": NOW - ago - 10, "faults_count_from": NOW - ago - 10, "promoted_at": NOW - ago}
    state = RolloutState(**times | {"fallback": RECORDS["a"].id} | (state or {}))
    revisions = [stored("a", 1, record=before), stored("b", 2, record=record, state=state)]
    usual = {"deployment": deployment("b"), "pods": [pod("b")], "leases": led_by("b"), "profile": profile(created=0)}
    return scene(revisions=revisions, **usual | changes)


def silent(ago=100, pending=SILENCE, **changes):
    return canary_unanswered(promoted(ago, pending=pending, **changes))


def binding(*pods, bound_at=None, **changes):
    return promoted(record=with_config("b", **BINDER), pending=pending(*pods, bound_at=bound_at), **changes)


def customised(*pods):
    plugins = {"multiPoint": {"enabled": [{"name": "Mine"}, {"name": "NodeAffinity"}]}}
    return promoted(record=with_config("b", profiles=[{"plugins": plugins}]), pending=pending(*pods))


def down(seconds, **changes):
    before = profile("NoLeader", created=0)
    before.earlier.down_since = int(NOW - seconds)
    return promoted(profile=before, **changes)


def exited(ago, reason="OOMKilled", is_ready=False, **fields):
    container = Container("scheduler", is_ready, last_exit=Termination(137, reason, "", NOW - ago))
    return pod("b", is_ready, containers=(container,), **fields)


FAULTS = {
    "all is well": (promoted(), None),
    "silence that no canary has confirmed": (promoted(pending=SILENCE), None),
    "that a canary refutes": (canary_answered(promoted(pending=SILENCE)), None),
    "that a canary confirms": (silent(), "no answer"),
    "up to a quarter of an hour later": (silent(899), "no answer"),
    "and no later": (silent(900), None),
    "that began before the rollout": (silent(pending=pending(waiting(111))), None),
    "beside a Pod that was stuck before": (silent(pending=pending(waiting(500), waiting(61))), "no answer"),
    "in a deep queue that moved until after it": (
        silent(pending=pending(waiting(500), answered_at=NOW - 90)),
        "no answer",
    ),
    "before the new leader has had its minute": (silent(55), None),
    "just after an outage": (silent(watch_healthy_since=NOW - 59), None),
    "when it is switched off": (silent(record=B._replace(policy=RolloutPolicy(auto_rollback=False))), None),
    "twice in a row": (silent(state={"fallback": ""}), None),
    "halfway, while the new one leads": (silent(state={"promoted_at": 0}), "no answer"),
    "or the old one": (silent(state={"promoted_at": 0}, leases=led_by("a")), None),
    "with a new name that nobody uses": (silent(record=WITH_ANOTHER_NAME), "no answer"),
    "that all the Pods wait for": (silent(record=WITH_ANOTHER_NAME, pending=pending(waiting(61), name="new")), None),
    "that one more Pod waits for": (silent(record=WITH_ANOTHER_NAME, pending=ON_BOTH_NAMES), "no answer"),
    "errors alone": (promoted(pending=ERRORS), None),
    "that the old revision does not have": (
        made_up_pod_failed(promoted(pending=ERRORS), is_regression=True),
        "on trial",
    ),
    "that the old revision has too": (made_up_pod_failed(promoted(pending=ERRORS)), None),
    "that could not be tried": (checked(promoted(pending=ERRORS), Purpose.DIAGNOSIS, ProofOutcome.INCONCLUSIVE), None),
    "from the bind call": (binding(failing(61, BIND_ERROR)), "its bind extender"),
    "whatever the edit changed": (binding(failing(61, BIND_ERROR), before=with_config("a", **BINDER)), "bind extender"),
    "from before the rollout": (binding(failing(111, BIND_ERROR)), None),
    "while others are bound": (binding(failing(61, BIND_ERROR), bound_at={"": NOW - 1}), None),
    "but none with its resource": (
        binding(failing(61, BIND_ERROR, resources=("a.b/gpu",)), bound_at={"": NOW - 1}),
        "bind extender",
    ),
    "a tenant's typo beside a binder": (binding(failing(61, TYPO_ERROR)), None),
    "a Pod that a binder passed over": (canary_answered(binding(waiting(61))), "bind extender"),
    "that may take no status": (canary_answered(binding(waiting(61, is_oversized=True))), None),
    "a custom plugin's error": (customised(failing(61, 'running Permit plugin "Mine": no')), "its custom plugin"),
    "a tenant's typo beside a custom plugin": (customised(failing(61, TYPO_ERROR)), None),
    "a Pod that a custom plugin may hold": (canary_answered(customised(waiting(61))), "its custom plugin"),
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
    assert words in found.evidence.cause if words else found is None


def test_the_table_reaches_every_rule():
    assert {found.rule for seen, _ in FAULTS.values() if (found := fault(seen))} == set(RULES)


def test_a_diagnosis_has_a_baseline_only_soon_after_the_rollout():
    [soon], [later] = diagnoses(promoted(pending=ERRORS)), diagnoses(promoted(900, pending=ERRORS))
    assert soon.record.id == B.id
    assert soon.baseline.id == RECORDS["a"].id
    assert later.baseline.id == B.id
    assert not list(diagnoses(promoted(pending=SILENCE)))


def test_only_an_unconfirmed_fault_is_followed_up_and_by_every_namespace():
    crowd = [failing(62 + number / 10, BIND_ERROR, namespace="tenant") for number in range(50)]
    followed = fault(binding(*crowd, failing(61, BIND_ERROR))).evidence.stuck_pods
    assert len(followed) == 20
    assert "team-61" in followed
    assert fault(silent()).evidence.stuck_pods == ()


def rolled_back(*pods, led_for=60, promoted_at=NOW - 1, **changes):
    state = RolloutState(Phase.ROLLED_BACK, fallback=RECORDS["a"].id, stuck_pods=("team-200", "team-201"))
    restored = stored("a", 1, state=RolloutState(started_at=NOW - 100, promoted_at=promoted_at))
    usual = {"pending": pending(*pods), "leases": led_by("a", acquired=NOW - led_for)}
    return scene(revisions=[restored, stored("b", state=state)], **usual | changes)


BOTH = failing(200), failing(201)
EFFECTS = {
    "the Pods are still stuck after a minute": (rolled_back(*BOTH), Effect.DID_NOT_HELP),
    "before that minute is over": (rolled_back(*BOTH, led_for=59), Effect.NOT_KNOWN_YET),
    "before the rollback is finished": (rolled_back(*BOTH, promoted_at=0), Effect.NOT_KNOWN_YET),
    "just after a restart": (rolled_back(*BOTH, watch_healthy_since=NOW - 5), Effect.NOT_KNOWN_YET),
    "before the Pods are listed": (rolled_back(pending=PendingPods(is_listed=False)), Effect.NOT_KNOWN_YET),
    "one Pod has left": (rolled_back(BOTH[0], led_for=1), Effect.HELPED),
    "one Pod has another answer": (rolled_back(BOTH[0], waiting(201, PendingState.UNSCHEDULABLE)), Effect.HELPED),
}


@pytest.mark.parametrize(("seen", "effect"), **table(EFFECTS))
def test_whether_a_rollback_helped(seen, effect):
    assert effect_of_rollback(seen, seen.history.target) is effect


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
