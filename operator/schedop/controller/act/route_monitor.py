"""Knows every route in force, and tries the webhook by a dry run while there is any."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from schedop.api import names
from schedop.api.status import Reason
from schedop.controller.decide.readiness import ConditionReason
from schedop.gojson.values import Object
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.store import Store
from schedop.problems.text import show
from schedop.resources.objects import RESTRICTED_CONTAINER, RESTRICTED_POD
from schedop.routing.rules import RouteRule
from schedop.routing.table import RouteTable
from schedop.state import kinds
from schedop.state.views import Profile

# No watch reports a webhook that hangs or whose certificate is refused, so the webhook is checked at intervals.
_AT_REST_SECONDS = 30
_NO_WEBHOOK = ConditionReason(
    Reason.NO_WEBHOOK,
    "a dry run was not routed, so Pods keep the default scheduler; install the component routing, or check the "
    f"Deployment {names.WEBHOOK_NAME} and that the API server can reach it",
)
log = logging.getLogger(__name__)


class RouteMonitor:
    def __init__(self, client: Client, profiles: Store[Profile], wake: Callable[[str], None]) -> None:
        self._client, self._profiles, self._wake = client, profiles, wake
        self._table = RouteTable()
        self.webhook: ConditionReason | None = None
        self._changed = asyncio.Event()
        # The check switches to a scheduler's image as soon as it knows one, because a policy on registries allows that
        # image.
        self._image = "registry.k8s.io/pause"
        profiles.listeners.append(self._note_profile)

    @property
    def rules(self) -> dict[str, RouteRule]:
        return self._table.rules

    def _note_profile(self, old: Profile | None, new: Profile | None) -> None:
        """Update the table, and wake the profiles whose routes overlap the old or the new rule."""
        changed = new or old
        if changed is None:
            return
        latest = self._profiles.named(changed.meta.name)
        if latest and latest.status.current:
            self._image = latest.status.current.image
        before, after = self.rules.get(changed.meta.name), latest.rule if latest else None
        if not self._table.set(changed.meta.name, after):
            return
        self._changed.set()
        for other in self.rules.values():
            if any(rule and rule.overlaps(other) for rule in (before, after)):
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

    async def _check(self) -> ConditionReason | None:
        """Check the webhook with a dry run.

        A miss is tried again, since the replica that got it may be shutting down.
        """
        for _ in range(2):
            try:
                pod, path = route_check(self._image), kinds.TEST_POD.path()
                reply = await self._client.request("POST", path, pod, REQUEST_TIMEOUT, dryRun="All")
            except ApiError as failure:
                if failure.is_refusal:
                    return ConditionReason(
                        Reason.NOT_CHECKED, f"the dry run that tries the webhook was refused: {failure}"
                    )
                log.warning("cannot check the webhook: %s", failure)
                return self.webhook
            name = reply.body["spec"]["schedulerName"]
            if name == names.ROUTE_CHECK:
                return ConditionReason(Reason.ROUTED, "")
            if name not in names.DEFAULT_SCHEDULERS:
                text = f"another webhook or policy gave a dry run the scheduler name {show(name)}, so no Pod is routed"
                return ConditionReason(Reason.NO_WEBHOOK, text)
        return _NO_WEBHOOK


def route_check(image: str) -> Object:
    """Build the Pod that checks the webhook. The Pod is only ever created as a dry run."""
    container = {"name": "never-runs", "image": image, "securityContext": RESTRICTED_CONTAINER}
    spec = {"automountServiceAccountToken": False, "securityContext": RESTRICTED_POD, "containers": [container]}
    return {"metadata": {"name": names.ROUTE_CHECK}, "spec": spec}
