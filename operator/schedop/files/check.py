"""Finds the profiles and scheduler configs among a user's objects, and validates them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from schedop.api import names
from schedop.api.defaults import SchedulerDefaults
from schedop.api.profile import KAI
from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.reader import KUBE_MARKS, SetUp, is_kai, is_kube_config
from schedop.files.setup.skipped import skipped_by_the_reader
from schedop.files.setup.validation import validate_container
from schedop.files.sources import LocatedProblem, Origin, RefusalError, Source, Unreadable
from schedop.gojson.values import dig, list_at
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT, FieldPath, Problem, error, has_errors, one_of, tidied, warning
from schedop.problems.text import show
from schedop.resources.limits import size_problems
from schedop.resources.revision import Revision
from schedop.routing.rules import RouteRule, overlap_warnings
from schedop.schedulers.base import Installation, Scheduler
from schedop.schedulers.release import Release
from schedop.schedulers.validation import SERVED_NAMES, ValidatedSpec, scheduler_named, validate_config, validate_spec

NOTHING_TO_CHECK = "found no SchedulerProfile and no scheduler config (a bare KAI config needs --scheduler kai)"
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


class CheckedConfig(NamedTuple):
    source: Source
    validated: ValidatedSpec
    is_profile: bool
    # The problems of the objects around the config, such as its Deployment.
    around: Sequence[LocatedProblem] = ()
    # Each check of those objects that could not be made, with the reason.
    unchecked: Sequence[str] = ()

    @property
    def located_problems(self) -> list[LocatedProblem]:
        return [*(LocatedProblem(self.source, problem) for problem in self.validated.problems), *self.around]

    @property
    def is_valid_in_context(self) -> bool:
        return not has_errors(problem.problem for problem in self.located_problems)

    def problem_lines(self) -> Iterator[str]:
        return map(str, self.located_problems)


class InputCheck:
    """Validates everything in one input."""

    def __init__(
        self, sources: list[Source], scheduler_name: str, cluster: Release | None, defaults: SchedulerDefaults
    ) -> None:
        self._set_up, self._asked, self._cluster = SetUp(sources), scheduler_name, cluster
        # Running schedulers that have no config, or none in the input.
        self.without_config: list[CheckedConfig] = []
        self.notes: list[str] = []
        self._by_config: dict[int, list[CheckedConfig]] = defaultdict(list)
        for running in self._set_up.running:
            self._judge_running(running)
        self.checked = [checked for document in self._set_up.documents for checked in self._judge(document, defaults)]

    @property
    def unreadable(self) -> list[Unreadable]:
        marks = {*scheduler_named(self._asked).config_marks, *KUBE_MARKS}
        return [broken.unreadable for broken in self._set_up.broken if any(mark in broken.text for mark in marks)]

    def _judge(self, source: Source, defaults: SchedulerDefaults) -> list[CheckedConfig]:
        if id(source) in self._by_config:
            return self._by_config[id(source)]
        is_ours = str(source.value.get("apiVersion")).startswith(f"{names.GROUP}/") or source.kind == names.KIND
        if is_ours and source.holder is None:
            return [_profile(source, self._cluster, defaults)]
        if source.kind == "SchedulingShard":
            return [_shard(source)]
        scheduler = scheduler_named(self._asked)
        if not scheduler.is_config(source.value) or not _is_meant(source, scheduler):
            return []
        return [_config(source, validate_config(source.value, scheduler, self._cluster))]

    def _judge_running(self, running: SchedulerContainer) -> None:
        config = self._config_of(running)
        validated, around, unchecked = validate_container(self._set_up, running, config, self._asked, self._cluster)
        if config:
            self._by_config[id(config)].append(_config(config, validated)._replace(around=around, unchecked=unchecked))
        elif around:
            self.without_config.append(
                CheckedConfig(running.source, replace(validated, problems=[]), False, around, unchecked)
            )

    def _config_of(self, running: SchedulerContainer) -> Source | None:
        is_config = scheduler_named(KAI).is_config if is_kai(running) else is_kube_config
        try:
            flag = self._set_up.config_flag(running)
        except RefusalError:
            return None
        if flag is None:
            takes_loose = running.installer and running.installer.takes_loose_config
            loose = self._set_up.loose(is_config, running.source) if takes_loose else []
            return running.config or (loose[0] if len(loose) == 1 else None)
        found, is_sure = self._set_up.files(flag, running, is_config)
        if len(found) == 1 and (is_sure or len(self._set_up.running) == 1):
            return found[0]
        where = "could be several files of" if found[1:] else "is not in"
        self.notes.append(
            f"{flag.origin}: {show(flag.value)} {where} the input, so this scheduler's config is not checked"
        )
        return None


def _is_meant(source: Source, scheduler: Scheduler) -> bool:
    """Return whether a file in a ConfigMap is a scheduler's config. Other programs' files have `profiles` too."""
    text = dig(source.holder[0].value, *source.holder[1]) if source.holder else None
    return text is None or any(mark in text for mark in scheduler.config_marks)


def _config(source: Source, validated: ValidatedSpec) -> CheckedConfig:
    return CheckedConfig(
        source, replace(validated, problems=tidied([*source.duplicates(), *validated.problems])), False
    )


def _profile(source: Source, cluster: Release | None, defaults: SchedulerDefaults) -> CheckedConfig:
    validated = validate_spec(source.name, source.value.get("spec"), cluster, installation=Installation(defaults))
    too_large = size_problems(Revision.render(validated)) if validated.valid else []
    problems = tidied([*source.duplicates(), *_header_problems(source), *validated.problems, *too_large])
    return CheckedConfig(source, replace(validated, problems=problems), is_profile=True)


def _shard(source: Source) -> CheckedConfig:
    from schedop.files.setup.shard import check_shard  # KAI's code is imported only when it is needed.

    config, validated, problems = check_shard(source)
    return CheckedConfig(config, validated, False, [LocatedProblem(source, problem) for problem in problems])


def _header_problems(source: Source) -> Iterator[Problem]:
    yield from one_of(ROOT / "apiVersion", str(source.value.get("apiVersion") or ""), [names.API_VERSION])
    yield from one_of(ROOT / "kind", str(source.kind or ""), [names.KIND])
    for key in source.value:
        if key not in _TOP_LEVEL:
            yield error(Code.UNKNOWN_FIELD, ROOT / key, "unknown field", (key, _TOP_LEVEL))
    if not names.is_profile_name(source.name):
        written = dig(source.value, "metadata", "name")
        text = f"is {'missing' if written is None else show(written)}; {names.NAME_RULE}"
        yield error(Code.REQUIRED if written is None else Code.INVALID_VALUE, ROOT / "metadata" / "name", text)


def with_name_conflicts(found: list[CheckedConfig]) -> list[CheckedConfig]:
    """Add a problem to each profile that uses another profile's scheduler name or Lease.

    Two profiles of the same name in two files are taken to be for two clusters.
    """
    first: dict[tuple[str, str], dict[str | None, CheckedConfig]] = defaultdict(dict)
    marked = []
    for checked in found:
        problems = []
        for unique in checked.validated.runtime.unique_names if checked.is_profile else ():
            holders = first[unique.subject]
            rival = holders.get(unique.partition) or holders.get(None)
            rival = rival or (next(iter(holders.values()), None) if unique.partition is None else None)
            holders.setdefault(unique.partition, checked)
            if rival and rival is not checked and _are_for_one_cluster(checked, rival):
                text = f"{Origin(rival.source)}: {rival.source.name} has the {unique.kind} {show(unique.name)} too"
                problems.append(
                    warning(Code.NAME_CONFLICT, _where_named(checked, unique.name), f"{text}; only one can run")
                )
        kept = [] if Code.NAME_CONFLICT in checked.validated.spec.ignore_warnings else problems[:1]
        marked.append(
            checked._replace(around=[*checked.around, *(LocatedProblem(checked.source, problem) for problem in kept)])
        )
    return marked


def with_route_overlaps(found: list[CheckedConfig]) -> list[CheckedConfig]:
    """Add a warning to each profile whose route can select the same Pods as another profile's route."""
    routes = {
        position: RouteRule.of(checked.source.name, checked.validated.spec.route)
        for position, checked in enumerate(found)
        if checked.is_profile and checked.validated.valid and checked.validated.spec.route
    }
    marked = list(found)
    for position, route in routes.items():
        checked = found[position]
        warnings = overlap_warnings(route, routes.values(), checked.validated.spec.ignore_warnings)
        located = [LocatedProblem(checked.source, problem) for problem in warnings]
        marked[position] = checked._replace(around=[*checked.around, *located])
    return marked


def _are_for_one_cluster(one: CheckedConfig, other: CheckedConfig) -> bool:
    return one.source.name != other.source.name or one.source.file == other.source.file


def _where_named(checked: CheckedConfig, name: str) -> FieldPath:
    for index, profile in enumerate(list_at(checked.source.value, *SERVED_NAMES)):
        if dig(profile, "schedulerName") == name:
            return SERVED_NAMES / index / "schedulerName"
    return ROOT / "metadata" / "name"


def check_all(
    sources: list[Source], scheduler_name: str, cluster: Release | None, defaults: SchedulerDefaults
) -> list[CheckedConfig]:
    survey = InputCheck(sources, scheduler_name, cluster, defaults)
    if survey.unreadable:
        raise InputError(str(survey.unreadable[0]))
    if not survey.checked:
        raise InputError(NOTHING_TO_CHECK, *(f"note: {note}" for note in skipped_by_the_reader(sources)))
    return survey.checked
