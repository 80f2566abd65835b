"""Valid-looking edits that would stop scheduling, each with what must catch it."""

from schedop.api.names import SCHEDULER_NAMESPACE as NAMESPACE
from schedop.gojson.values import dig
from tests.support.harness import condition, configured, eventually, only_on, together, weighted, with_args

# Each account has all of these but one.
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
        holders = [f"--serviceaccount={NAMESPACE}:{each}" for each in accounts if each != lacking]
        cluster.kubectl("create", binding, f"all-but-{lacking}-x", role, *holders, "-n", NAMESPACE)
    holders = [f"--serviceaccount={NAMESPACE}:{each}" for each in accounts]
    cluster.kubectl(
        "create", "clusterrolebinding", "all", "--clusterrole=schedop-kube-scheduler-authentication", *holders
    )
    for account in accounts:
        cluster.kubectl("create", "serviceaccount", account, "-n", NAMESPACE)


def held_back(extender):
    """Each with Ready's reason, how its message begins, and further words in it."""
    election, connection = "spec.config.leaderElection", "spec.config.clientConnection"
    args, hours = "spec.config.profiles[0].pluginConfig[0].args", {"renewDeadline": "2h", "retryPeriod": "1h"}
    hanging = extender.entry("hang", httpTimeout="1s")
    return [
        (configured(leaderElection={"leaseDuration": "24h"}), "InvalidSpec", election, "5m or less"),
        (configured(leaderElection={"leaseDuration": "3h", **hours}), "InvalidSpec", election, "1 more"),
        (configured(clientConnection={"qps": 0.01, "burst": 1}), "InvalidSpec", connection, "1 or more"),
        (configured(clientConnection={"acceptContentTypes": "application/yaml"}), "InvalidSpec", connection, "YAML"),
        (running_as("default"), "MissingDependency", _ACCOUNT, "list pods"),
        (running_as("no-lease"), "MissingDependency", _ACCOUNT, "update leases"),
        (running_as("no-binding"), "MissingDependency", _ACCOUNT, "create pods/binding"),
        (running_as("no-volumes", delayCacheUntilActive=True), "MissingDependency", _ACCOUNT, "persistentvolumes"),
        (configured(extenders=[extender.entry("error")]), "ProofFailed", "spec.config.extenders[0]", "code 500"),
        (configured(extenders=[hanging]), "ProofFailed", "spec.config.extenders[0]", "Timeout"),
        (only_on("pool", "typo"), "ProofFailed", f"{args}.addedAffinity", "scheduler-enforced node affinity"),
        (spread_over("typo"), "ProofFailed", args, "topology spread constraints"),
    ]


def check_that_no_edit_stops_scheduling(cluster, extender):
    def edits_are_held_back():
        good = cluster.settle("guarded", weighted(2))["status"]["current"]["revision"]
        before = cluster.ready_pods("guarded")
        with cluster.always_serving("guarded", good):
            for spec, reason, field, words in held_back(extender):
                message = condition(cluster.settle("guarded", spec, reason), "Stalled")["message"]
                assert message.startswith(field), message
                assert words in message
        assert cluster.owned("pods", "guarded") == before

    def is_rolled_back(name, behaviour, words):
        good = cluster.settle(name, weighted(2))["status"]["current"]
        with cluster.flowing(name):
            spec = configured(extenders=[extender.entry(behaviour, bindVerb="bind")])
            assert condition(cluster.settle(name, spec), "Ready")["message"].endswith("left out the bind extender")
            assert words in condition(cluster.wait(name, "RolledBack", 180), "Stalled")["message"]
        eventually(lambda: cluster.get("schedprof", name)["status"]["current"] == good)
        eventually(lambda: condition(cluster.get("schedprof", name), "Scheduling")["status"] == "True")

    def a_scheduler_that_cannot_read_the_cluster_never_takes_over():
        """No rule asks for that right. From 1.31 it is never ready, and before that it gives no verdict."""
        good = cluster.settle("blind", weighted(2))["status"]["current"]["revision"]
        with cluster.always_serving("blind", good):
            cluster.apply("blind", running_as("blind"))
            if cluster.sandbox.minor < 31:
                assert "no verdict" in condition(cluster.wait("blind", "ProofFailed", 180), "Stalled")["message"]
            else:
                eventually(lambda: cluster.trial_objects("blind"))
                assert cluster.place("blind", 3)
                assert dig(cluster.deployment("blind"), "spec", "template", "spec", "serviceAccountName") != "blind"
            cluster.settle("blind", weighted(2))

    create_accounts(cluster)
    together(
        edits_are_held_back,
        lambda: is_rolled_back("binds-nothing", "ok", "no verdict"),
        lambda: is_rolled_back("binder-missing", "typo", "its bind extender has bound no Pod"),
        a_scheduler_that_cannot_read_the_cluster_never_takes_over,
    )
    assert {namespace for _, verb, namespace in extender.calls if verb == "bind"} == {"default"}
    cluster.settle("guarded", weighted(2))
    eventually(lambda: not cluster.trial_objects())
