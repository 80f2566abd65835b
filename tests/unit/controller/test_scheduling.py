"""The condition Scheduling, and the backlog that it is read from."""

from dataclasses import replace

import pytest

from schedop.api.status import Condition
from schedop.controller.decide.backlog import Backlog, Wait
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.readiness import readiness
from schedop.controller.decide.status import status_for
from schedop.controller.waiting import WaitingPods, waiting_pod
from schedop.resources.course import Course
from tests.support.offline import table
from tests.support.scenes import NOW, backlog, led_by, profile, record_of, scene, stored, waiting, with_config

ERRORS = [waiting(70, Wait.ERROR, "web"), waiting(61, Wait.ERROR, "jobs")]
BINDING = [stored("a", 1, record=with_config("a", extenders=[{"bindVerb": "bind"}]))]
KAI = [stored("a", 1, record=record_of({"scheduler": "kai", "version": "v0.17.0"}))]


def stalled_before():
    before = profile("NoVerdict")
    before.status.conditions.append(Condition(type="Scheduling", status="False", reason="NoVerdict", message="first"))
    return before


def scheduling(seen):
    return status_for(seen, ProblemList(), readiness(seen, Decision())).condition("Scheduling")


def overtaken(pod, answered):
    return backlog(pod, answered_at=NOW, youngest_answered=answered)


CASES = {
    "no Pod waits": (scene(), "Answering"),
    "one has waited a while": (scene(backlog=backlog(waiting(59))), "Answering"),
    "and a minute": (scene(backlog=backlog(waiting(60))), "NoVerdict"),
    "another scheduler's": (scene(backlog=backlog(waiting(600), name="other")), "Answering"),
    "a deep queue that moves": (scene(backlog=backlog(waiting(600), answered_at=NOW - 59)), "Answering"),
    "and stops": (scene(backlog=backlog(waiting(600), answered_at=NOW - 60)), "NoVerdict"),
    "Pods that fit nowhere": (scene(backlog=backlog(waiting(600, Wait.UNSCHEDULABLE))), "Answering"),
    "Pods that wait for a claim": (scene(backlog=backlog(waiting(600, Wait.HELD))), "Answering"),
    "one workload's errors": (scene(backlog=backlog(waiting(600, Wait.ERROR), waiting(500, Wait.ERROR))), "Answering"),
    "a second's, just begun": (scene(backlog=backlog(ERRORS[0], waiting(59, Wait.ERROR, "jobs"))), "Answering"),
    "two workloads', while others are bound": (scene(backlog=backlog(*ERRORS, answered_at=NOW)), "SchedulerErrors"),
    "a binder leaves one behind": (scene(revisions=BINDING, backlog=overtaken(waiting(61), {0: NOW})), "NoVerdict"),
    "for a Pod that goes first": (scene(revisions=BINDING, backlog=overtaken(waiting(61), {9: NOW})), "Answering"),
    "or that a new leader found too": (
        scene(revisions=BINDING, backlog=overtaken(waiting(61), {0: NOW - 30}), leases=led_by("a", acquired=NOW - 20)),
        "Answering",
    ),
    "a new watch has not seen the queue move yet": (
        scene(backlog=backlog(waiting(600)), calm_since=NOW - 59),
        "Answering",
    ),
    "but it ends no stall": (
        scene(profile=stalled_before(), backlog=backlog(waiting(600)), calm_since=NOW),
        "NoVerdict",
    ),
    "nor does one that is still listing": (
        scene(profile=stalled_before(), backlog=Backlog(is_listed=False)),
        "NoVerdict",
    ),
    "a new profile finds old Pods": (
        scene(profile=profile(created=NOW - 5), backlog=backlog(waiting(600))),
        "Answering",
    ),
    "so does a new revision": (
        scene(revisions=[stored("a", 1, course=Course(promoted_at=NOW - 5))], backlog=backlog(waiting(600))),
        "Answering",
    ),
    "an earlier release's RBAC": (scene(backlog=Backlog(refusal="forbidden")), "NotWatched"),
    "KAI": (scene(revisions=KAI, backlog=backlog(waiting(600), name="kai-scheduler")), "NotWatched"),
}


@pytest.mark.parametrize(("seen", "reason"), **table(CASES))
def test_the_condition(seen, reason):
    found = scheduling(seen)
    assert (found.reason, found.status) == (reason, {"Answering": "True", "NotWatched": "Unknown"}.get(reason, "False"))


def test_the_message_does_not_follow_the_pods():
    seen = scene(backlog=backlog(waiting(600)))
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
    "new": (pod(), Wait.UNANSWERED),
    "gated": (pod("SchedulerError", schedulingGates=[{"name": "a"}]), Wait.HELD),
    "no longer gated": (pod("SchedulingGated"), Wait.UNANSWERED),
    "with a volume to be made": (pod(volumes=[{"persistentVolumeClaim": {}}]), Wait.HELD),
    "with a device": (pod(resourceClaims=[{"name": "a"}]), Wait.HELD),
    "in a gang": (pod(metadata={"labels": {"scheduling.x-k8s.io/pod-group": "a"}}), Wait.HELD),
    "kept by a finalizer": (pod(metadata={"deletionTimestamp": "then"}), Wait.HELD),
    "failed": (pod("SchedulerError", volumes=[{"ephemeral": {}}]), Wait.ERROR),
    "too large": (pod("Unschedulable"), Wait.UNSCHEDULABLE),
}


@pytest.mark.parametrize(("found", "state"), **table(STATES))
def test_what_a_pod_waits_for(found, state):
    assert waiting_pod(found).state is state


def test_a_deployments_replica_sets_are_one_workload():
    def of(digest):
        owner = {"kind": "ReplicaSet", "name": f"web-{digest}", "controller": True}
        return waiting_pod(pod(metadata={"ownerReferences": [owner], "labels": {"pod-template-hash": digest}}))

    assert of("abc").workload == of("def").workload != waiting_pod(pod()).workload


MOVES = {
    "a bind": ("DELETED", pod(), True, {"", "a.b/gpu"}),
    "a deletion": ("DELETED", pod(metadata={"deletionTimestamp": "then"}), False, set()),
    "a verdict": ("MODIFIED", pod("Unschedulable"), True, set()),
    "a new label": ("MODIFIED", pod(metadata={"labels": {"a": "b"}}), False, set()),
}


@pytest.mark.parametrize(("event", "found", "has_moved", "bound"), **table(MOVES))
def test_what_moves_the_queue(event, found, has_moved, bound):
    pods = WaitingPods()
    for uid in ("u", "other"):
        pods.apply("ADDED", pod(metadata={"uid": uid}))
    pods.apply(event, found)
    line = pods.backlog.lines["p"]
    assert (bool(line.answered_at), set(line.bound_at)) == (has_moved, bound)
    pods.keep_only(set(), 0)
    assert pods.backlog == Backlog({})
