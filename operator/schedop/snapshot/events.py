"""Which Events can explain a Pod that waits or is missing, and what they say."""

from collections.abc import Mapping

from schedop.snapshot.fields.workloads import EventObject

FAILED_CREATE = "FailedCreate"
# Node autoscalers report these as Normal Events.
NO_SCALE_UP, SCALE_UPS = "NotTriggerScaleUp", ("TriggeredScaleUp", "Nominated")
# These make up most of a cluster's Events, and explain no waiting. A field selector has no "or", so it lists them.
_ROUTINE = ("Scheduled", "Pulling", "Pulled", "Created", "Started", "Killing", "Unhealthy", "Completed")
_ROUTINE_OF_CONTROLLERS = ("SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet", "SawCompletedJob")
NOT_ROUTINE = ",".join(f"reason!={reason}" for reason in (*_ROUTINE, *_ROUTINE_OF_CONTROLLERS))


def can_explain(event: Mapping[str, object]) -> bool:
    reason = event.get("reason")
    return reason in (FAILED_CREATE, NO_SCALE_UP, *SCALE_UPS) or (
        event.get("type") == "Warning" and reason not in _ROUTINE
    )


def time_of(event: EventObject) -> str:
    """Return when an Event was last seen, in a form that sorts."""
    latest = event.get("series", {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return (latest or "")[:19]


def reporter_of(event: EventObject) -> str:
    return event.get("source", {}).get("component") or event.get("reportingComponent", "")
