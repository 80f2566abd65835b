"""The operator's own life: its Lease, its probes, its metrics, and the cluster's upgrade."""

import asyncio
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from schedop.controlplane import binaries
from schedop.controlplane.credentials import write_kubeconfig
from schedop.controlplane.processes import free_port
from schedop.guard.main import BINDINGS
from schedop.install.dashboard import dashboard
from schedop.install.monitoring import alert_rules
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.leader import Leadership
from schedop.state.kinds import CONFIG_MAP
from schedop.webhook.router import Router
from tests.support.clusters import sandbox_cluster, starts
from tests.support.harness import condition, eventually, only_on, pod, steadily, weighted
from tests.support.proxy import HANG, Proxy
from tests.support.real_replay import connect

pytestmark = pytest.mark.full

AS_133 = [
    "--emulated-version=1.33",
    "--feature-gates=DynamicResourceAllocation=true",
    "--runtime-config=resource.k8s.io/v1beta1=true",
]


@pytest.fixture
def replicas(own_cluster):
    """Starts operators by name, each behind a proxy of its own."""
    sandbox, proxies = own_cluster.sandbox, {}

    def start(name, *flags):
        proxies[name] = Proxy(sandbox)
        file = write_kubeconfig(
            sandbox.folder / f"{name}.kubeconfig", proxies[name].url, sandbox.certificate, sandbox.operator_token()
        )
        sandbox.start(
            name, [sys.executable, "-m", "schedop", "run", f"--identity={name}", *flags], {"KUBECONFIG": str(file)}
        )
        return proxies[name], sandbox.processes[name]

    yield start
    for name, proxy in proxies.items():
        sandbox.stop(name, grace=10)
        proxy.close()
        assert "Traceback" not in sandbox.log(name).read_text()
    own_cluster.clean_up()


def holder(cluster):
    return (cluster.get("lease", "schedop", "-n", "schedop-system") or {}).get("spec", {}).get("holderIdentity")


