"""A shop of seven nodes and seven workloads, each of which needs something that a careless edit can take away."""

from contextlib import contextmanager

from schedop.pods.requests import requests_of
from tests.support.clusters import sandbox_cluster
from tests.support.harness import eventually, pod

HOST, ZONE, LICENCE = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/licence"
NODES = {
    "n1": {ZONE: "a", "disk": "ssd"},
    "n2": {ZONE: "b", "disk": "ssd", "memory": "high"},
    "n3": {ZONE: "c"},
    "n4": {ZONE: "a", "disk": "ssd"},
    "n5": {ZONE: "b"},
    "n6": {ZONE: "c"},
    "n7": {ZONE: "b", "memory": "high"},
}
_APART = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "quorum"}}}
_ANTI_AFFINITY = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_APART]}}
# The nodes of each workload's Pods, their millicores, and their further fields.
WORKLOADS = {
    "web": ([*NODES, *NODES], 500, {}),
    "db": (["n1", "n2", "n3"], 1000, {}),
    "licensed": (["n1", "n5"], 500, {"limits": {LICENCE: 1}}),
    "quorum": (["n1", "n2", "n4"], 500, {"affinity": _ANTI_AFFINITY, "nodeSelector": {"disk": "ssd"}}),
    "cache": (["n2", "n2", "n7", "n7"], 250, {"limits": {"memory": "9Gi"}, "nodeSelector": {"memory": "high"}}),
    "batch": (["n3", "n4", "n5", "n6"], 2000, {}),
    "trainer": (["n5"], 500, {"resourceClaims": [{"name": "card", "resourceClaimName": "card"}]}),
}
# The schedulers run on the sandbox's own nodes, so that a full shop leaves room for a trial.
_OWN_NODES = {"tolerations": [{"key": "infra", "operator": "Exists"}], "nodeSelector": {"infra": "true"}}


def spec(extenders=(), **args):
    """The running spec, with these extenders and these plugins' args."""
    args = {"NodeResourcesFit": {"ignoredResources": [LICENCE]}} | args
    entries = [{"name": name, "args": fields} for name, fields in args.items() if fields]
    config = {"profiles": [{"pluginConfig": entries}], "extenders": list(extenders)}
    return {"config": config, "workload": {"replicas": 1, "podTemplate": {"spec": _OWN_NODES}}}


def thing(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def node(name, labels):
    room = {"cpu": "8", "memory": "32Gi", "pods": "110"}
    made = thing("v1", "Node", name, status={"capacity": room, "allocatable": room})
    made["metadata"]["labels"] = labels | {HOST: name, "kubernetes.io/os": "linux"}
    return made


def _disk(node):
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [NODES[node][ZONE]]}]}
    volume = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "disk.example.com", "volumeHandle": node}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [zone]}}
    claim = {"volumeName": node, "resources": {"requests": {"storage": "1Gi"}}}
    return [
        thing("v1", "PersistentVolume", node, spec=size | volume),
        thing("v1", "PersistentVolumeClaim", node, spec=size | claim),
    ]


def card():
    """One device on n5, and a claim for it."""
    pool = {"name": "cards", "generation": 1, "resourceSliceCount": 1}
    devices = {"driver": "card.example.com", "nodeName": "n5", "pool": pool, "devices": [{"name": "card-0"}]}
    request = {"name": "card", "exactly": {"deviceClassName": "card"}}
    return [
        thing("resource.k8s.io/v1", "DeviceClass", "card", spec={}),
        thing("resource.k8s.io/v1", "ResourceSlice", "cards", spec=devices),
        thing("resource.k8s.io/v1", "ResourceClaim", "card", spec={"devices": {"requests": [request]}}),
    ]


def _replicas(cluster, name, nodes, millicores, fields):
    """The sandbox runs no controller for a ReplicationController, so the Pods stay where they are put."""
    template = {"metadata": {"labels": {"app": name}}, "spec": pod("shop")["spec"]}
    controller = thing("v1", "ReplicationController", name, spec={"template": template})
    uid = cluster.send("create", controller, flags=["-o=jsonpath={.metadata.uid}"])
    owner = {"apiVersion": "v1", "kind": "ReplicationController", "name": name, "uid": uid, "controller": True}
    for number, node in enumerate(nodes):
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": node}}] if name == "db" else []
        replica = pod("shop", f"{millicores}m", {"app": name}, nodeName=node, volumes=volumes, **fields)
        replica["metadata"] |= {"name": f"{name}-{number}", "ownerReferences": [owner]}
        yield replica


def fill(cluster):
    """Take every free core with further Pods."""
    used = dict.fromkeys(NODES, 0)
    for running in cluster.items("pods", "-A"):
        if running["spec"].get("nodeName") in used:
            used[running["spec"]["nodeName"]] += round(1000 * requests_of(running["spec"]).get("cpu", 0))
    fillers = []
    for node, millicores in used.items():
        large, rest = divmod(8000 - millicores, 1500)
        fillers += [pod("shop", f"{size}m", nodeName=node) for size in [1500] * large + [rest] if size]
    cluster.send("create", *fillers)
    eventually(lambda: all(found["status"]["phase"] == "Running" for found in cluster.items("pods")))


def overcommit(cluster):
    """Take a core from two full nodes, as a larger reservation for the system would."""
    for node in ("n1", "n5"):
        cluster.kubectl("patch", "node", node, "--subresource=status", "-p", '{"status":{"allocatable":{"cpu":"7"}}}')


@contextmanager
def shop_cluster(minor=34, api_server_flags=lambda folder: []):
    with sandbox_cluster(minor=minor) as cluster:
        if flags := api_server_flags(cluster.sandbox.folder):
            cluster.sandbox.stop("kube-apiserver")
            cluster.sandbox.start_api_server(*flags)
        cluster.kubectl("label", "nodes", "--all", "infra=true")
        cluster.kubectl("taint", "nodes", "--all", "infra:NoSchedule")
        has_devices = minor >= 34
        disks = [found for name in WORKLOADS["db"][0] for found in _disk(name)]
        cluster.send("create", *map(node, NODES, NODES.values()), *disks, *(card() if has_devices else []))
        names = [name for name in WORKLOADS if has_devices or name != "trainer"]
        cluster.send("create", *(replica for name in names for replica in _replicas(cluster, name, *WORKLOADS[name])))
        cluster.kubectl("wait", "pvc", "--all", "--for=jsonpath={.status.phase}=Bound", "--timeout=120s")
        cluster.start_operator()
        cluster.settle("shop", spec())
        yield cluster
