"""Small clusters, each with Pods of the workload `w` that wait for one reason. answers.txt has what `why` says."""

from tests.support.generated import HOST, ZONE, container, lone_pod
from tests.support.harness import profile
from tests.support.running import bound_claim, running, with_volumes
from tests.support.untidy import DEDICATED, REQUIRED, apart, budget, manifest, pool_node, spread, template

GPU, GPU_TAINT = "nvidia.com/gpu", {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def n(name, pool="general", cores=4, zone="a", labels=None, room=None, conditions=None, **spec):
    found = pool_node(name, cores, zone, pool, **spec)
    found["metadata"]["labels"] |= labels or {}
    found["status"]["allocatable"] |= room or {}
    found["status"]["conditions"] = conditions or []
    return found


def w(kind="Deployment", homes=(None,), cpu="1", own=None, **spec):
    return running(kind, "w", list(homes), template("w", cpu, **spec), **own or {})


def other(name, homes, cpu="1", kind="Deployment", **spec):
    return running(kind, name, homes, template(name, cpu, **spec))


def sized(**sizes):
    return {"containers": [container() | {"resources": {"requests": sizes, "limits": sizes}}]}


def event(about, reason, message, source="kubelet", name="w-abc-0", **fields):
    fields = {"type": "Warning", "lastTimestamp": "2026-01-02T00:00:00Z", "source": {"component": source}} | fields
    about = {"kind": about, "name": name}
    return manifest(
        "Event", f"{reason}{len(message)}", "default", involvedObject=about, reason=reason, message=message, **fields
    )


def changed(objects, part, index=-1, **fields):
    objects[index][part] = objects[index].get(part, {}) | fields
    return objects


def starting(objects, **status):
    return changed(objects, "status", phase="Pending", **status)


def waiting(reason, message=None, name="app"):
    return [{"name": name, "state": {"waiting": {"reason": reason, "message": message}}}]


def rolling(homes, new_home=None, own=None, **spec):
    """A Deployment whose old Pods run, and whose first new Pod waits."""
    deployment, old_set, *old = w(homes=homes, own=own, **spec)
    _, new_set, new = w(homes=[new_home], **spec)
    old_set["metadata"]["name"] = "w-old"
    old_set["spec"]["template"] = old_set["spec"]["template"] | {"spec": template("w", "2")["spec"] | spec}
    for index, pod in enumerate(old):
        pod["metadata"] |= {"name": f"w-old-{index}", "labels": {"app": "w", "pod-template-hash": "old"}}
        pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "w-old", "controller": True}]
        pod["spec"]["containers"] = old_set["spec"]["template"]["spec"]["containers"]
    return [deployment, old_set, *old, new_set, new]


def daemon(**spec):
    found = w("DaemonSet", ["n1", None], **spec)
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}]
    pinned = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    return changed(found, "spec", affinity=spec.get("affinity", {}) | pinned)


def requiring(**labels):
    wanted = [{"key": key, "operator": "In", "values": values} for key, values in labels.items()]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": wanted}]}}}


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def claim(name, annotations=None, **spec):
    found = manifest("PersistentVolumeClaim", name, "default", spec={"storageClassName": "zonal"} | spec)
    return changed([found], "metadata", annotations=annotations or {})[0]


def tainted(key, **fields):
    return {"taints": [{"key": key, "effect": "NoSchedule"}], **fields}


def fault(kind, status, message):
    return {"type": kind, "status": status, "message": message}


TWO, ARM = [n("n1"), n("n2", zone="b")], {"kubernetes.io/arch": "arm64"}
FULL = [*TWO, *other("big", ["n1", "n2"], "3500m")]
SCATTERED = [*TWO, *other("small", ["n1", "n2"], "1500m")]
GPUS = [n("n1"), *(n(name, "gpu", 8, room={GPU: "2"}, taints=[GPU_TAINT]) for name in ("g1", "g2"))]
MASTER = n("cp", "", labels={CONTROL_PLANE: ""}, **tainted(CONTROL_PLANE))
SLIP, PORT = (
    {"nodeSelector": {"pool": "genral"}},
    {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]},
)
ONCE = claim("data", volumeName="v", accessModes=["ReadWriteOnce"])
CRASHING = {"phase": "Running", "containerStatuses": waiting("CrashLoopBackOff")}
STATIC = lone_pod("kube-scheduler-n1", "kube-system", nodeName="n1") | {"status": CRASHING}
REFUSED = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu."}]

