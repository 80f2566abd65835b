"""What `schedop simulate -o json` prints."""

from schedop.gojson.output import JsonOutput
from schedop.savings.report import Report, Result


class _Figure(JsonOutput):
    min: int | float
    max: int | float
    runs: list[int | float]


class _Unplaced(JsonOutput):
    reason: str
    pods: list[str]


class _Result(JsonOutput):
    name: str
    scheduler: str
    figures: dict[str, _Figure]
    unplaced: list[_Unplaced]
    on_one_node: list[str]
    lose_zone: list[str]
    left_out: list[str]
    placements: dict[str, str | None]
    # By load, and then by figure.
    over_time: dict[str, dict[str, _Figure]] | None


class _Baselines(JsonOutput):
    current: _Result
    default: _Result


class _Output(JsonOutput):
    seeds: list[int]
    left_out: list[str]
    baselines: _Baselines
    results: list[_Result]
    failures: list[str]


def json_of(report: Report, failures: list[str]) -> str:
    return _Output(
        seeds=report.seeds,
        left_out=report.left_out,
        baselines=_Baselines(current=_result(report, report.current), default=_result(report, report.default)),
        results=[_result(report, result) for result in report.results],
        failures=failures,
    ).text()


def _result(report: Report, result: Result) -> _Result:
    def figure(name: str) -> _Figure:
        runs = result.values(name)
        return _Figure(min=min(runs), max=max(runs), runs=runs)

    loads = result.over_time.runs if result.over_time else {}
    return _Result(
        name=result.name,
        scheduler=result.scheduler,
        figures={name: figure(name) for name in result.run_metrics[0].figures},
        unplaced=[_Unplaced(reason=reason, pods=pods) for reason, pods in result.unplaced],
        on_one_node=result.on_one_node,
        lose_zone=result.losing_a_zone(report.current.run_metrics[0]),
        left_out=list(result.notes),
        placements=dict(result.placements),
        over_time={load: {name: figure(f"{load}.{name}") for name in runs[0].figures} for load, runs in loads.items()}
        or None,
    )
