"""The real scheduler of a simulated cluster. Every command places Pods and asks its questions here."""

import math
import re
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from enum import Enum
from typing import NamedTuple, Self

from schedop.gojson.values import Object
from schedop.problems.errors import InputError
from schedop.replay import provisioning
from schedop.replay.bodies import pod_body, question_body
from schedop.replay.config import SimulatedConfig, SimulatedProfile
from schedop.replay.extenders import Questions, TieBreak
from schedop.replay.fake_api_server import FakeApiServer
from schedop.replay.feed import Feed
from schedop.replay.profiles import Profiles
from schedop.replay.session import Session, session
from schedop.replay.state import ClusterState, likeness_of
from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.snapshot.objects import Pod

_LARGEST_BATCH = 500
_QUOTED = r'("(?:[^"\\]|\\.)*+")'
_SCORE_LINE = re.compile(rf'"Plugin scored node for pod".*? plugin={_QUOTED} node={_QUOTED} score=(-?[0-9]+)')


class Purpose(Enum):
    # Only places Pods, and samples the nodes as the config says.
    REPLAY = 1
    CHANGES = 2
    # Also asks each filter plugin alone.
    CAUSES = 3
    # Also logs each node's scores, which is slow.
    SCORES = 4


class Candidate(NamedTuple):
    """A node on which preemption would make room."""

    node: str
    victims: list[Pod]
    broken_budgets: int

    @property
    def harm(self) -> tuple[int, int, int, int, float]:
        """Return the sort key by which the scheduler picks a candidate."""
        priorities = [victim.priority for victim in self.victims]
        highest, total = max(priorities, default=0), sum(priority + 2**31 for priority in priorities)
        start = min((_start_of(victim) for victim in self.victims if victim.priority == highest), default=0)
        return self.broken_budgets, highest, total, len(priorities), -start


def _start_of(pod: Pod) -> float:
    return datetime.fromisoformat(pod.status["startTime"]).timestamp() if "startTime" in pod.status else math.inf


class Answer(NamedTuple):
    nodes: list[str]
    message: str
    # The scheduler's choice is first.
    candidates: list[Candidate]


class _Refusal(NamedTuple):
    """Why a Pod found no node, and the cluster's counts of changes at that time."""

    pod: Pod
    message: str
    room_changes: int
    bound_changes: int

    def still_holds(self, state: ClusterState) -> bool:
        """Return whether nothing has happened that could help, as the scheduler's own queue decides that."""
        depends_on_others = "pod affinity" in self.message or "topology spread" in self.message
        return self.room_changes == state.room_changes and (
            not depends_on_others or self.bound_changes == state.bound_changes
        )


