"""Runs one trial or one canary, and turns whatever happens into a record."""

import logging
from collections.abc import Awaitable

from schedop.controller.decide.observed import Observed
from schedop.controller.decide.trial_schedule import TrialRecord, after_interruption, after_result
from schedop.kubeclient.client import ApiError
from schedop.kubeclient.clock import loop_time
from schedop.problems.text import safe, secrets_in
from schedop.proof.pod_requests import InterruptedTrialError
from schedop.proof.results import TrialKey, TrialResult

log = logging.getLogger(__name__)


async def record_run(run: Awaitable[TrialResult], key: TrialKey, before: TrialRecord, seen: Observed) -> TrialRecord:
    """Wait for a check that was started for `seen`, and return the check's new record."""
    try:
        result = await run
    except Exception as failure:
        is_bug = not isinstance(failure, ApiError | InterruptedTrialError)
        cause = safe(str(failure), secrets_in(seen.profile.spec))
        log.warning("the %s was interrupted: %s", key.purpose, cause, exc_info=is_bug, extra={"profile": seen.name})
        return after_interruption(before, cause, loop_time())
    log.info("%s of %s: %s", key.purpose, key.revision, result.outcome, extra={"profile": seen.name})
    return after_result(before, key, result._replace(started_at=seen.now), seen.timings, loop_time())
