"""The flags and gates that count, of those that an old scheduler was given."""

from collections.abc import Mapping
from typing import Any

from schedop.files.setup.command_line import FlagValue, Word, flags_in, gates_in
from schedop.migrate.report import MigrationReport
from schedop.schedulers.table import Flag


def parse(words: list[Word], known: Mapping[str, Flag], report: MigrationReport) -> dict[str, FlagValue]:
    flags, overridden = flags_in(words, known)
    for flag_value in overridden:
        report.dropped(flag_value.origin, "a later one overrides it")
    return flags


def feature_gates(given: FlagValue | None, known: Mapping[str, Any], report: MigrationReport) -> dict[str, bool]:
    if given is None:
        return {}
    gates = {}
    for name, value in gates_in(given.value):
        is_on = given._replace(value=value).typed("bool")
        gate = known.get(name)
        if gate is None and is_on:
            report.dropped(given.origin, f"{name} is no longer a gate; if it graduated, its feature is always on")
        elif gate is None or (gate.get("locked") and is_on != gate["default"]):
            report.lost(given.origin, f"{name} can no longer be set to {value}")
        elif name == "CoordinatedLeaderElection" and is_on:
            report.lost(given.origin, f"{name} would make this scheduler a candidate for the cluster's own Lease")
        else:
            gates[name] = is_on
    return gates
