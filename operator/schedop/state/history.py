"""The revisions that a profile keeps in ControllerRevisions. Its children follow from these alone."""

import json
from collections.abc import Iterable
from typing import NamedTuple, Self

from pydantic import ValidationError

from schedop.api import names
from schedop.api.profile import KAI
from schedop.api.status import RevisionSummary
from schedop.gojson.values import Object, map_at
from schedop.resources.contents import config_map_contents, service_contents
from schedop.resources.objects import child
from schedop.resources.revision import Revision, lease_of
from schedop.schedulers.base import UniqueName, served_names
from schedop.schedulers.kube_scheduler.trial import ConfigTraits
from schedop.schedulers.version_choice import ReleaseChoice
from schedop.state.annotation import STATE_ANNOTATION, StoredState
from schedop.state.rollout_state import Phase, RolloutPolicy, RolloutState
from schedop.state.route_log import ROUTE_LOG_ANNOTATION, RouteLog


class UnreadableRevisionError(Exception):
    pass


class RevisionInfo(NamedTuple):
    """What a reconcile at rest needs of a revision. The rest stays JSON until something is to be written."""

    id: str
    scheduler: str
    image: str
    unique_names: tuple[UniqueName, ...]
    config_map: str
    config_map_contents: str
    service_contents: str
    traits: ConfigTraits

    @classmethod
    def of(cls, revision: Revision) -> Self:
        return cls(
            id=revision.id,
            scheduler=revision.scheduler,
            image=revision.image,
            unique_names=revision.unique_names,
            config_map=revision.config_map_name,
            config_map_contents=config_map_contents(revision.config_map),
            service_contents=service_contents(revision.service),
            traits=ConfigTraits.of({} if revision.scheduler == KAI else map_at(revision.spec, "config")),
        )

    @property
    def scheduler_names(self) -> list[str]:
        return served_names(self.unique_names)

    @property
    def lease(self) -> str:
        return lease_of(self.unique_names)


class RevisionRecord(NamedTuple):
    """A revision as it is stored, with its place in the history."""

    data: Object
    info: RevisionInfo
    replicas: int
    choice: ReleaseChoice
    # The position among accepted specs. The revision with the highest number is the target.
    accepted: int = 0
    # The position among finished rollouts. The highest is the current revision, and 0 means that no rollout finished.
    rolled_out: int = 0
    # The position among the revisions that were allowed to run. The highest is the desired revision, and 0 means never
    # allowed.
    admitted: int = 0
    # The revision is kept only as history, and holds no scheduler name.
    is_retired: bool = False
    policy: RolloutPolicy = RolloutPolicy()
    state: RolloutState = RolloutState()
    # Each new target gets a copy of the log, so only the log with the latest change counts.
    route_log: RouteLog | None = None

    @classmethod
    def of(cls, revision: Revision, replicas: int, choice: ReleaseChoice) -> Self:
        return cls(revision.dump(), RevisionInfo.of(revision), replicas, choice)

    @classmethod
    def read(cls, stored: Object) -> Self:
        """Parse a ControllerRevision, or raise UnreadableRevisionError."""
        try:
            annotations = map_at(stored, "metadata", "annotations")
            state = StoredState.model_validate_json(annotations[STATE_ANNOTATION])
            route_log = annotations.get(ROUTE_LOG_ANNOTATION)
            return cls(
                data=stored["data"],
                info=RevisionInfo.of(Revision.load(stored["data"])),
                replicas=state.replicas,
                choice=ReleaseChoice(**dict(state.choice)),
                accepted=stored["revision"],
                rolled_out=state.rolled_out,
                admitted=stored["revision"] if state.admitted is None else state.admitted,
                is_retired=state.retired,
                policy=RolloutPolicy(**dict(state.policy_in_either_form())),
                state=state.rollout_state.read(),
                route_log=RouteLog.model_validate_json(route_log) if route_log else None,
            )
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as failure:
            text = f"ControllerRevision {stored['metadata']['name']} cannot be read ({_cause_of(failure)})"
            raise UnreadableRevisionError(f"{text}; upgrade the operator, or delete that object") from failure

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def revision(self) -> Revision:
        return Revision.load(self.data)

    def as_object(self, profile: str) -> Object:
        """Return the ControllerRevision that stores this record."""
        state = StoredState.model_validate(
            {
                "replicas": self.replicas,
                "choice": self.choice._asdict(),
                "rolled_out": self.rolled_out,
                "admitted": self.admitted,
                "retired": self.is_retired,
                "rollout_state": self.state._asdict(),
                "rollout_policy": self.policy._asdict(),
            }
        )
        stored = child("apps/v1", "ControllerRevision", profile, self.id)
        stored["metadata"]["annotations"] = {
            STATE_ANNOTATION: state.model_dump_json(exclude_none=True),
            names.UNIQUE_NAMES_ANNOTATION: json.dumps(() if self.is_retired else self.info.unique_names),
        }
        if self.route_log:
            stored["metadata"]["annotations"][ROUTE_LOG_ANNOTATION] = self.route_log.model_dump_json()
        return stored | {"revision": self.accepted, "data": self.data}

    def summary(self) -> RevisionSummary:
        return RevisionSummary(
            revision=self.id,
            scheduler=self.info.scheduler,
            version=self.choice.release,
            image=self.info.image,
            config_map=self.info.config_map,
            scheduler_names=self.info.scheduler_names,
        )


def _cause_of(failure: Exception) -> str:
    if not isinstance(failure, ValidationError):
        return str(failure)
    first = failure.errors(include_url=False)[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")


class History(NamedTuple):
    # By id, in the order of their acceptance.
    records: dict[str, RevisionRecord]
    current: RevisionRecord | None
    target: RevisionRecord | None
    # What the Deployment is to run: the target, unless that has yet to pass its proof or was rolled back.
    desired: RevisionRecord | None

    @classmethod
    def of(cls, stored: Iterable[RevisionRecord]) -> Self:
        records = {record.id: record for record in sorted(stored, key=lambda record: record.accepted)}
        finished = [record for record in records.values() if record.rolled_out]
        current = max(finished, key=lambda record: record.rolled_out, default=None)
        admitted = [record for record in records.values() if record.admitted]
        desired = max(admitted, key=lambda record: record.admitted, default=None)
        # A rollback takes two writes, and only the first has happened.
        if desired and desired.state.phase is Phase.ROLLED_BACK:
            desired = records.get(desired.state.fallback, desired)
        return cls(records, current, next(reversed(records.values()), None), desired)

    @property
    def fallback(self) -> RevisionRecord | None:
        """Return the revision that an automatic rollback would restore."""
        return self.records.get(self.desired.state.fallback) if self.desired else None

    @property
    def essential(self) -> list[RevisionRecord]:
        """Return the revisions that are kept whatever the history limit says."""
        records = (record for record in (self.target, self.desired, self.current, self.fallback) if record)
        return list({record.id: record for record in records}.values())

    @property
    def route_log(self) -> RouteLog | None:
        logs = (record.route_log for record in self.records.values() if record.route_log)
        return max(logs, key=lambda log: (log.changes[-1].at, log.changes[-1].generation), default=None)

    def having(self, record: RevisionRecord) -> Self:
        return self.of((self.records | {record.id: record}).values())

    def admitting(self, record: RevisionRecord) -> Self:
        last = max((revision_record.admitted for revision_record in self.records.values()), default=0)
        return self.having(record._replace(admitted=last + 1, is_retired=False))
