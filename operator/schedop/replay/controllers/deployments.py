"""The controller of a Deployment or an Argo Rollout, together with the controllers of its ReplicaSets."""

from collections.abc import Sequence

from schedop.replay.controllers.step import NewPod, Step, surplus
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import RECREATE, Steps, Workload


def next_step(workload: Workload, pods: Sequence[Pod]) -> Step:
    active = [pod for pod in pods if not pod.is_terminating]
    owned = [[pod for pod in active if workload.hash_of(pod) == revision.hash] for revision in workload.revisions]
    ready = [sum(pod.is_ready for pod in own) for own in owned]
    counts = _next_counts(workload, ready, has_old_pods=not all(map(workload.is_current, pods)))
    *old, current = (
        revision._replace(replicas=count) for revision, count in zip(workload.revisions, counts, strict=True)
    )
    create, delete = [], []
    for revision, own in zip([*old, current], owned, strict=True):
        create += [NewPod(revision)] * (revision.replicas - len(own))
        delete += surplus(own, revision.replicas, active)
    return Step(
        workload._replace(revisions=(*(revision for revision in old if revision.replicas), current)), create, delete
    )


def _next_counts(workload: Workload, ready: list[int], *, has_old_pods: bool) -> list[int]:
    """Return the replicas of each ReplicaSet after one step. The current ReplicaSet is last."""
    *old, new = counts = [revision.replicas for revision in workload.revisions]
    if workload.strategy.type == RECREATE and not workload.is_paused:
        must_wait = has_old_pods and not new
        return [*(0 for _ in old), 0 if must_wait else workload.replicas]
    if not any(old):
        return [*old, workload.replicas]
    if workload.is_paused:
        return counts
    return rolled(counts, ready, workload.replicas, workload.strategy.steps(workload.kind, workload.replicas))


def rolled(counts: list[int], ready: list[int], replicas: int, steps: Steps) -> list[int]:
    """Take one step of a rolling update: scale the new ReplicaSet if that is allowed, or else shrink the old ones."""
    *old, new = counts
    wanted = min(replicas, new + max(replicas + steps.surge - sum(counts), 0))
    if wanted != new:
        return [*old, wanted]
    least_ready = replicas - min(steps.unavailable, replicas)
    allowance = sum(counts) - least_ready - (new - ready[-1])
    if allowance <= 0:
        return counts
    old = _less(old, [count - own for count, own in zip(old, ready, strict=False)], allowance)
    return [*_less(old, old, sum(ready) - least_ready), new]


def _less(counts: list[int], most_each: list[int], total: int) -> list[int]:
    """Take up to `total` from the counts, the oldest first."""
    left = []
    for count, most in zip(counts, most_each, strict=True):
        taken = max(min(most, total), 0)
        left.append(count - taken)
        total -= taken
    return left
