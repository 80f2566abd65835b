"""Keeps the scheduler's cache in step with a cluster's state, or else one seed would give several answers."""

import asyncio
import itertools
from collections.abc import Sequence
from typing import Any

from schedop.gojson.values import Object
from schedop.replay import bodies
from schedop.replay.fake_api_server import Attempt, FakeApiServer
from schedop.replay.markers import Markers
from schedop.replay.profiles import FOR_CHECKING_PODS, FOR_NOMINATED_PODS
from schedop.replay.session import SILENT_SECONDS, Session
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.kinds import ObjectKind
from schedop.snapshot.objects import Pod

_Event = tuple[ObjectKind[Any], str, Any]


class Feed:
    def __init__(self, state: ClusterState) -> None:
        self._state, self._numbers, self._turn = state, itertools.count(), 0
        # Each Pod that the scheduler knows, by the Pod's key, with as much of its body as a deletion needs.
        self._pods: dict[str, tuple[Pod, Object]] = {}
        self._keys_by_name: dict[str, str] = {}
        self._nodes = dict(state.nodes)
        self._objects = {name: dict(objects) for name, objects in state.snapshot.objects.items()}
        self._has_deleted_waiting_pods = False
        self.lists = bodies.lists_without_pods(state)
        # A real scheduler has met its Pods in this order, which breaks the last ties among a preemption's victims.
        pods = sorted(state.pods.values(), key=lambda pod: pod.metadata.get("creationTimestamp", ""))
        self.lists["pods"] = [body for pod in pods if (body := self._tell(pod))]
        state.changed.clear()
        self._server: FakeApiServer
        self._session: Session

    def connect(self, server: FakeApiServer, session: Session) -> None:
        self._server, self._session = server, session

    def new_name(self) -> str:
        return f"pod-{next(self._numbers)}"

    def pod_named(self, name: str) -> Pod:
        return self._pods[self._keys_by_name[name]][0]

    def remember(self, pod: Pod, body: Object) -> None:
        """Note a Pod that the scheduler has. Without its node, a deletion would leave the Pod in the cache."""
        metadata = {field: body["metadata"][field] for field in ("name", "uid", "namespace")}
        spec = {"nodeName": pod.node, "schedulerName": body["spec"]["schedulerName"]}
        self._pods[pod.key], self._keys_by_name[metadata["name"]] = (pod, {"metadata": metadata, "spec": spec}), pod.key

    async def attempts(self, pods: Sequence[Object]) -> list[Attempt]:
        """Have the scheduler try Pods once, in this order. A Pod that gets no node is deleted again."""
        await self._catch_up()
        return await self._attempts(pods)

    def delete_bound(self, body: Object, node: str) -> None:
        """Take back a copy that the scheduler has bound. The next attempts wait for that."""
        self._server.announce(kinds.POD, "DELETED", body | {"spec": body["spec"] | {"nodeName": node}})
        self._state.changed[kinds.NODE][node] = None
        del self._nodes[node]

    async def _attempts(self, pods: Sequence[Object]) -> list[Attempt]:
        waiting, found = {body["metadata"]["name"]: body for body in pods}, {}
        for body in pods:
            self._server.announce(kinds.POD, "ADDED", body)
        while waiting:
            attempt = await self._session.next_attempt()
            if body := waiting.pop(attempt.pod, {}):
                found[attempt.pod] = attempt
                if attempt.node is None:
                    self._server.announce(kinds.POD, "DELETED", body)
                    self._has_deleted_waiting_pods = True
        return [found[body["metadata"]["name"]] for body in pods]

    async def _catch_up(self) -> None:
        events = self._events()
        if not events:
            return
        # These Pods must leave the scheduler's queue first, or a change could make it try them again.
        if self._has_deleted_waiting_pods:
            await self._attempts([Markers(self._turn, ()).checking_pod(self.new_name(), FOR_CHECKING_PODS)])
        self._turn += 1
        markers = Markers(self._turn, {kind for kind, _, _ in events})
        for event in (*events, *markers.events()):
            self._server.announce(*event)
        deadline = asyncio.get_running_loop().time() + SILENT_SECONDS
        while not markers.have_arrived(
            (await self._attempts([markers.checking_pod(self.new_name(), FOR_CHECKING_PODS)]))[0].message
        ):
            if asyncio.get_running_loop().time() > deadline:
                raise self._session.failure(f"did not see a change for {SILENT_SECONDS} seconds")
        self._has_deleted_waiting_pods = False

    def _events(self) -> list[_Event]:
        events = []
        for kind, keys in self._state.changed.items():
            for key in keys:
                events += self._pod_events(key) if kind is kinds.POD else self._object_events(kind, key)
        self._state.changed.clear()
        return events

    def _pod_events(self, key: str) -> list[_Event]:
        """Return the events for a Pod's change. A changed Pod is deleted, and then added under a new name."""
        pod, events = self._state.pods.get(key), list[_Event]()
        if key in self._pods:
            if self._pods[key][0] is pod:
                return []
            reference = self._pods.pop(key)[1]
            del self._keys_by_name[reference["metadata"]["name"]]
            events.append((kinds.POD, "DELETED", reference))
        if pod and (body := self._tell(pod)):
            events.append((kinds.POD, "ADDED", body))
        return events

    def _object_events(self, kind: ObjectKind[Any], key: Any) -> list[_Event]:
        known: dict[Any, Any] = self._nodes if kind is kinds.NODE else self._objects.setdefault(kind.name, {})
        present: dict[Any, Any] = self._state.nodes if kind is kinds.NODE else self._state.snapshot.objects[kind.name]
        before, now = known.pop(key, None), present.get(key)
        if now is not None:
            known[key] = now
        if now is before:
            return []
        found = before if now is None else now
        body = found.body if kind is kinds.NODE else bodies.object_body(kind, found, self._turn + 2)
        return [(kind, "DELETED" if now is None else "ADDED" if before is None else "MODIFIED", body)]

    def _tell(self, pod: Pod) -> Object | None:
        """Return the body of a Pod that holds room. A nominated Pod that may not preempt keeps its nomination."""
        snapshot, nodes = self._state.snapshot, self._state.nodes
        if pod.node in nodes:
            body = bodies.pod_body(snapshot, pod, self.new_name(), "none")
        elif pod.nominated_node in nodes:
            body = bodies.question_body(snapshot, pod, self.new_name(), FOR_NOMINATED_PODS)
            body["spec"]["preemptionPolicy"], body["status"] = "Never", {"nominatedNodeName": pod.nominated_node}
        else:
            return None
        self.remember(pod, body)
        return body
