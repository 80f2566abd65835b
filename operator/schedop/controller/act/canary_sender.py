"""Sends each profile's canaries in the background. A canary needs no trial, so it never waits for a proof."""

import asyncio
import logging
from collections.abc import Callable

from schedop.controller.act.check_runs import record_run
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.scheduling import wanted_canary
from schedop.controller.decide.trial_schedule import TrialRecord, seconds_until_due
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.proof.canary import delete_canaries, send_canary
from schedop.proof.results import TrialKey, TrialRequest
from schedop.proof.trial import TrialOwner

_PAUSE_SECONDS = 10
log = logging.getLogger(__name__)


class CanarySender:
    def __init__(self, client: Client, wake: Callable[[str, float], None]) -> None:
        self._client, self._wake = client, wake
        self._records: dict[str, dict[TrialKey, TrialRecord]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def records(self, name: str) -> dict[TrialKey, TrialRecord]:
        return self._records.get(name, {})

    def follow(self, seen: Observed) -> None:
        """Send a canary if one is due. A canary that is no longer wanted runs to its end, which is near."""
        request = wanted_canary(seen)
        if request is None:
            self.forget(seen.name)
            return
        record = self.records(seen.name).get(request.key, TrialRecord())
        self._records[seen.name] = {request.key: record}
        if (wait := seconds_until_due(request, record, loop_time())) > 0:
            self._wake(seen.name, wait)
        elif seen.name not in self._tasks:
            self._tasks[seen.name] = asyncio.create_task(self._run(request, record, seen))

    def forget(self, name: str) -> None:
        self._records.pop(name, None)

    async def delete_leftovers(self) -> None:
        """Delete the canaries of an operator that was killed, and then wait for ever, as every background job does."""
        await self._delete(None)
        await asyncio.Event().wait()

    async def _run(self, request: TrialRequest, before: TrialRecord, seen: Observed) -> None:
        owner = TrialOwner(seen.name, seen.profile.meta.uid)
        run = send_canary(self._client, owner, request.record, seen.timings.canary_answer)
        record = await record_run(run, request.key, before, seen)
        if request.key in self.records(seen.name):
            self._records[seen.name] = {request.key: record}
        self._wake(seen.name, 0)
        await self._delete(seen.name)
        del self._tasks[seen.name]
        self._wake(seen.name, 0)

    async def _delete(self, profile: str | None) -> None:
        while True:
            try:
                return await delete_canaries(self._client, profile)
            except ApiError as failure:
                log.warning("cannot delete canaries, and will keep trying: %s", failure)
            await asyncio.sleep(_PAUSE_SECONDS)
