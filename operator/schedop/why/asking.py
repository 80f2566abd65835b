"""Asks the real scheduler about copies of Pods. An extender notes each answer and refuses it, so nothing changes.

The scheduler logs no result by node. So each filter plugin gets a profile of its own.
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from schedop.gojson.values import Object, list_at, map_at
from schedop.replay.config import PREEMPTION, SimulatedProfile
from schedop.replay.fake_api_server import FakeApiServer
from schedop.replay.session import Session, session
from schedop.schedulers.base import PluginStep
from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.snapshot.objects import Node, Pod
from schedop.why.cluster import Cluster, nominated_node
from schedop.why.subject import Subject

# What a question runs, apart from a single plugin: the whole profile, or the whole profile with preemption.
WHOLE, PREEMPTING = "whole", "preempting"
_NOMINATED, _LABELS, _MARK = "nominated", "labels", "schedop.io/changed"
_QUOTED = r'("(?:[^"\\]|\\.)*+")'
_SCORE_LINE = re.compile(rf'"Plugin scored node for pod".*? plugin={_QUOTED} node={_QUOTED} score=(-?[0-9]+)')
_ALL_NODES = 100


class Answer(NamedTuple):
    nodes: list[str]
    message: str
    # For each node on which preemption would make room, the Pods that it would end.
    victims: dict[str, list[Pod]]


class Asker:
    def __init__(self, cluster: Cluster, profiles: Sequence[SimulatedProfile]) -> None:
        self._cluster, self._profiles, self._numbers = cluster, profiles, itertools.count()
        self._passed: dict[str, list[str]] = {}
        self._victims: dict[str, dict[str, list[Pod]]] = {}
        self._to_bind = ""
        self._nominated = {pod.key: self._nominated_body(pod) for pod in cluster.nominated}
        lists = cluster.lists()
        lists["pods"] += self._nominated.values()
        self._server = FakeApiServer(lists, {"filter": self._note_nodes, "preempt": self._note_victims})
        self._session: Session

    @classmethod
    @asynccontextmanager
    async def running(cls, subjects: Sequence[Subject]) -> AsyncIterator["Asker"]:
        """Start one scheduler for all the subjects, which must share their cluster and binary."""
        profiles: list[SimulatedProfile] = []
        for subject in subjects:
            profiles += [] if subject.profile in profiles else [subject.profile]
        asker, verbs = cls(subjects[0].cluster, profiles), {"filterVerb": "filter", "preemptVerb": "preempt"}
        flags = ["--vmodule=schedule_one=10"] if len(subjects) == 1 else []
        async with session(subjects[0].config, asker._server, _written(profiles), verbs, flags) as asker._session:
            yield asker

    async def ask(self, subject: Subject, questions: Sequence[tuple[str, Pod]]) -> list[Answer]:
        """Answer each question. Its first part is WHOLE, PREEMPTING or the name of one filter plugin."""
        number = self._profiles.index(subject.profile)
        return await self._answers([self._body(pod, f"{number}-{what}") for what, pod in questions])

    async def scores(self, subject: Subject) -> tuple[dict[str, dict[str, int]], str]:
        """Return each node's scores by plugin, the best node first, and any error. Ask this last: the copy is bound."""
        body = self._body(subject.pod, f"{self._profiles.index(subject.profile)}-{WHOLE}")
        self._to_bind = body["metadata"]["name"]
        [answer] = await self._answers([body])
        scores: dict[str, dict[str, int]] = defaultdict(dict)
        for plugin, node, score in _SCORE_LINE.findall(self._session.log.read_text(errors="replace")):
            scores[_unquoted(node)][_unquoted(plugin)] = int(score)
        return dict(sorted(scores.items(), key=lambda each: (-sum(each[1].values()), each[0]))), answer.message

    @asynccontextmanager
    async def without_nomination(self, pod: Pod) -> AsyncIterator[None]:
        """Free the room that is kept for a Pod, which would otherwise count against the Pod's own copies."""
        if body := self._nominated.get(pod.key):
            self._server.announce("DELETED", body)
        yield
        if body:
            self._nominated[pod.key] = self._nominated_body(pod)
            self._server.announce("ADDED", self._nominated[pod.key])

    @asynccontextmanager
    async def with_node(self, node: Node) -> AsyncIterator[None]:
        """Add a node, or change the node of that name, until the block ends."""
        before = self._cluster.nodes.get(node.name)
        metadata = node.body["metadata"] | {"labels": {**node.labels, _MARK: "yes"}}
        self._server.announce("MODIFIED" if before else "ADDED", node.body | {"metadata": metadata}, "Node")
        await self._wait_for_marked_node(is_there=True)
        yield
        self._server.announce("MODIFIED" if before else "DELETED", (before or node).body, "Node")
        await self._wait_for_marked_node(is_there=False)

    async def _wait_for_marked_node(self, *, is_there: bool) -> None:
        """Wait until the scheduler's cache has seen a node's change, which comes on another watch than Pods do."""
        written = {"metadata": {"name": "probe", "namespace": "default"}, "spec": {"nodeSelector": {_MARK: "yes"}}}
        probe = Pod.of(written, {})
        while bool((await self._answers([self._body(probe, _LABELS)]))[0].nodes) != is_there:
            pass

    async def _answers(self, bodies: list[Object]) -> list[Answer]:
        waiting, messages = {body["metadata"]["name"]: body for body in bodies}, {}
        for body in bodies:
            self._server.announce("ADDED", body)
        while waiting:
            name, _, message = await self._session.next_attempt()
            if name in waiting:
                self._server.announce("DELETED", waiting.pop(name))
                messages[name] = filter_reasons(message)
        names = [body["metadata"]["name"] for body in bodies]
        return [
            Answer(sorted(self._passed.pop(name, ())), messages[name], self._victims.pop(name, {})) for name in names
        ]

    def _body(self, pod: Pod, scheduler_name: str) -> Object:
        return self._cluster.body(pod, f"copy-{next(self._numbers)}", scheduler_name)

    def _nominated_body(self, pod: Pod) -> Object:
        """Return a Pod that keeps its room. A Pod that may not preempt keeps its nomination when it fails."""
        body = self._body(pod, _NOMINATED)
        body["spec"]["preemptionPolicy"] = "Never"
        return body | {"status": {"nominatedNodeName": nominated_node(pod)}}

    def _note_nodes(self, request: Object) -> str:
        name = request["Pod"]["metadata"]["name"]
        self._passed[name] = request["NodeNames"]
        return json.dumps({"NodeNames": request["NodeNames"] if name == self._to_bind else []})

    def _note_victims(self, request: Object) -> str:
        self._victims[request["Pod"]["metadata"]["name"]] = {
            node: [self._cluster.bound[int(each["UID"])] for each in list_at(victims, "Pods")]
            for node, victims in map_at(request, "NodeNameToMetaVictims").items()
        }
        return '{"NodeNameToMetaVictims": {}}'


def filters_of(profile: SimulatedProfile) -> list[str]:
    return [step.plugin for step in profile.stages.get("filter", ())]


def _written(profiles: Sequence[SimulatedProfile]) -> list[Object]:
    preemption = {"postFilter": [PluginStep(PREEMPTION)]}
    by_name = {
        _NOMINATED: SimulatedProfile(preemption, {}, _ALL_NODES),
        _LABELS: SimulatedProfile({"filter": [PluginStep("NodeAffinity")]}, {}, _ALL_NODES),
    }
    for number, profile in enumerate(profiles):
        # Reserving would write to the scheduler's caches of volumes and devices.
        stages = {point: steps for point, steps in profile.stages.items() if point != "reserve"}
        variants = {WHOLE: stages, PREEMPTING: stages | preemption}
        for step in stages.get("filter", ()):
            variants[step.plugin] = {
                point: [step] for point in ("preFilter", "filter") if step in stages.get(point, ())
            }
        for what, own in variants.items():
            by_name[f"{number}-{what}"] = profile._replace(stages=own, percentage_of_nodes=_ALL_NODES)
    return [profile.as_profile(name) for name, profile in by_name.items()]


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])
