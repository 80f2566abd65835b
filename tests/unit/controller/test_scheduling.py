"""The condition Scheduling, and the backlog that it is read from."""

from dataclasses import replace

import pytest

from schedop.api.status import Condition
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.pending import PendingPods
from schedop.controller.decide.readiness import readiness
from schedop.controller.decide.status import status_for
from schedop.controller.pending_store import PendingPodStore, pending_pod
from schedop.pods.pending import PendingState
from schedop.state.rollout_state import RolloutState
from tests.support.observed import NOW, led_by, pending, profile, record_of, scene, stored, waiting, with_config
from tests.support.offline import table

ERRORS = [waiting(70, PendingState.ERROR, "web"), waiting(61, PendingState.ERROR, "jobs")]
BINDING = [stored("a", 1, record=with_config("a", extenders=[{"bindVerb": "bind"}]))]
KAI = [stored("a", 1, record=record_of({"scheduler": "kai", "version": "v0.17.0"}))]


def stalled_before():
    before = profile("NoVerdict")
    before.status.conditions.append(Condition(type="Scheduling", status="False", reason="NoVerdict", message="first"))
    return before


def scheduling(seen):
    return status_for(seen, ProblemList(), readiness(seen, Decision())).condition("Scheduling")


def overtaken(pod, answered):
    return pending(pod, answered_at=NOW, youngest_answered=answered)


CASES = {
    "no Pod waits": (scene(), "Answering"),
    "one has waited a while": (scene(pending=pending(waiting(59))), "Answering"),
    "and a minute": (scene(pending=pending(waiting(60))), "NoVerdict"),
    "another scheduler's": (scene(pending=pending(waiting(600), name="other")), "Answering"),
    "a deep queue that moves": (scene(pending=pending(waiting(600), answered_at=NOW - 59)), "Answering"),
    "and stops": (scene(pending=pending(waiting(600), answered_at=NOW - 60)), "NoVerdict"),
    "Pods that fit nowhere": (scene(pending=pending(waiting(600, PendingState.UNSCHEDULABLE))), "Answering"),
    "Pods that wait for a claim": (scene(pending=pending(waiting(600, PendingState.HELD))), "Answering"),
    "one workload's errors": (
        scene(pending=pending(waiting(600, PendingState.ERROR), waiting(500, PendingState.ERROR))),
        "Answering",
    ),
    "a second's, just begun": (scene(pending=pending(ERRORS[0], waiting(59, PendingState.ERROR, "jobs"))), "Answering"),
    "two workloads', while others are bound": (scene(pending=pending(*ERRORS, answered_at=NOW)), "SchedulerErrors"),
    "a binder leaves one behind": (scene(revisions=BINDING, pending=overtaken(waiting(61), {0: NOW})), "NoVerdict"),
    "for a Pod that goes first": (scene(revisions=BINDING, pending=overtaken(waiting(61), {9: NOW})), "Answering"),
    "or that a new leader found too": (
        scene(revisions=BINDING, pending=overtaken(waiting(61), {0: NOW - 30}), leases=led_by("a", acquired=NOW - 20)),
        "Answering",
    ),
    "a new watch has not seen the queue move yet": (
        scene(pending=pending(waiting(600)), watch_healthy_since=NOW - 59),
        "Answering",
    ),
    "but it ends no stall": (
        scene(profile=stalled_before(), pending=pending(waiting(600)), watch_healthy_since=NOW),
        "NoVerdict",
    ),
    "nor does one that is still listing": (
        scene(profile=stalled_before(), pending=PendingPods(is_listed=False)),
        "NoVerdict",
    ),
    "a new profile finds old Pods": (
        scene(profile=profile(created=NOW - 5), pending=pending(waiting(600))),
        "Answering",
    ),
    "so does a new revision": (
        scene(revisions=[stored("a", 1, state=RolloutState(promoted_at=NOW - 5))], pending=pending(waiting(600))),
        "Answering",
    ),
    "an earlier release's RBAC": (scene(pending=PendingPods(refusal="forbidden")), "NotWatched"),
    "KAI": (scene(revisions=KAI, pending=pending(waiting(600), name="kai-scheduler")), "NotWatched"),
}


@pytest.mark.parametrize(("seen", "reason"), **table(CASES))
def test_the_condition(seen, reason):
    found = scheduling(seen)
    assert (found.reason, found.status) == (reason, {"Answering": "True", "NotWatched": "Unknown"}.get(reason, "False"))


def test_the_message_does_not_follow_the_pods():
    seen = scene(pending=pending(waiting(600)))
    assert "team/web-600" in scheduling(seen).message
    assert scheduling(replace(seen, profile=stalled_before())).message == "first"


def pod(reason=None, metadata=None, **spec):
    conditions = [{"type": "PodScheduled", "status": "False", "reason": reason}] if reason else []
    usual = {"name": "pod", "namespace": "team", "uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {
        "metadata": usual | (metadata or {}),
        "spec": {"schedulerName": "p", "containers": [{"resources": {"requests": {"a.b/gpu": "1"}}}], **spec},
        "status": {"conditions": conditions},
    }


STATES = {
    "new": (pod(), PendingState.UNANSWERED),
    "gated": (pod("SchedulerError", schedulingGates=[{"name": "a"}]), PendingState.HELD),
    "no longer gated": (pod("SchedulingGated"), PendingState.UNANSWERED),
    "with a volume to be made": (pod(volumes=[{"persistentVolumeClaim": {}}]), PendingState.HELD),
    "with a device": (pod(resourceClaims=[{"name": "a"}]), PendingState.HELD),
    "in a gang": (pod(metadata={"labels": {"scheduling.x-k8s.io/pod-group": "a"}}), PendingState.HELD),
    "kept by a finalizer": (pod(metadata={"deletionTimestamp": "then"}), PendingState.HELD),
    "failed": (pod("SchedulerError", volumes=[{"ephemeral": {}}]), PendingState.ERROR),
    "too large": (pod("Unschedulable"), PendingState.UNSCHEDULABLE),
}


@pytest.mark.parametrize(("found", "state"), **table(STATES))
def test_what_a_pod_waits_for(found, state):
    assert pending_pod(found).state is state


def test_a_deployments_replica_sets_are_one_workload():
    def of(digest):
        owner = {"kind": "ReplicaSet", "name": f"web-{digest}", "controller": True}
        return pending_pod(pod(metadata={"ownerReferences": [owner], "labels": {"pod-template-hash": digest}}))

    assert of("abc").workload == of("def").workload != pending_pod(pod()).workload


MOVES = {
    "a bind": ("DELETED", pod(), True, {"", "a.b/gpu"}),
    "a deletion": ("DELETED", pod(metadata={"deletionTimestamp": "then"}), False, set()),
    "a verdict": ("MODIFIED", pod("Unschedulable"), True, set()),
    "a new label": ("MODIFIED", pod(metadata={"labels": {"a": "b"}}), False, set()),
}


@pytest.mark.parametrize(("event", "found", "has_moved", "bound"), **table(MOVES))
def test_what_moves_the_queue(event, found, has_moved, bound):
    pods = PendingPodStore(lambda: NOW)
    for uid in ("u", "other"):
        pods.apply("ADDED", pod(metadata={"uid": uid}))
    pods.apply(event, found)
    queue = pods.view.queues["p"]
    assert (bool(queue.answered_at), set(queue.bound_at)) == (has_moved, bound)
    pods.keep_only(set(), 0)
    assert pods.view == PendingPods({})
