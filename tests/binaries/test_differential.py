"""Our verdicts and defaults against the real binaries of 1.29 to 1.34."""

import pytest

from schedop.controlplane import binaries
from schedop.schedulers.crash_logs import last_error
from tests.binaries import differential
from tests.support.generator import Case
from tests.support.offline import first_is_quick, load, table
from tools.reference import HEADER, ask

# Each was a disagreement once, or is a quirk of upstream that its documentation does not mention.
QUIRKS = {
    "a duration held by value cannot be null": ("leaderElection: {retryPeriod: null}", False),
    "nor can an extender's": ("extenders: [{urlPrefix: x, httpTimeout: null}]", False),
    "nameless args in a later profile count as the queue sort's": (
        "profiles: [{schedulerName: a}, {schedulerName: b, pluginConfig: [{name: '', args: {a: 1}}]}]",
        False,
    ),
    "args of a plugin that takes none are kept": (
        "profiles: [{pluginConfig: [{name: ImageLocality, args: {a: 1}}]}]",
        True,
    ),
    "the name NodeResourcesFitArgs is refused": ("profiles: [{pluginConfig: [{name: NodeResourcesFitArgs}]}]", False),
    "a disabled NodeResourcesFit's args are not checked": (
        "profiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}, "
        "pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: x}}}]}]",
        True,
    ),
    "a negative weight passes while the sum stays positive": (
        "profiles: [{plugins: {multiPoint: {enabled: [{name: ImageLocality, weight: -3}]}}}]",
        True,
    ),
    "extenders overwrite ignoredResources before they are checked": (
        "{extenders: [{urlPrefix: x, managedResources: [{name: a.com/b, ignoredByScheduler: true}]}], "
        "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {ignoredResources: [a b]}}]}]}",
        True,
    ),
}


@pytest.mark.parametrize("minor", first_is_quick(sorted(binaries.RELEASES, reverse=True)))
def test_generated_configs(minor):
    outcomes = list(differential.run(range(minor * 1000, minor * 1000 + 60), (minor,)))
    assert [(case.seed, disagreement) for case, _, disagreement in outcomes if disagreement] == []
    assert 10 < sum(starts for _, starts, _ in outcomes) < 50, "the cases must be a mix of valid and broken"


@pytest.mark.parametrize(("config", "starts"), **table(QUIRKS))
def test_quirks(config, starts):
    assert differential.compare(Case(0, 34, HEADER | load(config), {}, {})) == (starts, None)


@pytest.mark.parametrize(("minor", "starts"), [(30, True), (31, True), (32, False)])
def test_ebs_limits_outlives_its_removal_under_multi_point(minor, starts):
    config = HEADER | load("profiles: [{plugins: {multiPoint: {enabled: [{name: EBSLimits}]}}}]")
    assert differential.compare(Case(0, minor, config, {}, {})) == (starts, None)


def test_the_comparison_notices_another_minor():
    _, disagreement = differential.compare(Case(0, 34, HEADER, {}, {}), binaries.server("kube-scheduler", 30))
    assert disagreement.startswith("defaults")


def test_a_real_panic_is_called_one_whether_or_not_its_first_line_is_kept():
    args = "{name: NodeResourcesFit, args: {scoringStrategy: {type: RequestedToCapacityRatio}}}"
    log = ask(binaries.server("kube-scheduler"), HEADER | load(f"profiles: [{{pluginConfig: [{args}]}}]")).log
    assert last_error(log, "LOGS").startswith("panic: runtime error: invalid memory address")
    assert last_error(log[-1024:], "LOGS") == "it panicked; `LOGS` shows the whole trace"
