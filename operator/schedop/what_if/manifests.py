"""Reads the manifests that a user would apply, as they come from Helm, Kustomize or an editor."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from schedop.files.sources import Origin, Source, read_all, refuse
from schedop.gojson.values import dig, map_at
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT, nearest
from schedop.snapshot import kinds
from schedop.snapshot.kinds import ObjectKind
from schedop.snapshot.objects import Node
from schedop.what_if.spelling import mistakes_in

# A chart with its CRDs is larger than any one object.
MAX_BYTES = 32 * 2**20
# A later kind may refer to an earlier kind.
SETTINGS: tuple[ObjectKind[Any], ...] = (
    kinds.NAMESPACE,
    kinds.PRIORITY_CLASS,
    kinds.RUNTIME_CLASS,
    kinds.LIMIT_RANGE,
    kinds.QUOTA,
    kinds.BUDGET,
    kinds.AUTOSCALER,
    kinds.SERVICE,
    kinds.STORAGE_CLASS,
    kinds.VOLUME,
    kinds.CLAIM,
)
_WITH_PODS: tuple[ObjectKind[Any], ...] = (*kinds.WORKLOAD_KINDS.values(), kinds.POD)
_READ = {kind.name: kind for kind in (*SETTINGS, *_WITH_PODS)}
_BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
_HOOK_ANNOTATIONS = ("helm.sh/hook", "argocd.argoproj.io/hook")


class Manifest(NamedTuple):
    kind: ObjectKind[Any]
    found: Any
    # Helm and Argo CD delete a hook, and then create the hook again.
    is_hook: bool = False

    @property
    def key(self) -> str:
        metadata = self.found["metadata"]
        return f"{metadata.get('namespace', '')}/{self.kind.name}/{metadata['name']}"


@dataclass
class Manifests:
    # Both are by key, so that of two objects with one name the later object counts.
    settings: dict[str, Manifest] = field(default_factory=dict)
    workloads: dict[str, Manifest] = field(default_factory=dict)
    # The objects of other kinds that hold a Pod template, such as a RayCluster.
    unknown: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)


def read_manifests(files: list[str], namespace: str) -> Manifests:
    """Read files, in which an object without a namespace is for `namespace`."""
    manifests, sources = Manifests(), read_all(files, MAX_BYTES) if files else []
    if files and not sources:
        raise InputError(f"{', '.join(files)}: holds no Kubernetes object")
    for source in sources:
        kind, hook = _kind_of(source), _hook_of(source)
        if hook and not any(event in hook for event in ("install", "upgrade", "Sync")):
            manifests.ignored[f"{source.kind} (a hook that an installation does not run)"] += 1
        elif kind:
            manifest = Manifest(kind, _checked(source, kind, namespace), bool(hook))
            (manifests.workloads if kind in _WITH_PODS else manifests.settings)[manifest.key] = manifest
        elif _has_containers(source.value):
            manifests.unknown.append(f"{source.namespace or namespace}/{source.kind}/{source.name}")
        else:
            manifests.ignored[str(source.kind or "document without a kind")] += 1
    return manifests


def read_node(file: str) -> Node:
    sources = [source for source in read_all([file]) if source.kind == "Node"]
    if len(sources) != 1:
        raise InputError(f"{file}: must hold one Node")
    node = Node.of(_checked(sources[0], kinds.NODE, ""))
    if not (node.cores and node.allocatable.get("memory")):
        refuse(Origin(sources[0]), "the Node needs cpu and memory under status.allocatable")
    return node


def _kind_of(source: Source) -> ObjectKind[Any] | None:
    name, version = str(source.kind), str(source.value.get("apiVersion"))
    group, kind = version.rpartition("/")[0], _READ.get(name)
    if kind and (version == kind.api_version or (kind is kinds.AUTOSCALER and group == "autoscaling")):
        return kind
    if (
        group in _BUILT_IN_GROUPS
        and _has_containers(source.value)
        and name not in ("PodTemplate", "ReplicationController")
    ):
        if kind:
            refuse(Origin(source, ROOT / "apiVersion"), f"a {name} needs {kind.api_version}")
        if not source.kind:
            refuse(Origin(source, ROOT / "kind"), "is missing")
        likely = nearest(name, _READ)
        refuse(
            Origin(source, ROOT / "kind"), f"there is no kind {name}" + (f"; did you mean {likely}?" if likely else "")
        )
    return None


def _hook_of(source: Source) -> str:
    annotations = map_at(source.value, "metadata", "annotations")
    return "".join(str(annotations.get(key) or "") for key in _HOOK_ANNOTATIONS)


def _has_containers(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_containers, value.values()))
    return isinstance(value, list) and any(map(_has_containers, value))


def _checked(source: Source, kind: ObjectKind[Any], namespace: str) -> Any:
    for problem in source.duplicates() if kind in _WITH_PODS else ():
        if problem.field[-2:-1] not in (("labels",), ("annotations",), ("matchLabels",)):
            refuse(Origin(source, problem.field), problem.message)
    written = {key: value for key, value in source.value.items() if key != "status" or kind is kinds.NODE}
    for path, mistake in mistakes_in(written, kind.fields, ROOT):
        refuse(Origin(source, path), mistake)
    metadata = map_at(written, "metadata")
    generated = dig(metadata, "generateName") and f"{metadata['generateName']}{source.position(())[0]}"
    own = {"name": metadata.get("name") or generated, "namespace": metadata.get("namespace") or namespace}
    try:
        return kind.pruned(written | {"metadata": metadata | own})
    except InputError as failure:
        refuse(Origin(source), f"{source.title}: {failure}")
