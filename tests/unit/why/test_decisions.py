"""Single decisions of `why`, each seen in the words that the command prints or leaves out."""

import pytest

from schedop.snapshot.objects import Pod
from schedop.why.explain import _likeness
from tests.support.generated import container, lone_pod, terminating
from tests.support.offline import schedop, table
from tests.support.running import running, with_classes
from tests.support.untidy import REQUIRED, manifest, template
from tests.unit.why.scenarios import (
    FULL,
    GPU,
    GPU_TAINT,
    PORT,
    SLIP,
    TWO,
    changed,
    event,
    fault,
    n,
    tainted,
    w,
)

pytestmark = pytest.mark.usefixtures("fake_scheduler")


def why(tmp_path, objects, name):
    done = schedop("why", name, "--snapshot", with_classes(tmp_path / "c.json", objects))
    return done.out + done.err


def lost_race(objects):
    message = 'admission webhook "guard.schedop.io" denied the request: another scheduler took the room'
    return changed(objects, "status", conditions=[{"type": "PodScheduled", "status": "False", "message": message}])


def many(kind):
    return [n("n1", cores=400, room={"pods": "400"}), *w(kind, ["n1"] * 300 + [None], **SLIP)]


POD = "w-abc-0"
SICK = n("n1", conditions=[fault("DiskPressure", "True", "full")], **tainted("node.kubernetes.io/disk-pressure"))
IN_SHOP = running("Deployment", "w", [None], template("w"), "shop")
IN_OTHER_NAMESPACES = {"topologyKey": "a", "labelSelector": {}, "namespaceSelector": {"matchLabels": {"a": "b"}}}
# Each case has the cluster, the Pod, words that the answer has, and words that the answer must not have.
CASES = {
    "a lost race is no sign of a wrong input": ([*TWO, *lost_race(w())], POD, "another scheduler", "does not fit"),
    "a lost race is not the cause once the nodes are full": (
        [*FULL, *lost_race(w())],
        POD,
        "has cpu=1 left",
        "Wait a few seconds",
    ),
    "a nominated node without victims": (
        [*FULL, *changed(w(), "status", nominatedNodeName="n1")],
        POD,
        "has cpu=1 left",
        "has preempted",
    ),
    "a terminating Pod of the same priority is no victim": (
        [
            n("n1"),
            terminating(lone_pod("old", nodeName="n1", containers=[container("4")])),
            *changed(w(), "status", nominatedNodeName="n1"),
        ],
        POD,
        "finish terminating",
        "has preempted",
    ),
    "a node's Events are in the default namespace": (
        [SICK, event("Node", "FreeDiskSpaceFailed", "no image to remove", name="n1"), *IN_SHOP],
        f"shop/{POD}",
        "no image to remove",
        None,
    ),
    "a large StatefulSet is not rolled out": (many("StatefulSet"), "w-300", "has more than 300 Pods", None),
    "a large ReplicaSet is tried as a whole": (many("ReplicaSet"), "w-300", "select pool=general", "has more than"),
    "a known class with the value zero": (
        [*FULL, manifest("PriorityClass", "plain", value=0), *w(priorityClassName="plain")],
        POD,
        "has cpu=1 left",
        "lacks the kind PriorityClass",
    ),
    "a gated Pod has no scores": ([*TWO, *w(schedulingGates=[{"name": "a"}])], POD, "scheduling gate", "score"),
    "a cordoned node is not one of the pool's usable nodes": (
        [*FULL, n("n3", cores=1, unschedulable=True), *w()],
        POD,
        "No node of the pool general has cpu=1 left",
        "that the Pod may use",
    ),
    "the limit of Pods is not a request": (
        [n("n1", room={"pods": "1"}), lone_pod("a", nodeName="n1"), *w(cpu="4")],
        POD,
        "cannot be scheduled. n1 has 1 Pod, which is its limit.",
        None,
    ),
    "only as many nodes are uncordoned as the Pods need": (
        [n("n1", unschedulable=True), n("n2", unschedulable=True), *w()],
        POD,
        "kubectl uncordon n1\n",
        None,
    ),
    "no old Pod, no advice about the rollout": (
        [n("n1"), *w(homes=["n1", None], **PORT)],
        "w-abc-1",
        "host port 80",
        "maxUnavailable",
    ),
    "a Pod without a GPU is not sent to a GPU node": (
        [n("g1", "gpu", room={GPU: "1"}, taints=[GPU_TAINT]), n("n1", **tainted("CriticalAddonsOnly")), *w()],
        POD,
        "does not tolerate",
        "kubectl patch",
    ),
    "a snapshot shows all namespaces": (
        [*TWO, *w(affinity={"podAntiAffinity": {REQUIRED: [IN_OTHER_NAMESPACES]}})],
        POD,
        "No scheduler has answered",
        "lacks the labels of namespaces",
    ),
    "a workload that cannot be read": (
        [*TWO, manifest("Deployment", "w", "default", spec=1)],
        "deployment/w",
        "cannot tell, because the Deployment default/w",
        None,
    ),
    "another workload cannot be read": (
        [*TWO, manifest("Deployment", "other", "default", spec=1)],
        "deployment/w",
        "there is no Deployment",
        None,
    ),
}


@pytest.mark.parametrize(("objects", "name", "said", "unsaid"), **table(CASES))
def test_the_words_of_an_answer(tmp_path, objects, name, said, unsaid):
    printed = why(tmp_path, objects, name)
    assert said in printed
    assert unsaid is None or unsaid not in printed


@pytest.mark.parametrize(
    ("volume", "answers"), [({"name": "b", "emptyDir": {}}, 1), ({"name": "a", "hostPath": {}}, 2)]
)
def test_pods_share_an_answer_if_only_the_names_of_their_volumes_differ(volume, answers):
    pods = changed(w(homes=[None, None], volumes=[{"name": "a", "emptyDir": {}}]), "spec", volumes=[volume])[-2:]
    assert len({_likeness(Pod.of(pod, {})) for pod in pods}) == answers


def test_each_nominated_pod_gets_its_own_answer():
    pods = [pod | {"status": {"nominatedNodeName": "n1"}} for pod in w(homes=[None, None])[-2:]]
    assert len({_likeness(Pod.of(pod, {})) for pod in pods}) == 2
