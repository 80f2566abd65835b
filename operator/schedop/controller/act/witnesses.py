"""Reads from the API server itself what a rollback rests on."""

from schedop.controller.cache import Cache
from schedop.controller.decide.going_back import Fault
from schedop.controller.decide.observed import Observed
from schedop.controller.waiting import waiting_pod
from schedop.kube.client import Client
from schedop.resources import kinds


class Witnesses:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client, self._cache = client, cache

    async def confirm(self, seen: Observed, fault: Fault) -> bool:
        """Whether its Pod still waits as it did. This also brings the cache's Lease up to date."""
        async for lease in self._client.items(kinds.LEASE.only(seen.lease_name)):
            self._cache.leases.put(lease)
        if fault.witness is None:
            return True
        only = kinds.WAITING_POD._replace(namespace=fault.witness.namespace).only(fault.witness.name)
        return fault.witness.state in [waiting_pod(each).state async for each in self._client.items(only)]
