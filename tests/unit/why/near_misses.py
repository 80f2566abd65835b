"""Clusters that differ in one detail from those of scenarios.py, and must get another answer for that detail."""

from tests.support.generated import HOST, ZONE, container, lone_pod
from tests.support.harness import profile
from tests.support.running import bound_claim, with_volumes
from tests.support.untidy import DEDICATED, REQUIRED, apart, manifest, spread
from tests.unit.why.scenarios import (
    CRASHING,
    FULL,
    GPU,
    ONCE,
    PORT,
    REFUSED,
    SLIP,
    TWO,
    changed,
    claim,
    daemon,
    event,
    fault,
    mounting,
    n,
    other,
    rolling,
    sized,
    starting,
    tainted,
    w,
)

ROUTED, DATA = profile("binpack", {"route": {}}), {"volumes": mounting("data")}
DRIVER = {"volume.kubernetes.io/storage-provisioner": "ebs.csi.aws.com"}
BY_REVISION = spread("w", HOST, matchLabelKeys=["pod-template-hash"])
NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}


def small(**spec):
    return other("small", ["n1", "n2"], "1500m", **spec)


def listening(**port):
    return {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80, **port}, {"containerPort": 9}])]}


def owned_by(kind, objects):
    return changed(objects, "metadata", 0, ownerReferences=[{"kind": kind, "name": "x", "controller": True}])


def preferring(*values):
    wanted = {"matchExpressions": [{"key": "size", "operator": "Gt", "values": list(values)}]}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": wanted}]}}


def bare(name, node, **spec):
    return lone_pod(name, nodeName=node, **spec)


def nominated(name, priority):
    return lone_pod(name, priority=priority, containers=[container("4")]) | {"status": {"nominatedNodeName": "n1"}}


