"""A revision and its baseline on trial. Each starts when it is first asked, and they take turns if room is short."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from schedop.gojson.values import Object
from schedop.kubeclient.client import Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.retries import with_retries
from schedop.proof import results
from schedop.proof.pod_requests import InterruptedTrialError, RefusedError
from schedop.proof.probes import Answer, ProbeResult
from schedop.proof.results import Purpose, TrialRequest
from schedop.proof.running_trial import RunningTrial, sweep
from schedop.proof.shapes import NodeCapacity, ProbeTemplate, nodes_large_enough
from schedop.proof.trial import TrialOwner
from schedop.state import kinds
from schedop.state.timings import Timings

_PAUSE_SECONDS = 2
_NODES_IN_A_PROBE = 100


class NotStartedError(Exception):
    """A trial's Pod did not turn ready."""


class TrialPair:
    def __init__(
        self,
        client: Client,
        owner: TrialOwner,
        request: TrialRequest,
        timings: Timings,
        note_refusal: Callable[[str], None] = lambda refusal: None,
    ) -> None:
        """Prepare both trials. The caller removes their objects with `sweep`.

        `note_refusal` gets the API server's message while the revision's Pod is refused, and then an empty text.
        """
        self.client, self.request = client, request
        self._owner, self._timings, self._note_refusal = owner, timings, note_refusal
        self._revision = RunningTrial(client, owner, request.record.revision)
        self._baseline = RunningTrial(client, owner, request.baseline.revision)
        self._nodes: list[NodeCapacity] | None = None
        self._is_first_start = True

    async def check_probe(self) -> None:
        """Raise RefusedError if the cluster takes no probe, before any trial is started."""
        await self._revision.check_probe(results.plain_templates(self.request.record)[0].shape)

    async def create_revision(self) -> None:
        """Create the revision's Pod early, so that the Pod starts while the caller samples Pods."""
        await self._create(self._revision)

    async def ask(self, template: ProbeTemplate) -> Answer:
        await self._start(self._revision, self._baseline)
        return await self._place(self._revision, template, self._timings.probe_answer)

    async def ask_again(self, template: ProbeTemplate) -> Answer:
        """Give the revision another chance, and further chances for as long as its sidecar may be starting."""
        await self._start(self._revision, self._baseline)
        while True:
            answer = await self._place(self._revision, template, self._timings.repeated_probe_answer)
            if results.is_enough(template, answer) or not self._wait_for_sidecar(self._revision):
                return answer
            await asyncio.sleep(_PAUSE_SECONDS)

    async def ask_baseline(self, template: ProbeTemplate) -> Answer:
        """Return the baseline's answer. Without a baseline, return the least answer that passes."""
        if not self.request.has_baseline:
            return Answer(ProbeResult.PLACED if template.is_plain else ProbeResult.NO_FIT)
        try:
            await self._start(self._baseline, self._revision)
        except RefusedError as refusal:
            raise NotStartedError(f"the running revision did not start on trial: {refusal}") from refusal
        await asyncio.sleep(self._wait_for_sidecar(self._baseline))
        served = self.request.baseline.info.scheduler_names
        name = template.shape.scheduler_name if template.shape.scheduler_name in served else served[0]
        like = template._replace(shape=template.shape._replace(scheduler_name=name))
        answer = await self._place(self._baseline, like, self._timings.probe_answer)
        is_missing = answer.result is ProbeResult.NO_ANSWER and self.request.is_binding_pods
        if is_missing or answer.result is ProbeResult.REFUSED:
            raise InterruptedTrialError(f"the running revision could not be compared on trial: {answer.words}")
        return answer

    async def nodes(self) -> list[NodeCapacity]:
        if self._nodes is None:
            self._nodes = await with_retries(self._list_nodes)
        return self._nodes

    async def _list_nodes(self) -> list[NodeCapacity]:
        return [NodeCapacity.of(each) async for each in self.client.items(kinds.NODE)]

    async def _start(self, trial: RunningTrial, other: RunningTrial) -> None:
        """Make sure that a trial runs. If the trial does not start beside the other trial, stop the other trial."""
        if trial.ready_since is not None:
            return
        if other.ready_since is not None:
            with suppress(RefusedError):
                if await trial.wait_until_ready(await trial.create(), self._timings.trial_start):
                    return
            other.ready_since = None
            await sweep(self.client, self._owner)
        patience = None if self._waits_for_ever(trial) else self._timings.trial_start
        if not await trial.wait_until_ready(await self._create(trial), patience):
            raise NotStartedError(
                f"the {'revision' if trial is self._revision else 'running revision'} did not start on trial"
            )

    def _waits_for_ever(self, trial: RunningTrial) -> bool:
        """Return whether this is the trial of an edit. The profile's status shows why such a trial does not start."""
        return trial is self._revision and self.request.key.purpose is Purpose.PROOF and self.request.has_baseline

    async def _create(self, trial: RunningTrial) -> Object:
        """Create a trial's Pod. Wait for a quota, which also needs a moment to notice that the other trial is gone."""
        deadline, is_edit = loop_time() + self._timings.trial_start, self._waits_for_ever(trial)
        while True:
            try:
                created = await trial.create()
            except RefusedError as refusal:
                if not is_edit and not (refusal.is_transient and loop_time() < deadline):
                    raise
                if not refusal.is_transient:
                    await self._baseline.check_pod()  # This raises if all trials are refused, and not just the edit.
                self._note_refusal(str(refusal) if is_edit and self._is_first_start else "")
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                self._note_refusal("")
                self._is_first_start = False
                return created

    def _wait_for_sidecar(self, trial: RunningTrial) -> float:
        """Return the seconds for which the trial's sidecar may still be starting."""
        listens_by = (trial.ready_since or 0) + self._timings.sidecar_start
        return max(listens_by - loop_time(), 0) if trial.trial.has_sidecar else 0

    async def _place(self, trial: RunningTrial, template: ProbeTemplate, patience: float) -> Answer:
        try:
            answer = await self._try_nodes(trial, template, patience)
        except RefusedError as refusal:
            if template.is_plain or refusal.is_transient:
                raise
            return Answer(ProbeResult.REFUSED, str(refusal))  # A tenant's odd Pod must not switch the whole proof off.
        return results.read_bind_check(answer) if template.checks_the_binder else answer

    async def _try_nodes(self, trial: RunningTrial, template: ProbeTemplate, patience: float) -> Answer:
        """Try a probe on the original Pod's node, and then on every node that is large enough."""
        if not template.node:
            return await trial.ask(template.shape, [], patience)
        nodes, answer = await self.nodes(), Answer(ProbeResult.NO_FIT, "no node is large enough")
        # A Pod can name any node, and some 1.29 and 1.30 schedulers crash on a node that does not exist.
        own = [node.name for node in nodes if node.name == template.node]
        for batch in (*_batches(own), *_batches(nodes_large_enough(template, nodes))):
            answer = await trial.ask(template.shape, batch, patience)
            if answer.result is not ProbeResult.NO_FIT:
                break
        return answer


def _batches(nodes: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(nodes), _NODES_IN_A_PROBE):
        yield nodes[start : start + _NODES_IN_A_PROBE]
