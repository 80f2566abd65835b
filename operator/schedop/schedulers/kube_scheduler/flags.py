"""kube-scheduler's flags."""

import re
from collections.abc import Iterator

from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, one_of, table_error, warning
from schedop.problems.text import show
from schedop.schedulers.flags import Setting, as_args, default_of, read_flag, settings, unmounted, unverified_flags
from schedop.schedulers.kube_scheduler.legacy import RETIRED_FLAGS, SEE_MIGRATE, VOID_FLAGS
from schedop.schedulers.kube_scheduler.plugin import Build
from schedop.schedulers.table import table

_SERVICE_ACCOUNT = "the scheduler connects with its ServiceAccount; remove it"
_PROBED = "the operator probes port 10259 on the Pod's address; remove it"
_EXITS = "the scheduler would exit instead of running; remove it"
RESERVED_FLAGS = {
    "config": "the operator writes the config file; use spec.config",
    "master": _SERVICE_ACCOUNT,
    "kubeconfig": _SERVICE_ACCOUNT,
    "write-config-to": f"{_EXITS} and use `schedop render --only config`",
    "help": _EXITS,
    "version": f"{_EXITS} and use spec.version",
    "secure-port": _PROBED,
    "bind-address": _PROBED,
    "feature-gates": "use spec.featureGates",
    "emulated-version": "it changes the defaults behind the operator's back; use spec.version",
    "min-compatibility-version": "it changes the gates' defaults behind the operator's back; use spec.featureGates",
}
_FILES = re.compile(r".*-(file|kubeconfig|manifest|dir)")
_ALPHA_LOGGING = re.compile(r"log-(json|text)-.*")


def read_flags(build: Build) -> tuple[list[str], list[Problem]]:
    """Return the arguments for the flags that differ from their defaults, and the flags' problems."""
    known = table(build.minor).flags
    problems: list[Problem] = []
    effective: dict[str, Setting] = {}
    passed_on: dict[str, str] = {}
    for setting in settings(build.request, known):
        text, found = _read_setting(setting, build)
        problems += found
        if text is None:
            continue
        if build.request.lenient or setting.name not in known or text != default_of(known[setting.name]):
            effective[setting.name] = setting._replace(value=text)
            if not setting.in_command:
                passed_on[setting.name] = text
    args = as_args(unverified_flags(build.request, problems) | passed_on)
    for setting in effective.values():
        problems += _logging_problems(setting, effective, build)
        problems += _value_problems(setting, build)
    return args, problems


def _read_setting(setting: Setting, build: Build) -> tuple[str | None, list[Problem]]:
    """Return the flag's value, or None if the flag cannot take effect, and its problems."""
    (at, name, _), known = setting, table(build.minor).flags
    if name in RESERVED_FLAGS or name.startswith("leader-elect"):
        advice = RESERVED_FLAGS.get(name, "the operator sets the Lease; its timings go in spec.config.leaderElection")
        return None, [error(Code.RESERVED, at, f"--{name[:80]} is not allowed: {advice}")]
    if name in RETIRED_FLAGS:
        return None, [error(Code.LEGACY, at, f"--{name} is gone; use {RETIRED_FLAGS[name]}; {SEE_MIGRATE}")]
    text, problems = read_flag(setting, known)
    if build.request.custom_plugins and name not in known and text is not None:
        # The user's own image may register flags for its plugins.
        problems = [problem._replace(severity="Warning") for problem in problems]
    if name in VOID_FLAGS:
        field = FieldPath(("spec", "config", *VOID_FLAGS[name]))
        ignored = warning(Code.IGNORED_FLAG, at, f"--{name} is ignored beside a config file; use {field}")
        return None, [*problems, ignored]
    return text, problems


def _logging_problems(setting: Setting, flags: dict[str, Setting], build: Build) -> Iterator[Problem]:
    at, name, value = setting
    if name == "logging-format" and value != "text":
        yield from one_of(at, value, ["text", "json"])
        if "vmodule" in flags:
            yield error(Code.CONFLICT, flags["vmodule"].at, "works only with the logging-format text")
        if "LoggingBetaOptions" not in build.gates:
            yield table_error(Code.CONFLICT, at, "needs the feature gate LoggingBetaOptions")
    elif _ALPHA_LOGGING.fullmatch(name) and value != "0" and "LoggingAlphaOptions" not in build.gates:
        yield table_error(Code.CONFLICT, at, "needs the feature gate LoggingAlphaOptions")


def _value_problems(setting: Setting, build: Build) -> Iterator[Problem]:
    at, name, value = setting
    if name == "show-hidden-metrics-for-version" and value != f"1.{build.minor - 1}":
        yield error(Code.INVALID_VALUE, at, f'is {show(value)}; use the previous minor, "1.{build.minor - 1}"')
    elif name == "log-flush-frequency" and value.startswith("-"):
        yield error(Code.OUT_OF_RANGE, at, f"is {value}; use more than 0s")
    elif name == "allow-metric-labels" and not re.match(r'"?[a-zA-Z_:][\w:]*,[a-zA-Z_]\w*=', value):
        yield error(Code.INVALID_VALUE, at, f"is {show(value)}; use the form metric,label=value1,value2")
    elif _FILES.fullmatch(name):
        yield from unmounted(build.request, at, value)
