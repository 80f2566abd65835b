"""`schedop shrink` on the fake scheduler."""

import json
import subprocess

import pytest

from tests.support.generated import lone_pod, saved
from tests.support.offline import schedop, table
from tests.support.running import running
from tests.support.shrink_cases import (
    HOLDERS,
    HOME,
    PLANS,
    SAFE,
    SCRATCH,
    A,
    annotated,
    check_holder,
    check_plan,
    nodes,
    plan_of,
    singles,
)
from tests.support.untidy import budget, pool_node
from tests.support.what_if_cases import SHARED, web

pytestmark = pytest.mark.usefixtures("fake_scheduler")


@pytest.mark.parametrize(("objects", "words", "risk"), **table(HOLDERS))
def test_what_holds_a_node(tmp_path, objects, words, risk):
    check_holder(tmp_path, objects, words, risk)


@pytest.mark.parametrize("planned", **table(PLANS))
def test_plans(tmp_path, planned):
    check_plan(tmp_path, planned)


def test_after_many_failed_trials_the_plan_only_gets_smaller(tmp_path, monkeypatch):
    monkeypatch.setattr("schedop.savings.shrink.plan._REPLACEMENTS", 0)
    check_plan(tmp_path, PLANS["a rollout needs a spare node"])


def test_every_holder_is_named_with_its_cure(tmp_path):
    objects = [
        *HOME,
        A,
        *SCRATCH,
        *running("Job", "once", "a"),
        *running("Deployment", "one", "a"),
        budget("one", minAvailable=1),
    ]
    holders = plan_of(tmp_path, objects)["holders"]["a"]
    assert [(holder["subject"], holder["liftedBy"]) for holder in holders] == [
        ("default/Deployment/web", "emptydir"),
        ("default/Job/once", "jobs"),
        ("default/Deployment/one", None),
    ]
    text = plan_of(tmp_path, objects[:-4], output="text")
    assert (
        "With --accept emptydir,jobs, 1 more node could go.\nNo more nodes could go with only --accept emptydir or jobs."
        in text
    )


def test_the_node_with_fewest_pods_for_its_worth_goes(tmp_path):
    objects = [*nodes("a"), *nodes("b", cores=8), *singles("a", "b", "b", "b", cpu="500m")]
    (tmp_path / "prices").write_text("{m-4: 1, m-8: 10}")
    assert plan_of(tmp_path, objects)["moves"] == {"default/w0-abc-0": "b"}
    text = plan_of(tmp_path, objects, f"--prices {tmp_path / 'prices'} --html {tmp_path / 'page.html'}", "text")
    assert text.startswith(
        "You can save 7,300 a month, or 10.00 an hour: 91% of what the cluster's nodes cost today. 1 of"
    )
    assert "7,300 a month" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("zones", "is_compared"), [("zz", False), ("yz", True)])
def test_the_loss_of_a_zone_is_compared_only_if_there_are_several_zones(tmp_path, zones, is_compared):
    objects = [*nodes("abc", f"{zones}z"), *singles("a", "b")]
    assert ("if a zone is lost" in plan_of(tmp_path, objects, output="text")) == is_compared


def test_an_accepted_partial_dump_still_loses_no_unknown_volume(tmp_path):
    file = saved(tmp_path / "dump.json", [*HOME, A, *web("a", volumes=SHARED)])
    plan = json.loads(schedop("shrink", "--snapshot", file, "--accept=partial-dump", "-o", "json").out)
    assert plan["remove"] == []
    assert "the claim shared" in plan["kept"]["a"]


@pytest.mark.parametrize("failing", ["", "drain a"])
def test_the_script_stops_at_a_failure_and_says_how_to_uncordon(tmp_path, failing):
    odd = "b; touch 'owned'"
    bare = annotated([lone_pod("p", nodeName=odd)], SAFE, "true")
    objects = [*HOME, A, pool_node(odd, 4, "z"), pool_node("c", 4, "z", unschedulable=True), *SCRATCH, *bare]
    script = plan_of(tmp_path, objects, "--accept=emptydir --context=prod", "commands")
    kubectl = f'kubectl() {{ shift; echo "$*"; [ "$1 $2" != "{failing}" ]; }}\n'
    done = subprocess.run(["sh", "-c", kubectl + script], cwd=tmp_path, capture_output=True, text=True)
    steps = [
        f"cordon a {odd} c",
        "drain a --ignore-daemonsets --delete-emptydir-data --timeout=15m",
        f"drain {odd} --ignore-daemonsets --force --timeout=15m",
        "drain c --ignore-daemonsets --timeout=15m",
    ]
    assert done.returncode == (1 if failing else 0)
    assert done.stdout.splitlines() == (steps[:2] if failing else steps)
    assert ("run: kubectl --context=prod uncordon a 'b;" in done.stderr) == bool(failing)
    assert " c\n" not in done.stderr
    assert not (tmp_path / "owned").exists()
