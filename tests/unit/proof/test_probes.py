"""Trials, probes, and the Pods that they are shaped after."""

import json

import pytest

from schedop.gojson.gotypes import amount
from schedop.proof.probes import ProbeResult, answer_to, canary, harmful_rewrite, probe
from schedop.proof.shapes import (
    MOST_SHAPES,
    REQUIRED,
    NodeCapacity,
    ProbeTemplate,
    Shape,
    ShapeCounter,
    nodes_large_enough,
)
from schedop.proof.trial import Trial, TrialOwner
from schedop.resources.merge import merged
from schedop.schedulers.kube_scheduler.trial import trial_config
from schedop.state.edits import summary
from schedop.state.rollout_state import FailedProbe
from tests.support.observed import record_of
from tests.support.offline import load, table, validate_saved

SUBJECT = TrialOwner("p", "uid")
PROBE = probe(SUBJECT, Shape("p"), "alias", "image")


def real_pod(requests=None, **spec):
    containers = [{"resources": {"requests": requests or {"cpu": "1"}}}]
    return {
        "metadata": {"namespace": "team", "name": "pod"},
        "spec": {"schedulerName": "p", "containers": containers, **spec},
    }


@pytest.mark.parametrize(
    "plugins",
    [
        "{}",
        "{preEnqueue: {enabled: [{name: SchedulingGates}]}, postFilter: {enabled: [{name: DefaultPreemption}]}}",
        "{multiPoint: {enabled: [{name: SchedulingGates}, {name: DefaultPreemption}]}}",
        "{preEnqueue: {disabled: [{name: '*'}], enabled: [{name: SchedulingGates}]}}",
    ],
)
def test_a_trial_takes_gated_pods_and_can_do_no_harm(plugins):
    spec = load(f"config: {{extenders: [{{urlPrefix: 'http://a', bindVerb: b}}], profiles: [{{plugins: {plugins}}}]}}")
    trial = Trial.of(SUBJECT, record_of(spec).revision)
    config = json.loads(trial.config_map["data"]["config.yaml"])
    [(name, pipeline)] = validate_saved({"config": config}).runtime.pipelines.items()

    assert trial.aliases == {"p": name} != {"p": "p"}
    assert "postFilter" not in pipeline.stages
    assert "SchedulingGates" not in [stage.plugin for stage in pipeline.stages.get("preEnqueue", ())]
    assert not {"InterPodAffinity", "NodeResourcesFit"} & {stage.plugin for stage in pipeline.stages["filter"]}
    assert (config["leaderElection"]["leaderElect"], "bindVerb" in str(config["extenders"])) == (False, False)
    assert "schedop.io/profile" not in trial.pod["metadata"]["labels"]


def test_a_probe_keeps_its_models_constraints_and_nothing_else():
    pool = [{"key": "pool", "operator": "Exists"}]
    terms = [{"matchExpressions": pool, "matchFields": [{"key": "metadata.name"}]}]
    found = real_pod(
        {"cpu": "4", "a.b/gpu": "2"},
        nodeSelector={"a": "b"},
        tolerations=[{"key": "gpu"}],
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}, "podAffinity": {}},
        volumes=[{"persistentVolumeClaim": {}}],
        priorityClassName="high",
    )
    spec = probe(SUBJECT, ProbeTemplate.of(found).shape, "alias", "image", ["one", "two"])["spec"]

    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "0", "memory": "0", "a.b/gpu": "0"}
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"a": "b"}, [{"key": "gpu"}])
    pins = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [(each["matchExpressions"], each["matchFields"][0]["values"]) for each in pins] == [
        (pool, ["one"]),
        (pool, ["two"]),
    ]
    assert not {"volumes", "priorityClassName"} & spec.keys()


REWRITINGS = {
    "a toleration": ({"tolerations": [{"key": "a"}]}, None),
    "a gate more": ({"schedulingGates": [{"name": "kueue"}, {"name": "schedop.io/probe"}]}, None),
    "no gate": ({"schedulingGates": []}, "removed its scheduling gate"),
    "a route": ({"schedulerName": "other"}, "changed its schedulerName"),
    "a volume": ({"volumes": [{"ephemeral": {}}]}, "gave it a claim"),
    "a sidecar": ({"initContainers": [{"resources": {"requests": {"cpu": "10m"}}}]}, "gave it requests"),
}


@pytest.mark.parametrize(("change", "harm"), **table(REWRITINGS))
def test_what_a_policy_may_do_to_a_probe(change, harm):
    assert harmful_rewrite(PROBE, merged(PROBE, {"spec": change})) == harm


ANSWERS = {
    "the refused binding": ("SchedulerError", "pod x has non-empty .spec.schedulingGates", ProbeResult.PLACED),
    "any other error": ("SchedulerError", "code 404", ProbeResult.ERROR),
    "no node": ("Unschedulable", "0/3", ProbeResult.NO_FIT),
    "as it was created": ("SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates", None),
}


