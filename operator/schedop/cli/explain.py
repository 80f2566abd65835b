"""`schedop explain`"""

import argparse
import json
from collections.abc import Iterator

from schedop.cli import inputs
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.files.check import CheckedConfig
from schedop.files.sources import read_all
from schedop.gojson.output import JsonOutput
from schedop.problems.output import say
from schedop.schedulers.base import Pipeline
from schedop.schedulers.effective import Leaf, args_of, settings_of, spelled
from schedop.schedulers.validation import validate_defaults

_DEFAULT, _OPERATORS = "default", "operator"
_SET_BY_THE_OPERATOR = (
    *(f"leaderElection.{field}" for field in ("leaderElect", "resourceName", "resourceNamespace")),
    "clientConnection.kubeconfig",
    "--config",
    "--scheduler-conf",
)


class _Row(JsonOutput):
    value: str
    # Who set the value: "default", "operator", "yours", or "disabled by you".
    source: str


class _Scheduler(JsonOutput):
    scheduler_name: str
    # By extension point, and then "args".
    sections: dict[str, list[_Row]]


class _Explanation(JsonOutput):
    file: str
    scheduler: str
    release: str
    profiles: list[_Scheduler]
    settings: list[_Row]


class _Output(JsonOutput):
    results: list[_Explanation]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    parser.add_argument("--mine", action="store_true", help="show only what differs from the defaults")
    add_output(parser, "text", *DATA_FORMATS)


def run(options: argparse.Namespace) -> int:
    sources = read_all(inputs.files_of(options))
    found = inputs.checked(sources, options.scheduler, options.kubernetes_version, options.defaults)
    if not all(checked.validated.valid for checked in found):
        return 1
    results = [_explanation(checked, only_mine=options.mine) for checked in found]
    if options.output in DATA_FORMATS:
        emit_data(options.output, _Output(results=results).text())
    else:
        say(*[line for result in results for line in ("", *_lines(result, only_mine=options.mine))][1:])
    return 0


def _explanation(checked: CheckedConfig, *, only_mine: bool) -> _Explanation:
    def shown(rows: list[_Row]) -> list[_Row]:
        return [row for row in rows if not (only_mine and row.source in (_DEFAULT, _OPERATORS))]

    validated = checked.validated
    usual = validate_defaults(validated, bare=not checked.is_profile)
    usual_pipeline, profiles = next(iter(usual.runtime.pipelines.values())), []
    for name, pipeline in validated.runtime.pipelines.items():
        sections = {heading: shown(rows) for heading, rows in _sections(pipeline, usual_pipeline)}
        profiles.append(_Scheduler(scheduler_name=name, sections=sections))
    settings = _rows(settings_of(validated), settings_of(usual), _SET_BY_THE_OPERATOR if checked.is_profile else ())
    return _Explanation(
        file=checked.source.file,
        scheduler=validated.scheduler.name,
        release=str(validated.release),
        profiles=profiles,
        settings=shown(settings),
    )


def _sections(pipeline: Pipeline, usual: Pipeline) -> Iterator[tuple[str, list[_Row]]]:
    for point in {**usual.stages, **pipeline.stages}:
        stages, usual_stages = pipeline.stages.get(point, []), usual.stages.get(point, [])
        running = {stage.plugin for stage in stages}
        rows = [_Row(value=spelled(stage), source=_DEFAULT if stage in usual_stages else "yours") for stage in stages]
        rows += [
            _Row(value=f"({stage.plugin})", source="disabled by you")
            for stage in usual_stages
            if stage.plugin not in running
        ]
        yield point, rows
    yield "args", _rows(args_of(pipeline), args_of(usual._replace(args={**pipeline.usual_args, **usual.args})))


def _rows(rows: dict[str, Leaf], usual: dict[str, Leaf], operators: tuple[str, ...] = ()) -> list[_Row]:
    def source(key: str) -> str:
        return _OPERATORS if key in operators else _DEFAULT if usual.get(key) == rows[key] else "yours"

    return [_Row(value=f"{key}: {leaf.shown}", source=source(key)) for key, leaf in rows.items()]


def _lines(explanation: _Explanation, *, only_mine: bool) -> Iterator[str]:
    def section(heading: str, rows: list[_Row]) -> list[str]:
        return [heading, *(f"    {row.value:<70}  {row.source}" for row in rows)] if rows or not only_mine else []

    for profile in explanation.profiles:
        yield f"schedulerName {json.dumps(profile.scheduler_name)} on {explanation.scheduler} {explanation.release}"
        lines = [line for heading, rows in profile.sections.items() for line in section(f"  {heading}", rows)]
        yield from lines or ["  all plugins and args are the defaults"]
    yield from section("settings", explanation.settings)
