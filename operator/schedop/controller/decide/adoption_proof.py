"""The proof that `schedop adopt` asks for, by a suspended profile with an annotation."""

from schedop.api.profile import KAI
from schedop.api.status import Reason
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.failures import trial_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import ConditionReason, validity
from schedop.proof.results import Purpose, TrialKey, TrialRequest
from schedop.state.rollout_state import ProofOutcome

_NO_SPEC_YET = ConditionReason(Reason.RETRYING, "the spec is not checked yet")


def adoption_proof(seen: Observed, decision: Decision) -> TrialRequest | None:
    """Return the proof to run. The hand-written scheduler cannot be tried, so the proof has no baseline."""
    record = decision.wanted
    if not (seen.profile.is_for_adoption_proof and record and record.info.scheduler != KAI):
        return None
    return TrialRequest(TrialKey.of(Purpose.PROOF, record), record, record)


def adoption_outcome(seen: Observed, decision: Decision) -> tuple[bool | None, ConditionReason]:
    """Return whether the profile has passed its proof, or None if that is not known yet, and the reason."""
    if decision.problems.errors:
        return False, validity(decision.problems)
    if decision.blocker:
        return None if decision.blocker.reason is Reason.RETRYING else False, ConditionReason(*decision.blocker)
    request = adoption_proof(seen, decision)
    if request is None:
        return None, _NO_SPEC_YET
    if result := seen.trials.results.get(request.key):
        has_passed = result.outcome is ProofOutcome.PROVED
        return has_passed, ConditionReason(Reason.PROVED if has_passed else Reason.PROOF_FAILED, result.message)
    failure = trial_failure(seen, request.key, seen.profile.meta.created)
    if failure and not failure.is_transient:
        return False, ConditionReason(Reason.ROLLOUT_FAILED, failure.message)
    return None, ConditionReason(Reason.ROLLING_OUT, failure.message if failure else seen.trials.progress.step)
