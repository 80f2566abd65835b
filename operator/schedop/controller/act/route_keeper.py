"""Knows every route in force, and tries the webhook by a dry run while there is any."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from schedop.api import names
from schedop.api.status import Reason
from schedop.controller.decide.readiness import Why
from schedop.controller.decide.views import Profile
from schedop.kube.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.resources import kinds
from schedop.resources.probes import route_check
from schedop.resources.routes import Rule

# No watch reports a webhook that hangs or whose certificate is refused, so it is tried by the clock.
_AT_REST_SECONDS = 30
_NO_WEBHOOK = Why(
    Reason.NO_WEBHOOK,
    "a dry run was not routed, so Pods keep the default scheduler; install the component routing, or check the "
    f"Deployment {names.WEBHOOK_NAME} and that the API server can reach it",
)
log = logging.getLogger(__name__)


class RouteKeeper:
    def __init__(self, client: Client, wake: Callable[[str], None]) -> None:
        self._client, self._wake = client, wake
        self.rules: dict[str, Rule] = {}
        self.webhook: Why | None = None
        self._changed = asyncio.Event()
        # A policy on registries already allows a scheduler's.
        self._image = "registry.k8s.io/pause"

    def note_profile(self, old: Profile | None, new: Profile | None) -> None:
        before, after = (each.rule if each else None for each in (old, new))
        if new and new.status.current:
            self._image = new.status.current.image
        if before == after:
            return
        if before:
            self.rules.pop(before.profile, None)
        if after:
            self.rules[after.profile] = after
        self._changed.set()
        for other in self.rules.values():
            if any(each and each.overlaps(other) for each in (before, after)):
                self._wake(other.profile)

    async def keep_checking(self) -> None:
        pause = 1
        while True:
            self._changed.clear()
            found = await self._check() if self.rules else None
            if found != self.webhook:
                self.webhook, pause = found, 1
                for name in self.rules:
                    self._wake(name)
            await asyncio.sleep(1)
            is_at_rest = found is None or found.reason is Reason.ROUTED
            pause = _AT_REST_SECONDS if is_at_rest else min(2 * pause, _AT_REST_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause - 1):
                    await self._changed.wait()

    async def _check(self) -> Why | None:
        """One miss may be a replica that is just leaving."""
        for _ in range(2):
            try:
                pod, path = route_check(self._image), kinds.PROBE.path()
                reply = await self._client.request("POST", path, pod, REQUEST_TIMEOUT, dryRun="All")
            except ApiError as failure:
                if failure.is_refusal:
                    return Why(Reason.NOT_CHECKED, f"the dry run that tries the webhook was refused: {failure}")
                log.warning("cannot try the webhook: %s", failure)
                return self.webhook
            if reply.body["spec"]["schedulerName"] == names.ROUTE_CHECK:
                return Why(Reason.ROUTED, "")
        return _NO_WEBHOOK
