"""What `schedop why` says, with the real scheduler. tests/cluster/test_why.py checks that it is true."""

import json

import jsonpatch
import pytest
import yaml

from tests.binaries.test_simulate import MOST_ALLOCATED, run
from tests.support.generated import container, lone_pod, node, saved, workload
from tests.support.harness import BAD_AFFINITY, profile
from tests.support.offline import table
from tests.support.running import whole_snapshot
from tests.support.stuck_pods import CAUSES, PRIORITY_CLASSES, Case, thing

TAINT = {"key": "dedicated", "value": "data", "effect": "NoSchedule"}


def why(file, *arguments):
    done = run("why", "--snapshot", file, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "json" in arguments else done.stdout


def unschedulable(pod, message, **status):
    stated = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod | {"status": {"phase": "Pending", "conditions": [stated], **status}}


CULPRITS = {
    "taint": "does not tolerate the taint dedicated=data:NoSchedule",
    "control_plane": "does not tolerate the taint node-role.kubernetes.io/control-plane",
    "cordon": "\n  kubectl uncordon n0\n",
    "misspelt_selector": "did you mean pool=general?",
    "selector": "example.com/disk=ssd. No node has that",
    "node_affinity": "zone=zone-x. No node has that; the values are zone-a, zone-b",
    "cpu": "for the container app. n",
    "init_container": "6Gi for the init container init",
    "gpu": "requests nvidia.com/gpu=2",
    "pod_limit": "has 2 Pods, which is its limit",
    "host_port": "the host port 443/TCP, which default/other-0 holds on n0",
    "host_network": "the host port 53/UDP",
    "spread": "has maxSkew 1, and counts these Pods: 0 in empty, 1 in n0",
    "few_domains": "fewer domains than its minDomains of 5",
    "no_topology_label": "needs the label example.com/rack",
    "pod_affinity": "with a Pod that has app=cache. No such Pod runs",
    "anti_affinity": "default/noisy-0",
    "others_anti_affinity": "The Pod default/other-0 has an anti-affinity to this Pod",
    "gate": "the scheduling gate example.com/queue",
    "preemption": "makes room by preempting Pods of lower priority, such as default/other-0 on n0",
    "no_preemption": "but its preemptionPolicy is Never",
    "terminating_pod": "still holds room there",
    "nominated_pod": "room is kept there for default/rival-n0",
    "missing_claim": "The claim database does not exist",
    "missing_class": "its StorageClass gone does not exist",
    "unprovisioned_claim": "disk.example.com has not made a volume",
    "zonal_volume": "The claim zonal has the volume zonal, which only nodes with topology.kubernetes.io/zone=zone-x",
    "labelled_volume": "only nodes with topology.kubernetes.io/zone=zone-x",
    "local_volume": "needs 5Gi of the class local, which has no provisioner",
    "class_topology": "of the class regional, which only nodes with topology.kubernetes.io/zone=zone-x",
    "storage_capacity": "needs 5Gi of the class lvm, and n0 can provide 1Gi",
    "single_pod_claim": "is ReadWriteOncePod, and default/other-2 uses the claim",
    "shared_disk": "already uses the disk iqn.2001-04.com.example:a",
    "volume_limit": "can attach 1 volume of disk.example.com. It has 1, and the Pod needs 1 more",
    "missing_device_claim": "The ResourceClaim gone does not exist",
    "too_few_devices": "asks for 2 devices of the class gpu with `device.attributes",
}
QUICK = ("misspelt_selector", "nominated_pod", "zonal_volume", "too_few_devices")


@pytest.mark.parametrize(
    "cause", [name if name in QUICK else pytest.param(name, marks=pytest.mark.full) for name in CAUSES]
)
def test_the_culprit_is_named_with_its_values(tmp_path, cause):
    case = Case(1, 34, [cause])
    # In a real cluster, admission copies this value from the PriorityClass.
    case.spec["preemptionPolicy"] = "Never" if cause == "no_preemption" else None
    for item in case.objects:
        if item["metadata"]["name"] in case.terminating:
            item["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    printed = why(whole_snapshot(tmp_path / "c.json", [*case.everything(), *PRIORITY_CLASSES]), "subject")
    assert CULPRITS[cause] in printed
    assert ("can be scheduled" in printed) == (cause == "preemption")
    assert "emptyDir" not in printed
    assert cause == "preemption" or "Fix (checked" in printed or "Advice (not" in printed


def pools():
    nodes = [node(f"web-{number}", 4, "a") for number in range(5)] + [node("data-0", 4, "a", taints=[TAINT])]
    for pool_node in nodes:
        pool_node["metadata"]["labels"]["pool"] = pool_node["metadata"]["name"].partition("-")[0]
    return nodes


def test_the_closest_nodes_lead_and_one_fix_mends_both_of_their_causes(tmp_path):
    owner, pod = workload("api", 1, "shop", nodeSelector={"pool": "data"}, containers=[container("5")])
    file = saved(tmp_path / "c.json", [*pools(), owner, pod])
    found = why(file, "shop/api-abc-0", "-o", "json")
    assert found["schedulable"] is False
    assert {cause["nodes"][0] for cause in found["causes"]} == {"data-0", "web-0"}
    [fix] = found["fixes"]
    assert fix["summary"] == "tolerate dedicated=data:NoSchedule and request cpu=4 in deployment/api"
    patched = jsonpatch.apply_patch(pod, fix["podPatch"])["spec"]
    merged = yaml.safe_load(fix["yaml"])["spec"]["template"]["spec"]
    assert patched["tolerations"] == merged["tolerations"] == [TAINT]
    assert patched["containers"][0]["resources"]["requests"]["cpu"] == "4"
    assert merged["containers"] == [{"name": "app", "resources": {"requests": {"cpu": "4"}}}]
    assert "Closest: 1 node" in why(file, "-n", "shop", "deployment/api")


def test_all_pending_pods_are_grouped_by_cause_and_refused_workloads_are_named(tmp_path):
    quota = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "exceeded quota: cpu"}
    starved = workload("starved", 1)[0] | {"status": {"conditions": [quota]}}
    starved["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "starved", "controller": True}]
    pulling = lone_pod("pulling", nodeName="web-0")
    pulling["status"] = {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]}
    typos = [
        *workload("a", 2, nodeSelector={"pool": "wweb"}),
        *workload("b", 3, "other", nodeSelector={"pool": "wweb"}),
    ]
    odd = lone_pod("odd", containers=[container("1e102")])
    objects = [*pools(), *typos, *workload("big", 1, containers=[container("5")]), starved, pulling, odd]
    file = saved(tmp_path / "c.json", objects)

    printed = why(file, "-A")
    headings = [line.split(":")[0] for line in printed.splitlines() if line.startswith("== ")]
    refusal = "== default/Deployment/starved cannot create its Pods, so no scheduler is involved."
    assert headings == ["== 5 Pods", "== 1 Pod", "== 1 Pod", refusal]
    for words in (
        "in deployment/a.",
        "in deployment/b.",
        "ErrImagePull",
        "exceeded quota",
        "Pod default/odd was left out",
    ):
        assert words in printed
    assert [pod["pod"] for pod in why(file, "-n", "other", "-o", "json")["pods"]] == [
        f"other/b-abc-{n}" for n in range(3)
    ]
    assert "exceeded quota: cpu" in why(file, "deployment/starved")


CLAIMING = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
EXTENDED = {"config": {"extenders": [{"urlPrefix": "http://extender", "filterVerb": "filter"}]}}
CANNOT_TELL = {
    "the status disagrees": ([unschedulable(lone_pod("p"), "1 node(s) didn't have free ports")], "own status"),
    "a claim is not in the dump": ([lone_pod("p", **CLAIMING)], "lacks the claim data"),
    "an extender": ([lone_pod("p", schedulerName="own"), profile("own", EXTENDED)], "an extender, which was not"),
    "another scheduler": ([lone_pod("p", schedulerName="volcano")], "rules of the scheduler volcano"),
    "devices are not in the dump": ([lone_pod("p", resourceClaims=[{"name": "gpu"}])], "device claims"),
    "a term that the scheduler fails on": ([lone_pod("p", **BAD_AFFINITY)], "The scheduler fails on the Pod"),
    "a Pod on the only fitting node is unreadable": (
        [
            lone_pod("p", nodeSelector={"kubernetes.io/hostname": "web-0"}),
            lone_pod("odd", nodeName="web-0", priority="x"),
        ],
        "Pod default/odd was left out",
    ),
}


@pytest.mark.parametrize(("objects", "words"), **table(CANNOT_TELL))
def test_where_the_input_cannot_settle_it_why_says_so(tmp_path, objects, words):
    found = why(saved(tmp_path / "c.json", [*pools(), *objects]), "p", "-o", "json")
    assert found["schedulable"] is None, found["unknown"]
    assert words in " ".join(found["unknown"]), found["unknown"]


def test_an_earlier_releases_snapshot_cannot_settle_an_unbound_claim(tmp_path):
    objects = [*pools(), lone_pod("p", **CLAIMING), thing("PersistentVolumeClaim", "data", True, spec={})]
    found = why(whole_snapshot(tmp_path / "c.json", objects, fields=None), "p", "-o", "json")
    assert found["schedulable"] is None
    assert found["unknown"] == ["The input lacks the storage class of the claim data."]


def test_a_fix_is_not_called_checked_if_the_status_names_another_cause(tmp_path):
    pod = unschedulable(lone_pod("p", nodeSelector={"pool": "data"}), "1 node(s) didn't have free ports")
    found = why(saved(tmp_path / "c.json", [*pools(), pod]), "p", "-o", "json")
    assert found["schedulable"] is False
    assert {fix["checked"] for fix in found["fixes"]} == {False}


@pytest.mark.parametrize("version", [pytest.param("1.29", marks=pytest.mark.full), "1.34"])
def test_a_pod_that_fits_gets_its_profiles_scores(tmp_path, version):
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    nodes = [node("tainted", 8, "a", taints=taints), node("both", 1, "a", taints=taints), node("small", 1, "a")]
    pods = [lone_pod(name, schedulerName=name, containers=[container("2")]) for name in ("batch", "bach")]
    objects = [*nodes, node("snug", 4, "a"), node("roomy", 16, "a"), *pods, profile("batch", MOST_ALLOCATED)]
    file, flags = saved(tmp_path / "c.json", objects), ["--kubernetes-version", version]

    found = why(file, "default/batch", *flags, "-o", "json")
    assert {(cause["nodes"][0], cause["plugin"]) for cause in found["causes"]} == {
        ("tainted", "TaintToleration"),
        ("small", "NodeResourcesFit"),
        ("both", "TaintToleration"),
        ("both", "NodeResourcesFit"),
    }
    assert found["servedBy"] == "batch"
    assert found["schedulable"] is True
    assert found["fitting"] == ["roomy", "snug"]
    assert {score["node"]: score["plugins"]["NodeResourcesFit"] for score in found["scores"]} == {
        "snug": 25,
        "roomy": 6,
    }

    printed = why(file, "default/bach", *flags)
    assert "did you mean batch?\n\nFix (checked on kube-scheduler" in printed
    assert "name the scheduler batch in the Pod's manifest" in printed
