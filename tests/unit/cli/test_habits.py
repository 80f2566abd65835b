"""What a user of kubectl expects of the command line."""

import json
import shlex
import subprocess

import pytest

from schedop import __version__
from schedop.cli.commands import COMMANDS, build_parser
from tests.support.harness import ROOT
from tests.support.offline import load, schedop

EXAMPLE = ROOT / "examples/bin-packing.yaml"
PROFILE = "{apiVersion: schedop.io/v1alpha1, kind: SchedulerProfile, metadata: {name: p}, spec: %s}"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_an_example_that_parses(name):
    example = COMMANDS[name].example
    assert f"\n  {name} " in schedop("--help").out
    assert f"schedop {name} {example}" in schedop(name, "--help").out
    assert build_parser("schedop", [name]).parse_args([name, *shlex.split(example.partition(">")[0])]).command == name


def test_a_typo_gets_the_nearest_command_and_version_is_a_command():
    assert "did you mean status?" in schedop("staus").err
    assert schedop("version").out == schedop("--version").out == f"schedop {__version__}\n"


def test_the_bash_completion_offers_commands_and_options(tmp_path):
    (tmp_path / "script").write_text(schedop("completion", "bash").out)

    def offered(*words):
        call = (
            f"COMP_WORDS=(schedop {' '.join(words)}); COMP_CWORD={len(words)}; _shtab_schedop; echo ${{COMPREPLY[*]}}"
        )
        return subprocess.run(
            ["bash", "-c", f"source ./script; {call}"], cwd=tmp_path, capture_output=True, text=True
        ).stdout.split()

    assert offered("roll") == ["rollback"]
    assert offered("validate", "--str") == ["--strict"]
    assert all("rollback" in schedop("completion", shell).out for shell in ("zsh", "fish"))


@pytest.mark.parametrize("command", ["validate", "render", "explain"])
def test_f_is_the_same_as_a_file_by_position(command):
    assert schedop(command, "-f", EXAMPLE) == schedop(command, EXAMPLE)
    assert schedop(command, "-f", f"{EXAMPLE},{EXAMPLE}") == schedop(command, EXAMPLE, "-f", EXAMPLE)
    assert schedop(command).code == 2


@pytest.mark.parametrize(
    "arguments", [("validate", EXAMPLE), ("explain", EXAMPLE), ("diff", EXAMPLE, EXAMPLE), ("version",)]
)
def test_yaml_has_the_same_data_as_json(arguments):
    assert load(schedop(*arguments, "-o", "yaml").out) == json.loads(schedop(*arguments, "-o", "json").out)


def test_objects_in_json_are_a_list_and_components_may_be_one_word():
    listed = json.loads(schedop("manifests", "--with", "routing,admission", "-o", "json").out)
    assert sum(item["kind"].endswith("WebhookConfiguration") for item in listed["items"]) == 3
    assert "invalid choice: 'rooting'" in schedop("manifests", "--with", "admission,rooting").err


def test_validate_has_markdown_and_diff_has_annotations():
    assert "- :white_check_mark: `" in schedop("validate", EXAMPLE, "-o", "markdown").out
    assert schedop("diff", EXAMPLE, EXAMPLE, "-o", "github").out.startswith("::notice title=binpack::")


@pytest.mark.parametrize(
    "flags", ["--kubernetes-version 1.34 --kubernetes-version 1.29", "--kubernetes-version 1.34,1.29"]
)
def test_each_version_is_checked(tmp_path, flags):
    (tmp_path / "p.yaml").write_text(
        PROFILE % "{config: {profiles: [{plugins: {filter: {enabled: [{name: EBSLimits}]}}}]}}"
    )
    done = schedop("validate", tmp_path / "p.yaml", *flags.split())
    assert done.code == 1
    assert "is invalid for kube-scheduler v1.34" in done.out
    assert "is valid for kube-scheduler v1.29" in done.out


def test_another_repeated_flag_is_not_dropped_in_silence():
    twice = "--kubernetes-version", "1.33", "--kubernetes-version", "1.34"
    assert "--kubernetes-version was given more than once" in schedop("render", EXAMPLE, *twice).err


def test_an_overlay_gets_no_verdict_and_a_plain_kustomization_a_note(tmp_path):
    for name, text in {"base": "resources: [p.yaml]", "dev": "resources: [../base]\npatches: [{path: p.yaml}]"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "kustomization.yaml").write_text(text)
        (tmp_path / name / "p.yaml").write_text(PROFILE % f"{{config: {{parallelism: {len(name)}}}}}")
    base, dev, both = (
        schedop("validate", tmp_path / "base"),
        schedop("validate", tmp_path / "dev"),
        schedop("diff", tmp_path / "base", tmp_path / "dev"),
    )
    assert base.code == 0
    assert dev.code == 2
    assert dev.out == ""
    assert both.code == 2
    assert "parallelism" not in both.out
    assert all("kustomize build" in result.err for result in (base, dev, both))
