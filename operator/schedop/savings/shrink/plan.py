"""Finds a set of nodes whose removal passes every trial."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from schedop.display.node_boxes import DrawnNode
from schedop.problems.text import some
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.replay.state import ClusterState, group_of
from schedop.savings.figures import Prices, price_of
from schedop.savings.runs import in_parallel
from schedop.savings.shrink import rules
from schedop.savings.shrink.holders import Holders
from schedop.savings.shrink.peak import start_peak
from schedop.savings.shrink.preferences import broken_preferences, unprotected_system_pods
from schedop.savings.shrink.proposal import Proposal, movable_pods
from schedop.savings.shrink.rules import Holder
from schedop.savings.shrink.trial import Demands, Outage, Outcome, Trial, drawn, unplaced_after
from schedop.savings.shrink.volume_reach import VolumeReach
from schedop.snapshot.contents import pods_of, with_use
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.volumes import may_use

# How often a node that a trial needs is replaced by another candidate. After that, the plan only gets smaller.
_REPLACEMENTS = 3
_PEAK_CURE = (
    f"That includes each HPA's maximum, each CronJob's next run and the Pending Pods; see --accept {rules.PEAK}."
)


class Plan(NamedTuple):
    nodes: dict[str, Node]
    prices: Prices | None
    # The nodes of --nodes, or else all nodes.
    chosen: list[Node]
    # In the order in which to drain them.
    remove: list[str]
    # The Pods that each drain evicts, and the node that each Pod got in the first trial.
    evicted: dict[str, list[Pod]]
    moves: dict[str, str]
    kept: dict[str, list[Holder]]
    # The Pods that the loss of each zone leaves without a node, today and after the plan.
    zone_losses: dict[str, tuple[int, int]]
    before: list[DrawnNode]
    after: list[DrawnNode]
    notes: list[str]

    def total(self, figure: str, nodes: Collection[Node]) -> float:
        if figure == "cost":
            return sum(price_of(node, self.prices or {}) for node in nodes)
        return sum(node.cores for node in nodes) if figure == "cores" else len(nodes)

    @property
    def open_risks(self) -> list[str]:
        """Return the risks that hold some node."""
        lifting = {holder.rule.lifted_by for holders in self.kept.values() for holder in holders}
        return [risk for risk in rules.RISKS if risk in lifting]

    def could_change_with(self, risks: Collection[str]) -> bool:
        """Return whether nothing but these risks holds some node."""
        return any(all(holder.rule.lifted_by in risks for holder in holders) for holders in self.kept.values())

    def saved(self, figure: str) -> float:
        return self.total(figure, [self.nodes[name] for name in self.remove])


class Planning(NamedTuple):
    snapshot: Snapshot
    config: SimulatedConfig
    prices: Prices | None
    # The plan must pass a trial with each seed.
    seeds: Sequence[int]
    zone_percent: int
    accepted: frozenset[str]
    survive: Collection[str]
    chosen: Collection[str]
    advance: Callable[[int], None]

    async def plan(self) -> Plan:
        state = ClusterState(self.snapshot, pods=with_use(self.snapshot, pods_of(self.snapshot)))
        async with SimulatedCluster.running(state, self.config, self.seeds[0]) as cluster:
            cluster.scheduler.advance = self.advance
            cluster.set_aside = {pod.key for pod in state.pods_on(None)}
            return await _Search(self, cluster).run()

    async def with_further_risks(self, plan: Plan) -> dict[tuple[str, ...], Plan]:
        """Plan again with each risk that is not yet accepted, and with all of those risks together."""
        choices = [(risk,) for risk in plan.open_risks] + [tuple(plan.open_risks)] * (len(plan.open_risks) > 1)
        tried = list(filter(plan.could_change_with, choices))
        jobs = [self._replace(accepted=self.accepted | set(risks)).plan for risks in tried]
        plans = await in_parallel(jobs, len(self.snapshot.objects.get("Pod", ())))
        return dict.fromkeys(choices, plan) | dict(zip(tried, plans, strict=True))


class _Search:
    def __init__(self, planning: Planning, cluster: SimulatedCluster) -> None:
        self._planning, self._cluster, self._state = planning, cluster, cluster.state
        self._nodes, self._reach = dict(cluster.state.nodes), VolumeReach(cluster.state)
        holders = Holders(cluster, self._reach)
        self._kept = {
            name: holders.of(node, planning.accepted) if name in planning.chosen else [Holder(rules.NOT_CHOSEN)]
            for name, node in self._nodes.items()
        }
        zones = defaultdict(list)
        for name, node in self._nodes.items():
            zones[node.zone].append(name)
        self._zones = {zone: tuple(names) for zone, names in sorted(zones.items()) if zone and len(zones) > 1}

    async def run(self) -> Plan:
        planning, state, prices = self._planning, self._state, self._planning.prices
        with_peak, today = rules.PEAK not in planning.accepted, movable_pods(state)
        load = await self._load_at_the_peak() if with_peak else today
        has_a_peak = sum(map(len, load.values())) != sum(map(len, today.values()))
        worth = partial(price_of, prices=prices) if prices else lambda node: node.cores
        proposal = Proposal(state, load, self._reach, worth)
        outages = {outage: await unplaced_after(self._cluster, outage) for outage in self._outages_to_survive()}
        names, outcome = await self._passing(proposal, Demands(planning.zone_percent, with_peak, outages))
        room = rules.ROOM._replace(cure=_PEAK_CURE, lifted_by=rules.PEAK) if has_a_peak else rules.ROOM
        kept = {name: holders or [Holder(room)] for name, holders in sorted(self._kept.items()) if name not in names}
        return Plan(
            nodes=self._nodes,
            prices=prices,
            chosen=[self._nodes[name] for name in planning.chosen],
            remove=names,
            evicted={name: self._cluster.to_evict(name) for name in names},
            moves=outcome.moves,
            kept=kept,
            zone_losses=await self._zone_losses(outcome, outages),
            before=drawn(state),
            after=outcome.nodes,
            notes=list(self._notes(names, outcome)),
        )

    def _outages_to_survive(self) -> list[Outage]:
        of_nodes: list[Outage] = [(name,) for name in self._nodes] if "node" in self._planning.survive else []
        return [*self._zones.values(), *of_nodes] if "zone" in self._planning.survive else of_nodes

    async def _load_at_the_peak(self) -> dict[str, list[Pod]]:
        """Return each node's Pods at the peak. A Pod that is not simulated holds the nodes that it may use."""
        cluster, state, hopeless = self._cluster, self._state, self._cluster.set_aside
        with state.undone():
            start_peak(cluster)
            await cluster.settle()
            tried = {pod.key for pod in cluster.waiting()}
            untried = {
                group_of(pod): pod
                for pod in state.pods_on(None)
                if pod.key not in tried and not (pod.is_terminating or pod.is_pinned)
            }
            for key, pod in untried.items():
                for node in (other for other in self._nodes.values() if may_use(pod, other, state.snapshot)):
                    self._kept[node.name].append(Holder(rules.UNKNOWN_PEAK, key))
            cluster.set_aside = hopeless
            return movable_pods(state)

    async def _passing(self, proposal: Proposal, demands: Demands) -> tuple[list[str], Outcome]:
        """Return the nodes that pass a trial with every seed, and the first of those trials."""
        names, failures = proposal.nodes_to_remove(self._held()), 0
        while (outcome := await self._try(names, demands)).needed:
            for name, holder in outcome.needed.items():
                self._kept[name].append(holder)
            failures, held = failures + 1, self._held()
            names = (
                proposal.nodes_to_remove(held)
                if failures <= _REPLACEMENTS
                else [name for name in names if name not in held]
            )
        return names, outcome

    def _held(self) -> set[str]:
        return {name for name, holders in self._kept.items() if holders}

    async def _try(self, names: list[str], demands: Demands) -> Outcome:
        """Return the first trial that fails, or else the first trial."""
        outcomes: list[Outcome] = []
        for seed in self._planning.seeds if names else ():
            outcomes.append(
                await Trial(self._cluster, demands).run(names, seed, () if outcomes else self._zones.values())
            )
            if outcomes[-1].needed:
                return outcomes[-1]
        return outcomes[0] if outcomes else Outcome({}, {}, [], drawn(self._state), set(), {})

    async def _zone_losses(self, outcome: Outcome, known: Mapping[Outage, int]) -> dict[str, tuple[int, int]]:
        losses = {}
        for zone, outage in self._zones.items() if outcome.unplaced else ():
            today = known[outage] if outage in known else await unplaced_after(self._cluster, outage)
            losses[zone] = today, outcome.unplaced[outage]
        return losses

    def _notes(self, names: list[str], outcome: Outcome) -> Iterator[str]:
        yield from self._planning.config.notes
        if outcome.stuck_anyway:
            yield f"The rollout of {some(outcome.stuck_anyway)} got stuck, and no removed node would help."
        if system := unprotected_system_pods(self._cluster, names):
            yield (
                f"The Cluster Autoscaler may keep these nodes for {some(system)}, because it spares the Pods of "
                "kube-system that have no PodDisruptionBudget."
            )
        if broken := sorted(outcome.broken_preferences - broken_preferences(self._state)):
            yield (
                f"The plan gives up the preferred anti-affinity of {some(broken)}. Karpenter keeps nodes for such "
                "a preference."
            )