SCENARIOS = {
    "a misspelt selector": [*TWO, *w(homes=[None] * 3, **SLIP)],
    "a slip in a StatefulSet": [*TWO, *w("StatefulSet", own={"updateStrategy": {"type": "RollingUpdate"}}, **SLIP)],
    "a slip in a Job": [*TWO, *w("Job", [None, "n1"], **SLIP)],
    "a slip in a bare Pod": [*TWO, lone_pod("w", **SLIP)],
    "a slip in a paused Deployment": [*TWO, *w(own={"paused": True}, **SLIP)],
    "a slip in an Argo Rollout": [*TWO, *w("Rollout", **SLIP)],
    "a slip in a dump of Pods": [*TWO, *w(**SLIP)[2:]],
    "a slip in an operator's StatefulSet": [
        *TWO,
        *changed(
            w("StatefulSet", **SLIP), "metadata", 0, ownerReferences=[{"kind": "Db", "name": "x", "controller": True}]
        ),
    ],
    "a slip and a lack of room": [*FULL, *w(**SLIP)],
    "a slip that a quota makes useless": [
        *TWO,
        manifest("ResourceQuota", "q", "default", spec={"hard": {"pods": "0"}}),
        lone_pod("w", **SLIP),
    ],
    "a misspelt affinity": [*TWO, *w(affinity=requiring(pool=["genral"], **{ZONE: ["b"]}))],
    "a wrong unit": [*GPUS, *w(**sized(memory="512Gi"))],
    "a misspelt resource": [*GPUS, *w(tolerations=[GPU_TAINT], **sized(**{"nvidia.com/gpus": "1"}))],
    "a misspelt scheduler": [*TWO, profile("binpack", {}), *w(schedulerName="bin-pack")],
    "an unknown scheduler": [*TWO, *w(schedulerName="volcano")],
    "a misspelt claim": [*TWO, *bound_claim("database", "a"), *w(volumes=mounting("databse"))],
    "another architecture": [n("n1", labels=ARM), *w(affinity=requiring(**{"kubernetes.io/arch": ["amd64", "s390x"]}))],
    "a pool that was replaced": [n("n1", "web-v2"), n("n2"), *w(nodeSelector={"pool": "web-v1"})],
    "a RuntimeClass's selector": [
        *TWO,
        manifest("RuntimeClass", "kata", scheduling={"nodeSelector": {"sandbox": "yes"}}),
        *changed(w(runtimeClassName="kata"), "spec", nodeSelector={"sandbox": "yes"}),
    ],
    "a webhook's selector": [*TWO, *changed(w(), "spec", nodeSelector={"team": "a"})],
    "a forgotten toleration": [
        n("n1"),
        n("d1", "data", taints=[DEDICATED]),
        *w(nodeSelector={"pool": "data"}, tolerations=[{"key": "kept", "operator": "Exists"}]),
    ],
    "a GPU without its toleration": [*GPUS, *w(**sized(**{GPU: "1"}))],
    "full nodes beside a dedicated one": [*FULL, MASTER, *GPUS[1:], n("d1", "data", taints=[DEDICATED]), *w()],
    "only a control plane": [MASTER, *w()],
    "cordoned nodes": [n("n1", unschedulable=True), n("n2", unschedulable=True), *w(homes=[None] * 2, cpu="3")],
    "a node that is being removed": [n("n1", **tainted("ToBeDeletedByClusterAutoscaler")), *w()],
    "a full disk": [
        n("n1", conditions=[fault("DiskPressure", "True", "full")], **tainted("node.kubernetes.io/disk-pressure")),
        event("Node", "FreeDiskSpaceFailed", "no image to remove", name="n1"),
        *w(),
    ],
    "a silent kubelet": [
        n(
            "n1",
            conditions=[fault(kind, "Unknown", "stopped posting") for kind in ("PIDPressure", "Ready")],
            **tainted("node.kubernetes.io/unreachable"),
        ),
        *w(),
    ],
    "a start-up taint": [
        n("n1"),
        n("n2", **tainted("node.cilium.io/agent-not-ready")),
        *other("big", ["n1"], "3100m"),
        *changed(other("cilium", ["n2"], "100m", "DaemonSet"), "status", **CRASHING),
        *w(),
    ],
    "no device plugin": [*TWO, *other("nvidia-device-plugin", [], kind="DaemonSet"), *w(**sized(**{GPU: "1"}))],
    "one node has lost its GPUs": [
        n("g1", "gpu", room={GPU: "1"}),
        n("g2", "gpu"),
        *changed(other("gpu-device-plugin", ["g2"], kind="DaemonSet"), "status", **CRASHING),
        *w(homes=["g1", None], **sized(**{GPU: "1"})),
    ],
    "no huge pages": [*TWO, *w(**sized(**{"hugepages-2Mi": "2Mi"}))],
    "scattered GPUs": [
        *GPUS,
        *other("small", ["g1", "g2"], tolerations=[GPU_TAINT], **sized(**{GPU: "1"})),
        *w("Job", [None, None], tolerations=[GPU_TAINT], **sized(**{GPU: "2"})),
    ],
    "scattered cores": [*SCATTERED, *w(cpu="3")],
    "a budget is against a move": [*SCATTERED, budget("small", maxUnavailable=0), *w(cpu="3")],
    "scratch data is against a move": [
        *TWO,
        *other("small", ["n1", "n2"], "1500m", volumes=[{"name": "t", "emptyDir": {}}]),
        *w(cpu="3"),
    ],
    "another Pending Pod would take the room": [*FULL, *other("rival", [None], "3500m"), *w(cpu="3500m")],
    "larger than any node": [
        *TWO,
        *w(containers=[container("100m", "16Gi"), container("100m", "1Gi", "side")], overhead={"memory": "1Gi"}),
    ],
    "two containers must shrink": [n("n1"), *w(containers=[container("3500m"), container("3500m", name="b")])],
    "room in pieces": [
        *TWO,
        lone_pod("a", nodeName="n1", containers=[container("3500m")]),
        lone_pod("b", nodeName="n2", containers=[container("1m", "15Gi")]),
        *w(containers=[container("1", "4Gi")]),
    ],
    "a terminating Pod": [n("n1"), *changed(other("old", ["n1"], "4"), "metadata", deletionTimestamp="x"), *w()],
    "a victim that has not ended": [
        n("n1"),
        *changed(other("old", ["n1"], "4"), "metadata", deletionTimestamp="x"),
        *changed(w(priorityClassName="high"), "status", nominatedNodeName="n1"),
    ],
    "preemption": [*FULL, *w(priorityClassName="high")],
    "no preemption": [*FULL, *w(priorityClassName="high", preemptionPolicy="Never")],
    "a DaemonSet on a full node": [
        n("n1", cores=8),
        n("n2"),
        manifest("PriorityClass", "polite", value=5, preemptionPolicy="Never"),
        *other("big", ["n2"], "4"),
        *daemon(),
    ],
    "a DaemonSet's affinity": [
        *TWO,
        *other("cache", ["n1"]),
        *daemon(affinity={"podAffinity": apart("cache")["podAntiAffinity"]}),
    ],
    "a rollout and host ports": [*TWO, MASTER, *rolling(["n1", "n2"], **PORT)],
    "a rollout and anti-affinity": [n("n1"), *rolling(["n1"], affinity=apart("w"))],
    "a rollout in a dump of Pods": [n("n1"), *(item for item in rolling(["n1"], **PORT) if item["kind"] == "Pod")],
    "a template that is already corrected": [
        *TWO,
        *changed(changed(w("StatefulSet"), "spec", **SLIP), "status", 0, updateRevision="new"),
    ],
    "a DaemonSet holds the port": [n("n1"), *other("agent", ["n1"], kind="DaemonSet", **PORT), *w(**PORT)],
    "anti-affinity by zone": [*TWO, n("n3"), *w(homes=["n1", "n2", None], affinity=apart("w", ZONE))],
    "a zone that the Pod cannot use": [
        n("n1"),
        n("d1", "data", zone="b", **tainted("CriticalAddonsOnly")),
        *w(homes=["n1", None], topologySpreadConstraints=spread("w")),
    ],
    "a volume's zone has no node": [*TWO, *with_volumes(w("StatefulSet"), "c")],
    "a volume's node is gone": [*TWO, *with_volumes(w("StatefulSet"), "n9", key=HOST)],
    "an absent CSI driver": [
        *TWO,
        manifest("CSINode", "n1", spec={"drivers": []}),
        claim("data", {"volume.kubernetes.io/storage-provisioner": "ebs.csi.aws.com"}),
        *w(volumes=mounting("data")),
    ],
    "a provisioner that fails": [
        *TWO,
        claim("data", {"volume.kubernetes.io/selected-node": "n1"}),
        event("PersistentVolumeClaim", "ProvisioningFailed", "quota reached; token: abc123", "disks", "data"),
        *w(volumes=mounting("data")),
    ],
    "an autoscaler at its limit": [
        *FULL,
        event("Pod", "NotTriggerScaleUp", "max node group size reached", "cluster-autoscaler", type="Normal"),
        event("Pod", "TriggeredScaleUp", "old", "cluster-autoscaler", lastTimestamp="2026-01-01T00:00:00Z"),
        event("Pod", "FailedScheduling", "0/2 nodes are available", "default-scheduler"),
        event("ReplicaSet", "FailedCreate", "webhook is down", "replicaset-controller", "w-abc"),
        *w(),
    ],
    "an autoscaler at work": [*FULL, event("Pod", "Nominated", "for nodeclaim/x", "karpenter", type="Normal"), *w()],
    "only Fargate": [n("f1", labels={"eks.amazonaws.com/compute-type": "fargate"}, **tainted("fargate")), *w()],
    "no node": w(),
    "a dead scheduler": [*TWO, STATIC, lone_pod("etcd-n1", "kube-system", nodeName="n1"), *w()],
    "a scheduler that has not answered": [*TWO, STATIC | {"status": {}}, *w()],
    "a dead second scheduler": [
        *TWO,
        *changed(other("own-scheduler", ["n1"]), "status", **CRASHING),
        *w(schedulerName="own"),
    ],
    "the status says that the Pod does not fit": [*TWO, *changed(w(), "status", conditions=REFUSED)],
    "the status names another cause": [*TWO, *changed(w(**SLIP), "status", conditions=REFUSED)],
    "a gate": [*FULL, *w(schedulingGates=[{"name": "example.com/wait"}])],
    "a queue": [
        *TWO,
        lone_pod(
            "w", labels={"kueue.x-k8s.io/queue-name": "q"}, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]
        ),
    ],
    "no queue": [*TWO, lone_pod("w", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])],
    "a missing image": [
        *TWO,
        event("Pod", "Failed", "Failed to pull image: https://u:pw@registry.example is denied"),
        *starting(w(homes=["n1"]), containerStatuses=waiting("ImagePullBackOff", "Back-off")),
    ],
    "a missing Secret": [
        *TWO,
        *starting(w(homes=["n1"]), containerStatuses=waiting("CreateContainerConfigError", 'secret "db" not found')),
    ],
    "an init container that waits": [
        *TWO,
        *starting(
            w(homes=["n1"], initContainers=[container(name="side", restartPolicy="Always"), container(name="init")]),
            initContainerStatuses=[{"name": name, "state": {"running": {}}} for name in ("side", "init")],
        ),
    ],
    "an init container that crashes": [
        *TWO,
        *starting(
            w(homes=["n1"], initContainers=[container(name="init")]),
            initContainerStatuses=waiting("CrashLoopBackOff", name="init"),
        ),
    ],
    "a failed mount": [
        *TWO,
        event("Pod", "FailedMount", 'configmap "c" not found \x1b[2J'),
        *starting(w(homes=["n1"]), containerStatuses=waiting("ContainerCreating")),
    ],
    "an Event of an earlier Pod": [
        *TWO,
        event("Pod", "FailedMount", "old"),
        *changed(starting(w(homes=["n1"])), "metadata", creationTimestamp="2026-01-03T00:00:00Z"),
    ],
    "a node that went down": [n("n1", conditions=[fault("Ready", "False", "no runtime")]), *starting(w(homes=["n1"]))],
    "a node that does not exist": [*TWO, *starting(w(homes=["n9"]))],
    "the old Pod holds the volume": [*TWO, ONCE, *starting(rolling(["n1"], "n2", volumes=mounting("data")))],
    "a replica holds the volume": [*TWO, ONCE, *starting(w(homes=["n1", "n2"], volumes=mounting("data")))],
}
