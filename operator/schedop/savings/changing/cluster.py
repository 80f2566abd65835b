"""A cluster that changes, kept in step with the cache of a real scheduler."""

import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from schedop.gojson.values import Object
from schedop.pods.requests import Amounts
from schedop.problems.errors import InputError
from schedop.replay.config import SimulatedConfig, SimulatedProfile
from schedop.replay.fake_api_server import FakeApiServer
from schedop.replay.replay_input import ReplayInput
from schedop.replay.session import Session, session
from schedop.savings.runs import RANKING, TieBreak
from schedop.schedulers.base import PluginStep
from schedop.snapshot.objects import Node, Pod

# A sample of the nodes would start where the last Pod's sample ended, and the number of probes varies between runs.
_ALL_NODES = 100
_MARKER, _PROBING = "schedop-marker", "probing"
_PROBE_FILTERS = [PluginStep(name) for name in ("NodeAffinity", "NodePorts", "NodeResourcesFit")]


@dataclass(eq=False)
class Replica:
    """One Pod of the replay. Several replicas can be made from one Pod of the snapshot."""

    pod: Pod
    node: str | None = None
    is_evictable: bool = True
    # What the scheduler calls the replica. Each attempt has a new name.
    name: str = ""


class ChangingCluster:
    def __init__(
        self, replay: ReplayInput, config: SimulatedConfig, seed: int, spare_names: Collection[str] = ()
    ) -> None:
        """Start with the nodes of the replay. `spare_names` are the names of nodes that may be added later."""
        self._replay, self._config, self._numbers = replay, config, itertools.count()
        self.nodes = {node.name: node for node in replay.nodes}
        self.on: dict[str, list[Replica]] = defaultdict(list)
        self.requested: dict[str, Amounts] = defaultdict(lambda: defaultdict(float))
        self._ties = TieBreak([*self.nodes, *spare_names], seed)
        self._aliases = {name: f"profile-{number}" for number, name in enumerate(config.profiles_by_name)}
        self._profile_of: dict[str, str] = {}
        self._changes, self._is_in_step = 0, True
        self._advance: Callable[[int], None]
        self._server: FakeApiServer
        self._session: Session

    @asynccontextmanager
    async def running(
        self, replicas: Iterable[Replica], replica_sets: list[Object], advance: Callable[[int], None]
    ) -> AsyncIterator[None]:
        """Run the scheduler, with the replicas that have a node. `advance` gets the number of Pods that are tried."""
        pods = [self._book(each, each.node) for each in replicas if each.node]
        lists = self._replay.others | {
            "replicasets": replica_sets,
            "nodes": [*(node.body for node in self.nodes.values()), self._marker_node()],
            "pods": [*pods, self._marker_pod()],
        }
        profiles = [
            profile._replace(percentage_of_nodes=_ALL_NODES).as_profile(self._aliases[name], self._ties.factor)
            for name, profile in self._config.profiles_by_name.items()
        ]
        probing = SimulatedProfile({"preFilter": _PROBE_FILTERS, "filter": _PROBE_FILTERS}, {}, _ALL_NODES)
        self._server, self._advance = FakeApiServer(lists, {"rank": self._ties}), advance
        async with session(
            self._config, self._server, [*profiles, probing.as_profile(_PROBING)], RANKING
        ) as self._session:
            yield

    async def place(self, replicas: Sequence[Replica]) -> list[Replica]:
        """Have the scheduler place the replicas, and return those that found no node."""
        if not replicas:
            return []
        await self._catch_up()
        batch = sorted(replicas, key=lambda each: -each.pod.priority)
        for each in batch:
            self._server.announce("ADDED", self._new_body(each, None))
        nodes = await self._attempts({each.name for each in batch})
        self._advance(len(batch))
        failed = []
        for each in batch:  # Bindings arrive in any order, so they are booked in ours.
            if node := nodes[each.name][0]:
                self._count(each, node)
            else:
                failed.append(each)
                self._server.announce("DELETED", self._reference(each))
        if failed:  # They must have left the queue before another change can wake them.
            await self._probe()
        return await self.place(failed) if 0 < len(failed) < len(batch) else failed

    def bind(self, replica: Replica, node: str) -> None:
        """Put a replica on a node without asking the scheduler."""
        self._announce("ADDED", self._book(replica, node))

    def unbind(self, replica: Replica) -> None:
        if node := replica.node:
            self._announce("DELETED", self._reference(replica))
            self.on[node].remove(replica)
            for resource, size in replica.pod.requests.items():
                self.requested[node][resource] -= size
            replica.node = None

    def put_node(self, node: Node) -> None:
        self._announce("MODIFIED" if node.name in self.nodes else "ADDED", node.body, "Node")
        self.nodes[node.name] = node

    def add_node(self, node: Node, own_pods: Iterable[Pod]) -> None:
        """Add a node, with the Pods that every such node runs."""
        self.put_node(node)
        for pod in own_pods:
            self.bind(Replica(pod), node.name)

    def remove_node(self, name: str) -> None:
        for replica in list(self.on[name]):
            self.unbind(replica)
        self._announce("DELETED", self.nodes.pop(name).body, "Node")

    def _announce(self, event_type: str, body: Object, kind: str = "Pod") -> None:
        self._server.announce(event_type, body, kind)
        self._is_in_step = False

    def _book(self, replica: Replica, node: str) -> Object:
        self._count(replica, node)
        return self._new_body(replica, node)

    def _count(self, replica: Replica, node: str) -> None:
        if node == _MARKER:
            raise InputError(f"{self._config.name}: cannot be replayed over time without the filter NodeResourcesFit")
        replica.node = node
        self.on[node].append(replica)
        for resource, size in replica.pod.requests.items():
            self.requested[node][resource] += size

    def _new_body(self, replica: Replica, node: str | None) -> Object:
        replica.name = f"pod-{next(self._numbers)}"
        return replica.pod.as_object(replica.name, replica.name, self._profile_for(replica.pod), node)

    def _profile_for(self, pod: Pod) -> str:
        if pod.key not in self._profile_of:
            self._profile_of[pod.key] = self._aliases[self._config.profile_name_for(pod, self._replay)]
        return self._profile_of[pod.key]

    def _reference(self, replica: Replica) -> Object:
        """Return as much of a Pod as a deletion needs. Without its node, the scheduler's cache would keep the Pod."""
        metadata = {"name": replica.name, "uid": replica.name, "namespace": replica.pod.namespace}
        return {
            "metadata": metadata,
            "spec": {"nodeName": replica.node, "schedulerName": self._profile_for(replica.pod)},
        }

    async def _attempts(self, names: set[str]) -> dict[str, tuple[str | None, str]]:
        found: dict[str, tuple[str | None, str]] = {}
        while len(found) < len(names):
            name, node, message = await self._session.next_attempt()
            if name in names:
                found[name] = node, message
        return found

    async def _catch_up(self) -> None:
        """Wait until the scheduler's cache has seen every change, or else one seed would give several answers.

        A marker node gets a new label, and a marker Pod there gives up its host port. Both events follow all other
        events of their watches. A probe that needs that label and that port then passes both filters.
        """
        if not self._is_in_step:
            self._changes += 1
            self._server.announce("MODIFIED", self._marker_node(), "Node")
            self._server.announce("MODIFIED", self._marker_pod())
            while "Too many pods" not in await self._probe():
                pass
            self._is_in_step = True

    async def _probe(self) -> str:
        """Send a Pod for the marker node, which never has room, and return why the scheduler refuses that Pod."""
        name = f"probe-{next(self._numbers)}"
        spec = {"nodeSelector": {_MARKER: str(self._changes)}, "containers": _using_port(self._changes + 1)}
        body = {
            "metadata": {"name": name, "uid": name, "namespace": _MARKER},
            "spec": spec | {"schedulerName": _PROBING},
        }
        self._server.announce("ADDED", body)
        message = (await self._attempts({name}))[name][1]
        self._server.announce("DELETED", body)
        return message

    def _marker_node(self) -> Object:
        metadata = {"name": _MARKER, "labels": {_MARKER: str(self._changes)}}
        return {"metadata": metadata, "spec": {"unschedulable": True}, "status": {"allocatable": {"pods": "0"}}}

    def _marker_pod(self) -> Object:
        metadata = {"name": _MARKER, "uid": _MARKER, "namespace": _MARKER, "resourceVersion": str(self._changes + 1)}
        return {"metadata": metadata, "spec": {"nodeName": _MARKER, "containers": _using_port(self._changes)}}


def _using_port(turn: int) -> list[Object]:
    return [{"name": "marker", "ports": [{"hostPort": 1 + turn % 2}]}]
