"""Finds a set of nodes whose removal passes every trial."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedop.problems.text import counted, some
from schedop.replay.config import SimulatedConfig
from schedop.savings.figures import Prices, price_of
from schedop.savings.replay_input import ReplayInput, missing_facts
from schedop.savings.shrink.proposal import FULLEST, Proposal
from schedop.savings.shrink.trial import Outcome, Trial
from schedop.snapshot import kinds
from schedop.snapshot.mobility import goes_with_its_node, why_no_autoscaler_evicts
from schedop.snapshot.objects import Node

# How often other nodes are proposed in place of those that a trial needed. After that, the plan only gets smaller.
_REPLACEMENTS = 3
_NO_ROOM = f"The other Pods need its room. A plan keeps a node in each zone, and fills no pool above {FULLEST:.0%}."


class Plan(NamedTuple):
    replay: ReplayInput
    prices: Prices | None
    # In the order in which to drain them.
    remove: list[str]
    moves: dict[str, str]
    kept: dict[str, str]
    notes: list[str]

    def total(self, figure: str, nodes: Sequence[Node]) -> float:
        if figure == "cost":
            return sum(price_of(node, self.prices or {}) for node in nodes)
        return sum(node.cores for node in nodes) if figure == "cores" else len(nodes)

    @property
    def removed_nodes(self) -> list[Node]:
        return [self.replay.all_nodes[name] for name in self.remove]

    def share_saved(self, figure: str) -> float:
        return self.total(figure, self.removed_nodes) / (self.total(figure, self.replay.nodes) or 1)


class Planning(NamedTuple):
    replay: ReplayInput
    config: SimulatedConfig
    prices: Prices | None
    # The plan must pass a trial with each seed.
    seeds: Sequence[int]
    zone_percent: int
    advance: Callable[[int], None]

    async def plan(self) -> Plan:
        replay, prices = self.replay, self.prices
        proposal = Proposal(replay, lambda node: node.cores if prices is None else price_of(node, prices))
        kept, failures = _holds(replay), 0
        names = proposal.nodes_to_remove(kept)
        while (outcome := await self._try(names)).needed:
            kept, failures = kept | outcome.needed, failures + 1
            names = proposal.nodes_to_remove(kept) if failures <= _REPLACEMENTS else [n for n in names if n not in kept]
        reasons = {node.name: kept.get(node.name, _NO_ROOM) for node in replay.nodes if node.name not in names}
        return Plan(replay, prices, names, outcome.moves, reasons, self._notes(outcome))

    async def _try(self, names: list[str]) -> Outcome:
        """Return the first trial that fails, or else the first trial."""
        outcomes = []
        for seed in self.seeds if names else ():
            outcomes.append(await Trial(self.replay, self.config, seed, self.zone_percent).run(names, self.advance))
            if outcomes[-1].needed:
                return outcomes[-1]
        return outcomes[0] if outcomes else Outcome({}, {}, [])

    def _notes(self, outcome: Outcome) -> list[str]:
        replay = self.replay
        notes = [*missing_facts(replay.snapshot), *self.config.notes, *replay.notes]
        if outcome.stuck_anyway:
            notes.append(f"The rollout of {some(outcome.stuck_anyway)} got stuck, and no removed node would help.")
        if pending := sum(pod.node is None for pod in replay.replayed):
            notes.append(f"The plan leaves no room for {counted(pending, 'Pending Pod')}; see `schedop why`.")
        if scaled := len(replay.snapshot.of(kinds.AUTOSCALER)):
            notes.append(
                f"The plan is for today's replicas, and {counted(scaled, 'HorizontalPodAutoscaler')} may add more."
            )
        return notes


def _holds(replay: ReplayInput) -> dict[str, str]:
    """Return the nodes that cannot be drained, each with a sentence that says why."""
    blocks = {pod.key: reason for pod in replay.replayed if (reason := why_no_autoscaler_evicts(pod))}
    blocks |= {pod.key: "is not replayed" for pod in replay.staying if not goes_with_its_node(pod)}
    pods = (pod for pod in (*replay.staying, *replay.replayed) if pod.key in blocks)
    return {pod.node: f"The Pod {pod.key} {blocks[pod.key]}." for pod in pods if pod.node} | replay.held
