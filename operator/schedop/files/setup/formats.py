"""The formats that hold a scheduler's config, or say how to run a scheduler."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from schedop.api.profile import SCHEDULER_PLUGINS
from schedop.files.sources import Source
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.problem import ROOT, FieldPath
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND

HEADER = {"apiVersion": API_VERSION, "kind": KIND}
# The path that means the whole object.
WHOLE = "."
KUBEADM_KUBECONFIG = "/etc/kubernetes/scheduler.conf"
K3S_KUBECONFIG = "/var/lib/rancher/k3s/server/cred/scheduler.kubeconfig"
RKE2_KUBECONFIG = "/var/lib/rancher/rke2/server/cred/scheduler.kubeconfig"
KUBECONFIG_OWNERS = {KUBEADM_KUBECONFIG: "kubeadm", K3S_KUBECONFIG: "k3s", RKE2_KUBECONFIG: "RKE2"}
_RANCHER_FLAGS = {"kube-scheduler-arg": "flags", "kube-scheduler-arg+": "flags"}
_ONLY_IN_RKE2 = ("cni", "kube-scheduler-extra-mount", "kube-scheduler-image", "profile")


class InstallerFormat(NamedTuple):
    """Where one installer keeps a scheduler's settings. A path has dots, and `*` for each entry of a list or map."""

    title: str
    # The kinds of the installer's objects, and the ending of their API group.
    kinds: tuple[str, ...] = ()
    group: str = ""
    # Recognises a file of a format that has no kind.
    recognises: Callable[[Object], bool] | None = None
    # The paths at which whole files are embedded as text.
    texts: tuple[str, ...] = ()
    # The config as a map, to which the installer adds apiVersion and kind; or a function that builds the map.
    config: str | Callable[[Source], Source] = ""
    # The map at `config` counts as a config only if it has this key.
    config_key: str = ""
    # The path of the installer's settings for the scheduler.
    settings: str = ""
    # For each such setting, what it sets in the Pod: image, flags, mounts, configMap, replicas, or another field.
    pod_fields: Mapping[str, str] = {}
    # The settings that do not change how Pods are placed.
    harmless: tuple[str, ...] = ()
    version: str = ""
    # The kubeconfig that the installer passes by a flag, and not in the config.
    kubeconfig: str = ""
    # The installer takes the config from a separate document beside its own object.
    takes_loose_config: bool = False
    scheduler: str = ""
    # The scheduler sees the node's files without a mount, and the settings are mixed with those of other programs.
    configures_whole_node: bool = False

    def holds(self, value: Object) -> bool:
        if self.recognises:
            return "kind" not in value and self.recognises(value)
        return value.get("kind") in self.kinds and str(value.get("apiVersion")).partition("/")[0].endswith(self.group)

    def config_in(self, source: Source) -> Source | None:
        if callable(self.config):
            return self.config(source)
        for at, found in values_at(source.value, self.config):
            if isinstance(found, dict) and found and _is_config(found, self.config_key):
                return source._replace(value=HEADER | found, places={ROOT: at})
        return None


def _is_config(found: Object, needed_key: str) -> bool:
    """Return whether a map is a config. In a patch for Talos, `$patch` only deletes the earlier config."""
    return "$patch" not in found and (not needed_key or needed_key in found)


def _is_k3s(value: Object) -> bool:
    return not _RANCHER_FLAGS.keys().isdisjoint(value)


def _is_rke2(value: Object) -> bool:
    return _is_k3s(value) and ("rke2" in str(value) or not value.keys().isdisjoint(_ONLY_IN_RKE2))


def values_at(value: Any, path: str, at: FieldPath = ROOT) -> Iterator[tuple[FieldPath, Any]]:
    if path == WHOLE:
        yield at, value
        return
    step, _, rest = path.partition(".")
    entries = value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list) else {}
    for key in entries if step == "*" else [step] if step in entries else []:
        yield from values_at(entries[key], rest, at / key) if rest else [(at / key, entries[key])]


def _is_the_charts(values: Object) -> bool:
    has_plugins = isinstance(dig(values, "plugins", "enabled"), list) or isinstance(values.get("pluginConfig"), list)
    is_telling = has_plugins or SCHEDULER_PLUGINS in str(dig(values, "scheduler", "image"))
    return is_telling and values.keys() <= {"scheduler", "controller", "plugins", "pluginConfig", "global"}


