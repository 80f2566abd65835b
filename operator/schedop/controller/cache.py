"""The operator's picture of the cluster: one store of views for each kind."""

import time
from typing import Any, TypeVar

from schedop.api import names
from schedop.controller import parsing
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.proof import Trials
from schedop.controller.decide.views import Child, Pod, Profile
from schedop.controller.waiting import WaitingPods
from schedop.kube.kind import Kind
from schedop.kube.store import Store
from schedop.resources import kinds
from schedop.resources.history import Record
from schedop.resources.revision import lease_of

C = TypeVar("C", bound=Child)


class Cache:
    def __init__(self) -> None:
        self.profiles = Store(kinds.PROFILE, parsing.profile)
        self.revisions = Store(kinds.REVISION, parsing.revision)
        self.config_maps = Store(kinds.CONFIG_MAP, parsing.config_map)
        self.deployments = Store(kinds.DEPLOYMENT, parsing.deployment)
        self.services = Store(kinds.SERVICE, parsing.service)
        self.budgets = Store(kinds.BUDGET, parsing.budget)
        self.replica_sets = Store(kinds.REPLICA_SET, parsing.replica_set)
        self.pods = Store(kinds.POD, parsing.pod)
        self.leases = Store(kinds.LEASE, parsing.lease)
        self.stores: dict[Kind, Store[Any]] = {store.kind: store for store in vars(self).values()}
        self.waiting = WaitingPods()
        self._calm_since = time.time()
        self._departed: dict[str, Pod] = {}
        self._remembered: dict[str, tuple[str, list[Record]]] = {}
        self.pods.listeners.append(self._note_departure)

    def note_outage(self) -> None:
        self._calm_since = time.time()

    def forget(self, name: str) -> None:
        self._departed.pop(name, None)
        self._remembered.pop(name, None)

    def has_trial(self, name: str) -> bool:
        return any(each.is_trial for each in (*self.pods.of(name), *self.config_maps.of(name)))

    def observe(self, profile: Profile, now: float, trials: Trials) -> Observed:
        name = profile.meta.name

        def children(store: Store[C]) -> list[C]:
            return [each for each in store.of(name) if each.belongs_to(profile.meta) and not each.is_trial]

        revisions, pods = children(self.revisions), self.pods.of(name)
        deployments = [each for each in children(self.deployments) if each.meta.name == names.child_name(name)]
        claimed = {each.record.outline.lease for each in revisions if each.record}
        claimed |= {lease_of(each.claims) for each in deployments}
        uid, remembered = self._remembered.get(name, ("", []))
        seen = Observed(
            profile=profile,
            now=now,
            revisions=revisions,
            deployment=next(iter(deployments), None),
            config_maps=children(self.config_maps),
            services=children(self.services),
            budgets=children(self.budgets),
            replica_sets=[each for each in self.replica_sets.of(name) if not each.meta.is_deleting],
            pods=[each for each in pods if not each.is_trial],
            leases={lease.meta.name: lease for each in claimed for lease in self.leases.of(each)},
            departed=self._departed.get(name),
            remembered=remembered if uid == profile.meta.uid else (),
            trial_pods=[each for each in pods if each.is_trial],
            trial_config_maps=[each for each in self.config_maps.of(name) if each.is_trial],
            trials=trials,
            backlog=self.waiting.backlog,
            calm_since=self._calm_since,
        )
        if not seen.unreadable:
            self.remember(profile, seen.history.essential)
        return seen

    def remember(self, profile: Profile, records: list[Record]) -> None:
        self._remembered[profile.meta.name] = profile.meta.uid, records

    def _note_departure(self, old: Pod | None, new: Pod | None) -> None:
        """A kubelet reports a Pod's end and removes it in one breath, before any reconcile has looked."""
        lease = self.leases.named(lease_of(old.claims)) if old and not new else None
        if old and lease and lease.host == old.meta.name:
            self._departed[old.group] = old
