"""kube-scheduler's rules: each mistake by its code and its field. test_differential.py checks the verdicts."""

import pytest

from tests.support.offline import args_of, findings, load, table, validate_saved

TOP_LEVEL = {
    "an empty config is fine": ("{}", []),
    "null means not set": ("{parallelism: null, profiles: null, leaderElection: null}", []),
    "an unknown field, even if null": ("{paralelism: null}", ["Error UnknownField paralelism"]),
    "case matters": ("{Parallelism: 1}", ["Error UnknownField Parallelism"]),
    "a quoted number is text": ("{parallelism: '4'}", ["Error WrongType parallelism"]),
    "a boolean is no number": ("{parallelism: true}", ["Error WrongType parallelism"]),
    "int32 overflows": ("{parallelism: 2147483648}", ["Error OutOfRange parallelism"]),
    "all mistakes come at once": (
        "{parallelism: 0, percentageOfNodesToScore: x, clientConnection: {burst: -1}}",
        [
            "Error OutOfRange parallelism",
            "Error WrongType percentageOfNodesToScore",
            "Error OutOfRange clientConnection.burst",
        ],
    ),
    "the backoff that was written is blamed": (
        "{podInitialBackoffSeconds: 11}",
        ["Error Conflict podInitialBackoffSeconds"],
    ),
    "a duration needs a unit": (
        "{leaderElection: {leaseDuration: 15}}",
        ["Error WrongType leaderElection.leaseDuration"],
    ),
    "a lease outlasts its renewal": (
        "{leaderElection: {renewDeadline: 15s}}",
        ["Error Conflict leaderElection.renewDeadline"],
    ),
    "a renewal needs room for jitter": (
        "{leaderElection: {renewDeadline: 6s, retryPeriod: 5s}}",
        ["Error CannotSchedule leaderElection.renewDeadline"],
    ),
    "a lease counts whole seconds": (
        "{leaderElection: {leaseDuration: 900ms, renewDeadline: 800ms, retryPeriod: 1ms}}",
        [
            "Error CannotSchedule leaderElection.leaseDuration",
            "Error Stalls leaderElection.renewDeadline",
            "Error Stalls leaderElection.retryPeriod",
        ],
    ),
    "a content type must be writable": (
        "{clientConnection: {contentType: text/plain}}",
        ["Error CannotSchedule clientConnection.contentType"],
    ),
    "an accepted type must be served": (
        "{clientConnection: {acceptContentTypes: json}}",
        ["Error CannotSchedule clientConnection.acceptContentTypes"],
    ),
    "a pasted Lease and kubeconfig are replaced": (
        "{leaderElection: {leaderElect: false, resourceName: x}, clientConnection: {kubeconfig: /k}}",
        [
            "Warning Replaced leaderElection.leaderElect",
            "Warning Replaced leaderElection.resourceName",
            "Warning Replaced clientConnection.kubeconfig",
        ],
    ),
    "timings count even with the election off, since we turn it on": (
        "{leaderElection: {leaderElect: false, leaseDuration: 1s}}",
        ["Warning Replaced leaderElection.leaderElect", "Error Conflict leaderElection.leaseDuration"],
    ),
    "default-scheduler is taken": (
        "{profiles: [{schedulerName: default-scheduler}]}",
        ["Error Reserved profiles[0].schedulerName"],
    ),
    "several profiles need names": (
        "{profiles: [{schedulerName: a}, {}]}",
        ["Error Required profiles[1].schedulerName"],
    ),
    "and different ones": (
        "{profiles: [{schedulerName: a}, {schedulerName: a}]}",
        ["Error Duplicate profiles[1].schedulerName"],
    ),
    "a mistyped profile is reported once": ("{profiles: [{schedulerName: a}, 7]}", ["Error WrongType profiles[1]"]),
    "an old apiVersion": ("{apiVersion: kubescheduler.config.k8s.io/v1beta3}", ["Error Legacy apiVersion"]),
    "an old field": ("{algorithmSource: {}}", ["Error Legacy algorithmSource"]),
    "an extender that scores needs a weight": (
        "{extenders: [{urlPrefix: 'http://a', prioritizeVerb: p}]}",
        ["Error OutOfRange extenders[0].weight"],
    ),
    "one extender binds": (
        "{extenders: [{urlPrefix: 'http://a', bindVerb: b}, {urlPrefix: 'http://b', bindVerb: b}]}",
        ["Error Conflict extenders[1].bindVerb"],
    ),
    "an extender without a scheme fails every Pod": (
        "{extenders: [{urlPrefix: 'a:80', filterVerb: f}]}",
        ["Error CannotSchedule extenders[0].urlPrefix"],
    ),
    "a loopback extender needs a sidecar": (
        "{extenders: [{urlPrefix: 'http://localhost:1'}]}",
        ["Warning NoSidecar extenders[0].urlPrefix"],
    ),
    "an extender's file needs a mount": (
        "{extenders: [{urlPrefix: 'https://a', enableHTTPS: true, tlsConfig: {caFile: /ca}}]}",
        ["Warning FileNotMounted extenders[0].tlsConfig.caFile"],
    ),
}

