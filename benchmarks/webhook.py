"""What routing adds to a Pod's creation, beside a webhook that returns a constant. With `constant`, it is that one."""

import base64
import json
import ssl
import statistics
import sys
import time

import uvloop
from aiohttp import web

from benchmarks.cluster import connected, create_all
from schedop.api import names
from schedop.controlplane.processes import free_port
from schedop.serving.certificates import KeyPair, as_bundle
from schedop.state import kinds
from tests.support.clusters import sandbox_cluster
from tests.support.harness import ROOT, eventually, pod, profile, weighted
from tests.support.routing import DEFAULT, routing, start_webhook

TARGET, MANY, PODS = "zz", 1000, 2000
PATCH = base64.b64encode(json.dumps([{"op": "add", "path": "/spec/schedulerName", "value": TARGET}]).encode()).decode()
# A Pod with this label skips our webhook, and goes to the webhook that returns a constant.
FOR_THE_CONSTANT = {names.ROUTE_LABEL: "false"}


def serve_a_constant(port, key_file):
    async def answer(request):
        uid = (await request.json())["request"]["uid"]
        response = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": PATCH}
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    application, tls = web.Application(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    application.router.add_post("/route-pod", answer)
    tls.load_cert_chain(key_file)
    loop = uvloop.new_event_loop()
    web.run_app(application, host="127.0.0.1", port=int(port), ssl_context=tls, access_log=None, loop=loop)


def install_the_constant(cluster):
    host = f"{names.WEBHOOK_NAME}.{names.OPERATOR_NAMESPACE}.svc"
    pair, port, key_file = (
        KeyPair.issue(host, time.time(), 86_400),
        free_port(),
        cluster.sandbox.folder / "constant.pem",
    )
    key_file.write_bytes(pair.pem)
    command = [sys.executable, "-m", "benchmarks.webhook", "constant", str(port), key_file]
    cluster.sandbox.start("constant", command, {"PYTHONPATH": str(ROOT)})
    found = cluster.get("mutatingwebhookconfiguration", names.ROUTING_CONFIGURATION)
    [hook] = found["webhooks"]
    hook |= {"objectSelector": {"matchLabels": FOR_THE_CONSTANT}, "namespaceSelector": {}, "matchConditions": []}
    hook["clientConfig"] = {"service": hook["clientConfig"]["service"] | {"port": port}, "caBundle": as_bundle([pair])}
    cluster.send("create", found | {"metadata": {"name": "constant"}})
    time.sleep(5)


async def add_profiles(cluster):
    """Add profiles whose routes are checked first and do not match. Half select a namespace, and half a label."""
    async with connected(cluster.kubeconfig) as client:
        namespaces = [{"metadata": {"name": f"n{number}", "labels": {"team": "x"}}} for number in range(MANY)]
        await create_all(client, "/api/v1/namespaces", namespaces)
        for number in range(MANY):
            route = {("namespaceSelector", "podSelector")[number % 2]: {"matchLabels": {"team": f"t{number}"}}}
            created = await client.request("POST", kinds.PROFILE.path(), profile(f"p{number}", {"route": route}))
            status = {"status": {"route": route | {"to": f"p{number}"}}}
            await client.request("PUT", f"{kinds.PROFILE.path(f'p{number}')}/status", created.body | status)
    eventually(
        lambda: len(cluster.items("serviceaccounts", "-A", "--field-selector=metadata.name=default")) > MANY, 300
    )


async def create_pods(cluster, namespaces):
    """Time the creation of Pods through both webhooks in turn. A scheduling gate keeps the scheduler idle."""
    times = {True: [], False: []}
    async with connected(cluster.kubeconfig) as client:
        for number in range(2 * PODS):
            is_ours, namespace = number % 2 == 0, namespaces[number // 2 % len(namespaces)]
            body = pod(DEFAULT, labels={} if is_ours else FOR_THE_CONSTANT, schedulingGates=[{"name": "held"}])
            begun = time.perf_counter()
            reply = await client.request("POST", f"/api/v1/namespaces/{namespace}/pods", body)
            times[is_ours].append(time.perf_counter() - begun)
            assert reply.body["spec"]["schedulerName"] == TARGET
    return times.values()


def report(label, target, cluster, namespaces):
    ours, constant = (statistics.quantiles(seconds, n=100) for seconds in uvloop.run(create_pods(cluster, namespaces)))
    for share, index in (("p50", 49), ("p99", 98)):
        times = f"{ours[index] * 1000:.1f} ms; constant {constant[index] * 1000:.1f} ms"
        print(f"{label}, {share}: {times}; {ours[index] / constant[index]:.2f} x (target: {target})")
    print(f"{label}, peak memory: {cluster.peak_memory('webhook'):.1f} MiB (target: 80)")


def main():
    with sandbox_cluster(is_lean=False) as cluster:
        cluster.sandbox.install_webhook("routing", "admission")
        start_webhook(cluster)
        cluster.start_operator()
        cluster.settle(TARGET, weighted(2) | {"route": {}})
        eventually(lambda: routing(cluster, TARGET) == "Routed")
        cluster.stop_operator()
        install_the_constant(cluster)
        report("creating a routed Pod", 1.15, cluster, ["default"])
        uvloop.run(add_profiles(cluster))
        report(f"with {MANY} profiles and namespaces", 1.3, cluster, [f"n{number}" for number in range(MANY)])


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    if sys.argv[1:2] == ["constant"]:
        serve_a_constant(*sys.argv[2:])
    else:
        main()
