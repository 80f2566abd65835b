"""A profile as the config of a cluster's own scheduler, with the patch for its installer."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from schedop.api.names import CONTAINER, DEFAULT_SCHEDULER
from schedop.api.profile import KAI, KUBE_SCHEDULER
from schedop.files.setup.formats import HEADER, K3S_KUBECONFIG, KUBEADM_KUBECONFIG
from schedop.gojson.values import Object, list_at, map_at
from schedop.problems.errors import InputError
from schedop.schedulers.validation import ValidatedSpec

_KUBEADM_FILE, _K3S_FILE = "/etc/kubernetes/scheduler-config.yaml", "/etc/rancher/k3s/scheduler-config.yaml"
_V1BETA4_SINCE = 31
_RBAC = "rbac.authorization.k8s.io"
_OF_A_SECOND_SCHEDULER = ("leaderElect", "resourceName", "resourceNamespace")


class InstallerFile(NamedTuple):
    what_to_do: str
    document: Object


def installer_files(installer: str, validated: ValidatedSpec) -> list[InstallerFile]:
    if validated.scheduler.name == KAI:
        raise InputError("KAI cannot be a cluster's default scheduler")
    if cause := _why_it_would_not_start(installer, validated):
        raise InputError(f"{cause}, so the cluster's only scheduler would stop; run it as a profile instead")
    return list(INSTALLERS[installer](_config(validated), validated))


def _why_it_would_not_start(installer: str, validated: ValidatedSpec) -> str | None:
    pod = map_at(validated.spec.workload.pod_template, "spec")
    for container in (*list_at(pod, "containers"), *list_at(pod, "initContainers")):
        if container.get("name") != CONTAINER or container.get("volumeMounts"):
            return f"{installer} would leave out the sidecars and mounts of spec.workload.podTemplate"
    if not _has_own_image(validated):
        return None
    if installer == "k3s":
        return f"k3s runs upstream's kube-scheduler, and this needs {validated.image}"
    if installer.startswith("talos") and not re.search(r":v1\.[0-9]+\.[0-9]+[^/]*$", validated.image):
        return f"Talos takes only an image whose tag is a Kubernetes version, and this needs {validated.image}"
    if installer.startswith("talos") and validated.scheduler.name != KUBE_SCHEDULER:
        return "Talos starts /usr/local/bin/kube-scheduler, which an image of scheduler-plugins lacks"
    if validated.runtime.command == ["/kube-scheduler"]:
        return f"kubeadm looks for kube-scheduler on the PATH, and {validated.image} has it elsewhere"
    return None


def cautions(validated: ValidatedSpec) -> Iterator[str]:
    if others := [name for name in _served(validated) if name != _main_name(validated)]:
        yield f"it serves {', '.join(others)} too, so delete the profile before you apply this"
    if _main_name(validated) != DEFAULT_SCHEDULER:
        yield f"{_main_name(validated)} is now {DEFAULT_SCHEDULER}; Pods that name it still need the profile"
    if validated.spec.workload.pod_template:
        yield "spec.workload.podTemplate is left out"


def _has_own_image(validated: ValidatedSpec) -> bool:
    return validated.scheduler.name != KUBE_SCHEDULER or bool(validated.spec.custom_plugins)


def _served(validated: ValidatedSpec) -> list[str]:
    return list(validated.runtime.pipelines)


def _main_name(validated: ValidatedSpec) -> str:
    served, route = _served(validated), validated.spec.route
    if DEFAULT_SCHEDULER in served:
        return DEFAULT_SCHEDULER
    return (route.scheduler_name if route else "") or served[0]


def _config(validated: ValidatedSpec) -> Object:
    """Return the config for the cluster's own scheduler.

    No defaults are added, so that they follow cluster upgrades.
    """
    config = HEADER | validated.spec.config | HEADER
    main = _served(validated).index(_main_name(validated))
    profiles = [map_at(profile) for profile in list_at(config, "profiles")] or [{}]
    profiles[main] = {"schedulerName": ""} | profiles[main] | {"schedulerName": DEFAULT_SCHEDULER}
    election = {
        key: value for key, value in map_at(config, "leaderElection").items() if key not in _OF_A_SECOND_SCHEDULER
    }
    config |= {"leaderElection": election, "profiles": profiles}
    # Installers pass --profiling=false, which the scheduler ignores beside --config.
    config.setdefault("enableProfiling", False)
    return {key: value for key, value in config.items() if value != {}}


def _connecting(config: Object, kubeconfig: str) -> Object:
    """Put the kubeconfig's path into the config, because the scheduler ignores --kubeconfig when --config is given."""
    return config | {"clientConnection": map_at(config, "clientConnection") | {"kubeconfig": kubeconfig}}


def _flags(validated: ValidatedSpec) -> dict[str, str]:
    pairs = (argument.removeprefix("--").partition("=") for argument in validated.runtime.args)
    return {name: value for name, _, value in pairs if name != "config"}