PLUGINS = {
    "a misspelt plugin": ("score: {enabled: [{name: NodeResourceFit}]}", ["Error UnknownPlugin score.enabled[0].name"]),
    "a wrong point": (
        "filter: {enabled: [{name: ImageLocality}]}",
        ["Error WrongExtensionPoint filter.enabled[0].name"],
    ),
    "an unknown point": ("prefilter: {}", ["Error UnknownField prefilter"]),
    "an old point": ("unreserve: {}", ["Error Legacy unreserve"]),
    "enabled twice": (
        "multiPoint: {enabled: [{name: NodeName}, {name: NodeName}]}",
        ["Error Duplicate multiPoint.enabled[1].name"],
    ),
    "no queue sort": ("queueSort: {disabled: [{name: '*'}]}", ["Error QueueSort queueSort.disabled[0]"]),
    "no binder": ("multiPoint: {disabled: [{name: DefaultBinder}]}", ["Error NoBinder multiPoint.disabled[0]"]),
    "a negative weight": (
        "score: {enabled: [{name: ImageLocality, weight: -3}]}",
        ["Error OutOfRange score.enabled[0].weight"],
    ),
    "a filter without its preFilter": (
        "preFilter: {disabled: [{name: NodePorts}]}",
        ["Error MissingStep preFilter.disabled[0]"],
    ),
    "the same, reached through multiPoint": (
        "multiPoint: {disabled: [{name: NodePorts}]}, filter: {enabled: [{name: NodePorts}]}",
        ["Error MissingStep filter.enabled[0]"],
    ),
    "preBind without reserve": (
        "reserve: {disabled: [{name: VolumeBinding}]}",
        ["Error MissingStep reserve.disabled[0]"],
    ),
    "binding without the volumes": (
        "preBind: {disabled: [{name: VolumeBinding}]}",
        ["Error SafetyFilterOff preBind.disabled[0]"],
    ),
    "disabling a misspelt plugin": (
        "score: {disabled: [{name: ImageLocalty}]}",
        ["Warning DisablesNothing score.disabled[0].name"],
    ),
    "a weight on a filter": (
        "filter: {enabled: [{name: NodeName, weight: 4}]}",
        ["Warning IgnoredWeight filter.enabled[0].weight"],
    ),
    "re-enabling loses the weight": (
        "score: {enabled: [{name: TaintToleration}]}",
        ["Warning WeightReset score.enabled[0]"],
    ),
    "a safety filter off": (
        "multiPoint: {disabled: [{name: NodeResourcesFit}]}",
        ["Error SafetyFilterOff multiPoint.disabled[0]"],
    ),
    "all scoring off": ("score: {disabled: [{name: '*'}]}", ["Warning NoScoring score.disabled[0]"]),
}

