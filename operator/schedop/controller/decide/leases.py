"""When a scheduler's Lease is held by a process that is known to be dead."""

from schedop.api import names
from schedop.controller.decide.observed import Observed
from schedop.state.views import Lease

# No kubelet confirms the end of a Pod that was removed by force. But a live holder renews twice in this time.
GONE_SECONDS = 120


def abandoned_lease(seen: Observed) -> Lease | None:
    """Return the Lease if its holder is known to be dead.

    While the holder's node is unreachable, the holder's Pod reports nothing, and the Lease is left alone.
    """
    lease = seen.lease
    if lease is None or not lease.host.startswith(f"{names.child_name(seen.name)}-"):
        return None
    holder = next((pod for pod in (*seen.pods, seen.departed) if pod and pod.meta.name == lease.host), None)
    # A container gets a new identity at each start. So a holder that took the Lease before the container's exit is
    # dead.
    if holder and lease.acquired < holder.scheduler_exited_at:
        return lease
    is_gone = all(pod.meta.name != lease.host for pod in seen.pods)
    is_overdue = seen.now >= max(lease.renewed, seen.watch_healthy_since) + GONE_SECONDS
    return lease if is_gone and is_overdue and lease.duration > GONE_SECONDS else None
