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
    """Return the fields in which two specs differ, with credentials hidden. `replicas` is not part of a revision."""
    found = [field for field in _differing(old.spec, new.spec, SPEC) if field != SPEC / "workload" / "replicas"]
    before, after = ({"spec": masked(revision.spec)} for revision in (old, new))
    return [Edit(field, dig(before, *field), dig(after, *field)) for field in found]


def summary(old: Revision | None, new: Revision) -> str:
    if old is None:
        return "created"
    found = edits(old, new)
    if not found:
        return f"the cluster: {old.release} -> {new.release}" if old.release != new.release else "the defaults"
    return _first_and_count(found)


def route_summary(old: Any, new: Any) -> str:
    """Describe a change of `spec.route`. None stands for no route."""
    at = SPEC / "route"
    fields = [at] if old is None or new is None else list(_differing(old, new, at))
    before, after = ({"spec": {"route": route}} for route in (old, new))
    return _first_and_count([Edit(field, dig(before, *field), dig(after, *field)) for field in fields])


def _first_and_count(found: list[Edit]) -> str:
    return clipped(safe(str(found[0])), _LONGEST_LINE) + (f", and {len(found) - 1} more" if found[1:] else "")


def _differing(old: Any, new: Any, at: FieldPath) -> Iterator[FieldPath]:
    """Yield the paths at which two values differ."""
    if old == new:
        return
    if old is None or new is None:
        yield _deepest_single_field(new if old is None else old, at)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differing(old.get(key), new.get(key), at / key)
    elif isinstance(old, list) and isinstance(new, list):
        for index, (before, after) in enumerate(zip_longest(old, new)):
            yield from _differing(before, after, at / index)
    else:
        yield at


def _deepest_single_field(value: Any, at: FieldPath) -> FieldPath:
    """Follow a value that was added or removed down, for as long as it has only one part."""
    while isinstance(value, dict | list) and len(parts := _parts(value)) == 1 and value[parts[0]] is not None:
        value, at = value[parts[0]], at / parts[0]
    return at


def _parts(value: dict[str, Any] | list[Any]) -> list[Any]:
    """List a value's keys or indexes. The name of a pluginConfig entry does not count as a part."""
    if isinstance(value, list):
        return list(range(len(value)))
    return ["args"] if value.keys() == {"name", "args"} else list(value)
