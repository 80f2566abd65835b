"""Which trial runs next."""

import pytest

from schedop.controller.decide.trial_schedule import Running, TrialRecord, after_result, next_trial
from schedop.proof.results import Purpose, TrialKey, TrialRequest, TrialResult
from schedop.state.rollout_state import ProofOutcome
from schedop.state.timings import Timings
from tests.support.observed import RECORDS
from tests.support.offline import table

A = RECORDS["a"]
PROOF, DIAGNOSIS = (TrialRequest(TrialKey.of(purpose, A), A, A) for purpose in (Purpose.PROOF, Purpose.DIAGNOSIS))
# The fifth diagnosis in a row began at 500 by the wall clock, and ended at 0.
PASSED = after_result(
    TrialRecord(results=4), DIAGNOSIS.key, TrialResult(ProofOutcome.PROVED, started_at=500), Timings(), 0
)
CASES = {
    "the most urgent goes first": (DIAGNOSIS, {}, None, 0, Purpose.DIAGNOSIS),
    "a running proof keeps its turn": (DIAGNOSIS, {}, Running(PROOF.key, 0), 29, Purpose.PROOF),
    "but not for ever": (DIAGNOSIS, {}, Running(PROOF.key, 0), 30, Purpose.DIAGNOSIS),
    "and longer each time": (
        DIAGNOSIS,
        {PROOF.key: TrialRecord(preemptions=2)},
        Running(PROOF.key, 0),
        119,
        Purpose.PROOF,
    ),
    "a diagnosis backs off": (DIAGNOSIS._replace(suspected_at=500), {DIAGNOSIS.key: PASSED}, None, 599, Purpose.PROOF),
    "unless another Pod is stuck": (
        DIAGNOSIS._replace(suspected_at=501),
        {DIAGNOSIS.key: PASSED},
        None,
        60,
        Purpose.DIAGNOSIS,
    ),
    "at most once a minute": (DIAGNOSIS._replace(suspected_at=501), {DIAGNOSIS.key: PASSED}, None, 59, Purpose.PROOF),
}


@pytest.mark.parametrize(("diagnosis", "records", "running", "now", "purpose"), **table(CASES))
def test_the_next_trial(diagnosis, records, running, now, purpose):
    assert next_trial([diagnosis, PROOF], records, running, Timings(), now).request.key.purpose is purpose
