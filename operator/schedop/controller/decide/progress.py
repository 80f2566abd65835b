"""How a profile's history moves on: a revision is accepted, proved, admitted, promoted, or rolled back."""

from schedop.api.profile import KAI
from schedop.api.status import MAX_MESSAGE, Reason
from schedop.controller.decide.dropped_names import NameUsers, why_it_waits
from schedop.controller.decide.failures import trial_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import availability
from schedop.controller.decide.rollback import (
    Effect,
    Fault,
    effect_of_rollback,
    is_in_doubt,
    is_in_rollback_window,
)
from schedop.controller.decide.rollout import good_revision
from schedop.problems.text import clipped, safe, secrets_in
from schedop.proof.results import Purpose, TrialKey, TrialResult
from schedop.state.edits import summary
from schedop.state.history import History, RevisionRecord
from schedop.state.rollout_state import MOST_ROLLBACKS, Phase, ProofOutcome, RolloutState

_NOT_LOOKED_UP: NameUsers = {}
_KAI_HAS_NO_TRIAL = "KAI leaves the binding to another program, so it cannot be tried without placing Pods"


def advanced(
    seen: Observed, wanted: RevisionRecord | None, fault: Fault | None = None, users: NameUsers = _NOT_LOOKED_UP
) -> History:
    """Return the history after any promotion, rollback, accepted edit and proof. A `fault` causes a rollback."""
    history = _promoted(seen, seen.history)
    history = _gone_back(seen, _rollback_checked(seen, history), fault)
    if wanted:
        history = _accepted(seen, history, wanted, users)
    proved, target = _proved(seen, history), history.target
    is_newly_admitted = target and target.state.awaits_proof and proved.desired is proved.target
    return history if target and is_newly_admitted and why_it_waits(seen, target, users) else proved


def _promoted(seen: Observed, history: History) -> History:
    deployed = history.records.get(seen.deployed_revision or "")
    if deployed is None or not seen.is_finished:
        return history
    state = deployed.state
    if state.started_at and not state.promoted_at:
        deployed = deployed._replace(state=state._replace(promoted_at=int(seen.now)))
    if history.current is None or deployed.id != history.current.id:
        deployed = deployed._replace(rolled_out=(history.current.rolled_out if history.current else 0) + 1)
    return history.having(deployed)


def _rollback_checked(seen: Observed, history: History) -> History:
    """Let a rollback stand if it has helped the stuck Pods. Otherwise the edit was not the cause, and starts again."""
    target = history.target
    if target is None or target.state.phase is not Phase.ROLLED_BACK or not target.state.stuck_pods:
        return history
    effect = effect_of_rollback(seen, target)
    if effect is Effect.NOT_KNOWN_YET:
        return history
    state = target.state._replace(stuck_pods=())
    if effect is Effect.DID_NOT_HELP:
        state = state._replace(phase=Phase.PROVING, cause="")
    return history.having(target._replace(state=state))


def _gone_back(seen: Observed, history: History, fault: Fault | None) -> History:
    if fault and history.desired:
        rollbacks = history.desired.state.rollbacks + 1
        state = history.desired.state._replace(
            phase=Phase.ROLLED_BACK,
            cause=_quoted(seen, fault.evidence.cause),
            retry=seen.profile.retry,
            rollbacks=rollbacks,
            stuck_pods=fault.evidence.stuck_pods if rollbacks < MOST_ROLLBACKS else (),
        )
        history = history.having(history.desired._replace(state=state))
    desired = history.desired
    if desired is None or desired.admitted == max(record.admitted for record in history.records.values()):
        return history
    # The restored revision gets no fallback, so a rollback is never followed by another rollback.
    state = desired.state._replace(fallback="", started_at=int(seen.now), promoted_at=0)
    return history.admitting(desired._replace(state=state))


def _accepted(seen: Observed, history: History, wanted: RevisionRecord, users: NameUsers) -> History:
    """Make the wanted revision the target."""
    known, target = history.records.get(wanted.id, wanted), history.target
    record = known._replace(replicas=wanted.replicas, choice=wanted.choice, policy=wanted.policy)
    if target and target.id == record.id:
        return history.having(record._replace(state=_retried(seen, record)))
    record = record._replace(accepted=(target.accepted if target else 0) + 1, is_retired=False)
    if _is_running(history, record):  # A return to the revision that runs needs no proof.
        return history.admitting(record._replace(state=_with_edit(record.state, seen, target, record)))
    if record.state.phase is Phase.PROOF_FAILED:  # Applying a failed spec a second time does not lift the failure.
        record = record._replace(state=_with_edit(record.state, seen, target, record), admitted=0)
        return history.having(record._replace(state=_retried(seen, record)))
    proving = RolloutState(phase=Phase.PROVING, retry=seen.profile.retry)
    record = record._replace(state=_with_edit(proving, seen, target, record), admitted=0)
    is_down = good_revision(seen) is None or availability(seen).reason is not Reason.SERVING
    if is_down and not why_it_waits(seen, record, users):
        return _admitted(seen, history, record, ProofOutcome.SKIPPED)  # Nothing works, so there is nothing to protect.
    return history.having(record)


