"""The whole of what `why` says. After a change, write answers.txt anew with UPDATE=1, and read the difference."""

import json
import os
import re
from pathlib import Path

import pytest

from schedop.replay.config import default_config, simulated_config
from schedop.replay.state import ClusterState
from schedop.schedulers.release import Release
from schedop.why.obstacles.plugins import obstacles_of
from schedop.why.subject import Subject
from tests.support.offline import schedop
from tests.support.running import snapshot_of, with_classes
from tests.support.stuck_pods import CAUSES, Case
from tests.unit.why.scenarios import FULL, SCENARIOS, SLIP, other, w

pytestmark = pytest.mark.usefixtures("fake_scheduler")
FILE = Path(__file__).with_name("answers.txt")
PLUGINS = "NodePorts NodeResourcesFit PodTopologySpread InterPodAffinity VolumeBinding VolumeRestrictions"
PLUGINS += " NodeVolumeLimits DynamicResources"


def recorded():
    return dict(re.findall("(?ms)^#### ([^\n]*)\n(.*?)(?=^#### |\\Z)", FILE.read_text()))


def check(title, printed):
    if os.environ.get("UPDATE"):
        FILE.write_text("".join(f"#### {key}\n{text}" for key, text in (recorded() | {title: printed}).items()))
    assert printed == recorded()[title]


def why(tmp_path, objects, *arguments):
    done = schedop("why", "--snapshot", with_classes(tmp_path / "c.json", objects), *arguments)
    assert done.code == 0, done.err
    return done.out


@pytest.mark.parametrize("title", SCENARIOS)
def test_the_answer(tmp_path, title):
    pods = (each for each in SCENARIOS[title] if each["kind"] == "Pod" and each["metadata"]["name"].startswith("w"))
    name = next(each for each in pods if each.get("status", {}).get("phase") != "Running")["metadata"]["name"]
    printed = why(tmp_path, SCENARIOS[title], name)
    check(title, printed if title == "a misspelt selector" else re.sub("\nThe cluster's own sch.*\n.*\n", "", printed))


@pytest.mark.parametrize("title", ["scattered GPUs", "a DaemonSet on a full node", "cordoned nodes", "a full disk"])
def test_the_json(tmp_path, title):
    found = json.loads(why(tmp_path, SCENARIOS[title], "-A", "-o", "json"))
    check(f"{title}, as JSON", json.dumps(found["pods"][0]) + "\n")


def test_many_pods_are_grouped_by_cause(tmp_path):
    slipped = [each for name in "abcd" for each in other(name, [None], "100m", **SLIP)]
    check("many Pods", why(tmp_path, [*FULL, *w(homes=[None] * 2), *slipped], "-A", "--context=it's"))


@pytest.mark.parametrize("cause", CAUSES)
def test_the_obstacles(cause):
    case = Case(1, 34, [cause])
    state = ClusterState(snapshot_of(*case.everything(), is_whole=True))
    config = simulated_config("default", default_config(Release(1, 34)), None)
    subject = Subject(state.pods["default/subject"], state, config)
    found = (each for plugin in PLUGINS.split() for each in obstacles_of(plugin, subject, state.nodes["n0"], ""))
    lines = (
        f"{each.text} {[remedy.words or remedy.means.value for remedy in each.remedies]} {each.advice and each.advice.text}\n"
        for each in found
        if " says: " not in each.text
    )
    check(f"the obstacles of {cause}", "".join(dict.fromkeys(lines)))
