"""Every text that a spec can hold, as a long near miss. A check that is not linear would cost the operator its Lease."""

import re
import signal
from contextlib import contextmanager
from typing import get_args, get_origin

import pytest

from schedop.api.profile import Spec
from schedop.gojson.decoding import Model
from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.text import masked, safe
from schedop.resources.refusals import refusal_problems, security_problems
from schedop.schedulers import table
from schedop.schedulers.crash_logs import last_error
from schedop.schedulers.kai import flags as kai_flags
from schedop.schedulers.kai import plugins as kai_plugins
from schedop.schedulers.kai.config import Configuration016
from schedop.schedulers.kube_scheduler.config import Configuration
from schedop.schedulers.validation import scheduler_named, validate_spec
from tests.support.observed import RECORDS

LENGTH = 60_000
SHAPES = [("", "1", "x!"), ("http://", "a", " "), ("", "1s", "!"), ("", "a=1,", "="), ("", "://?a.", " @")]
NEAR_MISSES = [start + unit * (LENGTH // len(unit)) + end for start, unit, end in SHAPES]


@contextmanager
def watchdog(seconds=2):
    """Stop a check after a limit of CPU time. A linear check needs a hundredth of that limit, on any machine."""

    def bark(*_):
        raise AssertionError("this does not take linear time")

    before = signal.signal(signal.SIGVTALRM, bark)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def holding(annotation, text):
    """Return one value of this type for each of its fields that takes text."""
    if annotation is str:
        yield text
    elif isinstance(annotation, type) and issubclass(annotation, Model):
        for name, field in annotation.model_fields.items():
            yield from ({field.alias or name: value} for value in holding(field.annotation, text))
    elif get_origin(annotation) is list:
        yield from ([value] for value in holding(get_args(annotation)[0], text))
    elif get_origin(annotation) is dict:
        yield {text: None}
        yield from ({"cpu": value} for value in holding(get_args(annotation)[1], text))
    else:
        for inner in get_args(annotation):
            yield from holding(inner, text)


def own_fields(text):
    yield from holding(Spec, text)
    yield {"workload": {"resources": {"limits": {"cpu": text}}}}
    container = {
        "name": "scheduler",
        "command": [text, f"--{text}", f"--v={text}"],
        "volumeMounts": [{"mountPath": text}],
    }
    yield {"workload": {"podTemplate": {"metadata": {"labels": {text: text}}, "spec": {"containers": [container]}}}}


def kube_scheduler(text):
    yield from ({"config": config} for config in holding(Configuration, text))
    yield {"flags": dict.fromkeys(table.table(table.NEWEST).flags, text)}


def plugin_args(text):
    scheduler = scheduler_named("scheduler-plugins")
    for name, plugin in scheduler.registry(max(scheduler.releases)).items():
        for args in holding(plugin.args, text):
            enabled = {"multiPoint": {"enabled": [{"name": name}]}}
            profile = {"plugins": enabled, "pluginConfig": [{"name": name, "args": args}]}
            yield {"scheduler": "scheduler-plugins", "config": {"profiles": [profile]}}


def kai(text):
    options = [{"name": name, "arguments": dict.fromkeys(known, text)} for name, known in kai_plugins.ARGUMENTS.items()]
    header = {"scheduler": "kai", "version": "v0.17.0"}
    yield from (header | {"config": config} for config in holding(Configuration016, text))
    yield header | {"config": {"tiers": [{"plugins": options}]}}
    yield header | {"flags": dict.fromkeys(kai_flags.KNOWN, text)}


@pytest.mark.parametrize("text", NEAR_MISSES, ids=[unit for _, unit, _ in SHAPES])
@pytest.mark.parametrize("specs", [own_fields, kube_scheduler, plugin_args, kai])
def test_every_field(specs, text):
    refused = 0
    for spec in specs(text):
        with watchdog():
            problems = validate_spec("p", spec).problems
            assert all(len(problem.message) + len(str(problem.field)) < 2000 for problem in problems), str(spec)[:200]
        refused += bool(problems)
    assert refused > 5


@pytest.mark.parametrize(
    "unit", ["1", "@", ":@", "?a", "&", "://", ", a (", '"', "[", "unmarshal ", ".go:1", '"ts":1', "- "]
)
def test_what_is_written_and_what_the_cluster_quotes_back(unit):
    text, revision = unit * (LENGTH // len(unit)) + "=\n", RECORDS["a"].revision
    causes = [{"field": f"spec.template.{text}", "message": text}]
    status = {"code": 400, "message": f"cannot be handled as a Deployment: {text}", "details": {"causes": causes}}
    with watchdog():
        assert safe(text).isprintable()
        assert to_yaml(masked({text: text}))
        assert last_error(f"\t{text[:4096]}", "logs")
        assert refusal_problems(status, revision)
        assert len(list(security_problems([f'would violate PodSecurity "r": {text}'], revision))) < 2


def test_the_watchdog_barks():
    with pytest.raises(AssertionError, match="linear"), watchdog(0.2):
        re.fullmatch(r"[0-9]+\.?[0-9]*", NEAR_MISSES[0])
