"""Clusters for `schedop shrink`, with its plans. They hold on the fake scheduler and on the real scheduler."""

import json
from typing import NamedTuple

from tests.support.generated import HOST, ZONE, container, lone_pod, terminating
from tests.support.offline import schedop
from tests.support.running import bound_claim, running, with_classes, with_volumes
from tests.support.untidy import DEDICATED, apart, budget, manifest, owner, pool_node, spread, template
from tests.support.what_if_cases import IGNORES, NO_GAP, SHARED, UNREADY, changed, db, hpa, owned_by, quota, web

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# A bare Pod holds the node "home", which has room for all that the node "a" runs.
HOME = [pool_node("home", 16, "z"), lone_pod("keeper", nodeName="home")]
A = pool_node("a", 4, "z")


def plan_of(folder, objects, flags="", output="json"):
    done = schedop(
        "shrink", "--snapshot", with_classes(folder / "cluster.json", objects), "--runs=2", *flags.split(), "-o", output
    )
    assert done.code == 0, done.err
    return json.loads(done.out) if output == "json" else done.out


def with_metadata(found, **fields):
    return found | {
        "metadata": found["metadata"] | {key: found["metadata"].get(key, {}) | field for key, field in fields.items()}
    }


def annotated(objects, key, value):
    return [*objects[:-1], with_metadata(objects[-1], annotations={key: value})]


def metrics(memory, pod="web-abc-0"):
    return manifest("PodMetrics", pod, "default", containers=[{"usage": {"cpu": "1000000n", "memory": memory}}])


def outdated(objects):
    return [objects[0] | {"status": {"updateRevision": "next"}}, *objects[1:]]


def refused(objects):
    condition = {"reason": "FailedCreate", "status": "True", "message": "violates PodSecurity"}
    return [objects[0], objects[1] | {"status": {"conditions": [condition]}}, *objects[2:]]


def mirrored(*hosts):
    volume, claim = bound_claim("mirror", hosts[0], HOST)
    volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] = list(hosts)
    return [volume, claim]


