"""The program as a user gets it, and the sandbox's own promises."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.harness import ROOT, eventually, weighted

pytestmark = pytest.mark.full

UV = shutil.which("uv", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", ".hypothesis", "__pycache__", "dist")


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def environment(scratch):
    """Return an environment whose kubeconfig blocks any process that opens it, and whose TMPDIR is the test's."""
    os.mkfifo(scratch / "users-kubeconfig")
    (scratch / "tmp").mkdir()
    return os.environ | {"TMPDIR": str(scratch / "tmp"), "KUBECONFIG": str(scratch / "users-kubeconfig")}


def left_behind(scratch):
    return [
        process.name()
        for process in psutil.process_iter(["cwd"])
        if str(scratch / "tmp") in (process.info["cwd"] or "")
    ]


def assert_example_ran(output):
    assert re.search(r"binpack +kube-scheduler +v1\.34\.3 +True", output)
    assert re.search(r"binpack +worker-\d: 6\n", output)
    assert re.search(r"default-scheduler +worker-1: \d, worker-2", output)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_sandbox_and_the_operator(source, scratch, own_cluster):
    def run(*command, **options):
        return subprocess.run(
            command, cwd=scratch, check=True, stdout=subprocess.PIPE, text=True, timeout=400, **options
        ).stdout

    shutil.copytree(ROOT, scratch / "copy", ignore=LEFT_OUT)
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir=dist", "copy")
        wanted = next((scratch / "dist").glob("*.whl"))
    else:
        git = [
            "git",
            "-C",
            "copy",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        for arguments in (["init"], ["add", "."], ["commit", "--message=all"]):
            run(*git, *arguments)
        wanted = f"git+file://{scratch}/copy"
    run(
        UV,
        "export",
        "--project=copy",
        "--frozen",
        "--no-dev",
        "--no-emit-project",
        "--no-hashes",
        "--output-file=locked.txt",
    )
    run(UV, "venv", f"--python={sys.executable}", "venv")
    run(UV, "pip", "install", "--python=venv", "--constraint=locked.txt", wanted)
    shutil.rmtree(scratch / "copy")
    schedop = scratch / "venv/bin/schedop"

    assert_example_ran(run(schedop, "sandbox", "--once", env=environment(scratch)))
    assert left_behind(scratch) == []
    assert list((scratch / "tmp").iterdir()) == []
    assert "kind: CustomResourceDefinition" in run(schedop, "manifests")

    own_cluster.sandbox.start("installed", [schedop, "run"], {"KUBECONFIG": str(own_cluster.kubeconfig)})
    own_cluster.settle(source, weighted(2))
    own_cluster.sandbox.stop("installed", grace=10)


@contextlib.contextmanager
def started(command, scratch):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=ROOT, env=environment(scratch), **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_the_readmes_first_screen(scratch):
    """`make test` runs this test, so the test checks only that command's recipe."""
    commands = re.findall(r"(?m)^(make [a-z]+) +#", (ROOT / "README.md").read_text())
    assert commands == ["make run", "make test"]
    assert "pytest" in subprocess.check_output(["make", "--dry-run", "test"], cwd=ROOT, text=True)

    with started(commands[0].split(), scratch) as process:
        output = ""
        while "Ctrl-C" not in output:
            output += (line := process.stdout.readline())
            assert line, output
        assert_example_ran(output)
        exports = "".join(re.findall(r"  export .*\n", output))
        assert "binpack" in subprocess.check_output(
            ["sh", "-c", f"{exports}kubectl get schedprof --cache-dir={scratch}/cache"], text=True
        )

        os.killpg(process.pid, signal.SIGINT)
        assert "Stopping" in process.stdout.read()
    assert left_behind(scratch) == []
    assert list((scratch / "tmp").iterdir()) == []


@pytest.mark.parametrize("victim", ["etcd", "the sandbox"])
def test_a_failed_start_leaves_no_process(scratch, victim):
    with started([sys.executable, "-m", "schedop", "sandbox"], scratch) as process:
        eventually(lambda: "kube-apiserver" in left_behind(scratch))
        [etcd] = [child for child in psutil.Process(process.pid).children() if child.name() == "etcd"]
        (etcd if victim == "etcd" else process).kill()
        output = process.stdout.read()
    eventually(lambda: not left_behind(scratch), seconds=10)
    if victim == "etcd":
        assert "schedop: etcd exited with code -9" in output
        assert "Traceback" not in output
