"""The most that the workloads can ask for: each HPA's maximum, each CronJob's next run, and the Pending Pods."""

from schedop.replay.cluster import SimulatedCluster
from schedop.snapshot import kinds
from schedop.snapshot.templates import is_whole
from schedop.snapshot.workloads import SCALABLE, Workload, pods_at_once


def start_peak(cluster: SimulatedCluster) -> None:
    """Ask for all of the peak's Pods. The caller lets the cluster settle."""
    state, wanted = cluster.state, {}
    for autoscaler in state.snapshot.of(kinds.AUTOSCALER):
        target = autoscaler["spec"]["scaleTargetRef"]
        if target["kind"] in SCALABLE:
            wanted[f"{autoscaler['metadata']['namespace']}/{target['kind']}/{target['name']}"] = autoscaler["spec"][
                "maxReplicas"
            ]
    for key in (key for key in state.workload_keys if key.split("/")[1] == "CronJob"):
        if not state.workload(key).spec.get("suspend"):
            wanted[key] = pods_at_once(state.workload(key).spec)
    for key in sorted(wanted.keys() & set(state.workload_keys)):
        workload = state.workload(key)
        if workload.is_modelled and is_whole(workload.template) and wanted[key] > workload.replicas:
            cluster.scale(key, max(min(wanted[key], _more_than_fits(cluster, workload)), workload.replicas))
    for pod in state.pods_on(None):
        if "schedulingGates" in pod.spec:
            state.put_pod(pod._replace(spec=pod.spec | {"schedulingGates": []}))
    cluster.set_aside = set()


def _more_than_fits(cluster: SimulatedCluster, workload: Workload) -> int:
    """Return a number of Pods that all nodes together cannot hold, so that a vast maximum costs no time."""
    size, room = cluster.controllers.model_of(workload).size | {"pods": 1}, cluster.state.initial_room
    return 1 + min(int(room.get(name, 0) / amount) for name, amount in size.items() if amount)
