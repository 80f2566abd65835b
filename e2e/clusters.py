"""The two clusters that the suite runs on. They differ in how the operator is stopped and a Pod is frozen."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

from e2e.harness import ROOT, Cluster, eventually
from schedop.api.names import OPERATOR_NAMESPACE
from schedop.sandbox.cluster import Sandbox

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
        os.kill(pid, signal.SIGCONT)


class SandboxCluster(Cluster):
    def __init__(self, sandbox):
        super().__init__(sandbox.kubectl_path, sandbox.kubeconfig)
        self.sandbox = sandbox

    def start_operator(self, *flags, server=None):
        log = self.sandbox.log("operator")
        before = log.read_text().count("watching") if log.exists() else 0
        self.sandbox.start_operator(*flags, server=server)
        self.sandbox.wait("the operator", lambda: log.read_text().count("watching") > before)

    def stop_operator(self):
        self.sandbox.stop("operator", grace=10)

    def frozen(self, pod):
        return paused(int(pod["status"]["containerStatuses"][0]["containerID"].removeprefix("sandbox://")))

    def clean_up(self):
        log = self.sandbox.log("operator").read_text()
        super().clean_up()
        assert "Traceback" not in log, log[log.find("Traceback") :][:5000]


class KindCluster(Cluster):
    def start_operator(self):
        self.kubectl("scale", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--replicas=1")
        self.kubectl("rollout", "status", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--timeout=180s")
        eventually(lambda: "watching" in self.kubectl("logs", "deployment/schedop", "-n", OPERATOR_NAMESPACE))

    def stop_operator(self):
        self.kubectl("scale", "deployment/schedop", "-n", OPERATOR_NAMESPACE, "--replicas=0")
        eventually(lambda: not self.items("pods", "-n", OPERATOR_NAMESPACE))

    @contextmanager
    def frozen(self, pod):
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        task = ["docker", "exec", pod["spec"]["nodeName"], "ctr", "--namespace=k8s.io", "task"]
        subprocess.run([*task, "pause", container], check=True)
        try:
            yield
        finally:
            subprocess.run([*task, "resume", container], check=True)


@contextmanager
def sandbox_cluster(lent=None, **options):
    with Sandbox(lent, **options) as sandbox:
        yield SandboxCluster(sandbox)


@contextmanager
def kind_cluster(folder):
    kubeconfig = folder / "kubeconfig"
    ours = [f"--name={KIND_NAME}", f"--kubeconfig={kubeconfig}"]
    create = ["kind", "create", "cluster", *ours, f"--image={NODE_IMAGE}", "--config=-", "--wait=3m"]
    subprocess.run(create, input=KIND_CONFIG, text=True, check=True)
    try:
        subprocess.run(["docker", "build", "--tag", KIND_IMAGE, ROOT], check=True)
        subprocess.run(["kind", "load", "docker-image", KIND_IMAGE, f"--name={KIND_NAME}"], check=True)
        cluster = KindCluster(shutil.which("kubectl"), kubeconfig)
        cluster.kubectl("apply", "-k", str(ROOT / "manifests"))
        cluster.kubectl("set", "image", "deployment/schedop", "-n", OPERATOR_NAMESPACE, f"operator={KIND_IMAGE}")
        cluster.stop_operator()
        yield cluster
    finally:
        subprocess.run(["kind", "delete", "cluster", *ours], check=True)
