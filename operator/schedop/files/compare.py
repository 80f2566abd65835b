"""The effective difference between two sets of valid profiles or configs."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.files.check import Checked
from schedop.gojson.values import dig, list_at
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.resources.corrections import Correction, corrections_for
from schedop.resources.objects import pod_template
from schedop.resources.revision import fingerprint
from schedop.schedulers.effective import Leaf, args_of, leaves, settings_of, spelled
from schedop.schedulers.judge import dropped_name_warnings


class Comparison(NamedTuple):
    lines: list[str]
    differs: bool


def compare(old: list[Checked], new: list[Checked]) -> Iterator[Comparison]:
    before, after = _by_name(old), _by_name(new)
    if len(old) == len(new) == 1 and not (old[0].is_profile and new[0].is_profile):
        before = dict.fromkeys(after, old[0])
    for name in {**before, **after}:
        if name in before and name in after:
            yield _compare(name, before[name], after[name])
        else:
            yield Comparison([f"{name}: would be {'created' if name in after else 'deleted'}"], differs=True)


def _by_name(found: list[Checked]) -> dict[str, Checked]:
    """Bare configs have no name, and so are paired by their order."""
    named = {each.verdict.name or f"config {number}": each for number, each in enumerate(found, 1)}
    if len(named) < len(found):
        raise InputError("one side holds two SchedulerProfiles of the same name")
    return named


def _compare(name: str, old: Checked, new: Checked) -> Comparison:
    are_profiles = old.is_profile and new.is_profile
    before, after = dict(_rows(old, are_profiles)), dict(_rows(new, are_profiles))
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    rolls = fingerprint(old.verdict) != fingerprint(new.verdict)
    if not are_profiles:
        lines = [f"{name}: the scheduler {'needs a' if changed else 'needs no'} restart"]
    elif new.verdict.spec.suspend and rolls:
        lines = [f"{name}: would roll the scheduler once it is no longer suspended"]
    else:
        lines = [f"{name}: would {'roll' if rolls else 'not roll'} the scheduler"]
    for key in changed:
        lines += [f"  {sign} {key}: {rows[key].shown}" for sign, rows in (("-", before), ("+", after)) if key in rows]
    if not changed:
        lines.append("  no effective difference")
    dropped = [each for each in old.verdict.scheduler_names if each not in new.verdict.scheduler_names]
    for problem in dropped_name_warnings(dropped, new.verdict.spec.ignore_warnings):
        lines.append(f"  warning: {problem.message} [{problem.code}]")
    if are_profiles:
        lines += [f"  note: {note}" for note in _notes(old, new, rolls)]
    return Comparison(lines, differs=bool(changed) or (are_profiles and rolls))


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


def _rows(checked: Checked, with_workload: bool) -> Iterator[tuple[str, Leaf]]:
    verdict = checked.verdict
    for name, pipeline in verdict.runtime.pipelines.items():
        for point, stages in pipeline.stages.items():
            listed = [spelled(stage._replace(weight=None)) for stage in stages]
            order = ", ".join(sorted(listed) if point == "score" else listed)
            yield f"{name} {point}", Leaf(order, order)
            for stage in stages:
                if stage.weight is not None:
                    yield f"{name} {point} weight of {stage.plugin}", Leaf(str(stage.weight), str(stage.weight))
        yield from ((f"{name} args {key}", value) for key, value in args_of(pipeline).items())
    yield from settings_of(verdict).items()
    if with_workload:
        yield from leaves({"rollout": verdict.spec.rollout.render()})
        template = pod_template(verdict, "")
        template["spec"]["containers"][0].pop("args")
        yield from leaves(
            {"replicas": verdict.spec.workload.replicas, "suspend": verdict.spec.suspend, "pod": template}
        )
