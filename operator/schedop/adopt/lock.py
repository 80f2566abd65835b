"""The Lease that keeps two runs of `schedop adopt` from changing one Deployment at once."""

import asyncio
import socket
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from schedop.adopt.source import SourceDeployment
from schedop.api import names
from schedop.gojson.values import Object, dig
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.election import DURATION
from schedop.kubeclient.leader import Leadership
from schedop.problems.errors import InputError
from schedop.state import kinds


@asynccontextmanager
async def exclusive_run(client: Client, old: SourceDeployment, tell: Callable[[str], None]) -> AsyncIterator[Client]:
    """Hold the Deployment's adoption Lease, and give a client that stops writing if the Lease is lost.

    The Lease of a run that was killed is taken over once it expires. The Lease of a live run raises InputError.
    """
    name = names.adoption_lease(old.uid)
    path = kinds.LEASE.path(name)
    leadership = Leadership(client, names.SCHEDULER_NAMESPACE, name, f"{socket.gethostname()}_{uuid.uuid4()}")
    if _holder(await client.find(path)):
        tell(f"Another run has locked {old}; waiting up to {DURATION} seconds to see whether that run is alive")
    try:
        await leadership.try_to_acquire(DURATION + 2)
    except TimeoutError:
        host = _holder(await client.find(path)).partition("_")[0]
        raise InputError(f"another run, on {host}, is adopting {old}; this run changed nothing") from None
    renewing = asyncio.create_task(leadership.hold())
    try:
        yield client.writing_only_while(leadership.is_held)
    finally:
        renewing.cancel()
        await asyncio.wait([renewing])
        if leadership.is_held():
            with suppress(ApiError):  # If the release fails, the Lease expires by itself.
                await client.request("DELETE", path)


def _holder(lease: Object | None) -> str:
    return dig(lease, "spec", "holderIdentity") or ""
