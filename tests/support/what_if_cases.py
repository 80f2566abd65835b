"""Questions for `schedop what-if` with their answers. They hold on the fake scheduler and on the real scheduler."""

import json
from typing import NamedTuple

from tests.support.generated import HOST, ZONE, container, lone_pod
from tests.support.harness import profile
from tests.support.offline import schedop
from tests.support.running import bound_claim, running, with_classes, with_volumes
from tests.support.untidy import DEDICATED, apart, budget, claim_template, manifest, owner, pool_node, spread, template

NODES = [pool_node(name, 4, f"zone-{name}") for name in "abc"]


class Asked(NamedTuple):
    objects: list
    flags: str
    # Such as "web pending 2, db drain 1".
    expected: str
    words: str = ""
    manifests: tuple = ()


def ask(folder, objects, flags, manifests=(), output="json", **about):
    (folder / "manifests.json").write_text(json.dumps(list(manifests)))
    files = ["-f", folder / "manifests.json"] if manifests else []
    snapshot = with_classes(folder / "cluster.json", objects, **about)
    return schedop("what-if", "--snapshot", snapshot, *flags.split(), *files, "-o", output)


def check(folder, asked):
    done = ask(folder, [*NODES, *asked.objects], asked.flags, asked.manifests)
    assert done.out, done.err
    answer = json.loads(done.out)
    found = [
        f"{entry['workload'].rpartition('/')[2]} {entry.get('kind', part)} {entry.get('pods', '')}".strip()
        for part in ("pending", "preempted", "blocked", "unknown", "pendingBefore")
        for entry in answer[part]
    ]
    found += [f"max {answer['max']}"] * (answer["max"] is not None)
    assert ", ".join(found) == asked.expected
    is_harmful = answer["pending"] or answer["preempted"] or answer["blocked"]
    code, fits = (1, False) if is_harmful else (2, None) if answer["unknown"] else (0, True)
    assert done.code == code
    assert answer["fits"] is fits
    assert asked.words in ask(folder, [*NODES, *asked.objects], asked.flags, asked.manifests, "text").out


def web(homes="abc", cpu="1", strategy=None, kind="Deployment", **spec):
    return running(kind, "web", homes, template("web", cpu, **spec), strategy=strategy or {})


def new_web(cpu="1", replicas=3, strategy=None, kind="Deployment", **spec):
    pods = template("web", cpu, **spec)
    pods["spec"]["containers"][0]["image"] = "next"
    return [owner(kind, "web", pods, replicas=replicas, strategy=strategy or {})]


def db(homes="abc", cpu="1", **spec):
    return running("StatefulSet", "db", homes, template("db", cpu), **spec)


def new_db(cpu="1", replicas=3, **spec):
    return [owner("StatefulSet", "db", template("db", cpu, hostUsers=True), replicas=replicas, **spec)]


def agent(cpu="1", **spec):
    return running("DaemonSet", "agent", "abc", template("agent", cpu), **spec)


def new_agent(cpu, **spec):
    return [owner("DaemonSet", "agent", template("agent", cpu, hostUsers=True), **spec)]


def quota(hard, **spec):
    return manifest("ResourceQuota", "team", "default", spec={"hard": hard, **spec})


def changed(objects, **fields):
    """Change the spec or the status of the last Pod."""
    return [*objects[:-1], objects[-1] | {part: objects[-1][part] | own for part, own in fields.items()}]


def owned_by(kind, version="example.com/v1"):
    found = lone_pod("worker", nodeName="a")
    found["metadata"]["ownerReferences"] = [{"apiVersion": version, "kind": kind, "name": "own", "controller": True}]
    return found


