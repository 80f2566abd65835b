"""Which of a profile's trials runs next, and when a trial is repeated."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schedop.proof.results import Purpose, TrialKey, TrialRequest, TrialResult
from schedop.state.timings import Timings

_FIRST_DELAY_AFTER_AN_INTERRUPTION = 2
_LONGEST_DELAY_AFTER_AN_INTERRUPTION = 60


class TrialRecord(NamedTuple):
    """What the runs of one trial have given so far."""

    result: TrialResult | None = None
    results: int = 0
    # Why the last run ended without a result, and how many runs in a row did.
    interruption: str = ""
    interruptions: int = 0
    # By the event loop's clock.
    due: float = 0


class NextTrial(NamedTuple):
    request: TrialRequest | None
    # Seconds until the first trial that is not due yet becomes due.
    wake_after: float | None


def next_trial(wanted: Sequence[TrialRequest], records: Mapping[TrialKey, TrialRecord], now: float) -> NextTrial:
    """Pick the first of the wanted trials that is due."""
    waits = [(request, records.get(request.key, TrialRecord()).due - now) for request in wanted]
    due = [request for request, wait in waits if wait <= 0]
    later = [wait for _, wait in waits if wait > 0]
    return NextTrial(due[0] if due else None, min(later, default=None))


def after_result(record: TrialRecord, key: TrialKey, result: TrialResult, timings: Timings, now: float) -> TrialRecord:
    """Record a result. If the trial is still wanted, it is repeated after a delay that doubles each time."""
    first = timings.first_proof_delay if key.purpose is Purpose.PROOF else timings.stuck_after
    delay = _doubled(first, record.results, timings.longest_trial_delay)
    return TrialRecord(result, record.results + 1, due=now + delay)


def after_interruption(record: TrialRecord, cause: str, now: float) -> TrialRecord:
    """Record a run that ended without a result. The last result stays, and the trial is repeated with back-off."""
    delay = _doubled(_FIRST_DELAY_AFTER_AN_INTERRUPTION, record.interruptions, _LONGEST_DELAY_AFTER_AN_INTERRUPTION)
    return record._replace(interruption=cause, interruptions=record.interruptions + 1, due=now + delay)


def _doubled(first: float, times: int, longest: float) -> float:
    return min(first * 2.0 ** min(times, 20), longest)