TERMINATING_AT_HOME = terminating(web(["a", "home"])[-1])
SCRATCH = web("a", volumes=[{"name": "tmp", "emptyDir": {}}])
HOST_PATH = web("a", volumes=[{"name": "logs", "hostPath": {}}])
UNSIZED = running("Deployment", "web", "a", template("web") | {"spec": {"containers": [{"name": "app"}]}})
NO_IMAGE = {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
FOLDER = [bound_claim("shared", "z")[0] | {"spec": {"hostPath": {}}}, bound_claim("shared", "z")[1]]
DOWN = pool_node("a", 4, "z", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}])
SCRATCH_CLAIM = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "zonal"}}}}]
OTHER_IMAGE = {"containers": [container("1") | {"image": "old"}]}
# Each case has the objects beside HOME and A, the words for what holds A, and the risk that releases A.
HOLDERS = {
    "nothing": (web("a"), "", None),
    "a DaemonSet's data": (
        running("DaemonSet", "agent", ["home", "a"], template("agent", volumes=[{"hostPath": {}}])),
        "",
        None,
    ),
    "kube-proxy": ([lone_pod("kube-proxy-a", "kube-system", nodeName="a")], "", None),
    "another static Pod": ([lone_pod("etcd-a", "kube-system", nodeName="a")], "static Pod", None),
    "a local volume without a Pod": (
        bound_claim("data-db-0", "a", HOST),
        "no other node: PersistentVolume/pv-data-db-0 (claim",
        None,
    ),
    "a free local volume": ([bound_claim("x", "a", HOST)[0] | {"status": {}, "spec": {}}], "", None),
    "a free local volume that a claim is about to get": (
        [
            manifest(
                "PersistentVolume",
                "free",
                spec={"nodeAffinity": bound_claim("x", "a", HOST)[0]["spec"]["nodeAffinity"]},
                status={"phase": "Available"},
            ),
            manifest("PersistentVolumeClaim", "new", "default", spec={}),
        ],
        "no other node: PersistentVolume/free",
        None,
    ),
    "a free local volume for a claim that waits for a Pod": (
        [
            manifest(
                "PersistentVolume",
                "free",
                spec={
                    "storageClassName": "zonal",
                    "nodeAffinity": bound_claim("x", "a", HOST)[0]["spec"]["nodeAffinity"],
                },
                status={"phase": "Available"},
            ),
            manifest("PersistentVolumeClaim", "new", "default", spec={"storageClassName": "zonal"}),
        ],
        "",
        None,
    ),
    "a zonal volume": (with_volumes(db("a"), "z"), "", None),
    "a claim in a folder of the node": ([*FOLDER, *web("a", volumes=SHARED)], "in a folder of the node", None),
    "a bare Pod": ([lone_pod("p", nodeName="a")], "no controller", None),
    "unless it is safe to evict": (annotated([lone_pod("p", nodeName="a")], SAFE, "true"), "", None),
    "an unknown controller": ([owned_by("Workflow")], "controller is unknown", None),
    "unless its Pod is safe to evict": (annotated([owned_by("Workflow")], SAFE, "true"), "", None),
    "a pinned Pod": (web("a", nodeName="a"), "by its creator", None),
    "a terminating Pod": (
        [terminating(lone_pod("p", nodeName="a"))],
        "terminating",
        None,
    ),
    "another scheduler": (web("a", schedulerName="volcano"), "scheduler volcano", None),
    "a lowered quota": ([*web("a"), quota({"pods": "1"})], "ResourceQuota team allows pods=1", None),
    "a full quota that frees its own room": ([*web("a"), quota({"pods": "2"})], "", None),
    "a policy that refuses Pods": (refused(web("a")), "violates PodSecurity", None),
    "a changed template": (outdated(db("a", updateStrategy={"type": "OnDelete"})), "changed template", None),
    "unless a partition keeps the old one": (
        outdated(db("a", updateStrategy={"rollingUpdate": {"partition": 1}})),
        "",
        None,
    ),
    "a ReplicaSet's changed image": (
        changed(running("ReplicaSet", "own", "a"), spec=OTHER_IMAGE),
        "changed template",
        None,
    ),
    "an image that is gone": (changed(web(["a", "home"]), status=NO_IMAGE), "is not ready", None),
    "a StatefulSet that waits for a Pod": (changed(db(["a", "home"]), status=UNREADY), "is not ready", None),
    "a Pod that tolerates everything": (web("a", tolerations=[{"operator": "Exists"}]), "tolerates the cordon", None),
    "a hostPath": (HOST_PATH, "hostPath volume: default/Deployment/web (logs)", None),
    "unless it may go": (annotated(HOST_PATH, f"{SAFE}-local-volumes", "logs"), "", None),
    "a budget over one Pod": ([*web("a"), budget("web", minAvailable=1)], "only Pod", None),
    "a budget over two Pods": ([*web("aa"), budget("web", minAvailable=2)], "allows no eviction", None),
    "two budgets": (
        [*web("aa"), budget("web", minAvailable=1), budget("b", app="web", minAvailable=1)],
        "two Pod",
        None,
    ),
    "an unready Pod that may always go": (
        [*changed(web("a"), status=UNREADY), budget("web", minAvailable=1, unhealthyPodEvictionPolicy="AlwaysAllow")],
        "",
        None,
    ),
    "a time without disruption": (
        annotated(web("a"), "karpenter.sh/do-not-disrupt", "12h"),
        "do-not-disrupt: 12h",
        None,
    ),
    "the node's annotation": (
        [with_metadata(A, annotations={"karpenter.sh/do-not-disrupt": "true"})],
        "protects the node",
        None,
    ),
    "the control plane": (
        [with_metadata(A, labels={"node-role.kubernetes.io/control-plane": ""})],
        "control-plane",
        None,
    ),
    "Fargate": ([with_metadata(A, labels={"eks.amazonaws.com/compute-type": "fargate"})], "Fargate", None),
    "AKS's system pool": ([with_metadata(A, labels={"kubernetes.azure.com/mode": "system"})], "AKS", None),
    "a node that is down": ([DOWN], "is down", None),
    "an emptyDir": (SCRATCH, "emptyDir", "emptydir"),
    "an ephemeral volume": (
        [*bound_claim("web-abc-0-tmp", "z"), *web("a", volumes=SCRATCH_CLAIM)],
        "ephemeral",
        "emptydir",
    ),
    "a running Job": (running("Job", "once", "a"), "start its Pod again", "jobs"),
    "a Job that ignores disruptions": (
        running("Job", "once", "a", backoffLimit=0, podFailurePolicy=IGNORES),
        "again",
        "jobs",
    ),
    "a Job that cannot retry": (running("Job", "once", "a", backoffLimit=0), "would fail", None),
    "no memory request": (UNSIZED, "no memory request", "no-requests"),
    "unless its use is known": ([*UNSIZED, metrics("1Gi")], "", None),
    "a Pod that uses more than it requests": ([*web("a"), metrics("60Gi")], "room", None),
    "an HPA's maximum": ([*web("a"), hpa(1, 17)], "room", "peak"),
    "a vast maximum": ([*web("a"), hpa(1, 2_000_000_000)], "room", "peak"),
    "a maximum that fits": ([*web("a"), hpa(1, 10)], "", None),
    "a nightly Job's pool": (
        [
            pool_node("a", 4, "z", "gpu", taints=[DEDICATED]),
            owner("CronJob", "n", template("n", tolerations=[DEDICATED], nodeSelector={"pool": "gpu"})),
        ],
        "room",
        "peak",
    ),
    "a suspended CronJob": (
        [
            manifest(
                "CronJob",
                "n",
                spec=owner("CronJob", "n", template("n", nodeSelector={HOST: "a"}))["spec"] | {"suspend": True},
            )
        ],
        "",
        None,
    ),
    "a Pending Pod that fits": (
        [lone_pod("p", nodeSelector={HOST: "a"}, schedulingGates=[{"name": "queue"}])],
        "Pending Pod needs",
        "peak",
    ),
    "a Pending Pod that never fits": ([lone_pod("p", containers=[container("500")])], "", None),
    "a Pending Pod of another scheduler": ([lone_pod("p", schedulerName="volcano")], "not simulated", "peak"),
    "a Pod with no other node": (web("a", nodeSelector={HOST: "a"}), "no other node: default/Deployment/web", None),
    "a workload on two nodes": (web(["a", "home"]), "on one node", None),
    "unless its other Pod is terminating": ([*web("a"), TERMINATING_AT_HOME], "", None),
    "a Job may end up on one node": (running("Job", "once", ["a", "home"]), "start its Pod again", "jobs"),
    "a volume with a copy on each of two nodes": (mirrored("a", "home"), "PersistentVolume/pv-mirror", None),
}


