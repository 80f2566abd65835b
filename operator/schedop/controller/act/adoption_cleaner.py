"""Removes the trial of a `schedop adopt` that was killed. Such a trial has no owner that could take it along."""

import asyncio
import logging

from schedop.api import names
from schedop.controller.cache import Cache
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.meta import version_of
from schedop.proof.running_trial import sweep
from schedop.proof.trial import TrialOwner
from schedop.state import kinds
from schedop.state.views import Lease

_PAUSE_SECONDS = 10
log = logging.getLogger(__name__)


class AdoptionCleaner:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client, self._cache = client, cache

    async def keep_cleaning(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            for lease in self._cache.leases.all():
                is_adoption = lease.meta.name.startswith(names.ADOPTION_LEASE_PREFIX)
                if is_adoption and lease.holder and lease.expires < self._cache.clock():
                    try:
                        await self._clean_up_after(lease)
                    except ApiError as failure:
                        log.warning("cannot remove the trial of an abandoned adoption: %s", failure)

    async def _clean_up_after(self, expired: Lease) -> None:
        """Remove the trial, and then free the Lease, so that this happens only once."""
        path = kinds.LEASE.path(expired.meta.name)
        live = await self._client.find(path)
        if live is None or version_of(live) != expired.meta.version:
            return
        deployment_uid = expired.meta.name.removeprefix(names.ADOPTION_LEASE_PREFIX)
        await sweep(self._client, TrialOwner("", deployment_uid, exists=False))
        await self._client.request("PUT", path, live | {"spec": live["spec"] | {"holderIdentity": ""}})
        log.info("removed the trial of an abandoned adoption")
