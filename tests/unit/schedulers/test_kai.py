"""KAI: every flag and the config file, with upstream's values."""

import pytest

from schedop.resources.revision import Revision
from tests.support.offline import args_of, findings, load, table, validate_saved

ARGUMENTS = """
    scheduler-conf=/etc/schedop/config.yaml namespace=schedop-schedulers leader-elect=true
    scheduler-name=kai-scheduler metrics-namespace=kai resource-reservation-app-label=kai-resource-reservation
    restrict-node-scheduling=false nodepool-label-key=kai.scheduler/node-pool queue-label-key=kai.scheduler/queue
    partition-label-value= schedule-period=1s version=true listen-address=:8080 enable-profiler=false profiler-port=8182
    pyroscope-address= pyroscope-mutex-profiler-rate=5 pyroscope-block-profiler-rate=5 v=3 log-json=false
    max-consolidation-preemptees=16 qps=50 burst=300 detailed-fit-errors=false update-pod-eviction-condition=false
    schedule-csi-storage=false use-scheduling-signatures=true full-hierarchy-fairness=true
    allow-consolidating-reclaim=true num-of-status-recording-workers=5 default-staleness-grace-period=1m0s
    stuck-in-releasing-threshold=2m0s plugin-server-port=8081 log-flush-frequency=5s
    cpu-worker-node-label-key=node-role.kubernetes.io/cpu-worker gpu-worker-node-label-key=node-role.kubernetes.io/gpu-worker
    mig-worker-node-label-key=node-role.kubernetes.io/mig-enabled
"""
DEFAULT_PLUGINS = (
    "predicates proportion priority nodeavailability resourcetype podaffinity elastic kubeflow ray subgrouporder "
    "taskorder nominatednode dynamicresources minruntime topology snapshot {} gpupack nodeplacement gpusharingorder"
)
DROPS = "Warning DropsDefaultPlugins config.tiers"
RULES = {
    "a negative grace period means never": ("flags: {default-staleness-grace-period: -1s}", []),
    "a duration needs a unit": ("flags: {schedule-period: 1}", ["Error InvalidValue flags.schedule-period"]),
    "a boolean": ("flags: {log-json: maybe}", ["Error InvalidValue flags.log-json"]),
    "an integer": ("flags: {qps: 1.5}", ["Error InvalidValue flags.qps"]),
    "no workers": (
        "flags: {num-of-status-recording-workers: 0}",
        ["Error OutOfRange flags.num-of-status-recording-workers"],
    ),
    "ports differ": ("flags: {plugin-server-port: 8080}", ["Error Conflict flags.plugin-server-port"]),
    "an unused profiler's port may be the same": ("flags: {profiler-port: 8080}", []),
    "a used one's may not": (
        "flags: {profiler-port: 8080, enable-profiler: true}",
        ["Error Conflict flags.profiler-port"],
    ),
    "the probe must reach the metrics": (
        "flags: {listen-address: '127.0.0.1:80'}",
        ["Error InvalidValue flags.listen-address"],
    ),
    "a label key": ("flags: {queue-label-key: a b}", ["Error InvalidValue flags.queue-label-key"]),
    "a partition is part of the Lease's name": (
        "flags: {partition-label-value: A_b}",
        ["Error CannotSchedule flags.partition-label-value"],
    ),
    "the operator's flags": (
        "flags: {scheduler-conf: x, namespace: x, leader-elect: false}",
        [f"Error Reserved flags.{name}" for name in ("scheduler-conf", "namespace", "leader-elect")],
    ),
    "an unknown flag": ("flags: {nodepool: x}", ["Error UnknownFlag flags.nodepool"]),
    "an unknown gate": ("featureGates: {Nope: true}", ["Error UnknownFeatureGate featureGates.Nope"]),
    "an unknown action": ("config: {actions: 'allocate, backfill'}", ["Error UnknownAction config.actions"]),
    "unless it is custom": (
        "config: {actions: 'allocate, backfill'}, customPlugins: [{name: backfill}], workload: {image: own/kai}",
        [],
    ),
    "nothing is placed without allocate": ("config: {actions: preempt}", ["Error CannotSchedule config.actions"]),
    "nor at depth 0": (
        "config: {queueDepthPerAction: {allocate: 0}}",
        ["Error CannotSchedule config.queueDepthPerAction.allocate"],
    ),
    "an unknown key is ignored by KAI": ("config: {tier: []}", ["Warning UnknownField config.tier"]),
    "a key in another case is not": ("config: {Actions: [allocate]}", ["Error WrongType config.Actions"]),
    "an unknown plugin": (
        "config: {tiers: [{plugins: [{name: gang}]}]}",
        ["Error UnknownPlugin config.tiers[0].plugins[0].name", DROPS, "Error SafetyFilterOff config.tiers"],
    ),
    "arguments": (
        "config: {tiers: [{plugins: [{name: nodeplacement, arguments: {gpu: Spread, ram: spread}}]}]}",
        [
            "Warning Replaced config.tiers[0].plugins[0].arguments.gpu",
            "Warning UnknownField config.tiers[0].plugins[0].arguments.ram",
            DROPS,
            "Error SafetyFilterOff config.tiers",
        ],
    ),
    "a usage database needs an address": (
        "config: {usageDBConfig: {clientType: prometheus}}",
        ["Error Required config.usageDBConfig.connectionString"],
    ),
    "budgets are ordered": (
        "config: {scenarioSearchBudgets: {minJobSearchDuration: 5m}}",
        ["Error Conflict config.scenarioSearchBudgets.minJobSearchDuration"],
    ),
}


