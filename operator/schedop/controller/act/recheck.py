"""Checks the facts behind a rollback on the API server itself, because a hung watch looks like a stalled scheduler."""

from schedop.controller.cache import Cache
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.rollback import Fault
from schedop.kubeclient.client import Client
from schedop.pods.pending import why_pending
from schedop.state import kinds


async def recheck_live(client: Client, cache: Cache, seen: Observed, fault: Fault) -> bool:
    """Refresh the cached Lease, and return whether the fault's example Pod is still pending in the same state."""
    async for lease in client.items(kinds.LEASE.only(seen.lease_name)):
        cache.leases.put(lease)
    example = fault.evidence.example_pod
    if example is None:
        return True
    only = kinds.BOUNDED_PENDING_POD._replace(namespace=example.namespace).only(example.name)
    return example.state in [why_pending(pod).state async for pod in client.items(only)]
