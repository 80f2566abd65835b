"""Which release runs."""

import pytest

from schedop.schedulers.base import Installation
from schedop.schedulers.kube_scheduler.watched_resources import watched_resources
from schedop.schedulers.release import Release, served_release
from schedop.schedulers.table import NEWEST, PREVIEWS
from schedop.schedulers.table import table as minor_table
from schedop.schedulers.validation import validate_spec
from schedop.schedulers.version_choice import ReleaseChoice
from tests.support.offline import findings, load, table, validate_saved

KUBE = "registry.k8s.io/kube-scheduler"
PLUGINS = "registry.k8s.io/scheduler-plugins/kube-scheduler"
IMAGES = {
    "EKS": ("{}", "v1.31.2-eks-7f9249a", f"{KUBE}:v1.31.2", []),
    "GKE": ("{}", "v1.30.5-gke.1014001", f"{KUBE}:v1.30.5", []),
    "k3s": ("{}", "v1.31.4+k3s1", f"{KUBE}:v1.31.4", []),
    "a minor alone": ("version: '1.33'", "1.34", f"{KUBE}:v1.33.4", []),
    "a mirror follows": (
        "workload: {image: 'mirror.example:5000/ks'}",
        "v1.34.1",
        "mirror.example:5000/ks:v1.34.1",
        [],
    ),
    "a tag needs a version": ("workload: {image: 'a/b:1'}", "1.34", "a/b:1", ["Error Required version"]),
    "a tag with a version": ("{version: v1.34.0, workload: {image: 'a/b:1'}}", "1.34", "a/b:1", []),
    "ahead of the cluster": ("version: v1.34.3", "1.33", f"{KUBE}:v1.34.3", ["Warning VersionSkew version"]),
    "far behind it": ("version: v1.32.0", "1.34", f"{KUBE}:v1.32.0", ["Warning VersionSkew version"]),
    "plugins follow": ("scheduler: scheduler-plugins", "1.31", f"{PLUGINS}:v0.31.8", []),
    "plugins stay at their newest": ("scheduler: scheduler-plugins", "1.36", f"{PLUGINS}:v0.35.7", []),
    "the newest": ("{}", "1.37", f"{KUBE}:v1.37.3", []),
    "a patch of the plugins that has no image": (
        "{scheduler: scheduler-plugins, version: v0.34.3}",
        "1.34",
        f"{PLUGINS}:v0.34.3",
        ["Warning UnpublishedVersion version"],
    ),
    "unless it is an own build": (
        "{scheduler: scheduler-plugins, version: v0.34.3, workload: {image: a/b}}",
        "1.34",
        "a/b:v0.34.3",
        [],
    ),
    "an unknown minor of the plugins needs its patch": (
        "{scheduler: scheduler-plugins, version: '0.36'}",
        "1.36",
        f"{PLUGINS}:v0.36.0",
        ["Error Required version", "Warning UnknownVersion version"],
    ),
}


@pytest.mark.parametrize(("spec", "cluster", "image", "expected"), **table(IMAGES))
def test_image(spec, cluster, image, expected):
    verdict = validate_saved(spec, cluster)
    assert verdict.image == image
    assert findings(verdict) == set(expected)


@pytest.mark.parametrize(
    ("spec", "cluster", "code"),
    [
        ("version: latest", "1.34", "InvalidValue"),
        ("version: v1.28.0", "1.34", "UnsupportedVersion"),
        ("{}", "v1.28.3", "UnsupportedVersion"),
        ("{scheduler: scheduler-plugins, version: v1.34.3}", "1.34", "UnsupportedVersion"),
        ("scheduler: kai", "1.34", "Required"),
        ("{scheduler: kai, version: v0.14.0}", "1.34", "UnsupportedVersion"),
    ],
)
def test_refused_versions(spec, cluster, code):
    assert findings(validate_saved(spec, cluster)) == {f"Error {code} version"}


@pytest.mark.parametrize(
    ("spec", "cluster", "release"),
    **table(
        {
            "a patch upgrade changes nothing": ({}, "v1.33.9", "v1.33.1"),
            "a minor upgrade takes the cluster's patch": ({}, "v1.34.2", "v1.34.2"),
            "it follows a cluster that is rolled back": ({}, "v1.32.7", "v1.32.7"),
            "a new version is obeyed": ({"version": "v1.32.0"}, "v1.33.1", "v1.32.0"),
            "a new scheduler chooses anew": ({"scheduler": "scheduler-plugins"}, "v1.33.1", "v0.33.5"),
        }
    ),
)
def test_choosing_again(spec, cluster, release):
    assert (
        str(
            validate_spec(
                "test", spec, Release.parse(cluster), ReleaseChoice("kube-scheduler", "", 33, "v1.33.1")
            ).release
        )
        == release
    )


