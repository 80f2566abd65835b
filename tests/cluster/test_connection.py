"""The commands reach a cluster in every way that kubectl does."""

import contextlib
import json
import os
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from schedop.controlplane import credentials
from tests.support.harness import weighted
from tests.support.proxy import Proxy

pytestmark = pytest.mark.full

NO_PROFILES = (0, "There are no SchedulerProfiles.\n")
PLUGIN = """#!/bin/sh
echo "Open the page and enter the code" >&2
echo "$KUBERNETES_EXEC_INFO" >> "$0.calls"
printf %s "$ANSWER"
exit "$1"
"""


@pytest.fixture
def admin(own_cluster):
    return json.loads(own_cluster.kubeconfig.read_text())["users"][0]["user"]


@pytest.fixture
def kubeconfig(own_cluster, admin, tmp_path):
    def write(user=admin, file="config", context="sandbox", **cluster):
        content = json.loads(own_cluster.kubeconfig.read_text().replace('"sandbox"', f'"{context}"'))
        content["users"][0]["user"] = user
        content["clusters"][0]["cluster"] |= {key.replace("_", "-"): value for key, value in cluster.items()}
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(json.dumps(content))
        return str(tmp_path / file)

    return write


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "login").write_text(PLUGIN)
    (tmp_path / "login").chmod(0o755)

    def user(status, exit_code=0, **more):
        version = "client.authentication.k8s.io/v1"
        answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        call = {"command": "./login", "args": [str(exit_code)], "env": [{"name": "ANSWER", "value": answer}]}
        return {"exec": {"apiVersion": version, "interactiveMode": "IfAvailable", **call, **more}}

    return user


def status(*arguments, **variables):
    command = [sys.executable, "-m", "schedop", "status", *arguments]
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout, done.stderr


def test_as_is_obeyed(kubeconfig, admin):
    code, _, error = status(KUBECONFIG=kubeconfig(admin | {"as": "intern"}))
    assert code == 2
    assert 'User "intern" cannot list' in error
    trusted = {"as": "intern", "as-groups": ["system:masters"], "as-user-extra": {"example.com/why": ["test"]}}
    assert status(KUBECONFIG=kubeconfig(admin | trusted))[:2] == NO_PROFILES


def test_a_kubeconfig_beats_the_pods_own_account(kubeconfig, tmp_path):
    kubeconfig(file=".kube/config")
    in_pod = {"HOME": str(tmp_path), "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "1"}
    assert status(**in_pod)[:2] == status("--context=sandbox", **in_pod)[:2] == NO_PROFILES
    assert "has no context other; --context takes one of: sandbox" in status("--context=other", **in_pod)[2]


def test_of_several_kubeconfigs_the_first_names_the_context(kubeconfig):
    files = [os.devnull, kubeconfig(), kubeconfig({"token": "wrong"}, "second", "second")]
    assert status(KUBECONFIG=os.pathsep.join(files))[:2] == NO_PROFILES
    assert status("--context=second", KUBECONFIG=os.pathsep.join(files))[0] == 2
    assert status("--kubeconfig", files[1], KUBECONFIG=files[2])[:2] == NO_PROFILES


def test_a_credential_plugin_is_heard_and_told_of_the_cluster(own_cluster, kubeconfig, plugin, admin, tmp_path):
    result = status(KUBECONFIG=kubeconfig(plugin(admin, provideClusterInfo=True)))
    assert result == (*NO_PROFILES, "Open the page and enter the code\n")
    told = json.loads((tmp_path / "login.calls").read_text())["spec"]
    assert told["interactive"] is False
    assert told["cluster"]["server"] == own_cluster.sandbox.server
    assert "certificate-authority-data" in told["cluster"]


def test_an_expired_credential_is_asked_for_again(kubeconfig, plugin, admin, tmp_path):
    assert status(KUBECONFIG=kubeconfig(plugin(admin | {"expirationTimestamp": "2020-01-01T00:00:00Z"})))[0] == 0
    assert len((tmp_path / "login.calls").read_text().splitlines()) > 1


def test_nothing_is_sent_once_a_credential_plugin_has_failed(kubeconfig, plugin, admin, proxy):
    calls = []
    proxy.before = calls.append
    for user, words in (
        (plugin(admin, exit_code=3), "failed with exit code 3"),
        (plugin({}), "gave neither a token nor"),
        (plugin(admin, command="absent", installHint="Install it."), "No such file or directory\nInstall it."),
    ):
        code, _, error = status(KUBECONFIG=kubeconfig(user, server=proxy.url))
        assert code == 2
        assert words in error
        assert calls == []


def test_a_client_certificate_from_a_file_or_a_plugin(own_cluster, kubeconfig, plugin, tmp_path):
    key = credentials.write_key(tmp_path / "key")
    like = x509.load_pem_x509_certificate(own_cluster.sandbox.certificate.read_bytes())
    name = x509.Name.from_rfc4514_string("CN=person,O=system:masters")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, like.not_valid_before_utc, like.not_valid_after_utc
    )
    (tmp_path / "crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    (own_cluster.sandbox.folder / "clients.crt").write_bytes((tmp_path / "crt").read_bytes())
    own_cluster.sandbox.stop("kube-apiserver")
    own_cluster.sandbox.start_api_server("--client-ca-file=clients.crt")

    assert status(KUBECONFIG=kubeconfig({"client-certificate": "crt", "client-key": "key"}))[:2] == NO_PROFILES
    given = {"clientCertificateData": (tmp_path / "crt").read_text(), "clientKeyData": (tmp_path / "key").read_text()}
    assert status(KUBECONFIG=kubeconfig(plugin(given)))[:2] == NO_PROFILES


@pytest.fixture
def tunnel(own_cluster):
    """A CONNECT proxy that leads to the sandbox, whatever it is asked for."""
    asked = []

    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(re.match(r"CONNECT (\S+)", self.request.recv(2**16).decode())[1])
            with socket.create_connection(("127.0.0.1", own_cluster.sandbox.server.rpartition(":")[2])) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                back = threading.Thread(target=copy, args=(far, self.request))
                back.start()
                copy(self.request, far)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


def test_a_proxy_from_the_environment_or_the_kubeconfig(kubeconfig, tunnel):
    (url, asked), remote = tunnel, {"server": "https://api.localhost", "tls_server_name": "127.0.0.1"}
    assert status(KUBECONFIG=kubeconfig(**remote), HTTPS_PROXY=url)[:2] == NO_PROFILES
    assert status(KUBECONFIG=kubeconfig(**remote, proxy_url=url))[:2] == NO_PROFILES
    assert asked == ["api.localhost:443"] * 2


def test_retry_after_is_waited_for(kubeconfig, proxy):
    times = []

    def is_busy(call):
        times.append(time.monotonic())
        return 429 if len(times) < 3 else None

    proxy.before = is_busy
    assert status(KUBECONFIG=kubeconfig(server=proxy.url))[:2] == NO_PROFILES
    assert times[2] - times[0] >= 2


def test_the_operator_works_through_a_url_with_a_path(own_cluster):
    rancher = Proxy(own_cluster.sandbox, prefix="/k8s/clusters/c-1")
    try:
        own_cluster.start_operator(server=rancher.url)
        own_cluster.settle("prefixed", weighted(2))
        assert own_cluster.place("prefixed")
    finally:
        own_cluster.clean_up()
        own_cluster.stop_operator()
        rancher.close()
