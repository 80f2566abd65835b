"""The workloads that lack Pods because the API server refuses those Pods, as for a quota or a policy."""

from collections import Counter
from collections.abc import Iterator

from schedop.pods.phase import has_ended
from schedop.pods.workloads import controller_of, workload_of
from schedop.snapshot import kinds
from schedop.snapshot.events import FAILED_CREATE, time_of
from schedop.snapshot.fields.workloads import WorkloadObject
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.workloads import pods_at_once


def refusals_in(snapshot: Snapshot) -> dict[str, str]:
    """Return what each such workload's controller says, by the workload."""
    return dict(sorted(dict([*_from_events(snapshot), *_from_conditions(snapshot)]).items()))


def _from_conditions(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    for replica_set in snapshot.of(kinds.REPLICA_SET):
        for condition in replica_set.get("status", {}).get("conditions", []):
            if (condition.get("reason"), condition.get("status")) == (FAILED_CREATE, "True"):
                metadata = replica_set["metadata"]
                owner = controller_of(metadata) or {"kind": "ReplicaSet", "name": metadata["name"]}
                yield f"{metadata['namespace']}/{owner['kind']}/{owner['name']}", condition.get("message", "")


def _from_events(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Yield the latest refusal of each other kind of workload. An Event outlives its cause, so Pods must be missing."""
    events = [event for event in snapshot.of(kinds.EVENT) if event.get("reason") == FAILED_CREATE]
    lacking = workloads_that_lack_pods(snapshot) if events else set()
    for event in sorted(events, key=time_of):
        involved = event.get("involvedObject", {})
        key = f"{event['metadata']['namespace']}/{involved.get('kind')}/{involved.get('name')}"
        if key in lacking:
            yield key, event.get("message", "")


def workloads_that_lack_pods(snapshot: Snapshot) -> set[str]:
    """Return the StatefulSets, DaemonSets and Jobs that have fewer Pods than they want. Only an Event says why."""
    pods = (pod for pod in snapshot.of(kinds.POD) if not has_ended(pod))
    counts = Counter(workload_of(pod["metadata"]) for pod in pods)
    wanted = {
        f"{workload['metadata']['namespace']}/{kind.name}/{workload['metadata']['name']}": wanted_pods(
            kind.name, workload
        )
        for kind in (kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB)
        for workload in snapshot.of(kind)
    }
    return {key for key, number in wanted.items() if counts[key] < number}


def wanted_pods(kind: str, workload: WorkloadObject) -> int:
    spec, status = workload.get("spec", {}), workload.get("status", {})
    if kind != "Job":
        return spec.get("replicas") or status.get("desiredNumberScheduled", 0)
    # Every condition of a Job means that it has ended or is suspended.
    is_over = spec.get("suspend") or any(
        condition.get("status") == "True" for condition in status.get("conditions", [])
    )
    return 0 if is_over else pods_at_once(spec, status.get("succeeded", 0))