def test_the_next_minors_refusal_is_a_warning():
    spec = "config: {profiles: [{plugins: {filter: {enabled: [{name: EBSLimits}]}}}]}"
    at = "config.profiles[0].plugins.filter.enabled[0].name"
    expected = [set(), {f"Warning NextVersionRefuses {at}"}, {f"Error UnknownPlugin {at}"}]
    assert [findings(validate_saved(spec, version)) for version in ("1.29", "1.30", "1.31")] == expected


def test_a_release_newer_than_any_known_gets_no_defaults_and_only_warnings():
    profiles = load(
        "[{plugins: {score: {enabled: [{name: Future}]}}, pluginConfig: [{name: NodeAffinity, args: {new: 1}}]}]"
    )
    verdict = validate_saved({"config": {"novel": 1, "profiles": profiles}, "flags": {"fresh": 1}}, "v1.40.1")
    assert verdict.valid
    assert {str(problem.code) for problem in verdict.problems} == {
        "UnknownVersion",
        "UnknownField",
        "UnknownPlugin",
        "UnknownFlag",
    }
    assert verdict.runtime.config["profiles"] == [profiles[0] | {"schedulerName": "test"}]
    assert verdict.runtime.config["novel"] == 1
    assert "parallelism" not in verdict.runtime.config
    assert verdict.runtime.args[-1] == "--fresh=1"
    assert not validate_saved("config: {parallelism: 0}", "v1.40.1").valid


@pytest.mark.parametrize(
    ("spec", "cluster", "path"),
    [
        ("{}", "1.30", "/healthz"),
        ("{}", "1.31", "/readyz"),
        ("config: {delayCacheUntilActive: true}", "1.34", "/healthz"),
    ],
)
def test_readiness_path(spec, cluster, path):
    assert validate_saved(spec, cluster).runtime.readiness_path == path


@pytest.mark.parametrize(
    ("version", "served"),
    [
        ({"gitVersion": "v1.32.3"}, "v1.32.3"),
        ({"gitVersion": "v1.34.1-gke.1", "emulationMinor": "34"}, "v1.34.1-gke.1"),
        ({"gitVersion": "v1.34.1-gke.1", "emulationMinor": "33"}, "v1.33"),
    ],
)
def test_the_emulated_minor_is_the_clusters(version, served):
    assert str(served_release(version)) == served


def in_profile(text):
    return f"config: {{profiles: [{{{text}}}]}}"


SHAPE = in_profile("pluginConfig: [{name: VolumeBinding, args: {shape: [{utilization: 0, score: 1}]}}]")
SHAPE_AT = "config.profiles[0].pluginConfig[0].args.shape"
GANGS = "featureGates: {GenericWorkload: true, GangScheduling: true}"
NEW_POINT = in_profile("plugins: {podGroupPostFilter: {enabled: [{name: DefaultPreemption}]}}")


@pytest.mark.parametrize(
    ("spec", "on_136", "on_137"),
    **table(
        {
            "capacity scoring is on": (SHAPE, [f"Error Conflict {SHAPE_AT}"], []),
            "a gate is gone": (
                GANGS,
                ["Warning NextVersionRefuses featureGates.GangScheduling"],
                ["Error UnknownFeatureGate featureGates.GangScheduling"],
            ),
            "a gate is locked": (
                "featureGates: {DRAExtendedResource: false}",
                ["Warning NextVersionRefuses featureGates.DRAExtendedResource"],
                ["Error LockedFeatureGate featureGates.DRAExtendedResource"],
            ),
            "a new point": (NEW_POINT, ["Error UnknownField config.profiles[0].plugins.podGroupPostFilter"], []),
            "both have the flag for curves": ("flags: {tls-curve-preferences: '23,29'}", [], []),
        }
    ),
)
def test_what_137_changed(spec, on_136, on_137):
    assert [findings(validate_saved(spec, version)) for version in ("1.36", "1.37")] == [set(on_136), set(on_137)]


def test_the_pipeline_of_137():
    def stage(spec, point):
        return [entry.plugin for entry in validate_saved(spec, "1.37").runtime.pipelines["test"].stages[point]]

    assert stage("{}", "preFilter")[:3] == ["NodeName", "NodeUnschedulable", "TaintToleration"]
    assert stage("{}", "podGroupPostFilter") == ["DynamicResources", "DefaultPreemption"]
    assert stage("featureGates: {GenericWorkload: true}", "permit") == ["GangScheduling"]


LAST_TABLE = max(NEWEST, *PREVIEWS)
UNKNOWN = f"v1.{LAST_TABLE + 1}.0"
FROM_TABLES = {
    "a gate": "featureGates: {NewInThatRelease: true}",
    "a gate's needs": "featureGates: {TopologyAwareWorkloadScheduling: true}",
    "an argument's gate": f"{SHAPE}, featureGates: {{StorageCapacityScoring: false}}",
    "a timeout's gate": in_profile("pluginConfig: [{name: DynamicResources, args: {filterTimeout: 1s}}]")
    + ", featureGates: {DRASchedulerFilterTimeout: false}",
    "a flag's gate": "flags: {log-text-split-stream: true}",
    "a flag's choices": "flags: {tls-min-version: VersionTLS14}",
    "a flag's type": "flags: {http2-max-streams-per-connection: auto}",
    "a plugin's steps": in_profile("plugins: {preFilter: {disabled: [{name: NodePorts}]}}"),
    "the default binder": in_profile("plugins: {bind: {disabled: [{name: DefaultBinder}]}}"),
    "the default sorter": in_profile("plugins: {multiPoint: {disabled: [{name: PrioritySort}]}}"),
}


