"""KAI's flags. They are the same in v0.15 to v0.17."""

import re
from collections.abc import Iterator, Mapping

from schedop.gojson.gotypes import is_subdomain, label_key, label_value
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, in_range, warning
from schedop.problems.text import show
from schedop.schedulers.base import ValidationRequest
from schedop.schedulers.flags import FLAGS, read_flag, settings
from schedop.schedulers.table import Flag

_DEFAULTS = {
    "string": {
        "scheduler-name": "kai-scheduler",
        "metrics-namespace": "kai",
        "resource-reservation-app-label": "kai-resource-reservation",
        "nodepool-label-key": "kai.scheduler/node-pool",
        "queue-label-key": "kai.scheduler/queue",
        "partition-label-value": "",
        "listen-address": ":8080",
        "profiler-port": "8182",
        "pyroscope-address": "",
        "cpu-worker-node-label-key": "node-role.kubernetes.io/cpu-worker",
        "gpu-worker-node-label-key": "node-role.kubernetes.io/gpu-worker",
        "mig-worker-node-label-key": "node-role.kubernetes.io/mig-enabled",
    },
    "bool": {
        "restrict-node-scheduling": "false",
        "version": "true",
        "enable-profiler": "false",
        "log-json": "false",
        "detailed-fit-errors": "false",
        "update-pod-eviction-condition": "false",
        "schedule-csi-storage": "false",
        "use-scheduling-signatures": "true",
        "full-hierarchy-fairness": "true",
        "allow-consolidating-reclaim": "true",
    },
    "int": {
        "pyroscope-mutex-profiler-rate": "5",
        "pyroscope-block-profiler-rate": "5",
        "v": "3",
        "max-consolidation-preemptees": "16",
        "qps": "50",
        "burst": "300",
        "num-of-status-recording-workers": "5",
        "plugin-server-port": "8081",
    },
    "duration": {
        "schedule-period": "1s",
        "default-staleness-grace-period": "1m0s",
        # Upstream's help text says 5m; its constant says 2m.
        "stuck-in-releasing-threshold": "2m0s",
        "log-flush-frequency": "5s",
    },
}
KNOWN = {name: Flag(type=kind, default=value) for kind, flags in _DEFAULTS.items() for name, value in flags.items()}
DEFAULTS = {name: flag["default"] for name, flag in KNOWN.items()}
RESERVED = {
    "scheduler-conf": "the operator writes the config file; use spec.config",
    "namespace": "the operator keeps the Lease in the schedulers' namespace; remove it",
    "leader-elect": "old and new Pods overlap in a rollout, so the operator always sets it; remove it",
    "feature-gates": "use spec.featureGates",
    "help": "the scheduler would exit instead of running; remove it",
}
_LEAST = {"v": 0, "max-consolidation-preemptees": -1, "num-of-status-recording-workers": 1, "burst": 0}
_ADDRESS = re.compile(r"(|0\.0\.0\.0|\[::\]):([0-9]{1,5})")


def read_flags(request: ValidationRequest) -> tuple[dict[str, str], list[Problem]]:
    """Return the flags that the user set, in canonical form, along with their problems."""
    values: dict[str, str] = {}
    problems: list[Problem] = []
    for setting in settings(request, KNOWN):
        at, name, _ = setting
        if name in RESERVED:
            problems.append(error(Code.RESERVED, at, f"--{name} is not allowed: {RESERVED[name]}"))
            continue
        text, found = read_flag(setting, KNOWN)
        problems += found
        if setting.in_command and name in KNOWN:
            problems.append(
                warning(Code.IGNORED, at, f"--{name} is overridden by the operator's arguments; use spec.flags")
            )
        elif text is not None and not setting.in_command:
            values[name] = text
    return values, [*problems, *_rules(DEFAULTS | values), *_ports(values)]


def lease_name(flags: Mapping[str, str]) -> str:
    return "-".join(filter(None, [flags["scheduler-name"], flags["partition-label-value"]]))


