"""Pairs the profiles or configs of two inputs, and says what would become of each."""

import json
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from schedop.files.changes import Change, changes
from schedop.files.check import Checked
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import Problem
from schedop.resources.corrections import Correction, corrections_for
from schedop.resources.revision import fingerprint
from schedop.schedulers.judge import Verdict, dropped_name_warnings, judge


class Outcome(StrEnum):
    INVALID = "invalid"
    DELETED = "deleted"
    RENAMED = "renamed"
    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"


class Comparison(NamedTuple):
    name: str
    outcome: Outcome
    summary: str
    rolls: bool = False
    # The errors of an invalid one, or else the warnings that the change brings.
    problems: Sequence[Problem] = ()
    changes: Sequence[Change] = ()
    notes: Sequence[str] = ()

    def problem_lines(self) -> Iterator[str]:
        for each in self.problems:
            yield f"{': '.join(filter(None, (each.severity.lower(), str(each.field), each.message)))} [{each.code}]"

    def as_json(self) -> Object:
        listed = {"problems": [each.as_json() for each in self.problems], "notes": list(self.notes)}
        listed["changes"] = [each.as_json() for each in self.changes]
        return {"name": self.name, "outcome": self.outcome, "summary": self.summary, "rolls": self.rolls, **listed}


def compare(old: list[Checked], new: list[Checked], *, is_whole: bool = True) -> list[Comparison]:
    """What needs a look comes first. Unless the input `is_whole`, what one side lacks may be in an unreadable file."""
    before, after = _by_name(old), _by_name(new)
    if len(old) == len(new) == 1 and not (old[0].is_profile and new[0].is_profile):
        before = dict.fromkeys(after, old[0])
    served = {name for each in new for name in each.verdict.scheduler_names}
    gone = {name: each for name, each in before.items() if name not in after}
    by_spec = {_spec_of(each): name for name, each in gone.items() if each.is_profile and each.verdict.valid}
    found = []
    for name, each in after.items():
        if not each.verdict.valid or (name in before and not before[name].verdict.valid):
            found.append(_invalid(name, *(("NEW", each) if not each.verdict.valid else ("OLD", before[name]))))
        elif name in before:
            found.append(_changed(name, before[name], each, served))
        elif each.is_profile and (was := by_spec.pop(_spec_of(each), None)):
            found.append(_renamed(gone.pop(was), name, served))
        else:
            found.append(_created(name, each) if is_whole else _in_doubt(name, "OLD"))
    found += [_deleted(name, each, served) if is_whole else _in_doubt(name, "NEW") for name, each in gone.items()]
    return sorted(
        found,
        key=lambda each: (each.outcome is not Outcome.INVALID, not each.problems, each.outcome is Outcome.UNCHANGED),
    )


def _by_name(found: list[Checked]) -> dict[str, Checked]:
    """Bare configs have no name, and so are paired by their order."""
    named = {each.verdict.name or f"config {number}": each for number, each in enumerate(found, 1)}
    if len(named) < len(found):
        raise InputError("one side holds two SchedulerProfiles of the same name")
    return named


def _spec_of(checked: Checked) -> str:
    return json.dumps(checked.source.value.get("spec"), sort_keys=True)


def _invalid(name: str, side: str, checked: Checked) -> Comparison:
    outcome = "; the operator would refuse it and change nothing" if side == "NEW" and checked.is_profile else ""
    errors = [each for each in checked.verdict.problems if each.is_error]
    return Comparison(name, Outcome.INVALID, f"cannot compare, as {side} is invalid{outcome}", problems=errors)


def _in_doubt(name: str, side: str) -> Comparison:
    return Comparison(name, Outcome.INVALID, f"cannot compare, as it is not in the readable files of {side}")


def _dropped(old: Verdict, served: Collection[str]) -> list[Problem]:
    return dropped_name_warnings([each for each in old.scheduler_names if each not in served], [])


def _deleted(name: str, old: Checked, served: Collection[str]) -> Comparison:
    return Comparison(name, Outcome.DELETED, "would be deleted", problems=_dropped(old.verdict, served))


def _renamed(old: Checked, name: str, served: Collection[str]) -> Comparison:
    summary = f"would be renamed to {name}, which deletes its scheduler and starts another"
    return Comparison(old.verdict.name, Outcome.RENAMED, summary, True, _dropped(old.verdict, served))


def _created(name: str, new: Checked) -> Comparison:
    """Its changes are those from the defaults."""
    verdict, found = new.verdict, list[Change]()
    if new.is_profile:
        plain = {"scheduler": verdict.scheduler.name, "version": str(verdict.release)}
        found += changes(judge(name, plain, installation=verdict.installation), verdict, are_profiles=True)
    return Comparison(name, Outcome.CREATED, "would be created", problems=_new_warnings(None, new), changes=found)


def _changed(name: str, old: Checked, new: Checked, served: Collection[str]) -> Comparison:
    are_profiles = old.is_profile and new.is_profile
    found = list(changes(old.verdict, new.verdict, are_profiles=are_profiles))
    rolls = fingerprint(old.verdict) != fingerprint(new.verdict) if are_profiles else bool(found)
    if not are_profiles:
        summary = f"the scheduler {'needs a' if rolls else 'needs no'} restart"
    elif new.verdict.spec.suspend and rolls:
        summary = "would roll the scheduler once it is no longer suspended"
    else:
        summary = f"would {'roll' if rolls else 'not roll'} the scheduler"
    is_accepted = all(Code.DROPS_SCHEDULER_NAME in each.verdict.spec.ignore_warnings for each in (old, new))
    warnings = [*([] if is_accepted else _dropped(old.verdict, served)), *_new_warnings(old, new)]
    notes = _notes(old, new, rolls) if are_profiles else []
    return Comparison(
        name, Outcome.CHANGED if found or rolls else Outcome.UNCHANGED, summary, rolls, warnings, found, notes
    )


def _new_warnings(old: Checked | None, new: Checked) -> list[Problem]:
    """With those that the change itself adds to ignoreWarnings."""
    known = {(each.code, each.text) for each in old.verdict.problems} if old else set()
    verdict, accepted = new.verdict, old.verdict.spec.ignore_warnings if old else []
    hidden = set(verdict.spec.ignore_warnings).difference(accepted)
    problems = [each for each in verdict.problems if (each.code, each.text) not in known]
    if hidden:
        spec: Object = map_at(new.source.value, "spec") | {"ignoreWarnings": []}
        again = judge(verdict.name, spec, verdict.cluster, installation=verdict.installation)
        problems += [each._replace(text=f"{each.text} (now ignored)") for each in again.problems if each.code in hidden]
    return problems


def _notes(old: Checked, new: Checked, rolls: bool) -> list[str]:
    """Both sides are judged by today's defaults, but what runs may have been rendered by an earlier schedop."""
    if status := old.source.value.get("status"):  # As kubectl prints a profile.
        outdated = [each for each in list_at(status, "problems") if dig(each, "code") == Code.OUTDATED_DEFAULTS]
        return [f"{each.get('message')} [{Code.OUTDATED_DEFAULTS}]" for each in outdated]
    before, after = corrections_for(old.verdict), corrections_for(new.verdict)
    # A scheduler that runs is on a Linux node already, so that correction is not worth a line in every diff.
    pending = [each.value for each in after if each in before and each is not Correction.LINUX_NODES]
    notes = [f"if schedop 0.1.0 started this scheduler, its next rollout also brings {text}" for text in pending]
    if set(before) - set(after) and not rolls:
        notes.append("if schedop 0.1.0 started this scheduler, it does roll, as NEW spells out a corrected default")
    return notes
