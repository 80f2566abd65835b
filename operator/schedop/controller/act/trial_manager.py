"""Runs each profile's trials in the background, one at a time. After a restart, the trials simply run again."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from schedop.controller.decide.observed import Observed
from schedop.controller.decide.progress import wanted_trials
from schedop.controller.decide.trial_schedule import TrialRecord, after_interruption, after_result, next_trial
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.problems.text import safe, secrets_in
from schedop.proof.results import Purpose, TrialKey, TrialRequest, TrialResults
from schedop.proof.runner import TrialRunner
from schedop.proof.running_trial import InterruptedTrialError, sweep
from schedop.proof.trial import TrialOwner
from schedop.state.rollout_state import ProofOutcome
from schedop.state.timings import Timings

log = logging.getLogger(__name__)


@dataclass
class _TrialState:
    """The trials of one profile."""

    owner: TrialOwner
    records: dict[TrialKey, TrialRecord] = field(default_factory=dict)
    running: TrialKey | None = None
    task: asyncio.Task[None] | None = None
    # A trial has created objects, which the cache may not show yet.
    needs_sweep: bool = False
    refusal: str = ""


class TrialManager:
    def __init__(
        self,
        client: Client,
        timings: Timings,
        wake: Callable[[str, float], None],
        count: Callable[[ProofOutcome], None],
    ) -> None:
        self._client, self._timings, self._wake, self._count = client, timings, wake, count
        self._states: dict[str, _TrialState] = {}

    def results(self, name: str, uid: str) -> TrialResults:
        state = self._states.get(name)
        if state is None or state.owner.uid != uid:
            return TrialResults()
        results = {key: record.result for key, record in state.records.items() if record.result}
        interruptions = [record.interruption for record in state.records.values() if record.interruption]
        return TrialResults(results, state.refusal, next(iter(interruptions), ""))

    async def follow(self, seen: Observed) -> None:
        """Start the trial that is due, and remove every other trial of the profile."""
        wanted = list(wanted_trials(seen))
        has_leftovers = bool(seen.trial_pods or seen.trial_config_maps)
        if not wanted:
            await self.close(seen.name, has_leftovers=has_leftovers)
            return
        state = await self._state_for(TrialOwner(seen.name, seen.profile.meta.uid), has_leftovers=has_leftovers)
        state.records = {request.key: state.records.get(request.key, TrialRecord()) for request in wanted}
        request, wake_after = next_trial(wanted, state.records, loop_time())
        if wake_after:
            self._wake(seen.name, wake_after)
        if request is None:
            await self._stop(state, has_leftovers=has_leftovers)
        elif request.key != state.running:
            await self._start(state, request, seen, has_leftovers=has_leftovers)

    async def close(self, name: str, *, has_leftovers: bool) -> None:
        """Stop a profile's trial, delete the trial's objects and forget the results."""
        state = self._states.get(name) or _TrialState(TrialOwner(name, ""))
        await self._stop(state, has_leftovers=has_leftovers)
        self._states.pop(name, None)

    async def _state_for(self, owner: TrialOwner, *, has_leftovers: bool) -> _TrialState:
        known = self._states.get(owner.name)
        if known and known.owner != owner:  # The profile was deleted and created again.
            await self.close(owner.name, has_leftovers=has_leftovers)
        return self._states.setdefault(owner.name, _TrialState(owner))

    async def _start(self, state: _TrialState, request: TrialRequest, seen: Observed, *, has_leftovers: bool) -> None:
        # The first trial after a restart reuses the Pod that the previous operator left for the same revision.
        reused = request.record.id if state.task is None else None
        await self._stop(state, has_leftovers=has_leftovers, but=reused)
        state.running = request.key
        state.task = asyncio.create_task(self._run(state, request, seen))

    async def _stop(self, state: _TrialState, *, has_leftovers: bool, but: str | None = None) -> None:
        if state.task:
            state.task.cancel()
            await asyncio.wait([state.task])
        state.running, state.refusal = None, ""
        if has_leftovers or state.needs_sweep:
            await sweep(self._client, state.owner, but=but)
            state.needs_sweep = False

    async def _run(self, state: _TrialState, request: TrialRequest, seen: Observed) -> None:
        name, key = seen.name, request.key
        record = state.records[key]

        def note_refusal(refusal: str) -> None:
            state.refusal = refusal
            self._wake(name, 0)

        def note_write() -> None:
            state.needs_sweep = True

        try:
            result = await TrialRunner(
                self._client, state.owner, request, self._timings, note_refusal, note_write
            ).run()
        except Exception as failure:
            is_bug = not isinstance(failure, ApiError | InterruptedTrialError)
            cause = safe(str(failure), secrets_in(seen.profile.spec))
            log.warning("the trial was interrupted: %s", cause, exc_info=is_bug, extra={"profile": name})
            state.records[key] = after_interruption(record, cause, loop_time())
        else:
            log.info("%s of %s: %s", key.purpose, key.revision, result.outcome, extra={"profile": name})
            state.records[key] = after_result(record, key, result, self._timings, loop_time())
            if key.purpose is Purpose.PROOF:
                self._count(result.outcome)
        state.running = None
        self._wake(name, 0)
