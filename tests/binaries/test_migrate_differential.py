"""What the real 1.18, 1.21 and 1.25 build from an input, against what the real 1.34 builds from our output."""

import json
import random
import re
import subprocess

import pytest

from schedop.controlplane import binaries
from schedop.gojson.yaml_reader import read_documents
from schedop.migrate.from_kube_scheduler import tables
from tests.binaries.differential import comparable
from tests.support.offline import load, schedop
from tools.reference import HEADER, workspace

pytestmark = pytest.mark.full

OLD = {18: "1.18.8", 21: "1.21.2", 25: "1.25.3"}
GROUP = "kubescheduler.config.k8s.io"
CPU_AND_MEMORY = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]
# This table repeats the migration's own tables on purpose, so that a mistake in those tables shows.
RENAMED = {
    **dict.fromkeys(
        ["NodeResourcesLeastAllocated", "NodeResourcesMostAllocated", "RequestedToCapacityRatio"], "NodeResourcesFit"
    ),
    **dict.fromkeys(["EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"], "NodeVolumeLimits"),
    "SelectorSpread": "PodTopologySpread",
    "NodeLabel": "NodeAffinity",
}
# These are the changed defaults that the migration's note mentions.
NEW_DEFAULTS = {"DynamicResources"}
NEW_WEIGHTS = {"TaintToleration": 3, "NodeAffinity": 2, "InterPodAffinity": 2}
OLD_DEFAULTS = {"NodePreferAvoidPods"}


def old_binary(minor):
    return binaries.program("kubernetes-server", OLD[minor], "kube-scheduler")


def command(binary, folder, files, flags):
    for name, content in files.items():
        connected = content | {"clientConnection": content.get("clientConnection", {}) | {"kubeconfig": "kubeconfig"}}
        (folder / name).write_text(json.dumps(connected if content["kind"] == HEADER["kind"] else content))
    insecure = ["--port=0"] if binary in (old_binary(18), old_binary(21)) else []
    return [binary, "--kubeconfig=kubeconfig", "--secure-port=0", *insecure, *flags]


def written_by(binary, files, flags):
    with workspace() as folder:
        arguments = command(binary, folder, files, [*flags, "--write-config-to=out.yaml"])
        done = subprocess.run(arguments, cwd=folder, env={}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-1000:]
        return read_documents((folder / "out.yaml").read_bytes())[0].value


