"""What wakes a profile. Nothing here acts: it puts the profile's name in the queue, and `reconcile` does the rest.

- At once: the profile is created, edited or deleted; its Deployment is deleted; its scheduler's Lease changes hands or
  revives; a scheduler name that it waits for changes hands (`decide.name_owners`).
- After a moment: its status, any other child, a ReplicaSet or a Pod changes.
- At the next poll: the cluster's version, APIs, accounts or rights change (`act.cluster_info`).
- When a trial ends (`act.trial_manager`).
- Every two seconds while one of its Pods is stuck (`act.pending_pod_watcher`).
- At growing intervals, while a scheduler name that it drops is in use (`act.name_usage`).
- By a timer: a Lease expires, or something has waited too long (`decide.requeue`).
"""

from typing import Any

import kopf

from schedop.api import names
from schedop.controller.cache import Cache
from schedop.controller.decide.name_owners import NameOwners
from schedop.kubeclient.clock import WallClock
from schedop.kubeclient.queue import Queue
from schedop.state.views import Child, Deployment, Lease, Profile

# One step of a rollout changes Pods, a ReplicaSet and the Deployment in a burst. Waiting lets one reconcile handle them
# all.
BURST_SECONDS = 0.2


@kopf.on.event(names.GROUP, names.VERSION, names.PLURAL)
async def on_scheduler_profile(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """Store the profile in the cache, which calls `Triggers.on_profile`.

    Kopf's create and update handlers would write their progress to the profile, which Argo CD reports as drift.
    """
    memo.store.apply(event["type"], event["object"])


class Triggers:
    def __init__(self, queue: Queue, owners: NameOwners, clock: WallClock) -> None:
        self._queue, self._owners, self._clock = queue, owners, clock

    def listen_to(self, cache: Cache) -> None:
        cache.profiles.listeners += [self._owners.note_profile, self.on_profile]
        cache.revisions.listeners += [self._owners.note_holder, self.on_child]
        cache.deployments.listeners += [self._owners.note_holder, self.on_deployment]
        cache.pods.listeners += [self._owners.note_holder, self.on_child]
        cache.leases.listeners += [self.on_lease]
        for store in (cache.config_maps, cache.services, cache.budgets, cache.replica_sets):
            store.listeners.append(self.on_child)

    def on_profile(self, old: Profile | None, new: Profile | None) -> None:
        is_edit = old is None or new is None or old.meta.generation != new.meta.generation
        if profile := new or old:
            self._queue.add(profile.meta.name, after=0 if is_edit else BURST_SECONDS)

    def on_deployment(self, old: Deployment | None, new: Deployment | None) -> None:
        if old and not new:
            self._queue.add(old.group)
        else:
            self.on_child(old, new)

    def on_child(self, old: Child | None, new: Child | None) -> None:
        for child in (old, new):  # A changed label can move it from one profile to another.
            if child:
                self._queue.add(child.group, after=BURST_SECONDS)

    def on_lease(self, old: Lease | None, new: Lease | None) -> None:
        # A renewal changes nothing unless the Lease had expired, or now expires sooner than the timer is set.
        if old and new and old.holder == new.holder and self._clock() < old.expires <= new.expires:
            return
        if lease := new or old:
            for name in self._owners.holders_of_lease(lease.meta.name):
                self._queue.add(name)
