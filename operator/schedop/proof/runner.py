"""Answers one question about a revision, by trying it and, where it falls short, its control."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.meta import condition
from schedop.kubeclient.retries import with_retries
from schedop.proof import results
from schedop.proof.probes import Answer, ProbeResult
from schedop.proof.results import Comparison, Purpose, TrialRequest, TrialResult
from schedop.proof.running_trial import RefusedError, RunningTrial
from schedop.proof.shapes import NodeCapacity, ProbeTemplate, ShapeCounter, nodes_large_enough
from schedop.proof.trial import TrialOwner
from schedop.state import kinds
from schedop.state.rollout_state import ProofOutcome
from schedop.state.timings import Timings

_PAUSE_SECONDS = 2
_NODES_IN_A_PROBE = 100


class TrialRunner:
    def __init__(
        self,
        client: Client,
        owner: TrialOwner,
        request: TrialRequest,
        timings: Timings,
        note_refusal: Callable[[str], None] = lambda refusal: None,
        note_write: Callable[[], None] = lambda: None,
    ) -> None:
        """Prepare a run.

        `note_refusal` gets the API server's message while the trial's Pod is refused, and then an empty text.
        `note_write` is called before the first object is created. The caller removes the objects with `sweep`.
        """
        self._client, self._request, self._timings = client, request, timings
        self._note_refusal, self._note_write = note_refusal, note_write
        self._is_proof = request.key.purpose is Purpose.PROOF
        self._trial = RunningTrial(client, owner, request.record.revision)
        self._baseline = RunningTrial(client, owner, request.baseline.revision)
        self._has_tried_baseline = False
        self._nodes: list[NodeCapacity] | None = None

    async def run(self) -> TrialResult:
        try:
            await self._trial.check_probe(results.plain_templates(self._request.record)[0].shape)
            return await self._probe_all()
        except RefusedError as refusal:
            return TrialResult(ProofOutcome.INCONCLUSIVE, str(refusal))
        except ApiError as failure:
            if failure.code != 403:
                raise
            return TrialResult(ProofOutcome.INCONCLUSIVE, str(failure))

    async def _probe_all(self) -> TrialResult:
        record, created = self._request.record, await self._create_trial()
        shapes = await with_retries(self._sample_shapes)
        can_wait = self._is_proof and self._request.has_baseline
        if not await self._trial.wait_until_ready(created, None if can_wait else self._timings.trial_start):
            return TrialResult(ProofOutcome.INCONCLUSIVE, "the revision did not start on trial")
        chosen, placed, unplaced = shapes.chosen(), 0, []
        for template in (*results.plain_templates(record), *await self._extender_templates(), *chosen):
            answer = await self._place(self._trial, template, self._timings.probe_answer)
            if not results.is_enough(template, answer):
                answer, comparison = await self._compare(template, answer)
                if comparison is Comparison.WORSE:
                    return results.failed(self._request, template, answer)
            if results.is_enough(template, answer):
                placed += 1
                continue
            unplaced.append((template, answer))
            if not placed and answer.result is ProbeResult.NO_ANSWER:
                break  # Each further probe would cost the same two minutes.
        return results.passed(record, placed, unplaced, len(shapes) - len(chosen))

    async def _create_trial(self) -> Object:
        """Create the trial's Pod.

        Wait if a quota refuses the Pod, or if only this revision's Pod is refused. Raise if all trials are refused.
        """
        self._note_write()
        while True:
            try:
                created = await self._trial.create()
            except RefusedError as refusal:
                if not (self._is_proof and self._request.has_baseline):
                    raise
                if "exceeded quota" not in str(refusal):
                    await self._baseline.check_pod()
                self._note_refusal(str(refusal))
                await asyncio.sleep(2 * _PAUSE_SECONDS)
            else:
                self._note_refusal("")
                return created

    async def _sample_shapes(self) -> ShapeCounter:
        """Count the shapes of the bound Pods for a proof, or of the Pods with errors for a diagnosis."""
        shapes, record, baseline = ShapeCounter(), self._request.record, self._request.baseline
        pods = kinds.ANY_POD.where("spec.nodeName!=") if self._is_proof else kinds.PENDING_POD
        for name in set(record.info.scheduler_names) & set(baseline.info.scheduler_names):
            async for pod in self._client.items(pods.where(kinds.served_by(name))):
                if self._is_proof or condition(pod, "PodScheduled").get("reason") == "SchedulerError":
                    shapes.add(pod)
        return shapes

    async def _extender_templates(self) -> list[ProbeTemplate]:
        record, baseline = self._request.record, self._request.baseline
        if not self._is_proof or not any(each.resources for each in record.info.traits.extenders):
            return []
        in_use = {resource for each in baseline.info.traits.extenders for resource in each.resources}
        offered = {resource for node in await self._all_nodes() for resource in node.allocatable}
        return results.extender_templates(record, in_use | offered)

    async def _compare(self, template: ProbeTemplate, answer: Answer) -> tuple[Answer, Comparison]:
        """Send the same probe to the baseline. Return the trial's best answer, and how that compares."""
        compare = results.compare_for_proof if self._is_proof else results.compare_for_diagnosis
        baseline = await self._baseline_answer(template)
        if baseline is None or compare(answer, baseline) is not Comparison.WORSE:
            return answer, compare(answer, baseline)
        # The cluster may have changed between the two probes, so the trial gets another chance.
        while True:
            again = await self._place(self._trial, template, self._timings.repeated_probe_answer)
            answer = max(answer, again, key=lambda each: each.result)
            if results.is_enough(template, answer) or compare(answer, baseline) is not Comparison.WORSE:
                return answer, Comparison.NO_WORSE
            if not self._sidecar_may_be_starting():
                return answer, Comparison.WORSE
            await asyncio.sleep(_PAUSE_SECONDS)

    def _sidecar_may_be_starting(self) -> bool:
        ready_for = loop_time() - (self._trial.ready_since or 0)
        return self._trial.trial.has_sidecar and ready_for < self._timings.sidecar_start

    async def _baseline_answer(self, template: ProbeTemplate) -> Answer | None:
        """Return the baseline's answer. Without a baseline, return the least answer that passes."""
        if not self._request.has_baseline:
            return Answer(ProbeResult.NO_FIT if template.pod or template.shape.resources else ProbeResult.PLACED)
        if not await self._start_baseline():
            return None
        served = self._request.baseline.info.scheduler_names
        name = template.shape.scheduler_name if template.shape.scheduler_name in served else served[0]
        like = template._replace(shape=template.shape._replace(scheduler_name=name))
        return await self._place(self._baseline, like, self._timings.probe_answer)

    async def _start_baseline(self) -> bool:
        if not self._has_tried_baseline:
            self._has_tried_baseline = True
            try:
                await self._baseline.wait_until_ready(await self._baseline.create(), self._timings.trial_start)
            except RefusedError:
                return False
            if self._baseline.ready_since and self._baseline.trial.has_sidecar:
                await asyncio.sleep(self._timings.sidecar_start)
        return self._baseline.ready_since is not None

    async def _place(self, trial: RunningTrial, template: ProbeTemplate, patience: float) -> Answer:
        """Try a probe on the original Pod's node, and then on every node that is large enough."""
        try:
            answer = await trial.ask(template.shape, [template.node] if template.node else [], patience)
            if answer.result is not ProbeResult.NO_FIT or not template.node:
                return answer
            for nodes in _batches(nodes_large_enough(template, await self._all_nodes())):
                answer = await trial.ask(template.shape, nodes, patience)
                if answer.result is not ProbeResult.NO_FIT:
                    break
        except RefusedError as refusal:
            if not (template.pod or template.shape.resources):
                raise
            return Answer(ProbeResult.NO_FIT, str(refusal))  # A tenant's odd Pod must not switch the whole proof off.
        return answer

    async def _all_nodes(self) -> list[NodeCapacity]:
        if self._nodes is None:
            self._nodes = await with_retries(self._list_nodes)
        return self._nodes

    async def _list_nodes(self) -> list[NodeCapacity]:
        return [NodeCapacity.of(each) async for each in self._client.items(kinds.NODE)]


def _batches(nodes: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(nodes), _NODES_IN_A_PROBE):
        yield nodes[start : start + _NODES_IN_A_PROBE]
