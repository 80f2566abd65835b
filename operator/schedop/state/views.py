"""Cluster objects as decisions see them. `state.parsing` makes each view when its object enters the cache."""

from dataclasses import dataclass
from typing import NamedTuple

from schedop.api import names
from schedop.api.status import OperatorState, Status
from schedop.gojson.values import Object
from schedop.kubeclient.meta import Meta
from schedop.routing.rules import RouteRule
from schedop.schedulers.base import UniqueName
from schedop.state.history import RevisionRecord

# A leader that steps down frees the Lease, and the next takes it within a few seconds. That is not an outage.
_HAND_OVER_SECONDS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    meta: Meta
    # As the user wrote it. Only `validate_spec` looks inside.
    spec: Object
    status: Status
    is_suspended: bool = False
    # What the spec asks for, valid or not.
    unique_names: tuple[UniqueName, ...] = ()
    # The field manager that last wrote to the spec.
    manager: str = ""
    retry: str = ""
    # `schedop adopt` has created the profile only to have it proved.
    is_for_adoption_proof: bool = False

    @property
    def group(self) -> str:
        return self.meta.name

    @property
    def earlier(self) -> OperatorState:
        """Return what the last reconcile stored for the next reconcile."""
        return self.status.operator_state

    @property
    def rule(self) -> RouteRule | None:
        return RouteRule.of(self.meta.name, self.status.route) if self.status.route else None

    @property
    def is_observed(self) -> bool:
        """Return whether the status is about the latest spec."""
        return self.status.observed_generation == self.meta.generation


@dataclass(frozen=True, slots=True, kw_only=True)
class Child:
    meta: Meta
    # The name of its profile, by its owner, its annotation or its label.
    group: str
    # The value of our profile label.
    label: str | None = None
    # The child also has our managed-by label.
    is_managed: bool = True
    is_trial: bool = False
    # The child has the annotation that lets the operator remove it after its profile is deleted.
    is_marked: bool = True

    def belongs_to(self, profile: Meta) -> bool:
        """Return whether this is the profile's child. Earlier releases gave each child an owner reference."""
        owner = self.meta.owner
        return owner.uid == profile.uid if owner else self.group == profile.name

    @property
    def is_adopted(self) -> bool:
        """Return whether the child has our label and our annotation, and no owner that would take it along."""
        return self.meta.owner is None and self.is_marked and self.label == self.group


@dataclass(frozen=True, slots=True, kw_only=True)
class SimpleChild(Child):
    """A ConfigMap, a Service or a PodDisruptionBudget."""

    contents: str
    is_immutable: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class ControllerRevision(Child):
    accepted: int
    unique_names: tuple[UniqueName, ...] = ()
    record: RevisionRecord | None = None
    # Why there is no record.
    fault: str = ""

    @property
    def id(self) -> str:
        return self.meta.name.rpartition("-")[2]


@dataclass(frozen=True, slots=True, kw_only=True)
class WithPodTemplate(Child):
    """A Deployment, a ReplicaSet or a Pod, with what its Pod template says."""

    revision: str | None
    config_map: str | None = None
    unique_names: tuple[UniqueName, ...] = ()


class PodCounts(NamedTuple):
    """The numbers of Pods in a Deployment's or a ReplicaSet's status."""

    total: int = 0
    updated: int = 0
    ready: int = 0
    available: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment(WithPodTemplate):
    replicas: int
    pods: PodCounts
    contents: str = ""
    # The Deployment controller has acted on the latest spec.
    is_observed: bool = True
    # Someone else wrote the latest spec.
    has_drifted: bool = False
    is_making_room: bool = False
    restarted_at: str | None = None
    # The controller's words, once the progress deadline has passed.
    overdue: str = ""

    @property
    def is_finished(self) -> bool:
        is_ours = self.is_observed and not self.has_drifted and not self.meta.is_deleting
        return is_ours and self.replicas == self.pods.total == self.pods.updated == self.pods.available


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplicaSet(WithPodTemplate):
    replicas: int
    pods: PodCounts
    # The controller's words, while it cannot create a Pod.
    refusal: str = ""
    # As JSON.
    spec: str = ""


class FailedPulls(NamedTuple):
    """Counts failed image pulls. The kubelet keeps no count, and alternates between the cause and "backing off"."""

    times: int
    cause: str
    is_backing_off: bool


class Termination(NamedTuple):
    code: int
    reason: str
    log_tail: str
    # By the node's clock.
    at: float = 0


class Container(NamedTuple):
    name: str
    is_ready: bool = False
    waiting_reason: str = ""
    waiting_message: str = ""
    last_exit: Termination | None = None
    failed_pulls: FailedPulls | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod(WithPodTemplate):
    is_ready: bool = False
    has_ended: bool = False
    # The default scheduler's words, while it finds no node.
    unscheduled: str = ""
    containers: tuple[Container, ...] = ()

    @property
    def is_running(self) -> bool:
        """Return whether the Pod runs or is starting."""
        return not self.meta.is_deleting and not self.has_ended

    @property
    def scheduler_exited_at(self) -> float:
        exits = (container.last_exit for container in self.containers if container.name == names.CONTAINER)
        return next((ended.at for ended in exits if ended), 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Lease:
    meta: Meta
    holder: str
    duration: int
    # By our clock where we saw it happen, since the holder's may differ.
    renewed: float
    renewed_by_holders_clock: str = ""
    # By the holder's clock.
    acquired: float = 0
    transitions: int = 0

    @property
    def group(self) -> str:
        return self.meta.name

    @property
    def host(self) -> str:
        """Return the holder's host name, which is usually its Pod's name. A scheduler's identity is <host>_<random>."""
        return self.holder.partition("_")[0]

    @property
    def expires(self) -> float:
        return self.renewed + (self.duration if self.holder else _HAND_OVER_SECONDS)
