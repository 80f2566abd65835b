"""scheduler-plugins and KAI. Their own binaries run only on kind, or where --binary lends one."""

import pytest

from schedop.gojson.yaml_reader import read_documents
from schedop.install.bundle import COMPONENTS
from schedop.install.rbac import manifest, rule
from tests.support.harness import NAMESPACE, ROOT, condition, eventually, pod, stand_in_crd, steadily

PLUGINS_IMAGE = "registry.k8s.io/scheduler-plugins/kube-scheduler"
POD_GROUPS = stand_in_crd("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups")
KAI_CRDS = [
    stand_in_crd("scheduling.run.ai", "v2", "Queue", "queues", "Cluster"),
    stand_in_crd("scheduling.run.ai", "v2alpha2", "PodGroup", "podgroups"),
    stand_in_crd("scheduling.run.ai", "v1alpha2", "BindRequest", "bindrequests"),
    stand_in_crd("kai.scheduler", "v1alpha1", "Topology", "topologies", "Cluster"),
    stand_in_crd("kai.scheduler", "v1", "SchedulingShard", "schedulingshards", "Cluster"),
    stand_in_crd("kai.scheduler", "v1", "Config", "configs", "Cluster"),
]
KAI_ROLE = manifest(
    "rbac.authorization.k8s.io/v1",
    "ClusterRole",
    "kai-scheduler",
    rules=[rule("", "nodes pods", "list watch"), rule("scheduling.run.ai", "*", "*")],
)


def example(name):
    return read_documents((ROOT / f"examples/{name}.yaml").read_bytes())[0].value["spec"]


def kai(**flags):
    return {"scheduler": "kai", "version": "v0.17.0", "flags": {key.replace("_", "-"): v for key, v in flags.items()}}


@pytest.fixture
def install(cluster):
    installed = []

    def apply(*objects):
        installed.extend(objects)
        cluster.send("apply", *objects)

    yield apply
    cluster.send("delete", *installed, flags=["--ignore-not-found"])


def deployed(cluster, name):
    """The scheduler's container and config, once the Deployment is on the latest generation's revision."""

    def on_target():
        found, deployment = cluster.get("schedprof", name), cluster.deployment(name)
        status = found["status"]
        if not deployment or status["observedGeneration"] != found["metadata"]["generation"]:
            return None
        template = deployment["spec"]["template"]
        is_accepted = condition(found, "Ready")["reason"] in ("RollingOut", "RolloutFailed", "RolledOut", "NoLeader")
        return (
            is_accepted
            and template["metadata"]["labels"]["schedop.io/revision"] == status["target"]["revision"]
            and template
        )

    pod_spec = eventually(on_target)["spec"]
    text = cluster.get("configmap", pod_spec["volumes"][0]["configMap"]["name"], "-n", NAMESPACE)["data"]["config.yaml"]
    return pod_spec["containers"][0], read_documents(text.encode())[0].value


def stalled_with(cluster, name, words):
    return eventually(
        lambda: words in (text := condition(cluster.get("schedprof", name), "Stalled").get("message", "")) and text
    )


def test_scheduler_plugins_waits_for_its_dependencies_rolls_and_names_mistakes(cluster, install):
    def gang(wait):
        spec = example("gang-scheduling")
        spec["config"]["profiles"][0]["pluginConfig"][0]["args"]["permitWaitingTimeSeconds"] = wait
        return spec

    message = condition(cluster.settle("gang", gang(30), "MissingDependency"), "Stalled")["message"]
    assert "add --with scheduler-plugins to the same `schedop manifests` command" in message
    assert "podgroups.scheduling.x-k8s.io" in message
    assert cluster.children("gang") == {}

    install(*COMPONENTS["scheduler-plugins"](), POD_GROUPS)
    container, config = deployed(cluster, "gang")
    assert container["image"] == (f"{PLUGINS_IMAGE}:v0.34.7")
    assert container["command"] == ["/bin/kube-scheduler"]
    assert container["args"] == ["--config=/etc/schedop/config.yaml"]
    assert config["profiles"][0]["pluginConfig"][0]["args"]["permitWaitingTimeSeconds"] == 30

    cluster.apply("gang", gang(45))
    assert deployed(cluster, "gang")[1]["profiles"][0]["pluginConfig"][0]["args"]["permitWaitingTimeSeconds"] == 45

    before = cluster.deployment("gang")["metadata"]["generation"]
    [problem] = cluster.settle("gang", gang(-1), "InvalidSpec")["status"]["problems"]
    assert problem["field"] == "spec.config.profiles[0].pluginConfig[0].args.permitWaitingTimeSeconds"
    cluster.send("delete", POD_GROUPS)
    cluster.settle("gang", gang(45), "MissingDependency")
    assert cluster.deployment("gang")["metadata"]["generation"] == before