def fetch(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def test_of_replicas_that_start_together_one_leads_and_none_logs_a_warning(own_cluster, caplog):
    async def elect():
        client = await connect(own_cluster)
        async with client.session:
            candidates = [Leadership(client, "default", "together", name) for name in "abcd"]
            tasks = [asyncio.create_task(candidate.acquire()) for candidate in candidates]
            await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
            await asyncio.sleep(0.5)
            for task in tasks:
                task.cancel()
            return [candidate.is_held() for candidate in candidates]

    assert asyncio.run(elect()).count(True) == 1
    assert caplog.messages == []


def test_only_the_leader_writes_and_it_stops_before_the_standby_takes_over(own_cluster, replicas):
    cluster = own_cluster
    first, first_process = replicas("first")
    eventually(lambda: holder(cluster) == "first")
    second, second_process = replicas("second")
    asked = []
    second.before = asked.append
    cluster.settle("led", weighted(2))
    assert first.writes
    assert not second.writes
    eventually(lambda: any(call.is_watch for call in asked))
    steadily(lambda: asked[-1].is_watch, 2)  # The standby watches the Lease, and does not poll.

    first.before = lambda call: HANG
    cluster.apply("led", weighted(3))
    eventually(lambda: holder(cluster) == "second")
    assert first_process.poll() == 1, "the old leader must be gone by then"
    cluster.wait("led")

    patch = '{"spec":{"holderIdentity":"usurper"}}'
    cluster.kubectl("patch", "lease", "schedop", "-n", "schedop-system", "--type=merge", "-p", patch)
    assert second_process.wait(30) == 1
    assert holder(cluster) == "usurper"
    cluster.kubectl("delete", "lease", "schedop", "-n", "schedop-system")


def test_liveness_fails_when_watching_has_died_and_sigterm_frees_the_lease(own_cluster, replicas):
    port = free_port()
    proxy, process = replicas("probed", f"--listen=127.0.0.1:{port}", "--watch-timeout=3")
    eventually(lambda: starts(own_cluster.sandbox.log("probed").read_text()))
    steadily(lambda: fetch(port, "/healthz") == (200, "ok"), 9)

    proxy.before = lambda call: HANG if call.is_watch and call.path.endswith("/deployments") else None
    eventually(lambda: fetch(port, "/healthz") == (503, "not watching deployments"))

    process.terminate()
    assert process.wait(10) == 0
    assert not holder(own_cluster)


def test_metrics_and_json_logs(own_cluster, replicas):
    port = free_port()
    proxy, _ = replicas("measured", f"--listen=127.0.0.1:{port}", "--log-format=json", "--log-level=debug")
    failures = [500]
    proxy.before = lambda call: failures.pop() if failures and call.path.endswith("/status") else None
    own_cluster.settle("counted", {"config": {"parallelism": 0}}, "InvalidSpec")

    def samples():
        families = text_string_to_metric_families(fetch(port, "/metrics")[1])
        return {
            (sample.name, *sorted(sample.labels.values())): sample.value
            for family in families
            for sample in family.samples
        }

    own_cluster.settle("watched", weighted(2) | {"ignoreWarnings": ["Nonsense"]})
    own_cluster.send("create", pod("watched", cpu="99"))
    own_cluster.settle("watched", only_on("pool", "typo") | {"ignoreWarnings": ["Nonsense"]}, "ProofFailed")
    found = samples()
    assert found["schedop_waiting_pods", "unschedulable", "watched"] == 1
    assert found["schedop_rollbacks_total", "Errors"] == 0
    assert found["schedop_oldest_wait_seconds", "unschedulable", "watched"] > 0
    assert found["schedop_proofs_total", "Failed"] == 1
    assert found["schedop_profile_warnings", "Ignored", "watched"] == 1
    served = {key[0] for key in found} | {
        f"{family.name}_total" for family in (*Router().collect(), *BINDINGS.collect())
    }
    assert set(re.findall(r"schedop_\w+", json.dumps([alert_rules(), dashboard()]))) <= served

    stalled = "schedop_profile_condition", "InvalidSpec", "Stalled", "True", "counted"
    found = eventually(lambda: stalled in (now := samples()) and now)
    assert found["schedop_leader",] == 1
    assert found["schedop_reconcile_errors_total",] == 1
    assert found["schedop_queue_depth",] == 0
    assert found["schedop_reconciles_total",] == found["schedop_reconcile_duration_seconds_count",] >= 1
    own_cluster.delete("counted")
    eventually(lambda: stalled not in samples())
    lines = [json.loads(line) for line in own_cluster.sandbox.log("measured").read_text().splitlines()]
    assert any(line.get("profile") == "counted" and line["message"].startswith("InvalidSpec") for line in lines)
    assert {"level": "DEBUG", "message": "state: Invalid"} in [
        {k: line[k] for k in ("level", "message")} for line in lines
    ]


def test_a_replica_without_the_lease_can_read_but_not_write(own_cluster, proxy):
    sandbox = own_cluster.sandbox
    file = write_kubeconfig(
        sandbox.folder / "fenced.kubeconfig", proxy.url, sandbox.certificate, sandbox.operator_token()
    )

    async def try_both():
        connection = Connection(kubeconfig=str(file))
        await connection.load()
        client = Client(connection, may_write=lambda: False)
        async with client.session:
            assert await client.find(CONFIG_MAP.path())
            with pytest.raises(ApiError, match="no longer holds the Lease"):
                await client.request("POST", CONFIG_MAP.path(), {"metadata": {"name": "fenced"}})

    asyncio.run(try_both())
    assert not proxy.writes


@pytest.mark.parametrize("broken", ["act.cluster_info.ClusterInfo.poll", "main.Operator.run"])
def test_a_crash_does_not_exit_as_a_lost_lease_does(own_cluster, broken):
    program = f"import schedop.controller.main, schedop.cli.main as cli\nasync def crash(*_): 1 / 0\nschedop.controller.{broken} = crash\ncli.main()"
    variables = {"KUBECONFIG": str(own_cluster.kubeconfig)}
    done = subprocess.run(
        [sys.executable, "-c", program, "run"], env=variables, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 70
    assert "ZeroDivisionError" in done.stderr


def test_a_profile_follows_the_clusters_upgrade_unless_the_new_minor_refuses_it():
    def version(name):
        return cluster.get("schedprof", name)["status"]["current"]["version"]

    uses_ebs = {"profiles": [{"plugins": {"filter": {"enabled": [{"name": "EBSLimits"}]}}}]}
    with sandbox_cluster(minor=30) as cluster:
        sandbox = cluster.sandbox
        binaries.server("kube-apiserver", 31)
        cluster.start_operator()
        cluster.apply("follower", weighted(2))
        found = cluster.settle("outdated", {"config": uses_ebs, "workload": {"replicas": 1}})
        assert [problem["code"] for problem in found["status"]["problems"]] == ["NextVersionRefuses"]
        cluster.wait("follower")
        assert version("follower") == "v1.30.3"

        sandbox.minor = 31
        cluster.restart_api_server(until=lambda: version("follower") == "v1.31.4")
        upgrade = cluster.rollout_states("follower")[-1]
        assert upgrade.manager == "schedop"
        assert upgrade.change == "the cluster: v1.30.3 -> v1.31.4"
        cluster.wait("outdated", "InvalidSpec")
        assert version("outdated") == "v1.30.3"
        assert cluster.place("follower")
        assert cluster.place("outdated")

        cluster.wait("follower")
        cluster.settle("pinned", weighted(2) | {"version": "v1.30.3"})
        cluster.settle("pinned", weighted(2))
        assert version("pinned") == "v1.31.4"
        assert cluster.rollout_states("pinned")[-1].proof == "Proved"


def test_a_profile_follows_the_emulated_minor_and_goes_back_with_the_cluster():
    def version():
        return cluster.get("schedprof", "follower")["status"]["current"]["version"]

    with sandbox_cluster() as cluster:
        cluster.start_operator()
        cluster.settle("follower", weighted(2) | {"ignoreWarnings": ["DynamicResourcesOff"]})
        assert version() == "v1.34.3"

        cluster.restart_api_server(*AS_133, until=lambda: version() == "v1.33.4")
        cluster.wait("follower")
        assert cluster.place("follower")

        ahead = cluster.settle("ahead", {"version": "v1.34.3"}, "MissingDependency")
        assert "resourceclaims.resource.k8s.io/v1 is missing" in condition(ahead, "Stalled")["message"]
        # As on EKS 1.33, the cluster serves DRA although upstream's scheduler has it off.
        codes = [
            problem["code"] for problem in cluster.settle("follower", weighted(2), "InvalidSpec")["status"]["problems"]
        ]
        assert codes == ["DynamicResourcesOff"]
        with_dra = weighted(2) | {"featureGates": {"DynamicResourceAllocation": True}}
        assert cluster.settle("follower", with_dra)["status"]["problems"] == []
        assert cluster.place("follower")