@pytest.mark.parametrize(("reason", "message", "result"), **table(ANSWERS))
def test_answers(reason, message, result):
    answer = answer_to({"status": {"conditions": [{"type": "PodScheduled", "reason": reason, "message": message}]}})
    assert (answer and answer.result) == result


def test_a_rare_resource_is_not_crowded_out_by_many_shapes():
    shapes = ShapeCounter()
    for number in range(300):
        shapes.add(real_pod(nodeSelector={"a": str(number % 100)}))
    shapes.add(real_pod({"a.b/gpu": "1"}))
    chosen = shapes.chosen()
    assert (len(chosen), chosen[1].shape.resources) == (MOST_SHAPES, ("a.b/gpu",))


def test_one_namespace_crowds_out_no_other():
    shapes = ShapeCounter()
    for number in range(3000):
        flood = real_pod({f"a.b/{number // 2}": "0"}, nodeSelector={"a": str(number // 2)})
        shapes.add(flood | {"metadata": {"namespace": "a-tenant", "name": "pod"}})
    for number in range(15):
        shapes.add(real_pod(nodeSelector={"b": str(number)}))
    chosen = shapes.chosen()
    assert sum(each.pod == "team/pod" for each in chosen) == 15
    assert shapes.pods_left_out() == 3000 - 2 * (MOST_SHAPES - 15)


def test_a_failed_probe_is_stored_whole_whatever_its_requests():
    template = ProbeTemplate.of(real_pod({"cpu": "1e999", "a.b/gpu": "1"}, nodeName="one", nodeSelector={"a": "b"}))
    stored = FailedProbe.model_validate_json(template.stored().model_dump_json())
    assert ProbeTemplate.from_stored(stored) == template


def test_a_filter_that_lost_its_pre_filter_stays_in_the_trial():
    profile = {"schedulerName": "p", "plugins": {"preFilter": {"disabled": [{"name": "NodeResourcesFit"}]}}}
    [tried] = trial_config({"profiles": [profile]}, {"p": "alias"})["profiles"]
    assert tried["plugins"]["filter"]["disabled"] == [{"name": "InterPodAffinity"}]


def test_a_canary_can_be_neither_placed_nor_mistaken_for_a_probe():
    body = canary(SUBJECT, "p", "image")
    assert (body["spec"]["schedulerName"], list(body["metadata"]["labels"])) == ("p", ["schedop.io/canary"])
    assert harmful_rewrite(body, body) is None
    assert harmful_rewrite(body, merged(body, {"spec": {"schedulingGates": [{"name": "kueue"}]}}))
    assert harmful_rewrite(body, body | {"spec": body["spec"] | {"nodeSelector": {}}})


def test_which_nodes_could_hold_a_model():
    nodes = [
        NodeCapacity("small", {"cpu": 2}),
        NodeCapacity("large", {"cpu": 64}),
        NodeCapacity("gpu", {"cpu": 8, "a.b/gpu": 1}),
    ]
    assert nodes_large_enough(ProbeTemplate.of(real_pod({"cpu": "2500m", "extender.example/licence": "1"})), nodes) == [
        "large",
        "gpu",
    ]
    assert nodes_large_enough(ProbeTemplate.of(real_pod({"a.b/gpu": "1"})), nodes) == ["gpu"]


@pytest.mark.parametrize(
    ("text", "size"), [("0", 0), ("250m", 0.25), ("2Gi", 2**31), ("1k", 1000), ("1E", 1e18), ("1e3", 1000)]
)
def test_amounts(text, size):
    assert amount(text) == size


def extenders(*urls):
    return {"config": {"extenders": [{"urlPrefix": url} for url in urls]}}


CHANGES = {
    "a value": (
        extenders("http://a/x"),
        extenders("http://a/y"),
        'spec.config.extenders[0].urlPrefix: "http://a/x" -> "http://a/y"',
    ),
    "a new one": ({}, {"flags": {"v": 4}}, "spec.flags.v: 4"),
    "several": ({"flags": {"v": 4}}, {"config": {"parallelism": 2}}, "spec.config.parallelism: 2, and 1 more"),
    "a whole list": (extenders("http://a", "http://b"), {}, "spec.config.extenders removed"),
    "a password": ({}, extenders("http://u:secret@a"), 'spec.config.extenders[0].urlPrefix: "http://...@a"'),
    "a value that is off": ({}, {"config": {"enableProfiling": False}}, "spec.config.enableProfiling: false"),
}


@pytest.mark.parametrize(("old", "new", "line"), **table(CHANGES))
def test_a_change_in_one_line(old, new, line):
    assert summary(record_of(old).revision, record_of(new).revision) == line
