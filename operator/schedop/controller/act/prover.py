"""Runs each profile's trials in the background, one at a time. A restart loses only what can be found out again."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from schedop.controller.act.examination import Examination
from schedop.controller.act.running_trial import InterruptedTrialError, sweep
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.progress import assignments
from schedop.controller.decide.proof import Assignment, Finding, Purpose, Question, Trials
from schedop.kube.client import ApiError, Client
from schedop.problems.text import safe, secrets_in
from schedop.resources.course import Outcome
from schedop.resources.trial import Subject

# A question that was answered and is still open is asked again after this, and then after twice as long each time.
_FIRST_RETRY = {Purpose.PROOF: 10, Purpose.BLAME: 60}
_LAST_RETRY = 600
_AFTER_AN_INTERRUPTION = 2
log = logging.getLogger(__name__)


@dataclass
class _Case:
    subject: Subject
    running: Question | None = None
    task: asyncio.Task[None] | None = None
    # Something may be left in the cluster that the cache has not shown yet.
    is_dirty: bool = False
    refusal: str = ""
    findings: dict[Question, Finding] = field(default_factory=dict)
    delays: dict[Question, float] = field(default_factory=dict)
    due: dict[Question, float] = field(default_factory=dict)


class Prover:
    def __init__(self, client: Client, wake: Callable[[str, float], None], count: Callable[[Outcome], None]) -> None:
        self._client, self._wake, self._count = client, wake, count
        self._cases: dict[str, _Case] = {}

    def trials(self, name: str, uid: str) -> Trials:
        case = self._cases.get(name)
        return Trials(dict(case.findings), case.refusal) if case and case.subject.uid == uid else Trials()

    async def follow(self, seen: Observed) -> None:
        """Runs the trial that is due, and removes every other."""
        subject, wanted = Subject(seen.name, seen.profile.meta.uid), list(assignments(seen))
        has_leftovers = bool(seen.trial_pods or seen.trial_config_maps)
        if not wanted or self._cases.setdefault(seen.name, _Case(subject)).subject != subject:
            await self.close(seen.name, has_leftovers=has_leftovers)
            if not wanted:
                return
        case = self._cases.setdefault(seen.name, _Case(subject))
        for known in (case.findings, case.delays, case.due):
            for question in known.keys() - {each.question for each in wanted}:
                del known[question]
        waits = [case.due.get(each.question, 0) - time.monotonic() for each in wanted]
        due = next((each for each, wait in zip(wanted, waits, strict=True) if wait <= 0), None)
        if later := [wait for wait in waits if wait > 0]:
            self._wake(seen.name, min(later))
        if due and due.question == case.running:
            return
        # After a restart, the trial that was under way is taken over.
        resumed = due.record.id if due and case.task is None else None
        await self._stop(case, has_leftovers=has_leftovers, but=resumed)
        if due:
            case.running, case.task = due.question, asyncio.create_task(self._examine(case, due, seen))

    async def close(self, name: str, *, has_leftovers: bool) -> None:
        if case := self._cases.get(name, _Case(Subject(name, "")) if has_leftovers else None):
            await self._stop(case, has_leftovers=has_leftovers)
            self._cases.pop(name, None)

    async def _stop(self, case: _Case, *, has_leftovers: bool, but: str | None = None) -> None:
        if case.task:
            case.task.cancel()
            await asyncio.wait([case.task])
        case.running, case.refusal = None, ""
        if has_leftovers or case.is_dirty:
            await sweep(self._client, case.subject, but=but)
            case.is_dirty = False

    async def _examine(self, case: _Case, assignment: Assignment, seen: Observed) -> None:
        name, question, about = seen.name, assignment.question, {"profile": seen.name}

        def tell(refusal: str) -> None:
            case.refusal = refusal
            self._wake(name, 0)

        examination, delay = None, float(_AFTER_AN_INTERRUPTION)
        try:
            examination = Examination(self._client, case.subject, assignment, tell)
            finding = case.findings[question] = await examination.run()
        except Exception as failure:
            is_bug = not isinstance(failure, ApiError | InterruptedTrialError)
            cause = safe(str(failure), secrets_in(seen.profile.spec))
            log.warning("starting the trial again: %s", cause, exc_info=is_bug, extra=about)
        else:
            delay = case.delays.get(question, _FIRST_RETRY[question.purpose])
            case.delays[question] = min(2 * delay, _LAST_RETRY)
            log.info("%s of %s: %s", question.purpose, question.revision, finding.outcome, extra=about)
            if question.purpose is Purpose.PROOF:
                self._count(finding.outcome)
        finally:
            case.is_dirty |= examination is not None and examination.has_written
        case.running, case.due[question] = None, time.monotonic() + delay
        self._wake(name, 0)