def _plugin_rights(validated: ValidatedSpec) -> InstallerFile:
    """Return the role with which the cluster's own scheduler can read what the added plugins need."""
    needed = [need.resource for need in validated.runtime.dependencies]
    resources = [("scheduling.k8s.io", "priorityclasses"), *((resource.group, resource.plural) for resource in needed)]
    rules = [
        {"apiGroups": [group], "resources": [plural], "verbs": ["get", "list", "watch"]} for group, plural in resources
    ]
    header = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": "scheduler-plugins-reader"}}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "scheduler-plugins-reader"},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": "system:kube-scheduler"}],
    }
    items = [header | {"kind": "ClusterRole", "rules": rules}, header | {"kind": "ClusterRoleBinding"} | binding]
    listed = ",".join(f"{plural}.{group}" for group, plural in resources)
    return InstallerFile(
        "First apply this document with kubectl. The scheduler places no Pod without these APIs, so go on only if\n"
        f"this command succeeds: kubectl get {listed} -A --as=system:kube-scheduler",
        {"apiVersion": "v1", "kind": "List", "items": items},
    )


def _kubeadm(config: Object, validated: ValidatedSpec) -> Iterator[InstallerFile]:
    if validated.scheduler.name != KUBE_SCHEDULER:
        yield _plugin_rights(validated)
    yield InstallerFile(f"Save as {_KUBEADM_FILE} on each control-plane node.", _connecting(config, KUBEADM_KUBECONFIG))
    flags, is_new = {"config": _KUBEADM_FILE} | _flags(validated), validated.release.minor >= _V1BETA4_SINCE
    mount = {"name": "config", "hostPath": _KUBEADM_FILE, "mountPath": _KUBEADM_FILE, "readOnly": True}
    scheduler = {
        "extraArgs": [{"name": name, "value": value} for name, value in flags.items()] if is_new else flags,
        "extraVolumes": [mount | {"pathType": "File"}],
    }
    yield InstallerFile(
        "Merge into your kubeadm config and the ConfigMap kube-system/kubeadm-config. Then, on one node at a time:\n"
        "kubeadm init phase control-plane scheduler --config YOUR-KUBEADM-CONFIG",
        {
            "apiVersion": f"kubeadm.k8s.io/v1beta{4 if is_new else 3}",
            "kind": "ClusterConfiguration",
            "scheduler": scheduler,
        },
    )
    if _has_own_image(validated):
        # Only root may read the kubeconfig that kubeadm writes, and such an image may name another user.
        container = {"name": "kube-scheduler", "image": validated.image, "securityContext": {"runAsUser": 0}}
        yield InstallerFile(
            "Save as kube-scheduler.yaml in the folder that kubeadm's patches.directory names, at upgrades too.",
            {"spec": {"containers": [container]}},
        )


def _k3s(config: Object, validated: ValidatedSpec) -> Iterator[InstallerFile]:
    yield InstallerFile(f"Save as {_K3S_FILE} on each server.", _connecting(config, K3S_KUBECONFIG))
    flags = [f"{name}={value}" for name, value in ({"config": _K3S_FILE} | _flags(validated)).items()]
    text = "Save as /etc/rancher/k3s/config.yaml.d/scheduler.yaml, and restart k3s on one server at a time."
    yield InstallerFile(text, {"kube-scheduler-arg+": flags})


def _talos(config: Object, validated: ValidatedSpec) -> Iterator[InstallerFile]:
    other = "If the machine config has a KubeSchedulerConfig document, as from Talos 1.14, use --for talos-1.14."
    return _talos_patch(config, validated, lambda settings: {"cluster": {"scheduler": settings}}, other)


def _talos_document(config: Object, validated: ValidatedSpec) -> Iterator[InstallerFile]:
    header = {"apiVersion": "v1alpha1", "kind": "KubeSchedulerConfig"}
    other = "If the machine config has cluster.scheduler, as before Talos 1.14, use --for talos."
    return _talos_patch(config, validated, lambda settings: header | settings, other)


def _talos_patch(
    config: Object, validated: ValidatedSpec, wrap: Callable[[Object], Object], other_form: str
) -> Iterator[InstallerFile]:
    """Yield the two documents of a patch for Talos, which sets the kubeconfig itself."""
    yield InstallerFile(
        f"{other_form}\nSave both documents as scheduler.yaml. Then, for one control-plane node at a time:\n"
        "talosctl patch machineconfig --nodes NODE --patch @scheduler.yaml\n"
        "Talos appends to lists, so this document first deletes any earlier config.",
        wrap({"config": {"$patch": "delete"}}),
    )
    settings = {
        "config": config,
        "extraArgs": _flags(validated),
        "image": _has_own_image(validated) and validated.image,
    }
    yield InstallerFile("The new config.", wrap({key: value for key, value in settings.items() if value}))


INSTALLERS: dict[str, Callable[[Object, ValidatedSpec], Iterator[InstallerFile]]] = {
    "kubeadm": _kubeadm,
    "k3s": _k3s,
    "talos": _talos,
    "talos-1.14": _talos_document,
}
