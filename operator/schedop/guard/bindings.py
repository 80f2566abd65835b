"""Decides on each binding. A node that only one scheduler uses costs no request."""

import asyncio
import logging
from collections import OrderedDict
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from schedop.guard import conflicts
from schedop.guard.conflicts import LATELY_SECONDS, SECONDS_FOR_A_PREEMPTOR, NodeState, Refusals
from schedop.guard.pods import GuardedPod
from schedop.guard.reads import Reader, SharedRead, TooLargeError
from schedop.guard.watched import Preemptors, SchedulerPods
from schedop.kubeclient.client import ApiError
from schedop.kubeclient.clock import WallClock, loop_time

# The API server waits for one second.
_DEADLINE_SECONDS = 0.8
# For this long after its binding was allowed, a Pod may be missing from a list of the node's Pods.
_GRANT_SECONDS = 10
_LIST_SECONDS = 2
_MOST_NODES, _MOST_LISTS, _MOST_GRANTS, _MOST_REFUSED_PODS, _MOST_BINDERS = 20_000, 32, 5000, 20_000, 4
# With this many checks under way, a further check could make the others run out of time.
_BUSY_CHECKS = 16
# Stands for whoever bound a Pod to a node before the guard started.
_EARLIER_BINDER = 0
log = logging.getLogger(__name__)


class Binding(NamedTuple):
    namespace: str
    name: str
    node: str
    # A hash of the account and the Pod that asks for the binding.
    binder: int


class Outcome(StrEnum):
    # No other scheduler has used the node lately.
    UNCONTESTED = "uncontested"
    FITS = "fits"
    REFUSED = "refused"
    TIMED_OUT = "timed_out"
    # The guard could not read enough, was too busy for a node's first read, or has refused the Pod as often as it may.
    UNCHECKED = "unchecked"


class Verdict(NamedTuple):
    outcome: Outcome
    refusal: str = ""


def _refusal(deed: str) -> Verdict:
    return Verdict(Outcome.REFUSED, f"another scheduler {deed}, so this Pod will be tried again")


def _lost_race(taken: str, node: str) -> Verdict:
    return _refusal(f"took {taken} on the node {node}")


class _Grant(NamedTuple):
    """A binding that was allowed."""

    at: float
    pod: SharedRead[GuardedPod | None]


@dataclass(slots=True)
class _NodeUse:
    # When each binder last asked for the node, the latest last.
    binders: dict[int, float] = field(default_factory=dict)
    # By namespace and name.
    grants: dict[tuple[str, str], _Grant] = field(default_factory=dict)
    # The checks of one node take turns, so that each check sees the Pods of the checks before it.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    has_been_read: bool = False

    def note(self, binder: int, now: float) -> None:
        self.binders.pop(binder, None)
        self.binders = dict([*self.binders.items(), (binder, now)][-_MOST_BINDERS:])

    def is_shared(self, now: float) -> bool:
        return sum(at > now - LATELY_SECONDS for at in self.binders.values()) > 1


