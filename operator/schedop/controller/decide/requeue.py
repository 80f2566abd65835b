"""When to look at a profile again, for what no watch reports."""

from schedop.api.status import Reason
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.leases import GONE_SECONDS
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import availability
from schedop.controller.decide.rollback import rollback_pair
from schedop.state.views import Pod

# How often to check whether someone else's object is gone, or whether a Pod has waited too long.
RECHECK_SECONDS = 5.0
# After this long, a refused Pod template is sent to the API server again.
REFUSAL_SECONDS = 15.0
_JUST_AFTER = 0.1


def requeue_after(seen: Observed, decision: Decision) -> float | None:
    """Return the seconds until the next reconcile, or None if only a watch event can change anything."""
    moments = seen.lease_expires, seen.leaderless_at
    waits = [moment - seen.now + _JUST_AFTER for moment in moments if moment > seen.now]
    has_conflict = decision.blocker and decision.blocker.reason is Reason.RESOURCE_CONFLICT
    is_down_in_window = rollback_pair(seen) and availability(seen).reason is not Reason.SERVING
    is_trial_starting = any(not pod.is_ready for pod in seen.trial_pods)
    if has_conflict or is_down_in_window or is_trial_starting or any(map(_is_waiting, seen.pods)):
        waits.append(RECHECK_SECONDS)
    if seen.lease and seen.lease.duration > GONE_SECONDS:
        waits.append(GONE_SECONDS / 4)
    if decision.is_refused:
        waits.append(REFUSAL_SECONDS + _JUST_AFTER)
    return min(waits, default=None)


def _is_waiting(pod: Pod) -> bool:
    return bool(pod.unscheduled) or any(container.waiting_reason for container in pod.containers)
