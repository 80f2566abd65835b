"""Clusters that are generated from a seed, as kubectl would list them."""

import json
import random

ZONE, HOST, TYPE = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "node.kubernetes.io/instance-type"
PRICES = {"m-8": 0.4, "m-16": 0.8, "m-32": 1.6}


def node(name, cores, zone, gpus=0, **spec):
    room = {"cpu": str(cores), "memory": f"{4 * cores}Gi", "pods": "110"} | (
        {"nvidia.com/gpu": str(gpus)} if gpus else {}
    )
    metadata = {"name": name, "labels": {HOST: name, ZONE: zone, TYPE: f"m-{cores}", "kubernetes.io/os": "linux"}}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": spec,
        "status": {"allocatable": room, "capacity": room},
    }


def container(cpu="100m", memory="64Mi", name="app", **fields):
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    return {"name": name, "image": "registry.k8s.io/pause:3.10", "resources": resources, **fields}


def lone_pod(name, namespace="default", labels=None, **spec):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container()], **spec}}


def terminating(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}


def workload(name, replicas, namespace="default", **spec):
    """Return a Deployment's ReplicaSet, and then its Pods."""
    labels = {"app": name, "pod-template-hash": "abc"}
    pods = [lone_pod(f"{name}-abc-{number}", namespace, labels, **spec) for number in range(replicas)]
    template = {"metadata": {"labels": labels}, "spec": dict(pods[0]["spec"])}
    kind = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    for pod in pods:
        pod["metadata"]["ownerReferences"] = [kind | {"name": f"{name}-abc", "uid": name, "controller": True}]
    owner = {"metadata": {"name": f"{name}-abc", "namespace": namespace}}
    return [
        kind | owner | {"spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}},
        *pods,
    ]


def mixed_cluster(seed=1, scale=1, deployments=36):
    """For each `scale`: 18 nodes of 8 to 32 cores in three zones, about half full, each with a DaemonSet's Pod.

    The Pods are dealt out to the nodes with most room, roughly as a cluster's own scheduler does.
    """
    dice = random.Random(seed)
    sizes = [(cores, zone) for _ in range(scale) for zone in "abc" for cores in (8, 8, 16, 16, 32, 32)]
    nodes = [node(f"node-{number:02}", cores, f"zone-{zone}") for number, (cores, zone) in enumerate(sizes)]
    objects, free = (
        list(nodes),
        {made["metadata"]["name"]: cores for made, (cores, _) in zip(nodes, sizes, strict=True)},
    )
    zone_of, capacity = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}, dict(free)
    for name in free:
        agent = lone_pod(f"agent-{name}", "kube-system", nodeName=name)
        agent["metadata"]["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "controller": True}
        ]
        objects.append(agent)
    for number in range(deployments * scale):
        cores = dice.choice([0.1, 0.25, 0.25, 0.5, 0.5, 0.5, 1, 2]) * 36 / deployments * 0.95
        asked = container(f"{cores * 1000:.0f}m", f"{cores * dice.choice([1, 2, 4]) * 1024:.0f}Mi")
        owner, *pods = workload(f"app-{number}", dice.randint(3, 12), f"team-{number % 4}", containers=[asked])
        for index, pod in enumerate(pods):
            fitting = (name for name in free if zone_of[name] == f"zone-{'abc'[(index + number) % 3]}")
            pod["spec"]["nodeName"] = home = max(fitting, key=lambda name: free[name] / capacity[name])
            free[home] -= cores
        objects += [owner, *pods]
    return objects


def saved(file, objects):
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return file
