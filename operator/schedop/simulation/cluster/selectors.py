"""Label selectors, as kubectl takes them."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from schedop.gojson.gotypes import is_label_key
from schedop.problems.errors import InputError
from schedop.problems.text import show

_PARTS = re.compile(r"(?:[^,(]|\([^)]*+\)?)++")
_REQUIREMENT = re.compile(r"(!?)\s*+([^\s!=()]++)\s*+(?:(==?|!=)\s*+([^\s()=!]*+)|(in|notin)\s*+\(([^()]*+)\))?")


class _Requirement(NamedTuple):
    key: str
    # None for any.
    values: frozenset[str] | None
    is_negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        return (self.key in labels and (self.values is None or labels[self.key] in self.values)) != self.is_negated


class Selector(NamedTuple):
    text: str
    requirements: list[_Requirement]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text, [_requirement(part.strip()) for part in _PARTS.findall(text) or [text]])

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.holds(labels) for each in self.requirements)


def _requirement(text: str) -> _Requirement:
    found = _REQUIREMENT.fullmatch(text)
    if found is None or not is_label_key(found[2]) or (found[1] and (found[3] or found[5])):
        raise InputError(f"{show(text)} is no label selector; write it like key=value, key!=value or key in (a,b)")
    absent, key, comparison, value, membership, listed = found.groups()
    values = [value] if comparison else [each.strip() for each in listed.split(",")] if membership else None
    return _Requirement(
        key, None if values is None else frozenset(values), bool(absent) or comparison == "!=" or membership == "notin"
    )
