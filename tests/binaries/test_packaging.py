"""What is shipped: generated files, the kustomize base, the chart, the alert rules and the workflow."""

import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from schedop.controlplane import binaries
from schedop.gojson.yaml_reader import read_documents
from schedop.install.bundle import COMPONENTS
from tests.support.offline import ROOT, load, schedop
from tools import release
from tools.chart import BY_HAND
from tools.generate import generated_files


def run(*command, cwd=ROOT):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def objects(text):
    return sorted(
        (document.value for document in read_documents(text.encode())),
        key=lambda item: json.dumps(item, sort_keys=True),
    )


def test_no_generated_file_is_stale_or_left_over():
    files = generated_files()
    assert [path for path, text in files.items() if (ROOT / path).read_text() != text] == [], "run `make generate`"
    shipped = {
        str(file.relative_to(ROOT))
        for folder in ("crds", "manifests", "charts")
        for file in (ROOT / folder).rglob("*")
        if file.is_file()
    }
    assert shipped <= files.keys() | {f"charts/schedop/{path}" for path in BY_HAND}


@pytest.mark.parametrize("components", [[], ["admission"], list(COMPONENTS)], ids=["base", "one", "all components"])
def test_the_command_kustomize_and_helm_give_the_same_objects(components, tmp_path):
    image = "mine.example/schedop:1"
    printed = objects(schedop("manifests", f"--image={image}", *(f"--with={name}" for name in components)).out)

    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    overlay = {
        "resources": ["manifests"],
        "components": [f"manifests/components/{name}" for name in components],
        "images": [{"name": "registry.invalid/schedop", "newName": "mine.example/schedop", "newTag": "1"}],
    }
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    assert objects(run(binaries.kubectl(), "kustomize", tmp_path)) == printed

    helm = binaries.program("kubernetes-helm", "3.19.0", "helm")
    values = [
        "--set=image.repository=mine.example/schedop,image.tag=1",
        *(f"--set=with.{name}=true" for name in components),
    ]
    assert objects(run(helm, "template", "charts/schedop", *values)) == printed
    run(helm, "lint", "--strict", "charts/schedop", *values)


def test_all_three_tools_can_leave_out_the_policy_that_kubernetes_1_29_lacks(tmp_path):
    printed = objects(schedop("manifests", "--with=routing", "--kubernetes-version=1.29").out)
    assert "ValidatingAdmissionPolicy" not in json.dumps(printed)

    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    components = [f"manifests/components/{name}" for name in ("routing", "kubernetes-1.29")]
    (tmp_path / "kustomization.yaml").write_text(json.dumps({"resources": ["manifests"], "components": components}))
    assert objects(run(binaries.kubectl(), "kustomize", tmp_path)) == printed

    helm = binaries.program("kubernetes-helm", "3.19.0", "helm")
    assert (
        objects(run(helm, "template", "charts/schedop", "--set=with.routing=true", "--kube-version=1.29.0")) == printed
    )


def test_what_the_schedulers_need_is_kept_by_all_three_tools():
    keep = {"argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune", "helm.sh/resource-policy"}
    everything = objects(schedop("manifests", "--with=kai", "--with=scheduler-plugins").out)
    needed = [
        item
        for item in everything
        if item["kind"] in ("CustomResourceDefinition", "PriorityClass")
        or "schedop-schedulers"
        in (item["metadata"]["name"], *(subject["namespace"] for subject in item.get("subjects", [])))
        or (item["kind"], item["metadata"].get("namespace")) == ("ServiceAccount", "schedop-schedulers")
    ]
    roles = {item["roleRef"]["name"] for item in needed if "roleRef" in item}
    needed += [item for item in everything if "rules" in item and item["metadata"]["name"] in roles]
    assert len(needed) > 15
    assert all(keep <= item["metadata"].get("annotations", {}).keys() for item in needed)


def test_nothing_is_installed_that_openshift_or_autopilot_refuses():
    everything = schedop("manifests", *(f"--with={name}" for name in COMPONENTS)).out
    assert "runAsUser" not in everything
    assert "kube-system" not in everything


def test_the_version_is_the_same_everywhere():
    chart = load((ROOT / "charts/schedop/Chart.yaml").read_text())
    assert schedop("--version")[:2] == (0, f"schedop {metadata.version('schedop')}\n")
    assert chart["version"] == chart["appVersion"] == metadata.version("schedop")


def test_the_changelog_has_this_version_and_the_manual_names_no_other():
    version = metadata.version("schedop")
    assert "### To upgrade" in release.notes(version)
    manual = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    assert set(re.findall(r"schedop:(\d[\d.]*)", manual)) == {version}


@pytest.mark.full
def test_a_release_has_a_wheel_a_manifest_and_a_chart_that_name_its_image(tmp_path):
    version, command = metadata.version("schedop"), [sys.executable, "-m", "tools.release"]
    refused = subprocess.run([*command, "v0.0.1", "ghcr.io/o/r", tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert refused.stderr == f"The tag is v0.0.1, but the project's version is {version}.\n"

    run(*command, f"v{version}", "ghcr.io/o/r", tmp_path)
    assert (tmp_path / f"schedop-{version}-py3-none-any.whl").exists()
    assert (tmp_path / "notes.md").read_text().startswith("### Changed")
    manifest = (tmp_path / "install.yaml").read_text()
    assert set(re.findall(r"image: (\S+:\S+)", manifest)) == {f"ghcr.io/o/r:{version}"}
    helm = binaries.program("kubernetes-helm", "3.19.0", "helm")
    assert objects(run(helm, "template", tmp_path / f"schedop-{version}.tgz")) == objects(manifest)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["wh"], ["why", "what-if", ":4"]),
        (["validate", "--str"], ["--strict", ":4"]),
        (["validate", "-o", "j"], ["json", ":4"]),
        (["validate", ""], [":0"]),
    ],
)
def test_kubectl_completes_the_plugins_arguments(monkeypatch, words, offered):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    assert run(binaries.kubectl(), "__complete", "schedop", *words).split() == offered


@pytest.mark.parametrize("workflow", ["test", "release"])
def test_the_workflows_pass_actionlint(workflow):
    assert run(binaries.program("actionlint", "1.7.12", "actionlint"), f".github/workflows/{workflow}.yaml") == ""


def test_the_pre_commit_hook_runs():
    [hook] = load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert re.search(hook["files"], "profiles/binpack.yaml")
    assert (
        schedop(*hook["entry"].split()[1:], ROOT / "examples/bin-packing.yaml", ROOT / "manifests/operator.yaml").code
        == 0
    )


def test_all_three_tools_can_leave_out_the_guard(tmp_path):
    printed = objects(schedop("manifests", "--no-guard").out)
    assert "schedop-guard" not in [found["metadata"]["name"] for found in printed]

    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    overlay = {"resources": ["manifests"], "components": ["manifests/components/no-guard"]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    assert objects(run(binaries.kubectl(), "kustomize", tmp_path)) == printed

    helm = binaries.program("kubernetes-helm", "3.19.0", "helm")
    assert objects(run(helm, "template", "charts/schedop", "--set=guard.enabled=false")) == printed
