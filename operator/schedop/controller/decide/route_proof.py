"""A route that is new or wider starts only after a proof on the Pods that it would take."""

from schedop.api.profile import KAI
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.observed import Observed
from schedop.proof.results import (
    Purpose,
    RoutedPods,
    TrialKey,
    TrialRequest,
    differ_only_in_scores,
    with_the_default_config,
)
from schedop.routing.rules import RouteRule
from schedop.state.rollout_state import ProofOutcome


def is_route_unproved(seen: Observed, decision: Decision) -> bool:
    """Return whether the spec's route must wait, because it may take further Pods and has not passed its proof."""
    if not _needs_a_proof(seen, decision):
        return False
    key = route_proof_key(seen, decision)
    result = seen.trials.results.get(key) if key else None
    return result is None or result.outcome is not ProofOutcome.PROVED


def route_proof_key(seen: Observed, decision: Decision) -> TrialKey | None:
    """Identify the proof that the route needs now. That proof waits until the spec's own revision is rolled out."""
    current, wanted = seen.history.current, decision.wanted
    if not (decision.route and current and wanted and wanted.id == current.id and _needs_a_proof(seen, decision)):
        return None
    return TrialKey(
        Purpose.ROUTE, current.id, current.accepted, seen.profile.retry, RouteRule.of(seen.name, decision.route)
    )


def route_proof(seen: Observed, decision: Decision) -> TrialRequest | None:
    key, current = route_proof_key(seen, decision), seen.history.current
    if not (key and key.route and current and decision.route):
        return None
    default = with_the_default_config(current)
    return TrialRequest(
        key,
        current,
        default,
        failed_pod=seen.trials.failed_pod(key),
        is_binding_pods=True,
        routed=RoutedPods(key.route, decision.route.scheduler_name or current.info.scheduler_names[0]),
        changes_only_scores=differ_only_in_scores(default, current),
    )


def _needs_a_proof(seen: Observed, decision: Decision) -> bool:
    route, in_force, target = decision.route, seen.profile.status.route, seen.history.target
    if route is None or decision.problems.errors or target is None:
        return False
    if not target.policy.proof or target.info.scheduler == KAI or route.percent == 0:
        return False
    if in_force is None or not in_force.to or route.scheduler_name not in (in_force.scheduler_name, in_force.to):
        return True
    return not RouteRule.of(seen.name, route).is_within(RouteRule.of(seen.name, in_force))
