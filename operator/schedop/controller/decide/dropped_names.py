"""Holds an edit back while it would drop a scheduler name that is in use."""

from collections.abc import Mapping

from schedop.controller.decide.observed import Observed
from schedop.problems.codes import Code
from schedop.problems.text import show
from schedop.state.history import RevisionRecord

# For each scheduler name that was looked up: one workload that uses the name, or None if the name is free.
NameUsers = Mapping[str, str | None]


def dropped_names(seen: Observed, record: RevisionRecord) -> set[str]:
    """Return the scheduler names that are served now, and that a revision which has yet to run lacks."""
    if seen.history.desired and record.id == seen.history.desired.id:
        return set()
    served = {*seen.served_names} if seen.has_ready_pod else set()
    if seen.history.current:
        served.update(seen.history.current.info.scheduler_names)
    return served.difference(record.info.scheduler_names)


def why_it_waits(seen: Observed, record: RevisionRecord, users: NameUsers) -> str | None:
    """Return why a revision may not run yet, or None. A name that was not looked up counts as in use."""
    for name in sorted(dropped_names(seen, record)):
        if user := users.get(name, "workloads"):
            return (
                f"spec.config: the edit drops the scheduler name {show(name)}, and waits while that name is in use by "
                f"{user}; give the workloads another name, keep this name too, or add {Code.DROPS_SCHEDULER_NAME} to "
                "spec.ignoreWarnings"
            )
    return None
