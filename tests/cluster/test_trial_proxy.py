"""A trial cannot change the cluster, and the proxy gives nothing to anyone else."""

import http.client
import json
import ssl
from contextlib import closing

import pytest

from schedop.api import names
from tests.support import shop
from tests.support.harness import NAMESPACE, condition, eventually, pod
from tests.support.shop import spec, thing

pytestmark = pytest.mark.full

SCHEDULERS_ACCOUNT = f"system:serviceaccount:{NAMESPACE}:kube-scheduler"


def with_an_audit_log(folder):
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}
    (folder / "audit.json").write_text(json.dumps(policy))
    return [f"--audit-policy-file={folder / 'audit.json'}", f"--audit-log-path={folder / 'audit.log'}"]


@pytest.fixture(scope="module")
def cluster():
    with shop.shop_cluster(api_server_flags=with_an_audit_log) as cluster:
        yield cluster
        cluster.clean_up()


def audit_log(cluster):
    return [json.loads(line) for line in (cluster.sandbox.folder / "audit.log").read_text().split("\n")[:-1]]


def test_pods_that_would_preempt_bind_a_volume_and_claim_a_device_cause_no_write(cluster):
    late = thing(
        "storage.k8s.io/v1", "StorageClass", "late", provisioner="a.b/c", volumeBindingMode="WaitForFirstConsumer"
    )
    wanted = {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "unbound"}}]
    cluster.send(
        "create",
        late,
        thing("v1", "PersistentVolumeClaim", "unbound", spec=wanted),
        thing("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000),
        pod("shop", nodeName="n1", volumes=volumes),
        shop.node("n8", {shop.ZONE: "c"}),
        pod("shop", "8", nodeName="n8", priorityClassName="high", nodeSelector={shop.ZONE: "c"}),
    )
    before = len(audit_log(cluster))

    cluster.settle("shop", spec() | {"flags": {"v": 1}})
    assert cluster.rollout_states("shop")[-1].cause == ""
    # Without n8, the important Pod could come back only by preempting other Pods.
    term = {"matchExpressions": [{"key": shop.HOST, "operator": "NotIn", "values": ["n8"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    failed = cluster.settle("shop", spec(NodeAffinity={"addedAffinity": required}), "ProofFailed")
    assert "Insufficient cpu" in condition(failed, "Ready")["message"]

    events = audit_log(cluster)[before:]
    through_the_proxy = [event for event in events if "impersonatedUser" in event]
    assert {event["impersonatedUser"]["username"] for event in through_the_proxy} == {SCHEDULERS_ACCOUNT}
    assert {event["verb"] for event in through_the_proxy} == {"get", "list", "watch"}
    callers = {
        name
        for event in events
        for name in event["user"].get("extra", {}).get("authentication.kubernetes.io/pod-name", [])
    }
    assert callers
    assert [name for name in callers if "-trial-" in name] == []
    changes = [event for event in events if event["verb"] in ("create", "update", "patch", "delete")]
    by_schedulers = [event for event in changes if event["user"]["username"] == SCHEDULERS_ACCOUNT]
    assert [event for event in by_schedulers if event["objectRef"].get("namespace") == "default"] == []


class Caller:
    """Calls the proxy of a running trial with any token."""

    def __init__(self, cluster, trial):
        self.cluster, self.pod_name = cluster, trial["metadata"]["name"]
        variables = {variable["name"]: variable["value"] for variable in trial["spec"]["containers"][0]["env"]}
        self.address = variables["KUBERNETES_SERVICE_HOST"], int(variables["KUBERNETES_SERVICE_PORT"])
        self.tls = ssl.create_default_context(
            cadata=cluster.get("configmaps", self.pod_name, "-n", NAMESPACE)["data"]["ca.crt"]
        )

    def token(self, pod_name, *flags):
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod_name}"]
        return self.cluster.kubectl("create", "token", "kube-scheduler", "-n", NAMESPACE, *bound, *flags).strip()

    def request(self, token, method, path, headers=None):
        with closing(http.client.HTTPSConnection(*self.address, context=self.tls, timeout=30)) as connection:
            body = None if method == "GET" else "{}"
            connection.request(method, path, body, {"Authorization": f"Bearer {token}"} | (headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()


def test_the_proxy_answers_only_its_trial_with_only_that_accounts_reads(cluster, extender):
    cluster.settle("shop", spec())
    cluster.send("create", pod("nobody"))
    cluster.apply("shop", spec([extender.entry("hang", httpTimeout="25s")]))
    eventually(lambda: extender.calls)
    [trial] = cluster.items("pods", "-n", NAMESPACE, "-l", names.TRIAL_LABEL)
    caller, for_the_proxy = Caller(cluster, trial), f"--audience={names.TRIAL_PROXY_AUDIENCE}"
    own = caller.token(caller.pod_name, for_the_proxy)

    def status(token, method="GET", path="/api/v1/nodes", headers=None):
        return caller.request(token, method, path, headers)[0]

    assert status(own) == 200
    assert status(own, path="/api/v1/secrets") == 403
    assert status(own, path="/apis/schedop.io/v1alpha1/schedulerprofiles") == 403  # The operator may read these.
    assert status(own, path="/api/v1/secrets", headers={"Impersonate-User": "admin"}) == 403
    assert "nobody" not in caller.request(own, "GET", "/api/v1/pods")[1]
    for method, path in (("DELETE", "pods/web-0"), ("POST", "pods/web-0/binding"), ("PATCH", "pods/web-0/status")):
        assert status(own, method, f"/api/v1/namespaces/default/{path}") == 403
    assert "deletionTimestamp" not in cluster.get("pod", "web-0")["metadata"]

    strangers = {
        "no token": "",
        "a token for the API server": caller.token(caller.pod_name),
        "another Pod's token": caller.token(cluster.ready_pods("shop")[0]["metadata"]["name"], for_the_proxy),
        "a forged signature": own.rpartition(".")[0] + ".AAAA",
    }
    assert {name: status(token) for name, token in strangers.items()} == dict.fromkeys(strangers, 401)
    assert "Unauthorized" in cluster.attempt("get", "--raw=/api/v1/nodes", f"--token={own}").stderr

    cluster.settle("shop", spec())
    eventually(lambda: not cluster.trial_objects())
    assert status(own) == 401
