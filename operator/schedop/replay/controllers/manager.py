"""Runs the controllers of a simulated cluster, and takes their new Pods through admission."""

import random
from collections.abc import Sequence

from schedop.replay import provisioning
from schedop.replay.admission.checks import why_invalid
from schedop.replay.admission.pods import as_member, for_node, pod_of_revision
from schedop.replay.admission.quotas import Quotas
from schedop.replay.controllers import daemon_sets, deployments, replicas, stateful_sets
from schedop.replay.controllers.step import NewPod, Step
from schedop.replay.state import ClusterState, Disrupted, Disruption
from schedop.snapshot import kinds
from schedop.snapshot.fields.workloads import WorkloadObject
from schedop.snapshot.objects import Pod
from schedop.snapshot.templates import is_whole
from schedop.snapshot.workloads import JOBS, ON_DELETE, WITH_REPLICA_SETS, Revision, Workload

# The scheduler only needs a valid time.
_SOME_TIME = "2000-01-01T00:00:00Z"


class ControllerManager:
    def __init__(self, state: ClusterState, dice: random.Random) -> None:
        self._state, self._dice = state, dice
        self._models: dict[tuple[str, str], Pod] = {}

    def update(self, workload: Workload) -> None:
        self._state.put_workload(workload)
        self._state.mark(workload.key, is_settled=False)

    def wake(self, pod: Pod) -> None:
        """Tell a Pod's controller that the Pod has changed."""
        if pod.workload and not pod.is_static and self._state.workload(pod.workload).is_modelled:
            self._state.mark(pod.workload, is_settled=False)

    def run(self) -> bool:
        """Let each controller with work take one step, in any order, and return whether anything changed."""
        keys = sorted(self._state.unsettled)
        changes = [self._reconcile(key) for key in self._dice.sample(keys, len(keys))]
        return any(changes)

    def disrupt(self, pod: Pod, how: Disruption, by: Pod | None = None) -> None:
        """End a running Pod. A lost Pod stays as a terminating Pod, since no kubelet confirms its end."""
        state = self._state
        if how == Disruption.LOST:
            state.put_pod(pod._replace(metadata=pod.metadata | {"deletionTimestamp": _SOME_TIME}, is_ready=False))
        else:
            state.remove_pod(pod)
        self.wake(pod)
        if pod.is_terminating:
            return
        state.note(Disrupted(pod, how, by))
        workload = state.workload(pod.workload) if pod.workload else None
        if workload and not workload.is_modelled:
            state.put_pod(pod.named(f"{pod.name}-{state.new_suffix()}"))
        elif (
            workload
            and workload.kind in JOBS
            and (how != Disruption.LOST or replicas.replaces_terminating_pods(workload))
        ):
            state.put_workload(replicas.after_a_disruption(workload))

    def model_of(self, workload: Workload, revision: Revision | None = None) -> Pod:
        """Return what all Pods of a revision have in common, by default of the current revision."""
        revision = revision or workload.revisions[-1]
        if (workload.key, revision.hash) not in self._models:
            model = pod_of_revision(self._state.snapshot, workload, revision)
            self._models[workload.key, revision.hash] = model._replace(
                use=self._state.catalog.largest_use(workload.key)
            )
        return self._models[workload.key, revision.hash]

    def create(self, pod: Pod, workload: Workload | None, quotas: Quotas) -> str:
        """Create a Pod with its claims, and return "". If the API server refuses the Pod, return its reason."""
        state = self._state
        claims = provisioning.new_claims(state.snapshot, pod, workload)
        if refusal := quotas.admit(pod, claims):
            return refusal
        for claim in claims:
            provisioning.create_claim(state, claim)
        if (node := pod.spec.get("nodeName", "")) in state.nodes and pod.is_pinned:
            state.bind(pod, node)
        else:
            state.put_pod(pod._replace(node=None, is_ready=False))
        return ""

    def _reconcile(self, key: str) -> bool:
        state, before, pods = self._state, self._state.workload(key), self._state.pods_of(key)
        step = self._next_step(before, pods)
        for pod in step.delete:
            if pod.node in state.nodes and state.node_of(pod).is_down:
                state.put_pod(pod._replace(metadata=pod.metadata | {"deletionTimestamp": _SOME_TIME}, is_ready=False))
            else:
                state.remove_pod(pod)
        created, refusal = self._create_all(step.workload, step.create)
        state.put_workload(step.workload._replace(refused=len(step.create) - created, refusal=refusal))
        has_changed = bool(created or step.delete) or _counts(before) != _counts(step.workload)
        if not has_changed and not refusal and all(pod.node for pod in pods):
            state.mark(key, is_settled=True)
        return has_changed

    def _next_step(self, workload: Workload, pods: list[Pod]) -> Step:
        if not is_whole(workload.template):
            return Step(workload)
        if workload.kind in WITH_REPLICA_SETS:
            return deployments.next_step(workload, pods)
        if workload.kind == "StatefulSet":
            return stateful_sets.next_step(workload, pods)
        if workload.kind == "DaemonSet":
            return daemon_sets.next_step(workload, pods, self.model_of(workload), self._state.nodes.values())
        return replicas.next_step(workload, pods)

    def _create_all(self, workload: Workload, wanted: Sequence[NewPod]) -> tuple[int, str]:
        """Return how many Pods were created, and why the others were refused."""
        if not wanted:
            return 0, ""
        state, created = self._state, 0
        quotas, refusals = Quotas(state, workload.namespace), dict[str, str]()
        for revision, name, node in wanted:
            model = self.model_of(workload, revision)
            if revision.hash not in refusals:
                refusals[revision.hash] = revision.refusal or why_invalid(state.snapshot, model)
                self._ensure_replica_set(workload, model)
            if refusals[revision.hash]:
                continue
            pod = model.named(name or f"{model.owner_name}-{state.new_suffix()}")
            pod = as_member(pod, workload) if name else for_node(pod, node) if node else pod
            refusals[revision.hash] = self.create(pod, workload, quotas)
            created += not refusals[revision.hash]
        return created, next(filter(None, refusals.values()), "")

    def _ensure_replica_set(self, workload: Workload, model: Pod) -> None:
        """Add a new revision's ReplicaSet, since the scheduler's default spreading follows that object's selector."""
        state, name, namespace = self._state, model.owner_name, workload.namespace
        if workload.kind in WITH_REPLICA_SETS and state.snapshot.find(kinds.REPLICA_SET, name, namespace) is None:
            found: WorkloadObject = {
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"selector": {"matchLabels": dict(model.labels)}},
            }
            state.put(kinds.REPLICA_SET, namespace, name, found)


def _counts(workload: Workload) -> list[int]:
    return [revision.replicas for revision in workload.revisions]


def outdated(workload: Workload, pods: Sequence[Pod]) -> list[Pod]:
    """Return the Pods that a workload's rollout has yet to replace. A Pod on a lost node can hold up a Recreate."""
    if workload.kind == "StatefulSet":
        return stateful_sets.outdated(workload, pods)
    if workload.is_paused or workload.strategy.type == ON_DELETE:
        return []
    is_started = workload.revisions[-1].replicas > 0 or not workload.replicas or workload.kind == "DaemonSet"
    return [pod for pod in pods if not workload.is_current(pod) and not (pod.is_terminating and is_started)]