RATIO = "scoringStrategy: {type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [%s]}}"
SHAPE = "args.scoringStrategy.requestedToCapacityRatio.shape"
REQUIRED = "addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}"
TERMS = "args.addedAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
ZONE = "{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}"
ARGS = {
    "two zeros name both fields": (
        "DefaultPreemption",
        "minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: 0",
        ["Error Conflict args.minCandidateNodesPercentage", "Error Conflict args.minCandidateNodesAbsolute"],
    ),
    "affinity weight above 100": (
        "InterPodAffinity",
        "hardPodAffinityWeight: 101",
        ["Error OutOfRange args.hardPodAffinityWeight"],
    ),
    "a strategy needs a type": (
        "NodeResourcesFit",
        "scoringStrategy: {}",
        ["Error Required args.scoringStrategy.type"],
    ),
    "the ratio needs its block": (
        "NodeResourcesFit",
        "scoringStrategy: {type: RequestedToCapacityRatio}",
        ["Error Required args.scoringStrategy.requestedToCapacityRatio"],
    ),
    "a shape's path is the true one": (
        "NodeResourcesFit",
        RATIO % "{utilization: 50, score: 11}, {utilization: 50}",
        [f"Error OutOfRange {SHAPE}[0].score", f"Error OutOfRange {SHAPE}[1].utilization"],
    ),
    "a shape that is not read": (
        "NodeResourcesFit",
        (RATIO % "{}").replace("type: RequestedToCapacityRatio", "type: LeastAllocated"),
        ["Warning IgnoredShape args.scoringStrategy.requestedToCapacityRatio"],
    ),
    "scoring on GPUs alone": (
        "NodeResourcesFit",
        "scoringStrategy: {type: LeastAllocated, resources: [{name: nvidia.com/gpu}]}",
        ["Warning ScoresOnlyExtendedResources args.scoringStrategy.resources"],
    ),
    "packing against the defaults": (
        "NodeResourcesFit",
        "scoringStrategy: {type: MostAllocated}",
        ["Warning PackingOpposed args.scoringStrategy.type"],
    ),
    "a group has no slash": (
        "NodeResourcesFit",
        "ignoredResourceGroups: [a/b]",
        ["Error InvalidValue args.ignoredResourceGroups[0]"],
    ),
    "balancing has one weight": (
        "NodeResourcesBalancedAllocation",
        "resources: [{name: cpu, weight: 2}, {name: cpu}]",
        ["Error OutOfRange args.resources[0].weight", "Error Duplicate args.resources[1].name"],
    ),
    "constraints need List, and differ": (
        "PodTopologySpread",
        f"defaultConstraints: [{ZONE}, {ZONE}]",
        ["Error Conflict args.defaultingType", "Error Duplicate args.defaultConstraints[1]"],
    ),
    "In needs values": (
        "NodeAffinity",
        REQUIRED % "{matchExpressions: [{key: a, operator: In}]}",
        [f"Error Required {TERMS}[0].matchExpressions[0].values"],
    ),
    "no term matches no node": ("NodeAffinity", REQUIRED % "", [f"Error CannotSchedule {TERMS}"]),
    "a shape needs its gate": ("VolumeBinding", "shape: []", ["Error Conflict args.shape"]),
    "args for no plugin": ("Nope", "a: 1", ["Warning UnusedArgs name"]),
    "args for a plugin that takes none": ("ImageLocality", "a: 1", ["Warning UnusedArgs args"]),
}

