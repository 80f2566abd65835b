"""The steps that change the cluster. After any of them, the Deployment's annotation is enough to go on or go back."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from schedop.adopt.source import AdoptionRecord, SourceDeployment
from schedop.api import names
from schedop.gojson.values import Object, dig
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.meta import condition
from schedop.kubeclient.retries import with_retries
from schedop.pods.pending import why_pending
from schedop.resources.revision import lease_of, unique_names_in
from schedop.schedulers.base import served_names
from schedop.state import kinds, parsing

# An operator that does not answer within this time is taken to be down.
_SUSPEND_SECONDS = 15
_POLL_SECONDS = 0.25
_DELETE_IN_ORDER = {"propagationPolicy": "Foreground"}


class TakeoverError(Exception):
    pass


class Takeover:
    def __init__(
        self,
        client: Client,
        old: SourceDeployment,
        progress: AdoptionRecord,
        patience: float,
        tell: Callable[[str], None],
    ) -> None:
        self._client, self._old, self._progress, self._patience, self._tell = client, old, progress, patience, tell
        self._path = kinds.PROFILE.path(progress.profile)
        self._is_interrupted = False
        # The Pods that the old scheduler left waiting. A tenant's stuck Pod says nothing about the new scheduler.
        self._stuck_before: set[str] = set()

    def interrupt(self) -> None:
        """Make the next wait fail.

        Nothing is cancelled, because a cancelled write could still land after the adoption is undone.
        """
        self._is_interrupted = True

    async def begin(self, profile: Object, scheduler_names: list[str]) -> None:
        self._stuck_before = await with_retries(partial(self._waiting_for, scheduler_names))
        self._tell(f"Scaling {self._old} to zero; new Pods wait from here on")
        as_planned = {"op": "test", "path": "/spec", "value": self._old.found["spec"]}
        await self._patch(0, {names.ADOPTING_ANNOTATION: self._progress.model_dump_json()}, as_planned)
        await self._until(self._old_is_gone, f"the Pods of {self._old} to go")
        self._tell(f"Creating the {names.KIND} {self._progress.profile}")
        metadata = profile["metadata"] | {"annotations": {names.ADOPTED_FROM_ANNOTATION: self._old.uid}}
        await self._client.request("POST", kinds.PROFILE.path(), profile | {"metadata": metadata})

    async def finish(self) -> None:
        await self._until(self._leads, "the profile's scheduler to lead")
        waiting = await with_retries(self._unanswered)
        if waiting:
            await self._until(partial(self._answers_one_of, waiting), "the new scheduler to answer the waiting Pods")
        await self._patch(0, {names.ADOPTING_ANNOTATION: None, names.ADOPTED_BY_ANNOTATION: self._progress.profile})

    async def undo(self) -> None:
        """Delete the profile and scale the old Deployment back up. A further signal interrupts this too."""
        self._is_interrupted = False
        found = await with_retries(partial(self._client.find, self._old.path))
        old = SourceDeployment(found) if found else None
        if old is None or not (old.progress or old.replicas):
            return  # The adoption has already finished, or no earlier state was recorded.
        # Whoever has replaced the Deployment may have removed our record. Two schedulers must not serve one name.
        if profile := await with_retries(self.profile):
            self._tell(f"Removing the {names.KIND} {self._progress.profile}")
            await with_retries(self._suspend)
            options = _DELETE_IN_ORDER | {"preconditions": {"uid": profile["metadata"]["uid"]}}
            await self._client.request("DELETE", self._path, options)
        await self._until(self._new_is_gone, "the profile's Pods to go")
        if old.progress:
            self._tell(f"Scaling {self._old} back to {self._progress.replicas}")
            await self._patch(self._progress.replicas, {names.ADOPTING_ANNOTATION: None})
        await self._until(self._old_is_ready, f"a Pod of {self._old} to be ready")

    async def _suspend(self) -> None:
        """Suspend the profile, and wait until the operator has seen that, so that it starts no scheduler afterwards."""
        await self._client.request("PATCH", self._path, [{"op": "add", "path": "/spec/suspend", "value": True}])
        deadline = loop_time() + _SUSPEND_SECONDS
        while (found := await self.profile()) and loop_time() < deadline:
            if dig(found, "status", "observedGeneration") == found["metadata"]["generation"]:
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def profile(self) -> Object | None:
        """Return the profile if this adoption created it, and otherwise None."""
        found = await self._client.find(self._path)
        return found if self._is_ours(found) else None

    def _is_ours(self, profile: Object | None) -> bool:
        return bool(dig(profile, "metadata", "annotations", names.ADOPTED_FROM_ANNOTATION) == self._old.uid)

    async def _read_old(self) -> SourceDeployment:
        old = await SourceDeployment.read(self._client, self._old.namespace, self._old.name)
        if old.uid != self._old.uid:
            raise TakeoverError(f"someone has replaced {self._old}")
        return old

    async def _patch(self, replicas: int, annotations: dict[str, str | None], *tests: Object) -> None:
        """Set the Deployment's replicas and annotations in one write, so that a crash cannot separate the two."""

        async def write() -> None:
            old = await self._read_old()
            kept = {key: value for key, value in (old.annotations | annotations).items() if value is not None}
            # An earlier attempt may have succeeded although its answer was lost.
            if (old.replicas, old.annotations) != (replicas, kept):
                changes = {"/metadata/annotations": kept, "/spec/replicas": replicas}
                patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
                await self._client.request("PATCH", old.path, [*tests, *patch], fieldManager="schedop-adopt")

        try:
            await with_retries(write)
        except ApiError as failure:
            if tests and failure.code == 422:
                raise TakeoverError(f"someone has changed {self._old} since the plan was made") from failure
            raise

    async def _until(self, holds: Callable[[], Awaitable[bool]], what: str) -> None:
        deadline = loop_time() + self._patience
        while not self._is_interrupted:
            if await with_retries(holds):
                return
            if loop_time() > deadline:
                raise TakeoverError(f"gave up waiting for {what} after {self._patience:.0f} seconds")
            await asyncio.sleep(_POLL_SECONDS)
        raise TakeoverError("interrupted")

    async def _require_zero(self) -> SourceDeployment:
        old = await self._read_old()
        if old.replicas:
            raise TakeoverError(f"something has scaled {self._old} up again")
        return old

    async def _old_is_gone(self) -> bool:
        old = await self._require_zero()
        is_observed = dig(old.found, "status", "observedGeneration") == old.found["metadata"]["generation"]
        return is_observed and not await old.has_pods(self._client)

    async def _old_is_ready(self) -> bool:
        return bool(dig(await self._client.find(self._old.path), "status", "readyReplicas"))

    async def _new_is_gone(self) -> bool:
        """End the deleted profile's scheduler, and return whether its Pods are gone.

        The operator would keep that scheduler for as long as its name is in use. Someone else's profile of the same
        name is left alone.
        """
        if profile := await self._client.find(self._path):
            return not self._is_ours(profile)
        deployment = await self._deployment()
        if dig(deployment, "metadata", "annotations", names.CHILD_OF_ANNOTATION) == self._progress.profile:
            if not dig(deployment, "metadata", "deletionTimestamp"):
                path = kinds.DEPLOYMENT.path(names.child_name(self._progress.profile))
                await self._client.request("DELETE", path, _DELETE_IN_ORDER)
            return False
        # A ReplicaSet that has outlived its Deployment can still create a Pod.
        for kind in (kinds.REPLICA_SET, kinds.POD):
            own = kind._replace(selector=f"{names.PROFILE_LABEL}={self._progress.profile}")
            if [found async for found in self._client.items(own)]:
                return False
        return True

    async def _deployment(self) -> Object | None:
        return await self._client.find(kinds.DEPLOYMENT.path(names.child_name(self._progress.profile)))

    async def _leads(self) -> bool:
        await self._require_zero()
        profile = await self.profile()
        if profile is None or "deletionTimestamp" in profile["metadata"]:
            raise TakeoverError("the profile was deleted")
        if (stalled := condition(profile, "Stalled")).get("status") == "True":
            raise TakeoverError(f"the profile is stalled, with {stalled['reason']}: {stalled['message']}")
        if condition(profile, "Available").get("status") != "True":
            return False
        name = lease_of(unique_names_in(dig(await self._deployment(), "spec", "template")))
        lease = await self._client.find(kinds.LEASE.path(name)) if name else None
        host = parsing.lease(lease).host if lease else ""
        # An earlier attempt's Lease may still name a Pod that is gone.
        return bool(host and await self._client.find(kinds.POD.path(host)))

    async def _unanswered(self) -> set[str]:
        served = served_names(unique_names_in(dig(await self._deployment(), "spec", "template")))
        return await self._waiting_for(served) - self._stuck_before

    async def _waiting_for(self, scheduler_names: list[str]) -> set[str]:
        waiting = set()
        for name in scheduler_names:
            async for pod in self._client.items(kinds.BOUNDED_PENDING_POD.where(kinds.served_by(name))):
                if why_pending(pod).state.is_schedulers_turn:
                    waiting.add(pod["metadata"]["uid"])
        return waiting

    async def _answers_one_of(self, waiting: set[str]) -> bool:
        return await self._leads() and not waiting <= await self._unanswered()
