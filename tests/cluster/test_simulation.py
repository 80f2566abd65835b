"""Holds the simulator to the real API server, and its predictions to the sandbox."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
import yaml

from schedop.controlplane.credentials import write_kubeconfig
from schedop.controlplane.plane import ControlPlane
from tests.support.clusters import sandbox_cluster
from tests.support.generated import HOST, ZONE, container, lone_pod, node, workload
from tests.support.harness import LEAN_GO, eventually
from tests.support.real_replay import bare_config, key_of, load, replay_for_real

REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
PACKING = {"NodeResourcesFit": {"scoringStrategy": {"type": "MostAllocated"}}}


def schedop(*arguments, kubeconfig):
    command = [sys.executable, "-m", "schedop", *map(str, arguments), f"--kubeconfig={kubeconfig}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def beside(app, key):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def zonal_volume(name, zone):
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    volume = {"capacity": size, "csi": {"driver": "disk.example", "volumeHandle": name}}
    bound = {"name": name, "namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        {
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": modes | volume | {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}},
        },
        {
            "kind": "PersistentVolumeClaim",
            "metadata": bound,
            "spec": modes | {"volumeName": name, "resources": {"requests": size}},
        },
        lone_pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}]),
    ]


def varied_cluster():
    taint = {"key": "dedicated", "value": "jobs", "effect": "NoSchedule"}
    nodes = [node(f"{zone}-{cores}", cores, f"zone-{zone}") for zone in "abc" for cores in (4, 8, 16)]
    nodes += [node("jobs", 8, "zone-a", taints=[taint]), node("cordoned", 32, "zone-b", unschedulable=True)]
    in_b = {"weight": 50, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["zone-b"]}]}}
    spread = beside("spread", ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    agent = lone_pod("agent", nodeName="c-16", containers=[container("3")])
    agent["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "a", "controller": True}
    ]
    return [
        *nodes,
        {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100},
        {
            "kind": "Service",
            "metadata": {"name": "loose", "namespace": "default"},
            "spec": {"selector": {"app": "loose"}, "clusterIP": "None"},
        },
        agent,
        *workload("plain", 12, containers=[container("700m", "1Gi")]),
        *workload("apart", 5, "other", affinity={"podAntiAffinity": {REQUIRED: [beside("apart", HOST)]}}),
        *workload(
            "near",
            4,
            affinity={"podAffinity": {PREFERRED: [{"weight": 80, "podAffinityTerm": beside("urgent", HOST)}]}},
        ),
        *workload("spread", 7, topologySpreadConstraints=[spread]),
        *workload("preferring", 4, affinity={"nodeAffinity": {PREFERRED: [in_b]}}),
        *workload("tolerant", 3, tolerations=[{"key": "dedicated", "operator": "Exists"}], nodeSelector={HOST: "jobs"}),
        *workload("ports", 10, containers=[container(ports=[{"containerPort": 80, "hostPort": 80}])]),
        *workload(
            "sidecars",
            6,
            initContainers=[container("1500m", name="side", restartPolicy="Always"), container("1", name="init")],
        ),
        *workload("urgent", 4, priorityClassName="high", containers=[container("3", "6Gi")]),
        *(lone_pod(f"loose-{number}", labels={"app": "loose"}) for number in range(5)),
        *(item for number, zone in enumerate("cac") for item in zonal_volume(f"db-{number}", f"zone-{zone}")),
        lone_pod("huge", containers=[container("64")]),
        # The first Pod finds its node only after the second Pod is placed.
        lone_pod(
            "y-follower",
            "zz",
            containers=[container("0", "0")],
            affinity={"podAffinity": {REQUIRED: [beside("last", HOST)]}},
        ),
        lone_pod("z-last", "zz", {"app": "last"}),
    ]


@pytest.mark.parametrize("minor", [pytest.param(29, marks=pytest.mark.full), 34])
def test_the_same_placements_as_on_the_real_api_server(minor, tmp_path):
    objects, plane = varied_cluster(), ControlPlane(minor)
    plane.environment = LEAN_GO
    (tmp_path / "packing.json").write_text(json.dumps(bare_config(PACKING)))
    nodes = [item["metadata"]["name"] for item in objects if item["kind"] == "Node"]
    pods = {key_of(item): item for item in objects if item["kind"] == "Pod"}
    with plane:
        asyncio.run(load(plane, objects))
        arguments = "simulate", tmp_path / "packing.json", "--seed=7", "--runs=1", "-o", "json"
        report = json.loads(schedop(*arguments, kubeconfig=plane.kubeconfig))
        for args, result in (({}, report["baselines"]["default"]), (PACKING, report["results"][0])):
            simulated = result["placements"]
            assert f"v1.{minor}." in result["scheduler"]
            assert simulated.keys() == pods.keys() - {"default/agent"}
            unplaced = {key.partition("-")[0] for key, home in simulated.items() if not home}
            assert unplaced == {"default/huge", "default/ports"}
            plane.kubectl("delete", "pods", "-A", "--field-selector=metadata.name!=agent", "--force", "--wait=false")
            in_order, placed = [pods[key] for key in simulated], sum(map(bool, simulated.values()))
            assert asyncio.run(replay_for_real(plane, args, nodes, in_order, 7, placed)) == simulated
            plane.stop("scheduler")


def deployment(name, replicas, scheduler):
    spec = workload(
        name,
        replicas,
        schedulerName=scheduler,
        containers=[container("500m", "1Gi", command=["secret-command"], env=[{"name": "A", "value": "secret-value"}])],
    )[0]["spec"]
    labels = {"app": name}
    template = spec["template"] | {"metadata": {"labels": labels, "annotations": {"note": "secret-note"}}}
    template["spec"]["terminationGracePeriodSeconds"] = 0
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


@pytest.mark.full
def test_snapshot_tune_apply_and_the_cluster_uses_the_nodes_that_were_predicted(tmp_path):
    def nodes_once_running(scheduler):
        cluster.send("apply", *(deployment(f"app-{number}", 6, scheduler) for number in range(12)))
        eventually(lambda: sum(bool(found["spec"].get("nodeName")) for found in cluster.items("pods")) == 72)
        return {found["spec"]["nodeName"] for found in cluster.items("pods")}

    with sandbox_cluster() as cluster:
        sandbox = cluster.sandbox
        cluster.start_operator()
        # schedop's own Pods stay on the sandbox's own nodes. Otherwise they would make an empty node count as used.
        cluster.settle("first", {"workload": {"replicas": 1}})
        cluster.kubectl("taint", "nodes", "--all", "system:NoSchedule")
        cluster.send(
            "create",
            *(node(f"{z}-{cores}-{n}", cores, f"zone-{z}") for z in "abc" for cores in (4, 16) for n in (1, 2)),
        )
        before = nodes_once_running("default-scheduler")

        listed = "nodes,pods,namespaces,services,replicationcontrollers,replicasets,statefulsets,persistentvolumes"
        cluster.kubectl("create", "clusterrole", "lister", "--verb=list", f"--resource={listed},schedulerprofiles")
        cluster.kubectl(
            "create", "clusterrolebinding", "lister", "--clusterrole=lister", "--serviceaccount=default:default"
        )
        token = cluster.kubectl("create", "token", "default").strip()
        reader = write_kubeconfig(tmp_path / "reader", sandbox.server, sandbox.certificate, token)
        saved = schedop("snapshot", kubeconfig=reader)
        assert "secret" not in saved
        (tmp_path / "cluster.json").write_text(saved)
        assert "The cluster's own scheduler" in schedop("why", key_of(cluster.items("pods")[0]), kubeconfig=reader)

        printed = schedop(
            "tune",
            "--minimise=nodes",
            "--snapshot",
            tmp_path / "cluster.json",
            "-n",
            "default",
            "--without-nodes=kubernetes.io/hostname in (worker-1,worker-2,worker-3)",
            kubeconfig=reader,
        )
        least, most = re.search(r"This config: cores .*?, nodes (\d+)(?: to (\d+))?", printed).groups()
        cluster.kubectl("delete", "deployments", "--all")
        eventually(lambda: not cluster.items("pods"))
        system = {
            "workload": {
                "podTemplate": {"spec": {"tolerations": [{"operator": "Exists"}], "nodeSelector": {HOST: "worker-1"}}}
            }
        }
        assert cluster.settle("tuned", yaml.safe_load(printed)["spec"] | system)["status"]["problems"] == []
        after = nodes_once_running("tuned")

        assert int(least) <= len(after) <= int(most or least) < len(before)
        assert "The SchedulerProfile tuned serves" in schedop(
            "why", key_of(cluster.items("pods")[0]), kubeconfig=reader
        )
