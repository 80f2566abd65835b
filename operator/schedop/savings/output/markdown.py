"""A comment for a pull request. Names come from the cluster and the pull request, so they go into code spans."""

from collections.abc import Iterator

from schedop.display.markdown import cell, folded_notes, row
from schedop.problems.markdown import code_span
from schedop.savings.output.summary import days_table_of, findings, table_of
from schedop.savings.report import Report


def markdown_of(report: Report, breaches: list[str]) -> str:
    return "".join(f"{line}\n" for line in _lines(report, breaches))


def _lines(report: Report, breaches: list[str]) -> Iterator[str]:
    yield from ("### What this would do to the cluster", "")
    yield from (line for saving in report.savings for line in (f"**{code_span(saving)}**", ""))
    yield from (f"{code_span(report.headline)}.", "")
    yield from (f"- **Failed:** {code_span(breach)}" for breach in breaches)
    yield from [""] if breaches else []
    yield from _table(table_of(report))
    if days := days_table_of(report):
        yield from ("", *_table(days))
    for result in report.shown:
        yield from ("", f"{code_span(result.name)}, in a single replay: {report.comparison(result)}.", "")
        yield from (f"- {words}: {code_span(rest)}" for words, rest in findings(report, result))
    yield from folded_notes(report.left_out)


def _table(table: list[list[str]]) -> Iterator[str]:
    (corner, *names), *rows = table
    yield row([corner, *map(cell, names)])
    yield row(["---", *("---:" for _ in names)])
    yield from map(row, rows)
