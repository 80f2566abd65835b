"""A profile as the config of a cluster's own scheduler, with the patch for its installer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from schedop.api.profile import KAI, KUBE_SCHEDULER
from schedop.files.setup.hosts import HEADER, KUBEADM_KUBECONFIG
from schedop.gojson.values import Object, list_at, map_at
from schedop.problems.errors import InputError
from schedop.schedulers.judge import Verdict
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER

_KUBEADM_FILE, _K3S_FILE = "/etc/kubernetes/scheduler-config.yaml", "/etc/rancher/k3s/scheduler-config.yaml"
_K3S_KUBECONFIG = "/var/lib/rancher/k3s/server/cred/scheduler.kubeconfig"
_V1BETA4_SINCE = 31
_OF_A_SECOND_SCHEDULER = ("leaderElect", "resourceName", "resourceNamespace")


class Piece(NamedTuple):
    what_to_do: str
    document: Object


def pieces_for(installer: str, verdict: Verdict) -> list[Piece]:
    if verdict.scheduler.name == KAI:
        raise InputError("KAI cannot be a cluster's default scheduler")
    if _has_own_image(verdict) and installer != "kubeadm":
        raise InputError(f"{installer} runs upstream's kube-scheduler, and this needs {verdict.image}; use a route")
    return list(INSTALLERS[installer](_config(verdict), verdict))


def cautions(verdict: Verdict) -> Iterator[str]:
    if others := [name for name in _served(verdict) if name != _main_name(verdict)]:
        yield f"it serves {', '.join(others)} too, so delete the profile before you apply this"
    if _main_name(verdict) != DEFAULT_SCHEDULER:
        yield f"{_main_name(verdict)} is now {DEFAULT_SCHEDULER}; Pods that name it still need the profile"
    if verdict.spec.workload.pod_template:
        yield "spec.workload.podTemplate is left out, with any sidecar and any mounted file"
    for need in verdict.runtime.dependencies if verdict.scheduler.name != KUBE_SCHEDULER else ():
        yield f"the user system:kube-scheduler must be allowed to list and watch {need.resource.plural}"


def _has_own_image(verdict: Verdict) -> bool:
    return verdict.scheduler.name != KUBE_SCHEDULER or bool(verdict.spec.custom_plugins)


def _served(verdict: Verdict) -> list[str]:
    return list(verdict.runtime.pipelines)


def _main_name(verdict: Verdict) -> str:
    served, route = _served(verdict), verdict.spec.route
    if DEFAULT_SCHEDULER in served:
        return DEFAULT_SCHEDULER
    return (route.scheduler_name if route else "") or served[0]


def _config(verdict: Verdict) -> Object:
    """As it was written, so that the defaults follow the cluster through its upgrades."""
    config = HEADER | verdict.spec.config | HEADER
    main = _served(verdict).index(_main_name(verdict))
    profiles = [map_at(each) for each in list_at(config, "profiles")] or [{}]
    profiles[main] = {"schedulerName": ""} | profiles[main] | {"schedulerName": DEFAULT_SCHEDULER}
    election = {
        key: each for key, each in map_at(config, "leaderElection").items() if key not in _OF_A_SECOND_SCHEDULER
    }
    config |= {"leaderElection": election, "profiles": profiles}
    return {key: value for key, value in config.items() if value != {}}


def _connecting(config: Object, kubeconfig: str) -> Object:
    """The installer's --kubeconfig is ignored beside --config."""
    return config | {"clientConnection": map_at(config, "clientConnection") | {"kubeconfig": kubeconfig}}


def _flags(verdict: Verdict) -> dict[str, str]:
    pairs = (argument.removeprefix("--").partition("=") for argument in verdict.runtime.args)
    return {name: value for name, _, value in pairs if name != "config"}


def _kubeadm(config: Object, verdict: Verdict) -> Iterator[Piece]:
    yield Piece(f"Save as {_KUBEADM_FILE} on each control-plane node.", _connecting(config, KUBEADM_KUBECONFIG))
    flags, is_new = {"config": _KUBEADM_FILE} | _flags(verdict), verdict.release.minor >= _V1BETA4_SINCE
    mount = {"name": "config", "hostPath": _KUBEADM_FILE, "mountPath": _KUBEADM_FILE, "readOnly": True}
    scheduler = {
        "extraArgs": [{"name": name, "value": value} for name, value in flags.items()] if is_new else flags,
        "extraVolumes": [mount | {"pathType": "File"}],
    }
    yield Piece(
        "Merge into your kubeadm config and the ConfigMap kube-system/kubeadm-config. Then, on one node at a time:\n"
        "kubeadm init phase control-plane scheduler --config YOUR-KUBEADM-CONFIG",
        {
            "apiVersion": f"kubeadm.k8s.io/v1beta{4 if is_new else 3}",
            "kind": "ClusterConfiguration",
            "scheduler": scheduler,
        },
    )
    if _has_own_image(verdict):
        yield Piece(
            "Save as kube-scheduler.yaml in a folder, and give kubeadm that folder as --patches, at upgrades too.",
            {"spec": {"containers": [{"name": "kube-scheduler", "image": verdict.image}]}},
        )


def _k3s(config: Object, verdict: Verdict) -> Iterator[Piece]:
    yield Piece(f"Save as {_K3S_FILE} on each server.", _connecting(config, _K3S_KUBECONFIG))
    flags = [f"{name}={value}" for name, value in ({"config": _K3S_FILE} | _flags(verdict)).items()]
    text = "Save as /etc/rancher/k3s/config.yaml.d/scheduler.yaml, and restart k3s on one server at a time."
    yield Piece(text, {"kube-scheduler-arg+": flags})


def _talos(config: Object, verdict: Verdict) -> Iterator[Piece]:
    """Talos sets the kubeconfig itself."""
    scheduler = {"config": config} | ({"extraArgs": _flags(verdict)} if _flags(verdict) else {})
    text = "Save as scheduler.yaml. Then, for one control-plane node at a time:\n"
    yield Piece(
        f"{text}talosctl patch machineconfig --nodes NODE --patch @scheduler.yaml",
        {"cluster": {"scheduler": scheduler}},
    )


INSTALLERS: dict[str, Callable[[Object, Verdict], Iterator[Piece]]] = {
    "kubeadm": _kubeadm,
    "k3s": _k3s,
    "talos": _talos,
}
