"""What the operator keeps of pending Pods."""

import gc
import json
import tracemalloc

import pytest

from schedop.controller.pending_store import PendingPodStore, pending_pod
from schedop.kubeclient.oversized import parse_event
from schedop.pods.outline import PodOutline
from schedop.pods.pending import PendingState
from tests.support.observed import NOW
from tests.support.offline import table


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


@pytest.mark.parametrize(("found", "state"), **table(STATES))
def test_the_outline_of_an_oversized_pod_says_the_same(found, state):
    line = json.dumps({"type": "ADDED", "object": found | {"padding": "x" * 200_000}}).encode()
    outline = pending_pod(parse_event(line, PodOutline)["object"])
    assert outline.state == state
    assert outline.is_oversized
    assert str(outline) == "team/pod"


MOVES = {
    "a bind": ("DELETED", pod(), True, {"", "a.b/gpu"}),
    "a deletion": ("DELETED", pod(metadata={"deletionTimestamp": "then"}), False, set()),
    "an answer": ("MODIFIED", pod("Unschedulable"), True, set()),
    "a new label": ("MODIFIED", pod(metadata={"labels": {"a": "b"}}), False, set()),
}


@pytest.mark.parametrize(("event", "found", "has_moved", "bound"), **table(MOVES))
def test_what_moves_the_queue(event, found, has_moved, bound):
    pods = PendingPodStore(lambda: NOW)
    for uid in ("u", "other"):
        pods.apply("ADDED", pod(metadata={"uid": uid}))
    pods.apply(event, found)
    assert bool(pods.view.last_answer(["p"])) == has_moved
    assert set(pods.view.bound_at.get("p", ())) == bound
    pods.keep_only(set(), 0)
    assert pods.view.queues == {}


def with_error(number):
    found = pod("SchedulerError")
    found["status"]["conditions"][0]["message"] = f"{number}" + "\N{GRINNING FACE}" * 1000
    return found


FLOODS = {
    "many Pods": lambda number: pod(),
    "each with a scheduler name of its own": lambda number: pod(schedulerName=f"name-{number}"),
    "long scheduler names": lambda number: pod(schedulerName=f"{number}" + "x" * 20_000),
    "long errors": with_error,
    "many resources": lambda number: pod(
        containers=[{"resources": {"requests": {f"a.b/{number}-{index}": "0" for index in range(30)}}}]
    ),
}


@pytest.mark.parametrize("make", FLOODS.values(), ids=FLOODS)
def test_a_flood_stays_within_the_budget_and_hides_no_other_namespace(make):
    budget = 200_000
    pods, others = (
        PendingPodStore(lambda: NOW, budget),
        [pod(metadata={"namespace": "other", "uid": uid}) for uid in "ab"],
    )
    pods.apply("ADDED", others[0])
    tracemalloc.start()
    for number in range(1000):
        found = make(number)
        found["metadata"] |= {"uid": f"{number:036}", "name": f"pod-{number}"}
        pods.apply("ADDED", found)
        if number % 4 == 0:
            pods.apply("DELETED", found | {"spec": found["spec"] | {"schedulerName": "p"}})
    del found
    gc.collect()  # This also empties the interpreter's lists of freed objects, whose size depends on earlier tests.
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    pods.apply("ADDED", others[1])
    assert used < 1.3 * budget
    assert all(map(pods.holds, others))