NEAR_MISSES = {
    "a routed Pod": [*TWO, ROUTED, *w(schedulerName="binpack")],
    "a Pod that names another profile than its route": [*TWO, ROUTED, profile("own", {}), *w(schedulerName="own")],
    "a Pod that is older than its route": [*TWO, ROUTED, *w()],
    "a Pod of KAI": [*TWO, profile("kai", {"scheduler": "kai"}), *w(schedulerName="kai-scheduler")],
    "a profile whose scheduler crashes": [
        *TWO,
        ROUTED,
        lone_pod("s", "schedop-schedulers", {"schedop.io/profile": "binpack"}, nodeName="n1") | {"status": CRASHING},
        *w(schedulerName="binpack"),
    ],
    "another scheduler has answered": [*TWO, *changed(w(schedulerName="own"), "status", conditions=REFUSED)],
    "a Pod that only has a scheduler's name": [*TWO, bare("own", "n1") | {"status": CRASHING}, *w(schedulerName="own")],
    "an unreadable Pod on one node": [*TWO, bare("odd", "n1", priority="x"), *w()],
    "an unreadable Pod on the only node": [n("n1"), bare("odd", "n1", priority="x"), *w()],
    "an unreadable node": [*FULL, n("n3", taints="x"), *w()],
    "the status agrees": [*FULL, *changed(w(), "status", conditions=REFUSED)],
    "a comparison with a word": [*TWO, *w(affinity=preferring("many"))],
    "a comparison with a number": [*TWO, *w(affinity=preferring("3"))],
    "a device claim beside a slip": [*TWO, *w(resourceClaims=[{"name": "gpu"}], **SLIP)],
    "a slip where every node has a GPU": [n("n1", room={GPU: "1"}), *w(**SLIP)],
    "a Job of a CronJob": [*TWO, *owned_by("CronJob", w("Job", **SLIP))],
    "a slip in a claim that hides the volume's zone": [
        n("n1"),
        *bound_claim("database", "c"),
        *w(volumes=mounting("databse")),
    ],
    "a slip in an ephemeral volume's claim": [
        *TWO,
        claim("w-dat"),
        lone_pod("w", volumes=[{"name": "data", "ephemeral": {}}]),
    ],
    "a value with a version that is no pool": [n("n1", labels={"api": "v2"}), *w(nodeSelector={"api": "v1"})],
    "an installed CSI driver": [
        *TWO,
        manifest("CSINode", "n1", spec={"drivers": []}),
        manifest("CSIDriver", "ebs.csi.aws.com"),
        claim("data", DRIVER),
        *w(**DATA),
    ],
    "a refusal from no autoscaler": [*FULL, event("Pod", "FailedScheduling", "gang is short", "gangs"), *w()],
    "a rollout that may already stop a Pod": [
        *TWO,
        *rolling(["n1", "n2"], own={"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}, **PORT),
    ],
    "an older template in a dump of Pods": [
        *TWO,
        *changed(w("StatefulSet", [None, "n1"], **SLIP), "metadata", labels={"controller-revision-hash": "new"})[1:],
    ],
    "the volume's user is on the same node": [*TWO, ONCE, *starting(w(homes=["n1", "n1"], **DATA))],
    "a volume for many nodes": [
        *TWO,
        claim("data", volumeName="v", accessModes=["ReadWriteMany"]),
        *starting(w(homes=["n1", "n2"], **DATA)),
    ],
    "a Job's Pods share a volume": [*TWO, ONCE, *starting(w("Job", ["n1", "n2"], **DATA))],
    "two replicas roll with one volume": [*TWO, ONCE, *starting(rolling(["n1", "n1"], "n2", **DATA))],
    "a terminating Pod holds the volume": [
        *TWO,
        ONCE,
        *changed(other("old", ["n1"], **DATA), "metadata", deletionTimestamp="x"),
        *starting(w(homes=["n2"], **DATA)),
    ],
    "a rollout is against a move": [
        *TWO,
        *changed(small(kind="StatefulSet"), "status", 0, updateRevision="new"),
        *w(cpu="3"),
    ],
    "an unready Pod is against a move": [*TWO, *changed(small(), "status", **NOT_READY), *w(cpu="3")],
    "another scheduler is against a move": [*TWO, *small(schedulerName="own"), *w(cpu="3")],
    "a cordoned node is not cleared": [
        n("n1", unschedulable=True),
        n("n2"),
        *small(),
        *w(cpu="3", tolerations=[{"operator": "Exists"}]),
    ],
    "a Pending Pod that no node could take is no rival": [*FULL, *other("huge", [None] * 51, "9"), *w()],
    "a Pending Pod for other nodes is no rival": [
        *FULL,
        n("d1", "data", taints=[DEDICATED]),
        *other("far", [None] * 51, nodeSelector={"pool": "data"}, tolerations=[DEDICATED]),
        *w(),
    ],
    "too many rivals": [*FULL, *other("many", [None] * 51), *w()],
    "more nodes for a dump of Pods": [*FULL, *w()[2:]],
    "a port on another address": [
        n("n1"),
        bare("a", "n1", **listening(hostIP="10.0.0.1")),
        *w(**listening(hostIP="10.0.0.2")),
    ],
    "a port on every address": [n("n1"), bare("a", "n1", **listening(hostIP="10.0.0.1")), *w(**listening())],
    "a request of zero": [n("n1"), *w(containers=[container("0", name="idle"), container("5")])],
    "room that is kept for a Pod of lower priority": [n("n1"), nominated("a", -5), *w(cpu="5")],
    "room that is kept for a Pod of higher priority": [n("n1"), nominated("a", 5), *w()],
    "a terminating Pod without requests": [
        n("n1"),
        *changed([bare("old", "n1", containers=[{"name": "a"}])], "metadata", deletionTimestamp="x"),
        *w(cpu="5"),
    ],
    "a healthy device plugin": [
        *TWO,
        *other("nvidia-device-plugin", ["n1", "n2"], kind="DaemonSet"),
        *w(**sized(**{GPU: "1"})),
    ],
    "a taint beside GPUs that no node has": [n("n1", taints=[DEDICATED]), *w(**sized(**{GPU: "1"}))],
    "a GPU pool that the workload already uses": [n("g1", "gpu", room={GPU: "1"}), *w(homes=["g1", None], cpu="3")],
    "a cordon's taint without a cordon": [n("n1", **tainted("node.kubernetes.io/unschedulable")), *w()],
    "a node with two faults": [
        n(
            "n1",
            conditions=[fault(kind, "True", "high") for kind in ("DiskPressure", "PIDPressure")],
            **tainted("node.kubernetes.io/pid-pressure"),
        ),
        *w(),
    ],
    "a healthy agent on a sick node": [
        n("n1", **tainted("node.kubernetes.io/pid-pressure")),
        *other("agent", ["n1"], kind="DaemonSet"),
        *w(),
    ],
    "an agent on a node that is down": [
        n("n1", conditions=[fault("Ready", "False", "x")], **tainted("node.kubernetes.io/not-ready")),
        *changed(other("agent", ["n1"], kind="DaemonSet"), "status", **NOT_READY),
        *w(),
    ],
    "spreading that counts old Pods": [
        n("n1", cores=8),
        n("n2", taints=[DEDICATED]),
        *rolling(["n1"], topologySpreadConstraints=spread("w", HOST)),
    ],
    "spreading by revision": [
        *TWO,
        bare("big", "n2", containers=[container("4")], labels={"pod-template-hash": "abc"}),
        bare("old", "n2", labels={"app": "w", "pod-template-hash": "old"}),
        *w(homes=["n1", None], topologySpreadConstraints=BY_REVISION),
    ],
    "spreading that honours taints": [
        *TWO,
        n("d1", taints=[DEDICATED]),
        bare("big", "n2", containers=[container("4")]),
        *w(homes=["n1", None], topologySpreadConstraints=spread("w", HOST, nodeTaintsPolicy="Honor")),
    ],
    "one node is full and another has the port": [
        *TWO,
        bare("a", "n1", **PORT),
        bare("b", "n2", containers=[container("4")]),
        *w(**PORT),
    ],
    "an affinity across namespaces": [
        n("n1"),
        lone_pod("a", "other", {"app": "x"}, nodeName="n1"),
        *w(
            affinity={
                "podAffinity": {REQUIRED: [apart("y")["podAntiAffinity"][REQUIRED][0] | {"namespaceSelector": {}}]}
            }
        ),
    ],
    "a local volume on a full node": [
        *TWO,
        bare("a", "n1", containers=[container("4")]),
        *with_volumes(w("StatefulSet"), "n1", key=HOST),
    ],
    "a DaemonSet's Pod is too large": [n("n1", cores=8), n("n2"), *daemon(cpu="5", nodeSelector={ZONE: "a"})],
    "a Pod that is being deleted": [*TWO, *changed(w(), "metadata", deletionTimestamp="x")],
    "a Pod that runs": [*TWO, bare("w", "n1")],
    "a Pod that runs and is being deleted": [*TWO, *changed([bare("w", "n1")], "metadata", deletionTimestamp="x")],
    "a Pod that starts on a node that is not shown": starting(w(homes=["n1"])),
}
