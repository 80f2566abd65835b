"""What a trial is asked, and what its answers amount to.

A probe counts against a revision only if the *control*, a revision that is known to work, does better with it. So a
full cluster, an extender that is down for both, and a tenant's odd Pod fail no edit.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.resources.course import Outcome
from schedop.resources.edits import edits
from schedop.resources.history import Record
from schedop.resources.probes import Answer, Grade
from schedop.resources.shapes import Model, Shape

# Words of the scheduler, and a word in the path of the fields that can cause them.
_SUSPECTS = {"extender": "extenders", "http": "extenders", "node affinity": "addedAffinity", "spread": "default"}
_FIELDS_NAMED = 3


class Purpose(StrEnum):
    # May this revision replace the control?
    PROOF = "proof"
    # Is this revision the cause of the errors that waiting Pods have?
    BLAME = "blame"


class Question(NamedTuple):
    purpose: Purpose
    revision: str
    # With these, one revision is asked about anew.
    accepted: int
    retry: str

    @classmethod
    def of(cls, purpose: Purpose, record: Record) -> "Question":
        return cls(purpose, record.id, record.accepted, record.course.retry)


class Assignment(NamedTuple):
    question: Question
    record: Record
    # Where no revision is known to work, the record itself.
    control: Record

    @property
    def has_control(self) -> bool:
        return self.control.id != self.record.id


class Finding(NamedTuple):
    outcome: Outcome
    # Why it failed or was not tried, or what it left out.
    message: str = ""
    # Every probe was placed.
    is_complete: bool = False


class Trials(NamedTuple):
    findings: Mapping[Question, Finding] = {}
    # The API server's words, while it refuses a trial's Pod.
    refusal: str = ""


def plain_models(record: Record) -> list[Model]:
    """These are pinned to no node, so they alone reach the scoring."""
    return [Model(Shape(name)) for name in record.outline.scheduler_names]


def managed_models(record: Record, resources: set[str]) -> list[Model]:
    """An extender with managedResources sees only the Pods that ask for one, and none may exist just now."""
    first = record.outline.scheduler_names[0]
    asked = (
        next((each for each in ext.resources if each in resources), None) for ext in record.outline.traits.extenders
    )
    return [Model(Shape(first, (resource,))) for resource in asked if resource]


def is_enough(model: Model, answer: Answer) -> bool:
    """An extender may well refuse a made-up Pod. It has answered, which is all that was asked."""
    is_made_up = not model.pod and bool(model.shape.resources)
    return answer.grade is Grade.PLACED or (is_made_up and answer.grade is Grade.NO_FIT)


def failed(assignment: Assignment, model: Model, answer: Answer) -> Finding:
    _, record, control = assignment
    fields = [str(each.field) for each in edits(control.revision, record.revision)]
    hints = [hint for words, hint in _SUSPECTS.items() if words in answer.words]
    suspects = [field for field in fields if any(hint in field for hint in hints)] or fields
    at = ", ".join(suspects[:_FIELDS_NAMED]) or "spec.version"
    whose = f" for the name {model.shape.scheduler_name}" if record.outline.scheduler_names[1:] else ""
    who = f"{at}: on trial, revision {record.id}" if assignment.has_control else "on trial, the profile"
    text = f"{who} does not place {model}{whose}"
    return Finding(Outcome.FAILED, f"{text}: {answer.words}")


def passed(record: Record, placed: int, unplaced: Sequence[tuple[Model, Answer]], beyond_limit: int) -> Finding:
    """`unplaced` has the probes that the control did no better with."""
    if unplaced and not placed:
        return Finding(Outcome.UNTRIED, f"the running revision places no probe either: {unplaced[0][1].words}")
    traits, left_out = record.outline.traits, []
    if traits.binder:
        left_out.append("the bind extender")
    if traits.has_gangs:
        left_out.append("the wait for a gang")
    if unplaced:
        more = f" and {len(unplaced) - 1} more" if unplaced[1:] else ""
        left_out.append(f"{unplaced[0][0]}{more}, which the revision before it did not place on trial either")
    if beyond_limit:
        left_out.append(f"{beyond_limit} rarer shapes of Pods")
    return Finding(Outcome.PROVED, "; ".join(left_out), is_complete=not unplaced)
