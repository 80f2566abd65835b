"""Gates, guards, recipes, and what a report says."""

import shutil
from pathlib import Path

import pytest

from schedop.problems.errors import InputError
from schedop.replay.config import simulated_config
from schedop.savings.figures import RunMetrics, Spread, current_metrics, metrics_of
from schedop.savings.limits import FailCondition
from schedop.savings.output.markdown import markdown_of
from schedop.savings.prices import read_prices
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.savings.report import Report, Result
from schedop.savings.runs import Run
from schedop.savings.tuning.guards import losses
from schedop.savings.tuning.options import example_candidates, first_candidate, options_for
from schedop.savings.tuning.variants import reordered, sample_of
from schedop.snapshot.snapshot import Snapshot
from tests.support.generated import PRICES, mixed_cluster, node, workload
from tests.support.offline import ROOT, load, table, validate_saved


def scene_with(objects):
    snapshot = Snapshot()
    for item in objects:
        snapshot.add(item["kind"], item)
    return input_for_scope(snapshot, Scope())


SCENE = scene_with(mixed_cluster(deployments=6))


def result(name, *nodes):
    run_metrics = [
        RunMetrics({"nodes": count, "cores": count, "gpus": 0, "unplaced": 0}, {}, set(), {}) for count in nodes
    ]
    return Result(name, run_metrics, [Run({}, {})], "kube-scheduler")


def report(*nodes, name="ours"):
    return Report(SCENE, [1, 2], result("current", 12), result("default", 10, 11), [result(name, *nodes)])


LIMITS = {
    "any run counts against a number": ("nodes>9", (9, 10), True),
    "within it": ("nodes > 10", (9, 10), False),
    "noise is no loss": ("nodes>default", (11, 12), False),
    "but this is": ("nodes>default", (12, 12), True),
    "and noise is no gain": ("nodes>=default", (9, 10), True),
    "but that is": ("nodes>=default", (9, 9), False),
    "the cluster as it is": ("nodes>current", (13, 13), True),
}


@pytest.mark.parametrize(("text", "nodes", "fails"), **table(LIMITS))
def test_fail_if(text, nodes, fails):
    found = report(*nodes)
    assert bool(FailCondition.parse(text).breach(found, found.results[0])) == fails


@pytest.mark.parametrize(("text", "words"), [("unplace>0", "did you mean unplaced"), ("nodes", "write it like")])
def test_a_mistake_in_fail_if(text, words):
    with pytest.raises(InputError, match=words):
        FailCondition.parse(text)


@pytest.mark.parametrize(
    ("nodes", "words"), [((9, 10), "no difference"), ((8, 9), "better than"), ((12, 13), "worse than")]
)
def test_only_a_gap_between_ranges_is_a_difference(nodes, words):
    found = report(*nodes)
    assert found.comparison(found.results[0]).startswith(words)


def test_a_name_stays_text_in_markdown():
    assert "| `` a\\|`@b`\\n<i> `` |" in markdown_of(report(9, 9, name="a|`@b`\n<i>"), [])


def test_the_figures_of_a_placement():
    nodes = [node("a", 8, "one", gpus=2), node("b", 8, "two"), node("c", 16, "two")]
    owner, first, second = workload("web", 2)
    first["spec"]["nodeName"], second["spec"]["nodeName"] = "a", "b"
    replay = scene_with([*nodes, owner, first, second, *workload("job", 1)])
    placements = dict(zip((pod.key for pod in replay.replayed), ["a", "a", None], strict=True))
    assert metrics_of(replay, placements, PRICES, current_metrics(replay, PRICES)).figures == {
        "nodes": 1,
        "cores": 8,
        "memory": 32,
        "gpus": 2,
        "idleGpus": 2,
        "cost": 0.4,
        "unplaced": 1,
        "onOneNode": 1,
        "loseZone": 1,
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [("m-8: 1", "no price for m-16, m-32"), ("m-8: $1", "use a number"), ("", "one map"), ("a: 1\na: 2", "duplicate")],
)
def test_mistakes_in_the_prices(tmp_path, text, words):
    (tmp_path / "prices").write_text(text)
    with pytest.raises(InputError, match=words):
        read_prices(str(tmp_path / "prices"), SCENE.nodes)


def metrics(unplaced=0, **spreads):
    usual = {f"w{number}": Spread(3, 3, 3) for number in range(10)}
    own = {name: Spread(3, *spread) for name, spread in spreads.items()}
    return RunMetrics({"unplaced": unplaced}, {}, set(), usual | own, frozenset(own), frozenset(["big"] * unplaced))