def _charts_config(source: Source) -> Source:
    """Build the config that the scheduler-plugins chart would render from these values."""
    values, first = source.value, ROOT / "profiles" / 0
    usual = ["Coscheduling", "CapacityScheduling", "NodeResourceTopologyMatch", "NodeResourcesAllocatable"]
    chosen = {"enabled": usual, "disabled": ["PrioritySort"]} | map_at(values, "plugins")
    places = {ROOT: ROOT, first: ROOT, first / "schedulerName": ROOT / "scheduler" / "name"}
    places[first / "plugins"] = places[first / "plugins" / "multiPoint"] = ROOT / "plugins"
    plugins = {}
    for side in ("enabled", "disabled"):
        plugins[side] = [{"name": str(name)[:1].upper() + str(name)[1:]} for name in list_at(chosen, side)]
        for index in range(len(plugins[side])):
            places[first / "plugins" / "multiPoint" / side / index / "name"] = ROOT / "plugins" / side / index
    waiting = [{"name": "Coscheduling", "args": {"permitWaitingTimeSeconds": 10}}]
    profile = {
        "schedulerName": dig(values, "scheduler", "name") or "scheduler-plugins-scheduler",
        "plugins": {"multiPoint": plugins},
        "pluginConfig": values.get("pluginConfig", waiting if {"name": "Coscheduling"} in plugins["enabled"] else []),
    }
    return source._replace(value=HEADER | {"profiles": [profile]}, places=places)


def _cluster_api(kind: str, spec: str, version: str = "") -> InstallerFormat:
    return _KUBEADM._replace(
        title="Cluster API",
        kinds=(kind,),
        group="cluster.x-k8s.io",
        texts=(f"{spec}.files.*.content",),
        settings=f"{spec}.clusterConfiguration.scheduler",
        version=version,
    )


_KUBEADM = InstallerFormat(
    "kubeadm",
    ("ClusterConfiguration",),
    "kubeadm.k8s.io",
    settings="scheduler",
    pod_fields={"extraArgs": "flags", "extraVolumes": "mounts", "extraEnvs": "env"},
    version="kubernetesVersion",
    kubeconfig=KUBEADM_KUBECONFIG,
)
_K3S = InstallerFormat(
    "k3s",
    recognises=_is_k3s,
    settings=WHOLE,
    pod_fields=_RANCHER_FLAGS,
    kubeconfig=K3S_KUBECONFIG,
    configures_whole_node=True,
)
_TALOS_POD_FIELDS = {"image": "image", "extraArgs": "flags", "extraVolumes": "mounts", "resources": "resources"}
_PLACEMENT = ("image", "command", "resources", "priorityClassName", "nodeSelector", "affinity", "tolerations")

FORMATS = (
    InstallerFormat("a ConfigMap", ("ConfigMap",), texts=("data.*",)),
    InstallerFormat("a Secret", ("Secret",), texts=("stringData.*",)),
    _KUBEADM,
    _cluster_api("KubeadmControlPlane", "spec.kubeadmConfigSpec", "spec.version"),
    _cluster_api("KubeadmControlPlaneTemplate", "spec.template.spec.kubeadmConfigSpec"),
    _cluster_api("KubeadmConfig", "spec"),
    _cluster_api("KubeadmConfigTemplate", "spec.template.spec"),
    InstallerFormat("Cluster API", ("RKE2ControlPlane",), "cluster.x-k8s.io", texts=("spec.files.*.content",)),
    _K3S._replace(
        title="RKE2",
        recognises=_is_rke2,
        pod_fields=_RANCHER_FLAGS | {"kube-scheduler-image": "image"},
        kubeconfig=RKE2_KUBECONFIG,
    ),
    _K3S,
    InstallerFormat(
        "Talos",
        recognises=lambda value: isinstance(dig(value, "cluster", "scheduler"), dict),
        config="cluster.scheduler.config",
        settings="cluster.scheduler",
        pod_fields=_TALOS_POD_FIELDS,
        harmless=("config",),
    ),
    InstallerFormat(
        "Talos",
        ("KubeSchedulerConfig",),
        "v1alpha1",
        config="config",
        settings=WHOLE,
        pod_fields=_TALOS_POD_FIELDS,
        harmless=("apiVersion", "kind", "config", "enabled"),
    ),
    InstallerFormat(
        "kOps",
        ("Cluster",),
        "kops.k8s.io",
        texts=("spec.fileAssets.*.content",),
        settings="spec.kubeScheduler",
        pod_fields={"image": "image"},
        harmless=("logLevel", "logFormat", "leaderElection", "kubeconfig", "master"),
        version="spec.kubernetesVersion",
        takes_loose_config=True,
    ),
    InstallerFormat(
        "AKS",
        ("SchedulerConfiguration",),
        "aks.azure.com",
        texts=("spec.rawConfig",),
        config="spec",
        config_key="profiles",
    ),
    InstallerFormat(
        "OpenShift's secondary scheduler",
        ("SecondaryScheduler",),
        "operator.openshift.io",
        settings="spec",
        pod_fields={"schedulerImage": "image", "schedulerConfig": "configMap"},
        harmless=("managementState", "logLevel", "operatorLogLevel", "observedConfig"),
    ),
    InstallerFormat(
        "the scheduler-plugins chart",
        recognises=_is_the_charts,
        config=_charts_config,
        settings="scheduler",
        pod_fields={"replicaCount": "replicas"} | {name: name for name in _PLACEMENT},
        harmless=("name", "leaderElect"),
        scheduler=SCHEDULER_PLUGINS,
    ),
)
