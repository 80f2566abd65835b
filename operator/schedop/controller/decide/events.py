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
    old, new = before.condition("Ready"), after.condition("Ready")
    is_new_generation = before.observed_generation != after.observed_generation
    if new and (is_new_generation or old is None or old.reason != new.reason):
        is_bad = after.condition("Stalled") or new.reason in (Reason.NO_LEADER, Reason.NO_READY_REPLICAS)
        yield Event("Warning" if is_bad else "Normal", new.reason, new.message)
    # Ready speaks of the spec first, and so may not show this.
    was, now = before.condition("Scheduling"), after.condition("Scheduling")
    if now and now.status == "False" and not (was and was.status == "False") and not (new and new.reason == now.reason):
        yield Event("Warning", now.reason, now.message)
    was, now = before.condition("Routing"), after.condition("Routing")
    if was and now and now.reason != was.reason and (now.status == "True" or was.status == "True"):
        yield Event("Normal" if now.status == "True" else "Warning", now.reason, now.message)
    fresh = after.problems if is_new_generation else [each for each in after.problems if each not in before.problems]
    if fresh and not after.error_count:
        yield Event("Warning", fresh[0].code, f"{fresh[0].field}: {fresh[0].message}")
