"""The operator's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from schedop.controller.cache import Cache
from schedop.controller.decide import rollback
from schedop.pods.pending import PendingState
from schedop.state.rollout_state import ProofOutcome
from schedop.state.views import Profile

RECONCILES = Counter("schedop_reconciles", "Reconciles, finished or failed.")
ERRORS = Counter("schedop_reconcile_errors", "Reconciles that failed and will be tried again.")
DURATION = Histogram("schedop_reconcile_duration_seconds", "How long a reconcile took.")
QUEUE_DEPTH = Gauge("schedop_queue_depth", "Profiles waiting for a reconcile.")
LEADER = Gauge("schedop_leader", "1 on the replica that holds the Lease.")
PROOFS = Counter("schedop_proofs", "Proofs that came to an outcome.", ["outcome"])
STUCK_PODS = Gauge("schedop_stuck_pods", "Pods that are stuck on a scheduler without a confirmed fault.", ["profile"])
ROLLBACKS = Counter("schedop_rollbacks", "Automatic rollbacks, by the rule that caused them.", ["rule"])


def register(is_leader: Callable[[], bool], depth: Callable[[], int], cache: Cache) -> None:
    LEADER.set_function(is_leader)
    QUEUE_DEPTH.set_function(depth)
    for outcome in (ProofOutcome.PROVED, ProofOutcome.FAILED, ProofOutcome.INCONCLUSIVE):
        PROOFS.labels(outcome)  # Prometheus sees no increase in a series that starts at 1.
    for rule in rollback.RULES:
        ROLLBACKS.labels(rule)
    REGISTRY.register(_FromCache(cache))


def count_proof(outcome: ProofOutcome) -> None:
    PROOFS.labels(outcome).inc()


class _FromCache(Collector):
    """Computes the metrics at each scrape, so that a deleted profile leaves no series behind."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        profiles = self._cache.profiles.all()
        yield from _of_status(profiles)
        yield from self._of_waiting_pods(profiles)

    def _of_waiting_pods(self, profiles: list[Profile]) -> Iterator[GaugeMetricFamily]:
        pending, now, labels = self._cache.pending.view, self._cache.clock(), ["profile", "state"]
        waiting = GaugeMetricFamily("schedop_waiting_pods", "Pods without a node.", labels=labels)
        oldest = GaugeMetricFamily(
            "schedop_oldest_wait_seconds", "How long the oldest waiting Pod has been in its state.", labels=labels
        )
        unserved = GaugeMetricFamily("schedop_unserved_pods", "Pods that name a scheduler that does not answer.")
        if pending.is_listed and not pending.refusal:
            for profile in profiles:
                pods = list(pending.pods(profile.status.served_names))
                for state in PendingState:
                    waits = [now - pod.since for pod in pods if pod.state is state]
                    waiting.add_metric([profile.meta.name, state], len(waits))
                    oldest.add_metric([profile.meta.name, state], max(waits, default=0))
            served = {name for profile in profiles for name in profile.status.served_names}
            strays = pending.pods([name for name in pending.queues if name not in served], PendingState.UNANSWERED)
            unserved.add_metric([], sum(pod.since < now - self._cache.timings.stuck_after for pod in strays))
        yield from (waiting, oldest, unserved)


def _of_status(profiles: list[Profile]) -> Iterator[GaugeMetricFamily]:
    labels = ["profile", "type", "status", "reason"]
    conditions = GaugeMetricFamily("schedop_profile_condition", "1 for each condition of a profile.", labels=labels)
    warnings = GaugeMetricFamily("schedop_profile_warnings", "Warnings in the status.", labels=["profile", "code"])
    dormant = GaugeMetricFamily(
        "schedop_profile_dormant", "1 if the profile is suspended and has never run.", labels=["profile"]
    )
    for profile in profiles:
        dormant.add_metric([profile.meta.name], profile.is_suspended and profile.status.current is None)
        for condition in profile.status.conditions:
            conditions.add_metric([profile.meta.name, condition.type, condition.status, condition.reason], 1)
        for code, count in Tally(
            problem.code for problem in profile.status.problems if problem.severity == "Warning"
        ).items():
            warnings.add_metric([profile.meta.name, code], count)
    yield from (conditions, warnings, dormant)
