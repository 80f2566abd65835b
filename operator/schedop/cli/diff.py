"""`schedop diff`"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from schedop.api import names
from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.cli import inputs
from schedop.cli.arguments import add_files_argument
from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.cli.output_formats import DATA_FORMATS, add_output, annotate, emit_data
from schedop.files.check import NOTHING_TO_CHECK, CheckedConfig, InputCheck
from schedop.files.compare import Comparison, DiffOutcome, FailedSpec, compare, with_known_failures
from schedop.files.defaults import defaults_in_file
from schedop.files.sources import Source, Unreadable, read_each
from schedop.gojson.output import JsonOutput
from schedop.problems.errors import InputError
from schedop.problems.markdown import code_block, code_span
from schedop.problems.output import say, warn
from schedop.problems.text import safe
from schedop.schedulers.release import Release
from schedop.schedulers.table import OLDEST


class _ProblemOutput(JsonOutput):
    severity: str
    code: str
    field: str
    message: str


class _ChangeOutput(JsonOutput):
    what: str
    old: str | None
    new: str | None


class _ResultOutput(JsonOutput):
    name: str
    outcome: DiffOutcome
    summary: str
    rolls: bool
    problems: list[_ProblemOutput]
    notes: list[str]
    changes: list[_ChangeOutput]


class _Output(JsonOutput):
    results: list[_ResultOutput]
    unreadable: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s OLD [NEW] [OPTIONS]"
    add_files_argument(parser, "FILE", "OLD and NEW, each a file, a folder, or -; without NEW, OLD is on both sides")
    inputs.add_options(parser)
    parser.add_argument(
        "--to-kubernetes-version",
        type=inputs.kubernetes_version,
        metavar="VERSION",
        help="the cluster's version for NEW; OLD is then for the minor before, or for --kubernetes-version",
    )
    parser.add_argument("--to-defaults", type=defaults_in_file, metavar="FILE", help="the defaults for NEW")
    parser.add_argument("--live", action="store_true", help="compare what runs in the cluster with the one file given")
    add_output(parser, "text", *DATA_FORMATS, "markdown", "github")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 without a difference, 1 with one, and 2 if either side is invalid or unusable."


class _Side(NamedTuple):
    checked: list[CheckedConfig]
    unreadable: list[Unreadable]
    # Only the cluster's side has these.
    failed: Mapping[str, FailedSpec] = {}


def run(options: argparse.Namespace) -> int:
    if not 1 <= len(options.files) <= 2:
        raise InputError("give OLD, or OLD and NEW")
    options.old, options.new = [*options.files, None][:2]
    old, new = _with_the_cluster(options) if options.live else _with_each_other(options)
    unreadable = list(dict.fromkeys(map(str, (*old.unreadable, *new.unreadable))))
    warn(*(f"schedop: {failure}" for failure in unreadable))
    for checked in (*old.checked, *new.checked):
        if not checked.validated.valid:
            warn(*checked.problem_lines())
    if not (old.checked or new.checked or unreadable):
        raise InputError(NOTHING_TO_CHECK)

    comparisons = compare(old.checked, new.checked, is_whole=not unreadable)
    comparisons = list(with_known_failures(comparisons, new.checked, old.failed))
    _show(options.output, comparisons, unreadable)
    outcomes = {comparison.outcome for comparison in comparisons}
    if unreadable or DiffOutcome.INVALID in outcomes:
        return 2
    return 0 if outcomes == {DiffOutcome.UNCHANGED} else 1


def _show(form: str, comparisons: list[Comparison], unreadable: list[str]) -> None:
    if form in DATA_FORMATS:
        emit_data(
            form,
            _Output(results=[_result_output(comparison) for comparison in comparisons], unreadable=unreadable).text(),
        )
    elif form == "github":
        _annotate(comparisons, unreadable)
    elif form == "markdown":
        say(*_markdown(comparisons, unreadable))
    else:
        say(*_text(comparisons))


def _annotate(comparisons: list[Comparison], unreadable: list[str]) -> None:
    for failure in unreadable:
        annotate("error", failure)
    for comparison in comparisons:
        level = "error" if comparison.outcome is DiffOutcome.INVALID else "warning" if comparison.problems else "notice"
        annotate(level, "\n".join(map(safe, _text([comparison]))), title=comparison.name)


def _result_output(comparison: Comparison) -> _ResultOutput:
    return _ResultOutput(
        name=comparison.name,
        outcome=comparison.outcome,
        summary=comparison.summary,
        rolls=comparison.rolls,
        problems=[_ProblemOutput(**problem.as_json()) for problem in comparison.problems],
        notes=list(comparison.notes),
        changes=[_ChangeOutput(what=change.what, old=change.old, new=change.new) for change in comparison.changes],
    )


def _text(comparisons: list[Comparison]) -> Iterator[str]:
    for comparison in comparisons:
        yield f"{comparison.name}: {comparison.summary}"
        lines = [*comparison.problem_lines(), *(line for change in comparison.changes for line in change.lines())]
        if not comparison.changes and comparison.outcome in (DiffOutcome.CHANGED, DiffOutcome.UNCHANGED):
            lines.append("no effective difference")
        yield from (f"  {line}" for line in (*lines, *(f"note: {note}" for note in comparison.notes)))


def _markdown(comparisons: list[Comparison], unreadable: list[str]) -> Iterator[str]:
    yield "### What this would do to the schedulers"
    for failure in unreadable:
        yield from ("", f"**Unreadable:** {code_span(failure)}")
    unchanged = []
    for comparison in comparisons:
        if comparison.outcome is DiffOutcome.UNCHANGED and not comparison.problems and not comparison.notes:
            unchanged.append(code_span(comparison.name))
        else:
            yield from _markdown_section(comparison)
    if unchanged:
        yield from ("", f"No effective difference: {', '.join(unchanged)}.")


def _markdown_section(comparison: Comparison) -> Iterator[str]:
    yield from ("", f"{code_span(comparison.name)}: {comparison.summary}.")
    remarks = [f"- :warning: {code_span(line)}" for line in comparison.problem_lines()]
    remarks += [f"- Note: {code_span(note)}" for note in comparison.notes]
    if remarks:
        yield from ("", *remarks)
    if lines := [line for change in comparison.changes for line in change.lines()]:
        yield from ("", *code_block(lines, "diff"))


def _side(
    read: tuple[list[Source], list[Unreadable]],
    options: argparse.Namespace,
    release: Release | None,
    defaults: SchedulerDefaults,
) -> _Side:
    survey = InputCheck(read[0], options.scheduler, release, defaults)
    return _Side(survey.checked, [*read[1], *survey.unreadable])


def _with_each_other(options: argparse.Namespace) -> tuple[_Side, _Side]:
    if not (options.new or options.to_kubernetes_version or options.to_defaults):
        raise InputError("give a second file, --live, --to-kubernetes-version or --to-defaults")
    start = options.kubernetes_version or _minor_before(options.to_kubernetes_version)
    read = read_each([options.old])
    old = _side(read, options, start, options.defaults)
    read = read_each([options.new]) if options.new else read
    new = _side(read, options, options.to_kubernetes_version or start, options.to_defaults or options.defaults)
    # A folder may be empty of profiles on one side. A file without a profile is a mistake.
    for argument, side in ((options.old, old), (options.new or options.old, new)):
        if not (side.checked or side.unreadable or Path(argument).is_dir()):
            raise InputError(f"{argument}: {NOTHING_TO_CHECK}")
    return old, new


def _minor_before(target: Release | None) -> Release | None:
    if target is None:
        return None
    if target.minor == OLDEST:
        raise InputError(f"no release before {target.series} is known; give the start with --kubernetes-version")
    start = Release(1, target.minor - 1)
    warn(f"note: comparing from Kubernetes {start.series}; --kubernetes-version gives another start")
    return start


def _with_the_cluster(options: argparse.Namespace) -> tuple[_Side, _Side]:
    from schedop.live.diff import live_side

    if options.new:
        raise InputError("--live takes one file or folder, since the other side is the cluster")
    sources, unreadable = read_each([options.old])
    sources = [source for source in sources if source.kind == names.KIND]
    if not sources:
        raise InputError(
            str(unreadable[0]) if unreadable else f"--live needs a {names.KIND}, and {options.old} holds none"
        )
    wanted = list(dict.fromkeys(source.name for source in sources if names.is_profile_name(source.name)))
    live = with_cluster(options, lambda client: live_side(client, wanted))
    warn(*(f"note: {note}" for note in live.notes))
    release = options.kubernetes_version or live.release
    defaults = live.defaults if options.defaults == NO_DEFAULTS else options.defaults
    old = _side((live.sources, []), options, release, defaults)._replace(failed=live.failed)
    return old, _side(
        (sources, unreadable), options, options.to_kubernetes_version or release, options.to_defaults or defaults
    )
