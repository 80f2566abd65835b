"""Builds the Pod that an installer would make of its settings, so that the other modules deal only with Pods."""

import json
from typing import Any

from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.formats import InstallerFormat, values_at
from schedop.files.sources import Origin, Source
from schedop.gojson.values import Object, dig, list_at
from schedop.problems.problem import ROOT, FieldPath
from schedop.schedulers.release import Release
from schedop.schedulers.validation import scheduler_named

_TEMPLATE = ROOT / "spec" / "template"
_POD = _TEMPLATE / "spec"
_CONTAINER = _POD / "containers" / 0
_OF_THE_CONTAINER = ("image", "command", "resources", "env")
_CONFIG_FOLDER = "/etc/kubernetes/config"


def installer_container(form: InstallerFormat, source: Source, config: Source | None) -> SchedulerContainer | None:
    """Build the container that an installer would run, or return None if the object has no scheduler settings."""
    at, settings = next(values_at(source.value, form.settings), (ROOT, None))
    settings = settings if isinstance(settings, dict) else {}
    if not form.settings or not (settings or config) or dig(settings, "config", "$patch"):
        return None
    builder = _DeploymentBuilder(at)
    _add_installer_defaults(builder, form, source, at)
    written = {key: value for key, value in settings.items() if value not in (None, "", {}, [])}
    for key, what in form.pod_fields.items():
        if key in written:
            builder.put(what, written[key], at / key)
    others = [] if form.configures_whole_node else written.keys() - {*form.pod_fields, *form.harmless}
    unread = tuple(Origin(source, at / key) for key in written if key in others)
    api_server = source._replace(value=builder.deployment, places=builder.places)
    pod = builder.deployment["spec"]["template"]
    return SchedulerContainer(api_server, Origin(api_server, _TEMPLATE), pod, 0, config, form, unread)


def _add_installer_defaults(
    builder: "_DeploymentBuilder", form: InstallerFormat, source: Source, at: FieldPath
) -> None:
    for where, version in values_at(source.value, form.version):
        if release := Release.parse(str(version)):
            builder.put("image", f"{scheduler_named(form.scheduler).repository}:{release.upstream()}", where)
    if form.kubeconfig:
        builder.add_flag("kubeconfig", form.kubeconfig, at)


class _DeploymentBuilder:
    def __init__(self, settings: FieldPath) -> None:
        self._container: Object = {"args": [], "volumeMounts": []}
        self._pod: Object = {"containers": [self._container], "volumes": []}
        self.deployment: Object = {"spec": {"template": {"spec": self._pod}}}
        self.places = dict.fromkeys((ROOT / "spec", _TEMPLATE, _POD, _CONTAINER), settings)

    def put(self, what: str, value: Any, at: FieldPath) -> None:
        if what == "flags":
            self._add_flags(value, at)
        elif what == "mounts":
            for index, volume in enumerate(list_at(value)):
                self._mount(dig(volume, "mountPath"), {"hostPath": {"path": dig(volume, "hostPath")}}, at / index)
        elif what == "configMap":
            self._mount(_CONFIG_FOLDER, {"configMap": {"name": value}}, at)
            self.add_flag("config", f"{_CONFIG_FOLDER}/config.yaml", at)
        elif what == "replicas":
            self.deployment["spec"][what], self.places[ROOT / "spec" / what] = value, at
        elif what in _OF_THE_CONTAINER:
            self._container[what], self.places[_CONTAINER / what] = value, at
        else:
            self._pod[what], self.places[_POD / what] = value, at

    def add_flag(self, name: object, value: object, at: FieldPath) -> None:
        self.places[_CONTAINER / "args" / len(self._container["args"])] = at
        self._container["args"].append(f"--{name}={value if isinstance(value, str) else json.dumps(value)}")

    def _add_flags(self, flags: Any, at: FieldPath) -> None:
        """Add flags from a map, from kubeadm's list of names and values, or from k3s' texts like name=value."""
        if isinstance(flags, str):
            self._add_written_flag(flags, at)
        for index, flag in enumerate(list_at(flags)):
            if isinstance(flag, str):
                self._add_written_flag(flag, at / index)
            else:
                self.add_flag(dig(flag, "name"), dig(flag, "value"), at / index)
        for name, value in flags.items() if isinstance(flags, dict) else ():
            self.add_flag(name, value, at / name)

    def _add_written_flag(self, text: str, at: FieldPath) -> None:
        name, has_value, value = text.lstrip("-").partition("=")
        self.add_flag(name, value if has_value else "true", at)

    def _mount(self, path: object, volume: Object, at: FieldPath) -> None:
        number = len(self._pod["volumes"])
        self.places[_POD / "volumes" / number] = at
        self._pod["volumes"].append({"name": f"volume-{number}", **volume})
        self._container["volumeMounts"].append({"name": f"volume-{number}", "mountPath": path})
