"""validate, render, explain, diff and schema, and how they read files."""

import json
import subprocess
import sys
import textwrap

import jsonschema
import pytest

from schedop.gojson.yaml_reader import read_documents
from tests.support.offline import EXAMPLES, ROOT, load, schedop, table

BIN_PACKING = (ROOT / "examples/bin-packing.yaml").read_text()
HEAD = "apiVersion: schedop.io/v1alpha1\nkind: SchedulerProfile\nmetadata: {name: test}\n"
BARE = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
SAVED = {
    "BOM": BIN_PACKING.encode("utf-8-sig"),
    "CRLF": BIN_PACKING.replace("\n", "\r\n").encode(),
    "UTF-16": BIN_PACKING.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": f"---\n# none\n---\n{BIN_PACKING}...\n---\n".encode(),
    "other kinds": f"kind: Service\n---\n{BIN_PACKING}---\n- 1\n---\ntext\n".encode(),
    "tab-indented JSON": json.dumps(load(BIN_PACKING) | {"status": {"a": "\U0001f600/"}}, indent="\t").encode(),
    "a List": json.dumps({"kind": "List", "items": [load(BIN_PACKING)]}).encode(),
    "anchors": BIN_PACKING.replace("name: binpack", "name: binpack\n  labels: &m {type: MostAllocated}")
    .replace("  type: MostAllocated\n", "  <<: *m\n")
    .encode(),
}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
UNUSABLE = {
    "broken YAML": (b"a: [1\nb: 2", "2:2: is not valid YAML or JSON"),
    "Latin-1": ("# caf\xe9\na: 1".encode("latin-1"), "is not UTF-8 or UTF-16 text"),
    "too large": (b"#" * (3 * 2**20 + 1), "larger than the limit of 3 MiB"),
    "too deep": (b"[" * 1_000_000, "deeper than the limit of 64 levels"),
    "exploding aliases": (BOMB.encode(), "aliases expand to more than the limit"),
    "an alias of itself": (b"&a [*a]", "names no complete anchor"),
    "a template": (b"a: {{ .Values.a }}", "unrendered template"),
    "nothing to check": (b"kind: Service", "nothing to check"),
    "a broken config in a ConfigMap": (
        b"kind: ConfigMap\ndata:\n  c: |\n    kind: KubeSchedulerConfiguration\n     a: 1\n",
        "5:7: data.c is not",
    ),
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(content, name="in.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write_file


@pytest.mark.parametrize("minor", range(29, 37))
def test_only_the_example_with_a_caution_raises_a_warning(minor):
    # No scheduler-plugins release is built on 1.36 yet, so a warning is correct here.
    files = [file for file in EXAMPLES if minor < 36 or "scheduler: scheduler-plugins" not in file.read_text()]
    result = schedop("validate", f"--kubernetes-version=1.{minor}", *files)
    assert result.code == 0
    assert result.out.count(" is valid ") == len(files)
    [warning] = [line for line in result.out.splitlines() if ": warning: " in line]
    assert "zone-spreading.yaml" in warning
    assert warning.endswith("[HiddenFromAutoscalers]")


@pytest.mark.parametrize("content", **table(SAVED))
def test_a_file_saved_another_way_renders_the_same(write, content):
    assert schedop("render", write(content)) == schedop("render", write(BIN_PACKING, "clean.yaml"))


@pytest.mark.parametrize(("content", "cause"), **table(UNUSABLE))
def test_unusable_input_exits_2_with_its_cause(write, content, cause):
    result = schedop("validate", write(content))
    assert result.code == 2
    assert cause in result.err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e3", 1000),
        ("no", False),
        ("y", True),
        ("010", 8),
        ("0o10", 8),
        ("1_0", 10),
        ("2026-01-01", "2026-01-01"),
        ("1:30", "1:30"),
        ("=", "="),
    ],
)
def test_yaml_means_what_it_means_to_go(text, value):
    assert repr(load(f"key: {text}")["key"]) == repr(value)


def test_problems_have_a_place_a_field_and_a_message(write):
    file = write(
        f"{HEAD}spec:\n  config:\n    parallelism: 0\n    parallelism: -1\n  flags:\n    profiling: false\nsepc: 1\n"
    )
    assert schedop("validate", file, "--kubernetes-version=1.34") == (
        1,
        "in.yaml:7:5: error: spec.config.parallelism: duplicate key; it is already on line 6 [Duplicate]\n"
        "in.yaml:10:1: error: sepc: unknown field; did you mean spec? [UnknownField]\n"
        "in.yaml:7:5: error: spec.config.parallelism: is -1; use 1 or more [OutOfRange]\n"
        "in.yaml:9:5: warning: spec.flags.profiling: --profiling is ignored beside a config file; use spec.config.enableProfiling [IgnoredFlag]\n"
        "in.yaml: test is invalid for kube-scheduler v1.34.3\n",
        "",
    )


def test_json_output_points_into_a_config_map(write):
    inner = textwrap.indent(f"{BARE}leaderElection:\n  resourceLock: endpoints\n", "    ")
    result = schedop(
        "validate",
        "-o",
        "json",
        write(f"kind: ConfigMap\nmetadata: {{name: holder}}\ndata:\n  c.yaml: |\n{inner}"),
        "absent.yaml",
    )
    problem = {
        "severity": "Error",
        "code": "InvalidValue",
        "field": "leaderElection.resourceLock",
        "message": 'is "endpoints"; use one of leases',
    }
    first, second = json.loads(result.out)["results"]
    assert first == {
        "file": "in.yaml",
        "name": "holder",
        "release": "v1.37.3",
        "valid": False,
        "problems": [problem | {"file": "in.yaml", "line": 8, "column": 7}],
        "unchecked": [],
    }
    assert result.code == 2
    assert second["valid"] is False
    assert second["problems"][0]["code"] == "Unreadable"


