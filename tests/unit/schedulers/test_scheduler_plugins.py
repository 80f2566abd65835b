"""scheduler-plugins: every default and rule, with upstream's values."""

import pytest

from schedop.schedulers.kube_scheduler.pipeline import SCHEDULER_PLUGINS
from schedop.schedulers.scheduler_plugins.scheduler import added_plugins
from tests.support.offline import args_of, findings, load, table, validate_saved

# TargetLoadPacking beside the default scorers has that warning, which is tested on its own.
PLUGINS = {"scheduler": "scheduler-plugins", "ignoreWarnings": ["PackingOpposed"]}
SERVER = "metricProvider: {type: KubernetesMetricsServer}"
BOTH = "[{name: cpu, weight: 1}, {name: memory, weight: 1}]"
DEFAULTS = {
    "Coscheduling": "permitWaitingTimeSeconds: 60, podGroupBackoffSeconds: 0, podGroupRejectPercentage: 10",
    "NodeResourcesAllocatable": "mode: Least, resources: [{name: cpu, weight: 1048576}, {name: memory, weight: 1}]",
    "TargetLoadPacking": f"{SERVER}, defaultRequests: {{cpu: '1'}}, defaultRequestsMultiplier: '1.5', targetUtilization: 40",
    "LoadVariationRiskBalancing": f"{SERVER}, safeVarianceMargin: 1, safeVarianceSensitivity: 1",
    "LowRiskOverCommitment": f"{SERVER}, smoothingWindowSize: 5, riskLimitWeights: {{cpu: 0.5, memory: 0.5}}",
    "NodeResourceTopologyMatch": f"scoringStrategy: {{type: LeastAllocated, resources: {BOTH}}}, "
    "cache: {foreignPodsDetect: All, resyncMethod: Autodetect, informerMode: Dedicated}",
    "PreemptionToleration": "minCandidateNodesPercentage: 10, minCandidateNodesAbsolute: 100",
    "TopologicalSort": "namespaces: [default]",
    "NetworkOverhead": "namespaces: [default], weightsName: UserDefined, networkTopologyName: nt-default",
    "SySched": "defaultProfileNamespace: default, defaultProfileName: all-syscalls",
}
REPLACED = [
    ("TargetLoadPacking", "targetUtilization", -5, 40),
    ("TargetLoadPacking", "targetUtilization", 0, 40),
    ("LoadVariationRiskBalancing", "safeVarianceMargin", -0.5, 1),
    ("LoadVariationRiskBalancing", "safeVarianceSensitivity", -2, 1),
    ("LowRiskOverCommitment", "smoothingWindowSize", 0, 5),
]
RULES = {
    "a negative wait": ("Coscheduling", "permitWaitingTimeSeconds: -1", ["Error OutOfRange permitWaitingTimeSeconds"]),
    "a negative backoff": ("Coscheduling", "podGroupBackoffSeconds: -1", ["Error OutOfRange podGroupBackoffSeconds"]),
    "a share above 100": (
        "Coscheduling",
        "podGroupRejectPercentage: 101",
        ["Error OutOfRange podGroupRejectPercentage"],
    ),
    "a weight has no default here": (
        "NodeResourcesAllocatable",
        "mode: least, resources: [{name: cpu}]",
        ["Error InvalidValue mode", "Error OutOfRange resources[0].weight"],
    ),
    "the multiplier is a number in text": (
        "TargetLoadPacking",
        "defaultRequestsMultiplier: two",
        ["Error InvalidValue defaultRequestsMultiplier"],
    ),
    "a bad quantity": ("TargetLoadPacking", "defaultRequests: {cpu: 2 cores}", ["Error WrongType defaultRequests.cpu"]),
    "a target above 100 is kept": (
        "TargetLoadPacking",
        "targetUtilization: 150",
        ["Warning OutOfRange targetUtilization"],
    ),
    "an unknown provider": (
        "TargetLoadPacking",
        "metricProvider: {type: prometheus}",
        ["Error InvalidValue metricProvider.type"],
    ),
    "an empty watcher leaves no source": (
        "TargetLoadPacking",
        "watcherAddress: ''",
        ["Error Required metricProvider.type"],
    ),
    "a watcher needs a URL": (
        "TargetLoadPacking",
        "watcherAddress: 'watcher:2020'",
        ["Warning NoMetricsSource watcherAddress"],
    ),
    "SignalFx needs an address": (
        "TargetLoadPacking",
        "metricProvider: {type: SignalFx}",
        ["Warning NoMetricsSource metricProvider.address"],
    ),
    "Prometheus checks no certificate, and a token is exposed": (
        "LowRiskOverCommitment",
        "metricProvider: {type: Prometheus, address: 'https://p', token: t}",
        ["Error InsecureTLS metricProvider.insecureSkipVerify", "Error SecretInConfig metricProvider.token"],
    ),
    "Peaks spells its args with capitals": (
        "Peaks",
        "watcherAddress: 'http://w'",
        ["Error UnknownField watcherAddress", "Error Required WatcherAddress", "Error Required NodePowerModel"],
    ),
    "a NUMA strategy": (
        "NodeResourceTopologyMatch",
        "scoringStrategy: {type: Nope}",
        ["Error InvalidValue scoringStrategy.type"],
    ),
    "a cache mode is only warned of": (
        "NodeResourceTopologyMatch",
        "cache: {informerMode: Own}",
        ["Warning InvalidValue cache.informerMode"],
    ),
    "preemption's rules": (
        "PreemptionToleration",
        "minCandidateNodesAbsolute: -1",
        ["Error OutOfRange minCandidateNodesAbsolute"],
    ),
}


