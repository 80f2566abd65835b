"""A SchedulerProfile's status."""

from enum import StrEnum
from typing import Annotated

from pydantic import ConfigDict, Field

from schedop.api.route import Route
from schedop.gojson.decoding import Int32, Int64, Model, described

MAX_PROBLEMS = 50
MAX_MESSAGE = 1000


class Reason(StrEnum):
    ACCEPTED = "Accepted"
    SERVING = "Serving"
    NO_READY_REPLICAS = "NoReadyReplicas"
    NO_LEADER = "NoLeader"
    ROLLED_OUT = "RolledOut"
    SUSPENDED = "Suspended"
    ROLLING_OUT = "RollingOut"
    PROVED = "Proved"
    RETRYING = "Retrying"
    INVALID_SPEC = "InvalidSpec"
    SCHEDULER_NAME_CONFLICT = "SchedulerNameConflict"
    RESOURCE_CONFLICT = "ResourceConflict"
    MISSING_DEPENDENCY = "MissingDependency"
    APPLY_FAILED = "ApplyFailed"
    ROLLOUT_FAILED = "RolloutFailed"
    PROOF_FAILED = "ProofFailed"
    ROLLED_BACK = "RolledBack"
    ANSWERING = "Answering"
    NO_VERDICT = "NoVerdict"
    SCHEDULER_ERRORS = "SchedulerErrors"
    NOT_WATCHED = "NotWatched"
    ROUTED = "Routed"
    NOT_SERVED = "NotServed"
    SCHEDULER_DOWN = "SchedulerDown"
    NO_WEBHOOK = "NoWebhook"
    NOT_CHECKED = "NotChecked"
    GUARDED = "Guarded"
    GUARD_UNREACHABLE = "GuardUnreachable"
    NOT_INSTALLED = "NotInstalled"


class ProfileState(StrEnum):
    """The states of a profile. A profile is in the first state that applies."""

    INVALID = "Invalid"
    SUSPENDED = "Suspended"
    BLOCKED = "Blocked"
    UNRECORDED = "Unrecorded"
    REFUSED = "Refused"
    PROVING = "Proving"
    STALLED = "Stalled"
    ROUTE_REFUSED = "RouteRefused"
    PROVING_ROUTE = "ProvingRoute"
    ROLLED_OUT = "RolledOut"
    FAILED = "Failed"
    DOWN = "Down"
    ROLLING_OUT = "RollingOut"


class _StatusModel(Model):
    """The base of the status models, which the operator builds by their Python field names."""

    model_config = ConfigDict(validate_by_name=True)


class Condition(_StatusModel):
    type: str = described("", "Valid, Available, Scheduling, Routing, Guarded, Proved, Ready, Reconciling or Stalled.")
    status: str = described("", "True or False. Scheduling, Routing and Proved can also be Unknown.")
    reason: str = described("", "Why, as one CamelCase word.")
    message: str = described("", "Why, for a person.")
    observed_generation: Int64 = described(0, "The generation of the spec that this condition describes.")
    last_transition_time: Annotated[str, Field(json_schema_extra={"format": "date-time"})] = described(
        "", "When `status` last changed."
    )


class ReportedProblem(_StatusModel):
    severity: str = described("", "Error or Warning. An error keeps the spec from being rolled out.")
    code: str = described("", "A stable word for the kind of problem.")
    field: str = described("", "The path of the field in this resource.")
    message: str = described("", "What is wrong, and what is allowed.")


class RevisionSummary(_StatusModel):
    revision: str = described("", "A hash of the config and the Pod template.")
    scheduler: str = described("", "Which scheduler it runs.")
    version: str = described("", "The scheduler's release.")
    image: str = described("", "The scheduler's image.")
    config_map: str = described("", "The ConfigMap in schedop-schedulers that holds the merged config.")
    scheduler_names: list[str] = described([], "The values of a Pod's schedulerName that it serves.")


class RouteInForce(Route):
    to: str = described("", "The scheduler name that the Pods get. Empty while the running revision does not serve it.")


class Finding(_StatusModel):
    reason: str = described("", "What was found, as one CamelCase word.")
    message: str = described("", "What was found, for a person.")
    since: Int64 = described(0, "When it was first found, in seconds since 1970.")


class OperatorState(_StatusModel):
    progress: str = described("", "How far the target revision has come.")
    blocker: str = described("", "What keeps a valid spec from being rolled out.")
    down_since: Int64 = described(0, "Since when no scheduler has served, in seconds since 1970.")
    stall: Finding | None = described(None, "The confirmed fault that keeps the scheduler from placing Pods.")
    webhook: Finding | None = described(None, "The result of the last check of the routing webhook.")


class Status(_StatusModel):
    observed_generation: Int64 = described(-1, "The generation of the spec that this status describes, or -1 at first.")
    conditions: list[Condition] = described([], "Reconciling and Stalled are present only while they are true.")
    problems: list[ReportedProblem] = described([], f"The first {MAX_PROBLEMS} findings in the spec, errors first.")
    error_count: Int32 = described(0, "How many errors the spec has.")
    warning_count: Int32 = described(0, "How many warnings the spec has.")
    replicas: Int32 = described(0, "Scheduler Pods, on any revision.")
    ready_replicas: Int32 = described(0, "Ready scheduler Pods, on any revision.")
    updated_replicas: Int32 = described(0, "Scheduler Pods on the target revision.")
    current: RevisionSummary | None = described(None, "The last revision that was fully rolled out.")
    target: RevisionSummary | None = described(None, "The last revision that was accepted.")
    route: RouteInForce | None = described(
        None, "The last route that was valid and passed its proof. The webhook follows this copy, not the spec."
    )
    operator_state: OperatorState = Field(
        default_factory=OperatorState,
        description="What the operator needs after a restart. Read the conditions instead.",
    )

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    @property
    def served_names(self) -> list[str]:
        """Return the scheduler names of the current and the target revision."""
        revisions = (summary for summary in (self.current, self.target) if summary)
        return list(dict.fromkeys(name for revision in revisions for name in revision.scheduler_names))
