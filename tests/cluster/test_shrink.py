"""Carries out the plan of `schedop shrink` with the real kubectl, controllers and scheduler."""

import json
import shlex

from tests.support.clusters import sandbox_cluster
from tests.support.generated import HOST, ZONE, container, node
from tests.support.harness import eventually, is_ready
from tests.support.stuck_pods import REQUIRED, among, term, thing


def workload(name, replicas, cpu, kind="Deployment", annotations=None, **spec):
    labels = {"app": name}
    spec |= {"containers": [container(cpu)], "terminationGracePeriodSeconds": 0}
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}
    whole = {"selector": {"matchLabels": labels}, "template": template} | ({"replicas": replicas} if replicas else {})
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": whole}


def budget(app, **spec):
    return thing(
        "PodDisruptionBudget", app, apiVersion="policy/v1", spec={"selector": {"matchLabels": {"app": app}}, **spec}
    )


def database():
    """A StatefulSet with one volume in each zone."""
    wanted = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    found = workload("db", 3, "1", "StatefulSet")
    claim = {"metadata": {"name": "data"}, "spec": wanted | {"resources": {"requests": {"storage": "1Gi"}}}}
    found["spec"]["volumeClaimTemplates"] = [claim]
    for number, zone in enumerate("abc"):
        place = {"nodeAffinity": {"required": {"nodeSelectorTerms": [among(ZONE, [f"zone-{zone}"])]}}}
        owner = {"claimRef": {"namespace": "default", "name": f"data-db-{number}"}, "capacity": {"storage": "1Gi"}}
        disk = {"csi": {"driver": "disk.example.com", "volumeHandle": zone}}
        yield thing("PersistentVolume", f"disk-{zone}", apiVersion="v1", spec=wanted | place | owner | disk)
    yield found


WORKLOADS = [
    workload("agent", None, "100m", "DaemonSet"),
    workload("web", 9, "1"),
    workload("api", 6, "1500m"),
    workload("apart", 4, "500m", affinity={"podAntiAffinity": {REQUIRED: [term("apart", HOST)]}}),
    workload("precious", 1, "500m", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
    workload("strict", 1, "500m"),
    *database(),
]
BUDGETS = [budget("web", maxUnavailable=2), budget("db", maxUnavailable=1), budget("strict", minAvailable=1)]


def test_the_plan_can_be_carried_out_and_every_workload_still_rolls_out():
    def roll_outs_finish(*names):
        for name in names:
            cluster.kubectl("rollout", "status", name, "--timeout=120s")

    def home_of(app):
        return cluster.items("pods", "-l", f"app={app}")[0]["spec"]["nodeName"]

    names = [f"{each['kind']}/{each['metadata']['name']}" for each in WORKLOADS if each["kind"] != "PersistentVolume"]
    with sandbox_cluster() as cluster:
        cluster.send("create", *(node(f"{zone}-{number}", 8, f"zone-{zone}") for zone in "abc" for number in (1, 2)))
        cluster.send("create", *WORKLOADS, *BUDGETS)
        roll_outs_finish(*names)
        eventually(
            lambda: (
                [each["status"].get("disruptionsAllowed") for each in cluster.items("poddisruptionbudgets")]
                == [1, 0, 2]
            )
        )

        plan = json.loads(cluster.schedop("shrink", "-o", "json").stdout)
        assert len(plan["remove"]) >= 2
        assert {home_of("precious"), home_of("strict")} <= plan["kept"].keys()
        for command in plan["commands"]:
            cluster.kubectl(*shlex.split(command)[1:], *(["--timeout=120s"] if " drain " in command else []))
        cluster.kubectl("delete", "nodes", *plan["remove"])
        # A cloud's Pod garbage collector would remove the DaemonSet's Pods of those nodes.
        for name in plan["remove"]:
            cluster.kubectl("delete", "pods", "-A", f"--field-selector=spec.nodeName={name}", "--force", "--wait=false")
        roll_outs_finish(*names)

        for name in names:
            cluster.kubectl("rollout", "restart", name)
            roll_outs_finish(name)
        eventually(lambda: all(map(is_ready, cluster.items("pods"))))
        assert {each["spec"]["nodeName"] for each in cluster.items("pods")} <= plan["kept"].keys()
        assert len(cluster.items("nodes")) == plan["figures"]["nodes"]["after"]
