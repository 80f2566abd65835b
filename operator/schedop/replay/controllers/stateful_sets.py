"""The controller of a StatefulSet."""

from collections.abc import Sequence

from schedop.replay.controllers.step import NewPod, Step
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import ON_DELETE, Workload


def is_in_order(workload: Workload) -> bool:
    return workload.spec.get("podManagementPolicy") != "Parallel"


def next_step(workload: Workload, pods: Sequence[Pod]) -> Step:
    by_name, partition, missing = {pod.name: pod for pod in pods}, workload.strategy.partition, []
    for position, name in enumerate(workload.pod_names):
        pod = by_name.pop(name, None)
        if pod is None:
            missing.append(NewPod(workload.revisions[0 if position < partition else -1], name))
        if is_in_order(workload) and not (pod and pod.is_ready):
            return Step(workload, missing)
    condemned = sorted(by_name.values(), key=lambda pod: (len(pod.name), pod.name), reverse=True)
    if missing or condemned:
        going = condemned[:1] if is_in_order(workload) else condemned
        return Step(workload, missing, [pod for pod in going if not pod.is_terminating])
    return Step(workload, delete=_next_to_update(workload, pods))


def outdated(workload: Workload, pods: Sequence[Pod]) -> list[Pod]:
    """Return the Pods that the controller means to replace."""
    names = set() if workload.strategy.type == ON_DELETE else set(workload.pod_names[workload.strategy.partition :])
    return [pod for pod in pods if pod.name in names and not workload.is_current(pod)]


def _next_to_update(workload: Workload, pods: Sequence[Pod]) -> list[Pod]:
    """Return the last outdated Pod, unless a later Pod is not ready."""
    by_name, old = {pod.name: pod for pod in pods}, {pod.name for pod in outdated(workload, pods)}
    for name in reversed(workload.pod_names):
        if name in old and not by_name[name].is_terminating:
            return [by_name[name]]
        if not by_name[name].is_ready:
            break
    return []
