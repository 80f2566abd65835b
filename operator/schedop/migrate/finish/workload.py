"""Carries a hand-written Deployment or Pod over to `workload`."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from schedop.api import names
from schedop.files.setup.container import SchedulerContainer
from schedop.files.sources import Origin
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.migrate.image import Image
from schedop.migrate.report import MigrationReport
from schedop.problems.text import show
from schedop.resources.objects import RESTRICTED_CONTAINER, selector

# What the API server fills in, as `kubectl get` shows it.
_SERVER_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "enableServiceLinks": True,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "imagePullPolicy": "IfNotPresent",
    "preemptionPolicy": "PreemptLowerPriority",
    "automountServiceAccountToken": True,
}
_HOST_ACCESS = ("hostNetwork", "hostPID", "hostIPC")
_SET_BY_US = "the operator sets its own"
_POD_DROPPED = {
    **dict.fromkeys(
        ("serviceAccountName", "serviceAccount"),
        "the shipped ServiceAccount has a scheduler's rights; bind any further roles to it",
    ),
    "securityContext": "the Pod runs at the restricted Pod Security level",
    "nodeName": "the Pods are scheduled",
    "priority": "it follows from priorityClassName",
    "restartPolicy": "a Deployment's Pods always restart",
    "automountServiceAccountToken": "the scheduler connects with its ServiceAccount",
}
_CONTAINER_DROPPED = dict.fromkeys(
    ("livenessProbe", "readinessProbe", "startupProbe", "ports", "securityContext"), _SET_BY_US
)
_TOOL_ANNOTATIONS = re.compile(r"checksum|kubernetes\.io/|argoproj\.io/|helm\.sh/|configMapVersion")
_LEFT_BEHIND = {
    "secretName": "Secret",
    "claimName": "PersistentVolumeClaim",
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "imagePullSecrets"), "Secret"),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
}


class WorkloadConverter:
    def __init__(
        self, running: SchedulerContainer, name: str, replaced_volumes: set[str], report: MigrationReport
    ) -> None:
        self._running, self._name, self._spent, self._report = running, name, replaced_volumes, report
        self._at = running.template / "spec"
        self._pod = copy.deepcopy(map_at(running.pod, "spec"))
        self._dropped_volumes: set[str] = set()

    def convert(self, image: Image) -> Object:
        workload: Object = {}
        replicas = dig(self._running.source.value, "spec", "replicas")
        if replicas == 0:
            self._report.changed(Origin(self._running.source) / "spec" / "replicas", "is 0, but a profile always runs")
        elif replicas == 1:
            self._report.changed(
                Origin(self._running.source) / "spec" / "replicas", "is now 2, so that a second replica stands by"
            )
        elif replicas is not None:
            workload["replicas"] = replicas
        pod = self._pod_fields()
        volumes = list(self._volumes())
        ours = self._own_container()
        if resources := ours.pop("resources", None):
            workload["resources"] = resources
        if image.command is not None:
            ours["command"] = image.command
        sidecars = list(self._sidecars("containers"))
        pod["containers"] = [{"name": names.CONTAINER, **ours}, *sidecars] if ours else sidecars
        pod["initContainers"] = list(self._sidecars("initContainers"))
        mounted = {
            str(dig(m, "name"))
            for kind in ("containers", "initContainers")
            for c in pod[kind]
            for m in list_at(c, "volumeMounts")
        }
        for index, volume in volumes:
            if str(volume.get("name")) in mounted:
                pod.setdefault("volumes", []).append(volume)
                self._report_left_behind(volume, self._at / "volumes" / index)
        template = _filled({"metadata": _filled({"annotations": self._annotations()}), "spec": _filled(pod)})
        return workload | _filled({"podTemplate": template})

    def _pod_fields(self) -> Object:
        kept = {}
        for key, value in _written(self._pod).items():
            if key == "serviceAccount" and "serviceAccountName" in self._pod:
                continue  # The API server's copy of it.
            if key in _HOST_ACCESS:
                self._report.lost(self._at / key, "schedulers run without access to their host")
            elif key in _POD_DROPPED:
                self._report.dropped(self._at / key, _POD_DROPPED[key])
            elif key not in ("containers", "initContainers", "volumes"):
                kept[key] = value
                self._retarget(value, self._at / key)
                self._report_left_behind({key: value}, self._at)
        return kept

    def _annotations(self) -> Object:
        at, metadata = self._running.template / "metadata", map_at(self._running.pod, "metadata")
        if metadata.get("labels"):
            self._report.dropped(at / "labels", f"{_SET_BY_US}; add others under workload.podTemplate")
        kept = {}
        for key, value in map_at(metadata, "annotations").items():
            if _TOOL_ANNOTATIONS.search(key):
                self._report.dropped(at / "annotations" / key, "belongs to the tool that deployed the old scheduler")
            else:
                kept[key] = value
        return kept

    def _retarget(self, value: Any, origin: Origin) -> None:
        """Change the selectors that matched the old scheduler's Pods, so that they match the new scheduler's Pods."""
        labels = map_at(self._running.pod, "metadata", "labels")
        for key, child in _children(value):
            wanted = [(name, [value]) for name, value in map_at(child, "matchLabels").items()]
            wanted += [
                (
                    str(dig(expression, "key")),
                    list_at(expression, "values") if dig(expression, "operator") == "In" else [],
                )
                for expression in list_at(child, "matchExpressions")
            ]
            if key == "labelSelector" and wanted and all(labels.get(name) in values for name, values in wanted):
                value[key] = {"matchLabels": selector(self._name)}
                self._report.changed(origin / key, "now selects the profile's Pods; a rollout needs room for one more")
            else:
                self._retarget(child, origin / key)

    def _volumes(self) -> Iterator[tuple[int, Object]]:
        for index, volume in enumerate(list_at(self._pod, "volumes")):
            name = str(dig(volume, "name"))
            if name in self._spent and not self._is_shared(name):
                self._dropped_volumes.add(name)
            elif dig(volume, "hostPath") is not None:
                path = show(dig(volume, "hostPath", "path"))
                self._report.lost(
                    self._at / "volumes" / index,
                    f"schedulers run without access to their host, so {path} is not mounted",
                )
                self._dropped_volumes.add(name)
            elif name.startswith("kube-api-access-"):
                self._dropped_volumes.add(name)
            elif isinstance(volume, dict):
                yield index, volume

    def _is_shared(self, volume: str) -> bool:
        mounts = (
            mount for container in self._running.others() for mount in list_at(container.container, "volumeMounts")
        )
        return any(dig(mount, "name") == volume for mount in mounts)

    def _mounts(self, container: Object, also_dropped: set[str]) -> list[Any]:
        dropped = self._dropped_volumes | also_dropped
        return [mount for mount in list_at(container, "volumeMounts") if str(dig(mount, "name")) not in dropped]

    def _own_container(self) -> Object:
        origin, kept = self._running.origin, {}
        container = _written(self._running.container) | {
            "volumeMounts": self._mounts(self._running.container, self._spent)
        }
        if dig(container, "securityContext", "privileged"):
            self._report.lost(origin / "securityContext" / "privileged", "schedulers run without access to their host")
        for key, value in _filled(container).items():
            if key in _CONTAINER_DROPPED:
                self._report.dropped(origin / key, _CONTAINER_DROPPED[key])
            elif key not in ("name", "image", "command", "args"):
                kept[key] = value
        self._report_left_behind(kept, origin)
        return kept

    def _sidecars(self, kind: str) -> Iterator[Object]:
        for index, written in enumerate(list_at(self._pod, kind)):
            if (kind, index) == ("containers", self._running.position) or not isinstance(written, dict):
                continue
            origin = self._at / kind / index
            # In an init container, this default is what makes it a sidecar.
            restart = {"restartPolicy": written.get("restartPolicy")}
            container = _filled(_written(written) | restart | {"volumeMounts": self._mounts(written, set())})
            if container.get("name") == names.CONTAINER:
                container["name"] = "sidecar"
                self._report.changed(origin / "name", f"is now sidecar, since {names.CONTAINER} is the scheduler's")
            for number, port in enumerate(list_at(container, "ports")):
                if isinstance(port, dict) and port.pop("hostPort", None):
                    self._report.lost(
                        origin / "ports" / number / "hostPort", "schedulers run without access to their host"
                    )
            self._restrict(container, origin / "securityContext")
            self._report_left_behind(container, origin)
            yield container

    def _restrict(self, container: Object, origin: Origin) -> None:
        context = map_at(container, "securityContext")
        container.pop("securityContext", None)
        forbidden = {"privileged": True, "allowPrivilegeEscalation": True, "runAsUser": 0}
        for key in [key for key, value in forbidden.items() if context.get(key, "") == value]:
            self._report.lost(origin / key, "the restricted Pod Security level forbids it")
        if set(map(str, list_at(context, "capabilities", "add"))) - {"NET_BIND_SERVICE"}:
            self._report.lost(origin / "capabilities", "the restricted Pod Security level forbids added capabilities")
        kept = {key: context[key] for key in ("runAsUser", "runAsGroup", "readOnlyRootFilesystem") if context.get(key)}
        if kept:
            container["securityContext"] = kept | RESTRICTED_CONTAINER
        self._report.changed(origin, "the container now runs at the restricted Pod Security level, and not as root")

    def _report_left_behind(self, value: Any, origin: Origin, kind: str | None = None) -> None:
        for key, child in _children(value):
            holder = _LEFT_BEHIND.get(str(key)) or (kind if key == "name" or isinstance(key, int) else None)
            if holder and isinstance(child, str):
                text = f"the {holder} {child} stays in the old namespace; copy it to {names.SCHEDULER_NAMESPACE}"
                self._report.lost(origin / key, text)
            else:
                self._report_left_behind(child, origin / key, holder)


def _children(value: Any) -> list[tuple[Any, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _filled(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value not in (None, {}, [])}


def _written(fields: Object) -> Object:
    unset = dict.fromkeys(_HOST_ACCESS, False) | _SERVER_DEFAULTS
    return {key: value for key, value in _filled(fields).items() if unset.get(key) != value}
