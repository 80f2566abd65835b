"""The controllers that only keep a number of Pods running: those of a Job and of a ReplicaSet without an owner."""

from collections.abc import Sequence

from schedop.replay.controllers.step import NewPod, Step, surplus
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import JOBS, Workload

_USUAL_BACKOFF_LIMIT = 6


def next_step(workload: Workload, pods: Sequence[Pod]) -> Step:
    active = [pod for pod in pods if not pod.is_terminating]
    counted = active if replaces_terminating_pods(workload) else pods
    create = [NewPod(workload.revisions[-1])] * (workload.replicas - len(counted))
    return Step(workload, create, surplus(active, workload.replicas, active))


def replaces_terminating_pods(workload: Workload) -> bool:
    """Return whether a controller replaces a Pod that never ends, as a Pod on a lost node does not."""
    if workload.kind in JOBS:
        policy = workload.spec.get("podReplacementPolicy", "Failed" if "podFailurePolicy" in workload.spec else "")
        return policy != "Failed" and not workload.has_failed
    return workload.kind not in ("StatefulSet", "DaemonSet")


def after_a_disruption(job: Workload) -> Workload:
    """Return a Job after one of its Pods was evicted, preempted or lost."""
    rules = job.spec.get("podFailurePolicy", {}).get("rules", [])
    matching = (
        rule
        for rule in rules
        if any(condition.get("type") == "DisruptionTarget" for condition in rule.get("onPodConditions", []))
    )
    action = next((rule.get("action") for rule in matching), "Count")
    if action == "Ignore":
        return job
    if "backoffLimitPerIndex" in job.spec:
        is_over = job.spec["backoffLimitPerIndex"] == 0
    else:
        is_over = job.failures >= job.spec.get("backoffLimit", _USUAL_BACKOFF_LIMIT)
    if is_over or action != "Count":
        return job._replace(failures=job.failures + 1, has_failed=True, replicas=0)
    return job._replace(failures=job.failures + 1)
