"""Finds out whether scheduler names are in use, for an edit that drops them or for a deleted profile."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.live.workloads import name_uses

# Each lookup lists every workload of the cluster, so the pause grows while a name stays in use.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 60


class _Look(NamedTuple):
    users: dict[str, str | None]
    first_at: float
    expires: float


class NameUsage:
    def __init__(self, client: Client, wake: Callable[[str, float], None]) -> None:
        self._client, self._wake = client, wake
        self._looks: dict[str, _Look] = {}

    async def users(self, profile: str, scheduler_names: Collection[str]) -> dict[str, str | None]:
        """Return one user of each name, or None for a name that is free. Wake the profile for the next look."""
        if not scheduler_names:
            self.forget(profile)
            return {}
        look = self._looks.get(profile)
        if look and look.users.keys() != set(scheduler_names):
            look = None
        if look is None or look.expires <= loop_time():
            users, now = await self._read(scheduler_names), loop_time()
            first_at = look.first_at if look else now
            pause = min(max((now - first_at) / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            look = _Look(users, first_at, now + (pause if any(users.values()) else _SHORTEST_PAUSE))
            self._looks[profile] = look
        if any(look.users.values()):
            self._wake(profile, look.expires - loop_time())
        return look.users

    def forget(self, profile: str) -> None:
        self._looks.pop(profile, None)

    async def _read(self, scheduler_names: Collection[str]) -> dict[str, str | None]:
        users: dict[str, str | None] = dict.fromkeys(scheduler_names)
        try:
            async for use in name_uses(self._client, scheduler_names):
                users[use.scheduler_name] = users[use.scheduler_name] or use.workload
                if all(users.values()):
                    break
        except ApiError as failure:
            return dict.fromkeys(scheduler_names, f"workloads that the operator cannot list ({failure})")
        return users
