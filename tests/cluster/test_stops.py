"""Under a steady flow of Pods, each edit that would stop them is refused, fails its proof or is rolled back."""

import pytest

from schedop.api.names import SCHEDULER_NAMESPACE as NAMESPACE
from schedop.gojson.values import dig
from tests.support.clusters import sandbox_cluster
from tests.support.extender import TIMED_OUT
from tests.support.harness import STUCK_AFTER, condition, configured, eventually, only_on, weighted, with_args
from tests.support.offline import table

pytestmark = pytest.mark.full

# Each account has all of these rights but one.
_BINDINGS = {
    "no-lease": ("rolebinding", "--role=kube-scheduler-leases"),
    "no-volumes": ("clusterrolebinding", "--clusterrole=system:volume-scheduler"),
    "no-binding": ("clusterrolebinding", "--clusterrole=only-binds"),
    "blind": ("clusterrolebinding", "--clusterrole=only-sees-services"),
    "": ("clusterrolebinding", "--clusterrole=the-rest"),
}
_ACCOUNT = "spec.workload.podTemplate.spec.serviceAccountName"


def running_as(account, **config):
    return {"config": config, "workload": {"replicas": 1, "podTemplate": {"spec": {"serviceAccountName": account}}}}


def spread_over(key):
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return with_args("PodTopologySpread", {"defaultingType": "List", "defaultConstraints": [constraint]})


def create_accounts(cluster):
    stock = cluster.get("clusterrole", "system:kube-scheduler")["rules"]
    binds, sees = ([rule for rule in stock if word in rule["resources"]] for word in ("pods/binding", "services"))
    roles = {"only-binds": binds, "only-sees-services": sees, "the-rest": [r for r in stock if r not in binds + sees]}
    kind = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    cluster.send("apply", *(kind | {"metadata": {"name": name}, "rules": rules} for name, rules in roles.items()))
    accounts = [account for account in _BINDINGS if account]
    for lacking, (binding, role) in _BINDINGS.items():
        holders = [f"--serviceaccount={NAMESPACE}:{account}" for account in accounts if account != lacking]
        cluster.kubectl("create", binding, f"all-but-{lacking}-x", role, *holders, "-n", NAMESPACE)
    holders = [f"--serviceaccount={NAMESPACE}:{account}" for account in accounts]
    cluster.kubectl(
        "create", "clusterrolebinding", "all", "--clusterrole=schedop-kube-scheduler-authentication", *holders
    )
    for account in accounts:
        cluster.kubectl("create", "serviceaccount", account, "-n", NAMESPACE)


_ELECTION, _CONNECTION = "spec.config.leaderElection", "spec.config.clientConnection"
_ARGS, _EXTENDER = "spec.config.profiles[0].pluginConfig[0].args", "spec.config.extenders[0]"
_HOURS = {"leaseDuration": "3h", "renewDeadline": "2h", "retryPeriod": "1h"}
# Each edit comes with Ready's reason, the start of the message, and further words of the message.
HELD_BACK = {
    "a long Lease": (configured(leaderElection={"leaseDuration": "24h"}), "InvalidSpec", _ELECTION, "5m or less"),
    "a slow election": (configured(leaderElection=_HOURS), "InvalidSpec", _ELECTION, "1 more"),
    "a low rate": (configured(clientConnection={"qps": 0.01, "burst": 1}), "InvalidSpec", _CONNECTION, "1 or more"),
    "YAML": (
        configured(clientConnection={"acceptContentTypes": "application/yaml"}),
        "InvalidSpec",
        _CONNECTION,
        "YAML",
    ),
    "no rights": (running_as("default"), "MissingDependency", _ACCOUNT, "list pods"),
    "no Lease": (running_as("no-lease"), "MissingDependency", _ACCOUNT, "update leases"),
    "no binding": (running_as("no-binding"), "MissingDependency", _ACCOUNT, "create pods/binding"),
    "no volumes": (
        running_as("no-volumes", delayCacheUntilActive=True),
        "MissingDependency",
        _ACCOUNT,
        "persistentvolumes",
    ),
    "no such pool": (
        only_on("pool", "typo"),
        "ProofFailed",
        f"{_ARGS}.addedAffinity",
        "scheduler-enforced node affinity",
    ),
    "no such topology": (spread_over("typo"), "ProofFailed", _ARGS, "topology spread constraints"),
}


