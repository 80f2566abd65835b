"""The container that runs a scheduler, and the files that it sees."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from schedop.files.setup.command_line import Word, expanded, unwrap_entrypoint, unwrap_shell
from schedop.files.setup.formats import InstallerFormat
from schedop.files.setup.image import ImageReference
from schedop.files.sources import Origin, Source
from schedop.gojson.values import Object, dig, list_at, map_at


class Mounted(NamedTuple):
    volume: str
    is_declared: bool
    # Empty unless the file would come from a ConfigMap.
    config_map: str
    key: str


@dataclass(frozen=True, eq=False)
class SchedulerContainer:
    source: Source
    template: Origin
    pod: Object
    position: int
    # A config that an installer hands over without a flag of the user's.
    config: Source | None = None
    # Set if this container was built from an installer's settings.
    installer: InstallerFormat | None = None
    # The installer's settings for the scheduler that have no part in that Pod.
    unread: tuple[Origin, ...] = ()
    list_name: str = "containers"

    @property
    def container(self) -> Object:
        return map_at(self.pod, "spec", self.list_name, self.position)

    @property
    def origin(self) -> Origin:
        return self.template / "spec" / self.list_name / self.position

    @property
    def image(self) -> ImageReference:
        return ImageReference.parse(str(self.container.get("image") or ""))

    @property
    def account(self) -> str:
        return str(dig(self.pod, "spec", "serviceAccountName") or dig(self.pod, "spec", "serviceAccount") or "")

    @property
    def is_static(self) -> bool:
        """Return whether this is a static Pod, to which the kubelet gives no token."""
        return bool(self.installer.kubeconfig) if self.installer else self.source.kind == "Pod" and not self.account

    @property
    def is_whole(self) -> bool:
        """Return whether this is a whole workload, and not a kustomize patch that has only some fields."""
        has_selector = self.source.kind == "Pod" or "selector" in map_at(self.source.value, "spec")
        return bool(self.installer) or (has_selector and "image" in self.container)

    def others(self) -> Iterator["SchedulerContainer"]:
        """Yield the Pod's other containers."""
        for list_name in ("containers", "initContainers"):
            for index, container in enumerate(list_at(self.pod, "spec", list_name)):
                if (list_name, index) != (self.list_name, self.position) and isinstance(container, dict):
                    yield SchedulerContainer(self.source, self.template, self.pod, index, list_name=list_name)

    @cached_property
    def variables(self) -> dict[str, str]:
        fields = {"metadata.namespace": self.source.namespace or None, "spec.serviceAccountName": self.account or None}
        for part in ("labels", "annotations"):
            fields |= {f"metadata.{part}['{key}']": text for key, text in map_at(self.pod, "metadata", part).items()}
        variables: dict[str, str] = {}
        for variable in list_at(self.container, "env"):
            value = fields.get(str(dig(variable, "valueFrom", "fieldRef", "fieldPath")), dig(variable, "value"))
            if isinstance(value, str):
                variables[str(variable.get("name"))] = expanded(value, variables)
        return variables

    @cached_property
    def written_words(self) -> list[Word]:
        return [
            (expanded(str(word), self.variables), self.origin / field / index)
            for field in ("command", "args")
            for index, word in enumerate(list_at(self.container, field))
        ]

    def words(self) -> list[Word]:
        """Return the scheduler's own command line, without any shell or wrapper."""
        return unwrap_entrypoint(unwrap_shell(self.written_words, self.variables))

    def mounted(self, path: str) -> Mounted | None:
        mounts = [mount for mount in list_at(self.container, "volumeMounts") if isinstance(mount, dict)]
        path = posixpath.normpath(posixpath.join(str(self.container.get("workingDir") or "/"), path))
        for mount in sorted(mounts, key=lambda candidate: -len(str(candidate.get("mountPath")))):
            folder, name = str(mount.get("mountPath")).rstrip("/"), mount.get("name")
            if f"{path}/".startswith(f"{folder}/"):
                inner = posixpath.join(str(mount.get("subPath", "")), path[len(folder) + 1 :]).rstrip("/")
                volume = next((v for v in list_at(self.pod, "spec", "volumes") if dig(v, "name") == name), None)
                return Mounted(str(name), volume is not None, *_config_map_behind(volume, inner))
        return None


def _config_map_behind(volume: Object | None, file: str) -> tuple[str, str]:
    """Return the ConfigMap and the key behind a mounted file. If `items` does not list the file, the key is empty."""
    parts = list_at(volume, "projected", "sources") or [volume]
    maps = [map_at(part, "configMap") for part in parts if map_at(part, "configMap")]
    for config_map in maps:
        if key := next((dig(item, "key") for item in list_at(config_map, "items") if dig(item, "path") == file), None):
            return str(config_map.get("name")), str(key)
    if len(parts) == len(maps) == 1:
        return str(maps[0].get("name")), "" if maps[0].get("items") else file
    return "", file


def containers_in(source: Source) -> Iterator[SchedulerContainer]:
    template = Origin(source) if source.kind == "Pod" else Origin(source) / "spec" / "template"
    pod = map_at(source.value, *template.path)
    for index, container in enumerate(list_at(pod, "spec", "containers")):
        if isinstance(container, dict):
            yield SchedulerContainer(source, template, pod, index)
