"""What `schedop simulate` prints for people."""

from schedop.display.terminal import show_table
from schedop.problems.output import say
from schedop.savings.output.summary import days_table_of, findings, table_of
from schedop.savings.report import Report


def show_report(report: Report) -> None:
    say(*report.savings, f"{report.headline}.", "")
    show_table(table_of(report))
    if days := days_table_of(report):
        say("")
        show_table(days)
    for result in report.shown:
        say("", f"{result.name}, in a single replay: {report.comparison(result)}.")
        say(*(f"  {words}: {rest}" for words, rest in findings(report, result)))
    say("", "Notes:", *(f"  - {note}" for note in report.left_out))
