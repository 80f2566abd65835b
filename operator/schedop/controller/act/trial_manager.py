"""Runs each profile's trials in the background, one at a time. After a restart, the trials simply run again."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from schedop.controller.act.canary_sender import CanarySender
from schedop.controller.act.check_runs import record_run
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.trial_schedule import Running, TrialRecord, next_trial
from schedop.kubeclient.client import Client
from schedop.kubeclient.clock import loop_time
from schedop.proof.proxy import Proxy
from schedop.proof.results import Purpose, TrialKey, TrialProgress, TrialRequest, TrialResults
from schedop.proof.runner import run_trial
from schedop.proof.running_trial import TrialSetting, sweep
from schedop.proof.trial import TrialOwner
from schedop.proof.trial_pair import TrialPair
from schedop.state.rollout_state import ProofOutcome

# Each proof runs up to two schedulers, which both read every Pod of the cluster.
MOST_PROOFS_AT_ONCE = 4
# A shorter step is not reported in the status.
_REPORT_DELAY_SECONDS = 0.5


@dataclass
class _TrialState:
    """The trials of one profile."""

    owner: TrialOwner
    records: dict[TrialKey, TrialRecord] = field(default_factory=dict)
    running: Running | None = None
    task: asyncio.Task[None] | None = None
    # A trial has created objects, which the cache may not show yet.
    needs_sweep: bool = False
    progress: TrialProgress = field(default_factory=TrialProgress)


class TrialManager:
    def __init__(
        self, client: Client, proxy: Proxy, wake: Callable[[str, float], None], count: Callable[[ProofOutcome], None]
    ) -> None:
        self._client, self._proxy, self._wake, self._count = client, proxy, wake, count
        self._turn = asyncio.Semaphore(MOST_PROOFS_AT_ONCE)
        self._states: dict[str, _TrialState] = {}
        self.canaries = CanarySender(client, wake)

    def results(self, name: str, uid: str) -> TrialResults:
        state = self._states.get(name)
        if state is None or state.owner.uid != uid:
            state = _TrialState(TrialOwner(name, uid))
        records = state.records | self.canaries.records(name)
        results = {key: record.result for key, record in records.items() if record.result}
        interruptions = {key: record.interruption for key, record in records.items() if record.interruption}
        return TrialResults(results, state.progress, interruptions)

    async def follow(self, seen: Observed, wanted: list[TrialRequest]) -> None:
        """Start the canary and the trial that are due, and remove every other trial of the profile."""
        self.canaries.follow(seen)
        has_leftovers = bool(seen.trial_pods or seen.trial_config_maps)
        if not wanted:
            await self.close(seen.name, has_leftovers=has_leftovers)
            return
        state = await self._state_for(TrialOwner(seen.name, seen.profile.meta.uid), has_leftovers=has_leftovers)
        state.records = {request.key: state.records.get(request.key, TrialRecord()) for request in wanted}
        request, wake_after = next_trial(wanted, state.records, state.running, seen.timings, loop_time())
        if wake_after:
            self._wake(seen.name, wake_after)
        if request is None:
            await self._stop(state, has_leftovers=has_leftovers)
        elif state.running is None or request.key != state.running.key:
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
        if state.running and (preempted := state.records.get(state.running.key)):
            state.records[state.running.key] = preempted._replace(preemptions=preempted.preemptions + 1)
        await self._stop(state, has_leftovers=has_leftovers)
        state.running = Running(request.key, loop_time())
        state.task = asyncio.create_task(self._run(state, request, seen))

    async def _stop(self, state: _TrialState, *, has_leftovers: bool) -> None:
        if state.task:
            state.task.cancel()
            await asyncio.wait([state.task])
        state.running, state.progress = None, TrialProgress()
        if has_leftovers or state.needs_sweep:
            await sweep(self._client, state.owner)
            state.needs_sweep = False

    async def _run(self, state: _TrialState, request: TrialRequest, seen: Observed) -> None:
        name, key = seen.name, request.key

        def report(progress: TrialProgress) -> None:
            if progress != state.progress:
                state.progress = progress
                self._wake(name, _REPORT_DELAY_SECONDS)

        state.needs_sweep = True
        pair = TrialPair(TrialSetting(self._client, self._proxy, state.owner, seen.timings), request, report)
        record = state.records[key] = await record_run(run_trial(pair, self._turn), key, state.records[key], seen)
        if key.purpose is not Purpose.DIAGNOSIS and record.result and not record.interruption:
            self._count(record.result.outcome)
        state.running, state.progress = None, TrialProgress()
        self._wake(name, 0)
