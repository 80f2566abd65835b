"""The revisions that a profile keeps in ControllerRevisions. Its children follow from these alone."""

import json
from collections.abc import Iterable
from typing import NamedTuple, Self

from schedop.api import names
from schedop.api.profile import KAI
from schedop.api.status import RevisionSummary
from schedop.gojson.values import Object, map_at
from schedop.resources.contents import config_map_contents, service_contents
from schedop.resources.course import Course, Phase, Policy
from schedop.resources.objects import child
from schedop.resources.revision import Revision, lease_of
from schedop.schedulers.base import Claim, served_names
from schedop.schedulers.kube.trial import Traits
from schedop.schedulers.version_choice import Choice

# A revision's data is immutable, so what may change without a rollout lives in this annotation.
STATE_ANNOTATION = f"{names.GROUP}/state"


class UnreadableRevisionError(Exception):
    pass


class Outline(NamedTuple):
    """What a reconcile at rest needs of a revision. The rest stays JSON until something is to be written."""

    id: str
    scheduler: str
    image: str
    claims: tuple[Claim, ...]
    config_map: str
    config_map_contents: str
    service_contents: str
    traits: Traits

    @classmethod
    def of(cls, revision: Revision) -> Self:
        return cls(
            id=revision.id,
            scheduler=revision.scheduler,
            image=revision.image,
            claims=revision.claims,
            config_map=revision.config_map_name,
            config_map_contents=config_map_contents(revision.config_map),
            service_contents=service_contents(revision.service),
            traits=Traits.of({} if revision.scheduler == KAI else map_at(revision.spec, "config")),
        )

    @property
    def scheduler_names(self) -> list[str]:
        return served_names(self.claims)

    @property
    def lease(self) -> str:
        return lease_of(self.claims)


class Dropped(NamedTuple):
    """The scheduler names that an edit stopped serving. Their warning outlasts the rollout."""

    generation: int
    names: tuple[str, ...]


class Record(NamedTuple):
    """A revision as it is stored, with its place in the history."""

    data: Object
    outline: Outline
    replicas: int
    choice: Choice
    # Counts acceptances: the highest is the target.
    accepted: int = 0
    # Counts finished rollouts: the highest is current, and 0 never finished.
    rolled_out: int = 0
    dropped: Dropped | None = None
    # Counts permissions to run: the highest is the goal, and 0 never had one.
    admitted: int = 0
    # It is kept only as history, and holds no claim.
    is_retired: bool = False
    policy: Policy = Policy()
    course: Course = Course()

    @classmethod
    def of(cls, revision: Revision, replicas: int, choice: Choice) -> Self:
        return cls(revision.dump(), Outline.of(revision), replicas, choice)

    @classmethod
    def read(cls, stored: Object) -> Self:
        try:
            state = json.loads(map_at(stored, "metadata", "annotations")[STATE_ANNOTATION])
            dropped = map_at(state, "dropped")
            return cls(
                data=stored["data"],
                outline=Outline.of(Revision.load(stored["data"])),
                replicas=int(state["replicas"]),
                choice=Choice(**state["choice"]),
                accepted=stored["revision"],
                rolled_out=int(state["rolledOut"]),
                dropped=Dropped(dropped["generation"], tuple(dropped["names"])) if dropped else None,
                admitted=int(state.get("admitted", stored["revision"])),
                is_retired=bool(state.get("retired")),
                policy=Policy(*state.get("policy", ())),
                course=Course.read(map_at(state, "course")),
            )
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as failure:
            text = f"ControllerRevision {stored['metadata']['name']} cannot be read ({failure})"
            raise UnreadableRevisionError(f"{text}; upgrade the operator, or delete that object") from failure

    @property
    def id(self) -> str:
        return self.outline.id

    @property
    def revision(self) -> Revision:
        return Revision.load(self.data)

    def as_object(self, profile: str) -> Object:
        stored = child("apps/v1", "ControllerRevision", profile, self.id)
        state = {"replicas": self.replicas, "choice": self.choice._asdict(), "rolledOut": self.rolled_out}
        state |= {"admitted": self.admitted, "retired": self.is_retired}
        state |= {"policy": self.policy, "course": self.course.written()}
        if self.dropped:
            state["dropped"] = self.dropped._asdict()
        stored["metadata"]["annotations"] = {
            STATE_ANNOTATION: json.dumps(state),
            names.CLAIMS_ANNOTATION: json.dumps(() if self.is_retired else self.outline.claims),
        }
        return stored | {"revision": self.accepted, "data": self.data}

    def summary(self) -> RevisionSummary:
        return RevisionSummary(
            revision=self.id,
            scheduler=self.outline.scheduler,
            version=self.choice.release,
            image=self.outline.image,
            config_map=self.outline.config_map,
            scheduler_names=self.outline.scheduler_names,
        )


class History(NamedTuple):
    # By id, in the order of their acceptance.
    records: dict[str, Record]
    current: Record | None
    target: Record | None
    # What the Deployment is to run: the target, unless that has yet to pass its proof or was rolled back.
    goal: Record | None

    @classmethod
    def of(cls, stored: Iterable[Record]) -> Self:
        records = {record.id: record for record in sorted(stored, key=lambda record: record.accepted)}
        finished = [record for record in records.values() if record.rolled_out]
        current = max(finished, key=lambda record: record.rolled_out, default=None)
        admitted = [record for record in records.values() if record.admitted]
        goal = max(admitted, key=lambda record: record.admitted, default=None)
        if goal and goal.course.phase is Phase.ROLLED_BACK:  # Between the two writes of a rollback.
            goal = records.get(goal.course.fallback, goal)
        return cls(records, current, next(reversed(records.values()), None), goal)

    @property
    def fallback(self) -> Record | None:
        """The last good revision before the goal."""
        return self.records.get(self.goal.course.fallback) if self.goal else None

    @property
    def essential(self) -> list[Record]:
        """Those that no limit removes."""
        records = (each for each in (self.target, self.goal, self.current, self.fallback) if each)
        return list({record.id: record for record in records}.values())

    def having(self, record: Record) -> Self:
        return self.of((self.records | {record.id: record}).values())

    def admitting(self, record: Record) -> Self:
        last = max((each.admitted for each in self.records.values()), default=0)
        return self.having(record._replace(admitted=last + 1, is_retired=False))
