"""What a trial is asked, and what its answers amount to.

A probe counts against a revision only if the *control*, a revision that is known to work, does better with it. So a
full cluster, an extender that is down for both, and a tenant's odd Pod fail no edit.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from schedop.proof.probes import Answer, ProbeResult
from schedop.proof.shapes import ProbeTemplate, Shape
from schedop.state.edits import edits
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import ProofOutcome

# Words of the scheduler, and a word in the path of the fields that can cause them.
_SUSPECTS = {"extender": "extenders", "http": "extenders", "node affinity": "addedAffinity", "spread": "default"}
_FIELDS_NAMED = 3


class Purpose(StrEnum):
    # May this revision replace the control?
    PROOF = "proof"
    # Is this revision the cause of the errors that waiting Pods have?
    DIAGNOSIS = "diagnosis"


class TrialKey(NamedTuple):
    purpose: Purpose
    revision: str
    # With these, one revision is asked about anew.
    accepted: int
    retry: str

    @classmethod
    def of(cls, purpose: Purpose, record: RevisionRecord) -> "TrialKey":
        return cls(purpose, record.id, record.accepted, record.state.retry)


class TrialRequest(NamedTuple):
    key: TrialKey
    record: RevisionRecord
    # Where no revision is known to work, the record itself.
    baseline: RevisionRecord

    @property
    def has_baseline(self) -> bool:
        return self.baseline.id != self.record.id


class TrialResult(NamedTuple):
    outcome: ProofOutcome
    # Why it failed or was not tried, or what it left out.
    message: str = ""
    # Every probe was placed.
    is_complete: bool = False


class TrialResults(NamedTuple):
    results: Mapping[TrialKey, TrialResult] = {}
    # The API server's words, while it refuses a trial's Pod.
    refusal: str = ""
    # Why the last trial ended without a result, until a trial gets a result.
    interruption: str = ""


class Comparison(Enum):
    """How a revision's answer to a probe compares with the baseline's answer."""

    WORSE = auto()
    NO_WORSE = auto()


def compare_for_proof(answer: Answer, baseline: Answer | None) -> Comparison:
    """Compare strictly, since an edit has to earn its rollout. `baseline` is None if the baseline did not start."""
    if baseline is None or answer.result < baseline.result:
        return Comparison.WORSE
    return Comparison.NO_WORSE


def compare_for_diagnosis(answer: Answer, baseline: Answer | None) -> Comparison:
    """Compare leniently, since a rollback helps only if the baseline really places the probe."""
    if baseline and baseline.result is ProbeResult.PLACED and answer.result < baseline.result:
        return Comparison.WORSE
    return Comparison.NO_WORSE


def plain_templates(record: RevisionRecord) -> list[ProbeTemplate]:
    """Return a probe for each scheduler name. These probes are pinned to no node, so only they reach the scoring."""
    return [ProbeTemplate(Shape(name)) for name in record.info.scheduler_names]


def extender_templates(record: RevisionRecord, resources: set[str]) -> list[ProbeTemplate]:
    """Return a probe for each extender with managedResources, in case no real Pod asks for those resources."""
    first = record.info.scheduler_names[0]
    asked = (next((each for each in ext.resources if each in resources), None) for ext in record.info.traits.extenders)
    return [ProbeTemplate(Shape(first, (resource,))) for resource in asked if resource]


def is_enough(template: ProbeTemplate, answer: Answer) -> bool:
    """Return whether an answer passes.

    An extender may refuse a made-up Pod, so any answer from that extender passes.
    """
    is_made_up = not template.pod and bool(template.shape.resources)
    return answer.result is ProbeResult.PLACED or (is_made_up and answer.result is ProbeResult.NO_FIT)


def failed(request: TrialRequest, template: ProbeTemplate, answer: Answer) -> TrialResult:
    _, record, baseline = request
    fields = [str(each.field) for each in edits(baseline.revision, record.revision)]
    hints = [hint for words, hint in _SUSPECTS.items() if words in answer.words]
    suspects = [field for field in fields if any(hint in field for hint in hints)] or fields
    at = ", ".join(suspects[:_FIELDS_NAMED]) or "spec.version"
    whose = f" for the name {template.shape.scheduler_name}" if record.info.scheduler_names[1:] else ""
    who = f"{at}: on trial, revision {record.id}" if request.has_baseline else "on trial, the profile"
    text = f"{who} does not place {template}{whose}"
    return TrialResult(ProofOutcome.FAILED, f"{text}: {answer.words}")


def passed(
    record: RevisionRecord, placed: int, unplaced: Sequence[tuple[ProbeTemplate, Answer]], beyond_limit: int
) -> TrialResult:
    """Describe a trial in which no probe failed. `unplaced` has the probes that the baseline did not place either."""
    if unplaced and not placed:
        return TrialResult(
            ProofOutcome.INCONCLUSIVE, f"the running revision places no probe either: {unplaced[0][1].words}"
        )
    traits, left_out = record.info.traits, []
    if traits.binder:
        left_out.append("the bind extender")
    if traits.has_gangs:
        left_out.append("the wait for a gang")
    if unplaced:
        more = f" and {len(unplaced) - 1} more" if unplaced[1:] else ""
        left_out.append(f"{unplaced[0][0]}{more}, which the revision before it did not place on trial either")
    if beyond_limit:
        left_out.append(f"{beyond_limit} rarer shapes of Pods")
    return TrialResult(ProofOutcome.PROVED, "; ".join(left_out), is_complete=not unplaced)
