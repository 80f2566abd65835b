"""Feature gates."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, error, table_error
from schedop.problems.text import show
from schedop.schedulers.table import Gate, removed_gates, table

GATES = SPEC / "featureGates"
_GROUPS = {"ALPHA": "AllAlpha", "BETA": "AllBeta"}


class Gates(NamedTuple):
    enabled: frozenset[str]
    args: list[str]
    problems: list[Problem]


@cache
def _always_on(minor: int) -> frozenset[str]:
    """Return the features whose gates were removed because the features can no longer be switched off."""
    return frozenset(name for name, gate in removed_gates(minor).items() if gate["default"] and gate.get("locked"))


@cache
def _on_by_default(minor: int) -> frozenset[str]:
    return _always_on(minor) | {name for name, gate in table(minor).gates.items() if gate["default"]}


def resolve_gates(chosen: Mapping[str, bool], minor: int, *, lenient: bool = False) -> Gates:
    if not chosen:
        return Gates(_on_by_default(minor), [], [])
    known = table(minor).gates
    enabled = _always_on(minor).union(
        name
        for name, gate in known.items()
        if chosen.get(name, chosen.get(_GROUPS.get(gate["stage"], name), gate["default"]))
    )
    has_group = not chosen.keys().isdisjoint(_GROUPS.values())
    changed = [
        f"{name}={str(on).lower()}"
        for name, on in sorted(chosen.items())
        if _must_be_passed(known.get(name), on, is_release_unknown=lenient, has_group=has_group)
    ]
    args = [f"--feature-gates={','.join(changed)}"] if changed else []
    return Gates(enabled, args, list(_problems(chosen, enabled, minor)))


def _must_be_passed(gate: Gate | None, on: bool, *, is_release_unknown: bool, has_group: bool) -> bool:
    """Return whether a gate belongs on the command line. Writing a gate's default must not roll the scheduler."""
    if gate is None or on != gate["default"]:
        return True
    if is_release_unknown:
        # That release may have another default for an alpha or beta gate, and may have removed any other gate.
        return gate["stage"] in _GROUPS and not gate.get("locked")
    return has_group  # AllAlpha or AllBeta would override the default.


def _problems(chosen: Mapping[str, bool], enabled: frozenset[str], minor: int) -> Iterator[Problem]:
    known = table(minor).gates
    for name, on in chosen.items():
        gate = known.get(name)
        if not (name.isascii() and name.isalnum()):
            yield error(
                Code.INVALID_VALUE, GATES / name, f"{show(name)} is not a valid name for a gate; use letters and digits"
            )
        elif name in removed_gates(minor):
            yield error(
                Code.UNKNOWN_FEATURE_GATE, GATES / name, f"Kubernetes 1.{minor} no longer has this gate; remove it"
            )
        elif gate is None:
            text = f"Kubernetes 1.{minor} has no such gate"
            yield error(Code.UNKNOWN_FEATURE_GATE, GATES / name, text, (name, known))._replace(rests_on_table=True)
        elif gate.get("locked") and on != gate["default"]:
            yield error(Code.LOCKED_FEATURE_GATE, GATES / name, f"is locked to {show(not on)} in 1.{minor}; remove it")
    for name in sorted(enabled & known.keys()):
        for need in known[name].get("needs", ()):
            if need not in enabled:
                cause = next((gate for gate in (need, name, *_GROUPS.values()) if gate in chosen), name)
                text = f"{name} is on and needs {need}, which is off; change one"
                yield table_error(Code.CONFLICT, GATES / cause, text)
