"""Runs a proof or a diagnosis, and compares the revision's answers with the baseline's."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, closing, suppress
from functools import partial

from schedop.kubeclient.client import ApiError
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.retries import with_retries
from schedop.proof import results, sampling
from schedop.proof.answers import Answer, Result
from schedop.proof.copies import TrialPod, details_of, without_details
from schedop.proof.pod_requests import InterruptedTrialError, RefusedError
from schedop.proof.results import Purpose, TrialProgress, TrialResult
from schedop.proof.running_trial import NotStartedError
from schedop.proof.sample import NO_TIME, LeftOut, Sample
from schedop.proof.trial_pair import TrialPair
from schedop.state.rollout_state import ProofOutcome

# A trial that starts more slowly gives up its turn meanwhile, so that a missing image holds up no other profile.
_TURN_SECONDS_FOR_A_START = 20
_REPORT_SECONDS = 5
# A namespace whose Pods neither revision places may use up this share of a proof's time.
_SHARE_FOR_UNPLACED_PODS = 0.25
_MOST_STUCK_PODS = 40
_MOST_DETAILS_TRIED = 20


async def run_trial(pair: TrialPair, turn: AbstractAsyncContextManager[None]) -> TrialResult:
    """Answer the pair's request. A proof runs only while it holds the `turn`."""
    try:
        with closing(pair):
            is_diagnosis = pair.request.key.purpose is Purpose.DIAGNOSIS
            result = await (_diagnose(pair) if is_diagnosis else _prove_in_turn(pair, turn))
    except RefusedError as refusal:
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(refusal), is_transient=refusal.is_transient)
    except NotStartedError as failure:
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(failure), is_transient=True)
    except ApiError as failure:
        if failure.code != 403:
            raise
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(failure))
    if result.outcome is ProofOutcome.INCONCLUSIVE:
        return result._replace(failed_pod=pair.request.failed_pod)
    return result


async def _prove_in_turn(pair: TrialPair, turn: AbstractAsyncContextManager[None]) -> TrialResult:
    pair.report(TrialProgress(step="waiting for other profiles' proofs"))
    async with turn:
        starting = asyncio.create_task(pair.start())
        try:
            await asyncio.wait([starting], timeout=_TURN_SECONDS_FOR_A_START)
        except asyncio.CancelledError:
            starting.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await starting
            raise
        if starting.done():
            await starting
            return await _Proof(pair).run()
    await starting
    async with turn:
        return await _Proof(pair).run()


