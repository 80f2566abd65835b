"""Answers one question about a revision, by trying it and, where it falls short, its control."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence

from schedop.controller.act.running_trial import RefusedError, RunningTrial, insisting
from schedop.controller.decide import proof
from schedop.controller.decide.proof import Assignment, Finding, Purpose
from schedop.gojson.values import Object
from schedop.kube.client import ApiError, Client
from schedop.kube.meta import condition
from schedop.resources import kinds
from schedop.resources.course import Outcome
from schedop.resources.probes import Answer, Grade
from schedop.resources.shapes import Census, Model, Node, could_hold
from schedop.resources.trial import Subject

# Up to 1.30, a scheduler is ready before it has read the cluster.
_VERDICT_SECONDS = 60
_SECOND_CHANCE_SECONDS = 15
_START_SECONDS = 120
# A sidecar without a readiness probe may need this long to listen.
_SIDECAR_SECONDS = 20
_PAUSE_SECONDS = 2
_NODES_IN_A_PROBE = 100


class Examination:
    def __init__(self, client: Client, subject: Subject, assignment: Assignment, tell: Callable[[str], None]) -> None:
        """`tell` gets the API server's words while it refuses the trial's Pod, and then an empty text."""
        self._client, self._assignment, self._tell = client, assignment, tell
        self._is_proof = assignment.question.purpose is Purpose.PROOF
        self._ours = RunningTrial(client, subject, assignment.record.revision)
        self._control = RunningTrial(client, subject, assignment.control.revision)
        self._has_tried_control = False
        self._nodes: list[Node] | None = None
        self.has_written = False

    async def run(self) -> Finding:
        try:
            await self._ours.check_probe(proof.plain_models(self._assignment.record)[0].shape)
            return await self._examine()
        except RefusedError as refusal:
            return Finding(Outcome.UNTRIED, str(refusal))
        except ApiError as failure:
            if failure.code != 403:
                raise
            return Finding(Outcome.UNTRIED, str(failure))

    async def _examine(self) -> Finding:
        record, created = self._assignment.record, await self._create_ours()
        census = await insisting(self._census)
        can_wait = self._is_proof and self._assignment.has_control
        if not await self._ours.wait_until_ready(created, None if can_wait else _START_SECONDS):
            return Finding(Outcome.UNTRIED, "the revision did not start on trial")
        chosen, placed, unplaced = census.chosen(), 0, []
        for model in (*proof.plain_models(record), *await self._managed_models(), *chosen):
            answer = await self._place(self._ours, model, _VERDICT_SECONDS)
            if not proof.is_enough(model, answer):
                answer, is_at_fault = await self._compare(model, answer)
                if is_at_fault:
                    return proof.failed(self._assignment, model, answer)
            if proof.is_enough(model, answer):
                placed += 1
                continue
            unplaced.append((model, answer))
            if not placed and answer.grade is Grade.SILENT:
                break  # Each further probe would cost the same two minutes.
        return proof.passed(record, placed, unplaced, len(census) - len(chosen))

    async def _create_ours(self) -> Object:
        """A refusal that only this revision's Pod meets, or a quota's, is waited out. A ban on all trials is not."""
        self.has_written = True
        while True:
            try:
                created = await self._ours.create()
            except RefusedError as refusal:
                if not (self._is_proof and self._assignment.has_control):
                    raise
                if "exceeded quota" not in str(refusal):
                    await self._control.check_pod()
                self._tell(str(refusal))
                await asyncio.sleep(2 * _PAUSE_SECONDS)
            else:
                self._tell("")
                return created

    async def _census(self) -> Census:
        """For a proof, of the Pods that have a node. For the blame, of those that have errors."""
        census, record, control = Census(), self._assignment.record, self._assignment.control
        pods = kinds.ANY_POD.where("spec.nodeName!=") if self._is_proof else kinds.WAITING_POD
        for name in set(record.outline.scheduler_names) & set(control.outline.scheduler_names):
            async for pod in self._client.items(pods.where(kinds.served_by(name))):
                if self._is_proof or condition(pod, "PodScheduled").get("reason") == "SchedulerError":
                    census.add(pod)
        return census

    async def _managed_models(self) -> list[Model]:
        record, control = self._assignment.record, self._assignment.control
        if not self._is_proof or not any(each.resources for each in record.outline.traits.extenders):
            return []
        in_use = {resource for each in control.outline.traits.extenders for resource in each.resources}
        offered = {resource for node in await self._all_nodes() for resource in node.allocatable}
        return proof.managed_models(record, in_use | offered)

    async def _compare(self, model: Model, ours: Answer) -> tuple[Answer, bool]:
        """Our best answer, and whether the control's was better."""
        theirs = await self._controls_answer(model)
        if theirs is None:
            return ours, self._is_proof
        if theirs.grade <= ours.grade or not (self._is_proof or theirs.grade is Grade.PLACED):
            return ours, False
        while True:
            again = await self._place(self._ours, model, _SECOND_CHANCE_SECONDS)
            ours = again if again.grade > ours.grade else ours
            if ours.grade >= theirs.grade or proof.is_enough(model, ours):
                return ours, False
            if not (
                self._ours.trial.has_sidecar and time.monotonic() < (self._ours.ready_since or 0) + _SIDECAR_SECONDS
            ):
                return ours, True
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _controls_answer(self, model: Model) -> Answer | None:
        """Without a control, the bar is a place for a Pod that asks for nothing, and a verdict for any other."""
        if not self._assignment.has_control:
            return Answer(Grade.NO_FIT if model.pod or model.shape.resources else Grade.PLACED)
        if not await self._start_control():
            return None
        served = self._assignment.control.outline.scheduler_names
        name = model.shape.scheduler_name if model.shape.scheduler_name in served else served[0]
        like = model._replace(shape=model.shape._replace(scheduler_name=name))
        return await self._place(self._control, like, _VERDICT_SECONDS)

    async def _start_control(self) -> bool:
        if not self._has_tried_control:
            self._has_tried_control = True
            try:
                await self._control.wait_until_ready(await self._control.create(), _START_SECONDS)
            except RefusedError:
                return False
            if self._control.ready_since and self._control.trial.has_sidecar:
                await asyncio.sleep(_SIDECAR_SECONDS)
        return self._control.ready_since is not None

    async def _place(self, trial: RunningTrial, model: Model, patience: float) -> Answer:
        """On the model's own node, or else on any that could hold it. So a move to another pool passes."""
        try:
            answer = await trial.ask(model.shape, [model.node] if model.node else [], patience)
            if answer.grade is not Grade.NO_FIT or not model.node:
                return answer
            for nodes in _batches(could_hold(model, await self._all_nodes())):
                answer = await trial.ask(model.shape, nodes, patience)
                if answer.grade is not Grade.NO_FIT:
                    break
        except RefusedError as refusal:
            if not (model.pod or model.shape.resources):
                raise
            return Answer(Grade.NO_FIT, str(refusal))  # A tenant's odd Pod must not switch the whole proof off.
        return answer

    async def _all_nodes(self) -> list[Node]:
        if self._nodes is None:
            self._nodes = await insisting(self._list_nodes)
        return self._nodes

    async def _list_nodes(self) -> list[Node]:
        return [Node.of(each) async for each in self._client.items(kinds.NODE)]


def _batches(nodes: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(nodes), _NODES_IN_A_PROBE):
        yield nodes[start : start + _NODES_IN_A_PROBE]