class Scheduler:
    def __init__(self, state: ClusterState, config: SimulatedConfig, seed: int) -> None:
        self._state, self.config = state, config
        self._ties, self._questions = TieBreak(list(state.nodes), seed), Questions()
        self._profiles, self._feed = Profiles(config), Feed(state)
        # The scheduler's last words about each Pod that found no node.
        self.messages: dict[str, str] = {}
        # This callback gets the number of Pods that were tried for the first time.
        self.advance: Callable[[int], None] = lambda count: None
        self._refusals: dict[object, _Refusal] = {}
        self._profile_names: dict[tuple[str, str], str] = {}
        self._session: Session

    @classmethod
    @asynccontextmanager
    async def running(
        cls, state: ClusterState, config: SimulatedConfig, seed: int, purpose: Purpose
    ) -> AsyncIterator[Self]:
        self = cls(state, config, seed)
        verbs = {"rank": self._rank, "filter": self._questions.filter, "preempt": self._questions.preempt}
        server = FakeApiServer(self._feed.lists, verbs)
        explains = purpose in (Purpose.CAUSES, Purpose.SCORES)
        profiles = self._profiles.written(self._ties.factor, only_places=purpose == Purpose.REPLAY, explains=explains)
        flags = ["--vmodule=schedule_one=10"] if purpose == Purpose.SCORES else []
        async with session(config, server, profiles, [TieBreak.VERBS, Questions.VERBS], flags) as self._session:
            self._feed.connect(server, self._session)
            yield self

    def reseed(self, seed: int) -> None:
        """Break later ties as a scheduler with this seed would. The cluster must have its first nodes."""
        self._ties = TieBreak(list(self._state.nodes), seed)

    def _rank(self, request: Object) -> str:
        return self._ties.rank(request)

    def profile_for(self, pod: Pod) -> SimulatedProfile:
        return self.config.profile_for(pod, self._state.namespace_labels[pod.namespace])

    async def place(self, pods: Sequence[Pod]) -> list[Pod]:
        """Bind Pods in this order, and return those that found no node.

        Those Pods are tried again at the end, for as long as that places any Pod.
        """
        waiting = [pod._replace(nominated_node=None) if pod.nominated_node else pod for pod in pods]
        for pod, before in zip(waiting, pods, strict=True):
            if pod is not before:
                self._state.put_pod(pod)
        failed = await self._try_once(waiting, self.advance)
        while 0 < len(failed) < len(waiting):
            waiting, failed = failed, await self._try_once(failed, lambda count: None)
        return failed

    async def ask(self, profile: SimulatedProfile, questions: Sequence[tuple[str, Pod]]) -> list[Answer]:
        """Answer each question about a copy of a Pod. Its first part is WHOLE, PREEMPTING or one filter plugin."""
        snapshot, name_of = self._state.snapshot, self._profiles.name_of
        bodies = [
            question_body(snapshot, pod, self._feed.new_name(), name_of(profile, what)) for what, pod in questions
        ]
        return [self._answer(name, message) for name, _, message in await self._feed.attempts(bodies)]

    async def scores(self, profile: SimulatedProfile, pod: Pod) -> tuple[dict[str, dict[str, int]], str]:
        """Return each node's scores by plugin, the best node first, and any error."""
        self._questions.allowed = name = self._feed.new_name()
        body = question_body(self._state.snapshot, pod, name, self._profiles.name_of(profile))
        known = self._session.log.stat().st_size
        [attempt] = await self._feed.attempts([body])
        if attempt.node:
            self._feed.delete_bound(body, attempt.node)
        scores: dict[str, dict[str, int]] = defaultdict(dict)
        for plugin, node, score in _SCORE_LINE.findall(self._session.log.read_bytes()[known:].decode(errors="replace")):
            scores[_unquoted(node)][_unquoted(plugin)] = int(score) // self._ties.factor
        ranked = sorted(scores.items(), key=lambda entry: (-sum(entry[1].values()), entry[0]))
        return dict(ranked), filter_reasons(attempt.message)

    def _answer(self, name: str, message: str) -> Answer:
        nodes = sorted(self._state.nodes.keys() & self._questions.nodes.pop(name, ()))
        candidates = [
            Candidate(node, list(map(self._feed.pod_named, victims)), broken)
            for node, (victims, broken) in self._questions.candidates.pop(name, {}).items()
            if node in self._state.nodes
        ]
        return Answer(
            nodes, filter_reasons(message), sorted(candidates, key=lambda candidate: (candidate.harm, candidate.node))
        )

    async def _try_once(self, pods: Sequence[Pod], advance: Callable[[int], None]) -> list[Pod]:
        """Try each Pod once. A Pod is not sent while the refusal of a Pod just like it holds."""
        queue, state = deque(pods), self._state
        while queue:
            before, counts = len(queue), (state.room_changes, state.bound_changes)
            batch = self._next_batch(queue)
            for pod, message in zip(batch, await self._bind(batch), strict=True):
                if message is None:
                    self._refusals.pop(likeness_of(pod), None)
                else:
                    self.messages[pod.key] = message
                    self._refusals[likeness_of(pod)] = _Refusal(pod, message, *counts)
            advance(before - len(queue))
        return [pod for pod in pods if not state.pods[pod.key].node]

    def _next_batch(self, queue: deque[Pod]) -> list[Pod]:
        """Take Pods from the queue, up to a Pod whose result the later Pods depend on."""
        batch, doubtful = list[Pod](), set()
        while queue and len(batch) < _LARGEST_BATCH and (likeness := likeness_of(queue[0])) not in doubtful:
            pod, refusal = queue.popleft(), self._refusals.get(likeness)
            if refusal and refusal.still_holds(self._state):
                self.messages[pod.key] = refusal.message
                continue
            batch.append(pod)
            doubtful |= {likeness} if refusal else set()
            if any(provisioning.unbound_claims(self._state.snapshot, pod)):
                break
        return batch

    def _profile_name_for(self, pod: Pod) -> str:
        key = pod.workload or pod.key, f"{pod.owner_name}/{pod.scheduler_name}"
        if key not in self._profile_names:
            self._profile_names[key] = self._profiles.name_of(self.profile_for(pod))
        return self._profile_names[key]

    async def _bind(self, pods: list[Pod]) -> list[str | None]:
        """Return the scheduler's message for each Pod that it did not bind, and None for the other Pods."""
        state, feed = self._state, self._feed
        for name in state.nodes:
            self._ties.add(name)
        bodies = [pod_body(state.snapshot, pod, feed.new_name(), self._profile_name_for(pod)) for pod in pods]
        attempts = await feed.attempts(bodies) if pods else []
        for pod, body, attempt in zip(pods, bodies, attempts, strict=True):
            if attempt.node and attempt.node not in state.nodes:
                raise InputError(f"{self.config.name}: cannot be simulated without the filter NodeResourcesFit")
            if attempt.node:
                bound = state.bind(pod, attempt.node)
                feed.remember(bound, body)
                provisioning.bind_claims(state, bound)
        return [None if attempt.node else filter_reasons(attempt.message) for attempt in attempts]


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])
