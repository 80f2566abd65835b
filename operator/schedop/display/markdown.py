"""Parts of a comment on a pull request. Names come from the cluster and the pull request, so they are code spans."""

from collections.abc import Iterator, Sequence

from schedop.problems.markdown import code_span


def cell(text: str) -> str:
    return code_span(text).replace("|", r"\|") if text else ""


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def folded_notes(notes: Sequence[str]) -> Iterator[str]:
    yield from ("", "<details><summary>Notes</summary>", "")
    yield from (f"- {code_span(note)}" for note in notes)
    yield from ("", "</details>")
