"""Reads back who serves now. `schedop adopt` reports nothing else, since anyone may have acted meanwhile."""

from typing import NamedTuple, Self

from schedop.adopt.source import SourceDeployment
from schedop.api import names
from schedop.gojson.values import dig
from schedop.kubeclient.client import Client
from schedop.kubeclient.meta import condition
from schedop.state import kinds


class AdoptionState(NamedTuple):
    deployment: str
    # None if the Deployment is gone.
    replicas: int | None
    ready_replicas: int
    profile: str
    has_profile: bool
    is_profile_available: bool

    @classmethod
    async def read(cls, client: Client, old: SourceDeployment, profile_name: str) -> Self:
        deployment, profile = await client.find(old.path), await client.find(kinds.PROFILE.path(profile_name))
        is_deleting = dig(profile, "metadata", "deletionTimestamp") is not None
        return cls(
            deployment=str(old),
            replicas=dig(deployment, "spec", "replicas"),
            ready_replicas=dig(deployment, "status", "readyReplicas") or 0,
            profile=f"{names.KIND} {profile_name}",
            has_profile=profile is not None,
            is_profile_available=condition(profile or {}, "Available").get("status") == "True" and not is_deleting,
        )

    @property
    def is_adopted(self) -> bool:
        return self.is_profile_available and not self.replicas

    @property
    def is_as_before(self) -> bool:
        return bool(self.replicas and self.ready_replicas) and not self.has_profile

    def __str__(self) -> str:
        old = "is gone" if self.replicas is None else f"has {self.ready_replicas} of {self.replicas} replicas ready"
        new = "is available" if self.is_profile_available else "is not available"
        return f"{self.deployment} {old}, and the {self.profile} {new if self.has_profile else 'does not exist'}"
