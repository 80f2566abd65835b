"""Runs docs/guides/tutorial.md, and compares what it prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from schedop.controlplane.binaries import download_environment
from schedop.sandbox.demo import run_demo
from tests.support.clusters import sandbox_cluster
from tests.support.harness import ROOT
from tests.support.routing import start_webhook

pytestmark = pytest.mark.full

TUTORIAL = (ROOT / "docs/guides/tutorial.md").read_text()
# These parts of the output differ from run to run.
VARYING = re.compile(r"worker-\d|(schedop-packer|api)-\w+-\w+|\d+s ago")


@pytest.fixture
def cluster():
    """Yield a cluster in the state that `make run` leaves."""
    with sandbox_cluster() as cluster:
        cluster.start_operator()
        cluster.sandbox.install_webhook("routing")
        start_webhook(cluster)
        run_demo(cluster.sandbox)
        yield cluster


def test_the_tutorial(cluster, tmp_path):
    for name, text in re.findall(r"Save this as `(.*?)`.*?```yaml\n(.*?)```", TUTORIAL, re.DOTALL):
        (tmp_path / name).write_text(text)
    path = os.pathsep.join(
        [str(cluster.sandbox.kubectl_path.parent), str(Path(sys.executable).parent), "/usr/bin:/bin"]
    )
    variables = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.sandbox.folder), "PATH": path}
    variables |= download_environment()

    sessions = "".join(re.findall(r"```console\n(.*?)```", TUTORIAL, re.DOTALL))
    steps = [step.partition("\n") for step in re.split(r"(?m)^\$ ", sessions)[1:]]
    assert len(steps) > 10
    for command, _, expected in steps:
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert VARYING.sub("", done.stdout + done.stderr) == VARYING.sub("", expected), command
