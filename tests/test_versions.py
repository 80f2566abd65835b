"""Which release runs."""

import pytest

from schedop.schedulers.judge import Choice, judge
from schedop.schedulers.release import Release
from tests.support import findings, load, table, verdict_on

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
    "plugins stay at their newest": ("scheduler: scheduler-plugins", "1.35", f"{PLUGINS}:v0.34.7", []),
}


@pytest.mark.parametrize(("spec", "cluster", "image", "expected"), **table(IMAGES))
def test_image(spec, cluster, image, expected):
    verdict = verdict_on(spec, cluster)
    assert (verdict.image, findings(verdict)) == (image, set(expected))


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
    assert findings(verdict_on(spec, cluster)) == {f"Error {code} version"}


@pytest.mark.parametrize(
    ("spec", "cluster", "release"),
    **table(
        {
            "a patch upgrade changes nothing": ({}, "v1.33.9", "v1.33.1"),
            "a minor upgrade takes the cluster's patch": ({}, "v1.34.2", "v1.34.2"),
            "it never moves down by itself": ({}, "v1.32.7", "v1.33.1"),
            "a new version is obeyed": ({"version": "v1.32.0"}, "v1.33.1", "v1.32.0"),
            "a new scheduler chooses anew": ({"scheduler": "scheduler-plugins"}, "v1.33.1", "v0.33.5"),
        }
    ),
)
def test_choosing_again(spec, cluster, release):
    assert (
        str(judge("test", spec, Release.parse(cluster), Choice("kube-scheduler", "", 33, "v1.33.1")).release) == release
    )


def test_the_next_minors_refusal_is_a_warning():
    spec = "config: {profiles: [{plugins: {filter: {enabled: [{name: EBSLimits}]}}}]}"
    at = "config.profiles[0].plugins.filter.enabled[0].name"
    expected = [set(), {f"Warning NextVersionRefuses {at}"}, {f"Error UnknownPlugin {at}"}]
    assert [findings(verdict_on(spec, version)) for version in ("1.29", "1.30", "1.31")] == expected


def test_a_release_newer_than_any_known_gets_no_defaults_and_only_warnings():
    profiles = load(
        "[{plugins: {score: {enabled: [{name: Future}]}}, pluginConfig: [{name: NodeAffinity, args: {new: 1}}]}]"
    )
    verdict = verdict_on({"config": {"novel": 1, "profiles": profiles}, "flags": {"fresh": 1}}, "v1.40.1")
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
    assert not verdict_on("config: {parallelism: 0}", "v1.40.1").valid


@pytest.mark.parametrize(
    ("spec", "cluster", "path"),
    [
        ("{}", "1.30", "/healthz"),
        ("{}", "1.31", "/readyz"),
        ("config: {delayCacheUntilActive: true}", "1.34", "/healthz"),
    ],
)
def test_readiness_path(spec, cluster, path):
    assert verdict_on(spec, cluster).runtime.readiness_path == path
