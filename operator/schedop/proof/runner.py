"""Runs a proof or a diagnosis: chooses the probes, and compares the revision's answers with the baseline's."""

from collections.abc import Callable

from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries
from schedop.pods.pending import PendingState, why_pending
from schedop.proof import results
from schedop.proof.pod_requests import RefusedError
from schedop.proof.probes import Answer, ProbeResult
from schedop.proof.results import Purpose, TrialResult
from schedop.proof.shapes import ProbeTemplate, ShapeCounter
from schedop.proof.trial_pair import NotStartedError, TrialPair
from schedop.state import kinds
from schedop.state.rollout_state import ProofOutcome


async def run_trial(pair: TrialPair, note_write: Callable[[], None] = lambda: None) -> TrialResult:
    """Answer the pair's request. `note_write` is called before the first object is created."""
    request = pair.request
    try:
        await pair.check_probe()
        note_write()
        await pair.create_revision()
        result = await (_Proof(pair).run() if request.key.purpose is Purpose.PROOF else _diagnose(pair))
    except RefusedError as refusal:
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(refusal), is_transient=refusal.is_transient)
    except NotStartedError as failure:
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(failure), is_transient=True)
    except ApiError as failure:
        if failure.code != 403:
            raise
        result = TrialResult(ProofOutcome.INCONCLUSIVE, str(failure))
    if result.outcome is ProofOutcome.INCONCLUSIVE:
        return result._replace(failed_probe=request.failed_probe)
    return result


class _Proof:
    def __init__(self, pair: TrialPair) -> None:
        self._pair, self._request = pair, pair.request
        self._placed = 0
        # The probes that the revision did not place: those yet to be sent to the baseline, and those that are excused.
        self._to_compare: list[tuple[ProbeTemplate, Answer]] = []
        self._excused: list[tuple[ProbeTemplate, Answer]] = []

    async def run(self) -> TrialResult:
        if failure := await self._repeat_failed_probe():
            return failure
        shapes = await _sample(self._pair, kinds.BOUNDED_PLACED_POD, lambda pod: True)
        for template in (*await _own_templates(self._pair), *shapes.chosen()):
            answer = await self._pair.ask(template)
            self._note(template, answer)
            # Sampled Pods that fit nowhere are compared at the end, since each change of trials may need a new Pod.
            if template.pod and answer.result in (ProbeResult.NO_FIT, ProbeResult.PLACED):
                continue
            if failure := await self._compare():
                return failure
            if not self._placed and answer.result is ProbeResult.NO_ANSWER:
                break  # Each further probe would cost the same two minutes.
        return await self._compare() or results.passed(
            self._request, self._placed, self._excused, shapes.pods_left_out()
        )

    async def _repeat_failed_probe(self) -> TrialResult | None:
        """Send the probe that failed before. Nothing excuses that probe, not even a baseline that now fails too."""
        if self._request.failed_probe is None:
            return None
        template = ProbeTemplate.from_stored(self._request.failed_probe)
        answer = await self._pair.ask(template)
        if not results.is_enough(template, answer):
            answer = await self._pair.ask_again(template)
        return None if results.is_enough(template, answer) else results.failed(self._request, template, answer)

    def _note(self, template: ProbeTemplate, answer: Answer) -> None:
        if answer.result is ProbeResult.PLACED:
            self._placed += 1
        elif answer.result is ProbeResult.REFUSED:
            self._excused.append((template, answer))
        elif not results.is_enough(template, answer):
            self._to_compare.append((template, answer))

    async def _compare(self) -> TrialResult | None:
        """Send the unplaced probes to the baseline. Return a failure if the baseline does better with any."""
        unplaced, self._to_compare = self._to_compare, []
        baselines = [await self._pair.ask_baseline(template) for template, _ in unplaced]
        for (template, first), baseline in zip(unplaced, baselines, strict=True):
            answer = first
            if first.result < baseline.result:  # The cluster may have changed between the two probes.
                answer = max(first, await self._pair.ask_again(template), key=lambda each: each.result)
            if results.is_enough(template, answer):
                self._note(template, answer)
            elif answer.result < baseline.result:
                return results.failed(self._request, template, answer)
            else:
                self._excused.append((template, answer))
        return None


async def _diagnose(pair: TrialPair) -> TrialResult:
    """Look for an error with our own probes, and with the stuck Pods' shapes if there is a baseline to compare."""
    request, found = pair.request, TrialResult(ProofOutcome.PROVED)
    templates = await _own_templates(pair)
    if request.has_baseline:
        templates += (await _sample(pair, kinds.BOUNDED_PENDING_POD, _has_error)).chosen()
    for template in templates:
        answer = await pair.ask(template)
        if answer.result is ProbeResult.ERROR:
            answer = await pair.ask_again(template)
        if answer.result is ProbeResult.NO_ANSWER:
            return TrialResult(ProofOutcome.INCONCLUSIVE, f"on trial, {answer.words}", is_transient=True)
        if answer.result is not ProbeResult.ERROR:
            continue
        if not template.pod:
            text = f"on trial, revision {request.record.id} {results.shortcoming(request.record, template)}"
            found = TrialResult(ProofOutcome.FAILED, f"{text}: {answer.words}", own_error=answer.words)
        if await _baseline_places(pair, template):
            return results.failed(request, template, answer)._replace(own_error=found.own_error, is_regression=True)
        if template.is_plain:
            break  # Every further probe would get the same error.
    return found


async def _baseline_places(pair: TrialPair, template: ProbeTemplate) -> bool:
    try:
        return pair.request.has_baseline and results.is_enough(template, await pair.ask_baseline(template))
    except NotStartedError:
        return False  # A rollback to a revision that does not start would not help.


def _has_error(pod: Object) -> bool:
    return why_pending(pod).state is PendingState.ERROR


async def _own_templates(pair: TrialPair) -> list[ProbeTemplate]:
    """Return the probes that copy no tenant's Pod."""
    record, baseline = pair.request.record, pair.request.baseline
    resources = {resource for each in baseline.info.traits.extenders for resource in each.resources}
    if any(each.resources for each in record.info.traits.extenders):
        resources |= {resource for node in await pair.nodes() for resource in node.allocatable}
    return [*results.plain_templates(record), *results.extender_templates(record, resources)]


async def _sample(pair: TrialPair, pods: Kind, counts: Callable[[Object], bool]) -> ShapeCounter:
    """Count the shapes of the Pods that both revisions serve."""
    served = [
        name for name in pair.request.record.info.scheduler_names if name in pair.request.baseline.info.scheduler_names
    ]

    async def read() -> ShapeCounter:
        shapes = ShapeCounter()
        for name in served:
            async for pod in pair.client.items(pods.where(kinds.served_by(name))):
                if counts(pod):
                    shapes.add(pod)
        return shapes

    return await with_retries(read)
