"""One revision on trial: starts it, sends it probes, and removes both. It needs a client and nothing else."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from schedop.api import names
from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries
from schedop.proof.probes import Answer, ProbeResult, answer_to, harmful_rewrite, probe
from schedop.proof.shapes import Shape
from schedop.proof.trial import Trial, TrialOwner
from schedop.resources.revision import Revision
from schedop.state import kinds, parsing
from schedop.state.views import Pod

_WATCH_SECONDS = 90
T = TypeVar("T")


class RefusedError(Exception):
    """The cluster does not take a trial's Pod or a probe, or not as it is."""


class InterruptedTrialError(Exception):
    """Someone removed the trial's Pod or a probe. That says nothing of the revision."""


class RunningTrial:
    def __init__(self, client: Client, owner: TrialOwner, revision: Revision) -> None:
        self._client, self._owner, self.trial = client, owner, Trial.of(owner, revision)
        self.ready_since: float | None = None

    async def check_pod(self) -> None:
        await with_retries(partial(self._create, kinds.POD, self.trial.pod, dryRun="All"))

    async def check_probe(self, shape: Shape, nodes: Sequence[str] = ()) -> Object:
        """Return the probe after a dry run, because a policy that removes the gate would let a real probe be bound."""
        body = probe(self._owner, shape, self.trial.aliases[shape.scheduler_name], self.trial.image, nodes)
        if harm := harmful_rewrite(body, await with_retries(partial(self._create, kinds.PROBE, body, dryRun="All"))):
            raise RefusedError(f"an admission policy rewrote the probe: it {harm}")
        return body

    async def create(self) -> Object:
        """Create the trial's ConfigMap and then its Pod, or reuse what an earlier attempt has left."""
        for kind, body in ((kinds.CONFIG_MAP, self.trial.config_map), (kinds.POD, self.trial.pod)):
            found = await with_retries(partial(self._find_or_create, kind, body))
            actual = parsing.child(found).meta.owner
            if self._owner.exists and (actual is None or actual.uid != self._owner.uid):
                raise InterruptedTrialError(f"{kind.name} {self.trial.name} has another owner")
        return found

    async def wait_until_ready(self, created: Object, patience: float | None) -> bool:
        """Return whether the trial's Pod turns ready. With no `patience`, wait for ever."""

        def readiness(found: Object) -> bool | None:
            pod = parsing.pod(found)
            if not pod.is_running:
                raise InterruptedTrialError(f"the Pod {pod.meta.name} has ended")
            return pod.is_ready or (False if patience and _has_trouble(pod) else None)

        is_ready = bool(await self._until(kinds.POD, created, readiness, patience))
        self.ready_since = loop_time() if is_ready else None
        return is_ready

    async def ask(self, shape: Shape, nodes: Sequence[str], patience: float) -> Answer:
        body = await self.check_probe(shape, nodes)
        created = await with_retries(partial(self._create, kinds.PROBE, body))
        harm = harmful_rewrite(body, created)
        answer = None if harm else await self._until(kinds.PROBE, created, answer_to, patience)
        with contextlib.suppress(ApiError):  # The sweep will get it.
            await self._client.request("DELETE", kinds.PROBE.path(created["metadata"]["name"]))
        if harm:
            raise RefusedError(f"an admission policy rewrote the probe: it {harm}")
        if answer is None and await self._client.find(kinds.POD.path(self.trial.name)) is None:
            raise InterruptedTrialError(f"the Pod {self.trial.name} is gone")
        return answer or Answer(ProbeResult.NO_ANSWER, f"it gave no answer in {patience:.0f} seconds")

    async def _find_or_create(self, kind: Kind, body: Object) -> Object:
        return await self._client.find(kind.path(self.trial.name)) or await self._create(kind, body)

    async def _create(self, kind: Kind, body: Object, **query: str) -> Object:
        request = asyncio.create_task(self._client.request("POST", kind.path(), body, REQUEST_TIMEOUT, **query))
        try:
            return (await asyncio.shield(request)).body
        except ApiError as failure:
            if failure.is_refusal:
                raise RefusedError(str(failure)) from failure
            raise
        finally:
            await asyncio.wait(
                [request]
            )  # Shielded, because a cancelled create could otherwise land after the clean-up.

    async def _until(
        self, kind: Kind, found: Object, read: Callable[[Object], T | None], patience: float | None
    ) -> T | None:
        only = kind.only(found["metadata"]["name"])
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while (result := read(found)) is None:
                    found = await with_retries(partial(self._next_state, only, found))
                return result
        return None

    async def _next_state(self, only: Kind, found: Object) -> Object:
        name, version = found["metadata"]["name"], found["metadata"]["resourceVersion"]
        try:
            async with self._client.watch(only, _WATCH_SECONDS, resourceVersion=version) as events:
                async for event_type, changed in events:
                    if event_type != "DELETED":
                        return changed
                    break
        except ApiError as failure:
            if failure.code != 410:
                raise
        live = await self._client.find(only.path(name))
        if live is None:
            raise InterruptedTrialError(f"the Pod {name} is gone")
        return live


def _has_trouble(pod: Pod) -> bool:
    return bool(pod.unscheduled) or any(
        each.last_exit or each.failed_pulls for each in pod.containers if not each.is_ready
    )


async def sweep(client: Client, owner: TrialOwner, *, but: str | None = None) -> None:
    """Delete the probes and the trials, except the trial of the revision `but`.

    The ConfigMaps go last, because they tell a restarted operator that something is left.
    """
    others = owner.selector + (f",{names.REVISION_LABEL}!={but}" if but else "")
    for kind, selector in ((kinds.PROBE, owner.selector), (kinds.POD, others), (kinds.CONFIG_MAP, others)):
        try:
            await with_retries(
                partial(client.request, "DELETE", kind.path(), None, REQUEST_TIMEOUT, labelSelector=selector)
            )
        except ApiError as failure:
            if not (kind is kinds.PROBE and failure.is_refusal):  # Its namespace, with our role in it, may be gone.
                raise