GUARDS = {
    "the same": ([metrics()], [metrics()], 0, (0, 0, 0), ""),
    "a Pod more in one run": (
        [metrics(), metrics(2)],
        [metrics(1)],
        0,
        (1, 0, 0),
        "1 more Pod would not fit, of big (-n",
    ),
    "a workload on one node": ([metrics(w0=(1, 1))], [metrics()], 10, (0, 1, 0), "all Pods of w0 would be on one node"),
    "where the default may put it too": ([metrics(w0=(1, 1))], [metrics(), metrics(w0=(1, 1))], 0, (0, 0, 0), ""),
    "as many may lose a zone as with the default": ([metrics(w0=(2, 2))], [metrics(w1=(2, 2))], 0, (0, 0, 0), ""),
    "and no more": (
        [metrics(w0=(2, 2), w1=(2, 2))],
        [metrics(w1=(2, 2))],
        0,
        (0, 0, 1),
        "as w0 (--zone-allowance 10 allows",
    ),
    "unless the user allows it": ([metrics(w0=(2, 2))], [metrics()], 10, (0, 0, 0), ""),
}


@pytest.mark.parametrize(("ours", "default", "percent", "expected", "words"), **table(GUARDS))
def test_guards(ours, default, percent, expected, words):
    found = losses(ours, default, percent)
    assert found[:3] == expected
    assert words in str(found)
    assert bool(str(found)) == bool(words)


@pytest.mark.parametrize("name", ["bin-packing", "bin-packing-across-zones", "gpu-bin-packing"])
def test_the_search_starts_from_each_packing_example(name):
    def scoring(spec):
        [pipeline] = validate_saved(spec).runtime.pipelines.values()
        return dict(pipeline.stages["score"]), str(pipeline.args).replace(
            "'Gt', 'values': ['7']", "'In', 'values': ['8']"
        )

    gpus = node("gpus", 8, "zone-a", 8)
    gpus["metadata"]["labels"]["nvidia.com/gpu.count"] = "8"
    starts = [
        scoring(candidate.spec()) for candidate in example_candidates(scene_with([*mixed_cluster(deployments=4), gpus]))
    ]
    assert scoring(load((ROOT / f"examples/{name}.yaml").read_text())["spec"]) in starts


def sized(name, unplaced=0, **figures):
    return Result(name, [RunMetrics({"unplaced": unplaced} | figures, {}, set(), {})], [Run({}, {})])


@pytest.mark.parametrize(
    ("ours", "prices", "words"),
    [
        (sized("a", cores=50), None, "needs 50% fewer cores than the default config"),
        (sized("a", cores=110), None, "needs 10% more cores"),
        (sized("a", cores=100), None, "the same cores"),
        (sized("a", cores=100, cost=3), PRICES, "needs 25% less cost"),
        (sized("a", 1, cores=50), None, "places fewer Pods"),
    ],
)
def test_each_config_has_one_headline_figure(ours, prices, words):
    [sentence] = Report(SCENE, [1], ours, sized("default", cores=100, cost=4), [ours], prices).savings
    assert words in sentence


def test_every_option_gives_a_profile_without_a_problem():
    first = first_candidate(SCENE)
    for field, values in options_for(SCENE, PRICES).items():
        for value in values:
            assert validate_saved(first._replace(**{field: value}).spec()).problems == [], (field, value)


def test_a_sample_keeps_whole_workloads_and_another_order_keeps_all_pods():
    large = scene_with(mixed_cluster(scale=12, deployments=6))
    sample = sample_of(large)
    assert sample_of(SCENE) is SCENE
    assert len(sample.nodes) == len(large.nodes) // 2
    assert sample.replayed == [pod for pod in large.replayed if pod.workload in {p.workload for p in sample.replayed}]
    orders = [tuple(pod.key for pod in reordered(SCENE, number, 1).replayed) for number in range(3)]
    assert len(set(orders)) == 3
    assert len({frozenset(order) for order in orders}) == 1


def test_an_own_plugin_needs_a_binary_and_gets_no_args():
    build = Path(shutil.which("true"))
    own = "{plugins: {score: {enabled: [{name: Own}]}}, pluginConfig: [{name: Own, args: {file: /etc/passwd}}]}"
    verdict = validate_saved(f"{{customPlugins: [{{name: Own}}], config: {{profiles: [{own}]}}}}")
    with pytest.raises(InputError, match="--binary"):
        simulated_config("p", verdict, None)
    written = str(simulated_config("p", verdict, build).profiles_by_name["test"].as_profile("a"))
    assert "'Own'" in written
    assert "passwd" not in written
    assert any(note.startswith("The args of Own were") for note in simulated_config("p", verdict, build).notes)
