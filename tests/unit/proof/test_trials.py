"""A trial's objects, the Pods that it is shown, and what its answers mean."""

import json
import secrets

import pytest

from schedop.api import names
from schedop.api.route import Route
from schedop.gojson.gotypes import amount
from schedop.proof.answers import Result, answer_in
from schedop.proof.canary import canary, harmful_rewrite
from schedop.proof.copies import scheduling_fields
from schedop.proof.results import differ_only_in_scores
from schedop.proof.sample import Sample
from schedop.proof.trial import ProxyAddress, Trial, TrialOwner
from schedop.resources.merge import merged
from schedop.routing.rules import RouteRule
from schedop.state.edits import summary
from tests.support.harness import configured, only_on, weighted, with_args
from tests.support.observed import record_of
from tests.support.offline import ROOT, load, table, validate_saved

OWNER, PROXY = TrialOwner("p", "uid"), ProxyAddress("fd00::1", 8443, "a certificate")


def real_pod(name="web-0", namespace="team", **spec):
    owner = {"kind": "StatefulSet", "name": name.partition("-")[0], "controller": True}
    metadata = {"namespace": namespace, "name": name, "uid": name, "ownerReferences": [owner]}
    return {"metadata": metadata, "spec": {"nodeName": "a", "containers": [{"name": "app"}], **spec}}


@pytest.mark.parametrize(
    "plugins",
    [
        "{}",
        "{postFilter: {enabled: [{name: DefaultPreemption}]}}",
        "{multiPoint: {enabled: [{name: DefaultPreemption}]}}",
    ],
)
def test_a_trial_neither_leads_nor_preempts_nor_asks_an_extender_to_bind(plugins):
    spec = load(f"config: {{extenders: [{{urlPrefix: 'http://a', bindVerb: b}}], profiles: [{{plugins: {plugins}}}]}}")
    trial = Trial.of(OWNER, record_of(spec).revision, PROXY)
    config = json.loads(trial.config_map["data"]["config.yaml"])

    assert "postFilter" not in validate_saved({"config": config}).runtime.pipelines["p"].stages
    assert config["leaderElection"]["leaderElect"] is False
    assert "bindVerb" not in str(config["extenders"])
    assert names.PROFILE_LABEL not in trial.pod["metadata"]["labels"]