class Guard:
    def __init__(self, reader: Reader, clock: WallClock) -> None:
        self._reader, self._clock = reader, clock
        self.scheduler_pods, self.preemptors = SchedulerPods(), Preemptors()
        self._nodes: dict[str, _NodeUse] = {}
        self._lists: OrderedDict[str, SharedRead[NodeState]] = OrderedDict()
        self._refusals: dict[str, Refusals] = {}
        self._grants = self._checks_under_way = 0
        self._recording_since = loop_time()

    async def decide(self, binding: Binding) -> Verdict:
        if not self.scheduler_pods.schedulers.profiles:
            self._nodes.clear()
            self._recording_since = loop_time()
            return Verdict(Outcome.UNCONTESTED)
        if binding.node not in self._nodes and len(self._nodes) >= _MOST_NODES:
            return Verdict(Outcome.UNCHECKED)
        use, arrived = self._nodes.setdefault(binding.node, _NodeUse()), loop_time()
        use.note(binding.binder, arrived)
        pod = SharedRead(partial(self._reader.pod, binding.namespace, binding.name))
        if use.is_shared(arrived) or self.preemptors.waiting_for(binding.node):
            verdict = await self._check_in_time(binding, use, pod, arrived)
        elif use.has_been_read or self._recording_since < arrived - LATELY_SECONDS:
            verdict = Verdict(Outcome.UNCONTESTED)
        elif self._checks_under_way < _BUSY_CHECKS:
            # Another scheduler may have used the node before the guard began to record bindings.
            verdict = await self._check_in_time(binding, use, pod, arrived)
        else:
            verdict = Verdict(Outcome.UNCHECKED)
        # No other check can begin between the end of this check and here, since nothing is awaited.
        if not verdict.refusal and self._grants < _MOST_GRANTS:
            use.grants[binding.namespace, binding.name] = _Grant(loop_time(), pod)
            self._grants += 1
        return verdict

    async def forget_old_entries(self) -> None:
        while True:
            await asyncio.sleep(_LIST_SECONDS)
            now = loop_time()
            self._lists = OrderedDict(
                (name, read) for name, read in self._lists.items() if read.started_at > now - _LIST_SECONDS
            )
            self._refusals = {
                uid: kept for uid, kept in self._refusals.items() if kept.first_at > now - 2 * SECONDS_FOR_A_PREEMPTOR
            }
            self._nodes = {
                name: use for name, use in self._nodes.items() if max(use.binders.values()) > now - LATELY_SECONDS
            }
            for use in self._nodes.values():
                use.grants = {key: grant for key, grant in use.grants.items() if grant.at > now - _GRANT_SECONDS}
            self._grants = sum(len(use.grants) for use in self._nodes.values())

    async def _check_in_time(
        self, binding: Binding, use: _NodeUse, read_pod: SharedRead[GuardedPod | None], arrived: float
    ) -> Verdict:
        self._checks_under_way += 1
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                pod = await read_pod.since(arrived)
                if pod is None or pod.node:
                    return Verdict(Outcome.UNCHECKED)
                async with use.turn:
                    return await self._check(binding, use, pod, arrived)
        except TimeoutError:
            return Verdict(Outcome.TIMED_OUT)
        except (ApiError, TooLargeError) as failure:
            log.debug("allowing a binding unchecked: %r", failure)
            return Verdict(Outcome.UNCHECKED)
        finally:
            self._checks_under_way -= 1

    async def _check(self, binding: Binding, use: _NodeUse, pod: GuardedPod, arrived: float) -> Verdict:
        """Check against what was read lately. Before a refusal, read again, since a Pod may have ended meanwhile."""
        schedulers, preemptors = self.scheduler_pods.schedulers, self.preemptors.waiting_for(binding.node)
        for is_fresh in (False, True):
            node = await self._node_state(binding, use, arrived if is_fresh else None)
            if not use.has_been_read:
                self._note_earlier_binders(use, pod, node)
            taken = conflicts.lost_race(pod, node, schedulers, self._clock())
            kept = conflicts.kept_for_a_preemptor(pod, node, schedulers, preemptors)
            if not (taken or kept):
                self._refusals.pop(pod.uid, None)
                return Verdict(Outcome.FITS)
        if conflicts.has_lost_a_port(pod, node, schedulers, self._clock()):
            return _lost_race(taken, binding.node)
        return self._refuse_within_limits(pod, binding.node, taken, kept)

    def _refuse_within_limits(self, pod: GuardedPod, node: str, taken: str, kept: str) -> Verdict:
        now = loop_time()
        refusals = Refusals.before(pod, self._refusals.get(pod.uid), now)
        if pod.uid not in self._refusals and len(self._refusals) >= _MOST_REFUSED_PODS:
            return Verdict(Outcome.UNCHECKED)
        if kept and refusals.allow_waiting_for_a_preemptor(now):
            self._refusals[pod.uid] = refusals
            return _refusal(f"has preempted Pods on the node {node}, and took {kept}")
        if taken and refusals.allow_a_lost_race(now):
            self._refusals[pod.uid] = refusals._replace(lost_races=(*refusals.lost_races, now))
            return _lost_race(taken, node)
        return Verdict(Outcome.UNCHECKED)

    async def _node_state(self, binding: Binding, use: _NodeUse, read_since: float | None) -> NodeState:
        """Return the node with its Pods, and with the Pods whose bindings were allowed and are not listed yet."""
        if binding.node not in self._lists:
            self._lists[binding.node] = SharedRead(partial(self._reader.node, binding.node))
            if len(self._lists) > _MOST_LISTS:
                self._lists.popitem(last=False)
        node = await self._lists[binding.node].since(read_since or loop_time() - _LIST_SECONDS)
        listed = {(pod.namespace, pod.name) for pod in node.pods} | {(binding.namespace, binding.name)}
        unlisted = [grant.pod.since(read_since or 0) for key, grant in use.grants.items() if key not in listed]
        granted = [
            pod._replace(bound_at=self._clock())
            for pod in await asyncio.gather(*unlisted)
            if pod and pod.node in ("", binding.node)
        ]
        return node._replace(pods=[*node.pods, *granted])

    def _note_earlier_binders(self, use: _NodeUse, pod: GuardedPod, node: NodeState) -> None:
        use.has_been_read, lately = True, self._clock() - LATELY_SECONDS
        if any(self.scheduler_pods.schedulers.can_race(pod, other) and other.bound_at > lately for other in node.pods):
            use.note(_EARLIER_BINDER, loop_time())
