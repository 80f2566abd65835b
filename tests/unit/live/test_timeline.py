"""What `history`, `rollback` and `status` make of what they read."""

import pytest

from schedop.live import timeline
from schedop.live.pending import PendingGroups
from schedop.pods.pending import PendingState, why_pending
from schedop.problems.errors import InputError
from schedop.state.history import History
from schedop.state.rollout_state import Phase, RolloutState
from tests.support.observed import LETTERS, PROVING, RECORDS, profile, stored
from tests.support.offline import table

FAILED, ROLLED_BACK = RolloutState(Phase.PROOF_FAILED), RolloutState(Phase.ROLLED_BACK, fallback=RECORDS["a"].id)


def history(*revisions):
    return History.of(revision.record for revision in revisions)


BACK = {
    "the one before": (history(stored("a", 1), stored("b", 2)), "RolledOut", "a"),
    "the one that runs, from an invalid spec": (history(stored("a", 1), stored("b", 2)), "InvalidSpec", "b"),
    "or a failed proof": (history(stored("a", 1), stored("b", 2), stored("c", state=FAILED)), "ProofFailed", "b"),
    "never one that was rolled back": (
        history(stored("a", 1), stored("b", 2, state=ROLLED_BACK), stored("c", 3)),
        "RolledOut",
        "a",
    ),
    "nor one that never ran": (history(stored("a", 1), stored("b"), stored("c", 2)), "RolledOut", "a"),
}


@pytest.mark.parametrize(("found", "reason", "letter"), **table(BACK))
def test_the_last_good_revision(found, reason, letter):
    assert LETTERS[timeline.last_good(found, profile(reason).status).id] == letter


def test_a_first_revision_has_none():
    with pytest.raises(InputError, match="no earlier revision"):
        timeline.last_good(history(stored("a", 1)), profile("RolledOut").status)


def test_outcomes():
    found = history(
        stored("a", 1),
        stored("b"),
        stored("c", 2, state=ROLLED_BACK),
        stored("d", 3),
        stored("e", state=FAILED),
        stored("f", state=PROVING),
    )
    outcomes = [timeline.outcome(found, profile().status, record) for record in found.records.values()]
    assert outcomes == ["Superseded", "Abandoned", "RolledBack", "Current", "ProofFailed", "Proving"]


def test_a_restored_spec_has_its_replicas_todays_policy_and_a_version_that_the_cluster_has_left():
    old = RECORDS["a"]._replace(choice=RECORDS["a"].choice._replace(cluster_minor=33, release="v1.33.4"))
    found = history(stored("a", 1, replicas=3, record=old), stored("b", 2))
    assert timeline.spec_of(found.records[old.id], found, {"rollout": {"proof": False}, "flags": {"v": 2}}) == {
        "config": {"parallelism": 1},
        "workload": {"replicas": 3},
        "rollout": {"proof": False},
        "version": "v1.33.4",
    }
    assert RECORDS["a"].revision.spec == {"config": {"parallelism": 1}}


def pod(name, scheduler, reason=None, message=""):
    conditions = [{"type": "PodScheduled", "reason": reason, "message": message}] if reason else []
    metadata = {"namespace": "team", "name": name, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": metadata, "spec": {"schedulerName": scheduler}, "status": {"conditions": conditions}}


def test_pods_with_one_cause_are_one_group():
    pending = PendingGroups()
    for number, name in enumerate(["x", "yy", "zzz", "w"]):
        message = f'cannot bind "job-{name}": read tcp 10.0.0.1:4000{number}->10.0.0.2:443'
        pending.add(pod(f"job-{name}", "batch", "SchedulerError", message))
    pending.add(pod("big", "batch", "Unschedulable", "0/3 nodes. preemption: 0/3"))
    pending.add(pod("later", "batch", "Unschedulable", "0/4 nodes."))
    groups = [(len(group.pods), group.message) for group in pending.of(["batch"])]
    assert groups == [(4, 'cannot bind "job-x": read tcp 10.0.0.1->10.0.0.2:443'), (1, "0/3 nodes."), (1, "0/4 nodes.")]


def test_names_that_nobody_serves():
    pending = PendingGroups()
    for name in ("bin-pack", "binpack", "workloads", "zzz", "default-scheduller"):
        pending.add(pod("a", name))
    pending.add(pod("a", "volcano", "Unschedulable"))
    found = pending.unserved({"binpack": ["binpack"], "workloads": ["batch"]})
    assert {group.scheduler_name: likely for group, likely in found} == {
        "bin-pack": "binpack",
        "workloads": "batch",
        "default-scheduller": "default-scheduler",
        "zzz": None,
    }


def test_status_and_the_operator_agree_on_why_a_pod_waits():
    claiming = pod("db", "batch")
    claiming["spec"]["volumes"] = [{"persistentVolumeClaim": {}}]
    pending = PendingGroups()
    pending.add(claiming)
    assert why_pending(claiming).state is PendingState.HELD
    assert "a claim or a gang may be the cause" in pending.of(["batch"])[0].message
