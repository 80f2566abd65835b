"""The latest known state of one kind's objects, from watches, lists and the answers to our own writes."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

from schedop.gojson.values import Object
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import Meta, version_of

# How long a deletion is remembered, so that an event still on its way cannot undo it.
_TOMBSTONE_SECONDS = 30


class View(Protocol):
    @property
    def meta(self) -> Meta: ...

    @property
    def group(self) -> str:
        """Return the key under which the view is looked up."""


V = TypeVar("V", bound=View)


class _Tombstone(NamedTuple):
    version: int
    expires: float


class Store(Generic[V]):
    """Holds views by UID: a deleted object's last event can arrive after a new object has taken its name."""

    def __init__(self, kind: Kind, parse: Callable[[Object, V | None], V]) -> None:
        """Create the store. `parse` also gets the object's earlier view, if there is one."""
        self.kind, self._parse = kind, parse
        # Each is called with the view before and after a change. None stands for no object.
        self.listeners: list[Callable[[V | None, V | None], None]] = []
        self._views: dict[str, V] = {}
        self._groups: dict[str, dict[str, V]] = {}
        self._tombstones: OrderedDict[str, _Tombstone] = OrderedDict()

    def of(self, group: str) -> list[V]:
        """Return a group's views, the least recently changed first.

        Of several with one name, only the newest is returned.
        """
        raw = sorted(self._groups.get(group, {}).values(), key=lambda view: view.meta.version)
        return list({view.meta.name: view for view in raw}.values())

    def named(self, name: str) -> V | None:
        """Return the view of that name, for a kind whose objects are grouped by their own name."""
        return next(iter(self.of(name)), None)

    def get(self, uid: str) -> V | None:
        return self._views.get(uid)

    def holds(self, raw: Object) -> bool:
        return raw["metadata"]["uid"] in self._views

    def all(self) -> list[V]:
        return list(self._views.values())

    def apply(self, event_type: str | None, raw: Object) -> None:
        if event_type == "DELETED":
            self.drop(raw["metadata"]["uid"], version_of(raw))
        else:
            self.put(raw)

    def put(self, raw: Object, *, is_live: bool = False) -> None:
        """Store an object, unless a newer version or its deletion is known.

        `is_live` marks a direct read, which may show that a "deleted" object has only left the watch's selector.
        """
        uid, version = raw["metadata"]["uid"], version_of(raw)
        old, tombstone = self._views.get(uid), self._tombstones.get(uid)
        if old and old.meta.version >= version:
            return
        if tombstone and (tombstone.version > version or (tombstone.version == version and not is_live)):
            return
        new = self._parse(raw, old)
        if old:
            self._unlink(old)
        self._views[uid] = self._groups.setdefault(new.group, {})[uid] = new
        self._tell(old, new)

    def drop(self, uid: str, version: int) -> None:
        old = self._views.get(uid)
        if old and old.meta.version > version:
            return
        self._add_tombstone(uid, version)
        if old:
            self._unlink(old)
            self._tell(old, None)

    def keep_only(self, uids: set[str], listed_at: int) -> None:
        """Drop the objects that a new list lacks.

        A restarted watch does not report deletions that it missed.
        """
        for uid, view in list(self._views.items()):
            if uid not in uids and view.meta.version <= listed_at:
                self.drop(uid, listed_at)

    def _add_tombstone(self, uid: str, version: int) -> None:
        now, earlier = time.monotonic(), self._tombstones.pop(uid, None)
        self._tombstones[uid] = _Tombstone(max(version, earlier.version if earlier else 0), now + _TOMBSTONE_SECONDS)
        while next(iter(self._tombstones.values())).expires < now:
            self._tombstones.popitem(last=False)

    def _unlink(self, old: V) -> None:
        del self._views[old.meta.uid], self._groups[old.group][old.meta.uid]
        if not self._groups[old.group]:
            del self._groups[old.group]

    def _tell(self, old: V | None, new: V | None) -> None:
        for listener in self.listeners:
            listener(old, new)
