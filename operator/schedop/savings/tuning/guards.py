"""What the default config keeps, and no tuned one may trade away."""

from typing import NamedTuple

from schedop.savings.figures import Range, RunMetrics


class Losses(NamedTuple):
    """What a candidate loses in its worst run, beyond what is allowed."""

    unplaced: int
    on_one_node: int
    zones: int

    def __str__(self) -> str:
        words = "more Pods do not fit", "workloads are newly on one node", "workloads too many lose a zone"
        return ", ".join(f"{count} {each}" for count, each in zip(self, words, strict=True) if count)


def losses(ours: list[RunMetrics], default: list[RunMetrics], zone_percent: int) -> Losses:
    unplaced = Range.of(ours, "unplaced").most - Range.of(default, "unplaced").most
    alone_anyway = {workload for metrics in default for workload in metrics.on_one_node}
    zones: dict[str, int] = {}
    for metrics in default:
        zones |= {name: min(spread.zones, zones.get(name, spread.zones)) for name, spread in metrics.spreads.items()}
    narrowed = max(sum(spread.zones < zones.get(name, 0) for name, spread in each.spreads.items()) for each in ours)
    return Losses(
        unplaced=max(int(unplaced), 0),
        on_one_node=max(len(each.on_one_node - alone_anyway) for each in ours),
        zones=max(narrowed - len(zones) * zone_percent // 100, 0),
    )
