"""A mistake or a doubt about one field of the user's own resource."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from schedop.problems.codes import Code
from schedop.problems.text import clipped, masked, safe, show

_PLAIN_KEY = re.compile(r"[A-Za-z0-9_-]+")


class FieldPath(tuple[str | int, ...]):
    __slots__ = ()

    def __truediv__(self, step: str | int) -> "FieldPath":
        return FieldPath((*self, step))

    def is_within(self, other: "FieldPath") -> bool:
        return self[: len(other)] == other

    def __str__(self) -> str:
        return "".join(_spelled(step) for step in self).removeprefix(".")


def _spelled(step: str | int) -> str:
    if isinstance(step, str) and _PLAIN_KEY.fullmatch(step):
        return f".{clipped(step, 100)}"
    return f"[{json.dumps(step if isinstance(step, int) else clipped(masked(step), 100))}]"


ROOT = FieldPath()
SPEC = ROOT / "spec"


class Problem(NamedTuple):
    severity: Literal["Error", "Warning"]
    code: Code
    field: FieldPath
    text: str
    # The misspelt name and the valid names. Finding the nearest name is slow, so that waits until the message is read.
    near: tuple[str, Collection[str]] | None = None
    # The problem follows from the tables of the known releases, so it may not exist in a newer release.
    rests_on_table: bool = False

    @property
    def is_error(self) -> bool:
        return self.severity == "Error"

    @property
    def message(self) -> str:
        likely = nearest(*self.near) if self.near else None
        return safe(f"{self.text}; did you mean {likely}?" if likely else self.text)

    def as_json(self) -> dict[str, str]:
        return {"severity": self.severity, "code": str(self.code), "field": str(self.field), "message": self.message}


def error(code: Code, field: FieldPath, text: str, near: tuple[str, Collection[str]] | None = None) -> Problem:
    return Problem("Error", code, field, text, near)


def warning(code: Code, field: FieldPath, text: str, near: tuple[str, Collection[str]] | None = None) -> Problem:
    return Problem("Warning", code, field, text, near)


def table_error(code: Code, field: FieldPath, text: str) -> Problem:
    return Problem("Error", code, field, text, rests_on_table=True)


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.is_error for problem in problems)


def nearest(word: str, choices: Collection[str]) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def in_range(at: FieldPath, value: float | None, low: int, high: int | None = None) -> Iterator[Problem]:
    if value is not None and (value < low or (high is not None and value > high)):
        allowed = f"{low} or more" if high is None else f"{low} to {high}"
        yield error(Code.OUT_OF_RANGE, at, f"is {show(value)}; use {allowed}")


def one_of(at: FieldPath, value: str, choices: Collection[str]) -> Iterator[Problem]:
    if not value and value not in choices:
        yield error(Code.REQUIRED, at, f"is missing; use one of {', '.join(choices)}")
    elif value not in choices:
        yield error(Code.INVALID_VALUE, at, f"is {show(value)}; use one of {', '.join(choices)}", (value, choices))


def repeats(entries: Iterable[tuple[FieldPath, str]]) -> Iterator[Problem]:
    first: dict[str, FieldPath] = {}
    for at, name in entries:
        if first.setdefault(name, at) != at:
            yield error(Code.DUPLICATE, at, f"{show(name)} is already at {first[name]}")


def tidied(problems: Iterable[Problem]) -> list[Problem]:
    """Sort errors first, drop duplicates, and drop further problems of a value that has the wrong type."""
    found = list({(found.severity, found.code, found.field, found.text): found for found in problems}.values())
    mistyped = {problem.field for problem in found if problem.code is Code.WRONG_TYPE and problem.is_error}

    def is_echo(problem: Problem) -> bool:
        path = problem.field
        return problem.code is not Code.WRONG_TYPE and any(path[:n] in mistyped for n in range(len(path) + 1))

    kept = [problem for problem in found if not is_echo(problem)] if mistyped else found
    return sorted(kept, key=lambda problem: not problem.is_error)
