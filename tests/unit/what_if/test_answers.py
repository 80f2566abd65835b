"""`schedop what-if` on the fake scheduler."""

import json

import pytest
import yaml

from tests.support.generated import HOST, ZONE, lone_pod, node, saved
from tests.support.offline import schedop, table
from tests.support.running import running, with_classes
from tests.support.untidy import manifest, owner, pool_node, template
from tests.support.what_if_cases import CASES, LOW, NODES, agent, ask, check, db, new_web, web

pytestmark = pytest.mark.usefixtures("fake_scheduler")


@pytest.mark.parametrize("asked", **table(CASES))
def test_answers(tmp_path, asked):
    check(tmp_path, asked)


MISTAKES = {
    "a node": ("--lose general-aa", [], "did you mean general-a?"),
    "one of two nodes": ("--drain a,x", [], "matches no node"),
    "a zone without its label": ("--lose zone-a", [], f"did you mean {ZONE}=zone-a?"),
    "a label": ("--lose zone=zone-a", [], f"did you mean {ZONE}?"),
    "a label's value": ("--drain pool=generall", [], "did you mean pool=general?"),
    "a value that != would let through": ("--drain pool!=generall", [], "did you mean pool=general?"),
    "one value of several": ("--lose pool=general,pool!=general", [], "matches no node"),
    "the label of --lose-each": ("--lose-each hostname", [], f"did you mean {HOST}?"),
    "a workload": ("--scale deploy/wbe=3", [], "there is no workload"),
    "a workload's kind": ("--scale sts/web=3", [], "did you mean default/Deployment/web?"),
    "a workload's namespace": ("-n shop --scale deploy/web=3", [], "did you mean default/Deployment/web?"),
    "no number": ("--scale deploy/web=many", [], "write it like"),
    "too large a number": ("--scale deploy/web=999999", [], "up to 150,000"),
    "a DaemonSet's replicas": ("--scale ds/agent=3", [], "has no replicas"),
    "a node to copy": ("--add-nodes general-b=1", [], "did you mean general-a?"),
    "too many nodes": ("--add-nodes a=5000", [], "up to 5,000"),
    "no change": ("", [], "name a change"),
    "no workload": ("", [{"kind": "ConfigMap"}], "but only 1 ConfigMap"),
    "a kind": ("", [new_web()[0] | {"kind": "Deploymnet"}], "did you mean Deployment?"),
    "no kind": ("", [new_web()[0] | {"kind": None}], "kind: is missing"),
    "a removed version": ("", [new_web()[0] | {"apiVersion": "extensions/v1beta1"}], "needs apps/v1"),
    "a field": (
        "",
        new_web(nodeSelecter={}),
        "spec.template.spec.nodeSelecter: unknown field; did you mean nodeSelector?",
    ),
    "a misplaced field": (
        "",
        [owner("Deployment", "x", template("x"), tolerations=[])],
        "belongs under the Pod template's spec",
    ),
    "a quantity": ("", new_web("1 core"), "use a quantity"),
    "no template": ("", [manifest("Deployment", "x", spec={})], "has no Pod template"),
}


@pytest.mark.parametrize(("flags", "manifests", "words"), **table(MISTAKES))
def test_a_mistake_never_gets_an_answer(tmp_path, flags, manifests, words):
    done = ask(tmp_path, [*NODES, pool_node("general-a", 4, "zone-a"), *web(), *agent()], flags, manifests)
    assert done.code == 2
    assert done.out == ""
    assert words in done.err


def test_a_chart_is_read_as_it_comes(tmp_path):
    hook = lone_pod("test", containers=[{"name": "a", "resources": {"requests": {"cpu": "99"}}}])
    hook["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    deployment = new_web(nodeSelector=None)[0] | {
        "metadata": {"name": "web", "namespace": "", "creationTimestamp": None}
    }
    text = yaml.safe_dump_all([{"kind": "Secret"}, None, deployment, hook, {"kind": "ConfigMap"}])
    (tmp_path / "chart.yaml").write_bytes(
        f"---\n# Source: chart/templates/a.yaml\n{text}".replace("\n", "\r\n").encode("utf-8-sig")
    )
    done = schedop("what-if", "-f", tmp_path / "chart.yaml", "--snapshot", with_classes(tmp_path / "c.json", NODES))
    assert done.code == 0
    assert done.out.splitlines()[0] == "If default/Deployment/web is applied, everything fits."
    assert "ignored: 1 ConfigMap, 1 Pod (a hook that an installation does not run), 1 Secret." in done.out


def test_a_node_from_a_file_gets_the_daemon_sets_and_free_gpu_nodes_are_counted(tmp_path):
    (tmp_path / "gpu.json").write_text(json.dumps(node("gpu", 8, "zone-a", gpus=2)))
    pods = template("train")
    pods["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "4", "nvidia.com/gpu": 1}}
    job = owner("Job", "train", pods, parallelism=2)
    flags = f"--add-nodes {tmp_path / 'gpu.json'}=3"
    answer = json.loads(ask(tmp_path, [*NODES, *agent()], flags, [job]).out)
    assert answer["fits"] is True
    assert answer["freeGpuNodes"] == {"before": 0, "after": 1}


def test_each_loss_starts_from_the_same_cluster(tmp_path):
    done = ask(tmp_path, [*NODES, *web("aabc", "2"), *db("b", "0")], f"--lose-each {HOST}")
    cases = {case["lost"]: sum(one["pods"] for one in case["pending"]) for case in json.loads(done.out)["cases"]}
    assert done.code == 1
    assert cases == {"a": 0, "b": 1, "c": 0}
    assert (
        "The loss does harm for 1 of the 3 values"
        in ask(tmp_path, [*NODES, *web("aabc", "2"), *db("b", "0")], f"--lose-each {HOST}", output="text").out
    )


def test_workloads_without_a_pod_come_first_and_other_victims_are_named(tmp_path):
    rivals = [item for name in "xy" for item in running("Deployment", name, "a", template(name, "1"))]
    answer = json.loads(ask(tmp_path, [*NODES[:2], *web("b", "3"), *rivals, *db("ab", "0")], "--lose a").out)
    first, second = (entry["workload"] for entry in answer["pending"])
    assert sorted([first, *answer["atRisk"]]) == ["default/Deployment/x", "default/Deployment/y"]
    assert second == "default/StatefulSet/db"


def test_names_stay_text_in_markdown_and_on_the_page(tmp_path):
    markup = "<img src=x>|`"
    objects = [*NODES, *LOW, *running("StatefulSet", markup, "a")]
    done = ask(tmp_path, objects, f"--lose a --html {tmp_path / 'page.html'}", output="markdown")
    assert "`` default/StatefulSet/<img src=x>\\|` ``" in done.out
    assert "### The change does not fit" in done.out
    assert "<img" not in (tmp_path / "page.html").read_text()


def test_a_partial_dump_is_refused_unless_the_user_accepts_it(tmp_path):
    file = saved(tmp_path / "dump.json", [*NODES, *web()])
    refused, accepted = (
        schedop("what-if", "--snapshot", file, "--drain=a", *more) for more in ([], ["--accept=partial-dump"])
    )
    assert refused.code == 2
    assert "1 namespace (default)" in refused.err
    assert "no PodDisruptionBudget" in refused.err
    assert accepted.code == 0
    assert "The input has no PodDisruptionBudget." in accepted.out
    assert schedop("what-if", "--snapshot", file, "--lose=a").code == 0
