"""Values that a scheduler accepts and then stalls on, and those of real clusters, which must pass."""

import pytest

from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.schedulers.validation import scheduler_named, validate_config
from tests.support.offline import findings, load, table, validate_saved


def election(lease, renew, retry):
    return f"leaderElection: {{leaseDuration: {lease}, renewDeadline: {renew}, retryPeriod: {retry}}}"


def extender(fields):
    return f"extenders: [{{urlPrefix: 'http://a', {fields}}}]"


def preferring(weight):
    term = f"{{weight: {weight}, preference: {{matchExpressions: [{{key: a, operator: Exists}}]}}}}"
    args = f"{{addedAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    return f"profiles: [{{pluginConfig: [{{name: NodeAffinity, args: {args}}}]}}]"


CASES = {
    "OpenShift": (election("137s", "107s", "26s"), []),
    "on a single node": (election("270s", "240s", "60s"), []),
    "quick hand-overs": (election("15s", "10s", "250ms"), []),
    "a Lease of a day": (election("24h", "10s", "2s"), ["leaseDuration"]),
    "a standby that seldom asks": (election("5m", "4m", "61s"), ["retryPeriod"]),
    "or floods the server": (election("15s", "10s", "1ms"), ["retryPeriod"]),
    "a leader that one slow request ends": (election("15s", "500ms", "100ms"), ["renewDeadline"]),
    "one request a second": ("clientConnection: {qps: 1, burst: 1}", []),
    "no limit": ("clientConnection: {qps: -1}", []),
    "fewer": ("clientConnection: {qps: 0.9}", ["qps"]),
    "YAML cannot be watched": (
        "clientConnection: {acceptContentTypes: 'application/YAML, */*'}",
        ["acceptContentTypes"],
    ),
    "and is asked for if it is sent": ("clientConnection: {contentType: application/yaml}", ["contentType"]),
    "a first back-off of an hour": (
        "podInitialBackoffSeconds: 3600, podMaxBackoffSeconds: 3600",
        ["podInitialBackoffSeconds"],
    ),
    "Stork's timeout": (extender("filterVerb: f, httpTimeout: 5m"), []),
    "a longer one": (extender("filterVerb: f, httpTimeout: 1h, ignorable: true"), ["httpTimeout"]),
    "none": (extender("prioritizeVerb: p, weight: 1, httpTimeout: -1s"), ["httpTimeout"]),
    "a tiny one": (extender("bindVerb: b, httpTimeout: 30us"), ["httpTimeout"]),
    "that is never used": (extender("httpTimeout: 30us"), []),
    "a preference": (preferring(100), []),
    "a negative one": (preferring(-1), ["weight"]),
}


@pytest.mark.parametrize(("config", "fields"), **table(CASES))
def test_what_stalls(config, fields):
    problems = validate_saved(f"{{config: {{{config}}}, ignoreWarnings: [HiddenFromAutoscalers]}}").problems
    assert [(problem.severity, problem.code, problem.field[-1]) for problem in problems] == [
        ("Error", "Stalls", f) for f in fields
    ]


@pytest.mark.parametrize(("version", "is_valid"), [("1.29", False), ("1.31", False), ("1.32", True)])
def test_cbor_needs_a_client_that_falls_back(version, is_valid):
    assert validate_saved("config: {clientConnection: {contentType: application/cbor}}", version).valid == is_valid


def test_a_bare_config_is_only_warned():
    config = load(election("24h", "10s", "2s")) | {"apiVersion": API_VERSION, "kind": KIND}
    assert findings(validate_config(config, scheduler_named(None))) == {"Warning Stalls leaderElection.leaseDuration"}


def test_the_history_has_a_limit():
    assert findings(validate_saved("rollout: {historyLimit: 101}")) == {"Error OutOfRange rollout.historyLimit"}
