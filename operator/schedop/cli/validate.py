"""`schedop validate`"""

import argparse
import json
from collections.abc import Iterator

from schedop.cli import inputs
from schedop.cli.output_formats import DATA_FORMATS, add_output, annotate, emit_data
from schedop.files.check import NOTHING_TO_CHECK, CheckedConfig, InputCheck, with_name_conflicts, with_route_overlaps
from schedop.files.setup.skipped import kustomization_notes, skipped_files, skipped_in
from schedop.files.sources import Unreadable, read_each
from schedop.gojson.output import JsonOutput
from schedop.problems.codes import Code
from schedop.problems.markdown import code_span
from schedop.problems.output import say, warn
from schedop.problems.problem import ROOT, Problem, error
from schedop.schedulers.table import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser, several_versions=True)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--allow-empty", action="store_true", help="succeed when there is nothing to check")
    add_output(parser, "text", *DATA_FORMATS, "markdown", "github")


class _ProblemOutput(JsonOutput):
    severity: str
    code: str
    field: str
    message: str
    file: str
    line: int
    column: int


class _ResultOutput(JsonOutput):
    file: str
    name: str
    # The scheduler's release that the config was checked for.
    release: str = ""
    valid: bool
    problems: list[_ProblemOutput]
    unchecked: list[str] = []


class _Output(JsonOutput):
    results: list[_ResultOutput]
    skipped: list[str]


def run(options: argparse.Namespace) -> int:
    sources, unreadable = read_each(inputs.files_of(options))
    found = []
    for version in dict.fromkeys(options.kubernetes_version or [None]):
        check = InputCheck(sources, options.scheduler, version, options.defaults)
        found += [*with_route_overlaps(with_name_conflicts(check.checked)), *check.without_config]
    unreadable += check.unreadable
    broken = {failure.file for failure in unreadable}
    readable = [source for source in sources if source.file not in broken]
    skipped = [
        *check.notes,
        *skipped_in(readable, (checked.source for checked in found)),
        *skipped_files(options.files),
    ]
    skipped += kustomization_notes(options.files, broken)

    warn(*(f"schedop: {failure}" for failure in unreadable))
    _show(options.output, found, unreadable, skipped)
    warn(*(f"note: {note}" for note in skipped))
    return 2 if unreadable else _exit_code(found, options)


def _exit_code(found: list[CheckedConfig], options: argparse.Namespace) -> int:
    if not found:
        warn(f"schedop: nothing to check: {NOTHING_TO_CHECK}")
        return 0 if options.allow_empty else 2
    has_errors = not all(checked.is_valid_in_context for checked in found)
    has_problems = any(checked.located_problems for checked in found)
    return 1 if has_errors or (options.strict and has_problems) else 0


def _show(form: str, found: list[CheckedConfig], unreadable: list[Unreadable], skipped: list[str]) -> None:
    results = [*map(_result, found), *map(_unreadable_result, unreadable)]
    if form in DATA_FORMATS:
        emit_data(form, _Output(results=results, skipped=skipped).text())
    elif form == "markdown":
        say(*_markdown(found, unreadable, skipped))
    elif form == "github":
        _annotate(results, skipped)
        # GitHub reads a line that begins with two colons as a command, and a file's name may begin so.
        say(*(f"- {_outcome(checked)}" for checked in found))
    else:
        say(*(line for checked in found for line in (*checked.problem_lines(), _outcome(checked))))


def _markdown(found: list[CheckedConfig], unreadable: list[Unreadable], skipped: list[str]) -> Iterator[str]:
    yield from ("### Scheduler configs", "")
    yield from (f"- :x: {code_span(str(failure))}" for failure in unreadable)
    for checked in found:
        yield f"- {':white_check_mark:' if checked.is_valid_in_context else ':x:'} {code_span(_outcome(checked))}"
        yield from (f"  - {code_span(line)}" for line in checked.problem_lines())
    yield from (f"- Note: {code_span(note)}" for note in skipped)


def _problem_output(problem: Problem, field: str, file: str, position: tuple[int, int]) -> _ProblemOutput:
    return _ProblemOutput(
        severity=problem.severity,
        code=str(problem.code),
        field=field,
        message=problem.message,
        file=file,
        line=position[0],
        column=position[1],
    )


def _result(checked: CheckedConfig) -> _ResultOutput:
    problems = [
        _problem_output(problem.problem, problem.field, problem.source.file, problem.position)
        for problem in checked.located_problems
    ]
    source = checked.source
    return _ResultOutput(
        file=source.file,
        name=source.name,
        release=str(checked.validated.release),
        valid=checked.is_valid_in_context,
        problems=problems,
        unchecked=list(_unchecked(checked)),
    )


def _unreadable_result(unreadable: Unreadable) -> _ResultOutput:
    file, failure = unreadable
    problem = _problem_output(error(Code.UNREADABLE, ROOT, str(failure)), "", file, failure.position)
    return _ResultOutput(file=file, name="", valid=False, problems=[problem])


def _annotate(results: list[_ResultOutput], skipped: list[str]) -> None:
    for problem in (problem for result in results for problem in result.problems):
        text = ": ".join(filter(None, (problem.field, problem.message)))
        annotate(
            problem.severity.lower(), text, file=problem.file, line=problem.line, col=problem.column, title=problem.code
        )
    for note in skipped:
        annotate("notice", note)


def _outcome(checked: CheckedConfig) -> str:
    source, validated = checked.source, checked.validated
    subject = json.dumps(source.name)[1:-1] or "the config"
    outcome = "valid" if checked.is_valid_in_context else "invalid"
    unchecked = "".join(f"; not checked: {part}" for part in _unchecked(checked))
    return f"{source.file}: {subject} is {outcome} for {validated.scheduler.name} {validated.release}{unchecked}"


def _unchecked(checked: CheckedConfig) -> Iterator[str]:
    yield from checked.unchecked
    validated, minor = checked.validated, checked.validated.release.minor
    if minor in validated.scheduler.previews:
        yield f"what has changed since {table(minor).release}"
    workload = validated.spec.workload
    for field, value in (("podTemplate", workload.pod_template), ("resources", workload.resources)):
        if value:
            yield f"the parts of spec.workload.{field} that only a cluster can check, which the operator will do"