def enabling(plugin, args=None, version="1.34"):
    sorts = plugin in ("Coscheduling", "TopologicalSort", "QOSSort")
    plugins = {"multiPoint": {"enabled": [{"name": plugin}], "disabled": [{"name": "PrioritySort"}] * sorts}}
    configs = [] if args is None else [{"name": plugin, "args": load(f"{{{args}}}") if isinstance(args, str) else args}]
    spec = PLUGINS | {"config": {"profiles": [{"plugins": plugins, "pluginConfig": configs}]}}
    return validate_saved(spec | {"ignoreWarnings": [*PLUGINS["ignoreWarnings"], "HiddenFromAutoscalers"]}, version)


@pytest.mark.parametrize("plugin", DEFAULTS)
def test_defaults(plugin):
    verdict = enabling(plugin)
    assert args_of(verdict, plugin) == load(f"{{{DEFAULTS[plugin]}}}")
    assert verdict.problems == []


@pytest.mark.parametrize(("plugin", "field", "written", "used"), REPLACED)
def test_a_replacement_is_rendered_and_named(plugin, field, written, used):
    verdict = enabling(plugin, {field: written})
    [problem] = verdict.problems
    assert args_of(verdict, plugin)[field] == used
    assert problem.severity == "Warning"
    assert problem.field[-1] == field
    assert problem.message.startswith(f"is {written}, which the plugin replaces with {used};")


def test_defaults_that_depend_on_other_fields():
    def settled(plugin, args, field):
        return args_of(enabling(plugin, args), plugin)[field]

    weights = settled("LowRiskOverCommitment", "riskLimitWeights: {cpu: 1.1, a/b: -1, memory: 1}", "riskLimitWeights")
    assert weights == {"cpu": 0.5, "a/b": 0.5, "memory": 1}
    assert settled("TargetLoadPacking", "watcherAddress: 'http://w'", "metricProvider") == {}
    assert (
        settled("TargetLoadPacking", "metricProvider: {type: Prometheus}", "metricProvider")["insecureSkipVerify"]
        is True
    )
    checked = "metricProvider: {type: Prometheus, insecureSkipVerify: false}"
    assert settled("TargetLoadPacking", checked, "metricProvider")["insecureSkipVerify"] is False
    for resources, expected in (("[]", BOTH), ("[{name: cpu}]", "[{name: cpu, weight: 1}]")):
        strategy = f"scoringStrategy: {{type: MostAllocated, resources: {resources}}}"
        assert settled("NodeResourceTopologyMatch", strategy, "scoringStrategy")["resources"] == load(expected)
    assert settled("NetworkOverhead", "namespaces: []", "namespaces") == ["default"]


@pytest.mark.parametrize(("plugin", "args", "expected"), **table(RULES))
def test_rules(plugin, args, expected):
    assert findings(enabling(plugin, args), "spec.config.profiles[0].pluginConfig[0].args.") == set(expected)


def test_releases_differ():
    peaks = "WatcherAddress: 'http://w', NodePowerModel: {node: {k0: 1}}"
    assert [enabling("Peaks", peaks, version).valid for version in ("1.30", "1.31")] == [False, True]
    assert [enabling("Coscheduling", "podGroupRejectPercentage: 5", version).valid for version in ("1.33", "1.34")] == [
        False,
        True,
    ]
    assert "podGroupRejectPercentage" not in args_of(enabling("Coscheduling", version="1.33"), "Coscheduling")
    assert not any(enabling(plugin).valid for plugin in ("CrossNodePreemption", "NodeMetadata"))
    modes = [
        args_of(enabling("NodeResourceTopologyMatch", version=v), "NodeResourceTopologyMatch") for v in ("1.34", "1.35")
    ]
    assert [mode.get("preemptionMode") for mode in modes] == [None, "Disabled"]