OTHER_FIELDS = {
    "an unknown flag": ("flags: {verbose: 2}", ["Error UnknownFlag flags.verbose"]),
    "a flag with dashes": ("flags: {--v: 2}", ["Error InvalidValue flags.--v"]),
    "a flag's type": (
        "flags: {v: loud, log-flush-frequency: 5}",
        ["Error InvalidValue flags.v", "Error InvalidValue flags.log-flush-frequency"],
    ),
    "a void flag": ("flags: {kube-api-qps: 5}", ["Warning IgnoredFlag flags.kube-api-qps"]),
    "a legacy flag": ("flags: {policy-config-file: x}", ["Error Legacy flags.policy-config-file"]),
    **{
        f"--{flag} is the operator's": (f"flags: {{{flag}: x}}", [f"Error Reserved flags.{flag}"])
        for flag in "config master kubeconfig write-config-to secure-port bind-address feature-gates leader-elect leader-elect-retry-period".split()
    },
    "the rules reach into a command": (
        "workload: {podTemplate: {spec: {containers: [{name: scheduler, command: [sh, -c, 'x --leader_elect=false']}]}}}",
        ["Error Reserved workload.podTemplate.spec.containers[0].command[2]"],
    ),
    "an unknown gate": ("featureGates: {Nope: true}", ["Error UnknownFeatureGate featureGates.Nope"]),
    "a locked gate": (
        "featureGates: {SidecarContainers: false}",
        ["Error LockedFeatureGate featureGates.SidecarContainers"],
    ),
    "a gate's name stays one name": (
        "featureGates: {'A=true,B': true}",
        ['Error InvalidValue featureGates["A=true,B"]'],
    ),
    "coordinated election": (
        "featureGates: {CoordinatedLeaderElection: true}",
        ["Error Reserved featureGates.CoordinatedLeaderElection"],
    ),
    "the same through AllBeta": ("featureGates: {AllBeta: true}", ["Error Reserved featureGates.AllBeta"]),
    "a custom plugin's args pass": (
        "{customPlugins: [{name: Mine}], config: {profiles: [{plugins: {bind: {enabled: [{name: Mine}]}}, "
        "pluginConfig: [{name: Mine, args: {any: 1}}]}]}, workload: {image: own/scheduler}}",
        [],
    ),
    "but upstream's image has none": ("customPlugins: [{name: Mine}]", ["Warning StockImage workload.image"]),
    "whatever its tag": (
        "{customPlugins: [{name: Mine}], version: v1.34.1, workload: {image: 'registry.k8s.io/kube-scheduler:v1.34.1'}}",
        ["Warning StockImage workload.image"],
    ),
    "a warning can be accepted": ("{flags: {profiling: false}, ignoreWarnings: [IgnoredFlag]}", []),
    "an error cannot": ("{flags: {nope: 1}, ignoreWarnings: [UnknownFlag]}", ["Error UnknownFlag flags.nope"]),
    "a misspelt code": ("ignoreWarnings: [NoScorin]", ["Warning Ignored ignoreWarnings[0]"]),
    "no replicas": ("workload: {replicas: 0}", ["Error OutOfRange workload.replicas"]),
    "a bad quantity": (
        "workload: {resources: {limits: {memory: 1GB}}}",
        ["Error WrongType workload.resources.limits.memory"],
    ),
    "what the Pod template cannot replace": (
        "workload: {podTemplate: {metadata: {labels: {schedop.io/profile: x}}, spec: {volumes: [{name: schedop-config}], "
        "containers: [{name: scheduler, args: [], readinessProbe: {}, volumeMounts: [{mountPath: /etc/schedop/}]}]}}}",
        [
            f"Error Reserved workload.podTemplate.{field}"
            for field in (
                'metadata.labels["schedop.io/profile"]',
                "spec.volumes[0].name",
                "spec.containers[0].args",
                "spec.containers[0].readinessProbe",
                "spec.containers[0].volumeMounts[0].mountPath",
            )
        ],
    ),
    "a scheduler cannot wait for itself": (
        "workload: {podTemplate: {spec: {schedulerName: test}}}",
        ["Error CannotSchedule workload.podTemplate.spec.schedulerName"],
    ),
}


def with_args(plugin, args):
    return {"config": {"profiles": [{"pluginConfig": [{"name": plugin, "args": load(f"{{{args}}}")}]}]}}


@pytest.mark.parametrize(("config", "expected"), **table(TOP_LEVEL))
def test_top_level(config, expected):
    assert findings(validate_saved({"config": load(config)}), "spec.config.") == set(expected)


@pytest.mark.parametrize(("plugins", "expected"), **table(PLUGINS))
def test_plugins(plugins, expected):
    verdict = validate_saved({"config": {"profiles": [{"plugins": load(f"{{{plugins}}}")}]}})
    assert findings(verdict, "spec.config.profiles[0].plugins.") == set(expected)


@pytest.mark.parametrize(("plugin", "args", "expected"), **table(ARGS))
def test_args(plugin, args, expected):
    assert findings(validate_saved(with_args(plugin, args), "1.33"), "spec.config.profiles[0].pluginConfig[0].") == set(
        expected
    )


