"""How a profile's history moves on: a revision is accepted, proved, admitted, promoted, or rolled back."""

from collections.abc import Iterator

from schedop.api.profile import KAI
from schedop.api.status import MAX_MESSAGE, Reason
from schedop.controller.decide import scheduling
from schedop.controller.decide.failures import trial_failure
from schedop.controller.decide.going_back import blame, is_on_probation
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.proof import Assignment, Purpose, Question
from schedop.controller.decide.readiness import availability
from schedop.controller.decide.rollout import good_revision
from schedop.problems.text import clipped, safe, secrets_in
from schedop.resources.course import Course, Outcome, Phase
from schedop.resources.edits import summary
from schedop.resources.history import History, Record

_KAI_HAS_NO_TRIAL = "KAI leaves the binding to another program, so it cannot be tried without placing Pods"


def advanced(seen: Observed, wanted: Record | None, fault: str | None = None) -> History:
    """`fault` is the cause of a rollback."""
    history = _promoted(seen, seen.history)
    history = _gone_back(seen, history, fault)
    if wanted:
        history = _accepted(seen, history, wanted)
    return _proved(seen, history)


def assignments(seen: Observed) -> Iterator[Assignment]:
    """The trials that are wanted, the most urgent first."""
    if seen.profile.is_suspended:
        return
    yield from blame(seen)
    target, control = seen.history.target, good_revision(seen) or seen.history.goal
    if target and control and target.course.awaits_proof:
        yield Assignment(Question.of(Purpose.PROOF, target), target, control)


def _promoted(seen: Observed, history: History) -> History:
    deployed = history.records.get(seen.deployed_revision or "")
    if deployed is None or not seen.is_finished:
        return history
    course = deployed.course
    if course.started_at and not course.promoted_at:
        deployed = deployed._replace(course=course._replace(promoted_at=int(seen.now)))
    if history.current is None or deployed.id != history.current.id:
        deployed = deployed._replace(rolled_out=(history.current.rolled_out if history.current else 0) + 1)
    return history.having(deployed)


def _gone_back(seen: Observed, history: History, fault: str | None) -> History:
    if fault and history.goal:
        course = history.goal.course._replace(phase=Phase.ROLLED_BACK, cause=_quoted(seen, fault))
        history = history.having(history.goal._replace(course=course._replace(retry=seen.profile.retry)))
    goal = history.goal
    if goal is None or goal.admitted == max(each.admitted for each in history.records.values()):
        return history
    # Without a fallback of its own, it is never rolled back in its turn.
    course = goal.course._replace(fallback="", started_at=int(seen.now), promoted_at=0)
    return history.admitting(goal._replace(course=course))


def _accepted(seen: Observed, history: History, wanted: Record) -> History:
    known, target, profile = history.records.get(wanted.id, wanted), history.target, seen.profile
    record = known._replace(
        replicas=wanted.replicas, choice=wanted.choice, policy=wanted.policy, dropped=wanted.dropped or known.dropped
    )
    if target and target.id == record.id:
        return history.having(record._replace(course=_retried(seen, record)))
    is_an_edit = target is None or target.course.generation != profile.meta.generation
    edit = Course(
        phase=Phase.PROVING,
        accepted_at=int(seen.now),
        generation=profile.meta.generation,
        manager=profile.manager if is_an_edit else "schedop",
        change=summary(target.revision if target else None, record.revision),
        retry=profile.retry,
    )
    record = record._replace(accepted=(target.accepted if target else 0) + 1, is_retired=False)
    running = {each.id for each in (history.goal, history.current) if each and each.course.phase is Phase.ADMITTED}
    if record.id in running:  # It goes on as it was.
        told = {field: getattr(edit, field) for field in ("accepted_at", "generation", "manager", "change")}
        return history.admitting(record._replace(course=record.course._replace(**told)))
    if known.course.phase is Phase.PROOF_FAILED:  # Applying a failed spec a second time does not lift the failure.
        failed = edit._replace(phase=Phase.PROOF_FAILED, proof=Outcome.FAILED, cause=known.course.cause)
        record = record._replace(course=failed._replace(retry=known.course.retry), admitted=0)
        return history.having(record._replace(course=_retried(seen, record)))
    record = record._replace(course=edit, admitted=0)
    if good_revision(seen) is None or availability(seen).reason is not Reason.SERVING:
        return _admitted(seen, history, record, Outcome.SKIPPED)  # Nothing works, so there is nothing to protect.
    return history.having(record)


def _retried(seen: Observed, target: Record) -> Course:
    course, retry = target.course, seen.profile.retry
    is_asked = retry not in ("", course.retry) and course.phase is not Phase.ADMITTED
    is_overruled = course.phase is Phase.ROLLED_BACK and not target.policy.auto_rollback
    if is_asked or is_overruled:
        return course._replace(phase=Phase.PROVING, cause="", retry=retry)
    return course


def _proved(seen: Observed, history: History) -> History:
    target, goal = history.target, history.goal
    if target is None or not target.course.awaits_proof:
        return history
    if goal is None or not target.policy.proof:
        return _admitted(seen, history, target, Outcome.SKIPPED)
    if target.outline.scheduler == KAI:
        return _admitted(seen, history, target, Outcome.UNTRIED, _KAI_HAS_NO_TRIAL)
    finding = seen.trials.findings.get(Question.of(Purpose.PROOF, target))
    if finding is None:
        failure = trial_failure(seen, target.id)
        if failure and failure.lacks_room and target.replicas < goal.replicas:
            return history.having(goal._replace(replicas=target.replicas))  # The edit makes its own room.
        return history
    if finding.outcome is Outcome.UNTRIED and target.course.phase is Phase.PROOF_FAILED:
        return history  # Only a proof that passes lifts a failure.
    if finding.outcome is not Outcome.FAILED:
        return _admitted(seen, history, target, finding.outcome, finding.message)
    course = target.course._replace(phase=Phase.PROOF_FAILED, proof=Outcome.FAILED)
    return history.having(target._replace(course=course._replace(cause=_quoted(seen, finding.message))))


def _admitted(seen: Observed, history: History, record: Record, proof: Outcome, cause: str = "") -> History:
    now, before = int(seen.now), history.current
    fallback, liable_from = "", now
    if before and (before.course.phase is Phase.ROLLED_BACK or _is_suspect(seen, before)):
        # It has not earned the name of last good revision, so a fault that it began leads back past it.
        fallback, liable_from = before.course.fallback, before.course.liable_from
    elif before:
        fallback = before.id
    course = record.course._replace(
        phase=Phase.ADMITTED,
        proof=proof,
        cause=_quoted(seen, cause),
        started_at=now,
        promoted_at=0,
        fallback="" if fallback == record.id else fallback,
        liable_from=liable_from,
    )
    return history.admitting(record._replace(course=course))


def _is_suspect(seen: Observed, record: Record) -> bool:
    is_down = availability(seen).reason is not Reason.SERVING
    return is_on_probation(record, seen.now) and (is_down or scheduling.is_in_doubt(seen))


def _quoted(seen: Observed, text: str) -> str:
    return clipped(safe(text, secrets_in(seen.profile.spec)), MAX_MESSAGE) if text else ""
