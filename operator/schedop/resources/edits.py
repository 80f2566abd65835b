"""Which fields differ between two revisions' specs, in few words."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from schedop.gojson.values import dig
from schedop.problems.problem import SPEC, FieldPath
from schedop.problems.text import clipped, masked, safe, show
from schedop.resources.revision import Revision

_LONGEST_LINE = 300


class Edit(NamedTuple):
    field: FieldPath
    old: Any
    new: Any

    def __str__(self) -> str:
        if self.new is None:
            return f"{self.field} removed"
        if self.old is None:
            return f"{self.field} added" if isinstance(self.new, dict | list) else f"{self.field}: {show(self.new)}"
        return f"{self.field}: {show(self.old)} -> {show(self.new)}"


def edits(old: Revision, new: Revision) -> list[Edit]:
    """Without credentials, and without the replicas, which are no part of a revision."""
    found = [field for field in _differing(old.spec, new.spec, SPEC) if field != SPEC / "workload" / "replicas"]
    before, after = ({"spec": masked(each.spec)} for each in (old, new))
    return [Edit(field, dig(before, *field), dig(after, *field)) for field in found]


def summary(old: Revision | None, new: Revision) -> str:
    if old is None:
        return "created"
    found = edits(old, new)
    if not found:
        return f"the cluster: {old.release} -> {new.release}" if old.release != new.release else "the defaults"
    return clipped(safe(str(found[0])), _LONGEST_LINE) + (f", and {len(found) - 1} more" if found[1:] else "")


def _differing(old: Any, new: Any, at: FieldPath) -> Iterator[FieldPath]:
    """What was added or removed is followed down for as long as it has only one part."""
    if old == new:
        return
    if isinstance(old or new, dict) and (type(old) is type(new) or _is_single(old, new)):
        keys = _parts(old or new) if None in (old, new) else sorted(old.keys() | new.keys())
        old, new = old or {}, new or {}
        for key in keys:
            yield from _differing(old.get(key), new.get(key), at / key)
    elif isinstance(old or new, list) and (type(old) is type(new) or _is_single(old, new)):
        for index, pair in enumerate(zip_longest(old or (), new or ())):
            yield from _differing(*pair, at / index)
    else:
        yield at


def _is_single(old: Any, new: Any) -> bool:
    return None in (old, new) and len(_parts(old or new)) == 1


def _parts(value: Any) -> list[Any]:
    """An entry of pluginConfig is about its args."""
    return ["args"] if isinstance(value, dict) and value.keys() == {"name", "args"} else list(value)
