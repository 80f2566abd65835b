"""A SchedulerProfile's spec. The CRD is generated from these models."""

from typing import Annotated, Any

from pydantic import Field

from schedop.api.route import Route
from schedop.gojson.decoding import Int32, Model, described

KUBE_SCHEDULER, SCHEDULER_PLUGINS, KAI = SCHEDULERS = ("kube-scheduler", "scheduler-plugins", "kai")


class CustomPlugin(Model):
    name: str = described("", "The name that the plugin registers under.")


class Workload(Model):
    replicas: Annotated[Int32, Field(json_schema_extra={"minimum": 1})] = described(
        2, "How many Pods run. One leads and the others stand by. Default: 2."
    )
    image: str = described(
        "", "The scheduler's image. Without a tag it follows `version`; with a tag or digest, `version` is required."
    )
    resources: dict[str, Any] = described(
        {},
        "The scheduler container's requests and limits. Default: requests of 100m CPU and 128Mi memory, or 250m and "
        "512Mi for KAI.",
    )
    pod_template: dict[str, Any] = described(
        {},
        "A Pod template that is merged over the operator's: placement, pull secrets, volumes, sidecars. Containers "
        "merge by name, and the scheduler's is `scheduler`. Its arguments, its readiness probe, the selector labels "
        "and the config volume cannot be replaced.",
    )


class Rollout(Model):
    proof: bool = described(
        True, "A new revision or a wider route must first pass a trial on the cluster's Pods. Default: true."
    )
    auto_rollback: bool = described(
        True, "Go back when a new revision stops placing Pods within 15 minutes of its rollout. Default: true."
    )
    history_limit: Annotated[Int32, Field(json_schema_extra={"minimum": 0})] = described(
        10,
        "How many revisions are kept, at most 100. Those in use and the last good one stay in any case. Default: 10.",
    )


class Spec(Model):
    scheduler: Annotated[str, Field(json_schema_extra={"enum": [*SCHEDULERS]})] = described(
        KUBE_SCHEDULER, "Which scheduler to run. Default: kube-scheduler."
    )
    version: str = described(
        "",
        "The scheduler's own release, such as v1.34.3. Without it, kube-scheduler and scheduler-plugins follow the "
        "cluster's minor. Required for KAI.",
    )
    config: dict[str, Any] = described(
        {}, "The scheduler's own config file, pasted as it is. Mistakes in it go to status.problems."
    )
    flags: dict[str, Any] = described(
        {}, "The scheduler's own flags, without dashes. Each is a string, number or boolean."
    )
    feature_gates: dict[str, bool] = described({}, "The scheduler's feature gates.")
    custom_plugins: list[CustomPlugin] = described(
        [], "Out-of-tree plugins that workload.image adds. Their args are passed on unchecked."
    )
    ignore_warnings: list[str] = described([], "Warning codes that you have read and accept.")
    suspend: bool = described(False, "When true, the operator still validates and reports, but writes no child object.")
    workload: Workload = Field(default_factory=Workload, description="How the scheduler runs.")
    rollout: Rollout = Field(default_factory=Rollout, description="How an edit reaches the scheduler.")
    route: Route | None = described(
        None,
        "Sends this scheduler the new Pods that name no scheduler; {} sends all. Needs the component `routing`.",
    )


# These fields of a spec are not stored in a revision, so changing them rolls nothing.
BESIDE_REVISIONS = frozenset({"rollout", "route", "suspend"})


def install_remedy(scheduler: str) -> str:
    """Say how to get a scheduler's ServiceAccount. No single command is safe for every kind of install."""
    if scheduler == KUBE_SCHEDULER:
        return "install schedop again, in the way and with the image that you used before"
    return (
        f"add the component {scheduler} to your install: with Helm the value with.{scheduler}=true, "
        f"or else add --with {scheduler} to the same `schedop manifests` command that you used before"
    )
