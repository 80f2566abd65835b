"""What every form of a report says, as plain text."""

from collections.abc import Iterator

from schedop.problems.text import some
from schedop.savings.figures import TITLES
from schedop.savings.over_time import run
from schedop.savings.report import Report, Result

_REASONS_SHOWN = 5


def table_of(report: Report) -> list[list[str]]:
    """Return the table of figures. The first row has the columns' names."""
    rows = [[TITLES[name], *(str(column.range(name)) for column in report.columns)] for name in report.figures]
    return [["", *(column.name for column in report.columns)], *rows]


def days_table_of(report: Report) -> list[list[str]]:
    """Return the table of figures beside an autoscaler, or no rows if that was not simulated."""
    if report.default.over_time is None:
        return []
    columns, rows = report.columns[1:], []
    for load, (first, *_) in report.default.over_time.runs.items():
        for name in first.figures:
            ranges = [column.range(f"{load}.{name}") for column in columns]
            if name != "pending" or any(span.most for span in ranges):
                rows.append(
                    [
                        f"{load.capitalize()}: {run.TITLES[name]}",
                        *(str(span if name == "cost" else span.rounded()) for span in ranges),
                    ]
                )
    return [["Beside an autoscaler", *(column.name for column in columns)], *rows]


def findings(report: Report, result: Result) -> Iterator[tuple[str, str]]:
    """Yield what a reader should know about one config, each as a label and its details."""
    yield from unplaced_findings(result)
    if workloads := result.on_one_node:
        yield "On one node", some(workloads)
    if workloads := result.losing_a_zone(report.current.run_metrics[0]):
        yield "In fewer zones than now", some(workloads)
    yield from (("Note", note) for note in result.notes)


def unplaced_findings(result: Result) -> Iterator[tuple[str, str]]:
    unplaced = result.unplaced
    for reason, pods in unplaced[:_REASONS_SHOWN]:
        yield f"{len(pods)} {'does' if len(pods) == 1 else 'do'} not fit", f"{some(pods)}: {reason}"
    if rest := unplaced[_REASONS_SHOWN:]:
        yield f"{sum(len(pods) for _, pods in rest)} more do not fit", "-o json has their reasons"
