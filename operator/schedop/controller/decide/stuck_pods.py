"""Which Pods are stuck, and which of those raise a suspicion against the scheduler.

A Pod is *overdue* once it has had an error or no answer for a minute. Any tenant can create such a Pod, so nothing here
is evidence by itself. `scheduling` and `rollback` say what confirms a suspicion.
"""

from collections.abc import Sequence

from schedop.api.profile import KAI
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import ANY_RESOURCE, PendingPod
from schedop.pods.pending import PendingState
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, warning
from schedop.problems.text import safe, secrets_in
from schedop.proof.results import Purpose, TrialKey, TrialResult
from schedop.schedulers.kube_scheduler.messages import failing_url, is_extenders_reply
from schedop.schedulers.kube_scheduler.trial import ExtenderInfo
from schedop.state.rollout_state import ProofOutcome

# Pods' times have whole seconds and come from another clock, and a scheduler binds several Pods at once.
SLACK_SECONDS = 5
_PODS_NAMED = 3


def why_unwatched(seen: Observed) -> str | None:
    if seen.serving and seen.serving.info.scheduler == KAI:
        return "KAI gives no answer to a Pod without a queue or of another shard, so a missing answer proves nothing"
    if seen.pending.refusal:
        return f"the operator may not watch Pods: {seen.pending.refusal}"
    return None


def overdue(seen: Observed, state: PendingState | None = None) -> list[PendingPod]:
    """Return the overdue Pods of the serving revision, the oldest first."""
    return [] if why_unwatched(seen) else [pod for pod in seen.overdue_pods if state in (None, pod.state)]


def check_result(seen: Observed, purpose: Purpose) -> TrialResult | None:
    """Return the latest result of the serving revision's canary or diagnosis."""
    return seen.trials.results.get(TrialKey.of(purpose, seen.serving)) if seen.serving else None


def in_silence(seen: Observed) -> list[PendingPod]:
    """Return the overdue Pods without an answer, if no other Pod has had an answer for as long either."""
    is_silent = seen.now - seen.pending.last_answer(seen.served_names) >= seen.timings.stuck_after
    return overdue(seen, PendingState.UNANSWERED) if is_silent else []


def passed_over(seen: Observed) -> list[PendingPod]:
    """Return the overdue Pods without an answer that a later Pod or a canary has overtaken.

    The other unanswered Pods may just be far back in a long queue.
    """
    if seen.led_since is None:
        return []
    answered = [entry for queue in seen.pending.of(seen.served_names) for entry in queue.youngest_answered.items()]
    canary = check_result(seen, Purpose.CANARY)
    canary_sent = canary.started_at if canary and canary.outcome is ProofOutcome.PROVED else 0
    found = []
    for pod in overdue(seen, PendingState.UNANSWERED):
        # A new leader queues the Pods that it finds in no particular order.
        queued = max(pod.since, seen.led_since) + SLACK_SECONDS
        if canary_sent > queued or any(priority <= pod.priority and since > queued for priority, since in answered):
            found.append(pod)
    return found


def stuck(seen: Observed) -> list[PendingPod]:
    """Return the Pods that have had an error, or have been passed over, for a minute. The oldest is first."""
    return sorted([*overdue(seen, PendingState.ERROR), *passed_over(seen)], key=lambda pod: pod.since)


def since_last_binding(seen: Observed, pods: Sequence[PendingPod]) -> list[PendingPod]:
    """Keep only the Pods that became stuck after the last binding."""
    last_bound = seen.pending.last_bound(seen.served_names)
    return [pod for pod in pods if pod.since + SLACK_SECONDS > last_bound]


def has_similar_pod_been_bound(seen: Observed, pod: PendingPod) -> bool:
    """Return whether, since the Pod became stuck, Pods were bound for all the extended resources that it asks for."""
    bound = (seen.pending.last_bound(seen.served_names, resource) for resource in pod.resources or [ANY_RESOURCE])
    return min(bound) >= pod.since + SLACK_SECONDS


def may_be_binders_fault(binder: ExtenderInfo, pod: PendingPod) -> bool:
    """Return whether a stuck Pod could be stuck in its bind extender. Other errors never count against the extender."""
    if not binder.manages(pod.resources):
        return False
    if pod.state is PendingState.UNANSWERED:
        return not pod.is_oversized
    return (failing_url(pod.error) or "").endswith(f"/{binder.bind_verb}") or is_extenders_reply(pod.error)


def describe(pod: PendingPod) -> str:
    return f"the Pod {pod} " + (f"has the error: {pod.error}" if pod.error else "gets no answer, while later Pods do")


def stuck_pod_warnings(seen: Observed, pods: Sequence[PendingPod], ignored: Sequence[str]) -> list[Problem]:
    """Return a warning that names the oldest stuck Pods. It has no count, so that the status seldom changes."""
    if not pods or Code.PODS_STUCK in ignored:
        return []
    named = ", ".join(map(str, pods[:_PODS_NAMED])) + (" and others" if pods[_PODS_NAMED:] else "")
    text = f"stuck, although no check has found a fault in the scheduler: {named}; {describe(pods[0])}"
    return [warning(Code.PODS_STUCK, SPEC, safe(text, secrets_in(seen.profile.spec)))]