@pytest.mark.parametrize(
    ("version", "command"),
    [("v0.29.7", "/kube-scheduler"), ("v0.29.8", "/bin/kube-scheduler"), ("", "/bin/kube-scheduler")],
)
def test_only_one_image_has_its_binary_at_the_root(version, command):
    assert validate_saved({"scheduler": "scheduler-plugins", "version": version}, "1.29").runtime.command == [command]


@pytest.mark.parametrize(
    ("args", "expected"),
    **table(
        {
            "a number": ("metadataType: Number, scoringStrategy: Highest", []),
            "a time": ("metadataType: Timestamp, scoringStrategy: Oldest", []),
            "a number has no age": (
                "metadataType: Number, scoringStrategy: Newest",
                ["Error InvalidValue scoringStrategy"],
            ),
            "nothing has a default": ("", ["Error Required metadataType", "Error Required scoringStrategy"]),
        }
    ),
)
def test_node_metadata(args, expected):
    verdict = enabling("NodeMetadata", f"metadataKey: rank, metadataSource: Label, {args}", "1.35")
    assert findings(verdict, "spec.config.profiles[0].pluginConfig[0].args.") == set(expected)


def load_aware(name, *plugins, **args):
    configs = [{"name": plugin, "args": value} for plugin, value in args.items()]
    enabled = [{"name": plugin} for plugin in plugins]
    return {"schedulerName": name, "plugins": {"score": {"enabled": enabled}}, "pluginConfig": configs}


PACKING, RISK, WATCHED = "TargetLoadPacking", "LoadVariationRiskBalancing", {"watcherAddress": "http://w"}
OWN_WATCHERS = {
    "two in one profile": ([load_aware("a", PACKING, RISK)], ["Error Conflict profiles[0].plugins.score.enabled[1]"]),
    "one in two profiles": (
        [load_aware("a", PACKING), load_aware("b", PACKING, TargetLoadPacking={})],
        ["Error Conflict profiles[1].pluginConfig[0].args.watcherAddress"],
    ),
    "the second has an address": ([load_aware("a", PACKING, RISK, LoadVariationRiskBalancing=WATCHED)], []),
    "args alone start nothing": (
        [load_aware("a", PACKING, LoadVariationRiskBalancing={})],
        ["Warning UnusedArgs profiles[0].pluginConfig[0].name"],
    ),
}


@pytest.mark.parametrize(("profiles", "expected"), **table(OWN_WATCHERS))
def test_only_one_plugin_may_start_a_load_watcher(profiles, expected):
    verdict = validate_saved(PLUGINS | {"config": {"profiles": profiles}})
    assert findings(verdict, "spec.config.") == set(expected)
    assert all("watcherAddress" in problem.message for problem in verdict.problems if problem.is_error)


def test_a_sidecar_cannot_have_the_load_watchers_port():
    sidecar = {"name": "side", "image": "x", "ports": [{"containerPort": 2020}]}
    spec = PLUGINS | {"config": {"profiles": [load_aware("a", PACKING)]}}
    verdict = validate_saved(spec | {"workload": {"podTemplate": {"spec": {"containers": [sidecar]}}}})
    assert findings(verdict) == {"Warning Conflict workload.podTemplate.spec.containers[0].ports[0].containerPort"}


def test_two_queue_sorts_are_named():
    spec = "{scheduler: scheduler-plugins, config: {profiles: [{plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}}]}}"
    [problem] = validate_saved(spec).problems
    assert str(problem.field) == "spec.config.profiles[0].plugins.multiPoint.enabled[0]"
    assert problem.message == '"PrioritySort" and "Coscheduling" each sort the queue; disable all but one'


def test_only_the_chosen_plugins_bring_dependencies():
    def needs(*arguments):
        plurals = [dependency.resource.plural for dependency in enabling(*arguments).runtime.dependencies]
        return [plural for plural in plurals if plural != "resourceclaims"]

    assert needs("NetworkOverhead") == ["appgroups", "networktopologies"]
    assert needs("TargetLoadPacking") == ["nodes"]
    assert needs("TargetLoadPacking", "watcherAddress: 'http://w'") == needs("PodState") == []


def test_kube_scheduler_knows_every_name():
    assert set(added_plugins(35)) == SCHEDULER_PLUGINS


@pytest.mark.parametrize(
    ("disabled", "is_opposed"),
    [([], True), (["NodeResourcesFit"], True), (["NodeResourcesFit", "NodeResourcesBalancedAllocation"], False)],
)
def test_load_packing_is_opposed_by_the_default_scorers(disabled, is_opposed):
    entry = load_aware("a", PACKING)
    entry["plugins"]["score"]["disabled"] = [{"name": name} for name in disabled]
    verdict = validate_saved({"scheduler": "scheduler-plugins", "config": {"profiles": [entry]}})
    assert [problem.code for problem in verdict.problems] == ["PackingOpposed"] * is_opposed
