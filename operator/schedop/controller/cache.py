"""The operator's picture of the cluster: one store of views for each kind."""

from functools import partial
from typing import Any, TypeVar

from schedop.api import names
from schedop.controller.decide.observed import Observed
from schedop.controller.pending_store import PendingPodStore
from schedop.kubeclient.clock import WallClock
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.store import Store
from schedop.proof.results import TrialResults
from schedop.resources.revision import lease_of
from schedop.schedulers.base import served_names
from schedop.state import kinds, parsing
from schedop.state.history import RevisionRecord
from schedop.state.timings import Timings
from schedop.state.views import Child, ControllerRevision, Deployment, Lease, Pod, Profile

C = TypeVar("C", bound=Child)


class Cache:
    def __init__(self, clock: WallClock, timings: Timings) -> None:
        self.profiles = Store(kinds.PROFILE, parsing.profile)
        self.revisions = Store(kinds.REVISION, parsing.revision)
        self.config_maps = Store(kinds.CONFIG_MAP, parsing.config_map)
        self.deployments = Store(kinds.DEPLOYMENT, parsing.deployment)
        self.services = Store(kinds.SERVICE, parsing.service)
        self.budgets = Store(kinds.BUDGET, parsing.budget)
        self.replica_sets = Store(kinds.REPLICA_SET, parsing.replica_set)
        self.pods = Store(kinds.POD, parsing.pod)
        self.leases = Store(kinds.LEASE, partial(parsing.lease, clock=clock))
        self.stores: dict[Kind, Store[Any]] = {store.kind: store for store in vars(self).values()}
        self.clock, self.timings = clock, timings
        self.pending = PendingPodStore(clock)
        self._watch_healthy_since = self.clock()
        self._departed: dict[str, Pod] = {}
        self._remembered: dict[str, tuple[str, list[RevisionRecord]]] = {}
        self.pods.listeners.append(self._note_departure)

    def note_outage(self) -> None:
        self._watch_healthy_since = self.clock()

    def forget(self, name: str) -> None:
        self._departed.pop(name, None)
        self._remembered.pop(name, None)

    def has_trial(self, name: str) -> bool:
        return any(child.is_trial for child in (*self.pods.of(name), *self.config_maps.of(name)))

    def children_to_remove(self, name: str) -> list[tuple[Kind, Child]]:
        """Return the children that a deleted profile has left, the Deployment first. A renamed copy is not a child."""
        own_name = names.child_name(name)
        single: list[Store[Any]] = [self.deployments, self.services, self.budgets]
        per_revision: list[Store[Any]] = [self.config_maps, self.revisions]
        return [
            (store.kind, child)
            for store in (*single, *per_revision)
            for child in store.of(name)
            if child.is_adopted
            and not child.meta.is_deleting
            and own_name == (child.meta.name if store in single else child.meta.name.rpartition("-")[0])
        ]

    def running_names(self, name: str) -> set[str]:
        """Return the scheduler names of a profile's Deployment and its Pods, or no names if it has no Deployment."""
        deployments = [deployment for deployment in self.deployments.of(name) if not deployment.meta.is_deleting]
        pods = self.pods.of(name) if deployments else []
        return {served for holder in (*deployments, *pods) for served in served_names(holder.unique_names)}

    def observe(self, profile: Profile, trials: TrialResults) -> Observed:
        """Collect everything that the cache knows about one profile."""
        name = profile.meta.name
        revisions, pods = _children(self.revisions, profile), self.pods.of(name)
        deployments = [
            child for child in _children(self.deployments, profile) if child.meta.name == names.child_name(name)
        ]
        uid, remembered = self._remembered.get(name, ("", []))
        seen = Observed(
            profile=profile,
            now=self.clock(),
            timings=self.timings,
            revisions=revisions,
            deployment=next(iter(deployments), None),
            config_maps=_children(self.config_maps, profile),
            services=_children(self.services, profile),
            budgets=_children(self.budgets, profile),
            replica_sets=[
                replica_set for replica_set in self.replica_sets.of(name) if not replica_set.meta.is_deleting
            ],
            pods=[pod for pod in pods if not pod.is_trial],
            leases=self._leases_of(revisions, deployments),
            departed=self._departed.get(name),
            remembered=remembered if uid == profile.meta.uid else (),
            trial_pods=[pod for pod in pods if pod.is_trial],
            trial_config_maps=[child for child in self.config_maps.of(name) if child.is_trial],
            trials=trials,
            pending=self.pending.view,
            watch_healthy_since=self._watch_healthy_since,
        )
        if not seen.unreadable:
            self.remember(profile, seen.history.essential)
        return seen

    def _leases_of(self, revisions: list[ControllerRevision], deployments: list[Deployment]) -> dict[str, Lease]:
        lease_names = {revision.record.info.lease for revision in revisions if revision.record}
        lease_names |= {lease_of(deployment.unique_names) for deployment in deployments}
        return {lease.meta.name: lease for name in lease_names for lease in self.leases.of(name)}

    def remember(self, profile: Profile, records: list[RevisionRecord]) -> None:
        self._remembered[profile.meta.name] = profile.meta.uid, records

    def _note_departure(self, old: Pod | None, new: Pod | None) -> None:
        """Remember a deleted Pod that held the Lease, because a kubelet reports a Pod's end and deletes it at once."""
        lease = self.leases.named(lease_of(old.unique_names)) if old and not new else None
        if old and lease and lease.host == old.meta.name:
            self._departed[old.group] = old


def _children(store: Store[C], profile: Profile) -> list[C]:
    return [child for child in store.of(profile.meta.name) if child.belongs_to(profile.meta) and not child.is_trial]
