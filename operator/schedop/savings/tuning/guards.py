"""What the default config keeps, and no tuned config may trade away."""

import math
from typing import NamedTuple

from schedop.problems.text import counted, some
from schedop.savings.figures import Range, RunMetrics

_LEAVE_OUT = "-n or -l can leave a workload where it is"


class Losses(NamedTuple):
    """What a candidate loses in its worst run, beyond what is allowed."""

    unplaced: int = 0
    on_one_node: int = 0
    zones: int = 0
    # For each broken guard, a clause with the workloads and the flag that would relax the guard.
    clauses: tuple[str, ...] = ()

    @property
    def total(self) -> int:
        return self.unplaced + self.on_one_node + self.zones

    def __str__(self) -> str:
        return "; ".join(self.clauses)


def losses(ours: list[RunMetrics], default: list[RunMetrics], zone_percent: int) -> Losses:
    unplaced = max(int(Range.of(ours, "unplaced").most - Range.of(default, "unplaced").most), 0)
    alone_anyway = {workload for metrics in default for workload in metrics.on_one_node}
    alone = max((own.on_one_node - alone_anyway for own in ours), key=len)
    narrowed, usual = (max((run.in_fewer_zones for run in runs), key=len) for runs in (ours, default))
    more, workloads = len(narrowed) - len(usual), max(len(usual.spreads) for usual in default) or 1
    zones, clauses = max(more - workloads * zone_percent // 100, 0), []
    if unplaced:
        named = sorted(_unplaced_in(ours) - _unplaced_in(default) or _unplaced_in(ours))
        clauses.append(f"{counted(unplaced, 'more Pod')} would not fit, of {some(named, 3)} ({_LEAVE_OUT})")
    if alone:
        clauses.append(f"all Pods of {some(sorted(alone), 3)} would be on one node ({_LEAVE_OUT})")
    if zones:
        flag = f"--zone-allowance {math.ceil(100 * more / workloads)} allows that"
        clauses.append(
            f"{counted(more, 'more workload')} would lose a zone, such as {some(sorted(narrowed - usual), 3)} ({flag})"
        )
    return Losses(unplaced, len(alone), zones, tuple(clauses))


def _unplaced_in(runs: list[RunMetrics]) -> set[str]:
    return {key for run in runs for key in run.unplaced}
