"""The operator and the webhook, built as the Dockerfile says and started as their Deployments say."""

import http.client
import json
import re
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from schedop.api.names import OPERATOR_NAMESPACE
from schedop.controlplane.binaries import server
from schedop.controlplane.processes import own_loopback_address
from schedop.gojson.yaml_writer import to_yaml_stream
from schedop.install.bundle import webhook_topics
from tests.shipped import image
from tests.support.clusters import sandbox_cluster
from tests.support.harness import PATIENCE, ROOT, condition, eventually, only_on, pod, steadily, weighted

pytestmark = pytest.mark.full

RELAY = str(Path(__file__).with_name("relay.py"))
ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
API_PORT = "6443"


class Replica:
    """One of the Deployment's Pods, with a network, a root and a user of its own."""

    def __init__(self, cluster, built, pod):
        self.cluster, self.name = cluster, pod["metadata"]["name"]
        self.address = own_loopback_address()
        [self.container] = pod["spec"]["containers"]
        self.folder = cluster.sandbox.folder / self.name
        assert self.container["securityContext"]["readOnlyRootFilesystem"]
        assert "command" not in self.container
        user, group = built.user.split(":")
        security = pod["spec"]["securityContext"]
        jail = [image.bubblewrap(), "--unshare-user", "--unshare-uts", "--die-with-parent", "--hostname", self.name]
        jail += ["--uid", str(security.get("runAsUser", user)), "--gid", str(security.get("runAsGroup", group))]
        jail += [*built.mounts("--ro-bind"), "--ro-bind", self._account_files(pod), ACCOUNT_FOLDER]
        jail += self._scratch_folders(pod)
        jail += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", built.folder, "--clearenv"]
        variables = self._variables()
        for name, value in variables.items():
            jail += ["--setenv", name, value]
        arguments = [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], arg) for arg in self.container["args"]]

        network = [image.bubblewrap(), "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
        relay = [sys.executable, RELAY, self.folder]
        ports = [str(port["containerPort"]) for port in self.container["ports"]]
        cluster.sandbox.start(f"{self.name}-relay", [*relay, cluster.sandbox.server.rpartition(":")[2]])
        eventually((self.folder / "api").exists)
        inner = [*relay, API_PORT, self.address, ",".join(ports), *jail, *built.entrypoint, *arguments]
        cluster.sandbox.start(self.name, [*network, *inner])
        cluster.sandbox.start(
            f"{self.name}-ip", [*relay[:2], "service", self.folder / ports[-1], self.address, ports[-1]]
        )

    def _scratch_folders(self, pod):
        empty = {volume["name"] for volume in pod["spec"]["volumes"] if "emptyDir" in volume}
        mounts = [mount for mount in self.container["volumeMounts"] if mount["mountPath"] != ACCOUNT_FOLDER]
        assert {mount["name"] for mount in mounts} == empty
        return [word for mount in mounts for word in ("--tmpfs", mount["mountPath"])]

    def _account_files(self, pod):
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={self.name}", "-n", OPERATOR_NAMESPACE]
        files = self.folder / "account"
        files.mkdir(parents=True)
        (files / "token").write_text(self.cluster.kubectl("create", "token", pod["spec"]["serviceAccountName"], *bound))
        (files / "ca.crt").write_bytes(self.cluster.sandbox.certificate.read_bytes())
        (files / "namespace").write_text(OPERATOR_NAMESPACE)
        return files

    def _variables(self):
        variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": API_PORT}
        for variable in self.container.get("env", []):
            fields = {"metadata.name": self.name, "status.podIP": self.address}
            variables[variable["name"]] = (
                variable.get("value") or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        return variables

    def passes_probes(self):
        self.cluster.sandbox.check()
        return all(self._status_of(self.container[probe]) == 200 for probe in ("readinessProbe", "livenessProbe"))

    def _status_of(self, probe):
        assert probe["httpGet"]["port"] == self.container["ports"][0]["name"]
        connection = http.client.HTTPConnection("pod")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            try:
                connection.sock.settimeout(probe["timeoutSeconds"])
                connection.sock.connect(str(self.folder / str(self.container["ports"][0]["containerPort"])))
                connection.request("GET", probe["httpGet"]["path"])
                return connection.getresponse().status
            except OSError:
                return None

    def warnings(self):
        """Return the messages above the level INFO, apart from the timeouts that a busy machine can cause."""
        records = [json.loads(line) for line in self.cluster.sandbox.log(self.name).read_text().splitlines()]
        assert records
        messages = [record["message"] for record in records if record["level"] != "INFO"]
        return [message for message in messages if not message.endswith("timed out")]


def test_the_image_starts_where_python_lies_under_opt(built, monkeypatch, tmp_path):
    """GitHub's runners keep Python in /opt/hostedtoolcache."""
    python = "/opt/hostedtoolcache/python"
    monkeypatch.setattr(image, "_SYSTEM", [*image._SYSTEM, python])
    (tmp_path / "opt").mkdir()
    runner = [image.bubblewrap(), "--unshare-user", "--dev-bind", "/", "/", "--tmpfs", "/opt"]
    runner += ["--ro-bind", sys.base_prefix, python, "--ro-bind-try", sys.base_prefix, sys.base_prefix]
    container = [image.bubblewrap(), "--unshare-user", *image.Stage(tmp_path).mounts("--ro-bind"), "/bin/true"]
    done = subprocess.run([*runner, *container], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_image_holds_its_bytecode_and_no_rattler(built):
    packages = next(built.path("/opt/schedop").glob("lib/*/site-packages"))
    assert list(packages.glob("schedop/cli/__pycache__/main.*.pyc"))
    assert list(packages.glob("kopf/__pycache__/__init__.*.pyc"))
    assert not (packages / "rattler").exists()


def test_any_user_can_read_the_image(built):
    """The modes are checked directly, because bubblewrap maps an unknown user onto the owner of the files."""
    files = [path for path in built.path("/opt").rglob("*") if not path.is_symlink()]
    assert len(files) > 100
    assert [path for path in files if not path.stat().st_mode & stat.S_IROTH] == []


def test_two_replicas_pass_their_probes_and_the_example_places_pods(built):
    with sandbox_cluster() as cluster:

        def holder():
            return cluster.get("lease", "schedop", "-n", OPERATOR_NAMESPACE)["spec"]["holderIdentity"]

        pods = eventually(lambda: len(found := cluster.items("pods", "-n", OPERATOR_NAMESPACE)) == 2 and found)
        replicas = {pod["metadata"]["name"]: Replica(cluster, built, pod) for pod in pods}
        eventually(lambda: all(replica.passes_probes() for replica in replicas.values()))
        steadily(lambda: all(replica.passes_probes() for replica in replicas.values()), 3)

        cluster.kubectl("apply", "-f", str(ROOT / "examples/bin-packing.yaml"))
        cluster.kubectl("wait", "--for=condition=Ready", "schedulerprofile/binpack", f"--timeout={PATIENCE}s")
        assert len(set(cluster.place("binpack", 6, cpu="300m"))) == 1
        assert all(replica.passes_probes() for replica in replicas.values())
        assert [warning for replica in replicas.values() for warning in replica.warnings()] == []

        cluster.sandbox.stop(replicas.pop(holder()).name)
        [standby] = replicas.values()
        cluster.kubectl("patch", "schedprof", "binpack", "--type=merge", "-p", '{"spec":{"config":{"parallelism":8}}}')
        cluster.wait("binpack")
        assert holder() == standby.name
        assert standby.passes_probes() is True
        assert cluster.place("binpack")

        routes_through_a_shipped_webhook(cluster, built)


def routes_through_a_shipped_webhook(cluster, built):
    def is_routed():
        cluster.sandbox.check()
        flags = ["--dry-run=server", "-o=jsonpath={.spec.schedulerName}"]
        return cluster.send("create", pod("default-scheduler"), flags=flags) == "binpack"

    cluster.sandbox.install_webhook("routing")
    [deployment] = [item for item in webhook_topics()["webhook"] if item["kind"] == "Deployment"]
    cluster.kubectl("apply", "-f", "-", stdin=to_yaml_stream([deployment]))
    selector = "app.kubernetes.io/name=schedop-webhook"
    [first, *_] = eventually(lambda: cluster.items("pods", "-n", OPERATOR_NAMESPACE, "-l", selector))
    replica = Replica(cluster, built, first)
    tls_socket, port = replica.folder / "10250", str(cluster.sandbox.webhook_port)
    cluster.sandbox.start("service", [sys.executable, RELAY, "service", tls_socket, "127.0.0.1", port])
    cluster.kubectl("patch", "schedprof", "binpack", "--type=merge", "-p", '{"spec":{"route":{}}}')
    eventually(is_routed)
    assert replica.warnings() == []


def test_a_trial_finds_the_proxy_by_its_in_cluster_config(built, tmp_path):
    """The sandbox itself gives each scheduler a kubeconfig, which a real Pod does not have."""
    binary, starter = server("kube-scheduler", 34), tmp_path / "kube-scheduler"
    # The sandbox's user namespace allows no nested namespace. So the trial only saves its arguments for the test.
    leave_arguments = f'echo "$@" > {tmp_path}/$$ && mv {tmp_path}/$$ {tmp_path}/$$.arguments && exec /bin/sleep 600'
    starter.write_text(f'#!/bin/sh\ncase "$*" in *-trial-*) {leave_arguments};; *) exec {binary} "$@";; esac\n')
    starter.chmod(0o755)

    def start_trials():
        for file in tmp_path.glob("*.arguments"):
            command = [sys.executable, Path(__file__).with_name("in_cluster.py"), image.bubblewrap(), binary]
            cluster.sandbox.start(f"trial-{file.stem}", [*command, *file.read_text().split()])
            file.unlink()

    with sandbox_cluster({"registry.k8s.io/kube-scheduler": starter}) as cluster:
        cluster.start_operator()
        cluster.settle("inside", weighted(2))
        cluster.place("inside", nodeSelector={"kubernetes.io/hostname": "worker-1"})
        with cluster.repeating(start_trials, 0.1):
            failed = cluster.settle("inside", only_on("kubernetes.io/hostname", "worker-2"), "ProofFailed")
        assert "could not re-create the Pod default/" in condition(failed, "Ready")["message"]
