"""What a trial is asked, and what its answers amount to.

A probe counts against a revision only if the *baseline*, a revision that is known to work, does better with it. So a
full cluster, an extender that is down for both, and a tenant's odd Pod fail no edit.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.proof.probes import Answer, ProbeResult
from schedop.proof.shapes import ProbeTemplate, Shape
from schedop.schedulers.kube_scheduler.messages import unreachable_url
from schedop.schedulers.kube_scheduler.trial import BIND_CHECK_RESOURCE, BIND_CHECK_VERB
from schedop.state.edits import edits
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import FailedProbe, ProofOutcome

# Words of the scheduler, and a word in the path of the fields that can cause them.
_SUSPECTS = {"extender": "extenders", "http": "extenders", "node affinity": "addedAffinity", "spread": "default"}
_FIELDS_NAMED = 3


class Purpose(StrEnum):
    # May this revision replace the baseline?
    PROOF = "proof"
    # Does this revision give errors to our own probes, or to probes that the baseline places?
    DIAGNOSIS = "diagnosis"
    # Does the serving scheduler answer a canary? This needs no trial.
    CANARY = "canary"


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
    # The probe that failed an earlier proof. That probe has to pass first.
    failed_probe: FailedProbe | None = None
    # The running scheduler has bound Pods lately, or the operator cannot tell yet.
    is_binding_pods: bool = False
    # When the latest Pod became stuck. A check that is older than that is repeated soon.
    suspected_at: float = 0

    @property
    def has_baseline(self) -> bool:
        return self.baseline.id != self.record.id


class TrialResult(NamedTuple):
    outcome: ProofOutcome
    # Why the check failed or was inconclusive, or what the check left out.
    message: str = ""
    # The check was inconclusive for a reason that may pass.
    is_transient: bool = False
    failed_probe: FailedProbe | None = None
    # From a diagnosis: the error that one of our own probes got, and whether the baseline does better.
    own_error: str = ""
    is_regression: bool = False
    # When the check began, by the operator's wall clock.
    started_at: float = 0


class TrialResults(NamedTuple):
    results: Mapping[TrialKey, TrialResult] = {}
    # The API server's words, while it refuses a trial's Pod.
    refusal: str = ""
    # Why a check's last run ended without a result.
    interruptions: Mapping[TrialKey, str] = {}

    def why_inconclusive(self, key: TrialKey) -> str:
        """Return why the last run of a check gave no answer, or an empty text."""
        result = self.results.get(key)
        is_inconclusive = result is not None and result.outcome is ProofOutcome.INCONCLUSIVE
        return self.interruptions.get(key) or (result.message if result and is_inconclusive else "")


def plain_templates(record: RevisionRecord) -> list[ProbeTemplate]:
    """Return a probe for each scheduler name. These probes are pinned to no node, so only they reach the scoring."""
    return [ProbeTemplate(Shape(name)) for name in record.info.scheduler_names]


def extender_templates(record: RevisionRecord, resources: set[str]) -> list[ProbeTemplate]:
    """Return a probe for each extender with managedResources, and a probe that checks the bind extender's address.

    An extender is left out if it manages none of `resources`, since no Pod can reach that extender yet.
    """
    first, traits = record.info.scheduler_names[0], record.info.traits
    asked = [next((each for each in ext.resources if each in resources), None) for ext in traits.extenders]
    if traits.binder and traits.binder.manages(tuple(resources)):
        asked.append(BIND_CHECK_RESOURCE)
    return [ProbeTemplate(Shape(first, (resource,))) for resource in asked if resource]


def read_bind_check(answer: Answer) -> Answer:
    """Keep an error only if the bind extender could not be reached. A 404 for our made-up verb is a good sign."""
    is_unreachable = (unreachable_url(answer.words) or "").endswith(f"/{BIND_CHECK_VERB}")
    return answer if is_unreachable or answer.result <= ProbeResult.NO_ANSWER else Answer(ProbeResult.NO_FIT)


def is_enough(template: ProbeTemplate, answer: Answer) -> bool:
    """Return whether an answer passes.

    An extender may refuse a made-up Pod, so any answer from that extender passes.
    """
    is_made_up = not template.pod and bool(template.shape.resources)
    return answer.result is ProbeResult.PLACED or (is_made_up and answer.result is ProbeResult.NO_FIT)


def failed(request: TrialRequest, template: ProbeTemplate, answer: Answer) -> TrialResult:
    """Describe a failed probe, and name the edited fields that are most likely the cause."""
    record, baseline = request.record, request.baseline
    fields = [str(each.field) for each in edits(baseline.revision, record.revision)]
    hints = [hint for words, hint in _SUSPECTS.items() if words in answer.words]
    suspects = [field for field in fields if any(hint in field for hint in hints)] or fields
    at = ", ".join(suspects[:_FIELDS_NAMED]) or "spec.version"
    who = f"{at}: on trial, revision {record.id}" if request.has_baseline else "on trial, the profile"
    text = f"{who} {shortcoming(record, template)}: {answer.words}"
    return TrialResult(ProofOutcome.FAILED, text, failed_probe=template.stored())


def shortcoming(record: RevisionRecord, template: ProbeTemplate) -> str:
    if template.checks_the_binder:
        return "does not reach its bind extender"
    whose = f" for the name {template.shape.scheduler_name}" if record.info.scheduler_names[1:] else ""
    return f"does not place {template}{whose}"


def passed(
    request: TrialRequest, placed: int, unplaced: Sequence[tuple[ProbeTemplate, Answer]], pods_left_out: int
) -> TrialResult:
    """Describe a proof in which no probe failed. `unplaced` has the probes that the baseline did not place either."""
    if unplaced and not placed:
        text = f"the running revision places no probe either: {unplaced[0][1].words}"
        return TrialResult(ProofOutcome.INCONCLUSIVE, text)
    traits, left_out = request.record.info.traits, []
    if traits.binder:
        left_out.append("the bind extender")
    if traits.has_gangs:
        left_out.append("the wait for a gang")
    if others := [template for template, _ in unplaced if not template.checks_the_binder]:
        more = f" and {len(others) - 1} more" if others[1:] else ""
        left_out.append(f"{others[0]}{more}, which the revision before it did not place on trial either")
    if pods_left_out:
        left_out.append(f"the shapes of {pods_left_out} rare or very large Pods")
    return TrialResult(ProofOutcome.PROVED, "; ".join(left_out))
