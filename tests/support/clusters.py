"""The two clusters that the suite runs on. They differ in how the operator is stopped and a Pod is frozen."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from schedop.api.names import OPERATOR_NAMESPACE
from schedop.controlplane import binaries
from schedop.sandbox.cluster import Sandbox
from tests.support.harness import LEAN_GO, ROOT, Cluster, eventually

KIND_NAME, KIND_IMAGE, NODE_IMAGE = "schedop-e2e", "schedop:e2e", "kindest/node:v1.34.0"
KIND_CONFIG = "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: control-plane}%s]}" % (
    ", {role: worker}" * 3
)


def schedop(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "schedop", *arguments], check=True, capture_output=True, text=True
    ).stdout


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def process_of(pod):
    return int(pod["status"]["containerStatuses"][0]["containerID"].removeprefix("sandbox://"))


def starts(log):
    """Count the starts of the operator that got as far as reconciling, in its text or JSON log."""
    return len(re.findall(r'(?m)(: watching$|"message": "watching")', log))


def assert_no_traceback(log):
    assert "Traceback" not in log, log[log.find("Traceback") :][:5000]


class SandboxCluster(Cluster):
    def __init__(self, sandbox):
        super().__init__(sandbox.kubectl_path, sandbox.kubeconfig)
        self.sandbox = sandbox

    def start_operator(self, *flags, server=None):
        log = self.sandbox.log("operator")
        before = starts(log.read_text()) if log.exists() else 0
        self.sandbox.start_operator(*flags, server=server)
        self.sandbox.wait("the operator", lambda: starts(log.read_text()) > before)

    def stop_operator(self):
        self.sandbox.stop("operator", grace=10)

    def restart_api_server(self, *flags, until):
        """Restart the API server, and the operator too if the outage has cost the operator its Lease."""
        operator = self.sandbox.processes.pop("operator")
        self.sandbox.stop("kube-apiserver")
        self.sandbox.start_api_server(*flags)
        self.sandbox.processes["operator"] = operator

        def has_recovered():
            if self.sandbox.processes["operator"].poll() is not None:
                self.sandbox.start_operator()
            return until()

        eventually(has_recovered)

    def frozen(self, pod):
        return paused(process_of(pod))

    def peak_memory(self, program="operator"):
        """Return a program's peak memory in MiB."""
        status = Path(f"/proc/{self.sandbox.processes[program].pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    def crash(self, pod):
        with suppress(ProcessLookupError):
            os.kill(process_of(pod), signal.SIGKILL)

    def schedop(self, *arguments):
        command = [sys.executable, "-m", "schedop", *map(str, arguments)]
        return subprocess.run(
            command,
            env={"KUBECONFIG": str(self.kubeconfig), **binaries.download_environment()},
            capture_output=True,
            text=True,
        )

    def clean_up(self):
        super().clean_up()
        if (log := self.sandbox.log("operator")).exists():
            assert_no_traceback(log.read_text())


class KindCluster(Cluster):
    def start_operator(self):
        self.kubectl("scale", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--replicas=2")
        self.kubectl("rollout", "status", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--timeout=180s")
        eventually(lambda: starts(self.checked_log()))

    def stop_operator(self):
        try:
            self.checked_log()  # The log is deleted with the Pods.
        finally:
            self.kubectl("scale", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--replicas=0")
        eventually(lambda: not self.items("pods", "-n", OPERATOR_NAMESPACE))

    def checked_log(self):
        """Return the log of all replicas, including their runs before a restart, and fail if it has a traceback."""
        log = ""
        for pod in self.items("pods", "-n", OPERATOR_NAMESPACE):
            for run in ("--previous=true", "--previous=false"):
                log += self.attempt("logs", pod["metadata"]["name"], "-n", OPERATOR_NAMESPACE, run).stdout
        assert_no_traceback(log)
        return log

    def clean_up(self):
        super().clean_up()
        self.checked_log()

    @contextmanager
    def frozen(self, pod):
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        task = ["docker", "exec", pod["spec"]["nodeName"], "ctr", "--namespace=k8s.io", "task"]
        subprocess.run([*task, "pause", container], check=True)
        try:
            yield
        finally:
            subprocess.run([*task, "resume", container], check=False)  # The container may have been killed meanwhile.


@contextmanager
def sandbox_cluster(custom_binaries=None, *, is_lean=True, **options):
    """Start a sandbox. With `is_lean`, its Go programs use more memory and less CPU. A benchmark turns that off."""
    sandbox = Sandbox(custom_binaries, **options)
    sandbox.environment = LEAN_GO if is_lean else {}
    with sandbox:
        yield SandboxCluster(sandbox)


@contextmanager
def kind_cluster(folder, has_failed):
    kubeconfig = folder / "kubeconfig"
    ours = [f"--name={KIND_NAME}", f"--kubeconfig={kubeconfig}"]
    create = ["kind", "create", "cluster", *ours, f"--image={NODE_IMAGE}", "--config=-", "--wait=3m", "--retain"]
    has_passed = False
    try:
        subprocess.run(create, input=KIND_CONFIG, text=True, check=True)
        subprocess.run(["docker", "build", "--tag", KIND_IMAGE, ROOT], check=True)
        subprocess.run(["kind", "load", "docker-image", KIND_IMAGE, f"--name={KIND_NAME}"], check=True)
        cluster = KindCluster(shutil.which("kubectl"), kubeconfig)
        cluster.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")
        cluster.kubectl("apply", "-f", "-", stdin=schedop("manifests", f"--image={KIND_IMAGE}"))
        yield cluster
        has_passed = not has_failed()
    finally:
        if not has_passed:
            subprocess.run(["kind", "export", "logs", ROOT / "kind-logs", f"--name={KIND_NAME}"], check=False)
        subprocess.run(["kind", "delete", "cluster", *ours], check=True)
