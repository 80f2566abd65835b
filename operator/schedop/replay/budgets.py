"""Which evictions the PodDisruptionBudgets allow, as the disruption controller and the eviction API decide that."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedop.replay.state import ClusterState, group_of
from schedop.snapshot import kinds
from schedop.snapshot.fields.workloads import BudgetObject, BudgetSpec
from schedop.snapshot.matching import selects
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import SCALABLE, Workload, share_of


class Standing(NamedTuple):
    healthy: int
    # The healthy Pods that the budget demands, or None where the controller cannot work that out.
    desired: int | None

    @property
    def allowed(self) -> int:
        return 0 if self.desired is None else max(self.healthy - self.desired, 0)


def standing_of(spec: BudgetSpec, pods: Sequence[Pod], workload: Callable[[str], Workload]) -> Standing:
    """Judge a budget by the Pods that it selects."""
    healthy, least, most = sum(pod.is_ready for pod in pods), spec.get("minAvailable"), spec.get("maxUnavailable")
    if isinstance(least, int):
        return Standing(healthy, least)
    owners = [workload(key) for key in {pod.workload for pod in pods} if key]
    expected = sum(owner.replicas for owner in owners)
    # A percentage and maxUnavailable need each owner's replicas, which a Job or a DaemonSet does not have.
    if not expected or any(owner.is_modelled and owner.kind not in SCALABLE for owner in owners):
        return Standing(healthy, None)
    if most is not None:
        return Standing(healthy, max(expected - math.ceil(share_of(most, expected)), 0))
    return Standing(healthy, None if least is None else math.ceil(share_of(least, expected)))


class _Budget(NamedTuple):
    name: str
    spec: BudgetSpec
    workloads: set[str]
    # By how many evictions the budget's own status was stricter than the model at the start.
    correction: int


class Budgets:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._by_namespace: dict[str, list[_Budget]] = {}
        self._initial: dict[tuple[str, ...], list[Pod]] = defaultdict(list)
        for pod in state.initial_pods if state.snapshot.of(kinds.BUDGET) else ():
            for label in [(), *pod.labels.items()]:
                self._initial[pod.namespace, *label].append(pod)

    def why_refused(self, pod: Pod) -> str:
        """Return why the API server refuses to evict a Pod now, as the end of a sentence, or "" if it does not."""
        if pod.status.get("phase") == "Pending" and not pod.is_ready:
            return ""
        covering = self._covering(pod)
        if len(covering) > 1:
            return f"has two PodDisruptionBudgets, {covering[0].name} and {covering[1].name}, so it cannot be evicted"
        if not covering or self._allows(covering[0], pod):
            return ""
        return f"has the PodDisruptionBudget {covering[0].name}, which allows no eviction"

    def names_for(self, pod: Pod) -> list[str]:
        return [budget.name for budget in self._covering(pod)]

    def _covering(self, pod: Pod) -> list[_Budget]:
        return [budget for budget in self._in(pod.namespace) if selects(budget.spec.get("selector"), pod.labels)]

    def _allows(self, budget: _Budget, pod: Pod) -> bool:
        neighbours = (sibling for key in {*budget.workloads, group_of(pod)} for sibling in self._state.pods_of(key))
        selected = [neighbour for neighbour in neighbours if selects(budget.spec.get("selector"), neighbour.labels)]
        standing = standing_of(budget.spec, selected, self._state.workload)
        if not pod.is_ready:
            is_met = standing.desired is not None and 0 < standing.desired <= standing.healthy
            if is_met or budget.spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow":
                return True
        return standing.allowed > budget.correction

    def _in(self, namespace: str) -> list[_Budget]:
        if namespace not in self._by_namespace:
            self._by_namespace[namespace] = list(
                map(self._read, self._state.snapshot.in_namespace(kinds.BUDGET, namespace))
            )
        return self._by_namespace[namespace]

    def _read(self, found: BudgetObject) -> _Budget:
        metadata, spec = found["metadata"], found.get("spec", {})
        label = next(iter(spec.get("selector", {}).get("matchLabels", {}).items()), ())
        selected = [
            pod for pod in self._initial[metadata["namespace"], *label] if selects(spec.get("selector"), pod.labels)
        ]
        modelled = standing_of(spec, selected, self._state.catalog.__getitem__).allowed
        correction = max(modelled - found.get("status", {}).get("disruptionsAllowed", modelled), 0)
        return _Budget(metadata["name"], spec, set(map(group_of, selected)), correction)
