"""Why an autoscaler may keep a node that a plan removes."""

from collections import Counter
from collections.abc import Iterable

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import ClusterState, group_of
from schedop.snapshot.fields.pods import PREFERRED
from schedop.snapshot.matching import selects
from schedop.snapshot.mobility import is_safe_to_evict


def broken_preferences(state: ClusterState) -> set[str]:
    """Return the workloads of which two Pods share a place, although the Pods prefer to be apart."""
    places: Counter[tuple[str, str, str | None]] = Counter()
    for pod in state.bound:
        terms = (
            weighted["podAffinityTerm"]
            for weighted in pod.spec.get("affinity", {}).get("podAntiAffinity", {}).get(PREFERRED, [])
        )
        for key in {term["topologyKey"] for term in terms if selects(term.get("labelSelector"), pod.labels)}:
            places[group_of(pod), key, state.node_of(pod).labels.get(key)] += 1
    return {workload for (workload, _, _), pods in places.items() if pods > 1}


def unprotected_system_pods(cluster: SimulatedCluster, nodes: Iterable[str]) -> list[str]:
    """Return the workloads of kube-system on these nodes that have no budget, which the Cluster Autoscaler spares."""
    pods = (pod for name in nodes for pod in cluster.to_evict(name) if pod.namespace == "kube-system")
    return sorted({group_of(pod) for pod in pods if not (cluster.budgets.names_for(pod) or is_safe_to_evict(pod))})
