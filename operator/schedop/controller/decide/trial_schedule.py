"""Which of a profile's trials runs next, and when a trial or a canary is repeated."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schedop.proof.results import Purpose, TrialKey, TrialRequest, TrialResult
from schedop.state.rollout_state import ProofOutcome
from schedop.state.timings import Timings

_FIRST_DELAY_AFTER_AN_INTERRUPTION = 2
_LONGEST_DELAY_AFTER_AN_INTERRUPTION = 60
_FIRST_TURN_SECONDS = 30


class TrialRecord(NamedTuple):
    """What the runs of one check have given so far. Times are by the event loop's clock."""

    result: TrialResult | None = None
    results: int = 0
    # Why the last run ended without a result, and how many runs in a row did.
    interruption: str = ""
    interruptions: int = 0
    due: float = 0
    # When the check is due if another Pod has become stuck since its last run.
    due_on_suspicion: float = 0
    # How often the trial had to make way for a more urgent trial.
    preemptions: int = 0


class Running(NamedTuple):
    key: TrialKey
    since: float


class NextTrial(NamedTuple):
    request: TrialRequest | None
    # The seconds after which another trial may become due.
    wake_after: float | None


def seconds_until_due(request: TrialRequest, record: TrialRecord, now: float) -> float:
    is_outdated = record.result is not None and request.suspected_at > record.result.started_at
    return (record.due_on_suspicion if is_outdated else record.due) - now


def next_trial(
    wanted: Sequence[TrialRequest],
    records: Mapping[TrialKey, TrialRecord],
    running: Running | None,
    timings: Timings,
    now: float,
) -> NextTrial:
    """Pick the first of the wanted trials that is due.

    A running trial keeps its turn for a time that doubles with each preemption. So a proof that cannot start does not
    block a diagnosis, and a tenant who provokes diagnoses does not block a slow proof.
    """
    waits = [(request, seconds_until_due(request, records.get(request.key, TrialRecord()), now)) for request in wanted]
    due = [request for request, wait in waits if wait <= 0]
    later = [wait for _, wait in waits if wait > 0]
    under_way = next((request for request in wanted if running and request.key == running.key), None)
    if running and under_way and due[:1] != [under_way]:
        preemptions = records.get(running.key, TrialRecord()).preemptions
        left = running.since + _doubled(_FIRST_TURN_SECONDS, preemptions, timings.longest_trial_delay) - now
        if left > 0:
            return NextTrial(under_way, left)
    return NextTrial(due[0] if due else None, min(later, default=None))


def after_result(record: TrialRecord, key: TrialKey, result: TrialResult, timings: Timings, now: float) -> TrialRecord:
    """Record a result. If the check is still wanted, it is repeated after a delay that doubles each time."""
    first = timings.stuck_after if key.purpose is Purpose.DIAGNOSIS else timings.first_proof_delay
    # A canary costs little, and a failed canary keeps the route paused.
    is_failed_canary = key.purpose is Purpose.CANARY and result.outcome is ProofOutcome.FAILED
    delay = _doubled(first, record.results, timings.stuck_after if is_failed_canary else timings.longest_trial_delay)
    return TrialRecord(
        result, record.results + 1, due=now + delay, due_on_suspicion=now + first, preemptions=record.preemptions
    )


def after_interruption(record: TrialRecord, cause: str, now: float) -> TrialRecord:
    """Record a run that ended without a result. The last result stays, and the check is repeated with back-off."""
    due = now + _doubled(_FIRST_DELAY_AFTER_AN_INTERRUPTION, record.interruptions, _LONGEST_DELAY_AFTER_AN_INTERRUPTION)
    return record._replace(interruption=cause, interruptions=record.interruptions + 1, due=due, due_on_suspicion=due)


def _doubled(first: float, times: int, longest: float) -> float:
    return min(first * 2.0 ** min(times, 20), longest)
