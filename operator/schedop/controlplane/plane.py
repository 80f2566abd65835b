"""Real etcd and kube-apiserver, with nothing in them, and room for further programs beside them."""

import secrets
import shutil
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Self

from schedop.controlplane import binaries, credentials, processes
from schedop.problems.errors import ControlPlaneError


class ControlPlane:
    """Runs etcd and the API server in a private temporary folder. As a context manager, it leaves nothing behind."""

    # For every program that it starts.
    environment: Mapping[str, str] = {}

    def __init__(self, minor: int = binaries.NEWEST) -> None:
        self.minor = minor
        self.kubectl_path = binaries.kubectl()
        self._etcd = binaries.etcd()
        binaries.server("kube-apiserver", minor)
        self._token = secrets.token_urlsafe()
        self._port = processes.free_port()
        self.server = f"https://127.0.0.1:{self._port}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="schedop-sandbox-"))
        self.certificate, self.kubeconfig = self.folder / "server.crt", self.folder / "kubeconfig"
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _start(self) -> None:
        credentials.write_certificate(self.certificate, credentials.write_key(self.folder / "server.key"))
        credentials.write_key(self.folder / "accounts.key")
        credentials.write_kubeconfig(self.kubeconfig, self.server, self.certificate, self._token)
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        # Sockets in the private folder: on a port, etcd would be open to every local user.
        client, peer = "unix://etcd:1", "unix://etcd:2"
        urls = [f"--listen-client-urls={client}", f"--advertise-client-urls={client}", f"--listen-peer-urls={peer}"]
        self.start("etcd", [self._etcd, "--data-dir=data", "--unsafe-no-fsync", "--enable-grpc-gateway=false", *urls])
        self.start_api_server()

    def start_api_server(self, *more_flags: str) -> None:
        flags = {
            "etcd-servers": "unix://etcd:1",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.certificate,
            "tls-private-key-file": "server.key",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            # The API server calls a webhook at its Service's address, and that call must not leave this machine.
            "service-cluster-ip-range": "127.96.0.0/16",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            # Only the node lifecycle controller would remove its not-ready taint.
            "disable-admission-plugins": "TaintNodesByCondition",
        }
        if self.minor >= 34 and not any(flag.startswith("--emulated-version") for flag in more_flags):
            flags["feature-gates"] = "MutatingAdmissionPolicy=true,DRAExtendedResource=true"
            flags["runtime-config"] = "admissionregistration.k8s.io/v1beta1=true"
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        self.start("kube-apiserver", [binaries.server("kube-apiserver", self.minor), *arguments, *more_flags])
        self.wait("the API server", lambda: self.has("/readyz"))

    def start_component(self, name: str, *flags: str) -> None:
        """Start kube-controller-manager or kube-scheduler, as the cluster's admin and without an election."""
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        common += ["--kube-api-qps=500", "--kube-api-burst=1000"]
        self.start(name, [binaries.server(name, self.minor), *common, *flags])

    def start(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        try:
            self.processes[name] = processes.spawn(command, self.log(name), {**self.environment, **(env or {})})
        except OSError as failure:
            raise ControlPlaneError(f"cannot start {name}: {processes.why_it_cannot_start(failure)}") from failure

    def stop(self, name: str, grace: float = 0) -> None:
        processes.stop(self.processes.pop(name), grace)

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise ControlPlaneError(
                    f"{name} exited with code {process.returncode}:\n{processes.tail(self.log(name))}"
                )

    def wait(self, what: str, is_there: Callable[[], object], seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while not is_there():
            self.check()
            if time.monotonic() > deadline:
                raise ControlPlaneError(f"gave up waiting for {what} after {seconds} seconds")
            time.sleep(0.2)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        environment = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.folder), **self.environment}
        command = [str(self.kubectl_path), *arguments]
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise ControlPlaneError(f"kubectl {arguments[0]} failed: {done.stderr.strip()}")
        return done.stdout

    def has(self, path: str) -> bool:
        """Return whether a GET of the path succeeds. Asking kubectl would cost a process for each poll."""
        tls = ssl.create_default_context(cafile=self.certificate)
        with closing(HTTPSConnection("127.0.0.1", self._port, timeout=5, context=tls)) as connection:
            try:
                connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
                return connection.getresponse().status == 200
            except (OSError, HTTPException):
                return False