@pytest.mark.parametrize("fields", **table(FROM_TABLES))
def test_no_error_of_an_unknown_release_rests_on_a_table(fields):
    known, unknown = validate_saved(f"{{{fields}}}", "1.37"), validate_saved(f"{{{fields}}}", UNKNOWN)
    assert not known.valid
    assert unknown.valid
    assert findings(unknown) > {finding.replace("Error", "Warning") for finding in findings(known)}
    assert all(any(arg.startswith(f"--{flag}=") for arg in unknown.runtime.args) for flag in unknown.spec.flags)


def test_an_unknown_release_gets_every_gate_that_is_written():
    verdict = validate_saved(
        "{scheduler: scheduler-plugins, version: v0.36.2, featureGates: {WatchList: true}}", "1.36"
    )
    assert "--feature-gates=WatchList=true" in verdict.runtime.args


@pytest.mark.parametrize(
    ("gates", "cluster", "apis"),
    [
        ("{}", "1.33", []),
        ("{DynamicResourceAllocation: true}", "1.30", ["resource.k8s.io/v1alpha2/resourceclaims"]),
        ("{DynamicResourceAllocation: true}", "1.33", ["resource.k8s.io/v1beta1/resourceclaims"]),
        ("{DRADeviceTaints: true}", "1.33", []),
        ("{}", "1.34", ["resource.k8s.io/v1/resourceclaims"]),
        (
            "{GenericWorkload: true}",
            "1.36",
            ["resource.k8s.io/v1/resourceclaims", "scheduling.k8s.io/v1alpha2/podgroups"],
        ),
        ("{}", "v1.38.0", ["resource.k8s.io//resourceclaims", "resource.k8s.io//devicetaintrules"]),
    ],
)
def test_a_gate_depends_on_the_api_that_it_lists(gates, cluster, apis):
    needs = validate_saved(f"featureGates: {gates}", cluster).runtime.dependencies
    assert ["/".join(need.resource) for need in needs] == apis


@pytest.mark.parametrize("minor", range(NEWEST + 1, LAST_TABLE + 3))
@pytest.mark.parametrize("gates", ["{}", "{AllAlpha: true, AllBeta: true}"])
def test_no_rule_ends_at_the_newest_minor(gates, minor):
    """If upstream really drops one of these, write that into the rule and into this test."""

    def rules(minor):
        validated = validate_saved(f"featureGates: {gates}", f"v1.{minor}.0")
        plugins = validated.scheduler.registry(minor)
        return {
            "watched": set(watched_resources(validated.runtime, minor)),
            "args": {name: plugin.args for name, plugin in plugins.items()},
            "steps": {name: plugin.needs for name, plugin in plugins.items()},
            "probes": [validated.runtime.readiness_path, validated.runtime.liveness_path],
        }

    assert rules(minor) == rules(NEWEST)


def test_a_preview_gets_no_warning_and_no_defaults():
    validated = validate_saved("{}", "1.38")
    assert findings(validated) == set()
    assert validated.image == f"{KUBE}:v1.38.0"
    assert "parallelism" not in validated.runtime.config


@pytest.mark.parametrize("gate", ["DynamicResourceAllocation", "PodSchedulingReadiness", "MatchLabelKeysInPodAffinity"])
def test_a_gate_that_138_removes_is_announced_and_then_refused(gate):
    spec = f"featureGates: {{{gate}: true}}"
    assert findings(validate_saved(spec, "1.37")) == {f"Warning NextVersionRefuses featureGates.{gate}"}
    for version in ("1.38", UNKNOWN):
        assert f"Error UnknownFeatureGate featureGates.{gate}" in findings(validate_saved(spec, version))


def test_no_gate_that_may_be_gone_reaches_an_unknown_release():
    for name, gate in minor_table(LAST_TABLE).gates.items():
        if gate.get("locked"):
            written, opposite = ({"featureGates": {name: on}} for on in (gate["default"], not gate["default"]))
            assert name not in str(validate_saved(written, UNKNOWN).runtime.args)
            assert not validate_saved(opposite, UNKNOWN).valid, name


def test_a_cluster_with_dra_is_warned_of_a_scheduler_without():
    def on_eks(spec):
        return findings(
            validate_spec("test", spec, Release(1, 33), None, Installation(api_groups=frozenset(["resource.k8s.io"])))
        )

    assert on_eks({}) == {"Error DynamicResourcesOff featureGates.DynamicResourceAllocation"}
    assert on_eks({"featureGates": {"DynamicResourceAllocation": True}}) == set()
