"""Workloads as a cluster has them once their controllers have run."""

import copy
import json

from schedop.snapshot.kinds import KINDS
from schedop.snapshot.snapshot import FIELDS, Snapshot
from tests.support.generated import ZONE
from tests.support.untidy import CLUSTER_WIDE, manifest, owner, template


def running(kind, name, homes, pods=None, namespace="default", **spec):
    """Return a workload and then its Pods, one on each of these nodes. The node None gives a Pending Pod."""
    pods, number = pods or template(name, "1"), {"Job": "parallelism", "DaemonSet": None}.get(kind, "replicas")
    found = owner(kind, name, pods, namespace, **({number: len(homes)} if number else {}) | spec)
    objects, labels, parent = [found], dict(pods["metadata"]["labels"]), {"kind": kind, "name": name}
    if kind in ("Deployment", "Rollout"):
        labels["pod-template-hash" if kind == "Deployment" else "rollouts-pod-template-hash"] = "abc"
        replica_set = owner(
            "ReplicaSet", f"{name}-abc", pods | {"metadata": pods["metadata"] | {"labels": labels}}, namespace
        )
        replica_set["spec"]["replicas"] = found["spec"]["replicas"]
        replica_set["metadata"]["ownerReferences"] = [parent | {"controller": True}]
        objects, parent = [found, replica_set], {"kind": "ReplicaSet", "name": f"{name}-abc"}
    elif kind in ("StatefulSet", "DaemonSet"):
        labels["controller-revision-hash"], found["status"] = "abc", {"updateRevision": "abc"}
    for index, home in enumerate(homes):
        pod = manifest("Pod", f"{parent['name']}-{index}", namespace, spec=copy.deepcopy(pods["spec"]))
        pod["metadata"] |= pods["metadata"] | {"labels": labels, "ownerReferences": [parent | {"controller": True}]}
        pod["spec"] |= {"nodeName": home} if home else {}
        pod["status"] = {"phase": "Running" if home else "Pending"}
        objects.append(pod)
    return objects


def with_volumes(objects, *places, key=ZONE):
    """Give each Pod of a StatefulSet a bound volume that only nodes with this label's value can reach."""
    added = []
    for pod, place in zip(objects[1:], places, strict=True):
        name = f"data-{pod['metadata']['name']}"
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        added += bound_claim(name, place, key, pod["metadata"]["namespace"])
    objects[0]["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "zonal"}}]
    return [*added, *objects]


def bound_claim(name, place, key=ZONE, namespace="default"):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [place]}]}
    spec = {
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "claimRef": {"namespace": namespace, "name": name},
    }
    return [
        manifest("PersistentVolume", f"pv-{name}", spec=spec, status={"phase": "Bound"}),
        manifest(
            "PersistentVolumeClaim", name, namespace, spec={"volumeName": f"pv-{name}", "storageClassName": "zonal"}
        ),
    ]


def snapshot_of(*objects, **fields):
    snapshot = Snapshot(**fields)
    for item in objects:
        snapshot.add(item["kind"], item)
    return snapshot


def whole_snapshot(file, objects, **about):
    """Save objects as `schedop snapshot` would."""
    about = {"format": 1, "fields": FIELDS, "kubernetesVersion": "1.34", "kinds": [*KINDS, "SchedulerProfile"]} | about
    file.write_text(json.dumps({"kind": "List", "schedop": {k: v for k, v in about.items() if v}, "items": objects}))
    return file


def with_classes(file, objects, **about):
    return whole_snapshot(file, [*CLUSTER_WIDE, *objects], **about)
