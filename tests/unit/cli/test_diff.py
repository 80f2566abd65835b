"""`schedop diff` as a reviewer reads it."""

import json

import pytest

from schedop.gojson.yaml_writer import to_yaml
from tests.support.harness import configured, profile, weighted
from tests.support.offline import schedop, table


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *arguments):
        for side, specs in (("old", old), ("new", new)):
            (tmp_path / side).mkdir()
            for name, spec in specs.items():
                text = spec if isinstance(spec, str) else to_yaml(profile(name, spec))
                (tmp_path / side / f"{name}.yaml").write_text(text)
        return schedop("diff", tmp_path / "old", tmp_path / "new", "--kubernetes-version=1.34", *arguments)

    return run


def without(plugin):
    return configured(profiles=[{"plugins": {"multiPoint": {"disabled": [{"name": plugin}]}}}])


ONE_LINE = {
    "a weight": (weighted(2), weighted(5), "~ p plugin ImageLocality weight: 2 -> 5"),
    "a plugin goes": (configured(), without("ImageLocality"), "- p plugin ImageLocality: score (weight 1)"),
    "a plugin comes": (without("ImageLocality"), configured(), "+ p plugin ImageLocality: score (weight 1)"),
    "an ignored warning": ({}, {"ignoreWarnings": ["SpreadingOff"]}, "+ ignoreWarnings: SpreadingOff"),
}


@pytest.mark.parametrize(("old", "new", "line"), **table(ONE_LINE))
def test_one_change_is_one_line(diff, old, new, line):
    assert diff({"p": old}, {"p": new}).out.splitlines()[1:] == [f"  {line}"]


def test_a_new_scheduler_name_is_a_rename_after_its_warning(diff):
    _, warning, change = diff(
        {"p": configured()}, {"p": configured(profiles=[{"schedulerName": "q"}])}
    ).out.splitlines()
    assert warning.endswith("[DropsSchedulerName]")
    assert change == "  ~ scheduler name: p -> q"


def test_a_warning_that_the_change_itself_ignores_is_shown(diff):
    hiding = without("TaintToleration") | {"ignoreWarnings": ["SafetyFilterOff"]}
    assert "(now ignored) [SafetyFilterOff]" in diff({"p": configured()}, {"p": hiding}).out.splitlines()[1]


def test_a_folder_puts_first_what_needs_a_look(diff):
    old = {"a": {}, "b": weighted(2), "c": weighted(7), "d": weighted(8), "e": {}}
    new = {"a": {}, "b": weighted(3), "c2": weighted(7), "e": configured(parallelism=0), "f": weighted(9)}
    result = diff(old, new, "-o=json")
    found = [(r["name"], r["outcome"], [p["code"] for p in r["problems"]]) for r in json.loads(result.out)["results"]]
    assert result.code == 2
    assert found == [
        ("e", "invalid", ["OutOfRange"]),
        ("c", "renamed", ["DropsSchedulerName"]),
        ("d", "deleted", ["DropsSchedulerName"]),
        ("b", "changed", []),
        ("f", "created", []),
        ("a", "unchanged", []),
    ]


def test_an_unreadable_file_hides_no_other_and_is_no_deletion(diff):
    result = diff({"a": {}, "b": weighted(2)}, {"a": "a: [", "b": weighted(3)})
    assert result.code == 2
    assert "2 -> 3" in result.out
    assert "deleted" not in result.out


def test_markdown_keeps_a_users_text_as_text(diff):
    noted = {"workload": {"podTemplate": {"metadata": {"annotations": {"note": "```\n# @all"}}}}}
    lines = diff({"p": {}, "q": {}}, {"p": noted, "q": {}}, "-o=markdown").out.splitlines()
    assert lines[4] == "````diff"
    assert lines[6] == "````"
    assert lines[-1] == "No effective difference: `q`."
    assert "@all" in lines[5]


def test_an_upgrade_starts_from_the_minor_before(tmp_path):
    (tmp_path / "p.yaml").write_text(to_yaml(profile("p", {})))
    assert "comparing from Kubernetes 1.33" in schedop("diff", tmp_path, "--to-kubernetes-version=1.34").err


def test_explain_can_show_only_what_was_set(tmp_path):
    (tmp_path / "p.yaml").write_text(to_yaml(profile("p", weighted(4))))
    lines = schedop("explain", "--mine", tmp_path).out.splitlines()
    assert [" ".join(line.split()) for line in lines[1:]] == ["score", "ImageLocality (weight 4) yours"]
    assert next(line for line in schedop("explain", tmp_path).out.splitlines() if "schedop-p" in line).endswith(
        "operator"
    )