def test_exit_codes_folders_and_standard_input(write, tmp_path):
    write(f"{HEAD}spec: {{flags: {{profiling: false}}, workload: {{resources: {{limits: {{cpu: 1}}}}}}}}")
    assert [schedop("validate", tmp_path, *flags).code for flags in ([], ["--strict"])] == [0, 1]
    assert "not checked: the parts of spec.workload.resources that only" in schedop("validate", tmp_path).out
    assert schedop("validate", "--allow-empty", write("a: 1")).code == 0
    assert schedop("validate", write(HEAD.replace("test", "a.b"))).code == 1
    piped = subprocess.run(
        [sys.executable, "-m", "schedop", "validate", "-"], input=BARE, capture_output=True, text=True
    )
    assert piped.returncode == 0
    assert piped.stdout == "-: the config is valid for kube-scheduler v1.37.3\n"


def test_a_bare_config_is_judged_as_its_scheduler_would_run_it(write):
    file = write(
        f"{BARE}leaderElection: {{leaderElect: false, leaseDuration: 1s}}\nprofiles: [{{schedulerName: default-scheduler}}]"
    )
    assert schedop("validate", "--strict", file).code == 0
    assert load(schedop("render", file).out)["leaderElection"]["resourceName"] == "kube-scheduler"
    gang = write(f"{BARE}profiles: [{{plugins: {{permit: {{enabled: [{{name: Coscheduling}}]}}}}}}]")
    assert [schedop("validate", gang, *flags).code for flags in ([], ["--scheduler=scheduler-plugins"])] == [1, 0]
    assert [schedop("validate", write("actions: allocate"), *flags).code for flags in ([], ["--scheduler=kai"])] == [
        2,
        0,
    ]


def test_render(write):
    objects = [document.value for document in read_documents(schedop("render", write(BIN_PACKING)).out.encode())]
    assert [item["kind"] for item in objects] == ["ConfigMap", "Deployment", "Service", "PodDisruptionBudget"]
    assert schedop("render", "--only=config", "in.yaml").out == objects[0]["data"]["config.yaml"]
    assert schedop("render", write(f"{HEAD}spec: {{config: {{a: 1}}}}"))[:2] == (1, "")


def test_explain_marks_what_is_yours(write):
    lines = [" ".join(line.split()) for line in schedop("explain", write(BIN_PACKING)).out.splitlines()]
    assert lines[lines.index("score") + 1] == "TaintToleration (weight 3) default"
    keys = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
    constraints = [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway"} for key in keys]
    assert [line for line in lines if line.endswith(("yours", "you"))] == [
        "(NodeResourcesBalancedAllocation) disabled by you",
        "(NodeResourcesBalancedAllocation) disabled by you",
        'NodeResourcesFit.scoringStrategy.type: "MostAllocated" yours',
        *(
            f"PodTopologySpread.defaultConstraints[{index}].{field}: {value} yours"
            for index, constraint in enumerate(constraints)
            for field, value in ((field, json.dumps(value)) for field, value in constraint.items())
        ),
        'PodTopologySpread.defaultingType: "List" yours',
    ]


def test_diff(write):
    def against(spec):
        return schedop("diff", write(HEAD, "old.yaml"), write(f"{HEAD}spec: {spec}"))[:2]

    assert against("{config: {parallelism: 16}}") == (
        0,
        "test: would not roll the scheduler\n  no effective difference\n",
    )
    assert against("{config: {parallelism: 8}}") == (
        1,
        "test: would roll the scheduler\n  - parallelism: 16\n  + parallelism: 8\n",
    )
    assert against("{workload: {replicas: 3}}") == (
        1,
        "test: would not roll the scheduler\n  - replicas: 2\n  + replicas: 3\n",
    )
    assert "DropsSchedulerName" in against("{config: {profiles: [{schedulerName: other}]}}")[1]
    assert against("{config: {parallelism: 0}}") == (
        2,
        "test: cannot compare, as NEW is invalid; the operator would refuse it and change nothing\n"
        "  error: spec.config.parallelism: is 0; use 1 or more [OutOfRange]\n",
    )
    upgrade = schedop("diff", "old.yaml", "--kubernetes-version=1.33", "--to-kubernetes-version=1.34")
    assert "+ test plugin DynamicResources: preEnqueue, preFilter" in upgrade.out


def test_the_schema_accepts_the_examples_and_catches_a_typo_in_args():
    schema = json.loads(schedop("schema").out)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    assert all(validator.is_valid(load(file.read_text())) for file in EXAMPLES)
    assert not validator.is_valid(load(BIN_PACKING.replace("scoringStrategy", "scoringStratgy")))


def test_validate_imports_no_cluster_library():
    program = "import sys; from schedop.cli.main import main; main(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, "validate", EXAMPLES[0]], text=True).split()
    assert "pydantic" in modules
    assert not {"kopf", "kubernetes", "aiohttp"} & set(modules)


def test_run_and_status_name_a_missing_kubeconfig():
    for command in ("run", "status"):
        done = subprocess.run(
            [sys.executable, "-m", "schedop", command], env={"KUBECONFIG": "absent"}, capture_output=True, text=True
        )
        assert done.returncode == 2
        assert done.stderr.splitlines()[-1].startswith(
            "schedop: cannot load the cluster's credentials; check KUBECONFIG"
        )


@pytest.mark.parametrize("seconds", [9, 301])
def test_stuck_after_has_limits(seconds):
    assert schedop("run", f"--stuck-after={seconds}").err == "schedop: --stuck-after must be from 10 to 300\n"
