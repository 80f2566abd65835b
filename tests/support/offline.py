"""Small helpers for the tests that need no cluster."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import pytest

from schedop.cli.main import dispatch
from schedop.gojson.yaml_reader import read_documents
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))


def load(text):
    """The value of a snippet of YAML."""
    return next((document.value for document in read_documents(text.encode())), None)


def validate_saved(spec, version="1.34"):
    return validate_spec("test", load(spec) if isinstance(spec, str) else spec, Release.parse(version))


def findings(verdict, below="spec."):
    """Return the problems as a set of "Error Code field", so that an extra problem fails a comparison too."""
    return {f"{p.severity} {p.code} {str(p.field).removeprefix(below)}" for p in verdict.problems}


def args_of(verdict, plugin):
    args = next(iter(verdict.runtime.pipelines.values())).args[plugin]
    return {key: value for key, value in args.items() if key not in ("apiVersion", "kind")}


def table(cases):
    """Arguments for `parametrize`, from a dict whose keys state the rules."""
    return {"argvalues": list(cases.values()), "ids": list(cases)}


class Result(NamedTuple):
    code: int
    out: str
    err: str


def schedop(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = dispatch([str(argument) for argument in arguments])
        except SystemExit as refusal:
            code = refusal.code
    return Result(code, out.getvalue(), err.getvalue())


def first_is_quick(values):
    """Parameters of which `make test` runs the first, and `make test-full` runs all."""
    first, *others = values
    return [first, *(pytest.param(value, marks=pytest.mark.full) for value in others)]
