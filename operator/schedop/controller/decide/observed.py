"""One profile and its children at one moment. Every decision reads only this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from schedop.api import names
from schedop.controller.decide.pending import PendingPod, PendingPods
from schedop.proof.results import TrialResults
from schedop.resources.revision import lease_of
from schedop.state.history import History, RevisionRecord
from schedop.state.timings import Timings
from schedop.state.views import ControllerRevision, Deployment, Lease, Pod, Profile, ReplicaSet, SimpleChild

# A leader that stops without freeing its Lease, as KAI does, is followed only once a standby has seen it expire. That
# takes up to two of the standby's polls beyond the expiry, here in lease durations.
_HAND_OVER_DURATIONS = 1.5


def _by_age(pod: PendingPod) -> tuple[float, str]:
    return pod.since, pod.name


@dataclass(frozen=True)
class Observed:
    profile: Profile
    now: float
    timings: Timings = field(default_factory=Timings)
    revisions: Sequence[ControllerRevision] = ()
    deployment: Deployment | None = None
    config_maps: Sequence[SimpleChild] = ()
    services: Sequence[SimpleChild] = ()
    budgets: Sequence[SimpleChild] = ()
    # The ReplicaSets and the Pods include those of a deleted profile of the same name, whose Pods may still run.
    replica_sets: Sequence[ReplicaSet] = ()
    pods: Sequence[Pod] = ()
    leases: Mapping[str, Lease] = field(default_factory=dict)
    # The last Pod that was deleted while it held the Lease.
    departed: Pod | None = None
    # The records that were needed when we last looked, in case someone has deleted one since.
    remembered: Sequence[RevisionRecord] = ()
    trial_pods: Sequence[Pod] = ()
    trial_config_maps: Sequence[SimpleChild] = ()
    trials: TrialResults = field(default_factory=TrialResults)
    pending: PendingPods = field(default_factory=PendingPods)
    # Since when the operator has been watching without a break.
    watch_healthy_since: float = 0

    @property
    def name(self) -> str:
        return self.profile.meta.name

    @cached_property
    def unreadable(self) -> str | None:
        """Return the error of a revision that cannot be read and may still be in use.

        Older revisions are just pruned.
        """
        latest = max((revision.accepted for revision in self.revisions if revision.record), default=0)
        faulty = (revision for revision in self.revisions if revision.record is None)
        return next(
            (revision.fault for revision in faulty if revision.accepted >= latest or revision.id in self.in_use), None
        )

    @cached_property
    def history(self) -> History:
        readable = [revision.record for revision in self.revisions if revision.record]
        return History.of([] if self.unreadable else [*self.lost, *readable])

    @cached_property
    def lost(self) -> list[RevisionRecord]:
        stored = {revision.id for revision in self.revisions}
        return [record for record in self.remembered if record.id not in stored]

    @cached_property
    def own_sets(self) -> list[ReplicaSet]:
        """Return the present Deployment's ReplicaSets, the least recently changed first."""
        uid = self.deployment.meta.uid if self.deployment else None
        return [
            replica_set
            for replica_set in self.replica_sets
            if replica_set.meta.owner and replica_set.meta.owner.uid == uid
        ]

    @cached_property
    def active_sets(self) -> list[ReplicaSet]:
        return [replica_set for replica_set in self.own_sets if replica_set.replicas]

    def sets_of(self, revision: str) -> list[ReplicaSet]:
        return [replica_set for replica_set in self.active_sets if replica_set.revision == revision]

    def available_pods(self, revision: str) -> int:
        return sum(replica_set.pods.available for replica_set in self.sets_of(revision))

    @property
    def deployed_revision(self) -> str | None:
        return self.deployment.revision if self.deployment else None

    @property
    def in_use(self) -> set[str | None]:
        """Return the revisions from which Pods may be made."""
        return {self.deployed_revision, *(replica_set.revision for replica_set in self.active_sets)}

    @property
    def is_finished(self) -> bool:
        return self.deployment is not None and self.deployment.is_finished

    @property
    def has_ready_pod(self) -> bool:
        return any(pod.is_ready for pod in self.pods)

    def has_run(self, record: RevisionRecord) -> bool:
        return bool(record.rolled_out) or any(pod.is_ready for pod in self.pods if pod.revision == record.id)

    @cached_property
    def serving(self) -> RevisionRecord | None:
        """Return the revision whose scheduler answers Pods. In a rollout, that changes with the Lease."""
        current, desired = self.history.current, self.history.desired
        return desired if desired and (current is None or self.is_led_by(desired.id)) else current

    @cached_property
    def served_names(self) -> list[str]:
        return self.serving.info.scheduler_names if self.serving else []

    @cached_property
    def overdue_pods(self) -> list[PendingPod]:
        """Return the Pods that have had an error or no answer for too long, the oldest first."""
        latest = self.now - self.timings.stuck_after
        pods = self.pending.pods(self.served_names)
        return sorted((pod for pod in pods if pod.since <= latest and pod.state.is_schedulers_turn), key=_by_age)

    @cached_property
    def lease_name(self) -> str:
        """Return the name of the scheduler's Lease. If no revision can be read, take the name from the Deployment."""
        if self.history.desired:
            return self.history.desired.info.lease
        return lease_of(self.deployment.unique_names) if self.deployment else ""

    @property
    def lease(self) -> Lease | None:
        return self.leases.get(self.lease_name)

    @property
    def lease_expires(self) -> float:
        return self.lease.expires if self.lease else 0

    @property
    def led_since(self) -> float | None:
        return self.lease.acquired if self.lease and self.lease.holder else None

    @property
    def _leader(self) -> Pod | None:
        host = self.lease.host if self.lease else None
        return next((pod for pod in self.pods if pod.meta.name == host and pod.is_running), None)

    @property
    def leaderless_at(self) -> float:
        """Return the time after which an unrenewed Lease means an outage and not a hand-over."""
        lease = self.lease
        if lease and lease.host and not self._leader:
            return lease.expires + _HAND_OVER_DURATIONS * lease.duration
        if lease and not lease.host and self.history.desired:
            return max(lease.expires, lease.renewed + self.history.desired.info.traits.hand_over_seconds + 1)
        return self.lease_expires

    def is_led_by(self, revision: str) -> bool:
        lease = self.lease
        if lease is None or not lease.host or lease.expires <= self.now:
            return False
        if lease.host.startswith(f"{names.child_name(self.name)}-"):
            return self._leader is not None and self._leader.revision == revision
        return all(pod.revision == revision or pod.has_ended for pod in self.pods)
