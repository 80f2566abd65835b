"""What `schedop status -o json` prints."""

from pydantic import field_serializer

from schedop.api.status import Status
from schedop.gojson.output import JsonOutput
from schedop.gojson.values import Object


class Unknown(JsonOutput):
    """Stands for a part that the API server did not let us read."""

    error: str


class RunningRevision(JsonOutput):
    revision: str | None
    scheduler_names: list[str]


class Leader(JsonOutput):
    pod: str
    renewed_seconds_ago: int
    expired: bool


class Running(JsonOutput):
    revisions: list[RunningRevision]
    leader: Leader | None


class PodGroupOutput(JsonOutput):
    scheduler_name: str
    reason: str
    message: str
    count: int
    oldest_seconds: int
    newest_seconds: int
    examples: list[str]


class UnservedOutput(PodGroupOutput):
    likely_name: str | None
    pods: list[str]


class PendingOutput(JsonOutput):
    count: int
    groups: list[PodGroupOutput]


class UnroutedWorkload(JsonOutput):
    workload: str
    pods: int
    command: str | None


class RouteOutput(JsonOutput):
    not_moved: list[UnroutedWorkload]


class NamingWorkload(JsonOutput):
    workload: str
    pods: int
    # False if only the Pods show the name.
    in_template: bool


class ProfileOutput(JsonOutput):
    name: str
    ready: bool
    reason: str
    observed: bool
    scheduler_names: list[str]
    status: Status
    running: Running | Unknown
    pending: PendingOutput | Unknown
    route: RouteOutput | Unknown | None
    # While no operator runs: since when nothing has kept the status up to date.
    stale_since: str | None = None
    # Only if the user asked for one profile.
    workloads: list[NamingWorkload] | Unknown | None = None

    @field_serializer("status")
    def _as_stored(self, status: Status) -> Object:
        return status.render()


class DeletedProfileOutput(JsonOutput):
    """A deleted profile whose scheduler still runs."""

    name: str
    scheduler_names: list[str]
    workloads: list[NamingWorkload] | Unknown
    # Ends the scheduler at once.
    command: str


class OperatorOutput(JsonOutput):
    running: bool
    # When an operator last held its Lease. None if the Lease is gone.
    last_seen: str | None


class StatusOutput(JsonOutput):
    profiles: list[ProfileOutput]
    unserved: list[UnservedOutput]
    deleted: list[DeletedProfileOutput] = []
    operator: OperatorOutput | Unknown | None = None

    @property
    def is_stale(self) -> bool:
        is_down = isinstance(self.operator, OperatorOutput) and not self.operator.running
        return is_down and bool(self.profiles or self.deleted)