def hpa(least, most):
    target = {"kind": "Deployment", "name": "web"}
    return manifest(
        "HorizontalPodAutoscaler",
        "web",
        "default",
        spec={"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most},
    )


UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}
NO_SURGE, NO_GAP = ({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": 1 - surge}} for surge in (0, 1))
FOREVER = [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]
IGNORES = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
SIDECAR = {"containers": [container("1"), container("1", name="proxy")]}
ZONE_A = f"--lose {ZONE}=zone-a"
LOW = running("Deployment", "filler", "abc", template("filler", "3", priorityClassName="low"))
STUCK = running("Deployment", "stuck", [None], template("stuck", "9"))
SHARED = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
CLAIM = manifest("PersistentVolumeClaim", "shared", spec=claim_template()["spec"])

CASES = {
    "more replicas fit": Asked(web(), "--scale deploy/web=12", "", "everything fits"),
    "too many replicas": Asked(web(), "--scale deploy/web=17", "web pending 5", "2 more nodes of the pool general"),
    "fewer replicas": Asked(web(), "--scale default/Deployment/web=1", "", "1 of 1"),
    "the most replicas": Asked(web(cpu="300m"), "--scale deploy/web=max", "max 39", "cpu=300m left; the most is 100m"),
    "the most replicas under a quota": Asked(
        [*web(), quota({"pods": "7"})], "--scale deploy/web=max", "max 7", "allows pods=7"
    ),
    "the most replicas preempt nothing": Asked(
        [*LOW, *web("a", priorityClassName="high")], "--scale deploy/web=max", "max 3", "would preempt"
    ),
    "added nodes run the DaemonSets": Asked(
        [*web(), *agent()], "--add-nodes a=2 --scale deploy/web=16", "web pending 1"
    ),
    "an added node is lost with its zone": Asked(
        web("b"), f"--add-nodes a=2 {ZONE_A} --scale deploy/web=9", "web pending 1"
    ),
    "an added node is not drained with its pool": Asked(web(), "--add-nodes a=1 --drain pool=general", ""),
    "a sidecar is added again": Asked(changed(web("a"), spec=SIDECAR), "--scale deploy/web=7", "web pending 1"),
    "a Pod that was Pending is listed apart": Asked(
        [*web(), *STUCK], "--scale deploy/web=4", "stuck pendingBefore 1", "not counted"
    ),
    "a Pod that was Pending takes new room first": Asked(
        [*web(cpu="4"), *running("Deployment", "early", [None], template("early", "4"))],
        "--add-nodes a=1 --scale deploy/web=4",
        "web pending 1",
    ),
    "priority preempts": Asked(
        [*LOW, *web(priorityClassName="high")],
        "--scale deploy/web=4",
        "filler pending 1, filler preempted 1",
        "web preempts 1 Pod",
    ),
    "a Pod that may not preempt waits": Asked(
        [*LOW, *web(priority=5, preemptionPolicy="Never")], "--scale deploy/web=4", "web pending 1"
    ),
    "a quota refuses Pods": Asked(
        [*web(), quota({"requests.cpu": "4"})], "--scale deploy/web=6", "web refused 2", "uses 4"
    ),
    "a lost zone's Pods move": Asked(web(), ZONE_A, "", "If zone zone-a is lost, everything fits"),
    "a lost zone still counts": Asked(
        web("aabbcc", topologySpreadConstraints=spread("web")),
        ZONE_A,
        "web pending 2",
        "no node in zone-a, which still counts",
    ),
    "a StatefulSet's lost Pod stays": Asked(db(), "--lose a", "db pending 1", "until its node is deleted"),
    "a volume is in the lost zone": Asked(
        with_volumes(db("a"), "zone-a"), ZONE_A, "db pending 1", "zone=zone-a can use"
    ),
    "a bare Pod is lost": Asked([lone_pod("p", nodeName="a")], "--lose a,b", "p pending 1", "has no controller"),
    "a Pod tolerates the outage": Asked(web(tolerations=FOREVER), "--lose a", "web pending 1", "never replaced"),
    "a Pod tolerates it for a while": Asked(web(tolerations=[FOREVER[0] | {"tolerationSeconds": 300}]), "--lose a", ""),
    "a DaemonSet's Pod goes with its node": Asked(agent(), "--lose a", ""),
    "a Job is replaced": Asked(running("Job", "once", "a", backoffLimit=1), "--lose a", ""),
    "a Job cannot retry": Asked(running("Job", "once", "a", backoffLimit=0), "--drain a", "once jobFails 1"),
    "a Job ignores disruptions": Asked(
        running("Job", "once", "a", backoffLimit=0, podFailurePolicy=IGNORES), "--drain a", ""
    ),
    "such a Job waits for a lost Pod to end": Asked(
        running("Job", "once", "a", podFailurePolicy=IGNORES), "--lose a", "once pending 1"
    ),
    "an unknown controller": Asked([owned_by("SparkApplication")], "--lose a", "own unknown", "cannot tell"),
    "a lost Pod that has not ended is no failure yet": Asked(
        running("Job", "once", "a", backoffLimit=0, podReplacementPolicy="Failed"), "--lose a", "once pending 1"
    ),
    "a label's key alone selects nodes": Asked(web("a"), "--lose pool", "web pending 1"),
    "Volcano's Job is no Job": Asked([owned_by("Job", "batch.volcano.sh/v1alpha1")], "--drain a", "own unknown"),
    "an unknown scheduler": Asked(web(schedulerName="volcano"), "--scale deploy/web=4", "web unknown", "volcano"),
    "a device claim": Asked(web(resourceClaims=[{"name": "gpu"}]), "--drain a", "web unknown", "device claim"),
    "a route to a profile with an extender": Asked(
        [
            *web(),
            profile("own", {"route": {}, "config": {"extenders": [{"urlPrefix": "http://a", "filterVerb": "f"}]}}),
        ],
        "--scale deploy/web=4",
        "web unknown",
    ),
    "a route to a plain profile": Asked(
        [*web(), profile("own", {"route": {}})], "--scale deploy/web=13", "web pending 1"
    ),
    "a drain goes through a budget": Asked([*web("aab"), budget("web", maxUnavailable=1)], "--drain a", ""),
    "a budget allows nothing": Asked(
        [*web(), budget("web", minAvailable=3)], "--drain a", "web drain 1", "allows no eviction"
    ),
    "a budget waits for a Pod that has no room": Asked(
        [*web("aa", "2", nodeSelector={ZONE: "zone-a"}), budget("web", maxUnavailable=1)],
        "--drain a",
        "web pending 1, web drain 1",
        "No node that the Pod may use is left in the pool general. 1 more node",
    ),
    "a drain and a bare Pod": Asked([lone_pod("p", nodeName="a")], "--drain a", "p drain 1", "no controller"),
    "a drain and a lowered quota": Asked([*web("aa"), quota({"pods": "0"})], "--drain a", "web refused 2", "0 of 2"),
    "a drain and a local volume": Asked(
        with_volumes(db("a"), "a", key=HOST), "--drain a", "db pending 1", "hostname=a can use"
    ),
    "a drained Pod comes back": Asked(
        web("a", tolerations=[{"operator": "Exists"}], nodeSelector={HOST: "a"}),
        "--drain a",
        "",
        "tolerates the cordon",
    ),
    "a StatefulSet waits for an unready Pod": Asked(
        [*changed(db("b", replicas=2), status=UNREADY), db("ba")[-1]], "--drain a", "db waits 1", "until db-0 is ready"
    ),
    "a StatefulSet grows in order": Asked(db(cpu="3"), "--scale sts/db=6", "db pending 1", "3 more nodes"),
    "or in parallel": Asked(db(cpu="3", podManagementPolicy="Parallel"), "--scale sts/db=6", "db pending 3"),
    "a rollout goes through": Asked(web(), "", "", "3 of 3", new_web("2")),
    "a rollout has no room to surge": Asked(
        web(cpu="3"), "", "web pending 1, web rollout 3", "3 old Pods", new_web("3")
    ),
    "a rollout without a surge needs none": Asked(
        web(cpu="3", strategy=NO_SURGE), "", "", "", new_web("3", strategy=NO_SURGE)
    ),
    "a rollout blocks itself": Asked(
        web(affinity=apart("web")),
        "",
        "web pending 1, web rollout 3",
        "must not share",
        new_web(strategy=NO_GAP, affinity=apart("web")),
    ),
    "Recreate ends all Pods first": Asked(
        web(), "", "web pending 3", "0 of 3", new_web("9", strategy={"type": "Recreate"})
    ),
    "Recreate waits for a lost Pod": Asked(
        web(), "--lose a", "web rollout 1", "0 of 3", new_web(strategy={"type": "Recreate"})
    ),
    "blue-green needs twice the room": Asked(
        web("aabbcc", "1500m", kind="Rollout"),
        "",
        "web pending 6, web rollout 6",
        "",
        new_web("1500m", 6, {"blueGreen": {}}, "Rollout"),
    ),
    "an unchanged workload is not rolled": Asked(web(cpu="3"), "", "", "looks unchanged", web(cpu="3000m")[:1]),
    "an HPA overrules the replicas": Asked(web(), "", "web pending 1", "12 of 13", [hpa(13, 20), *web()[:1]]),
    "a selector cannot change": Asked(
        web(), "", "web refused 0", "spec.selector", [new_web()[0] | {"spec": new_web()[0]["spec"] | {"selector": {}}}]
    ),
    "a StatefulSet's rollout stops at its last Pod": Asked(
        db(), "", "db pending 1, db rollout 2", "2 of 3", new_db("5")
    ),
    "a partition": Asked(db(), "", "", "3 of 3", new_db("5", updateStrategy={"rollingUpdate": {"partition": 3}})),
    "OnDelete rolls nothing": Asked(db(), "", "", "3 of 3", new_db("5", updateStrategy={"type": "OnDelete"})),
    "a new StatefulSet gets its volumes": Asked([], "", "", "3 of 3", new_db(volumeClaimTemplates=[claim_template()])),
    "a missing StorageClass": Asked(
        [],
        "",
        "db pending 1",
        "StorageClass gone does not exist",
        new_db(volumeClaimTemplates=[claim_template(storage_class="gone")]),
    ),
    "a quota on storage": Asked(
        [quota({"requests.storage": "2Gi"})],
        "",
        "db refused 1",
        "2 of 3",
        new_db(volumeClaimTemplates=[claim_template()]),
    ),
    "a shared claim ties all Pods to one zone": Asked(
        [], "", "web pending 2", "", [CLAIM, *new_web(replicas=6, volumes=SHARED)]
    ),
    "an existing claim stays as it is": Asked(
        bound_claim("shared", "zone-x"), "", "web pending 3", "zone-x", [CLAIM, *new_web(volumes=SHARED)]
    ),
    "a new DaemonSet": Asked(web("ab", "3"), "", "agent pending 2", "1 of 3", new_agent("2")),
    "a DaemonSet skips a tainted node": Asked(
        [pool_node("d", 1, "zone-a", taints=[DEDICATED])], "", "", "3 of 3", new_agent("2")
    ),
    "a DaemonSet's rollout": Asked(agent(), "", "agent pending 1, agent rollout 2", "", new_agent("5")),
    "a DaemonSet's surge": Asked(
        agent("3"), "", "agent pending 1, agent rollout 3", "3 of 3", new_agent("3", updateStrategy=NO_GAP)
    ),
    "a Job's completions limit its Pods": Asked(
        [],
        "",
        "train pending 1",
        "3 of 4",
        [owner("Job", "train", template("train", "3"), parallelism=9, completions=4)],
    ),
    "a queued Job": Asked([], "", "", "when the Job starts", [owner("Job", "train", template("train"), suspend=True)]),
    "a running Job cannot change": Asked(
        running("Job", "train", "a"),
        "",
        "train refused 0",
        "cannot change",
        [owner("Job", "train", template("train", "2"))],
    ),
    "a CronJob's run": Asked(
        [], "", "nightly pending 1", "large enough", [owner("CronJob", "nightly", template("nightly", "5"))]
    ),
    "a device that no node has": Asked(
        [],
        "",
        "p pending 1",
        "no node offers nvidia.com/gpu",
        [lone_pod("p", containers=[{"name": "a", "resources": {"limits": {"nvidia.com/gpu": 1}}}])],
    ),
    "a missing PriorityClass": Asked([], "", "web refused 3", "PriorityClass gone", new_web(priorityClassName="gone")),
    "a RuntimeClass's overhead": Asked([], "", "web pending 1", "", new_web("2", 4, runtimeClassName="boxed")),
    "a kind with Pods that is not simulated": Asked(
        [],
        "",
        "ray unknown",
        "",
        [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "ray"}, "spec": template("a")}],
    ),
    "another namespace's workload": Asked(
        web(), "-n shop", "", "add -n default", [new_web()[0] | {"metadata": {"name": "web"}}]
    ),
}
