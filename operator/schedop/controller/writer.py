"""Carries out changes, and never on an object that is someone else's."""

import logging
from collections.abc import Iterable

from schedop.api import names
from schedop.api.status import Reason
from schedop.api.values import Object, dig
from schedop.controller import kinds
from schedop.controller.cache import Cache
from schedop.controller.client import ApiError, Client
from schedop.controller.kinds import Kind
from schedop.controller.observed import belongs_to, condition, is_leaving, owner_of
from schedop.controller.plan import Change

log = logging.getLogger(__name__)


class ObstacleError(Exception):
    """What keeps a profile from its goal, with the reason for its conditions."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    @classmethod
    def of(cls, failure: ApiError, doing: str) -> "ObstacleError":
        return cls(Reason.APPLY_FAILED if failure.is_refusal else Reason.RETRYING, f"cannot {doing}: {failure}")


class StaleError(Exception):
    """The cache was behind. It has been corrected, so looking again is enough."""


class Writer:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client, self._cache = client, cache

    async def apply(self, profile: Object, changes: Iterable[Change]) -> ObstacleError | None:
        """One refused child does not hold up the others. Returns the first obstacle."""
        changes = list(changes)
        obstacles: dict[tuple[Kind, str | None], ObstacleError] = {}
        try:
            await self._confirm_alive(profile, changes)
        except ApiError as failure:
            return ObstacleError.of(failure, "read the profile")
        for change in changes:
            if (kinds.CONFIG_MAP, change.needs) in obstacles:
                continue
            try:
                await self._apply_or_fall_back(profile, change)
            except ObstacleError as obstacle:
                obstacles[change.kind, change.name] = obstacle
                if obstacle.reason is Reason.RETRYING:
                    break
        return next(iter(obstacles.values()), None)

    async def _confirm_alive(self, profile: Object, changes: list[Change]) -> None:
        """The garbage collector's work on the children can be seen before the deletion that caused it."""
        cached = (self._cache.of(c.kind, profile["metadata"]["name"]) for c in changes if c.method == "PUT")
        adopts = any(owner_of(each) is None for group in cached for each in group)
        creates = any(change.method == "POST" for change in changes) and dig(profile, "status", "target")
        if adopts or creates:
            live = await self.refresh(kinds.PROFILE, profile)
            if live is None or is_leaving(live) or live["metadata"]["uid"] != profile["metadata"]["uid"]:
                raise StaleError

    async def _apply_or_fall_back(self, profile: Object, change: Change) -> None:
        try:
            await self._apply(profile, change)
        except ObstacleError as obstacle:
            if change.otherwise is None or obstacle.reason is not Reason.APPLY_FAILED:
                raise
            await self._apply(profile, change.otherwise)

    async def _apply(self, profile: Object, change: Change) -> None:
        kind, body, name = change.kind, change.body, change.name
        verb = {"POST": "create", "PUT": "update", "DELETE": "delete"}[change.method]
        try:
            if change.method == "DELETE":
                unchanged = {key: body["metadata"][key] for key in ("uid", "resourceVersion")}
                await self._client.request("DELETE", kind.path(name), {"preconditions": unchanged})
                self._cache.drop(kind, body)
            else:
                await self._send(profile, change)
        except ApiError as failure:
            raise await self._explained(failure, profile, change, f"{verb} {kind.name} {name}") from failure
        log.info("%sd %s %s", verb, kind.name, name, extra={"profile": profile["metadata"]["name"]})

    async def _send(self, profile: Object, change: Change) -> None:
        if change.method == "POST":
            await self.recheck_conflict(profile, change.kind, change.name)
        path = change.kind.path(change.name if change.method == "PUT" else "")
        self._cache.put(change.kind, (await self._client.request(change.method, path, change.body)).body)

    async def _explained(self, failure: ApiError, profile: Object, change: Change, doing: str) -> Exception:
        try:
            if change.method == "POST" and failure.code == 409:
                await self.check_owner(profile, change.kind, change.name)
                return StaleError()
            if change.method != "POST" and failure.code in (404, 409):
                await self.refresh(change.kind, change.body)
                return StaleError()
        except ApiError as second:
            failure = second
        return ObstacleError.of(failure, doing)

    async def recheck_conflict(self, profile: Object, kind: Kind, name: str) -> None:
        """While a conflict lasts, it is checked by reading, not by attempts to write."""
        if condition(profile, "Stalled").get("reason") == Reason.RESOURCE_CONFLICT:
            await self.check_owner(profile, kind, name)

    async def check_owner(self, profile: Object, kind: Kind, name: str) -> None:
        """Returns only if nothing has that name."""
        live = await self._client.find(kind.path(name))
        if live is None:
            return
        if belongs_to(profile, live) and not is_leaving(live):
            self._cache.put(kind, live, is_live=True)
            raise StaleError
        owner = owner_of(live) or {}
        is_namesakes = (owner.get("kind"), owner.get("name")) == (names.KIND, profile["metadata"]["name"])
        if is_namesakes or is_leaving(live):
            raise ObstacleError(Reason.RETRYING, f"waiting for the old {kind.name} {name} to be deleted")
        text = f"{kind.name} {names.SCHEDULER_NAMESPACE}/{name} exists and is not ours; remove it or rename the profile"
        raise ObstacleError(Reason.RESOURCE_CONFLICT, text)

    async def refresh(self, kind: Kind, cached: Object) -> Object | None:
        live = await self._client.find(kind.path(cached["metadata"]["name"]))
        if live is None or live["metadata"]["uid"] != cached["metadata"]["uid"]:
            self._cache.drop(kind, cached)
        if live is not None:
            self._cache.put(kind, live, is_live=True)
        return live
