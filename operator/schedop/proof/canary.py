"""Checks whether the serving scheduler answers Pods, with a Pod of our own."""

from schedop.api import names
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.retries import with_retries
from schedop.proof.pod_requests import RefusedError, send_probe
from schedop.proof.probes import canary
from schedop.proof.results import TrialResult
from schedop.proof.trial import TrialOwner
from schedop.state import kinds
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import ProofOutcome


async def send_canary(client: Client, owner: TrialOwner, serving: RevisionRecord, patience: float) -> TrialResult:
    body = canary(owner, serving.info.scheduler_names[0], serving.info.image)
    try:
        answer = await send_probe(client, body, patience)
    except RefusedError as refusal:
        return TrialResult(ProofOutcome.INCONCLUSIVE, str(refusal), is_transient=refusal.is_transient)
    return TrialResult(ProofOutcome.PROVED if answer else ProofOutcome.FAILED)


async def delete_canaries(client: Client, profile: str | None = None) -> None:
    """Delete the canaries of one profile, or of all profiles."""
    selector = f"{names.CANARY_LABEL}={profile}" if profile else names.CANARY_LABEL

    async def delete() -> None:
        if [each async for each in client.items(kinds.PROBE._replace(selector=selector))]:
            await client.request("DELETE", kinds.PROBE.path(), None, REQUEST_TIMEOUT, labelSelector=selector)

    try:
        await with_retries(delete)
    except ApiError as failure:
        if not failure.is_refusal:  # Without these rights, no canary was created either.
            raise
