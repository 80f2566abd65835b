"""`schedop what-if` with the real scheduler. tests/cluster/test_what_if.py checks that its answers are true."""

import json

import pytest

from schedop.controlplane import binaries
from tests.support.generated import container, lone_pod
from tests.support.harness import only_on, profile
from tests.support.offline import schedop
from tests.support.running import with_classes
from tests.support.untidy import manifest
from tests.support.what_if_cases import CASES, NODES, ask, check, web

QUICK = (
    "priority preempts",
    "a lost zone still counts",
    "a rollout blocks itself",
    "a shared claim ties all Pods to one zone",
)


@pytest.mark.parametrize(
    "name", [case if case in QUICK else pytest.param(case, marks=pytest.mark.full) for case in CASES]
)
def test_answers(tmp_path, name):
    check(tmp_path, CASES[name])


@pytest.mark.full
@pytest.mark.parametrize("name", QUICK)
def test_the_oldest_release(tmp_path, name):
    check(tmp_path, CASES[name]._replace(flags=f"{CASES[name].flags} --kubernetes-version=1.29"))


def test_another_config_is_asked(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(profile("own", only_on("pool", "other"))))
    answer = json.loads(ask(tmp_path, [*NODES, *web()], f"--scale deploy/web=4 --profile {tmp_path / 'p.json'}").out)
    assert "The config own allows only nodes with" in answer["pending"][0]["reason"]


LARGE = lone_pod("p", resources={"requests": {"cpu": "12"}})


def test_a_binary_of_another_minor_gets_the_clusters_feature_gates(tmp_path):
    file, older = with_classes(tmp_path / "c.json", [*NODES, LARGE]), binaries.server("kube-scheduler", 33)
    answer = json.loads(schedop("why", "p", "--snapshot", file, "--binary", older, "-o", "json").out)
    assert answer["schedulable"] is False
    assert "1.33 ran instead of 1.34" in answer["leftOut"][0]


@pytest.mark.full
def test_a_stand_in_that_lacks_a_feature_cannot_tell(tmp_path):
    older = f"--binary={binaries.server('kube-scheduler', 29)}"
    done = ask(tmp_path, NODES, older, [web(resources=LARGE["spec"]["resources"])[0]])
    assert done.code == 2
    assert "cannot tell. The input uses PodLevelResources" in done.err
    file = with_classes(tmp_path / "c.json", [*NODES, LARGE])
    assert json.loads(schedop("why", "p", "--snapshot", file, older, "-o", "json").out)["schedulable"] is None
    assert ask(tmp_path, [*NODES, *web()], f"{older} --lose a").code == 0


@pytest.mark.full
def test_a_device_class_backs_a_resource_on_a_newer_cluster(tmp_path):
    objects = [
        manifest("DeviceClass", "gpu", spec={"extendedResourceName": "nvidia.com/gpu"}),
        manifest(
            "ResourceSlice",
            "a",
            spec={
                "driver": "d",
                "nodeName": "a",
                "pool": {"name": "a", "resourceSliceCount": 1},
                "devices": [{"name": "g"}],
            },
        ),
        lone_pod("p", containers=[{"name": "a", "resources": {"limits": {"nvidia.com/gpu": 1}}}]),
    ]
    file = with_classes(tmp_path / "c.json", [*NODES, *objects], kubernetesVersion="1.37")
    done = schedop("why", "p", "--snapshot", file, "--binary", binaries.server("kube-scheduler", 34), "-o", "json")
    assert json.loads(done.out)["fitting"] == ["a"]


def test_a_sidecars_resize_counts(tmp_path):
    resized = lone_pod("old", nodeName="a", initContainers=[container(name="proxy", restartPolicy="Always")])
    resized["status"] = {"initContainerStatuses": [{"name": "proxy", "resources": {"requests": {"cpu": "3"}}}]}
    assert ask(tmp_path, [NODES[0], resized], "", [lone_pod("p", containers=[container("2")])]).code == 1