def test_a_trials_scheduler_can_reach_only_the_proxy_and_its_sidecar_is_unchanged():
    token = {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    mounts = [{"name": "token", "mountPath": "/token"}]
    own = {"name": "scheduler", "env": [{"name": "KUBE_CONFIG", "value": "/a"}], "volumeMounts": mounts}
    template = {
        "spec": {"volumes": [token], "containers": [own, {"name": "side", "image": "a", "volumeMounts": mounts}]}
    }
    revision = record_of({"workload": {"podTemplate": template}}).revision
    spec = Trial.of(OWNER, revision, PROXY).pod["spec"]
    scheduler, sidecar = spec["containers"]

    variables = {variable["name"]: variable["value"] for variable in scheduler["env"]}
    assert variables == {"KUBERNETES_SERVICE_HOST": "fd00::1", "KUBERNETES_SERVICE_PORT": "8443"}
    assert [mount["mountPath"] for mount in scheduler["volumeMounts"]] == [names.CONFIG_FOLDER, names.ACCOUNT_FOLDER]
    assert spec["volumes"][-1]["projected"]["sources"][0]["serviceAccountToken"]["audience"] == "schedop.io/trial-proxy"
    assert sidecar == revision.template["spec"]["containers"][1]


def test_a_copy_keeps_what_scheduling_reads_and_no_environment_or_argument():
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    container = {"name": "app", "resources": {"requests": {"cpu": "4"}}, "env": ["hunter2"], "args": ["hunter2"]}
    pod = real_pod(containers=[container], affinity={"podAffinity": {}}, volumes=[claim, {"name": "a", "secret": {}}])
    pod["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "gpu": "a100"}
    kept = scheduling_fields(pod)

    assert "hunter2" not in str(kept)
    assert kept["metadata"]["annotations"] == {"gpu": "a100"}
    assert kept["spec"]["containers"] == [{"name": "app", "resources": {"requests": {"cpu": "4"}}}]
    assert kept["spec"]["affinity"] == {"podAffinity": {}}
    assert kept["spec"]["volumes"] == [claim]


def sample_of(*pods, **options):
    sample = Sample(**options)
    for pod in pods:
        sample.add(pod, "p")
    return sample


def test_every_workload_comes_before_any_second_replica_and_the_namespaces_take_turns():
    pods = [real_pod(name, "first") for name in ("a-0", "a-1", "b-0", "c-0")] + [real_pod("z-0"), real_pod("z-1")]
    assert [pod.name for pod in sample_of(*pods).in_order()] == ["a-0", "z-0", "b-0", "c-0", "a-1", "z-1"]


def test_a_tenants_large_pods_crowd_out_no_other_namespace(monkeypatch):
    monkeypatch.setattr("schedop.proof.sample.MOST_BYTES", 100_000)
    flood = [real_pod(f"a{number}-0", "tenant", nodeSelector={"a": secrets.token_hex(9000)}) for number in range(100)]
    sample = sample_of(*flood, *(real_pod(f"web{number}-0") for number in range(5)))
    assert sum(pod.namespace == "team" for pod in sample.in_order()) == 5
    assert list(sample.left_out.phrases()) == [f"{105 - len(sample)} Pods beyond the number that a proof takes"]


LEFT_OUT = {
    "an ephemeral volume": ({"volumes": [{"name": "a", "ephemeral": {}}]}, "with an ephemeral volume"),
    "a claim template": ({"resourceClaims": [{"resourceClaimTemplateName": "a"}]}, "with a device claim that was made"),
    "a gang": ({"workloadRef": {"name": "a"}}, "in a gang"),
    "a large Pod": ({"nodeSelector": {"a": "x" * 40_000}}, "that are too large"),
}


@pytest.mark.parametrize(("spec", "reason"), **table(LEFT_OUT))
def test_pods_that_a_trial_cannot_judge_are_named(spec, reason):
    sample = sample_of(real_pod(**spec), real_pod("web-1", **spec))
    [phrase] = sample.left_out.phrases()
    assert len(sample) == 0
    assert phrase.startswith(f"2 Pods {reason}")
    assert phrase.endswith(", such as team/web-0")


def spreading(when):
    constraint = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": when}
    return with_args("PodTopologySpread", {"defaultingType": "List", "defaultConstraints": [constraint]})


def with_plugins(**plugins):
    return configured(profiles=[{"plugins": plugins}])


SCORES = {
    "a weight": (weighted(3), True),
    "the packing example": (load((ROOT / "examples/bin-packing.yaml").read_text())["spec"], True),
    "a weight under multiPoint": (with_plugins(multiPoint={"enabled": [{"name": "NodeAffinity", "weight": 9}]}), True),
    "a soft constraint": (spreading("ScheduleAnyway"), True),
    "a hard constraint": (spreading("DoNotSchedule"), False),
    "a required affinity": (only_on("pool", "a"), False),
    "an ignored resource": (with_args("NodeResourcesFit", {"ignoredResources": ["a.b/c"]}), False),
    "a filter that is off": (with_plugins(multiPoint={"disabled": [{"name": "NodeAffinity"}]}), False),
    "an extender": (configured(extenders=[{"urlPrefix": "http://a", "filterVerb": "f"}]), False),
    "an image": ({"workload": {"image": "example.com/other"}}, False),
    "a feature gate": ({"featureGates": {"StorageCapacityScoring": True}}, False),
}


@pytest.mark.parametrize(("spec", "expected"), **table(SCORES))
def test_which_edits_change_only_scores(spec, expected):
    assert differ_only_in_scores(record_of({}), record_of(spec)) is expected


def selecting(operator, *values):
    return {"podSelector": {"matchExpressions": [{"key": "a", "operator": operator, "values": list(values)}]}}


ROUTES = {
    "a lower share": ({"percent": 10}, {"percent": 50}, True),
    "a higher share": ({"percent": 50}, {"percent": 10}, False),
    "a further requirement": (selecting("In", "x"), {}, True),
    "a requirement less": ({}, selecting("In", "x"), False),
    "fewer values": (selecting("In", "x"), selecting("In", "x", "y"), True),
    "more values": (selecting("In", "x", "y"), selecting("In", "x"), False),
    "more exceptions": (selecting("NotIn", "x", "y"), selecting("NotIn", "x"), True),
    "fewer exceptions": (selecting("NotIn", "x"), selecting("DoesNotExist"), False),
    "a value instead of any": (selecting("In", "x"), selecting("Exists"), True),
    "the opposite": (selecting("NotIn", "x"), selecting("In", "x"), False),
}


@pytest.mark.parametrize(("new", "old", "expected"), **table(ROUTES))
def test_which_routes_take_no_further_pod(new, old, expected):
    new_rule, old_rule = (RouteRule.of("p", Route.model_validate(route)) for route in (new, old))
    assert new_rule.is_within(old_rule) is expected


@pytest.mark.parametrize(
    ("reason", "result"),
    [("SchedulerError", Result.ERROR), ("Unschedulable", Result.NO_FIT), ("SchedulingGated", None)],
)
def test_answers(reason, result):
    answer = answer_in({"status": {"conditions": [{"type": "PodScheduled", "reason": reason}]}})
    assert (answer and answer.result) == result


REWRITES = {
    "a toleration": ({"tolerations": [{"key": "a"}]}, None),
    "a gate": ({"schedulingGates": [{"name": "kueue"}]}, "gave it a scheduling gate"),
    "a route": ({"schedulerName": "other"}, "changed its schedulerName"),
    "a volume": ({"volumes": [{"ephemeral": {}}]}, "gave it a claim"),
    "a node that exists": ({"nodeSelector": {names.CANARY_LABEL: "a"}}, "changed its nodeSelector"),
}


@pytest.mark.parametrize(("change", "harm"), **table(REWRITES))
def test_what_a_policy_may_do_to_a_canary(change, harm):
    body = canary(OWNER, "p", "image")
    assert harmful_rewrite(body, merged(body, {"spec": change})) == harm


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
