"""A revision and its baseline on trial. Each starts when it is first asked, and they take turns if room is short."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

from schedop.gojson.values import Object
from schedop.kubeclient.clock import loop_time
from schedop.proof import results
from schedop.proof.answers import Answer, Result
from schedop.proof.copies import TrialPod
from schedop.proof.pod_requests import InterruptedTrialError, RefusedError
from schedop.proof.results import Purpose, TrialProgress, TrialRequest
from schedop.proof.running_trial import Move, NotStartedError, RunningTrial, TrialSetting, sweep
from schedop.proof.view import ListVersion

_PAUSE_SECONDS = 2
# The pauses before a Pod without room is asked for again: while Pods are being tried, and before a verdict.
_SHORT_PAUSES, _LONG_PAUSES = (0.01, 0.05), (0.25, 1.0)
_REPELLED = "existing pods anti-affinity"


class TrialPair:
    def __init__(self, setting: TrialSetting, request: TrialRequest, report: Callable[[TrialProgress], None]) -> None:
        """Prepare both trials. The caller calls `close`, and removes the trials' objects with `sweep`."""
        self.client, self.timings, self.request, self.report = setting.client, setting.timings, request, report
        self.version = ListVersion()
        self._owner = setting.owner
        self._revision = RunningTrial(setting, request.record.revision, self.version)
        self._baseline = RunningTrial(setting, request.baseline.revision, self.version)
        # Both trials get these moves, so they are always compared on the same cluster.
        self._moves: list[Move] = []
        self._is_first_start = True

    def close(self) -> None:
        self._revision.close()
        self._baseline.close()

    async def start(self) -> None:
        await self._start(self._revision, self._baseline)

    async def recreate(self, pod: TrialPod) -> Answer:
        """Ask the revision to place a Pod. A Pod that is placed stays on its new node, as in a rolling restart."""
        await self.start()
        needs_room = pod.replaces and not self.request.changes_only_scores
        return await self._ask(self._revision, pod, _SHORT_PAUSES if needs_room else (), may_move=True)

    async def recreate_again(self, pod: TrialPod) -> Answer:
        """Give the revision another chance, and further chances for as long as its sidecar may be starting."""
        await self.start()
        while True:
            answer = await self._ask(self._revision, pod, _LONG_PAUSES if pod.replaces else (), may_move=True)
            if results.is_enough(pod, answer) or not self._wait_for_sidecar(self._revision):
                return answer
            await asyncio.sleep(_PAUSE_SECONDS)

    async def ask_revision(self, pod: TrialPod) -> Answer:
        """Return the revision's answer, and move no Pod."""
        await self.start()
        return await self._ask(self._revision, pod, _SHORT_PAUSES, may_move=False)

    async def ask_baseline(self, pod: TrialPod) -> Answer:
        """Return the baseline's answer. Without a baseline, return the least answer that passes."""
        if not self.request.has_baseline:
            return Answer(Result.PLACED if pod.is_plain else Result.NO_FIT)
        try:
            await self._start(self._baseline, self._revision)
        except RefusedError as refusal:
            raise NotStartedError(f"{self.request.baseline_name} did not start on trial: {refusal}") from refusal
        await asyncio.sleep(self._wait_for_sidecar(self._baseline))
        served = self.request.baseline.info.scheduler_names
        like = pod if pod.scheduler_name in served else pod.changed("spec", schedulerName=served[0])
        answer = await self._ask(self._baseline, like, _SHORT_PAUSES, may_move=False)
        if not self._baseline.view.has_answered and self.request.is_binding_pods:
            raise InterruptedTrialError(f"{self.request.baseline_name} could not be compared on trial: {answer.words}")
        return answer

    async def _ask(self, trial: RunningTrial, pod: TrialPod, pauses: Sequence[float], *, may_move: bool) -> Answer:
        answer = await trial.ask(pod, self._moves, pauses, may_move=may_move)
        if pod.is_made_up and _REPELLED in answer.words:
            # A tenant's anti-affinity can select our namespace, but not a namespace that does not exist.
            unknown = pod.changed("metadata", namespace=f"schedop-{secrets.token_hex(4)}", labels={})
            answer = await trial.ask(unknown, self._moves, pauses, may_move=may_move)
        if pod.replaces and answer.node not in ("", pod.replaces["spec"]["nodeName"]):
            self._moves.append(Move.of(pod.replaces, answer.node))
        return results.read_bind_check(answer) if pod.checks_the_binder else answer

    async def _start(self, trial: RunningTrial, other: RunningTrial) -> None:
        """Make sure that a trial runs. If the trial does not start beside the other trial, stop the other trial."""
        if trial.ready_since is not None:
            return
        if other.ready_since is not None:
            with suppress(RefusedError):
                if await trial.wait_until_ready(await trial.create(), self.timings.trial_start):
                    return
            self.close()
            await sweep(self.client, self._owner)
        patience = None if self._waits_for_ever(trial) else self.timings.trial_start
        if not await trial.wait_until_ready(await self._create(trial), patience):
            name = "the revision" if trial is self._revision else self.request.baseline_name
            raise NotStartedError(f"{name} did not start on trial")

    def _waits_for_ever(self, trial: RunningTrial) -> bool:
        """Return whether this is the trial of a proof. The profile's status shows why such a trial does not start."""
        return trial is self._revision and self.request.key.purpose is not Purpose.DIAGNOSIS

    async def _create(self, trial: RunningTrial) -> Object:
        """Create a trial's Pod. Wait for a quota, which also needs a moment to notice that the other trial is gone."""
        deadline, is_proof = loop_time() + self.timings.trial_start, self._waits_for_ever(trial)
        while True:
            try:
                created = await trial.create()
            except RefusedError as refusal:
                if not is_proof and not (refusal.is_transient and loop_time() < deadline):
                    raise
                if not refusal.is_transient:
                    await self._baseline.check_pod()  # This raises if all trials are refused, and not just the edit.
                if is_proof and self._is_first_start:
                    self.report(TrialProgress(refusal=str(refusal)))
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                if self._is_first_start:
                    self.report(TrialProgress())
                self._is_first_start = False
                return created

    def _wait_for_sidecar(self, trial: RunningTrial) -> float:
        """Return the seconds for which the trial's sidecar may still be starting."""
        listens_by = (trial.ready_since or 0) + self.timings.sidecar_start
        return max(listens_by - loop_time(), 0) if trial.trial.has_sidecar else 0
