"""The page's charts of cost or cores over time, as coordinates for SVG."""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from schedop.savings.figures import price_of
from schedop.savings.over_time.load import DAY, HOURS
from schedop.savings.report import Report

LEFT, TOP, WIDTH, HEIGHT = 44, 10, 440, 190
_GRID_LINES = 4


class Line(NamedTuple):
    name: str
    points: str


class Chart(NamedTuple):
    load: str
    lines: list[Line]
    # The position and the label of each tick.
    value_ticks: list[tuple[float, str]]
    hour_ticks: list[tuple[float, int]]


def charts_of(report: Report) -> list[Chart]:
    """Return a chart for each load, with each config's mean over its runs. The charts share a scale from zero."""
    prices = report.prices
    start = sum(node.cores if prices is None else price_of(node, prices) for node in report.replay.nodes)
    series: dict[str, list[tuple[str, list[float]]]] = {}
    for result in report.columns[1:]:
        for load, runs in result.over_time.runs.items() if result.over_time else ():
            means = [statistics.mean(hour) for hour in zip(*(run.hourly for run in runs), strict=True)]
            series.setdefault(load, []).append((result.name, [start, *means]))
    step = _round_step(max((max(cores) for lines in series.values() for _, cores in lines), default=1) / _GRID_LINES)

    def point(hour: int, cores: float) -> tuple[float, float]:
        return round(LEFT + WIDTH * hour / HOURS, 1), round(TOP + HEIGHT * (1 - cores / (step * _GRID_LINES)), 1)

    value_ticks = [(point(0, step * line)[1], f"{step * line:,g}") for line in range(_GRID_LINES + 1)]
    hour_ticks = [(point(hour, 0)[0], hour) for hour in range(0, HOURS + 1, DAY // 2)]
    return [
        Chart(
            load,
            [Line(name, _path(map(point, range(HOURS + 1), cores))) for name, cores in lines],
            value_ticks,
            hour_ticks,
        )
        for load, lines in series.items()
    ]


def _path(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)


def _round_step(least: float) -> float:
    unit = float(10 ** math.floor(math.log10(least or 1)))
    return next(unit * factor for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if unit * factor >= least)
