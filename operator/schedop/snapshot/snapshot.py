"""A cluster's objects, pruned to what scheduling depends on. Saved, it is a List that kubectl could have printed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from schedop.api import names
from schedop.api.profile import KAI
from schedop.api.route import Route
from schedop.gojson.decoding import decode
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT
from schedop.problems.text import masked
from schedop.routing.rules import RouteRule
from schedop.schedulers.base import served_names
from schedop.schedulers.kube_scheduler.pipeline import SCHEDULER_PLUGINS
from schedop.schedulers.kube_scheduler.registry import in_tree_names
from schedop.schedulers.release import Release
from schedop.schedulers.validation import scheduler_named
from schedop.snapshot.events import can_explain
from schedop.snapshot.kinds import KINDS, NODE, ObjectKind
from schedop.snapshot.trimming import trim

T = TypeVar("T")

FORMAT = 1
# These are Kubernetes' own limits for one cluster.
LIMITS = {"Node": 5_000, "Pod": 150_000}
# The version of the set of kept fields. Version 2 added conditions, claims' classes and eviction rules, and 3 added
# templates.
FIELDS = 3
_LONGEST_NAME = 253
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class SavedProfile(NamedTuple):
    name: str
    spec: Object

    def as_object(self) -> Object:
        return as_written({"metadata": {"name": self.name}, "spec": self.spec})

    @property
    def scheduler_names(self) -> list[str]:
        return served_names(scheduler_named(str(self.spec.get("scheduler"))).unique_names(self.name, self.spec))

    @property
    def rule(self) -> RouteRule | None:
        written = self.spec.get("route")
        return None if written is None else RouteRule.of(self.name, decode(Route, written, ROOT)[0])


class Skipped(NamedTuple):
    """An object or a file that could not be read."""

    kind: str
    # With the namespace, if it has one.
    name: str
    problem: str
    # For a Pod that has a node.
    node: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name} was left out: {self.problem}."


@dataclass
class Snapshot:
    release: Release | None = None
    # By kind, and then by namespace and name. A kind that was not read has no entry.
    objects: dict[str, dict[tuple[str, str], Any]] = field(default_factory=dict)
    profiles: list[SavedProfile] | None = None
    skipped: list[Skipped] = field(default_factory=list)
    # Whether schedop read the objects from a cluster, so that each kind has all of its objects.
    is_whole: bool = field(default=False, compare=False)
    # Less than FIELDS if an earlier release saved the objects.
    fields: int = FIELDS
    # Whether the dump is from a tool that lists only some namespaces by default, such as `kubectl cluster-info dump`.
    is_bundle: bool = field(default=False, compare=False)
    # The profiles that are known with all of their fields, by name. They are never saved.
    whole_profiles: dict[str, Object] = field(default_factory=dict, compare=False)
    # The kinds that the user may not list.
    forbidden: list[str] = field(default_factory=list, compare=False)

    # If the user may list the Pods of only one namespace, then that namespace.
    only_namespace: str = field(default="", compare=False)
    # The namespace that a name without a namespace means.
    default_namespace: str = field(default="default", compare=False)

    def of(self, kind: ObjectKind[T]) -> list[T]:
        return list(self.objects.get(kind.name, {}).values())

    def find(self, kind: ObjectKind[T], name: str, namespace: str = "") -> T | None:
        return self.objects.get(kind.name, {}).get((namespace, name))

    def in_namespace(self, kind: ObjectKind[T], namespace: str) -> list[T]:
        return [item for (own, _), item in self.objects.get(kind.name, {}).items() if own == namespace]

    def shows_all(self, kind: ObjectKind[T], namespace: str = "") -> bool:
        """Return whether an object that the input lacks can be taken not to exist."""
        if any(skipped.kind == kind.name for skipped in self.skipped) or kind.name not in self.objects:
            return False
        return self.is_whole or not namespace or any(own == namespace for own, _ in self.objects[kind.name])

    def profile_serving(self, scheduler_name: str) -> SavedProfile | None:
        return next((profile for profile in self.profiles or () if scheduler_name in profile.scheduler_names), None)

    def kubelets_release(self) -> Release | None:
        """Return the newest kubelet's release. No kubelet is ahead of its API server, so that is the best guess."""
        versions = (Release.parse(dig(node, "status", "nodeInfo", "kubeletVersion") or "") for node in self.of(NODE))
        return max((version for version in versions if version), key=lambda release: release[:2], default=None)

    def add(self, kind: str, found: Object) -> None:
        """Add an object, unless scheduling ignores its kind. A malformed object is noted in `skipped` instead.

        Of two objects with the same name, the later object counts.
        """
        if kind == names.KIND:
            saved = SavedProfile(str(dig(found, "metadata", "name")), _without_workload(map_at(found, "spec")))
            self.profiles = [*(profile for profile in self.profiles or () if profile.name != saved.name), saved]
            self.whole_profiles[saved.name] = as_written(found)
        if kind not in KINDS:
            return
        same_kind = self.objects.setdefault(kind, {})
        if kind == "Event" and not can_explain(found):
            return
        try:
            kept = KINDS[kind].pruned(found)
        except InputError as failure:
            node = str(dig(found, "spec", "nodeName") or "")[:_LONGEST_NAME]
            self.skipped.append(Skipped(kind, _name_of(found), str(failure), node))
            return
        trim(kind, kept)
        same_kind[kept["metadata"].get("namespace", ""), kept["metadata"]["name"]] = kept
        check_size(kind, len(same_kind))

    def dump(self) -> Iterator[str]:
        """Yield the snapshot as JSON, with one object on each line, so that two snapshots can be compared."""
        kinds = [*self.objects, *([] if self.profiles is None else [names.KIND])]
        about: Object = {"format": FORMAT, "kubernetesVersion": str(self.release or ""), "kinds": kinds}
        about |= {
            "fields": self.fields,
            "forbidden": sorted(self.forbidden),
            "skipped": [skipped._asdict() for skipped in self.skipped],
        }
        about["wholeProfiles"] = [
            profile.name
            for profile in self.profiles or ()
            if self.whole_profiles.get(profile.name) == profile.as_object()
        ]
        yield f'{{"apiVersion": "v1", "kind": "List", "schedop": {json.dumps(about)}, "items": ['
        for number, item in enumerate(self._items()):
            yield ("," if number else "") + "\n" + json.dumps(item, separators=(",", ":"))
        yield "\n]}\n"

    def _items(self) -> Iterator[Object]:
        for kind, objects in self.objects.items():
            yield from ({"apiVersion": KINDS[kind].api_version, "kind": kind, **item} for item in objects.values())
        yield from (profile.as_object() for profile in self.profiles or ())


