"""One profile in the old names, with where each part was written. Policies and configs both become this."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from schedop.files.sources import Origin

# The apiVersions, the oldest first. A Policy file counts as the last version that still supported Policy files.
API_VERSIONS = ["v1alpha1", "v1alpha2", "v1beta1", "v1beta2", "v1beta3", "v1"]


class Ref(NamedTuple):
    name: str
    weight: int
    origin: Origin


class Args(NamedTuple):
    value: Any
    origin: Origin


@dataclass
class OldProfile:
    api_version: str
    name: str | None = None
    percentage: int | None = None
    enabled: dict[str, list[Ref]] = field(default_factory=lambda: defaultdict(list))
    disabled: dict[str, list[Ref]] = field(default_factory=lambda: defaultdict(list))
    args: dict[str, Args] = field(default_factory=dict)
    # The plugin that scored resources by default, and the flag or field that chose it.
    provided: Ref | None = None

    def is_before(self, api_version: str) -> bool:
        return API_VERSIONS.index(self.api_version) < API_VERSIONS.index(api_version)

    def set_arg(self, plugin: str, key: str, value: Any, origin: Origin) -> None:
        written = self.args.get(plugin, Args({}, origin))
        self.args[plugin] = written._replace(value={**(written.value or {}), key: value})

    def enables(self, name: str, *points: str) -> list[Ref]:
        return [ref for point in points or list(self.enabled) for ref in self.enabled[point] if ref.name == name]

    def disables(self, name: str, *points: str) -> bool:
        return any(ref.name in (name, "*") for point in points for ref in self.disabled[point])
