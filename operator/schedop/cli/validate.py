"""`schedop validate`"""

import argparse
import json
from collections.abc import Iterator

from schedop.cli import inputs
from schedop.files.check import NOTHING_TO_CHECK, Checked, Survey, with_rivals
from schedop.files.setup.skipped import skipped_files, skipped_in
from schedop.files.sources import Unreadable, read_each
from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.output import emit, say, warn
from schedop.problems.problem import ROOT, error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--allow-empty", action="store_true", help="succeed when there is nothing to check")
    parser.add_argument(
        "-o", "--output", choices=["text", "json", "github"], default="text", help="github annotates a pull request"
    )


def run(options: argparse.Namespace) -> int:
    sources, unreadable = read_each(options.files)
    survey = Survey(sources, options.scheduler, options.kubernetes_version, options.defaults)
    found, unreadable = [*with_rivals(survey.checked), *survey.without_config], [*unreadable, *survey.unreadable]
    broken = {each.file for each in unreadable}
    unbroken = (each for each in sources if each.file not in broken)
    skipped = [*survey.notes, *skipped_in(unbroken, (each.source for each in found)), *skipped_files(options.files)]

    warn(*(f"schedop: {each}" for each in unreadable))
    _show(options.output, found, unreadable, skipped)
    warn(*(note for each in found for note in _left_to_the_cluster(each)), *(f"note: {each}" for each in skipped))
    if unreadable:
        return 2
    if not found:
        warn(f"schedop: nothing to check: {NOTHING_TO_CHECK}")
        return 0 if options.allow_empty else 2
    return int(any(not each.is_valid_with_all_around or (options.strict and each.findings) for each in found))


def _show(form: str, found: list[Checked], unreadable: list[Unreadable], skipped: list[str]) -> None:
    if form == "text":
        say(*(line for each in found for line in (*each.problem_lines(), _outcome(each))))
        return
    results = [*map(_result, found), *map(_unreadable_result, unreadable)]
    if form == "json":
        emit(json.dumps({"results": results, "skipped": skipped}, indent=2) + "\n")
        return
    say(*(_annotation(problem) for result in results for problem in result["problems"]))
    # GitHub reads a line that begins with two colons as a command, and a file's name may.
    say(*(f"::notice::{_escaped(each)}" for each in skipped), *(f"- {_outcome(each)}" for each in found))


def _place(file: str, position: tuple[int, int]) -> Object:
    return {"file": file, "line": position[0], "column": position[1]}


def _result(checked: Checked) -> Object:
    problems = [
        each.problem.as_json() | {"field": each.field} | _place(each.source.file, each.position)
        for each in checked.findings
    ]
    source = checked.source
    return {"file": source.file, "name": source.name, "valid": checked.is_valid_with_all_around, "problems": problems}


def _unreadable_result(unreadable: Unreadable) -> Object:
    file, failure = unreadable
    problem = error(Code.UNREADABLE, ROOT, str(failure)).as_json() | _place(file, failure.position)
    return {"file": file, "name": "", "valid": False, "problems": [problem]}


def _annotation(problem: Object) -> str:
    place = {"file": problem["file"], "line": problem["line"], "col": problem["column"], "title": problem["code"]}
    properties = ",".join(f"{key}={_escaped(str(value), '%:,')}" for key, value in place.items())
    text = ": ".join(filter(None, (problem["field"], problem["message"])))
    return f"::{problem['severity'].lower()} {properties}::{_escaped(text)}"


def _escaped(text: str, special: str = "%") -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in f"{special}\r\n"})


def _outcome(checked: Checked) -> str:
    source, verdict = checked.source, checked.verdict
    subject = json.dumps(source.name)[1:-1] or "the config"
    outcome = "valid" if checked.is_valid_with_all_around else "invalid"
    return f"{source.file}: {subject} is {outcome} for {verdict.scheduler.name} {verdict.release}"


def _left_to_the_cluster(checked: Checked) -> Iterator[str]:
    workload = checked.verdict.spec.workload
    for field, value in (("podTemplate", workload.pod_template), ("resources", workload.resources)):
        if value:
            text = f"spec.workload.{field} is left partly unchecked: only a cluster can check it, and the operator will"
            yield f"{checked.source.file}: note: {text}"
