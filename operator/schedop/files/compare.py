"""Pairs the profiles or configs of two inputs, and says what would become of each."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.files.changes import Difference, changes
from schedop.files.check import CheckedConfig
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import Problem, warning
from schedop.problems.text import show
from schedop.resources.revision import fingerprint
from schedop.schedulers.validation import HOW_TO_ACCEPT, SERVED_NAMES, ValidatedSpec, validate_spec


class DiffOutcome(StrEnum):
    INVALID = "invalid"
    DELETED = "deleted"
    RENAMED = "renamed"
    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"


class Comparison(NamedTuple):
    name: str
    outcome: DiffOutcome
    summary: str
    rolls: bool = False
    # The errors of an invalid profile, or else the warnings that the change brings.
    problems: Sequence[Problem] = ()
    changes: Sequence[Difference] = ()
    notes: Sequence[str] = ()

    def problem_lines(self) -> Iterator[str]:
        for problem in self.problems:
            parts = filter(None, (problem.severity.lower(), str(problem.field), problem.message))
            yield f"{': '.join(parts)} [{problem.code}]"


class FailedSpec(NamedTuple):
    """A spec that the cluster has kept out."""

    spec: Object
    # Such as "has failed its proof".
    failure: str


class _Pair(NamedTuple):
    """One profile or config on both sides. A side is None where the profile is missing."""

    name: str
    old: CheckedConfig | None
    new: CheckedConfig | None
    is_renamed: bool = False


def compare(old: list[CheckedConfig], new: list[CheckedConfig], *, is_whole: bool = True) -> list[Comparison]:
    """Compare two inputs. Invalid profiles come first, then those with warnings, and unchanged ones last.

    `is_whole` is false if a file was unreadable. A profile that one side lacks may then be in that file.
    """
    served = {name for checked in new for name in checked.validated.scheduler_names}
    comparisons = [_classify(pair, served, is_whole=is_whole) for pair in _pairs(old, new)]
    return sorted(comparisons, key=_importance)


def with_known_failures(
    comparisons: list[Comparison], new: list[CheckedConfig], failed: Mapping[str, FailedSpec]
) -> Iterator[Comparison]:
    """Correct each comparison whose new spec means the same as a spec that the cluster has kept out."""
    by_name = _by_name(new)
    for comparison in comparisons:
        name = comparison.name
        if comparison.outcome is DiffOutcome.CHANGED and name in failed:
            validated = by_name[name].validated
            kept_out = validate_spec(name, failed[name].spec, validated.cluster, installation=validated.installation)
            if fingerprint(kept_out) == fingerprint(validated):
                summary = f"would not roll the scheduler, because this config {failed[name].failure} in the cluster"
                comparison = comparison._replace(
                    summary=summary, rolls=False, notes=[*comparison.notes, f"`schedop status {name}` has the cause"]
                )
        yield comparison


def _importance(comparison: Comparison) -> tuple[bool, bool, bool]:
    outcome = comparison.outcome
    return outcome is not DiffOutcome.INVALID, not comparison.problems, outcome is DiffOutcome.UNCHANGED


def _pairs(old: list[CheckedConfig], new: list[CheckedConfig]) -> Iterator[_Pair]:
    before, after = _by_name(old), _by_name(new)
    if len(old) == len(new) == 1 and not (old[0].is_profile and new[0].is_profile):
        before = dict.fromkeys(after, old[0])  # A bare config has no name to be paired by.
    gone = {name: checked for name, checked in before.items() if name not in after}
    gone_by_spec = {_spec_of(checked): name for name, checked in gone.items() if _is_valid_profile(checked)}
    for name, checked in after.items():
        if name not in before and _is_valid_profile(checked) and _spec_of(checked) in gone_by_spec:
            yield _Pair(name, gone.pop(gone_by_spec.pop(_spec_of(checked))), checked, is_renamed=True)
        else:
            yield _Pair(name, before.get(name), checked)
    for name, checked_config in gone.items():
        yield _Pair(name, checked_config, None)


def _is_valid_profile(checked: CheckedConfig) -> bool:
    return checked.is_profile and checked.validated.valid


def _classify(pair: _Pair, served: Collection[str], *, is_whole: bool) -> Comparison:
    name, old, new, is_renamed = pair
    if new is None:
        return _deleted(name, old, served) if old and is_whole else _not_comparable(name, "NEW")
    if not new.validated.valid:
        return _invalid(name, "NEW", new)
    if old is None:
        return _created(name, new) if is_whole else _not_comparable(name, "OLD")
    if not old.validated.is_runnable:
        return _invalid(name, "OLD", old)
    return _renamed(old, name, served) if is_renamed else _changed(name, old, new, served)


def _by_name(found: list[CheckedConfig]) -> dict[str, CheckedConfig]:
    """Index the configs by name. A bare config has no name, so its position stands in."""
    named = {checked.validated.name or f"config {number}": checked for number, checked in enumerate(found, 1)}
    if len(named) < len(found):
        raise InputError("one side holds two SchedulerProfiles of the same name")
    return named


def _spec_of(checked: CheckedConfig) -> str:
    return json.dumps(checked.source.value.get("spec"), sort_keys=True)


def _invalid(name: str, side: str, checked: CheckedConfig) -> Comparison:
    outcome = "; the operator would refuse it and change nothing" if side == "NEW" and checked.is_profile else ""
    errors = [problem for problem in checked.validated.problems if problem.is_error]
    return Comparison(name, DiffOutcome.INVALID, f"cannot compare, as {side} is invalid{outcome}", problems=errors)


def _not_comparable(name: str, side: str) -> Comparison:
    return Comparison(name, DiffOutcome.INVALID, f"cannot compare, as it is not in the readable files of {side}")


def _dropped(old: ValidatedSpec, served: Collection[str]) -> list[Problem]:
    dropped = ", ".join(show(name) for name in old.scheduler_names if name not in served)
    text = f"no longer serves {dropped}; the old scheduler stays until no workload uses that schedulerName"
    return [warning(Code.DROPS_SCHEDULER_NAME, SERVED_NAMES, text)] if dropped else []


def _deleted(name: str, old: CheckedConfig, served: Collection[str]) -> Comparison:
    return Comparison(name, DiffOutcome.DELETED, "would be deleted", problems=_dropped(old.validated, served))


def _renamed(old: CheckedConfig, name: str, served: Collection[str]) -> Comparison:
    summary = f"would be renamed to {name}, which replaces its scheduler with another"
    return Comparison(old.validated.name, DiffOutcome.RENAMED, summary, True, _dropped(old.validated, served))


def _created(name: str, new: CheckedConfig) -> Comparison:
    """Describe a new profile by how it differs from the defaults."""
    validated, found = new.validated, list[Difference]()
    if new.is_profile:
        plain = {"scheduler": validated.scheduler.name, "version": str(validated.release)}
        found += changes(validate_spec(name, plain, installation=validated.installation), validated, are_profiles=True)
    return Comparison(name, DiffOutcome.CREATED, "would be created", problems=_new_warnings(None, new), changes=found)


def _changed(name: str, old: CheckedConfig, new: CheckedConfig, served: Collection[str]) -> Comparison:
    are_profiles = old.is_profile and new.is_profile
    found = list(changes(old.validated, new.validated, are_profiles=are_profiles))
    rolls = fingerprint(old.validated) != fingerprint(new.validated) if are_profiles else bool(found)
    if not are_profiles:
        summary = f"the scheduler {'needs a' if rolls else 'needs no'} restart"
    elif new.validated.spec.suspend and rolls:
        summary = "would roll the scheduler once it is no longer suspended"
    else:
        summary = f"would {'roll' if rolls else 'not roll'} the scheduler"
    is_accepted = all(Code.DROPS_SCHEDULER_NAME in checked.validated.spec.ignore_warnings for checked in (old, new))
    warnings = [*([] if is_accepted else _dropped(old.validated, served)), *_new_warnings(old, new)]
    notes = _notes(old) if are_profiles else []
    return Comparison(
        name, DiffOutcome.CHANGED if found or rolls else DiffOutcome.UNCHANGED, summary, rolls, warnings, found, notes
    )


def _new_warnings(old: CheckedConfig | None, new: CheckedConfig) -> list[Problem]:
    """Return the warnings that the change brings, including those that the change adds to ignoreWarnings."""
    known = {(problem.code, problem.text) for problem in old.validated.problems} if old else set()
    validated, accepted = new.validated, old.validated.spec.ignore_warnings if old else []
    hidden = set(validated.spec.ignore_warnings).difference(accepted)
    problems = [problem for problem in validated.problems if (problem.code, problem.text) not in known]
    if hidden:
        spec: Object = map_at(new.source.value, "spec") | {"ignoreWarnings": []}
        again = validate_spec(validated.name, spec, validated.cluster, installation=validated.installation)
        for problem in again.problems:
            if problem.code in hidden:
                text = problem.text.partition(HOW_TO_ACCEPT)[0]
                problems.append(problem._replace(severity="Warning", text=f"{text} (now ignored)"))
    return problems


def _notes(old: CheckedConfig) -> list[str]:
    """Return the operator's warning about outdated defaults, if OLD has a status as kubectl prints it.

    Both sides are validated with today's defaults, but an earlier schedop may have rendered the running scheduler.
    """
    problems = list_at(old.source.value, "status", "problems")
    outdated = [problem for problem in problems if dig(problem, "code") == Code.OUTDATED_DEFAULTS]
    return [f"{problem.get('message')} [{Code.OUTDATED_DEFAULTS}]" for problem in outdated]