# The oldest release is ready before it has read the cluster. It keeps the operator's default waiting times.
@pytest.fixture(scope="module", params=[34, 29])
def cluster(request):
    with sandbox_cluster(minor=request.param) as cluster:
        cluster.start_operator(*([f"--stuck-after={STUCK_AFTER}"] if request.param == 34 else []))
        create_accounts(cluster)
        yield cluster
        cluster.clean_up()


def check_is_held_back(cluster, spec, reason, field, words):
    good = cluster.settle("guarded", weighted(2))["status"]["current"]["revision"]
    before = cluster.ready_pods("guarded")
    with cluster.always_serving("guarded", good):
        message = condition(cluster.settle("guarded", spec, reason), "Stalled")["message"]
    assert message.startswith(field), message
    assert words in message
    assert cluster.owned("pods", "guarded") == before
    cluster.settle("guarded", weighted(2))
    eventually(lambda: not cluster.trial_objects("guarded"))
    return message


@pytest.mark.parametrize(("spec", "reason", "field", "words"), **table(HELD_BACK))
def test_an_edit_is_held_back(cluster, spec, reason, field, words):
    check_is_held_back(cluster, spec, reason, field, words)


def test_a_failing_extender_is_held_back(cluster, extender):
    spec = configured(extenders=[extender.entry("error", httpTimeout="1s")])
    check_is_held_back(cluster, spec, "ProofFailed", _EXTENDER, "code 500")


def test_a_hanging_extender_is_held_back(cluster, extender):
    spec = configured(extenders=[extender.entry("hang", httpTimeout="1s")])
    assert TIMED_OUT.search(check_is_held_back(cluster, spec, "ProofFailed", _EXTENDER, "exceeded"))


@pytest.mark.parametrize("cluster", [29], indirect=True)
def test_cbor_is_refused_where_the_release_lacks_it(cluster):
    spec = configured(clientConnection={"contentType": "application/cbor"})
    check_is_held_back(cluster, spec, "InvalidSpec", _CONNECTION, "cannot write")


@pytest.mark.parametrize(("behaviour", "words"), [("ok", "no answer"), ("typo", "/typo/bind, code 404")])
def test_a_bind_extender_that_binds_nothing_is_rolled_back(cluster, extender, behaviour, words):
    name = f"binder-{behaviour}"
    good = cluster.settle(name, weighted(2))["status"]["current"]
    with cluster.flowing(name):
        spec = configured(extenders=[extender.entry(behaviour, bindVerb="bind")])
        assert condition(cluster.settle(name, spec), "Ready")["message"].endswith("left out the bind extender")
        assert words in condition(cluster.wait(name, "RolledBack", 180), "Stalled")["message"]
    eventually(lambda: cluster.get("schedprof", name)["status"]["current"] == good)
    eventually(lambda: condition(cluster.get("schedprof", name), "Scheduling")["status"] == "True")
    assert {namespace for _, verb, namespace in extender.calls if verb == "bind"} <= {"default"}
    assert behaviour == "typo" or any(verb == "bind" for _, verb, _ in extender.calls)
    eventually(lambda: not cluster.trial_objects(name))


def test_a_scheduler_that_cannot_read_the_cluster_never_takes_over(cluster):
    """No rule asks for that right. From 1.31 the scheduler is never ready, and before that it answers no Pod."""
    good = cluster.settle("blind", weighted(2))["status"]["current"]["revision"]
    with cluster.always_serving("blind", good):
        cluster.apply("blind", running_as("blind"))
        if cluster.sandbox.minor < 31:
            assert "no answer" in condition(cluster.wait("blind", "ProofFailed", 180), "Stalled")["message"]
        else:
            eventually(lambda: cluster.trial_objects("blind"))
            assert cluster.place("blind", 3)
            assert dig(cluster.deployment("blind"), "spec", "template", "spec", "serviceAccountName") != "blind"
        cluster.settle("blind", weighted(2))
    eventually(lambda: not cluster.trial_objects("blind"))
