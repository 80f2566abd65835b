"""Makes the changes of a question in a simulated cluster: first the nodes, and then the workloads."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from schedop.display.node_boxes import ADDED, GONE, DrawnNode
from schedop.problems.text import some
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.replay.controllers.manager import outdated
from schedop.replay.limits import why_not_simulated
from schedop.replay.scheduler import Purpose
from schedop.replay.state import ClusterState, Disruption, group_of
from schedop.snapshot.naming import nodes_named
from schedop.snapshot.objects import gpus_in
from schedop.what_if import causes, outcome
from schedop.what_if.applying import Applied, apply_workloads
from schedop.what_if.largest import scale_to_the_largest
from schedop.what_if.outcome import Block, Blocked, Case, Pending, Tally
from schedop.what_if.question import Question

_OTHER_ORDERS, _MOST_PODS_FOR_OTHER_ORDERS = 8, 1000


class Answer(NamedTuple):
    cases: list[Case]
    # The label of --lose-each, if that was asked.
    lost_label: str
    nodes_before: list[DrawnNode]
    # None in a cluster without GPUs.
    free_gpu_nodes_before: int | None
    scheduler: str
    notes: list[str]

    @property
    def fits(self) -> bool | None:
        answers = {case.fits for case in self.cases}
        return False if False in answers else None if None in answers else True


async def answer(state: ClusterState, config: SimulatedConfig, question: Question, seed: int, *, draws: bool) -> Answer:
    async with SimulatedCluster.running(state, config, seed, Purpose.CAUSES) as cluster:
        # A waiting Pod that fits is about to be placed, and takes its room before the change does.
        await cluster.settle()
        trial = _Trial(cluster, question, draws=draws)
        nodes, free = trial.drawn(()), outcome.free_gpu_nodes(state)
        _add_nodes(cluster, question)
        if question.additions:
            await cluster.settle()
        if key := question.lose_each:
            values = sorted({node.labels[key] for node in state.nodes.values() if key in node.labels})
            cases = [await trial.case(value) for value in values]
        else:
            cases = [await trial.case(None)]
    has_gpus = any(gpus_in(node.allocatable) for node in state.nodes.values())
    return Answer(cases, question.lose_each, nodes, free if has_gpus else None, config.scheduler, list(config.notes))


def _add_nodes(cluster: SimulatedCluster, question: Question) -> None:
    for like, number, is_from_a_file in question.additions:
        for _ in range(number):
            if is_from_a_file:
                cluster.add_node(like.copy(f"{like.name}-{cluster.state.new_suffix()}", {}))
            else:
                cluster.add_node_like(like)


class _Trial:
    def __init__(self, cluster: SimulatedCluster, question: Question, *, draws: bool) -> None:
        self._cluster, self._state, self._question, self._draws = cluster, cluster.state, question, draws
        self._config, self._first_nodes = cluster.scheduler.config, set(cluster.state.nodes)
        self._before = {key: self._tally(key) for key in set(map(group_of, self._state.pods.values()))}
        self._since = len(self._state.disrupted)

    def drawn(self, gone: Collection[str]) -> list[DrawnNode]:
        return [
            DrawnNode(node, {} if name in gone else dict(self._state.requested[name]), self._look(name, gone))
            for name, node in self._state.nodes.items()
            if self._draws
        ]

    def _look(self, node: str, gone: Collection[str]) -> str:
        return GONE if node in gone or self._state.nodes[node].is_down else "" if node in self._first_nodes else ADDED

    async def case(self, lost_value: str | None) -> Case:
        """Make the changes, describe their outcome, and undo them."""
        state, question = self._state, self._question
        lose = [*question.lose, *([] if lost_value is None else [f"{question.lose_each}={lost_value}"])]
        lost = sorted({node.name for text in lose for node in nodes_named(text, state.nodes, "--lose")})
        drained = [node.name for node in question.drain if node.name not in lost]
        case = Case(question.clauses(state, lose), {}, lost=lost_value or "")
        with state.undone():
            applied = await self._change(case, lost, drained, one_by_one=False)
            is_short = bool(case.preempted) or any("Insufficient" in message for message in self._messages(case))
            await causes.add_reasons(self._cluster, case, {*lost, *drained})
            if lost_value is None:
                await causes.add_more_nodes(self._cluster, case, drained)
            case.notes += [*applied.notes, *self._about_returning_pods(case, drained)]
            case.notes += await self._try_rollouts(case, applied)
        if is_short and (lost or drained) and lost_value is None:
            case.at_risk = await self._victims_of_other_orders(case, lost, drained)
        return case

    async def _change(self, case: Case, lost: list[str], drained: list[str], *, one_by_one: bool) -> Applied:
        await self._cluster.lose(lost, one_by_one=one_by_one)
        case.blocked += outcome.stuck_drains(await self._cluster.drain(drained))
        applied = await self._change_workloads(case, {*lost, *drained})
        self._measure(case, applied, {*lost, *drained})
        return applied

    def _messages(self, case: Case) -> list[str]:
        pods = (case.tallies[pending.workload].pending[0] for pending in case.pending)
        return [self._cluster.scheduler.messages[pod.key] for pod in pods if not pod.node]

    async def _victims_of_other_orders(self, case: Case, lost: list[str], drained: list[str]) -> list[str]:
        """Return the workloads that wait if the Pods arrive in other orders.

        Where room is short, that order decides who waits.
        """
        victims = set()
        for _ in range(_OTHER_ORDERS if len(self._state.pods) < _MOST_PODS_FOR_OTHER_ORDERS else 1):
            other = Case([], {})
            with self._state.undone():
                await self._change(other, lost, drained, one_by_one=True)
            victims |= {pending.workload for pending in other.pending}
        return sorted(victims - {pending.workload for pending in case.pending})

    async def _change_workloads(self, case: Case, gone: Collection[str]) -> Applied:
        cluster, scalings = self._cluster, self._question.scalings
        applied = apply_workloads(cluster, self._question.manifests)
        for key, replicas in scalings:
            if replicas is not None:
                cluster.scale(key, replicas)
        case.changed = list(dict.fromkeys([*applied.keys, *(scaling.workload for scaling in scalings)]))
        if case.changed:
            await cluster.settle()
        for key in (scaling.workload for scaling in scalings if scaling.replicas is None):
            case.largest = await scale_to_the_largest(cluster, key, gone)
        return applied

    def _measure(self, case: Case, applied: Applied, gone: Collection[str]) -> None:
        state, disrupted = self._state, self._state.disrupted[self._since :]
        pods = [
            *state.pods_on(None),
            *(pod for name in gone for pod in state.pods_on(name)),
            *(disruption.pod for disruption in disrupted),
        ]
        case.tallies = {
            key: self._tally(key) for key in sorted({*map(group_of, pods), *case.changed, *state.unsettled})
        }
        for key in sorted(case.tallies, key=case.urgency):
            self._compare(case, key, is_changed=key in case.changed and key not in applied.unchanged)
        case.blocked += [Blocked(key, Block.REFUSED, 0, reason) for key, reason in applied.refused.items()]
        case.preempted = outcome.preempted_in(state, self._since)
        for key in sorted({disruption.pod.workload or "" for disruption in disrupted} - {""}):
            if not state.workload(key).is_modelled:
                case.unknown[key] = f"Whether a {key.split('/')[1]} creates its Pods again is not known."
        case.unknown |= dict.fromkeys(self._question.manifests.unknown, "The controller of that kind is not simulated.")
        case.moved = sum(disruption.how != Disruption.PREEMPTED for disruption in disrupted)
        case.free_gpu_nodes, case.nodes = outcome.free_gpu_nodes(state), self.drawn(gone)

    def _compare(self, case: Case, key: str, *, is_changed: bool) -> None:
        before, after = self._before.get(key, Tally()), case.tallies[key]
        if not before.wanted and key in self._state.catalog.keys and outcome.is_owned(key):
            before = before._replace(missing=self._state.catalog[key].replicas)
        old = min(len(before.pending), len(after.pending))
        if len(after.pending) > old:
            case.pending.append(Pending(key, len(after.pending) - old))
        if old:
            case.pending_before.append(
                Pending(key, old, self._cluster.scheduler.messages.get(before.pending[0].key, ""))
            )
        known = {pod.key for pod in before.not_simulated}
        if fresh := [pod for pod in after.not_simulated if pod.key not in known]:
            case.unknown[key] = f"Its new Pod {why_not_simulated(self._state, self._config, fresh[0])}."
        if outcome.is_owned(key):
            case.blocked += outcome.blocks_of(self._state, key, before, after, is_changed=is_changed)

    def _tally(self, key: str) -> Tally:
        return Tally.of(self._state, self._config, key)

    def _about_returning_pods(self, case: Case, drained: Sequence[str]) -> list[str]:
        stuck = {blocked.workload for blocked in case.blocked if blocked.kind == Block.DRAIN}
        back = sorted({group_of(pod) for name in drained for pod in self._cluster.to_evict(name)} - stuck)
        return [f"{some(back)} tolerates the cordon, so its new Pods run on a drained node."] if back else []

    async def _try_rollouts(self, case: Case, applied: Applied) -> list[str]:
        """Restart each workload that looks unchanged, since a snapshot does not show variables or commands."""
        stuck = []
        for key in applied.unchanged if not case.lost else ():
            with self._state.undone():
                self._cluster.roll_out(key)
                await self._cluster.settle()
                is_short = len(self._tally(key).pending) > len(case.tallies[key].pending)
                stuck += [key] * bool(is_short or outdated(self._state.workload(key), self._state.pods_of(key)))
        text = "looks unchanged. If a variable or a command has changed, its rollout would get stuck"
        return [f"The template of {key} {text}." for key in stuck]
