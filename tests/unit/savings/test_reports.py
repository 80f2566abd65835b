"""The whole of what `simulate`, `tune` and `shrink` say on the fake scheduler. One seed always gives the same answer."""

from pathlib import Path

import pytest

from tests.support.generated import HOST, ZONE, lone_pod, saved
from tests.support.offline import ROOT, schedop, table
from tests.support.recorded import check_recorded
from tests.support.running import running, with_classes, with_volumes
from tests.support.shrink_cases import PLANS, plan_of
from tests.support.untidy import apart, budget, manifest, owner, pool_node, spread, template

pytestmark = pytest.mark.usefixtures("fake_scheduler")
FILE, EXAMPLE = Path(__file__).with_name("reports.txt"), ROOT / "examples/bin-packing-across-zones.yaml"
GPU_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
GPUS = template("serve", tolerations=[GPU_TAINT])
GPUS["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1}
TARGET = {"scaleTargetRef": {"kind": "Deployment", "name": "api"}, "minReplicas": 3, "maxReplicas": 9}
SHOP = [
    *(pool_node(f"{zone}{number}", 4 * number, zone) for zone in "abc" for number in (1, 2)),
    *(pool_node(f"g{zone}", 16, zone, "gpu", gpus=2, taints=[GPU_TAINT]) for zone in "ab"),
    *running("DaemonSet", "agent", ["a1", "a2", "b1", "b2", "c1", "c2"], template("agent", "200m")),
    *running("Deployment", "front", ["a1", "b1", "c1"], template("front", topologySpreadConstraints=spread("front"))),
    *running("Deployment", "api", ["a2", "a2", "b2", "c2"], template("api", "1500m")),
    *running("Deployment", "cache", ["a1", "b1"], template("cache", "500m", affinity=apart("cache"))),
    *running("Deployment", "local", ["c1"], template("local", "300m", nodeSelector={ZONE: "c"})),
    *running("Deployment", "serve", ["ga"], GPUS),
    *running("Deployment", "typo", [None], template("typo", "500")),
    *running("Job", "report", ["b2", "b2"], template("report", "700m")),
    *with_volumes(running("StatefulSet", "db", ["a2", "b2"], template("db", "2")), "a", "b"),
    lone_pod("debug", nodeName="c2"),
    lone_pod("pinned", nodeName="b1", schedulerName="other", nodeSelector={HOST: "b1"}),
    owner("CronJob", "nightly", template("nightly", "3")),
    budget("api", maxUnavailable=1),
    manifest("HorizontalPodAutoscaler", "api", "default", spec=TARGET),
]
COMMANDS = {
    "two days": f"simulate {EXAMPLE} --autoscaler --runs=1 --prices=PRICES",
    "a replay without a node": f"simulate {EXAMPLE} --runs=2 --without-nodes=a1 --fail-if=nodes>current",
    "a replay of some Pods": "simulate --runs=1 -l app=api -o markdown",
    "tune": "tune --runs=2 --prices=PRICES",
    "shrink": "shrink --runs=1 --prices=PRICES",
    "shrink with risks": "shrink --runs=2 --accept=jobs,peak --zone-allowance=50",
    "shrink that survives": "shrink --runs=1 --accept=jobs,peak --zone-allowance=50 --survive=zone",
}


@pytest.mark.parametrize("title", COMMANDS)
def test_a_shop(tmp_path, title):
    (tmp_path / "prices").write_text("{m-4: 1, m-8: 1.5, m-16: 20}")
    arguments = COMMANDS[title].replace("PRICES", str(tmp_path / "prices")).split()
    done = schedop(*arguments, "--snapshot", with_classes(tmp_path / "c.json", SHOP))
    check_recorded(FILE, title, f"exit {done.code}\n{done.out}{done.err}")


def test_a_dump_of_nodes_and_pods(tmp_path):
    dump = saved(tmp_path / "c.json", [item for item in SHOP if item["kind"] in ("Node", "Pod")])
    check_recorded(FILE, "a dump", schedop("simulate", "--runs=1", "--snapshot", dump).out)


@pytest.mark.parametrize(("title", "planned"), **table({key: (key, case) for key, case in PLANS.items()}))
def test_what_each_plan_removes_and_keeps(tmp_path, title, planned):
    plan = plan_of(tmp_path, planned.objects, planned.flags)
    lines = [f"remove {plan['remove']}", *(f"{name}: {why[:110]}" for name, why in plan["kept"].items())]
    check_recorded(FILE, title, "".join(f"{line}\n" for line in lines))
