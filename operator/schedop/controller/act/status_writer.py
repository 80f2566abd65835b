"""Writes a profile's status, and posts the Events that follow from the change."""

from schedop.api import names
from schedop.api.status import Status
from schedop.controller.act import event_recorder
from schedop.controller.act.errors import StaleError
from schedop.controller.act.writer import Writer
from schedop.controller.cache import Cache
from schedop.controller.decide.events import events_between
from schedop.kubeclient.client import ApiError, Client
from schedop.state import kinds
from schedop.state.views import Profile

_PROFILE_TYPE = {"apiVersion": names.API_VERSION, "kind": names.KIND}


class StatusWriter:
    def __init__(self, client: Client, cache: Cache, writer: Writer) -> None:
        self._client, self._cache, self._writer = client, cache, writer

    async def report(self, profile: Profile, status: Status) -> None:
        if status == profile.status:
            return
        meta = profile.meta
        body = _PROFILE_TYPE | {"metadata": meta.for_update(), "status": status.render()}
        try:
            written = await self._client.request("PUT", kinds.PROFILE.path(f"{meta.name}/status"), body)
        except ApiError as failure:
            if failure.code not in (404, 409):
                raise
            await self._writer.refresh(kinds.PROFILE, meta)
            raise StaleError from failure
        self._cache.profiles.put(written.body)
        for event in events_between(profile.status, status):
            await event_recorder.post(self._client, meta, event, self._cache.clock())
