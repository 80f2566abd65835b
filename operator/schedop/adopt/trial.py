"""Has the operator prove a profile before the adoption, while the old scheduler still serves."""

import asyncio
from functools import partial
from typing import NamedTuple

from schedop.adopt.plan import AdoptionPlan, is_for_the_proof_of
from schedop.api import names
from schedop.kubeclient.client import Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.meta import condition
from schedop.kubeclient.retries import with_retries
from schedop.state import kinds
from schedop.state.timings import Timings

_POLL_SECONDS = 0.25


class AdoptionProof(NamedTuple):
    has_passed: bool
    # Why the proof has not passed, or what the proof left out.
    message: str


async def prove(client: Client, plan: AdoptionPlan, patience: float) -> AdoptionProof:
    """Create the profile suspended, wait for the operator's proof of it, and delete it again."""
    metadata = plan.profile["metadata"] | {"annotations": {names.ADOPTION_PROOF_ANNOTATION: plan.old.uid}}
    suspended = plan.profile | {"metadata": metadata, "spec": plan.profile["spec"] | {"suspend": True}}
    await with_retries(partial(_delete_suspended_profile, client, plan))  # A killed run may have left it.
    creating = asyncio.create_task(client.request("POST", kinds.PROFILE.path(), suspended))
    try:
        await asyncio.shield(creating)
        return await _outcome(client, plan.validated.name, patience + Timings().proof)
    finally:
        await asyncio.wait([creating])  # After an interruption, the request could otherwise land after the deletion.
        await with_retries(partial(_delete_suspended_profile, client, plan))


async def _outcome(client: Client, name: str, seconds: float) -> AdoptionProof:
    deadline = loop_time() + seconds
    while True:
        found = await with_retries(partial(client.find, kinds.PROFILE.path(name)))
        if found is None:
            return AdoptionProof(False, "someone has deleted the profile during its proof")
        proved = condition(found, "Proved")
        if proved.get("status") in ("True", "False"):
            return AdoptionProof(proved["status"] == "True", proved.get("message", ""))
        if loop_time() > deadline:
            cause = proved.get("message") or "read the operator's log"
            return AdoptionProof(False, f"the proof had no outcome after {seconds:.0f} seconds: {cause}")
        await asyncio.sleep(_POLL_SECONDS)


async def _delete_suspended_profile(client: Client, plan: AdoptionPlan) -> None:
    path = kinds.PROFILE.path(plan.validated.name)
    found = await client.find(path)
    if found and is_for_the_proof_of(found, plan.old):
        await client.request("DELETE", path, {"preconditions": {"uid": found["metadata"]["uid"]}})
