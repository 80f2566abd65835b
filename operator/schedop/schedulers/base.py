"""The one interface between the schedulers and the rest of the program."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from schedop.api import names
from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.api.profile import Spec
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.problem import ROOT, SPEC, FieldPath, Problem
from schedop.schedulers.release import Release

POD_TEMPLATE = SPEC / "workload" / "podTemplate"
# The API groups whose presence changes how a spec is validated or rendered.
DRA_GROUP, OPENSHIFT_GROUP = RELEVANT_API_GROUPS = "resource.k8s.io", "security.openshift.io"


class Installation(NamedTuple):
    """What all profiles of one cluster share."""

    defaults: SchedulerDefaults = NO_DEFAULTS
    # Which of RELEVANT_API_GROUPS the cluster serves. Empty where no cluster can be asked.
    api_groups: frozenset[str] = frozenset()


PLAIN_INSTALLATION = Installation()


@dataclass(frozen=True)
class ValidationRequest:
    name: str
    spec: Spec
    release: Release
    # A config file on its own: none of the operator's fields or rules apply.
    bare: bool = False
    # The release is newer than any known. No defaults are added, and a finding from an older table is only a warning.
    lenient: bool = False
    installation: Installation = PLAIN_INSTALLATION

    @property
    def config_at(self) -> FieldPath:
        return ROOT if self.bare else SPEC / "config"

    @cached_property
    def custom_plugins(self) -> frozenset[str]:
        return frozenset(plugin.name for plugin in self.spec.custom_plugins)

    def containers(self) -> Iterator[tuple[FieldPath, Object]]:
        """Yield the containers that the user's Pod template lists."""
        pod = map_at(self.spec.workload.pod_template, "spec")
        for kind in ("containers", "initContainers"):
            for index, container in enumerate(list_at(pod, kind)):
                if isinstance(container, dict):
                    yield POD_TEMPLATE / "spec" / kind / index, container

    @cached_property
    def has_sidecar(self) -> bool:
        return any(container.get("name") != names.CONTAINER for _, container in self.containers())

    @cached_property
    def mount_paths(self) -> frozenset[str]:
        mounts = list_at(self.own_container[1], "volumeMounts")
        return frozenset(str(dig(mount, "mountPath")).rstrip("/") for mount in mounts)

    @cached_property
    def own_container(self) -> tuple[FieldPath, Object]:
        ours = (found for found in self.containers() if found[1].get("name") == names.CONTAINER)
        return next(ours, (POD_TEMPLATE, {}))


class UniqueName(NamedTuple):
    """A scheduler name or a Lease. Only one profile may use it, unless their partitions differ."""

    kind: str
    name: str
    partition: str | None = None

    @property
    def subject(self) -> tuple[str, str]:
        return self.kind, self.name

    def clashes_with(self, other: "UniqueName") -> bool:
        whole = None in (self.partition, other.partition)
        return self.subject == other.subject and (whole or self.partition == other.partition)


SCHEDULER_NAME, LEASE_NAME = "scheduler name", "Lease"


def served_names(unique_names: Sequence[UniqueName]) -> list[str]:
    return [unique.name for unique in unique_names if unique.kind == SCHEDULER_NAME]


class ApiResource(NamedTuple):
    group: str
    # Empty if any version will do.
    version: str
    plural: str


class Dependency(NamedTuple):
    """An API that the scheduler cannot work without."""

    resource: ApiResource
    remedy: str


class OtherOperator(NamedTuple):
    """Objects of another operator that already runs this scheduler if their `field` has this `value`."""

    resource: ApiResource
    field: tuple[str, ...]
    value: str
    explanation: str
    # The other operator's settings, and the field in them that is false while it runs no scheduler.
    settings_path: str
    switch: tuple[str, ...]


class Permission(NamedTuple):
    """What the scheduler's ServiceAccount must be allowed, in the words of a SubjectAccessReview."""

    verb: str
    group: str
    resource: str
    subresource: str = ""
    # Empty for all.
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = f"{self.resource}.{self.group}".removesuffix(".")
        return f"{self.verb} {'/'.join(filter(None, (resource, self.subresource, self.name)))}"


class PluginStep(NamedTuple):
    plugin: str
    weight: int | None = None


class Pipeline(NamedTuple):
    """What runs for one scheduler name, in order."""

    stages: Mapping[str, list[PluginStep]]
    args: Mapping[str, object]
    # The default args of the plugins that do not run by default.
    usual_args: Mapping[str, object] = {}


class PlacementChange(NamedTuple):
    """A setting by which a scheduler accepts other nodes than the default scheduler would, or holds Pods back."""

    field: FieldPath
    what: str


@dataclass(frozen=True)
class Runtime:
    """How to run the scheduler. After an error it is only a best effort."""

    config: Object
    # The config in a form that is equal for any two that behave alike.
    meaning: Object
    pipelines: Mapping[str, Pipeline]
    command: list[str]
    args: list[str]
    port: int
    scheme: str
    readiness_path: str
    liveness_path: str
    unique_names: tuple[UniqueName, ...]
    dependencies: tuple[Dependency, ...] = ()
    other_operator: OtherOperator | None = None
    # The rights that the scheduler needs, although it turns ready without them.
    rights: tuple[Permission, ...] = ()
    rights_remedy: str = ""
    # Another installation provides the roles of the scheduler's account, so those roles may vanish at any time.
    borrows_rights: bool = False
    # The placement changes of the scheduler name that the route leads to. Empty without a route.
    routed_placement_changes: tuple[PlacementChange, ...] = ()


class Scheduler(Protocol):
    name: str
    repository: str
    # If only some patches have an image, those patches.
    published: Sequence[Release]
    # The minors that are known only from a pre-release. They are checked as leniently as unknown minors.
    previews: frozenset[int]
    default_requests: Mapping[str, str]
    # Whether a release's minor is a Kubernetes minor, so that skew and upgrades matter.
    tracks_kubernetes: bool
    # The keys of `config` that `Runtime.pipelines` spells out.
    pipeline_keys: tuple[str, ...]
    # Text in a ConfigMap is parsed only if it holds one of these.
    config_marks: tuple[str, ...]

    @property
    def releases(self) -> Mapping[int, Release]:
        """Return the newest known release of each minor."""

    def is_config(self, document: Object) -> bool:
        """Return whether a document from a file is meant to be this scheduler's config."""

    def release_for(self, cluster: Release) -> Release | None:
        """Return the release to run when the user names none."""

    def unique_names(self, name: str, spec: Object) -> tuple[UniqueName, ...]:
        """Return the scheduler names and the Lease that an unchecked spec asks for.

        This must be cheap and never raise.
        """

    def evaluate(self, request: ValidationRequest) -> tuple[Runtime, list[Problem]]: ...

    def config_schema(self, release: Release) -> Object:
        """Return a JSON Schema of `config`, for editors."""