@pytest.mark.parametrize(("spec", "expected"), **table(OTHER_FIELDS))
def test_other_fields(spec, expected):
    assert findings(validate_saved(spec)) == set(expected)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"config": {"paralelism": 1}}, "unknown field; did you mean parallelism?"),
        (with_args("NodeAffinity", "addedAfinity: {}"), "unknown field; did you mean addedAffinity?"),
        (
            with_args(
                "NodeResourcesFit", "scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, wieght: 1}]}"
            ),
            "did you mean weight?",
        ),
        (
            with_args("NodeResourcesFit", "scoringStrategy: {type: MostAlocated}"),
            'is "MostAlocated"; use one of LeastAllocated, MostAllocated, RequestedToCapacityRatio; did you mean MostAllocated?',
        ),
        ("config: {profiles: [{schedulerName: no}]}", "is false; use a string (in quotes)"),
        (
            "config: {profiles: [{plugins: {permit: {enabled: [{name: Coscheduling}]}}}]}",
            "comes with `scheduler: scheduler-plugins`",
        ),
        (
            "flags: {scheduler-name: x}",
            "use spec.config.profiles[].schedulerName; `schedop migrate` converts an old set-up",
        ),
        ("flags: {kube-api-qps: 5}", "use spec.config.clientConnection.qps"),
        ('config: {leaderElection: {resourceLock: "a\\nb"}}', r'is "a\nb"; use one of leases'),
    ],
)
def test_wording(spec, message):
    [problem] = validate_saved(spec).problems
    assert problem.message.endswith(message)


@pytest.mark.parametrize("value", ["hunter2", "%hunter2", 987654321, ["hunter2"]])
def test_a_key_is_never_repeated(value):
    tls = {"certData": "eA==", "keyData": value}
    verdict = validate_saved({"config": {"extenders": [{"urlPrefix": "ftp://me:hunter2@host", "tlsConfig": tls}]}})
    text = " ".join(problem.message for problem in verdict.problems)
    assert not verdict.valid
    assert "hunter2" not in text
    assert "987654321" not in text


def test_the_operator_sets_the_name_and_the_lease():
    config = validate_saved(
        "config: {leaderElection: {leaderElect: false}, clientConnection: {kubeconfig: /k}}"
    ).runtime.config
    election = config["leaderElection"]
    assert config["profiles"][0]["schedulerName"] == "test"
    assert election["leaderElect"] is True
    assert election["resourceNamespace"] == "schedop-schedulers"
    assert election["resourceName"] == "schedop-test"
    assert "kubeconfig" not in config["clientConnection"]


def test_the_rules_that_are_known_only_from_the_source_of_1_35_and_1_36():
    assert args_of(validate_saved({}, "1.35"), "DynamicResources") == {"filterTimeout": "10s"}
    assert args_of(validate_saved({}, "1.36"), "DynamicResources") == {
        "filterTimeout": "10s",
        "bindingTimeout": "10m0s",
    }
    placement = "config: {profiles: [{plugins: {placementScore: {disabled: [{name: NodeResourcesFit}]}}}]}"
    assert [validate_saved(placement, version).valid for version in ("1.35", "1.36")] == [False, True]
    shaped = with_args(*ARGS["a shape that is not read"][:2])
    assert [validate_saved(shaped, version).valid for version in ("1.35", "1.36")] == [True, False]
    assert findings(validate_saved("featureGates: {GangScheduling: true}", "1.35")) == {
        "Error Conflict featureGates.GangScheduling"
    }
    assert validate_saved("featureGates: {GangScheduling: true, GenericWorkload: true}", "1.35").valid


SOFT_ZONE = ZONE.replace("DoNotSchedule", "ScheduleAnyway")
LISTED = "{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [%s]}}"
PACKED = "{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}"
SPREADING = {
    "no constraint": (f"pluginConfig: [{LISTED % ''}]", ["pluginConfig[0].args.defaultingType"]),
    "no scoring": ("plugins: {score: {disabled: [{name: PodTopologySpread}]}}", ["plugins.score.disabled[0]"]),
    "outweighed": (
        f"pluginConfig: [{PACKED}], plugins: {{score: {{enabled: [{{name: NodeResourcesFit, weight: 5}}]}}}}",
        ["plugins.score.enabled[0].weight"],
    ),
    "packing within zones": (f"pluginConfig: [{PACKED}, {LISTED % SOFT_ZONE}]", []),
    "a hard constraint needs no scoring": (
        f"pluginConfig: [{LISTED % ZONE}], plugins: {{score: {{disabled: [{{name: PodTopologySpread}}]}}}}",
        [],
    ),
}


@pytest.mark.parametrize(("profile", "fields"), **table(SPREADING))
def test_default_spreading(profile, fields):
    spec = f"{{config: {{profiles: [{{{profile}}}]}}, ignoreWarnings: [HiddenFromAutoscalers]}}"
    found = findings(validate_saved(spec), "spec.config.profiles[0].")
    assert found == {f"Warning SpreadingOff {field}" for field in fields}
