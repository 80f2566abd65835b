"""What is worth trying on a given cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from schedop.gojson.gotypes import is_label_key, label_value
from schedop.problems.problem import ROOT
from schedop.savings.figures import Prices, price_of
from schedop.savings.replay_input import ReplayInput
from schedop.savings.tuning.candidate import Candidate, Preference, Spreading
from schedop.snapshot.objects import HOST, INSTANCE_TYPE, ZONE, Node, gpus_in, is_gpu

# Up to this many, the scheduler scores every node anyway.
_SMALL_CLUSTER = 100
_MOST_RANKS = 6
_GPU_COUNT = "nvidia.com/gpu.count"
_OVER_BOTH = Spreading("over the zones and the nodes", ((ZONE, 1), (HOST, 1)))
_OVER_NODES = Spreading("over the nodes", ((HOST, 1),))


def first_candidate(replay: ReplayInput) -> Candidate:
    return Candidate(None, next(_spreadings(replay)), scores_all_nodes=len(replay.nodes) > _SMALL_CLUSTER)


def example_candidates(replay: ReplayInput) -> list[Candidate]:
    """Return the packing configs that schedop ships as examples, as far as the nodes have the labels for them."""
    first, zones = first_candidate(replay), {node.labels.get(ZONE) for node in replay.nodes}
    apart = first._replace(spreading=_OVER_BOTH if None not in zones else _OVER_NODES)
    counts = sorted(
        {count for node in replay.nodes if (count := node.labels.get(_GPU_COUNT, "")).isdecimal() and int(count) > 7}
    )
    large = Preference("the nodes with eight or more GPUs", _GPU_COUNT, ((100, tuple(counts)),))
    return [first, apart, *([apart._replace(preference=large)] if counts else [])]


def options_for(replay: ReplayInput, prices: Prices | None) -> dict[str, list[Any]]:
    """Return the values to try for each field of a Candidate, the most important field first."""
    gpus = sorted({name for pod in replay.replayed for name in pod.requests if is_gpu(name) and is_label_key(name)})
    return {
        "preference": [
            None,
            *{preference.ranks: preference for preference in reversed([*_preferences(replay.nodes, prices)])}.values(),
        ],
        "spreading": list(_spreadings(replay)),
        "resources": [("cpu", "memory"), ("cpu",), *([("cpu", "memory", *gpus)] if gpus else [])],
        # With any of these weights, packing stays weaker than spreading.
        "packing_weight": [1, 2, 4],
        "spreading_weight": [2, 3, 5],
        "preference_weight": [1, 2, 5],
        "is_balanced": [False, True],
    }


def _spreadings(replay: ReplayInput) -> Iterator[Spreading]:
    """Yield the ways to spread Pods. All are preferences, so that no Pod waits when a zone fails."""
    zones = {node.labels.get(ZONE) for node in replay.nodes}
    if len(zones) > 1 and None not in zones:
        yield Spreading("over the zones", ((ZONE, 1),))
        yield Spreading("over the zones, and a little over the nodes", ((ZONE, 1), (HOST, 5)))
        yield _OVER_BOTH
    yield Spreading("a little over the nodes", ((HOST, 20),))
    yield _OVER_NODES


def _preferences(nodes: list[Node], prices: Prices | None) -> Iterator[Preference]:
    label = next((label for label in (INSTANCE_TYPE, HOST) if all(_is_usable(node, label) for node in nodes)), None)
    if label is None:
        return
    by_name = ", by name, since not all have an instance type" if label == HOST else ""
    for words, merit in _merits(nodes, prices).items():
        classes = defaultdict(set)
        # Nodes of one type can differ, as in their prices. The type gets the merit of its best node.
        for value, best in {node.labels[label]: merit(node) for node in sorted(nodes, key=merit)}.items():
            classes[best].add(value)
        # The lowest class of nodes needs no affinity term.
        ranked = [tuple(sorted(classes[size])) for size in sorted(classes, reverse=True)][:-1][:_MOST_RANKS]
        for count in sorted({1, len(ranked)}) if ranked else ():
            ranks = tuple((100 * (count - place) // count, ranked[place]) for place in range(count))
            yield Preference(f"the nodes with {words}{by_name}", label, ranks)


def _merits(nodes: list[Node], prices: Prices | None) -> dict[str, Callable[[Node], float]]:
    """Return the ways to rank nodes, by their descriptions. A higher value is better."""
    largest = {node.pool: node.cores for node in sorted(nodes, key=lambda node: node.cores)}
    merits: dict[str, Callable[[Node], float]] = {
        "the most cores": lambda node: round(node.allocatable.get("cpu", 0)),
        "the most cores and no GPU": lambda node: 0 if gpus_in(node.allocatable) else round(node.cores),
        "the most memory": lambda node: round(node.allocatable.get("memory", 0) / 2**32),
        "the most cores in their pool": lambda node: round(node.cores / (largest[node.pool] or 1), 1),
        "the most GPUs": lambda node: gpus_in(node.allocatable),
        "the fewest GPUs": lambda node: -gpus_in(node.allocatable),
    }
    if prices:
        merits["the cheapest cores"] = lambda node: -round(price_of(node, prices) / (node.cores or 1), 3)
        merits["the cheapest GPUs"] = lambda node: round(gpus_in(node.allocatable) / (price_of(node, prices) or 1), 2)
    return merits


def _is_usable(node: Node, label: str) -> bool:
    return bool(node.labels.get(label)) and not any(label_value(ROOT, node.labels[label]))
