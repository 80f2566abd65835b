"""Events for what a person would want to find later."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from schedop.api.status import Reason, Status
from schedop.controller.decide.plan import Change


class Event(NamedTuple):
    type: Literal["Normal", "Warning"]
    reason: str
    message: str


def repair_event(change: Change) -> Event:
    deed = "changed" if change.live else "deleted"
    text = f"restored {change.kind.name} {change.name}, which someone had {deed}"
    return Event("Warning", "ChildRestored", f"{text}; edit the profile instead, or use `schedop rollback`")


def events_between(before: Status, after: Status) -> Iterator[Event]:
    """Yield an Event for each change of the status that a person would want to find later."""
    for describe in (_ready_event, _scheduling_event, _routing_event, _warning_event):
        if event := describe(before, after):
            yield event


def _ready_event(before: Status, after: Status) -> Event | None:
    old, new = before.condition("Ready"), after.condition("Ready")
    if new is None or (old and old.reason == new.reason and _is_same_generation(before, after)):
        return None
    is_bad = after.condition("Stalled") or new.reason in (Reason.NO_LEADER, Reason.NO_READY_REPLICAS)
    return Event("Warning" if is_bad else "Normal", new.reason, new.message)


def _scheduling_event(before: Status, after: Status) -> Event | None:
    """Report that scheduling has stopped, unless Ready says so. Ready may be busy with a mistake in the spec."""
    old, new, ready = before.condition("Scheduling"), after.condition("Scheduling"), after.condition("Ready")
    if new is None or new.status != "False" or (old and old.status == "False"):
        return None
    return None if ready and ready.reason == new.reason else Event("Warning", new.reason, new.message)


def _routing_event(before: Status, after: Status) -> Event | None:
    """Report that a route has begun or ceased to work."""
    old, new = before.condition("Routing"), after.condition("Routing")
    if old is None or new is None or old.reason == new.reason or "True" not in (old.status, new.status):
        return None
    return Event("Normal" if new.status == "True" else "Warning", new.reason, new.message)


def _warning_event(before: Status, after: Status) -> Event | None:
    """Report the first new warning of a valid spec."""
    known = before.problems if _is_same_generation(before, after) else []
    new = [problem for problem in after.problems if problem not in known]
    if not new or after.error_count:
        return None
    return Event("Warning", new[0].code, f"{new[0].field}: {new[0].message}")


def _is_same_generation(before: Status, after: Status) -> bool:
    return before.observed_generation == after.observed_generation