def kai(fields="", version="v0.17.0"):
    return validate_saved({"scheduler": "kai", "version": version} | load(f"{{{fields}}}"))


def test_every_flag_has_upstreams_default():
    assert sorted(kai().runtime.args) == sorted(f"--{argument}" for argument in ARGUMENTS.split())


@pytest.mark.parametrize(
    ("version", "more"), [("v0.15.0", []), ("v0.17.0", ["sg-nodelocalgreedy", "sg-multinodegang"])]
)
def test_the_default_config(version, more):
    verdict = kai(version=version)
    config = verdict.runtime.config
    assert config["actions"] == "allocate, consolidation, reclaim, preempt, stalegangeviction"
    assert [plugin["name"] for tier in config["tiers"] for plugin in tier["plugins"]] == DEFAULT_PLUGINS.format(
        " ".join(more)
    ).split()
    assert args_of(verdict, "nodeplacement") == {"cpu": "binpack", "gpu": "binpack"}
    assert ("scenarioSearchBudgets" in config) == bool(more)


@pytest.mark.parametrize(("fields", "expected"), **table(RULES))
def test_rules(fields, expected):
    assert findings(kai(fields)) == set(expected)


def test_numbers_become_text_and_the_probe_follows_the_port():
    verdict = kai(
        "flags: {listen-address: ':9090'}, config: {tiers: [{plugins: [{name: proportion, arguments: {kValue: 0.5}}]}]}"
    )
    assert args_of(verdict, "proportion")["kValue"] == "0.5"
    assert verdict.runtime.port == 9090


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ("partition-label-value: a", "partition-label-value: b", False),
        ("partition-label-value: a", "", False),
        ("partition-label-value: a", "partition-label-value: a", True),
        ("partition-label-value: a", "nodepool-label-key: ''", True),
        ("scheduler-name: a, partition-label-value: b", "scheduler-name: a-b", True),
    ],
)
def test_unique_names(first, second, clash):
    ours, theirs = (kai(f"flags: {{{flags}}}").runtime.unique_names for flags in (first, second))
    assert any(one.clashes_with(other) for one in ours for other in theirs) == clash


def test_an_unknown_release_is_told_what_the_binarys_own_plugins_lack():
    assert findings(kai(version="v0.18.9")) == {"Warning UnknownVersion version", DROPS}


def test_an_unknown_release_may_use_other_versions_of_its_apis_and_other_flag_types():
    verdict = kai("flags: {qps: 1.5}", version="v0.18.9")
    assert verdict.valid
    assert "--qps=1.5" in verdict.runtime.args
    assert {need.resource.version for need in verdict.runtime.dependencies} == {""}


def test_it_asks_for_as_much_as_under_its_own_operator():
    [container] = Revision.render(kai()).template["spec"]["containers"]
    assert container["resources"] == {"requests": {"cpu": "250m", "memory": "512Mi"}}
