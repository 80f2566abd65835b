"""One revision on trial: starts the trial's Pod, asks it to place Pods, and removes it."""

import asyncio
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

import msgspec

from schedop.api import names
from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries
from schedop.proof.answers import Answer, Result
from schedop.proof.copies import TrialPod
from schedop.proof.pod_requests import InterruptedTrialError, create, read_pod, wait_until
from schedop.proof.proxy import Proxy
from schedop.proof.trial import Trial, TrialOwner
from schedop.proof.view import ListVersion, PodView
from schedop.resources.revision import Revision
from schedop.state import kinds, parsing
from schedop.state.timings import Timings
from schedop.state.views import Container, Pod

# How long a scheduler may need for one event. Nothing tells us when its cache has taken an event.
_SECONDS_FOR_AN_EVENT = 0.0005
_SECONDS_TO_RETURN = 0.02
_MOVES_AT_ONCE = 200


class NotStartedError(Exception):
    """A trial's Pod did not turn ready, or cannot reach the proxy."""


class TrialSetting(NamedTuple):
    """What all trials of one profile share."""

    client: Client
    proxy: Proxy
    owner: TrialOwner
    timings: Timings


class Move(NamedTuple):
    """A real Pod whose copy was placed on another node."""

    # The Pod as compressed JSON, because a proof may hold thousands of moves.
    compressed: bytes
    node: str

    @classmethod
    def of(cls, pod: Object, node: str) -> "Move":
        return cls(zlib.compress(msgspec.json.encode(pod)), node)

    @property
    def pod(self) -> Object:
        return msgspec.json.decode(zlib.decompress(self.compressed), type=Object)


