"""The page of `schedop what-if --html`."""

from schedop.display.node_boxes import ADDED, GONE, picture_of
from schedop.display.page import page
from schedop.what_if.answer import Answer
from schedop.what_if.output import words
from schedop.what_if.output.text import shown_cases


def page_of(answer: Answer) -> str:
    shown = shown_cases(answer) or answer.cases[:1]
    looks = {node.state for case in shown for node in case.nodes}
    sections = [
        (words.headline(case), words.table_of(case), list(words.remarks(answer, case)), picture_of(case.nodes))
        for case in shown
    ]
    return page(
        "schedop.what_if.output",
        "page.html.jinja",
        title="What this change would do",
        overview=words.overview(answer) if answer.lost_label else None,
        sections=sections,
        before=picture_of(answer.nodes_before),
        has_gpus=answer.free_gpu_nodes_before is not None,
        states=[entry for entry in ((GONE, "lost or drained"), (ADDED, "added")) if entry[0] in looks],
        notes=words.notes_of(answer),
    )