def check_holder(folder, objects, words, risk):
    plan = plan_of(folder, [*HOME, A, *objects])
    assert plan["remove"] == ([] if words else ["a"])
    assert words in plan["kept"].get("a", "")
    assert plan["withAccept"].get(risk) == (1 if risk else None)
    assert any(plan["withAccept"].values()) == bool(risk)
    accepted = plan_of(folder, [*HOME, A, *objects], f"--accept={risk or 'emptydir,jobs,no-requests,peak'}")
    assert accepted["remove"] == ([] if words and not risk else ["a"])


class Planned(NamedTuple):
    objects: list
    flags: str
    removed: int
    words: str = ""


def nodes(names, zones=None, cores=4):
    return [pool_node(name, cores, zones[index] if zones else "z") for index, name in enumerate(names)]


def singles(*homes, cpu="1", **spec):
    return [
        item
        for n, home in enumerate(homes)
        for item in running("Deployment", f"w{n}", [home], template(f"w{n}", cpu, **spec))
    ]


APART = {"affinity": apart("web")}
PREFERS = {
    "podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {
                "weight": 1,
                "podAffinityTerm": apart("web")["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0],
            }
        ]
    }
}
TWO_ZONES = [
    *nodes("abcd", "yyzz"),
    *singles("a", "c", cpu="1500m"),
    *running("Deployment", "x", "a"),
    *running("Deployment", "y", "c"),
]
SYSTEM = [with_metadata(node, labels={"kubernetes.azure.com/mode": "system"}) for node in nodes("abcd")]
NARROW = [
    *nodes("abc", "yyz"),
    *web("ac", "500m"),
    *running("Deployment", "w", "b", template("w", "3500m")),
    lone_pod("k", nodeName="b"),
]
PLANS = {
    "the last worker stays": Planned(
        [*nodes("ab"), with_metadata(nodes("m")[0], labels={"node-role.kubernetes.io/master": ""})], "", 1
    ),
    "two system nodes stay": Planned(SYSTEM, "", 2, "AKS"),
    "only the chosen nodes": Planned(
        [*nodes("abc"), pool_node("d", 4, "z", "other")], "--nodes pool=other", 1, "1 of the chosen 1 nodes"
    ),
    "no pool gets fuller than nine tenths": Planned([*nodes("ab"), *singles("a", "b", cpu="1850m")], "", 0),
    "a dead node gives no room": Planned([*nodes("bc"), DOWN, *singles("b", "c", cpu="1850m")], "", 0, "is down"),
    "a cordoned node gives no room": Planned(
        [pool_node("a", 4, "z", unschedulable=True), *nodes("b"), *singles("b")], "", 1
    ),
    "the last node of a zone stays": Planned([*nodes("ab", "yz"), *singles("a", "b")], "", 0),
    "so does the last node for a volume": Planned(
        [*nodes("abc", "yyz"), *bound_claim("idle", "y"), *singles("c")], "", 1
    ),
    "a rollout needs a spare node": Planned(
        [*nodes("abcd"), *web("ab", strategy=NO_GAP, **APART)], "", 1, "next rollout"
    ),
    "so does an Argo Rollout": Planned(
        [*nodes("abcd"), *web("ab", kind="Rollout", **APART)], "", 1, "default/Rollout/web"
    ),
    "Recreate does not": Planned([*nodes("abcd"), *web("ab", strategy={"type": "Recreate"}, **APART)], "", 2),
    "a rollout that is stuck anyway is named": Planned(
        [*nodes("ab"), *web("a", nodeSelector={HOST: "a"}, **APART)], "", 1, "no removed node would help"
    ),
    "a rollout may not preempt for want of a node": Planned(
        [
            *nodes("ab"),
            *web("a", "2", priorityClassName="high"),
            lone_pod("p", nodeName="a", containers=[container("1")]),
        ],
        "",
        0,
        "next rollout",
    ),
    "a drain may not preempt": Planned(
        [
            *nodes("abc"),
            *web("a", "2", {"type": "Recreate"}, priorityClassName="high"),
            *(lone_pod(name, nodeName=name, containers=[container("2100m")]) for name in "bc"),
        ],
        "",
        0,
        "it would preempt default/Pod/",
    ),
    "a Job with too few retries for its Pods": Planned(
        [*HOME, A, *running("Job", "once", "aa", backoffLimit=1)], "--accept jobs", 0, "would fail"
    ),
    "no workload loses a zone": Planned(
        [*NARROW, *nodes("d", "z", 16), lone_pod("l", nodeName="d")], "--nodes a", 0, "lose a zone"
    ),
    "unless the user allows it": Planned(
        [*NARROW, *nodes("d", "z", 16), lone_pod("l", nodeName="d")], "--nodes a --zone-allowance 100", 1
    ),
    "a zone's loss is compared": Planned(TWO_ZONES, "", 2, "y: 0 today, 1 after; z: 0 today, 1 after. --survive"),
    "and may not get worse": Planned(TWO_ZONES, "--survive zone", 0, "an outage"),
    "nor a node's": Planned([*nodes("abcd"), *singles("a")], "--survive node", 2, "an outage"),
    "hard spreading is no better with more nodes": Planned(
        [*nodes("abcd", "yyzz"), *web("ac", topologySpreadConstraints=spread("web", ZONE))],
        "--survive zone",
        2,
        "y: 1 today, 1 after",
    ),
    "the autoscaler spares kube-system": Planned(
        [*HOME, A, *running("Deployment", "dns", "a", namespace="kube-system")], "", 1, "may keep these nodes"
    ),
    "Karpenter spares a preference": Planned(
        [*nodes("abc", cores=8), *web("abc", affinity=PREFERS)],
        "",
        1,
        "gives up the preferred anti-affinity of default/Deployment/web",
    ),
}


def check_plan(folder, planned):
    assert len(plan_of(folder, planned.objects, planned.flags)["remove"]) == planned.removed
    assert planned.words in plan_of(folder, planned.objects, planned.flags, "text")
