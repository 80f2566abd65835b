"""A wheel and the image can each simulate a cluster whose scheduler comes from a mirror."""

import json
import os
import subprocess
import sys

import pytest

from schedop.controlplane import binaries
from tests.shipped import image
from tests.support.generated import lone_pod, mixed_cluster
from tests.support.harness import ROOT
from tests.support.mirror import running_mirror

pytestmark = pytest.mark.full
VERSION = "v1.36.2"


@pytest.fixture(scope="module")
def mirror():
    """Serve a mirror on which 1.34 stands in for 1.36, because conda-forge has no 1.36."""
    with running_mirror() as server:
        server.publish(VERSION, binaries.server("kube-scheduler").read_bytes(), platform=binaries.this_platform())
        yield server


@pytest.fixture(scope="module")
def snapshot():
    items = [*mixed_cluster(deployments=6), lone_pod("new")]
    about = {"format": 1, "kubernetesVersion": VERSION, "kinds": ["Node", "Pod", "ReplicaSet"]}
    return json.dumps({"apiVersion": "v1", "kind": "List", "schedop": about, "items": items})


def printed(command, stdin="", **variables):
    done = subprocess.run(command, input=stdin, env=variables or None, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr + done.stdout


def test_a_wheel_downloads_the_clusters_own_release_as_a_kubectl_plugin(mirror, snapshot, tmp_path):
    uv, environment = ROOT / ".tools/bin/uv", tmp_path / "environment"
    printed([uv, "build", "--wheel", "--out-dir", tmp_path, ROOT])
    printed([uv, "venv", "--python", sys.executable, environment])
    printed([uv, "pip", "install", "--python", environment, *tmp_path.glob("*.whl")])

    command = [binaries.kubectl(), "schedop", "why", "new", "--snapshot", "-"]
    variables = {"PATH": str(environment / "bin"), "HOME": str(tmp_path), "KUBECONFIG": os.devnull}
    answer = printed(command, snapshot, SCHEDOP_DOWNLOAD_URL=mirror.url, **variables)
    assert f"served as {VERSION}" in " ".join(answer.split()), answer
    assert "fits 15 of 18 nodes" in answer, answer
    assert list(tmp_path.glob(".cache/schedop/official-*/1.36.2/kube-scheduler"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["why", "new"], "fits 15 of 18 nodes"), (["tune", "--runs=2"], "kind: SchedulerProfile")],
    ids=["why", "tune"],
)
def test_the_image_simulates_as_its_own_user(built, mirror, snapshot, arguments, words):
    """As with `docker run -i`: the user has no home, and may write only to /tmp."""
    user, group = built.user.split(":")
    jail = [image.bubblewrap(), "--unshare-user", "--die-with-parent", "--uid", user, "--gid", group]
    jail += [*built.mounts("--ro-bind"), "--ro-bind", "/proc", "/proc", "--tmpfs", "/tmp", "--remount-ro", "/"]
    command = [*jail, "--chdir", built.folder, *built.entrypoint, *arguments, "--snapshot", "-"]
    answer = printed(command, snapshot, HOME="/", SCHEDOP_DOWNLOAD_URL=mirror.url)
    assert f"served as {VERSION}" in " ".join(answer.split()), answer
    assert words in answer, answer
