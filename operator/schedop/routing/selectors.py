"""Label selectors, as kubectl and as an object write them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from schedop.api.route import LabelSelector
from schedop.gojson.gotypes import is_label_key, label_key, label_value
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath, Problem, error, one_of
from schedop.problems.text import show

Labels = Mapping[str, str]
_PARTS = re.compile(r"(?:[^,(]|\([^)]*+\)?)++")
_REQUIREMENT = re.compile(r"(!?)\s*+([^\s!=()]++)\s*+(?:(==?|!=)\s*+([^\s()=!]*+)|(in|notin)\s*+\(([^()]*+)\))?")
_WITH_VALUES, _WITHOUT_VALUES = ("In", "NotIn"), ("Exists", "DoesNotExist")


class _Requirement(NamedTuple):
    key: str
    # None stands for any value.
    values: frozenset[str] | None
    is_negated: bool

    def holds(self, labels: Labels) -> bool:
        return (self.key in labels and (self.values is None or labels[self.key] in self.values)) != self.is_negated

    def implies(self, other: "_Requirement") -> bool:
        if (self.key, self.is_negated) != (other.key, other.is_negated):
            return False
        fewer, more = (other.values, self.values) if self.is_negated else (self.values, other.values)
        return more is None or (fewer is not None and fewer <= more)


class Selector(NamedTuple):
    requirements: tuple[_Requirement, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(tuple(_requirement(part.strip()) for part in _PARTS.findall(text) or [text]))

    @classmethod
    def of(cls, written: LabelSelector) -> Self:
        requirements = [_Requirement(key, frozenset([value]), False) for key, value in written.match_labels.items()]
        for expression in written.match_expressions:
            values = frozenset(expression.values) if expression.operator in _WITH_VALUES else None
            requirements.append(_Requirement(expression.key, values, expression.operator in ("NotIn", "DoesNotExist")))
        return cls(tuple(requirements))

    def matches(self, labels: Labels) -> bool:
        return all(requirement.holds(labels) for requirement in self.requirements)

    def needed_labels(self) -> list[tuple[str, str]]:
        """Return labels of which every matching object has at least one. The list is empty if there are none."""
        first = next(
            (requirement for requirement in self.requirements if requirement.values and not requirement.is_negated),
            None,
        )
        return [(first.key, value) for value in first.values or ()] if first else []

    def is_within(self, other: "Selector") -> bool:
        """Return whether the other selector is sure to match all the labels that this selector matches."""
        return all(any(own.implies(needed) for own in self.requirements) for needed in other.requirements)

    def meets(self, other: "Selector") -> bool:
        """Return whether any set of labels would match both selectors."""
        by_key: dict[str, list[_Requirement]] = {}
        for requirement in (*self.requirements, *other.requirements):
            by_key.setdefault(requirement.key, []).append(requirement)
        return all(map(_can_all_hold, by_key.values()))


def _can_all_hold(requirements: list[_Requirement]) -> bool:
    wanted = [requirement.values for requirement in requirements if not requirement.is_negated]
    refused = [requirement.values for requirement in requirements if requirement.is_negated]
    if wanted and None in refused:
        return False
    choices = [values for values in wanted if values is not None]
    return not choices or bool(frozenset.intersection(*choices).difference(*filter(None, refused)))


def _requirement(text: str) -> _Requirement:
    found = _REQUIREMENT.fullmatch(text)
    if found is None or not is_label_key(found[2]) or (found[1] and (found[3] or found[5])):
        raise InputError(f"{show(text)} is not a label selector; write it like key=value, key!=value or key in (a,b)")
    absent, key, comparison, value, membership, listed = found.groups()
    values = [value] if comparison else [value.strip() for value in listed.split(",")] if membership else None
    return _Requirement(
        key, None if values is None else frozenset(values), bool(absent) or comparison == "!=" or membership == "notin"
    )


def selector_problems(selector: LabelSelector, at: FieldPath) -> Iterator[Problem]:
    for key, value in selector.match_labels.items():
        yield from (*label_key(at / "matchLabels" / key, key), *label_value(at / "matchLabels" / key, value))
    for index, expression in enumerate(selector.match_expressions):
        here = at / "matchExpressions" / index
        yield from label_key(here / "key", expression.key)
        yield from one_of(here / "operator", expression.operator, _WITH_VALUES + _WITHOUT_VALUES)
        if expression.operator in _WITH_VALUES and not expression.values:
            yield error(Code.REQUIRED, here / "values", f"{expression.operator} needs at least one value")
        if expression.operator in _WITHOUT_VALUES and expression.values:
            yield error(Code.CONFLICT, here / "values", f"{expression.operator} takes no values")
        for number, value in enumerate(expression.values):
            yield from label_value(here / "values" / number, value)
