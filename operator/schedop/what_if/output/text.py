"""An answer for a terminal, and for a comment on a pull request."""

from collections.abc import Iterator

from schedop.display.markdown import cell, folded_notes, row
from schedop.display.terminal import show_sentences
from schedop.problems.markdown import code_span
from schedop.problems.output import say
from schedop.what_if.answer import Answer
from schedop.what_if.outcome import Case
from schedop.what_if.output import words

_CASES_SHOWN = 3


def shown_cases(answer: Answer) -> list[Case]:
    return words.worst_first(answer)[:_CASES_SHOWN] if answer.lost_label else answer.cases


def show_answer(answer: Answer) -> None:
    if answer.lost_label:
        _show(*words.overview(answer))
    for case in shown_cases(answer):
        _show(words.headline(case), words.table_of(case))
        if remarks := list(words.remarks(answer, case)):
            say(*remarks, "")
    say("Notes:", *(f"  - {note}" for note in words.notes_of(answer)))


def _show(headline: str, table: list[list[str]]) -> None:
    say(headline, "")
    if table:
        show_sentences(table)
        say("")


def markdown_of(answer: Answer) -> str:
    verdict = {True: "The change fits", False: "The change does not fit", None: "Cannot tell whether the change fits"}
    lines = [f"### {verdict[answer.fits]}"]
    if answer.lost_label:
        lines += _section(*words.overview(answer))
    for case in shown_cases(answer):
        lines += [*_section(words.headline(case), words.table_of(case)), ""]
        lines += [f"- {code_span(remark)}" for remark in words.remarks(answer, case)]
    return "".join(f"{line}\n" for line in [*lines, *folded_notes(words.notes_of(answer))])


def _section(headline: str, table: list[list[str]]) -> Iterator[str]:
    yield from ("", code_span(headline))
    if table:
        yield from ("", row(table[0]), row(["---"] * len(table[0])))
        yield from (row(list(map(cell, cells))) for cells in table[1:])
