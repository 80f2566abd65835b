"""Which trials a profile needs: a diagnosis, and the proof of an edit, of a wider route or of an adoption."""

from collections.abc import Iterator

from schedop.controller.decide.adoption_proof import adoption_proof
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.rollback import diagnoses
from schedop.controller.decide.rollout import good_revision
from schedop.controller.decide.route_proof import route_proof
from schedop.proof.results import Purpose, RoutedPods, TrialKey, TrialRequest, differ_only_in_scores


def wanted_trials(seen: Observed, decision: Decision) -> Iterator[TrialRequest]:
    """Yield the trials that the profile needs, the most urgent first."""
    if seen.profile.is_suspended:
        yield from filter(None, [adoption_proof(seen, decision)])
        return
    yield from diagnoses(seen)
    yield from filter(None, [_proof_of_the_edit(seen) or route_proof(seen, decision)])


def _proof_of_the_edit(seen: Observed) -> TrialRequest | None:
    target, baseline = seen.history.target, good_revision(seen) or seen.history.desired
    if not (target and baseline and target.state.awaits_proof):
        return None
    key, route, rule = TrialKey.of(Purpose.PROOF, target), seen.profile.status.route, seen.profile.rule
    return TrialRequest(
        key,
        target,
        baseline,
        # The latest failure may not be stored yet.
        failed_pod=seen.trials.failed_pod(key) or target.state.failed_pod,
        is_binding_pods=_is_binding_pods(seen),
        routed=RoutedPods(rule, route.to) if rule and route and route.to else None,
        changes_only_scores=baseline.id != target.id and differ_only_in_scores(baseline, target),
    )


def _is_binding_pods(seen: Observed) -> bool:
    """Return whether the scheduler has bound a Pod lately. A watch that has only just begun cannot rule that out."""
    has_bound = seen.now - seen.pending.last_bound(seen.served_names) < seen.timings.bound_lately
    return has_bound or seen.now - seen.watch_healthy_since < seen.timings.stuck_after
