"""What holds a node, whatever room the other nodes have. Whatever is not known to be safe holds the node."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from schedop.replay.admission.checks import why_invalid
from schedop.replay.admission.quotas import Quotas
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.controllers import replicas, stateful_sets
from schedop.replay.limits import why_not_simulated
from schedop.replay.state import ClusterState, group_of
from schedop.savings.shrink import rules
from schedop.savings.shrink.rules import Holder
from schedop.savings.shrink.volume_reach import VolumeReach
from schedop.snapshot import mobility
from schedop.snapshot.matching import tolerates
from schedop.snapshot.objects import CORDON_TAINT, Node, Pod
from schedop.snapshot.volumes import bound_volumes, missing_for_claim
from schedop.snapshot.workloads import JOBS, WITH_REPLICA_SETS, Workload

_SYSTEM_POOL, _SYSTEM_NODES = ("kubernetes.azure.com/mode", "system"), 2
_CANNOT_START = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


class Holders:
    def __init__(self, cluster: SimulatedCluster, reach: VolumeReach) -> None:
        self._cluster, self._state, self._reach = cluster, cluster.state, reach
        self._of_workloads: dict[str, list[Holder]] = {}
        system = [
            node for node in self._state.nodes.values() if _SYSTEM_POOL in node.labels.items() and not node.is_down
        ]
        system.sort(key=lambda node: (node.is_cordoned, -len(cluster.to_evict(node.name))))
        self._system_nodes = {node.name for node in system[:_SYSTEM_NODES]}

    def of(self, node: Node, accepted: Collection[str]) -> list[Holder]:
        """Return all that holds a node, except for the risks that the user has accepted."""
        if own := list(_of_the_node(node)):
            return own
        found = [Holder(rules.SYSTEM_POOL)] * (node.name in self._system_nodes)
        found += [Holder(rules.TIED_VOLUME, *tie) for tie in self._reach.tied_to(node.name)]
        for pod in self._state.pods_on(node.name):
            if not mobility.goes_with_its_node(pod):
                found += [holder._replace(subject=group_of(pod)) for holder in self._of_a_pod(pod)]
        return [holder for holder in dict.fromkeys(found) if holder.rule.lifted_by not in accepted]

    def _of_a_pod(self, pod: Pod) -> Iterator[Holder]:
        if pod.is_static or pod.is_terminating or pod.is_pinned:
            yield Holder(rules.STATIC if pod.is_static else rules.TERMINATING if pod.is_terminating else rules.PINNED)
            return
        if annotation := mobility.annotation_against_eviction(pod):
            yield Holder(rules.POD_ANNOTATION, detail=annotation)
        yield from _data_of(self._state, pod)
        yield from self._budgets_of(pod)
        if pod.workload:
            yield from self._replacement_of(pod, self._state.workload(pod.workload))
        elif not mobility.is_safe_to_evict(pod):
            yield Holder(rules.NO_CONTROLLER)

    def _budgets_of(self, pod: Pod) -> Iterator[Holder]:
        if self._cluster.budgets.why_refused(pod):
            names, is_alone = self._cluster.budgets.names_for(pod), len(self._state.pods_of(group_of(pod))) == 1
            rule = rules.TWO_BUDGETS if names[1:] else rules.BUDGET_OF_ONE if is_alone else rules.BUDGET
            yield Holder(rule, detail=", ".join(names))

    def _replacement_of(self, pod: Pod, workload: Workload) -> Iterator[Holder]:
        """Yield why a Pod may not come back as it was."""
        if not pod.size.get("memory"):
            yield Holder(rules.NO_MEMORY_REQUEST)
        if any(
            tolerates(toleration, {"key": CORDON_TAINT, "effect": "NoSchedule"})
            for toleration in pod.spec.get("tolerations", [])
        ):
            yield Holder(rules.TOLERATES_CORDON)
        if reason := why_not_simulated(self._state, self._cluster.scheduler.config, pod):
            yield Holder(rules.NOT_SIMULATED, detail=f"it {reason}")
        if not workload.is_modelled:
            yield from [Holder(rules.UNKNOWN_CONTROLLER)] * (not mobility.is_safe_to_evict(pod))
            return
        if has_a_changed_template(pod, workload):
            yield Holder(rules.CHANGED_TEMPLATE)
        if workload.key not in self._of_workloads:
            self._of_workloads[workload.key] = [*self._refusal_of(pod, workload), *_state_of(self._state, workload)]
        yield from self._of_workloads[workload.key]

    def _refusal_of(self, pod: Pod, workload: Workload) -> Iterator[Holder]:
        state, model = self._state, self._cluster.controllers.model_of(workload)
        refusal = workload.revisions[-1].refusal or why_invalid(state.snapshot, model)
        if refusal := refusal or Quotas(state, pod.namespace, without=pod).admit(model, []):
            yield Holder(rules.REFUSED, detail=refusal.removesuffix("."))


def _of_the_node(node: Node) -> Iterator[Holder]:
    if node.is_down:
        yield Holder(rules.DOWN)
    if mobility.is_control_plane(node):
        yield Holder(rules.CONTROL_PLANE)
    if mobility.is_virtual(node):
        yield Holder(rules.VIRTUAL)
    if annotation := mobility.annotation_that_keeps(node):
        yield Holder(rules.NODE_ANNOTATION, detail=annotation)


def _data_of(state: ClusterState, pod: Pod) -> Iterator[Holder]:
    by_rule = defaultdict(list)
    for volume in mobility.local_volumes(pod):
        by_rule[rules.HOST_PATH if "hostPath" in volume else rules.SCRATCH].append(volume.get("name", ""))
    for index, name in pod.claims():
        if "ephemeral" in pod.spec["volumes"][index] and not mobility.is_safe_to_evict(pod):
            by_rule[rules.SCRATCH].append(pod.spec["volumes"][index].get("name", ""))
        if missing := missing_for_claim(state.snapshot, pod.namespace, name):
            by_rule[rules.UNKNOWN_CLAIM].append(missing)
    for bound in bound_volumes(state.snapshot, pod):
        if "hostPath" in bound.get("spec", {}):
            by_rule[rules.HOST_PATH_CLAIM].append(bound["metadata"]["name"])
    yield from (Holder(rule, detail=", ".join(names)) for rule, names in by_rule.items())


def has_a_changed_template(pod: Pod, workload: Workload) -> bool:
    """Return whether a Pod's replacement would differ. A Deployment's old Pod comes back from its old ReplicaSet."""
    if workload.kind in WITH_REPLICA_SETS:
        return False
    if workload.sample and not workload.sample.is_exact:
        running = {container.get("name"): container.get("image") for container in pod.spec["containers"]}
        if any(
            running.get(container.get("name")) != container.get("image")
            for container in workload.template["spec"]["containers"]
        ):
            return True
    return not workload.is_current(pod) and pod.name not in workload.pod_names[: workload.strategy.partition]


def _state_of(state: ClusterState, workload: Workload) -> Iterator[Holder]:
    if workload.kind in JOBS:
        yield Holder(rules.CANNOT_RETRY if replicas.after_a_disruption(workload).has_failed else rules.RUNNING_JOB)
    pods = [pod for pod in state.pods_of(workload.key) if not pod.is_terminating]
    is_in_order = workload.kind == "StatefulSet" and stateful_sets.is_in_order(workload)
    failing = (pod for pod in pods if not pod.is_ready and (is_in_order or _cannot_start(pod)))
    if any(pod.is_ready for pod in pods) and (first := next(failing, None)):
        yield Holder(rules.DOES_NOT_START, detail=first.name)


def _cannot_start(pod: Pod) -> bool:
    return any(
        status.get("state", {}).get("waiting", {}).get("reason") in _CANNOT_START for status in pod.container_statuses
    )
