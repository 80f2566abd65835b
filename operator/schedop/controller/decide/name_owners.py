"""Who holds, and who wants, each scheduler name and Lease."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller.decide.decision import Blocker, Decision
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.rollback import Fault
from schedop.problems.text import show
from schedop.resources.revision import lease_of
from schedop.schedulers.base import LEASE_NAME, SCHEDULER_NAME, UniqueName
from schedop.state.history import RevisionRecord
from schedop.state.views import ControllerRevision, Deployment, Pod, Profile

# Helm and Argo CD rename a profile by creating the new profile and then deleting the old. So a conflict is not reported
# as stalled for this long.
_RENAME_SECONDS = 5
# A stored revision holds its names too, because its Deployment can come back at any time.
Holder = ControllerRevision | Deployment | Pod


class _NameUser(NamedTuple):
    profile: str
    unique_names: tuple[UniqueName, ...]
    # For a profile that waits for the name: its position. The oldest is first.
    place: tuple[float, str] = (0, "")
    is_waiting: bool = False
    # For a profile that waits: its spec is valid, so it will take the name over.
    is_successor: bool = False
    # For a holder: the operator will never remove it.
    is_orphan: bool = False


class _Index:
    def __init__(self) -> None:
        self._users: dict[str, _NameUser] = {}
        self._by_subject: dict[tuple[str, str], dict[str, _NameUser]] = defaultdict(dict)

    def set(self, key: str, new: _NameUser | None) -> list[UniqueName]:
        """Store or remove a user of names, and return the names that changed hands."""
        old = self._users.get(key)
        if old == new:
            return []
        if old:
            del self._users[key]
            for subject in {unique.subject for unique in old.unique_names}:
                del self._by_subject[subject][key]
                if not self._by_subject[subject]:
                    del self._by_subject[subject]
        if new:
            self._users[key] = new
            for unique in new.unique_names:
                self._by_subject[unique.subject][key] = new
        return [unique for user in (old, new) if user for unique in user.unique_names]

    def on(self, unique: UniqueName) -> list[_NameUser]:
        users = self._by_subject.get(unique.subject, {}).values()
        # Two profiles can use one name only in different partitions.
        if unique.partition is None:
            return list(users)
        return [user for user in users if any(map(unique.clashes_with, user.unique_names))]


class NameOwners:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._held, self._wanted, self._wake = _Index(), _Index(), wake
        # The UIDs of each name's profiles that are not being deleted.
        self._live: dict[str, set[str]] = {}
        # The deleted profiles whose schedulers run on, because a name is in use.
        self.outlasting: set[str] = set()

    def note_profile(self, old: Profile | None, new: Profile | None) -> None:
        if profile := new or old:
            name, uid = profile.meta.name, profile.meta.uid
            others = self._live.pop(name, set()) - {uid}
            if live := others | {uid} if new and not new.meta.is_deleting else others:
                self._live[name] = live
            self._set(self._wanted, uid, name, _waiting_user(new) if new else None)

    def note_holder(self, old: Holder | None, new: Holder | None) -> None:
        if holder := new or old:
            self._set(self._held, holder.meta.uid, holder.group, _holding_user(new) if new else None)

    @contextmanager
    def reserved(self, profile: str, unique_names: tuple[UniqueName, ...]) -> Iterator[None]:
        """Hold the names from the moment they were found free until a stored revision holds them."""
        self._set(self._held, profile, profile, _NameUser(profile, unique_names))
        try:
            yield
        finally:
            self._set(self._held, profile, profile, None)

    def without_successor(self, profile: str, scheduler_names: Iterable[str]) -> set[str]:
        """Return the names that no other profile waits to take over. Holding such a name would block that profile."""
        return {
            name
            for name in scheduler_names
            if not any(
                other.is_successor and other.profile != profile
                for other in self._wanted.on(UniqueName(SCHEDULER_NAME, name))
            )
        }

    def holders_of_lease(self, lease: str) -> set[str]:
        return {holder.profile for holder in self._held.on(UniqueName(LEASE_NAME, lease))}

    def conflict(self, profile: Profile, unique_names: tuple[UniqueName, ...], now: float) -> Blocker | None:
        name = profile.meta.name
        if held := self._held_by_another(name, unique_names):
            is_new = now - profile.meta.created < _RENAME_SECONDS
            return held._replace(reason=Reason.RETRYING) if is_new else held
        for unique in unique_names:
            if any(holder.profile == name for holder in self._held.on(unique)):
                continue
            for other in self._wanted.on(unique):
                is_ahead = other.is_waiting and other.place < _place(profile)
                if is_ahead and not self._held_by_another(other.profile, other.unique_names):
                    text = f"the {unique.kind} {show(unique.name)} goes to the older SchedulerProfile {other.profile}"
                    return Blocker(Reason.SCHEDULER_NAME_CONFLICT, text)
        return None

    def _held_by_another(self, name: str, unique_names: tuple[UniqueName, ...]) -> Blocker | None:
        lease = lease_of(unique_names)
        for unique in unique_names:
            holders = self._held.on(unique)
            # The Pods of a deleted profile of the same name are no danger as long as they share our Lease.
            others = sorted(
                holder.profile for holder in holders if holder.profile != name or lease_of(holder.unique_names) != lease
            )
            if others and len(others) == len(holders):
                return self._blocker(unique, others[0], is_orphan=any(holder.is_orphan for holder in holders))
        return None

    def _blocker(self, unique: UniqueName, holder: str, *, is_orphan: bool) -> Blocker:
        held = f"the {unique.kind} {show(unique.name)} is held by"
        if holder in self.outlasting:
            text = f"{held} the scheduler of the deleted SchedulerProfile {holder}, whose other names are in use"
            return Blocker(Reason.SCHEDULER_NAME_CONFLICT, f"{text}; see `schedop status {holder}`")
        return Blocker(
            Reason.SCHEDULER_NAME_CONFLICT if is_orphan or holder in self._live else Reason.RETRYING,
            f"{held} SchedulerProfile {holder}; "
            "this profile takes over once the other profile has released the name and its Pods are gone",
        )

    def _set(self, index: _Index, key: str, name: str, user: _NameUser | None) -> None:
        for unique in index.set(key, user):
            concerned = {applicant.profile for applicant in self._wanted.on(unique) if applicant.is_waiting}
            if user and user.is_successor:
                concerned |= {holder.profile for holder in self._held.on(unique)}
            for profile in concerned - {name}:
                self._wake(profile)


def _place(profile: Profile) -> tuple[float, str]:
    return profile.meta.created, profile.meta.name


def _waiting_user(profile: Profile) -> _NameUser | None:
    if profile.meta.is_deleting or profile.is_suspended:
        return None
    is_held_up = profile.earlier.blocker in (Reason.SCHEDULER_NAME_CONFLICT, Reason.RETRYING)
    is_waiting, is_successor = is_held_up or not profile.is_observed, is_held_up and profile.is_observed
    return _NameUser(profile.meta.name, profile.unique_names, _place(profile), is_waiting, is_successor)


def _holding_user(holder: Holder) -> _NameUser | None:
    if isinstance(holder, Pod) and holder.has_ended:
        return None
    is_orphan = not (holder.meta.owner or holder.is_marked or holder.meta.is_deleting)
    return _NameUser(holder.group, holder.unique_names, is_orphan=is_orphan)


class Resolution(NamedTuple):
    """What a reconcile may store, once the names of the other profiles are taken into account."""

    wanted: RevisionRecord | None
    blocker: Blocker | None
    fault: Fault | None
    # The scheduler names and Leases to reserve until a stored revision holds them.
    unique_names: tuple[UniqueName, ...]


def resolve_names(owners: NameOwners, seen: Observed, decision: Decision, fault: Fault | None) -> Resolution:
    """Drop the edit, or the rollback, if it needs a scheduler name or a Lease that another profile has."""
    wanted, blocker, needed = decision.wanted, decision.blocker, list[UniqueName]()
    if wanted:
        blocker = owners.conflict(seen.profile, wanted.info.unique_names, seen.now)
        if blocker:
            wanted = None
        else:
            needed += wanted.info.unique_names
    fallback = seen.history.fallback
    if fault and fallback:
        if owners.conflict(seen.profile, fallback.info.unique_names, seen.now):
            fault = None
        else:
            needed += fallback.info.unique_names
    return Resolution(wanted, blocker, fault, tuple(needed))
