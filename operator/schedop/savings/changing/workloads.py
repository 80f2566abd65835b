"""A model of the controllers that create and delete Pods. A Pod is ready once it has a node, and ends at once."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from schedop.gojson.values import Object, dig, map_at
from schedop.pods.workloads import controller_of
from schedop.replay.replay_input import ReplayInput
from schedop.savings.changing.cluster import ChangingCluster, Replica
from schedop.snapshot.mobility import eviction_blocks, scaled
from schedop.snapshot.objects import Pod

_HASH, _USUAL_STEP = "pod-template-hash", "25%"


class Steps(NamedTuple):
    """By how many Pods a rollout may exceed the wanted number, and fall short of it."""

    surge: int
    unavailable: int

    @classmethod
    def of(cls, strategy: Object, replicas: int) -> "Steps":
        if strategy.get("type") == "Recreate":
            return cls(0, replicas)
        limits = {"maxSurge": _USUAL_STEP, "maxUnavailable": _USUAL_STEP}
        limits |= {key: each for key, each in map_at(strategy, "rollingUpdate").items() if each is not None}
        surge, unavailable = (
            math.ceil(scaled(limits["maxSurge"], replicas)),
            int(scaled(limits["maxUnavailable"], replicas)),
        )
        return cls(surge, unavailable if surge or unavailable else 1)


async def _nothing() -> None:
    pass


class Workloads:
    def __init__(self, replay: ReplayInput, cluster: ChangingCluster, dice: random.Random) -> None:
        self._snapshot, self._cluster, self._dice = replay.snapshot, cluster, dice
        self.blocks = eviction_blocks(replay.snapshot, replay.replayed)
        self.replicas: dict[str, list[Replica]] = defaultdict(list)
        for pod in replay.replayed:
            node = pod.node if pod.node in cluster.nodes else None
            self.replicas[pod.workload or pod.key].append(Replica(pod, node, pod.key not in self.blocks))
        movable = [replica for replicas in self.replicas.values() for replica in replicas]
        self.initial = [
            *(Replica(pod, pod.node, False) for pod in replay.staying if pod.node in cluster.nodes),
            *movable,
        ]
        self.pending = [each for each in movable if each.node is None]
        # The Pods that found no node when they were created.
        self.waited = 0
        # A Deployment takes turns between two revisions. The first is the present revision, as in its newest Pod.
        newest = {name: replicas[-1].pod for name, replicas in self.replicas.items() if "/Deployment/" in name}
        self._revisions = {name: [pod, _next_revision(pod)] for name, pod in newest.items()}
        self.replica_sets = [*replay.others["replicasets"], *self._missing_replica_sets()]
        self.before_creating: Callable[[], Awaitable[None]] = _nothing
        self.when_pending: Callable[[], Awaitable[None]] = _nothing

    @property
    def deployments(self) -> list[str]:
        return sorted(self._revisions)

    def _missing_replica_sets(self) -> list[Object]:
        """Return a ReplicaSet for each revision that has none. Default spreading follows a Pod's ReplicaSet."""
        owners = [(pod, controller_of(pod.metadata)["name"]) for pods in self._revisions.values() for pod in pods]
        return [
            {"metadata": {"name": name, "namespace": pod.namespace}, "spec": {"selector": {"matchLabels": pod.labels}}}
            for pod, name in owners
            if self._snapshot.find("ReplicaSet", name, pod.namespace) is None
        ]

    async def create(self, replicas: Sequence[Replica]) -> None:
        """Create replicas, and have the scheduler try them after the replicas that are already waiting."""
        if not replicas and not self.pending:
            return
        await self.before_creating()
        for each in replicas:
            self.replicas[each.pod.workload or each.pod.key].append(each)
        self.pending = await self._cluster.place([*self.pending, *replicas])
        self.waited += sum(each.node is None for each in replicas)
        if self.pending:
            await self.when_pending()

    def delete(self, replica: Replica) -> None:
        self.replicas[replica.pod.workload or replica.pod.key].remove(replica)
        if replica.node is None:
            self.pending.remove(replica)
        self._cluster.unbind(replica)

    def scale(self, name: str, wanted: int) -> list[Replica]:
        """Delete a Deployment's surplus replicas, and return the replicas that it lacks."""
        self._delete_some(name, self.replicas[name], len(self.replicas[name]) - wanted)
        return self._new_replicas(name, wanted - len(self.replicas[name]))

    async def roll(self, names: Sequence[str]) -> list[str]:
        """Roll out Deployments at the same time, and return those that got stuck."""
        wanted = {name: len(self.replicas[name]) for name in names}
        steps = {name: Steps.of(self._strategy(name), wanted[name]) for name in names}
        for name in names:
            self._revisions[name].reverse()
        while True:
            fresh = [each for name in names for each in self._surge(name, wanted[name], steps[name])]
            await self.create(fresh)
            deleted = sum(self._retire(name, wanted[name] - steps[name].unavailable) for name in names)
            if not fresh and not deleted:
                return [name for name in names if self._old(name) or not all(each.node for each in self.replicas[name])]

    async def recreate_in_turn(self, name: str) -> bool:
        """Roll out a StatefulSet, and return whether the rollout finished."""
        for old in self.replicas[name][::-1]:
            self.delete(old)
            new = Replica(old.pod, None, old.is_evictable)
            await self.create([new])
            if new.node is None:
                return False
        return True

    def _strategy(self, name: str) -> Object:
        namespace, kind, own_name = name.split("/", 2)
        return map_at(self._snapshot.find(kind, own_name, namespace), "spec", "strategy")

    def _old(self, name: str) -> list[Replica]:
        return [each for each in self.replicas[name] if each.pod is not self._revisions[name][0]]

    def _surge(self, name: str, wanted: int, steps: Steps) -> list[Replica]:
        present = len(self.replicas[name])
        updated = present - len(self._old(name))
        return self._new_replicas(name, min(wanted - updated, wanted + steps.surge - present))

    def _retire(self, name: str, least_available: int) -> int:
        old, available = self._old(name), sum(each.node is not None for each in self.replicas[name])
        return self._delete_some(
            name, old, max(available - least_available, 0) + sum(each.node is None for each in old)
        )

    def _new_replicas(self, name: str, count: int) -> list[Replica]:
        pod = self._revisions[name][0]
        return [Replica(pod, None, pod.key not in self.blocks) for _ in range(count)]

    def _delete_some(self, name: str, replicas: list[Replica], count: int) -> int:
        """Delete replicas in a ReplicaSet's order: Pending ones first, then those that share their node most."""
        crowd = Counter(each.node for each in self.replicas[name])
        ranked = sorted(replicas, key=lambda each: (each.node is not None, -crowd[each.node], self._dice.random()))
        for each in ranked[: max(count, 0)]:
            self.delete(each)
        return len(ranked[: max(count, 0)])


def _next_revision(pod: Pod) -> Pod:
    owner, value = controller_of(pod.metadata), f"{pod.labels.get(_HASH)}-next"
    metadata = {"labels": {**pod.labels, _HASH: value}, "ownerReferences": [owner | {"name": f"{owner['name']}-next"}]}
    selectors = {
        key: _with_hash(pod.spec[key], value) for key in ("affinity", "topologySpreadConstraints") if key in pod.spec
    }
    return pod._replace(metadata=pod.metadata | metadata, spec=pod.spec | selectors)


def _with_hash(part: Any, value: str) -> Any:
    """Replace the revision in the selectors that the API server made from `matchLabelKeys`."""
    if isinstance(part, list):
        return [_with_hash(each, value) for each in part]
    if dig(part, "key") == _HASH and part.get("values"):
        return part | {"values": [value]}
    return {key: _with_hash(each, value) for key, each in part.items()} if isinstance(part, dict) else part
