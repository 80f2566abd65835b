"""Makes the Pod that a controller and the API server would make of a template."""

from schedop.replay.admission.defaults import with_defaults, with_label_keys
from schedop.replay.admission.webhooks import added_labels, with_additions
from schedop.snapshot.fields.common import Owner, Toleration
from schedop.snapshot.fields.pods import REQUIRED, PodMetadata, PodObject, PodSpec, Volume
from schedop.snapshot.matching import one_of
from schedop.snapshot.objects import Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.workloads import JOBS, WITH_REPLICA_SETS, Revision, Workload, revision_label

_NODE = "node.kubernetes.io"
# The DaemonSet controller adds these to each Pod.
_DAEMON_TOLERATIONS: list[Toleration] = [
    {"key": f"{_NODE}/{name}", "operator": "Exists", "effect": effect}
    for effect, names in {
        "NoExecute": ("not-ready", "unreachable"),
        "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
    }.items()
    for name in names
]
_WITHOUT_NETWORK: Toleration = {"key": f"{_NODE}/network-unavailable", "operator": "Exists", "effect": "NoSchedule"}


def admitted(snapshot: Snapshot, metadata: PodMetadata, spec: PodSpec) -> Pod:
    """Return a new Pod with its defaults. Whoever sets a scheduling gate is taken to lift that gate too."""
    spec = with_label_keys(with_defaults(snapshot, metadata["namespace"], spec), metadata.get("labels", {}))
    spec.pop("schedulingGates", None)
    pod = Pod.of({"metadata": metadata, "spec": spec}, {})
    return pod._replace(is_pinned=bool(pod.node))


def pod_of_revision(snapshot: Snapshot, workload: Workload, revision: Revision) -> Pod:
    """Return what all Pods of a revision have in common."""
    written, spec = revision.template.get("metadata", {}), revision.template["spec"]
    labels = dict(written.get("labels", {}))
    if workload.sample:
        spec, labels = with_additions(snapshot, spec, workload.sample), added_labels(workload.sample) | labels
    if label := revision_label(workload.kind):
        labels[label] = revision.hash
    if workload.kind in JOBS:
        labels |= {"job-name": workload.name, "batch.kubernetes.io/job-name": workload.name}
    if workload.kind == "DaemonSet":
        added = _DAEMON_TOLERATIONS + [_WITHOUT_NETWORK] * spec.get("hostNetwork", False)
        spec = spec | {"tolerations": spec.get("tolerations", []) + added}
    metadata: PodMetadata = {
        "name": workload.name,
        "namespace": workload.namespace,
        "labels": labels,
        "annotations": written.get("annotations", {}),
        "ownerReferences": [_owner(workload, revision)],
    }
    return admitted(snapshot, metadata, spec)


def _owner(workload: Workload, revision: Revision) -> Owner:
    if workload.kind in WITH_REPLICA_SETS:
        return {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "name": f"{workload.name}-{revision.hash}",
            "controller": True,
        }
    version = "v1" if workload.kind == "ReplicationController" else "batch/v1" if workload.kind in JOBS else "apps/v1"
    return {"apiVersion": version, "kind": workload.kind, "name": workload.name, "controller": True}


def as_member(pod: Pod, workload: Workload) -> Pod:
    """Give a StatefulSet's Pod its own labels and claims. A claim template wins over a volume of the same name."""
    names = [template.get("metadata", {}).get("name", "") for template in workload.spec.get("volumeClaimTemplates", [])]
    volumes: list[Volume] = [
        {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{pod.name}"}} for name in names
    ]
    volumes += [volume for volume in pod.spec.get("volumes", []) if volume.get("name") not in names]
    own = {"statefulset.kubernetes.io/pod-name": pod.name, "apps.kubernetes.io/pod-index": pod.name.rpartition("-")[2]}
    return _changed(pod, pod.metadata | {"labels": {**pod.labels, **own}}, pod.written["spec"] | {"volumes": volumes})


def for_node(pod: Pod, node: str) -> Pod:
    """Tie a DaemonSet's Pod to one node, in place of the template's own node affinity."""
    affinity = pod.spec.get("affinity", {}).copy()
    affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [one_of("metadata.name", node)]}]}}
    return _changed(pod, pod.metadata, pod.written["spec"] | {"affinity": affinity})


def _changed(pod: Pod, metadata: PodMetadata, spec: PodSpec) -> Pod:
    written: PodObject = {"metadata": metadata, "spec": spec}
    return Pod.of(written, {})._replace(node=None, is_ready=False, is_pinned=pod.is_pinned, use=pod.use)