def _is_running(history: History, record: RevisionRecord) -> bool:
    running = [
        record for record in (history.desired, history.current) if record and record.state.phase is Phase.ADMITTED
    ]
    return any(revision_record.id == record.id for revision_record in running)


def _with_edit(
    state: RolloutState, seen: Observed, before: RevisionRecord | None, after: RevisionRecord
) -> RolloutState:
    """Note who made the edit that leads from one revision to the other, when, and what the edit changed."""
    profile = seen.profile
    # Without a new generation, the cluster's version or the installation's defaults have changed.
    is_users_edit = before is None or before.state.generation != profile.meta.generation
    return state._replace(
        accepted_at=int(seen.now),
        generation=profile.meta.generation,
        manager=profile.manager if is_users_edit else "schedop",
        change=summary(before.revision if before else None, after.revision),
    )


def _retried(seen: Observed, target: RevisionRecord) -> RolloutState:
    state, retry = target.state, seen.profile.retry
    is_asked = retry not in ("", state.retry) and state.phase is not Phase.ADMITTED
    is_overruled = state.phase is Phase.ROLLED_BACK and not target.policy.auto_rollback
    if is_asked or is_overruled:
        return state._replace(phase=Phase.PROVING, cause="", retry=retry, failed_pod=None, rollbacks=0, stuck_pods=())
    return state


def _proved(seen: Observed, history: History) -> History:
    target, desired = history.target, history.desired
    if target is None or not target.state.awaits_proof:
        return history
    if desired is None or not target.policy.proof:
        return _admitted(seen, history, target, ProofOutcome.SKIPPED)
    if target.info.scheduler == KAI:
        return _admitted(seen, history, target, ProofOutcome.INCONCLUSIVE, _KAI_HAS_NO_TRIAL)
    key = TrialKey.of(Purpose.PROOF, target)
    result = seen.trials.results.get(key)
    if result is None:
        failure = trial_failure(seen, key, target.state.accepted_at)
        if failure and failure.lacks_room and target.replicas < desired.replicas:
            # The edit has fewer replicas, which frees the room that it needs.
            return history.having(desired._replace(replicas=target.replicas))
        return history
    return _after_proof(seen, history, target, result)


def _after_proof(seen: Observed, history: History, target: RevisionRecord, result: TrialResult) -> History:
    if result.outcome is ProofOutcome.FAILED:
        state = target.state._replace(
            phase=Phase.PROOF_FAILED,
            proof=ProofOutcome.FAILED,
            cause=_quoted(seen, result.message),
            failed_pod=result.failed_pod,
        )
        return history.having(target._replace(state=state))
    if result.outcome is ProofOutcome.INCONCLUSIVE:
        return history
    return _admitted(seen, history, target, result.outcome, result.message)


def _admitted(
    seen: Observed, history: History, record: RevisionRecord, proof: ProofOutcome, cause: str = ""
) -> History:
    now, before = int(seen.now), history.current
    fallback, faults_count_from = "", now
    if before and (before.state.phase is Phase.ROLLED_BACK or _is_suspect(seen, before)):
        # The revision does not count as good yet, so a rollback skips it.
        fallback, faults_count_from = before.state.fallback, before.state.faults_count_from
    elif before:
        fallback = before.id
    state = record.state._replace(
        phase=Phase.ADMITTED,
        proof=proof,
        cause=_quoted(seen, cause),
        started_at=now,
        promoted_at=0,
        fallback="" if fallback == record.id else fallback,
        faults_count_from=faults_count_from,
        failed_pod=None,
    )
    return history.admitting(record._replace(state=state))


def _is_suspect(seen: Observed, record: RevisionRecord) -> bool:
    is_down = availability(seen).reason is not Reason.SERVING
    return is_in_rollback_window(record, seen) and (is_down or is_in_doubt(seen))


def _quoted(seen: Observed, text: str) -> str:
    return clipped(safe(text, secrets_in(seen.profile.spec)), MAX_MESSAGE) if text else ""
