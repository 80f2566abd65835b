"""Pods without a node, grouped by their scheduler and by why they wait."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object
from schedop.pods.pending import NO_VERDICT, why_pending
from schedop.problems.problem import nearest
from schedop.schedulers.kube_scheduler.messages import filter_reasons


@dataclass
class PendingGroup:
    """Pods that wait for the same scheduler for the same reason."""

    scheduler_name: str
    reason: str
    message: str
    oldest: float = float("inf")
    newest: float = 0
    pods: list[str] = field(default_factory=list)


class Unserved(NamedTuple):
    """Pods that name a scheduler which no profile serves, and the scheduler name that may have been meant."""

    group: PendingGroup
    likely_name: str | None


class PendingGroups:
    def __init__(self) -> None:
        self._by_scheduler: dict[str, dict[tuple[str, str], PendingGroup]] = {}

    def add(self, pod: Object) -> None:
        metadata, scheduler_name = pod["metadata"], pod["spec"]["schedulerName"]
        why = why_pending(pod)
        # Messages about one cause differ in the Pod's own name, and in the local port of a failed connection.
        message = re.sub(":[0-9]+->", "->", filter_reasons(why.message))
        cause = message.replace(f'"{metadata["name"]}"', "")
        groups = self._by_scheduler.setdefault(scheduler_name, {})
        group = groups.setdefault((why.reason, cause), PendingGroup(scheduler_name, why.reason, message))
        created = moment(metadata["creationTimestamp"])
        group.oldest = min(group.oldest, created)
        group.newest = max(group.newest, created)
        group.pods.append(f"{metadata['namespace']}/{metadata['name']}")

    def of(self, scheduler_names: list[str]) -> list[PendingGroup]:
        """Return the groups that wait for these schedulers, the largest first."""
        groups = [group for name in scheduler_names for group in self._by_scheduler.get(name, {}).values()]
        return sorted(groups, key=lambda group: -len(group.pods))

    def unserved(self, served: Mapping[str, list[str]]) -> Iterator[Unserved]:
        """Yield the groups that no profile serves and no scheduler has answered.

        `served` maps the name of each profile to its scheduler names.
        """
        known = {name for names in served.values() for name in names} | {DEFAULT_SCHEDULER}
        for group in self.of(sorted(self._by_scheduler.keys() - known)):
            if group.reason != NO_VERDICT:
                continue
            # A common mistake is to give the profile's name where its scheduler has another.
            of_that_profile = served.get(group.scheduler_name)
            yield Unserved(group, of_that_profile[0] if of_that_profile else nearest(group.scheduler_name, known))