def metrics_port(flags: Mapping[str, str]) -> int | None:
    address = _ADDRESS.fullmatch(flags["listen-address"])
    return int(address[2]) if address and 0 < int(address[2]) < 2**16 else None


def _rules(flags: Mapping[str, str]) -> Iterator[Problem]:
    for name, value in flags.items():
        yield from _value_problems(name, value)
    if flags["burst"] == "0" and int(flags["qps"]) > 0:
        yield error(Code.OUT_OF_RANGE, FLAGS / "burst", "is 0; use 1 or more while qps limits the rate")
    if not re.fullmatch(r"([a-zA-Z_:][a-zA-Z0-9_:]*)?", flags["metrics-namespace"]):
        text = "is not a usual metric prefix; use letters, digits and '_'"
        yield warning(Code.INVALID_VALUE, FLAGS / "metrics-namespace", text)
    yield from _name_rules(flags)


def _value_problems(name: str, value: str) -> Iterator[Problem]:
    at = FLAGS / name
    if name in KNOWN and name.endswith("-label-key") and (value or name != "nodepool-label-key"):
        yield from label_key(at, value)
    elif name in ("partition-label-value", "resource-reservation-app-label"):
        yield from label_value(at, value)
    elif name in _LEAST:
        yield from in_range(at, int(value), _LEAST[name])
    elif name in ("schedule-period", "log-flush-frequency") and (value == "0s" or value.startswith("-")):
        yield warning(Code.OUT_OF_RANGE, at, f"is {value}, so the loop never pauses; use more than 0s")
    elif name == "stuck-in-releasing-threshold" and value.startswith("-"):
        yield warning(Code.OUT_OF_RANGE, at, f"is {value}, so every terminating Pod counts as stuck; use 0s or more")


def _name_rules(flags: Mapping[str, str]) -> Iterator[Problem]:
    if not flags["scheduler-name"]:
        yield error(Code.REQUIRED, FLAGS / "scheduler-name", "is empty")
    elif flags["scheduler-name"] == "default-scheduler":
        yield error(Code.RESERVED, FLAGS / "scheduler-name", "would race the cluster's own scheduler for every Pod")
    elif not is_subdomain(lease_name(flags)):
        at = FLAGS / ("partition-label-value" if is_subdomain(flags["scheduler-name"]) else "scheduler-name")
        text = f"makes the Lease's name {show(lease_name(flags))}; use lower-case letters, digits, '-' and '.'"
        yield error(Code.CANNOT_SCHEDULE, at, text)
    if flags["partition-label-value"] and not flags["nodepool-label-key"]:
        yield warning(
            Code.IGNORED, FLAGS / "partition-label-value", "selects no nodes while nodepool-label-key is empty"
        )


def _ports(written: Mapping[str, str]) -> Iterator[Problem]:
    flags = DEFAULTS | dict(written)
    ports = {"listen-address": metrics_port(flags), "plugin-server-port": int(flags["plugin-server-port"])}
    if ports["listen-address"] is None:
        text = f"is {show(flags['listen-address'])}; use the form :8080, so that the Pod's probe can reach it"
        yield error(Code.INVALID_VALUE, FLAGS / "listen-address", text)
    yield from in_range(FLAGS / "plugin-server-port", ports["plugin-server-port"], 0, 65535)
    if not re.fullmatch("[0-9]{1,5}", flags["profiler-port"]) or int(flags["profiler-port"]) > 65535:
        yield error(
            Code.INVALID_VALUE, FLAGS / "profiler-port", f"is {show(flags['profiler-port'])}; use a port number"
        )
    elif flags["enable-profiler"] == "true":
        ports["profiler-port"] = int(flags["profiler-port"])
    for name, port in ports.items():
        others = [other for other in ports if other != name and ports[other] == port]
        if port and others and name in written:
            yield error(Code.CONFLICT, FLAGS / name, f"uses port {port}, and so does {others[0]}; change one")
