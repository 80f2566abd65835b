"""A steady stream of Pods, and a test of routing through crashes and a certificate's renewal under that stream."""

import base64
import http.server
import json
import re
import signal
import socket
import ssl
import threading
import time
import urllib.request
from contextlib import contextmanager

from schedop.api import names
from schedop.controlplane.processes import free_port
from schedop.serving.certificates import KeyPair, as_bundle
from tests.support.api import Api
from tests.support.harness import condition, eventually, pod, steadily, weighted

DEFAULT = "default-scheduler"
_PODS = "/api/v1/namespaces/default/pods"
# The webhook renews after 60 seconds. A busy machine then has 30 seconds to bring the new certificate into use.
_SHORT_LIFETIME = "--certificate-lifetime=90"


class Stream:
    """Creates Pods, and deletes those that are bound, since three nodes hold only a few hundred."""

    def __init__(self, cluster, scheduler):
        self._api = Api(cluster.kubeconfig)
        self._scheduler, self.given, self.bound = scheduler, {}, set()

    def create(self):
        created = self._api.request("POST", _PODS, pod(self._scheduler))
        self.given[created["metadata"]["name"]] = created["spec"]["schedulerName"]
        # One thread both creates and deletes. Otherwise, on a busy machine, Pods pile up until the API server stalls.
        if len(self.given) % 10 == 0:
            self.sweep()

    def sweep(self):
        gone = self._api.request("DELETE", _PODS, fieldSelector="spec.nodeName!=", gracePeriodSeconds="0")
        self.bound |= {item["metadata"]["name"] for item in gone["items"] or []}

    def goes_to(self, scheduler):
        return list(self.given.copy().values())[-5:] == [scheduler] * 5

    def waiting(self):
        return self.given.copy().keys() - self.bound


@contextmanager
def streaming(cluster, scheduler=DEFAULT):
    stream = Stream(cluster, scheduler)
    with cluster.repeating(stream.create, 0.1):
        yield stream


def start_webhook(cluster, *flags):
    """Start the webhook, and return the address of its metrics."""
    address, log = f"127.0.0.1:{free_port()}", cluster.sandbox.log("webhook")
    before = log.read_text().count(": serving") if log.exists() else 0
    cluster.sandbox.start_webhook(f"--listen={address}", *flags)
    cluster.sandbox.wait("the webhook", lambda: log.read_text().count(": serving") > before)
    return f"http://{address}/metrics"


@contextmanager
def naming_webhook(cluster, name, scheduler):
    """Runs another project's webhook, which gives `scheduler` to Pods with the label gpu, and yields its configuration."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = {"uid": asked["request"]["uid"], "allowed": True}
            if asked["request"]["object"]["spec"]["schedulerName"] == DEFAULT:
                patch = json.dumps([{"op": "add", "path": "/spec/schedulerName", "value": scheduler}])
                response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(asked | {"response": response}).encode())

    # The sandbox's Service leads to loopback, so its name serves for this server too.
    host = f"{names.WEBHOOK_NAME}.{names.OPERATOR_NAMESPACE}.svc"
    pair, file = KeyPair.issue(host, time.time(), 3600), cluster.sandbox.folder / f"{name}.pem"
    file.write_bytes(pair.pem)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(file)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        service = {"name": names.WEBHOOK_NAME, "namespace": names.OPERATOR_NAMESPACE, "port": server.server_port}
        hook = {
            "name": "vgpu.example.com",
            "clientConfig": {"service": service, "caBundle": as_bundle([pair])},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "objectSelector": {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        try:
            yield kind | {"metadata": {"name": name}, "webhooks": [hook]}
        finally:
            server.shutdown()


def counted(metrics, series):
    with urllib.request.urlopen(metrics) as response:
        return float(re.search(rf"(?m)^{re.escape(series)} (.*)$", response.read().decode())[1])


def routing(cluster, name):
    return condition(cluster.get("schedprof", name), "Routing").get("reason")


def served_certificate(cluster):
    """Return the serial number of the webhook's certificate, after checking it as the API server would."""
    [hook] = cluster.get("mutatingwebhookconfiguration", names.ROUTING_CONFIGURATION)["webhooks"]
    trust = ssl.create_default_context(cadata=base64.b64decode(hook["clientConfig"]["caBundle"]).decode())
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    plain = socket.create_connection(("127.0.0.1", cluster.sandbox.webhook_port))
    with trust.wrap_socket(plain, server_hostname="schedop-webhook.schedop-system.svc") as connection:
        return connection.getpeercert()["serialNumber"]


def routing_survives_everything(cluster):
    cluster.sandbox.install_webhook("routing")
    metrics = start_webhook(cluster, _SHORT_LIFETIME)
    cluster.start_operator()
    cluster.settle("target", weighted(2))

    with streaming(cluster) as stream:
        eventually(lambda: stream.goes_to(DEFAULT))
        cluster.settle("target", weighted(2) | {"route": {}})
        eventually(lambda: stream.goes_to("target") and routing(cluster, "target") == "Routed")
        assert counted(metrics, 'schedop_routed_pods_total{profile="target"}') >= 5

        cluster.stop_operator()
        with cluster.repeating(lambda: [cluster.crash(pod) for pod in cluster.ready_pods("target")], 0.2):
            eventually(lambda: stream.goes_to(DEFAULT), 30)
        assert counted(metrics, 'schedop_route_fallbacks_total{profile="target",reason="LeaseOverdue"}') >= 5
        eventually(lambda: stream.goes_to("target"))
        cluster.start_operator()

        cluster.sandbox.processes.pop("webhook").send_signal(signal.SIGKILL)
        eventually(lambda: stream.goes_to(DEFAULT))
        start_webhook(cluster, _SHORT_LIFETIME)
        cluster.wait("target")
        eventually(lambda: stream.goes_to("target"))

        first, since = served_certificate(cluster), len(stream.given)
        eventually(lambda: served_certificate(cluster) != first)
        steadily(lambda: served_certificate(cluster) != first, 2)
        assert set(list(stream.given.copy().values())[since:]) == {"target"}

        cluster.delete("target")
        eventually(lambda: stream.goes_to(DEFAULT) and not cluster.owned("pods", "target"))

    def all_are_bound():
        stream.sweep()
        return not stream.waiting()

    eventually(all_are_bound)
    stranded = pod("target")
    cluster.send("create", stranded)
    [group] = json.loads(cluster.schedop("status", "-o", "json").stdout)["unserved"]
    assert group["pods"] == [f"default/{stranded['metadata']['name']}"]
    return stream
