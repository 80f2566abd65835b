"""A control plane with schedop installed, the usual controllers, the default scheduler and three nodes."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from schedop.api import names
from schedop.controlplane import binaries, credentials, processes
from schedop.controlplane.plane import ControlPlane
from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml_stream
from schedop.install.bundle import bundle

# No node lifecycle, since no kubelet sends heartbeats, and no endpoints, since Pods have no addresses.
_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,cronjob,garbagecollector,disruption,namespace,serviceaccount,resourcequota,"
    "clusterrole-aggregation,persistentvolume-binder,pvc-protection,pv-protection"
)
_POD_KINDS = ("Deployment", "PodDisruptionBudget")


def _on_loopback(objects: list[Object], port: int) -> list[Object]:
    """Return the objects beyond the operator's own, without Pods. Each Service leads to a port on loopback."""
    usual = bundle(with_guard=False)
    added = [found for found in objects if found not in usual and found["kind"] not in _POD_KINDS]
    for found in added:
        if found["kind"] == "Service":
            found["spec"] = {"type": "ExternalName", "externalName": "127.0.0.1"}
        for hook in found.get("webhooks", ()):
            hook["clientConfig"]["service"]["port"] = port
    return added


class Sandbox(ControlPlane):
    def __init__(
        self,
        custom_binaries: Mapping[str, Path] | None = None,
        minor: int = binaries.NEWEST,
        *,
        with_nodes: bool = True,
        installed: bool = True,
    ) -> None:
        super().__init__(minor)
        self._custom_binaries, self._with_nodes, self._installed = custom_binaries or {}, with_nodes, installed
        self.webhook_port, self.guard_port = processes.free_port(), processes.free_port()

    def __exit__(self, *_: object) -> None:
        if "nodes" in self.processes:
            self.stop("nodes", grace=5)  # The agent waits for its own children.
        super().__exit__()

    def _start(self) -> None:
        super()._start()
        if self._installed:
            # Before the controller manager starts, whose garbage collector finds a new CRD only every 30 seconds.
            self.kubectl("apply", "-f", "-", stdin=to_yaml_stream(bundle(with_guard=False)))
            self.kubectl("wait", "--for=condition=Established", f"crd/{names.PLURAL}.{names.GROUP}")
        self.start_component("kube-controller-manager", f"--controllers={_CONTROLLERS}")
        if self._with_nodes:
            self.start_component("kube-scheduler")
            custom_binaries = json.dumps({image: str(path) for image, path in self._custom_binaries.items()})
            agent = [sys.executable, "-m", "schedop.sandbox.kubelet.agent", custom_binaries]
            self.start("nodes", agent, {"KUBECONFIG": str(self.kubeconfig), **binaries.download_environment()})
            self.wait("the nodes", lambda: self.has("/api/v1/nodes/worker-3"))
        self.wait("the controllers", lambda: self.has("/api/v1/namespaces/default/serviceaccounts/default"))

    def operator_token(self, account: str = names.OPERATOR_NAME) -> str:
        return self.kubectl("create", "token", account, "-n", names.OPERATOR_NAMESPACE, "--duration=8760h").strip()

    def start_operator(self, *flags: str, server: str | None = None) -> None:
        self._start_as(names.OPERATOR_NAME, "operator", ["run", "--identity=sandbox", *flags], server)

    def webhook_objects(self, *components: str) -> list[Object]:
        """Return the objects that these components add."""
        return _on_loopback(bundle(components=components, minor=self.minor, with_guard=False), self.webhook_port)

    def guard_objects(self) -> list[Object]:
        return _on_loopback(bundle(minor=self.minor), self.guard_port)

    def install_guard(self) -> None:
        self.kubectl("apply", "-f", "-", stdin=to_yaml_stream(self.guard_objects()))

    def start_guard(self, *flags: str) -> None:
        self._start_as(names.GUARD_NAME, "guard", ["guard", f"--listen-tls=127.0.0.1:{self.guard_port}", *flags])

    def install_webhook(self, *components: str) -> None:
        self.kubectl("apply", "-f", "-", stdin=to_yaml_stream(self.webhook_objects(*components)))

    def start_webhook(self, *flags: str, name: str = "webhook") -> None:
        self._start_as(names.WEBHOOK_NAME, name, ["webhook", f"--listen-tls=127.0.0.1:{self.webhook_port}", *flags])

    def _start_as(self, account: str, name: str, arguments: list[str], server: str | None = None) -> None:
        """Start a schedop process with a ServiceAccount from the manifests, and so with exactly the shipped rights."""
        file = self.folder / f"{name}.kubeconfig"
        credentials.write_kubeconfig(file, server or self.server, self.certificate, self.operator_token(account))
        self.start(name, [sys.executable, "-m", "schedop", *arguments], {"KUBECONFIG": str(file)})
