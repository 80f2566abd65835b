"""Disables each default plugin at each extension point of the real scheduler, and schedules Pods that need it."""

import itertools
import json
import time

import pytest

from schedop.controlplane import binaries
from schedop.gojson.values import dig
from schedop.problems.codes import Code
from schedop.schedulers.release import Release
from schedop.schedulers.table import table
from schedop.schedulers.validation import scheduler_named, validate_config
from tests.support.clusters import sandbox_cluster
from tests.support.harness import eventually, pod
from tools.reference import HEADER

pytestmark = pytest.mark.full

ZONE = "topology.kubernetes.io/zone"


def variants(minor):
    """Return a variant for each plugin and each combination of its disabled steps."""
    for plugin, points in table(minor).plugins.items():
        points = [point for point in points if point not in ("queueSort", "bind")]
        for size in range(1, len(points) + 1):
            for off in itertools.combinations(points, size):
                yield plugin, off


def volume(name):
    where = {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}]}}
    shared = {"storageClassName": "local", "accessModes": ["ReadWriteOncePod"]}
    offered = shared | {"capacity": {"storage": "1Gi"}, "local": {"path": "/data"}, "nodeAffinity": where}
    wanted = shared | {"resources": {"requests": {"storage": "1Gi"}}, "selector": {"matchLabels": {"for": name}}}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name, "labels": {"for": name}},
            "spec": offered,
        },
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": wanted},
    ]


def device_object(kind, name, spec):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def demanding(name, number, plugin):
    """Return a Pod that needs the plugin, and the objects that this Pod needs."""
    selector = {"matchLabels": {"for": name}}
    term = {"labelSelector": selector, "topologyKey": ZONE}
    zoned = {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}
    spread = [term | {"maxSkew": 1, "whenUnsatisfiable": when} for when in ("DoNotSchedule", "ScheduleAnyway")]
    required, preferred = (f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred"))
    affinity = {
        "nodeAffinity": {required: {"nodeSelectorTerms": [zoned]}, preferred: [{"weight": 1, "preference": zoned}]},
        "podAntiAffinity": {required: [term], preferred: [{"weight": 1, "podAffinityTerm": term}]},
    }
    needy = pod(name, labels={"for": name}, affinity=affinity, topologySpreadConstraints=spread)
    needy["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 20000 + number}]
    if "Volume" in plugin:
        needy["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        return [*volume(name), needy]
    if plugin == "DynamicResources":
        needy["spec"]["resourceClaims"] = [{"name": "device", "resourceClaimName": name}]
        request = {"name": "device", "exactly": {"deviceClassName": "any"}}
        return [device_object("ResourceClaim", name, {"devices": {"requests": [request]}}), needy]
    return [needy]


def stuck_variants(cluster, cases):
    """Runs one scheduler with a profile for each case, and returns those that leave a Pod without a node."""
    sandbox, named = cluster.sandbox, {f"case-{number}": case for number, case in enumerate(cases)}
    local = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    devices = [{"name": f"device-{number}"} for number in range(100)]
    pool = {"name": "all", "generation": 1, "resourceSliceCount": 1}
    cluster.send(
        "create",
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"}, **local},
        device_object("DeviceClass", "any", {}),
        device_object(
            "ResourceSlice", "all", {"driver": "example.com", "allNodes": True, "pool": pool, "devices": devices}
        ),
    )
    wanted = [[pod(name), *demanding(name, number, case[0])] for number, (name, case) in enumerate(named.items())]
    cluster.send("create", *itertools.chain(*wanted), flags=["--validate=false"])
    connection = {"kubeconfig": str(sandbox.kubeconfig), "qps": 500, "burst": 500}
    config = HEADER | {
        "clientConnection": connection,
        "profiles": [profile_for(name, *case) for name, case in named.items()],
    }
    (sandbox.folder / "cases.json").write_text(json.dumps(config))
    sandbox.start(
        "cases", [binaries.server("kube-scheduler"), "--config=cases.json", "--secure-port=0", "--leader-elect=false"]
    )

    def pending():
        sandbox.check()
        return [found for found in cluster.items("pods") if not dig(found, "spec", "nodeName")]

    # A Pod that the scheduler has tried and failed has a condition that says so.
    eventually(lambda: all(dig(found, "status", "conditions") for found in pending()))
    time.sleep(3)  # Give a Pod one more try, in case it failed only because a cache was behind.
    return {named[found["spec"]["schedulerName"]] for found in pending()}


def profile_for(name, plugin, off):
    return {"schedulerName": name, "plugins": {point: {"disabled": [{"name": plugin}]} for point in off}}


def is_refused(plugin, off):
    config = HEADER | {"profiles": [profile_for("any", plugin, off)]}
    verdict = validate_config(config, scheduler_named("kube-scheduler"), Release(1, binaries.NEWEST))
    return any(problem.code is Code.MISSING_STEP for problem in verdict.problems)


def test_we_refuse_exactly_the_variants_that_leave_a_pod_pending():
    cases = list(variants(binaries.NEWEST))
    with sandbox_cluster() as cluster:
        stuck = stuck_variants(cluster, cases)
    assert len(stuck) > 50
    assert {case for case in cases if is_refused(*case)} == stuck