def test_kai_waits_for_its_dependencies_rolls_and_names_mistakes(cluster, install):
    assert (
        "install KAI's Helm chart"
        in condition(cluster.settle("pool", kai(), "MissingDependency"), "Stalled")["message"]
    )
    assert cluster.children("pool") == {}

    install(*COMPONENTS["kai"](), *KAI_CRDS)
    assert "ClusterRole kai-scheduler" in stalled_with(cluster, "pool", "schedop-schedulers/kai may not watch nodes")
    assert cluster.children("pool") == {}

    install(KAI_ROLE)
    container, config = deployed(cluster, "pool")
    assert container["image"] == "ghcr.io/kai-scheduler/kai-scheduler/scheduler:v0.17.0"
    assert container["command"] == ["/workspace/app"]
    ours = {"--scheduler-conf=/etc/schedop/config.yaml", f"--namespace={NAMESPACE}", "--leader-elect=true"}
    assert ours | {"--scheduler-name=kai-scheduler", "--schedule-period=1s"} <= set(container["args"])
    assert config["actions"] == "allocate, consolidation, reclaim, preempt, stalegangeviction"

    cluster.apply("pool", kai(schedule_period="2s"))
    assert "--schedule-period=2s" in deployed(cluster, "pool")[0]["args"]

    before = cluster.deployment("pool")["metadata"]["generation"]
    [problem] = cluster.settle("pool", kai(schedule_periode="3s"), "InvalidSpec")["status"]["problems"]
    assert problem["field"] == "spec.flags.schedule-periode"
    assert problem["message"].endswith("did you mean schedule-period?")
    assert cluster.deployment("pool")["metadata"]["generation"] == before


@pytest.mark.full
def test_kai_shards_share_a_name_but_never_a_partition_or_a_lease(cluster, install):
    install(*COMPONENTS["kai"](), *KAI_CRDS, KAI_ROLE)
    for name, partition in (("pool-b", "b"), ("pool-c", "c")):
        cluster.apply(name, kai(scheduler_name="a", partition_label_value=partition))
        deployed(cluster, name)

    cluster.apply("same-partition", kai(scheduler_name="a", partition_label_value="b"))
    stalled_with(cluster, "same-partition", 'scheduler name "a" is held by SchedulerProfile pool-b')
    cluster.apply("same-lease", kai(scheduler_name="a-b"))
    stalled_with(cluster, "same-lease", 'Lease "a-b" is held by SchedulerProfile pool-b')

    shard = {"apiVersion": "kai.scheduler/v1", "kind": "SchedulingShard", "metadata": {"name": "theirs"}}
    cluster.send("create", shard | {"spec": {"partitionLabelValue": "c"}})
    assert "defaultShard.enabled=false" in stalled_with(cluster, "pool-c", "SchedulingShard theirs")
    cluster.wait("pool-c", "SchedulerNameConflict")

    switched_off = {"metadata": {"name": "kai-config"}, "spec": {"scheduler": {"service": {"enabled": False}}}}
    settings = {"apiVersion": "kai.scheduler/v1", "kind": "Config"} | switched_off
    cluster.send("create", settings)
    deployed(cluster, "pool-c")
    cluster.send("delete", settings)
    cluster.wait("pool-c", "SchedulerNameConflict")
    cluster.send("delete", shard)
    deployed(cluster, "pool-c")


def test_a_gang_is_placed_whole_or_not_at_all(cluster, install, custom_binaries, request):
    if request.config.getoption("--cluster") == "sandbox" and not any(
        image.startswith(PLUGINS_IMAGE) for image in custom_binaries
    ):
        pytest.skip(f"needs kind, or --binary {PLUGINS_IMAGE}=PATH")

    def gang(name, size):
        """Build a gang in which each member needs a node to itself. The cluster has three nodes."""
        label = {"scheduling.x-k8s.io/pod-group": name}
        apart = [{"labelSelector": {"matchLabels": label}, "topologyKey": "kubernetes.io/hostname"}]
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
        pods = [pod("gang", labels=label, affinity=affinity) for _ in range(size)]
        group = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup", "metadata": {"name": name}}
        cluster.send("create", group | {"spec": {"minMember": size}}, *pods)
        return pods

    install(*COMPONENTS["scheduler-plugins"](), POD_GROUPS)
    cluster.settle("gang", example("gang-scheduling"))
    too_large, fitting = gang("too-large", 4), gang("fitting", 3)

    eventually(lambda: all(cluster.nodes_of(fitting)))
    steadily(lambda: not any(cluster.nodes_of(too_large)), 5)
