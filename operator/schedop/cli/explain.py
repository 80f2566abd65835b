"""`schedop explain`"""

import argparse
import json
from collections.abc import Iterator

from schedop.cli import inputs
from schedop.files.sources import read_all
from schedop.problems.output import say
from schedop.schedulers.base import Pipeline
from schedop.schedulers.effective import Leaf, args_of, settings_of, spelled
from schedop.schedulers.validation import ValidatedSpec, validate_defaults

_DEFAULT, _OPERATORS = "default", "operator"
_SET_BY_THE_OPERATOR = (
    *(f"leaderElection.{field}" for field in ("leaderElect", "resourceName", "resourceNamespace")),
    "clientConnection.kubeconfig",
    "--config",
    "--scheduler-conf",
)
# Each row's text and mark.
_Rows = list[tuple[str, str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    parser.add_argument("--mine", action="store_true", help="show only what differs from the defaults")


def run(options: argparse.Namespace) -> int:
    sources = read_all(options.files)
    found = inputs.checked(sources, options.scheduler, options.kubernetes_version, options.defaults)
    if not all(each.validated.valid for each in found):
        return 1
    for number, each in enumerate(found):
        if number:
            say("")
        say(*_explained(each.validated, each.is_profile, options.mine))
    return 0


def _explained(validated: ValidatedSpec, is_profile: bool, only_mine: bool) -> Iterator[str]:
    usual = validate_defaults(validated, bare=not is_profile)
    for name, pipeline in validated.runtime.pipelines.items():
        yield f"schedulerName {json.dumps(name)} on {validated.scheduler.name} {validated.release}"
        sections = _sections(pipeline, next(iter(usual.runtime.pipelines.values())))
        lines = [line for heading, rows in sections for line in _lines(f"  {heading}", rows, only_mine)]
        yield from lines or ["  all plugins and args are the defaults"]
    settings = _rows(settings_of(validated), settings_of(usual), _SET_BY_THE_OPERATOR if is_profile else ())
    yield from _lines("settings", settings, only_mine)


def _sections(pipeline: Pipeline, usual: Pipeline) -> Iterator[tuple[str, _Rows]]:
    for point in {**usual.stages, **pipeline.stages}:
        stages, usual_stages = pipeline.stages.get(point, []), usual.stages.get(point, [])
        running = {stage.plugin for stage in stages}
        rows = [(spelled(stage), _DEFAULT if stage in usual_stages else "yours") for stage in stages]
        yield (
            point,
            rows + [(f"({each.plugin})", "disabled by you") for each in usual_stages if each.plugin not in running],
        )
    yield "args", _rows(args_of(pipeline), args_of(usual._replace(args={**pipeline.usual_args, **usual.args})))


def _rows(rows: dict[str, Leaf], usual: dict[str, Leaf], operators: tuple[str, ...] = ()) -> _Rows:
    def mark(key: str) -> str:
        return _OPERATORS if key in operators else _DEFAULT if usual.get(key) == rows[key] else "yours"

    return [(f"{key}: {leaf.shown}", mark(key)) for key, leaf in rows.items()]


def _lines(heading: str, rows: _Rows, only_mine: bool) -> list[str]:
    shown = [f"    {text:<70}  {mark}" for text, mark in rows if not (only_mine and mark in (_DEFAULT, _OPERATORS))]
    return [heading, *shown] if shown or not only_mine else []