class _Proof:
    def __init__(self, pair: TrialPair) -> None:
        self._pair, self._request = pair, pair.request
        self._has_passed_a_pod = False
        self._first_excuse = ""
        self._left_out = LeftOut()
        self._seconds_unplaced: dict[str, float] = defaultdict(float)

    async def run(self) -> TrialResult:
        failed_before = TrialPod.from_stored(self._request.failed_pod) if self._request.failed_pod else None
        made_up = await with_retries(partial(sampling.made_up_pods, self._pair.client, self._request))
        if failed_before and failed_before.is_made_up:
            made_up, failed_before = [failed_before, *made_up], None
        for pod in made_up:
            if failure := await self._try(pod):
                return failure
        failure = await self._try_real_pods(failed_before) if self._pair.version.value else None
        if failure is None and not self._has_passed_a_pod:
            text = f"{self._request.baseline_name} places no Pod on trial either: {self._first_excuse}"
            return TrialResult(ProofOutcome.INCONCLUSIVE, text)
        return failure or results.passed(self._request, self._left_out.phrases())

    async def _try_real_pods(self, failed_before: TrialPod | None) -> TrialResult | None:
        version = self._pair.version.value
        sample = await with_retries(partial(sampling.running_pods, self._pair.client, self._request, version))
        self._left_out.update(sample.left_out)
        if failed_before:
            failed_before = sample.take_the_place_of_a_replica(failed_before)
        # A Pod that has no room of its own comes last, when the other Pods of its workload have taken their room.
        is_last = failed_before is not None and failed_before.replaces is None
        failure = await self._try(failed_before) if failed_before and not is_last else None
        failure = failure or await self._try_sample(sample)
        if failed_before and is_last and not failure:
            failure = await self._try(failed_before)
        if self._pair.version.value != version:
            raise InterruptedTrialError("the list of Pods became too old before both trials had read it")
        return failure

    async def _try_sample(self, sample: Sample) -> TrialResult | None:
        seconds = self._pair.timings.proof
        deadline, next_report = loop_time() + seconds, loop_time() + _REPORT_SECONDS
        for tried, pod in enumerate(sample.in_order()):
            if loop_time() > deadline:
                self._left_out.add(NO_TIME, count=len(sample) - tried)
                break
            if loop_time() > next_report:
                next_report = loop_time() + _REPORT_SECONDS
                self._pair.report(TrialProgress(step=f"tried {tried:,} of {len(sample):,} Pods"))
            if self._seconds_unplaced[pod.namespace] > seconds * _SHARE_FOR_UNPLACED_PODS:
                self._left_out.add(NO_TIME)
            elif failure := await self._try(pod):
                return failure
        return None

    async def _try(self, pod: TrialPod) -> TrialResult | None:
        """Ask the revision to place a Pod. Return a failure if the revision does worse than it must."""
        began = loop_time()
        answer = await self._pair.recreate(pod)
        if self._passes(pod, answer):
            return None
        needed = Result.PLACED if pod.has_failed_before else (await self._pair.ask_baseline(pod)).result
        if answer.result < needed:  # The cluster may have changed between the two answers.
            answer = max(await self._pair.recreate_again(pod), answer, key=lambda given: given.result)
        if self._passes(pod, answer):
            return None
        if answer.result < needed:
            return results.failed(self._request, await self._smallest_failing(pod, answer), answer)
        self._excuse(pod, answer)
        self._seconds_unplaced[pod.namespace] += loop_time() - began
        return None

    def _passes(self, pod: TrialPod, answer: Answer) -> bool:
        is_no_fault_of_scores = self._request.changes_only_scores and answer.result is Result.NO_FIT
        passes = results.is_enough(pod, answer) or is_no_fault_of_scores
        self._has_passed_a_pod |= passes and not pod.extender_resource
        return passes

    def _excuse(self, pod: TrialPod, answer: Answer) -> None:
        self._first_excuse = self._first_excuse or answer.words
        if pod.checks_the_binder:
            return
        reason = f"that {self._request.baseline_name} could not place either"
        example = str(pod) if pod.is_made_up else f"{pod.namespace}/{pod.name}"
        self._left_out.add(reason if self._request.has_baseline else "without room", example)

    async def _smallest_failing(self, pod: TrialPod, answer: Answer) -> TrialPod:
        """Return the Pod without the details that its failure does not need, since the Pod will be stored."""

        async def still_fails(smaller: TrialPod) -> bool:
            return (await self._pair.ask_revision(smaller)).result <= answer.result

        if pod.is_made_up or pod.has_failed_before:
            return pod
        details = list(details_of(pod))
        if await still_fails(smallest := without_details(pod, details)):
            return smallest
        for detail in details[:_MOST_DETAILS_TRIED]:
            if await still_fails(smaller := without_details(pod, [detail])):
                pod = smaller
        return pod


async def _diagnose(pair: TrialPair) -> TrialResult:
    """Look for an error with made-up Pods, and with copies of the stuck Pods if there is a baseline to compare."""
    request, found = pair.request, TrialResult(ProofOutcome.PROVED)
    pods = await with_retries(partial(sampling.made_up_pods, pair.client, request))
    if request.has_baseline:
        stuck = await with_retries(partial(sampling.pods_with_errors, pair.client, request))
        pods += itertools.islice(stuck.in_order(), _MOST_STUCK_PODS)
    for pod in pods:
        answer = await pair.recreate(pod)
        if answer.result is Result.ERROR:
            answer = await pair.recreate_again(pod)
        if answer.result is Result.NO_ANSWER and pod.is_made_up:
            return TrialResult(ProofOutcome.INCONCLUSIVE, f"on trial, {answer.words}", is_transient=True)
        if answer.result is not Result.ERROR:
            continue
        if pod.is_made_up:
            text = f"on trial, revision {request.record.id} {results.shortcoming(request.record, pod)}"
            found = TrialResult(ProofOutcome.FAILED, f"{text}: {answer.words}", own_error=answer.words)
        if await _baseline_places(pair, pod):
            return results.failed(request, pod, answer)._replace(own_error=found.own_error, is_regression=True)
        if pod.is_plain:
            break  # Every further Pod would get the same error.
    return found


async def _baseline_places(pair: TrialPair, pod: TrialPod) -> bool:
    try:
        return pair.request.has_baseline and results.is_enough(pod, await pair.ask_baseline(pod))
    except NotStartedError:
        return False  # A rollback to a revision that does not start would not help.
