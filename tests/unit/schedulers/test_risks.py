"""A legal but harmful setting is an error until the profile lists its code."""

import pytest

from schedop.schedulers.kube_scheduler.scheduler import SCHEDULER
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_config, validate_spec
from tests.support.harness import configured, only_on, with_args
from tests.support.offline import schedop, table

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
ROUTED = {"route": {}}
SIDECAR = "spec.workload.podTemplate.spec.containers[0]"


def plugins(scheduler="kube-scheduler", **points):
    return configured(profiles=[{"plugins": points}]) | {"scheduler": scheduler}


def extender(url="http://e", **fields):
    return configured(extenders=[{"urlPrefix": url, **fields}])


def sidecar(**fields):
    return {"workload": {"podTemplate": {"spec": {"containers": [{"name": "side", "image": "a", **fields}]}}}}


def spreading(when):
    constraint = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": when}
    return with_args("PodTopologySpread", {"defaultingType": "List", "defaultConstraints": [constraint]})


def custom(point):
    own = {"customPlugins": [{"name": "Mine"}], "workload": {"image": "a/b"}}
    return plugins(**{point: {"enabled": [{"name": "Mine"}]}}) | own


FIT_OFF = plugins(multiPoint={"disabled": [{"name": "NodeResourcesFit"}]})
AFFINITY_AT = "spec.config.profiles[0].pluginConfig[0].args.addedAffinity"
RISKY = {
    "a filter is off": (FIT_OFF, "SafetyFilterOff", "spec.config.profiles[0].plugins.multiPoint.disabled[0]"),
    "a URL's password": (extender("http://me:hunter2@e"), "SecretInConfig", "spec.config.extenders[0].urlPrefix"),
    "a token in a query": (extender("http://e/?token=hunter2"), "SecretInConfig", "spec.config.extenders[0].urlPrefix"),
    "a variable": (
        sidecar(env=[{"name": "DB_PASSWORD", "value": "hunter2"}]),
        "SecretInConfig",
        f"{SIDECAR}.env[0].value",
    ),
    "a flag": (sidecar(args=["--api-key=hunter2"]), "SecretInConfig", f"{SIDECAR}.args[0]"),
    "a flag and its value": (sidecar(args=["--token", "hunter2"]), "SecretInConfig", f"{SIDECAR}.args[1]"),
    "upstream's default": (
        extender("https://e", enableHTTPS=True),
        "InsecureTLS",
        "spec.config.extenders[0].enableHTTPS",
    ),
    "insecure": (
        extender("https://e", tlsConfig={"insecure": True}),
        "InsecureTLS",
        "spec.config.extenders[0].tlsConfig.insecure",
    ),
    "a routed affinity": (only_on("pool", "typo") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "routed hard spreading": (spreading("DoNotSchedule") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "a routed filter": (extender(filterVerb="f") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "a routed binder": (extender(bindVerb="b") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "a routed custom filter": (custom("filter") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "a routed unknown plugin": (custom("multiPoint") | ROUTED, "RouteChangesPlacement", "spec.route"),
    "routed quotas": (
        plugins("scheduler-plugins", multiPoint={"enabled": [{"name": "CapacityScheduling"}]}) | ROUTED,
        "RouteChangesPlacement",
        "spec.route",
    ),
}
_TWO_NAMES = [{"schedulerName": "plain"}, only_on("pool", "a")["config"]["profiles"][0] | {"schedulerName": "pool"}]
SAFE = {
    "a token's file": sidecar(
        args=["--token=/run/token", "--token-file", "t"], env=[{"name": "TOKEN", "value": "$(T)"}]
    ),
    "a Secret's name": sidecar(env=[{"name": "TLS_SECRET", "value": "tls"}, {"name": "KEY", "value": "zone"}]),
    "a checked certificate": extender("https://e"),
    "routed soft spreading": spreading("ScheduleAnyway") | ROUTED,
    "a routed scoring extender": extender(prioritizeVerb="p", weight=1) | ROUTED,
    "a routed custom score": custom("score") | ROUTED,
    "a filter of a name that is not routed": configured(profiles=_TWO_NAMES) | {"route": {"schedulerName": "plain"}},
}


def errors(spec):
    return [problem for problem in validate_spec("p", spec, Release(1, 34)).problems if problem.is_error]


@pytest.mark.parametrize(("spec", "code", "field"), **table(RISKY))
def test_a_risk_is_an_error_until_it_is_accepted(spec, code, field):
    [problem] = errors(spec)
    assert {"code": problem.code, "field": str(problem.field)} == {"code": code, "field": field}
    assert problem.message.endswith(f"to accept this risk, add {code} to spec.ignoreWarnings")
    assert "hunter2" not in problem.message
    assert errors(spec | {"ignoreWarnings": [code]}) == []


@pytest.mark.parametrize("spec", SAFE.values(), ids=SAFE)
def test_what_only_resembles_a_risk_is_valid(spec):
    assert errors(spec) == []


def test_a_routes_error_names_the_setting():
    assert AFFINITY_AT in errors(only_on("pool", "typo") | ROUTED)[0].message


def test_kai_without_its_filters_is_a_risk():
    spec = {"scheduler": "kai", "version": "v0.17.0", "config": {"tiers": [{"plugins": [{"name": "proportion"}]}]}}
    assert {problem.code for problem in errors(spec)} == {"SafetyFilterOff"}


def test_in_a_bare_config_a_risk_is_a_warning():
    validated = validate_config(HEADER | FIT_OFF["config"], SCHEDULER)
    assert validated.valid
    assert "SafetyFilterOff" in [problem.code for problem in validated.problems]


def test_a_spec_that_lists_a_retired_code_is_valid():
    assert errors({"ignoreWarnings": ["RouteSplitsGangs"]}) == []


def test_migrate_names_the_codes_that_its_input_needs(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(str(HEADER | extender("http://me:hunter2@e", filterVerb="f")["config"]))

    refused = schedop("migrate", file, "--name=p")
    assert {"code": refused.code, "out": refused.out} == {"code": 1, "out": ""}
    assert refused.err.endswith("run again with --ignore-warnings SecretInConfig\n")
    assert "hunter2" not in refused.err

    file.write_text(schedop("migrate", file, "--name=p", "--ignore-warnings=SecretInConfig").out)
    assert schedop("validate", file).code == 0
