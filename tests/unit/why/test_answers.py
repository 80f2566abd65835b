"""The whole of what `why` says."""

import json
import re
from pathlib import Path

import pytest

from schedop.api.names import GKE_SCHEDULER
from schedop.cli import simulation_options
from schedop.replay.config import default_config, simulated_config
from schedop.replay.state import ClusterState
from schedop.schedulers.release import Release
from schedop.why.context import notes_on
from schedop.why.explanation import Explanation
from schedop.why.obstacles.plugins import obstacles_of
from schedop.why.refusals import Verdict
from schedop.why.subject import Subject
from tests.support.generated import saved
from tests.support.offline import schedop, table
from tests.support.recorded import check_recorded
from tests.support.running import bound_claim, snapshot_of, with_classes
from tests.support.stuck_pods import CAUSES, Case
from tests.support.untidy import CLUSTER_WIDE, REQUIRED
from tests.unit.why.near_misses import NEAR_MISSES
from tests.unit.why.scenarios import FULL, REFUSED, SCENARIOS, SLIP, TWO, changed, claim, mounting, other, w

pytestmark = pytest.mark.usefixtures("fake_scheduler")
FILE = Path(__file__).with_name("answers.txt")
PLUGINS = "NodePorts NodeResourcesFit PodTopologySpread InterPodAffinity VolumeBinding VolumeRestrictions"
PLUGINS += " NodeVolumeLimits DynamicResources"


def check(title, printed):
    check_recorded(FILE, title, printed)


def why(tmp_path, objects, *arguments):
    done = schedop("why", "--snapshot", with_classes(tmp_path / "c.json", objects), *arguments)
    assert done.code == 0, done.err
    return done.out


@pytest.mark.parametrize(
    ("title", "objects"), **table({key: (key, case) for key, case in (SCENARIOS | NEAR_MISSES).items()})
)
def test_the_answer(tmp_path, title, objects):
    pods = (item for item in objects if item["kind"] == "Pod" and item["metadata"]["name"].startswith("w"))
    name = next(pod for pod in pods if pod.get("status", {}).get("phase") != "Running")["metadata"]["name"]
    printed = why(tmp_path, objects, name)
    check(title, re.sub("\nThe cluster's own sch.*\nAsked.*\n", "", printed))


DUMPS = {
    "a class": w(priorityClassName="gone"),
    "the CSINodes, for a volume of no CSI driver": [*bound_claim("data", "a"), *w(volumes=mounting("data"))],
    "an unbound claim": [CLUSTER_WIDE[2], claim("data"), *w(volumes=mounting("data"))],
    "devices": w(resourceClaims=[{"name": "gpu"}]),
    "namespaces": w(
        affinity={
            "podAntiAffinity": {REQUIRED: [{"topologyKey": "a", "namespaceSelector": {"matchLabels": {"a": "b"}}}]}
        }
    ),
}


@pytest.mark.parametrize("lacking", DUMPS)
def test_what_a_dump_lacks(tmp_path, lacking):
    done = schedop("why", "deployment/w", "--snapshot", saved(tmp_path / "c.json", [*TWO, *DUMPS[lacking]]))
    check(f"a dump without {lacking}", done.out)


def test_a_user_who_may_not_list_nodes(tmp_path, monkeypatch):
    objects = [*changed(w(volumes=mounting("data")), "status", conditions=REFUSED), claim("other")]
    snapshot = snapshot_of(*objects, is_whole=True, only_namespace="default", forbidden=["Node"])
    monkeypatch.setattr(simulation_options, "with_cluster", lambda *_: snapshot)
    check("one namespace", schedop("why").out)


@pytest.mark.parametrize(
    ("objects", "words"),
    [(w()[1:], ""), (w()[2:], "lacks the Pod's ReplicaSet"), (w(schedulerName=GKE_SCHEDULER), "GKE's scheduler packs")],
)
def test_the_notes_on_scores(objects, words):
    state = ClusterState(snapshot_of(*TWO, *objects))
    subject = Subject(
        state.pods["default/w-abc-0"], state, simulated_config("default", default_config(Release(1, 34)), None)
    )
    notes = list(notes_on(Explanation(subject, verdict=Verdict([], [], {}), scores={"n1": {}})))
    assert [words in note for note in notes] == [True] * bool(words)


@pytest.mark.parametrize("title", ["scattered GPUs", "a DaemonSet on a full node", "cordoned nodes", "a full disk"])
def test_the_json(tmp_path, title):
    found = json.loads(why(tmp_path, SCENARIOS[title], "-A", "-o", "json"))
    check(f"{title}, as JSON", json.dumps(found["pods"][0]) + "\n")


def test_many_pods_are_grouped_by_cause(tmp_path):
    slipped = [item for name in "abcd" for item in other(name, [None], "100m", **SLIP)]
    check("many Pods", why(tmp_path, [*FULL, *w(homes=[None] * 2), *slipped], "-A", "--context=it's"))


@pytest.mark.parametrize("cause", CAUSES)
def test_the_obstacles(cause):
    """The cause blocks the first node and not the last node, unless it is a cause for all nodes."""
    case = Case(1, 34, ["gate"])
    getattr(case, cause)(case.nodes[:1])
    state = ClusterState(snapshot_of(*case.everything(), is_whole=True))
    config = simulated_config("default", default_config(Release(1, 34)), None)
    subject = Subject(state.pods["default/subject"], state, config)
    nodes = [state.nodes[raw["metadata"]["name"]] for raw in (case.nodes[0], case.nodes[-1])]
    found = (
        obstacle for node in nodes for plugin in PLUGINS.split() for obstacle in obstacles_of(plugin, subject, node, "")
    )
    lines = (
        f"{obstacle.text} {[remedy.words or remedy.means.value for remedy in obstacle.remedies]} {obstacle.advice and obstacle.advice.text}\n"
        for obstacle in found
        if " says: " not in obstacle.text
    )
    check(f"the obstacles of {cause}", "".join(dict.fromkeys(lines)))
