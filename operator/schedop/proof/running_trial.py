"""One revision on trial: starts the trial, sends it probes, and removes both."""

from collections.abc import Sequence
from functools import partial

from schedop.api import names
from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.retries import with_retries
from schedop.proof.pod_requests import InterruptedTrialError, create, dry_run, send_probe, wait_for
from schedop.proof.probes import Answer, ProbeResult, probe
from schedop.proof.shapes import Shape
from schedop.proof.trial import Trial, TrialOwner
from schedop.resources.revision import Revision
from schedop.state import kinds, parsing
from schedop.state.views import Pod


class RunningTrial:
    def __init__(self, client: Client, owner: TrialOwner, revision: Revision) -> None:
        self._client, self._owner, self.trial = client, owner, Trial.of(owner, revision)
        self.ready_since: float | None = None

    async def check_pod(self) -> None:
        await with_retries(partial(create, self._client, kinds.POD, self.trial.pod, dryRun="All"))

    async def check_probe(self, shape: Shape) -> None:
        await dry_run(self._client, self._probe(shape, ()))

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

        is_ready = bool(await wait_for(self._client, kinds.POD, created, readiness, patience))
        self.ready_since = loop_time() if is_ready else None
        return is_ready

    async def ask(self, shape: Shape, nodes: Sequence[str], patience: float) -> Answer:
        answer = await send_probe(self._client, self._probe(shape, nodes), patience)
        if answer is None and await self._client.find(kinds.POD.path(self.trial.name)) is None:
            raise InterruptedTrialError(f"the Pod {self.trial.name} is gone")
        return answer or Answer(ProbeResult.NO_ANSWER, f"it gave no answer in {patience:.0f} seconds")

    def _probe(self, shape: Shape, nodes: Sequence[str]) -> Object:
        return probe(self._owner, shape, self.trial.aliases[shape.scheduler_name], self.trial.image, nodes)

    async def _find_or_create(self, kind: Kind, body: Object) -> Object:
        return await self._client.find(kind.path(self.trial.name)) or await create(self._client, kind, body)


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
