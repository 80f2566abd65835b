"""Stand-ins for the Deployment and ReplicaSet controllers, the garbage collector and the kubelet."""

from schedop.api import names
from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import dig
from schedop.kubeclient.meta import condition
from schedop.resources.objects import content_hash
from tests.support.fake.time import now

_OWNED = ("controllerrevisions", "configmaps", "services", "deployments", "replicasets", "pods")


def is_ready(pod):
    return condition(pod, "Ready").get("status") == "True"


def _owner_of(found):
    return dig(found, "metadata", "ownerReferences", 0, "uid")


def _child_of(owner, kind, metadata):
    reference = {"kind": kind, "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": True}
    return metadata | {"namespace": owner["metadata"]["namespace"], "ownerReferences": [reference]}


def _children(api, plural, owner):
    return [item for item in api.objects[plural].values() if _owner_of(item) == owner["metadata"]["uid"]]


def collect_garbage(api):
    alive = {None, *(item["metadata"]["uid"] for kind in api.objects.values() for item in kind.values())}
    for plural in _OWNED:
        for orphan in [item for item in api.objects[plural].values() if _owner_of(item) not in alive]:
            api.delete(plural, orphan)


def run_kubelet(api, crashing):
    """Start every Pod that has an image of a scheduler. Those of the `crashing` revisions exit, but not on trial."""
    for pod in list(api.objects["pods"].values()):
        labels = pod["metadata"].get("labels", {})
        if not _owner_of(pod) or pod["metadata"]["namespace"] == "team":
            continue
        container = {"name": names.CONTAINER, "ready": True}
        if labels.get(names.REVISION_LABEL) in crashing and names.TRIAL_LABEL not in labels:
            exited = {
                "exitCode": 137,
                "reason": "OOMKilled",
                "message": "W1231 Neither --kubeconfig nor",
                "finishedAt": timestamp(now()),
            }
            container |= {"ready": False, "lastState": {"terminated": exited}}
        ready = {"type": "Ready", "status": str(container["ready"])}
        api.put("pods", pod | {"status": {"phase": "Running", "conditions": [ready], "containerStatuses": [container]}})


def run_replica_sets(api):
    for replica_set in api.all("replicasets"):
        template, wanted = replica_set["spec"]["template"], replica_set["spec"]["replicas"]
        pods = _children(api, "pods", replica_set)
        for pod in pods[wanted:]:
            api.delete("pods", pod)
        for _ in range(wanted - len(pods)):
            metadata = template["metadata"] | {"generateName": f"{replica_set['metadata']['name']}-"}
            api.put("pods", {"metadata": _child_of(replica_set, "ReplicaSet", metadata), "spec": template["spec"]})
        ready = sum(map(is_ready, pods[:wanted]))
        status = {"replicas": wanted, "readyReplicas": ready, "availableReplicas": ready}
        api.put("replicasets", replica_set | {"status": status})


def run_deployments(api):
    """Start the new Pods, and remove the old Pods once all the new Pods are ready."""
    for deployment in api.all("deployments"):
        metadata, spec = deployment["metadata"], deployment["spec"]
        name = f"{metadata['name']}-{content_hash(spec['template'])}"
        own = {"name": name, "labels": spec["template"]["metadata"]["labels"], "annotations": metadata["annotations"]}
        new = api.get("replicasets", metadata["namespace"], name) or {
            "metadata": _child_of(deployment, "Deployment", own)
        }
        new = api.put("replicasets", new | {"spec": {"template": spec["template"], "replicas": spec["replicas"]}})
        sets = _children(api, "replicasets", deployment)
        if new["status"].get("availableReplicas") == spec["replicas"]:
            for old in (other for other in sets if other["metadata"]["name"] != name):
                api.put("replicasets", old | {"spec": old["spec"] | {"replicas": 0}})
        counts = ("replicas", "readyReplicas", "availableReplicas")
        status = {key: sum(replica_set["status"].get(key, 0) for replica_set in sets) for key in counts}
        status |= {"updatedReplicas": new["status"].get("replicas", 0), "observedGeneration": metadata["generation"]}
        api.put("deployments", deployment | {"status": status})