class RunningTrial:
    def __init__(self, setting: TrialSetting, revision: Revision, version: ListVersion) -> None:
        self._client, self._proxy, self._owner, self._timings = setting
        self.trial = Trial.of(setting.owner, revision, setting.proxy.address)
        self.view = PodView(version)
        self.ready_since: float | None = None
        self._session = ExitStack()
        self._pod_uid = ""
        # The number of the watch that was last brought up to date, and how many moves that watch has had.
        self._watch, self._moves_sent = 0, 0

    async def check_pod(self) -> None:
        await with_retries(partial(create, self._client, kinds.POD, self.trial.pod, dryRun="All"))

    async def create(self) -> Object:
        """Create the trial's ConfigMap and then its Pod, or reuse what an earlier attempt has left."""
        for kind, body in ((kinds.CONFIG_MAP, self.trial.config_map), (kinds.POD, self.trial.pod)):
            found = await with_retries(partial(self._find_or_create, kind, body))
            actual = parsing.child(found).meta.owner
            if actual is None or actual.uid != self._owner.uid:
                raise InterruptedTrialError(f"{kind.name} {self.trial.name} has another owner")
        if found["metadata"]["uid"] != self._pod_uid:
            self.close()
            self._pod_uid = found["metadata"]["uid"]
            self._session.enter_context(self._proxy.serving(self._pod_uid, self.view))
        return found

    def close(self) -> None:
        """Stop answering the trial."""
        self._session.close()
        self.view, self.ready_since = PodView(self.view.version), None
        self._pod_uid, self._watch = "", 0

    async def wait_until_ready(self, found: Object, patience: float | None) -> bool:
        """Return whether the trial's Pod turns ready. With no `patience`, wait for ever."""
        deadline = loop_time() + patience if patience else float("inf")

        def is_decided(raw: Object) -> bool:
            pod = parsing.pod(raw)
            if not pod.is_running:
                raise InterruptedTrialError(f"the Pod {pod.meta.name} has ended")
            return pod.is_ready or self._has_crashed_on_the_proxy(pod) or bool(patience and _has_trouble(pod))

        pod = parsing.pod(found)
        while not is_decided(found) and loop_time() < deadline:
            was_running = _is_scheduler_running(pod)
            found = await wait_until(self._client, kinds.POD, found, is_decided, self._timings.proxy_contact)
            pod = parsing.pod(found)
            if was_running and _is_scheduler_running(pod) and not (pod.is_ready or self.view.has_called):
                raise self._cut_off()
        if self._has_crashed_on_the_proxy(pod):
            raise self._cut_off()
        if not pod.is_ready:
            return False
        # Up to Kubernetes 1.30, a scheduler can turn ready without having read anything.
        if not await self._is_watching_within(self._timings.proxy_contact) and not self.view.has_called:
            raise self._cut_off()
        self.ready_since = loop_time()
        return True

    async def ask(self, pod: TrialPod, moves: Sequence[Move], pauses: Sequence[float], *, may_move: bool) -> Answer:
        """Hide the real Pod, and ask for its copy. After each pause, ask again if the copy has found no room.

        The scheduler's cache and its queue read events separately, so the copy can arrive while its room is not free.
        With `may_move`, a placed copy keeps its room, and the caller must add its move to `moves`.
        """
        is_first = pod.is_made_up or not self.view.has_answered
        patience = self._timings.first_trial_answer if is_first else self._timings.trial_answer
        if not await self._is_watching_within(patience):
            await read_pod(self._client, kinds.POD.path(self.trial.name))
            return Answer(
                Result.NO_ANSWER, f"the scheduler gave no answer in {patience:.0f} seconds, and watches no Pods"
            )
        await self._catch_up(moves)
        if pod.replaces:
            self.view.hide(pod.replaces)
        keeps_its_room = may_move and pod.replaces is not None
        answer = await self.view.ask(pod.pending_copy(), patience, keeps_its_room=keeps_its_room)
        for pause in pauses:
            if answer.result is Result.NO_FIT:
                await asyncio.sleep(pause)
                answer = await self.view.ask(pod.pending_copy(), patience, keeps_its_room=keeps_its_room)
        if pod.replaces and answer.node:
            self._moves_sent += answer.node != pod.replaces["spec"]["nodeName"]
        elif pod.replaces:
            self.view.show(pod.replaces, pod.replaces["spec"]["nodeName"])
            await asyncio.sleep(_SECONDS_TO_RETURN)  # Otherwise the next copy could take this Pod's room.
        if answer.result is Result.NO_ANSWER:
            await read_pod(self._client, kinds.POD.path(self.trial.name))  # This raises if someone has deleted the Pod.
        return answer

    async def _catch_up(self, moves: Sequence[Move]) -> None:
        """Send the moves that this trial has not seen: those of the other trial, or all moves after a restart."""
        if self._watch != self.view.watches:
            self._watch, self._moves_sent = self.view.watches, 0
        while batch := moves[self._moves_sent : self._moves_sent + _MOVES_AT_ONCE]:
            for move in batch:
                pod = move.pod
                self.view.hide(pod)
                self.view.show(pod, move.node)
            self._moves_sent += len(batch)
            await asyncio.sleep(2 * len(batch) * _SECONDS_FOR_AN_EVENT)

    async def _is_watching_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.view.is_watching.wait()
        return self.view.is_watching.is_set()

    def _has_crashed_on_the_proxy(self, pod: Pod) -> bool:
        ended = _scheduler_in(pod).last_exit
        return not self.view.has_called and ended is not None and str(self._proxy.address) in ended.log_tail

    def _cut_off(self) -> NotStartedError:
        return NotStartedError(
            f"the trial cannot reach the operator at {self._proxy.address}; most likely a NetworkPolicy in "
            f"{names.SCHEDULER_NAMESPACE} or {names.OPERATOR_NAMESPACE} blocks that port"
        )

    async def _find_or_create(self, kind: Kind, body: Object) -> Object:
        return await self._client.find(kind.path(self.trial.name)) or await create(self._client, kind, body)


def _scheduler_in(pod: Pod) -> Container:
    not_started = Container(names.CONTAINER, waiting_reason="ContainerCreating")
    return next((container for container in pod.containers if container.name == names.CONTAINER), not_started)


def _is_scheduler_running(pod: Pod) -> bool:
    scheduler = _scheduler_in(pod)
    return not (scheduler.waiting_reason or scheduler.last_exit)


def _has_trouble(pod: Pod) -> bool:
    unready = (container for container in pod.containers if not container.is_ready)
    return bool(pod.unscheduled) or any(container.last_exit or container.failed_pulls for container in unready)


async def sweep(client: Client, owner: TrialOwner) -> None:
    """Delete a profile's trials."""
    for kind in (kinds.POD, kinds.CONFIG_MAP):
        await with_retries(
            partial(client.request, "DELETE", kind.path(), None, REQUEST_TIMEOUT, labelSelector=owner.selector)
        )
