"""No input makes the engine raise, and rendering is stable."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schedop.gojson.gotypes import duration_text, nanoseconds
from schedop.gojson.values import whole_numbers
from schedop.gojson.yaml_reader import YamlError, read_documents
from schedop.gojson.yaml_writer import to_yaml
from schedop.resources.revision import Revision, fingerprint
from schedop.schedulers.validation import scheduler_named, validate_spec
from schedop.state.history import RevisionInfo
from tests.support.generator import Generator, generate, spots
from tests.support.offline import EXAMPLES, ROOT, load, table, validate_saved

WORDS = st.sampled_from("n yes 1e3 0o7 1_0 ~ << 2026-01-01 1:30 kai scheduler name config spec containers * -".split())
TEXT = WORDS | st.text(max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3), max_leaves=8
)
RICH_SPECS = [load(file.read_text())["spec"] for file in EXAMPLES] + [
    load(
        "{scheduler: kai, version: v0.17.0, flags: {v: 1, listen-address: ':1', burst: 1}, featureGates: {AllBeta: false}, "
        "customPlugins: [{name: a}], ignoreWarnings: [a], config: {actions: allocate, queueDepthPerAction: {allocate: 1}, "
        "tiers: [{plugins: [{name: proportion, arguments: {kValue: 1}}]}], usageDBConfig: {usageParams: {windowSize: 1w}}, "
        "scenarioSearchBudgets: {maxActionSearchDuration: {default: 1s}}}}"
    ),
    load(
        "{version: v1.40.0, config: {profiles: [{plugins: {}}], leaderElection: {}}, workload: {image: a, resources: {limits: {cpu: 1}}, "
        "podTemplate: {metadata: {labels: {a: b}}, spec: {initContainers: [{name: a}], volumes: [{name: a}], containers: "
        "[{name: scheduler, command: [a, --v, 1], env: [{name: a}], ports: [{containerPort: 1}], volumeMounts: [{mountPath: /a}]}]}}}}"
    ),
]


def survives(spec):
    verdict = validate_spec("test", spec)
    assert all(problem.as_json()["message"] for problem in verdict.problems)
    assert not isinstance(spec, dict) or verdict.scheduler.unique_names("test", spec)
    if verdict.valid:
        revision = Revision.render(verdict)
        assert Revision.load(revision.dump()).id == revision.id


@given(JSON)
def test_no_json_value_as_spec_makes_the_engine_raise(value):
    survives(value)


@given(JSON, st.integers(0, 2**32))
def test_nor_does_any_value_anywhere_in_a_spec(value, seed):
    dice = random.Random(seed)
    for original in (*RICH_SPECS, {"config": generate(seed, 34).config}):
        spec = json.loads(json.dumps(original))
        parent, key = dice.choice(list(spots(spec)))
        parent[key] = value
        survives(spec)


@pytest.mark.parametrize("value", [None, [None], [[]], {"a": None}, {}, [], 10**400, "\ud800", "", -1, True], ids=repr)
def test_nor_does_an_awkward_value_at_every_place(value):
    for original in RICH_SPECS:
        for position in range(len(list(spots(original)))):
            spec = json.loads(json.dumps(original))
            parent, key = list(spots(spec))[position]
            parent[key] = value
            survives(spec)


def shuffled(value, dice):
    if isinstance(value, dict):
        return {key: shuffled(value[key], dice) for key in dice.sample(list(value), len(value))}
    return [shuffled(item, dice) for item in value] if isinstance(value, list) else value


def test_rendering_ignores_key_order_and_its_own_output_renders_the_same():
    generated = [{"config": Generator(seed, 36).config()} for seed in range(600)]
    valid = [verdict for spec in (*generated, *RICH_SPECS) if (verdict := validate_spec("test", spec)).valid]
    assert len(valid) > 100
    for verdict in valid:
        revision = Revision.render(verdict)
        pasted_back = revision.spec | {"config": load(revision.config_map["data"]["config.yaml"])}
        for spec in (shuffled(revision.spec, random.Random(0)), pasted_back):
            assert Revision.render(validate_spec("test", spec)).id == revision.id


SAME = {
    "a whole float": "config: {clientConnection: {qps: 50.0}, parallelism: 16.0}",
    "zero for unset": "config: {clientConnection: {qps: 0, burst: 0}, leaderElection: {retryPeriod: 0s}}",
    "a default plugin": "config: {profiles: [{plugins: {multiPoint: {enabled: [{name: TaintToleration, weight: 3}]}}}]}",
    "flags and gates": "{flags: {v: '0', log-flush-frequency: 5000ms}, featureGates: {ContextualLogging: true}}",
    "the workload": "workload: {replicas: 7, podTemplate: {spec: {containers: [{name: scheduler}]}}}",
    "the image": "{version: v1.34.3, workload: {image: registry.k8s.io/kube-scheduler}}",
}


@pytest.mark.parametrize("spec", **table(SAME))
def test_a_spelled_out_default_is_the_same_revision(spec):
    assert Revision.render(validate_saved(spec)).id == Revision.render(validate_saved({})).id


@pytest.mark.parametrize(
    ("plugins", "is_same"),
    [
        ("score: {enabled: [{name: ImageLocality, weight: 1}]}", True),
        ("score: {enabled: [{name: ImageLocality}]}", True),
        ("score: {disabled: [{name: NodeName}]}", True),
        ("score: {enabled: [{name: ImageLocality, weight: 2}]}", False),
        ("postFilter: {enabled: [{name: DefaultPreemption}]}", False),
    ],
)
def test_only_another_pipeline_has_another_fingerprint(plugins, is_same):
    spelled = validate_saved(f"config: {{profiles: [{{plugins: {{{plugins}}}}}]}}")
    assert (fingerprint(spelled) == fingerprint(validate_saved({}))) == is_same


def test_too_many_profiles_are_refused():
    [problem] = validate_saved({"config": {"profiles": [{"schedulerName": f"p{n}"} for n in range(30_000)]}}).problems
    assert str(problem.field) == "spec.config.profiles"
    assert problem.message == "has 30000 entries; the limit is 256"


def test_a_flags_text_stays_one_argument_that_the_kubelet_does_not_expand():
    revision = Revision.render(validate_saved({"flags": {"disabled-metrics": "$(HOME) --master=x"}}))
    assert revision.template["spec"]["containers"][0]["args"][1:] == ["--disabled-metrics=$$(HOME) --master=x"]


def test_a_revision_of_format_1_still_opens():
    revision = Revision.load(json.loads((ROOT / "tests/data/revision-format-1.json").read_text()))
    info = RevisionInfo.of(revision)
    assert info.scheduler_names == ["binpack"]
    assert info.lease == "schedop-binpack"
    assert revision.release == "v1.34.3"
    assert [child["kind"] for child in revision.children("binpack", 2)] == [
        "ConfigMap",
        "Deployment",
        "Service",
        "PodDisruptionBudget",
    ]
    assert validate_spec("binpack", revision.spec).valid
    assert scheduler_named(revision.scheduler).name == "kube-scheduler"


@given(st.dictionaries(TEXT, JSON, min_size=1))
def test_what_is_written_is_read_back(value):
    assert load(to_yaml(value)) == whole_numbers(value)


@given(st.text("a1:-[]{}*&!|>#'\",? \n\t<%", max_size=20))
def test_the_reader_gives_json_or_names_a_place_in_the_text(text):
    try:
        values, line = [document.value for document in read_documents(text.encode())], 1
    except YamlError as refusal:
        values, line = [], refusal.position[0]
    assert json.loads(json.dumps(values)) == values
    assert 1 <= line <= text.count("\n") + 2


@given(st.integers(-(2**63), 2**63 - 1))
def test_durations_round_trip(count):
    assert nanoseconds(duration_text(count)) == count


@pytest.mark.parametrize("text", ["_1", "9" * 5000])
def test_a_scalar_that_only_resembles_a_number_stays_text(text):
    assert read_documents(f"a: {text}".encode())[0].value == {"a": text}