def built(config):
    """The filters, weights, postFilters and args of a written config's first profile."""
    profile = config["profiles"][0]
    plugins = profile["plugins"]

    def running(point, implementers):
        chosen = plugins.get(point) or {}
        off = {ref["name"] for ref in chosen.get("disabled") or []}
        shared = [ref for ref in (plugins.get("multiPoint") or {}).get("enabled") or [] if ref["name"] in implementers]
        refs = [ref for ref in shared if not {"*", ref["name"]} & off] + (chosen.get("enabled") or [])
        return {ref["name"]: ref.get("weight") or 1 for ref in refs}

    scorers = {"TaintToleration", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity"}
    filters = {
        "NodeUnschedulable",
        "NodeName",
        "NodePorts",
        "VolumeRestrictions",
        "NodeVolumeLimits",
        "VolumeBinding",
        "VolumeZone",
    }
    args = {
        entry["name"]: comparable(entry["args"] | {"apiVersion": None, "kind": None})
        for entry in profile.get("pluginConfig") or []
    }
    score = running("score", scorers | {"NodeResourcesBalancedAllocation", "ImageLocality"})
    score.pop("VolumeBinding", None)  # This plugin scores only if an alpha gate is on.
    return set(running("filter", scorers | filters)), score, set(running("postFilter", {"DefaultPreemption"})), args


def migrated(files, flags):
    """What the real 1.34 writes for our output, and our report."""
    with workspace() as folder:
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        result = schedop(
            "migrate",
            *(folder / name for name in files),
            "--name=new",
            "--kubernetes-version=1.34",
            "--allow-loss",
            "--ignore-warnings=SafetyFilterOff,DynamicResourcesOff",
            "--",
            *flags,
        )
        assert result.code == 0, result.err
        (folder / "profile.yaml").write_text(result.out)
        config = load(schedop("render", folder / "profile.yaml", "--only=config", "--kubernetes-version=1.34").out)
    return written_by(binaries.server("kube-scheduler"), {"c.json": config}, ["--config=c.json"]), result.err


def assert_same(old_config, new_config, report, written_scores):
    """Compare two schedulers. `written_scores` names the weights that the input wrote, or is None for all weights."""
    (old_filters, old_scores, old_post, old_args), (filters, scores, post, args) = built(old_config), built(new_config)
    lost = {
        name
        for name in {*old_scores, *old_filters}
        if re.search(rf"loss: .*: {name} |beside the default {name.removeprefix('NodeResources')}", report)
    }
    assert filters - NEW_DEFAULTS == {RENAMED.get(name, name) for name in old_filters - lost}
    assert post == old_post

    expected = {}
    for name, weight in old_scores.items():
        is_default = written_scores is not None and name not in written_scores
        if name not in lost and not (is_default and name in OLD_DEFAULTS):
            expected[RENAMED.get(name, name)] = NEW_WEIGHTS.get(name, weight) if is_default else weight
        if RENAMED.get(name) == "NodeResourcesFit" and name not in lost:
            strategy, written = args["NodeResourcesFit"]["scoringStrategy"], old_args.get(name, {})
            assert strategy["type"] == name.removeprefix("NodeResources")
            assert strategy["resources"] == written.get("resources", CPU_AND_MEMORY)
            assert strategy.get("requestedToCapacityRatio", {}).get("shape") == written.get("shape")
    assert scores == expected
    for name in (
        old_args.keys() & args.keys() - {"NodeAffinity"} if "NodeLabel" in old_args else old_args.keys() & args.keys()
    ):
        assert old_args[name].items() <= args[name].items(), name
    assert new_config["clientConnection"]["qps"] == old_config["clientConnection"]["qps"]
    assert new_config["leaderElection"]["leaseDuration"] == old_config["leaderElection"]["leaseDuration"]
    assert new_config["enableProfiling"] == old_config["enableProfiling"]


def random_policy(seed):
    dice = random.Random(seed)
    predicates = sorted(tables.PREDICATES.keys() - {"CheckNodeLabelPresence", "CheckServiceAffinity"})
    priorities = sorted(tables.PRIORITIES.keys() - {"RequestedToCapacityRatioPriority", "ResourceLimitsPriority"})
    policy = {"kind": "Policy", "apiVersion": "v1"}
    if dice.random() < 0.8:
        policy["predicates"] = [
            {"name": name} for name in dice.sample(predicates, dice.choice([0, 3, 8, len(predicates)]))
        ]
        custom = [{"labelsPresence": {"labels": ["a"], "presence": True}}, {"serviceAffinity": {"labels": ["zone"]}}]
        policy["predicates"] += [
            {"name": f"custom{n}", "argument": argument} for n, argument in enumerate(custom) if dice.random() < 0.2
        ]
    if dice.random() < 0.8:
        names = [*dice.sample([*priorities, "EqualPriority"], dice.choice([0, 2, 5, 9]))]
        policy["priorities"] = [{"name": name, "weight": dice.randint(1, 9)} for name in names]
        ratio = {
            "shape": [{"utilization": 10, "score": 1}, {"utilization": 90, "score": 9}],
            "resources": [{"name": "cpu", "weight": 3}],
        }
        if dice.random() < 0.3:
            policy["priorities"].append(
                {"name": "r", "weight": dice.randint(1, 20), "argument": {"requestedToCapacityRatioArguments": ratio}}
            )
    if "InterPodAffinityPriority" in json.dumps(policy) or "priorities" not in policy:
        policy["hardPodAffinitySymmetricWeight"] = dice.choice([0, 10])
    return policy


@pytest.mark.parametrize("seed", range(40))
def test_policies_on_1_21(seed):
    files, flags = {"policy.json": random_policy(seed)}, ["--policy-config-file=policy.json"]
    written = None if "priorities" in files["policy.json"] else set()
    assert_same(written_by(old_binary(21), files, flags), *migrated(files, flags), written)


@pytest.mark.parametrize("seed", range(100, 110))
def test_policies_on_1_18_which_shows_them_only_in_its_log(seed):
    policy = {"predicates": [], "priorities": []} | random_policy(seed)
    files, flags = {"policy.json": policy}, ["--policy-config-file=policy.json"]
    with workspace() as folder:
        arguments = command(old_binary(18), folder, files, [*flags, "-v=2", "--leader-elect=false"])
        with subprocess.Popen(arguments, cwd=folder, env={}, stderr=subprocess.PIPE, text=True) as process:
            line = next(line for line in process.stderr if "Creating scheduler with fit predicates" in line)
            process.kill()
    predicates, priorities = (dict(re.findall(r"(\w+):(\w*)", fields)) for fields in re.findall(r"map\[(.*?)\]", line))
    config, report = migrated(files, flags)
    filters, scores, _, _ = built(config)

    plugins = {plugin for name in predicates for plugin in tables.PREDICATES[name]} | {
        "NodeUnschedulable",
        "TaintToleration",
    }
    assert filters - NEW_DEFAULTS == {RENAMED.get(name, name) for name in plugins - {"ServiceAffinity"}}
    weights = {tables.PRIORITIES.get(name, name): int(weight) for name, weight in priorities.items()}
    kept = {name: weight for name, weight in weights.items() if not re.search(f"loss: .*: {name} ", report)}
    if "PodTopologySpread" in kept:
        kept.pop("SelectorSpread", None)
    assert scores == {RENAMED.get(name, name): weight for name, weight in kept.items()}


MOST = {"kind": "Policy", "apiVersion": "v1", "priorities": [{"name": "MostRequestedPriority", "weight": 4}]}
BETA1 = HEADER | {"apiVersion": f"{GROUP}/v1beta1"}
ALL_FLAGS = "--scheduler-name x --hard-pod-affinity-symmetric-weight=7 --kube-api-qps 7 --profiling=false --leader-elect-lease-duration=33s"


@pytest.mark.parametrize(
    ("minor", "files", "flags"),
    [
        (21, {}, "--algorithm-provider=DefaultProvider"),
        (21, {}, f"--algorithm-provider=ClusterAutoscalerProvider {ALL_FLAGS}"),
        (21, {"c.json": BETA1}, f"--config=c.json --algorithm-provider=ClusterAutoscalerProvider {ALL_FLAGS}"),
        (21, {"c.json": BETA1, "p.json": MOST}, "--config=c.json --policy-config-file=p.json"),
        (21, {"p.json": MOST}, f"--policy-config-file=p.json --algorithm-provider=DefaultProvider {ALL_FLAGS}"),
        (21, {"p.json": MOST}, "--policy-config-file=p.json --policy-configmap=other --use-legacy-policy-config"),
        (
            25,
            {"c.json": HEADER},
            "--config=c.json --kube-api-qps=7 --profiling=false --leader-elect-lease-duration=33s",
        ),
    ],
)
def test_flags_and_what_counts_beside_a_config(minor, files, flags):
    old, (new, report) = written_by(old_binary(minor), files, flags.split()), migrated(files, flags.split())
    assert_same(old, new, report, None if "p.json" in files else set())
    assert new["profiles"][0]["schedulerName"] == old["profiles"][0]["schedulerName"].replace(
        "default-scheduler", "new"
    )


def random_config(seed, api_version):
    dice = random.Random(seed)
    fit = ["NodeResourcesLeastAllocated"] if api_version == "v1beta1" else ["NodeResourcesFit"]
    defaults = [
        *fit,
        "TaintToleration",
        "NodeAffinity",
        "ImageLocality",
        "InterPodAffinity",
        "NodeResourcesBalancedAllocation",
    ]
    enabled = dice.sample(defaults + ["NodeResourcesMostAllocated"] * (api_version == "v1beta1"), dice.randint(0, 3))
    disabled = (
        ["*"] if dice.random() < 0.3 else {*dice.sample(defaults, dice.randint(0, 2)), *(set(enabled) & set(defaults))}
    )
    plugins = {
        "score": {
            "enabled": [{"name": n, "weight": dice.randint(1, 9)} for n in enabled],
            "disabled": [{"name": n} for n in sorted(disabled)],
        }
    }
    filters = [
        "NodeName",
        "NodePorts",
        "VolumeZone",
        "VolumeRestrictions",
        "TaintToleration",
        "NodeResourcesFit",
        "PodTopologySpread",
    ]
    if dice.random() < 0.3:
        chosen = [{"name": name} for name in dice.sample(filters, 3)]
        plugins |= {
            "preFilter": {"disabled": [{"name": "*"}]},
            "filter": {"disabled": [{"name": "*"}], "enabled": chosen},
        }
        plugins |= {point: {"disabled": [{"name": "*"}]} for point in ("reserve", "preBind")}
    else:
        plugins["filter"] = {"disabled": [{"name": name} for name in dice.sample(filters, dice.randint(0, 2))]}
    if dice.random() < 0.3:
        plugins["postFilter"] = {"disabled": [{"name": "DefaultPreemption"}]}
    resources = [{"name": "cpu", "weight": 5}, {"name": "a.com/gpu", "weight": 2}]
    args = {
        "InterPodAffinity": {"hardPodAffinityWeight": 9},
        "DefaultPreemption": {"minCandidateNodesAbsolute": 7},
        "PodTopologySpread": {
            "defaultConstraints": [{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}]
        },
    }
    if api_version == "v1beta1":
        args |= {name: {"resources": resources} for name in ("NodeResourcesMostAllocated", *fit)}
    else:
        args["PodTopologySpread"]["defaultingType"] = "List"
        args["NodeResourcesFit"] = {"scoringStrategy": {"type": "MostAllocated", "resources": resources}}
    configs = [{"name": name, "args": value} for name, value in args.items() if dice.random() < 0.5]
    return HEADER | {
        "apiVersion": f"{GROUP}/{api_version}",
        "profiles": [{"plugins": plugins, "pluginConfig": configs}],
    }, set(enabled)


@pytest.mark.parametrize(("minor", "api_version"), [(21, "v1beta1"), (25, "v1beta2"), (25, "v1beta3"), (25, "v1")])
@pytest.mark.parametrize("seed", range(12))
def test_configs(minor, api_version, seed):
    config, weighted = random_config(seed, api_version)
    files, flags = {"c.json": config}, ["--config=c.json"]
    assert_same(written_by(old_binary(minor), files, flags), *migrated(files, flags), weighted)


def test_v1alpha1_means_what_1_18_converts_it_to():
    """1.18 writes no plugins of its own, but it does write a v1alpha1 file as v1alpha2."""
    old = load(
        "{schedulerName: a, hardPodAffinitySymmetricWeight: 8, disablePreemption: true, bindTimeoutSeconds: 30, plugins: "
        "{postFilter: {disabled: [{name: TaintToleration}]}, score: {disabled: [{name: TaintToleration}]}}}"
    ) | (HEADER | {"apiVersion": f"{GROUP}/v1alpha1"})
    converted = written_by(old_binary(18), {"c.json": old}, ["--config=c.json"])
    assert converted["profiles"][0]["plugins"]["preScore"]["disabled"][0]["name"] == "TaintToleration"

    from_alpha1, from_alpha2 = (
        built(migrated({"c.json": config}, ["--config=c.json"])[0]) for config in (old, converted)
    )
    _, scores, post_filters, args = from_alpha1
    assert from_alpha1 == from_alpha2
    assert "TaintToleration" not in scores
    assert post_filters == set()
    assert args["InterPodAffinity"] == {"hardPodAffinityWeight": 8}
    assert args["VolumeBinding"] == {"bindTimeoutSeconds": 30}
