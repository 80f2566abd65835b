"""The page of `schedop shrink --html`, which an engineer can hand to a manager."""

from schedop.display.node_boxes import GONE, DrawnNode, picture_of
from schedop.display.page import page
from schedop.savings.output import shrink_words as words
from schedop.savings.output.shrink_words import Answer
from schedop.snapshot.objects import gpus_in


def page_of(answer: Answer) -> str:
    plan = answer.plan
    removed = [DrawnNode(plan.nodes[name], {}, GONE) for name in plan.remove]
    holders = [
        (rule, len({node for nodes in by_label.values() for node in nodes}), by_label)
        for rule, by_label in words.holders_by_rule(plan).items()
    ]
    return page(
        "schedop.savings.output",
        "shrink.html.jinja",
        title="Which nodes can go",
        headline=words.headline(plan),
        has_a_plan=bool(plan.remove),
        checks=[answer.checked, *words.zone_sentence(plan)],
        pools=words.pool_table(plan),
        risks=list(words.risk_sentences(answer)),
        before=picture_of(plan.before),
        after=picture_of([*plan.after, *removed]),
        has_gpus=any(gpus_in(node.allocatable) for node in plan.nodes.values()),
        states=[(GONE, "removed")],
        holders=holders,
        commands=words.commands(answer),
        uncordon=words.uncordon(answer),
        removal=words.REMOVAL,
        notes=answer.notes,
    )
