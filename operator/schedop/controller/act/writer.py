"""Carries out changes, and never on an object that is someone else's."""

import logging
from datetime import UTC, datetime

from schedop.api import names
from schedop.api.status import Reason
from schedop.controller.act import event_recorder
from schedop.controller.act.errors import BlockedError, StaleError
from schedop.controller.cache import Cache
from schedop.controller.decide.decision import Blocker
from schedop.controller.decide.events import Event, repair_event
from schedop.controller.decide.plan import Change, Verb
from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import Meta
from schedop.resources.merge import merged
from schedop.state import kinds, parsing
from schedop.state.views import Deployment, Lease, Profile, SimpleChild

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client, self._stores, self._clock = client, cache.stores, cache.clock

    async def apply(self, profile: Profile, changes: list[Change]) -> Blocker | None:
        """Carry out the changes, and return the first blocker. A refused change does not hold up the other changes."""
        blockers: dict[tuple[Kind, str | None], Blocker] = {}
        try:
            await self._confirm_alive(profile, changes)
        except ApiError as failure:
            return BlockedError.of(failure, "read the profile").blocker
        for change in changes:
            if (kinds.CONFIG_MAP, change.needs) in blockers:
                continue
            try:
                await self._apply_or_fall_back(profile, change)
            except BlockedError as failure:
                blockers[change.kind, change.name] = failure.blocker
                if failure.blocker.reason is Reason.RETRYING:
                    break
        return next(iter(blockers.values()), None)

    async def _confirm_alive(self, profile: Profile, changes: list[Change]) -> None:
        """Raise StaleError if the profile was deleted, before repairing a child.

        Whoever deletes a profile may delete its children too, and those deletions can be seen first.
        """
        # After a new edit, missing children are expected, and are not repairs. The status write will notice a deleted
        # profile.
        repairs = (
            profile.is_observed and profile.status.target and any(change.verb is Verb.CREATE for change in changes)
        )
        if repairs:
            live = await self.refresh(kinds.PROFILE, profile.meta)
            if live is None or live.is_deleting or live.uid != profile.meta.uid:
                raise StaleError

    async def _apply_or_fall_back(self, profile: Profile, change: Change) -> None:
        try:
            await self._apply(profile, change)
        except BlockedError as failure:
            if change.otherwise is None or failure.blocker.reason is not Reason.APPLY_FAILED:
                raise
            await self._apply(profile, change.otherwise)

    async def _apply(self, profile: Profile, change: Change) -> None:
        try:
            written = await self._send(profile, change)
        except ApiError as failure:
            raise await self._explained(failure, profile, change) from failure
        log.info("%sd %s %s", change.verb, change.kind.name, change.name, extra={"profile": profile.meta.name})
        if change.undoes is not None and change.undoes != self._contents(change.kind, written):
            await event_recorder.post(self._client, profile.meta, repair_event(change), self._clock())

    def _contents(self, kind: Kind, written: Object) -> str | None:
        """Return the hash of the server's copy, which shows whether a write changed more than an annotation."""
        view = self._stores[kind].get(written["metadata"]["uid"])
        return view.contents if isinstance(view, Deployment | SimpleChild) else None

    async def free(self, profile: Profile, lease: Lease) -> None:
        """Free a Lease, as a leader does when it steps down. The write fails if the holder has renewed meanwhile."""
        now = datetime.fromtimestamp(self._clock(), UTC).isoformat(timespec="microseconds")
        spec = {"holderIdentity": "", "leaseDurationSeconds": 1, "leaseTransitions": lease.transitions}
        body = {"metadata": lease.meta.for_update(), "spec": spec | {"acquireTime": now, "renewTime": now}}
        try:
            written = await self._client.request("PUT", kinds.LEASE.path(lease.meta.name), body)
        except ApiError as failure:
            if failure.code not in (404, 409):
                raise
            return
        self._stores[kinds.LEASE].put(written.body)
        text = f"freed the Lease {lease.meta.name}, whose holder in the Pod {lease.host} has ended"
        await event_recorder.post(self._client, profile.meta, Event("Normal", "LeaseFreed", text), self._clock())

    async def _send(self, profile: Profile, change: Change) -> Object:
        kind, live, store = change.kind, change.live, self._stores[change.kind]
        if live is None:
            await self.recheck_conflict(profile, kind, change.name)
            written = await self._client.request("POST", kind.path(), _body(profile.meta, change))
        elif change.verb is Verb.UPDATE:
            written = await self._client.request("PUT", kind.path(live.name), _body(profile.meta, change))
        else:
            await self._client.request("DELETE", kind.path(live.name), {"preconditions": live.preconditions})
            store.drop(live.uid, live.version)
            return {}
        store.put(written.body)
        return written.body

    async def _explained(self, failure: ApiError, profile: Profile, change: Change) -> Exception:
        try:
            if change.live is None and failure.code == 409:
                await self.check_owner(profile, change.kind, change.name)
                return StaleError()
            if change.live and failure.code in (404, 409):
                await self.refresh(change.kind, change.live)
                return StaleError()
        except ApiError as second:
            failure = second
        return BlockedError.of(failure, f"{change.verb} {change.kind.name} {change.name}")

    async def recheck_conflict(self, profile: Profile, kind: Kind, name: str) -> None:
        """Check a known conflict by reading the object, so that a lasting conflict causes no failing writes."""
        if profile.earlier.blocker == Reason.RESOURCE_CONFLICT:
            await self.check_owner(profile, kind, name)

    async def check_owner(self, profile: Profile, kind: Kind, name: str) -> None:
        """Raise an error that says who owns the object of that name. Return normally if no such object exists."""
        found = await self._client.find(kind.path(name))
        if found is None:
            return
        live = parsing.child(found)
        if live.belongs_to(profile.meta) and not live.meta.is_deleting:
            self._stores[kind].put(found, is_live=True)
            raise StaleError
        owner = live.meta.owner
        is_namesakes = owner is not None and (owner.kind, owner.name) == (names.KIND, profile.meta.name)
        if is_namesakes or live.meta.is_deleting:
            raise BlockedError(Blocker(Reason.RETRYING, f"waiting for the old {kind.name} {name} to be deleted"))
        text = f"{kind.name} {names.SCHEDULER_NAMESPACE}/{name} exists and is not ours; remove it or rename the profile"
        raise BlockedError(Blocker(Reason.RESOURCE_CONFLICT, text))

    async def refresh(self, kind: Kind, cached: Meta) -> Meta | None:
        found = await self._client.find(kind.path(cached.name))
        live = Meta.of(found) if found else None
        if live is None or live.uid != cached.uid:
            self._stores[kind].drop(cached.uid, cached.version)
        if found:
            self._stores[kind].put(found, is_live=True)
        return live


def _body(profile: Meta, change: Change) -> Object:
    metadata = merged(change.live.for_update() if change.live else {}, change.body["metadata"])
    annotations = {**metadata.get("annotations", {}), **change.annotations}
    annotations[names.CHILD_OF_ANNOTATION] = profile.name
    metadata["annotations"] = {key: value for key, value in annotations.items() if value is not None}
    # With the profile as its owner, a child would be deleted while Pods still need the scheduler.
    metadata["ownerReferences"] = [
        reference for reference in metadata.get("ownerReferences", []) if reference["uid"] != profile.uid
    ]
    return change.body | {"metadata": metadata}