def as_written(profile: Object) -> Object:
    """Return a SchedulerProfile without its status and without what the API server and kubectl added."""
    metadata = map_at(profile, "metadata")
    annotations = {key: value for key, value in map_at(metadata, "annotations").items() if key != _LAST_APPLIED}
    own = {"name": metadata.get("name"), "labels": metadata.get("labels"), "annotations": annotations}
    header = {"apiVersion": names.API_VERSION, "kind": names.KIND}
    return header | {"metadata": {key: value for key, value in own.items() if value}, "spec": map_at(profile, "spec")}


def _name_of(found: Object) -> str:
    parts = (dig(found, "metadata", key) for key in ("namespace", "name"))
    return "/".join(str(part)[:_LONGEST_NAME] for part in parts if part) or "without a name"


def check_size(kind: str, count: int) -> None:
    if count > LIMITS.get(kind, count):
        raise InputError(f"the cluster has more than {LIMITS[kind]:,} {kind}s, which is Kubernetes' own limit and ours")


def _without_workload(spec: Object) -> Object:
    """Reduce a spec to what a simulation uses. The workload, flags and extenders' addresses may hold credentials."""
    kept = {key: spec[key] for key in ("scheduler", "version", "featureGates", "customPlugins", "route") if key in spec}
    if spec.get("scheduler") == KAI:
        return kept | {"flags": {key: value for key, value in map_at(spec, "flags").items() if key == "scheduler-name"}}
    config = map_at(spec, "config")
    extenders = [
        {"managedResources": list_at(extender, "managedResources")} for extender in list_at(config, "extenders")
    ]
    placing = {key: masked(config[key]) for key in ("profiles", "percentageOfNodesToScore") if key in config}
    known = (in_tree_names() | SCHEDULER_PLUGINS) - {
        str(dig(plugin, "name")) for plugin in list_at(spec, "customPlugins")
    }
    if isinstance(placing.get("profiles"), list):
        placing["profiles"] = [_with_args_of(known, profile) for profile in placing["profiles"]]
    return kept | {"config": placing | ({"extenders": extenders} if extenders else {})}


def _with_args_of(plugins: frozenset[str], profile: Any) -> Any:
    """Keep the args of these plugins only. A custom plugin's args may hold credentials in any form."""
    if not list_at(profile, "pluginConfig"):
        return profile
    return profile | {
        "pluginConfig": [entry for entry in profile["pluginConfig"] if str(dig(entry, "name")) in plugins]
    }
