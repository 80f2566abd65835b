"""What `schedop shrink` prints."""

import shlex
from collections.abc import Iterator

from schedop.display.terminal import show_table
from schedop.gojson.output import JsonOutput
from schedop.problems.output import say
from schedop.problems.text import some
from schedop.savings.figures import tidy
from schedop.savings.output import shrink_words as words
from schedop.savings.output.shrink_words import Answer
from schedop.savings.shrink.rules import Holder

_WORKLOADS_SHOWN, _NODES_SHOWN = 100, 20


class _Figure(JsonOutput):
    now: int | float
    after: int | float


class _Holder(JsonOutput):
    subject: str
    detail: str
    reason: str
    cure: str
    lifted_by: str | None


class _Output(JsonOutput):
    remove: list[str]
    moves: dict[str, str]
    kept: dict[str, str]
    holders: dict[str, list[_Holder]]
    figures: dict[str, _Figure]
    zone_loss: dict[str, _Figure]
    with_accept: dict[str, int]
    commands: list[str]
    uncordon: str | None
    left_out: list[str]


def json_of(answer: Answer) -> str:
    plan, totals = (
        answer.plan,
        {name: answer.plan.total(name, answer.plan.nodes.values()) for name in words.figure_names(answer.plan)},
    )
    return _Output(
        remove=plan.remove,
        moves=plan.moves,
        kept={node: " ".join(map(_sentence, holders)) for node, holders in plan.kept.items()},
        holders={node: list(map(_holder, holders)) for node, holders in plan.kept.items()},
        figures={name: _Figure(now=tidy(now), after=tidy(now - plan.saved(name))) for name, now in totals.items()},
        zone_loss={zone: _Figure(now=today, after=after) for zone, (today, after) in plan.zone_losses.items()},
        with_accept={
            ",".join(risks): len(other.remove) - len(plan.remove) for risks, other in answer.with_risks.items()
        },
        commands=words.commands(answer),
        uncordon=words.uncordon(answer) or None,
        left_out=list(answer.notes),
    ).text()


def _sentence(holder: Holder) -> str:
    return f"{holder.rule.reason.removesuffix('.')}: {holder.label}." if holder.label else holder.rule.reason


def _holder(holder: Holder) -> _Holder:
    reason, cure, lifted_by = holder.rule
    return _Holder(subject=holder.subject, detail=holder.detail, reason=reason, cure=cure, lifted_by=lifted_by or None)


def script_of(answer: Answer) -> Iterator[str]:
    """Yield a script that stops at its first failure, and then says how to take back its cordons."""
    yield from (f"# {line}" for line in (words.headline(answer.plan), *words.zone_sentence(answer.plan), *answer.notes))
    yield "set -e"
    if not answer.plan.remove:
        return
    advice = f" To let the nodes take Pods again, run: {undo}" if (undo := words.uncordon(answer)) else ""
    yield f"stopped={shlex.quote(f'The script stopped, so remove no node.{advice}')}"
    yield from (
        """trap 'echo "$stopped" >&2' EXIT""",
        "trap 'exit 130' INT TERM",
        *words.commands(answer),
        "trap - EXIT",
    )
    yield f"# {words.REMOVAL}"


def show_plan(answer: Answer) -> None:
    say(words.headline(answer.plan))
    if answer.plan.remove:
        *first, last = words.commands(answer)
        say(answer.checked, *words.zone_sentence(answer.plan), "")
        show_table(words.pool_table(answer.plan))
        say("", "To empty these nodes, run:", *(f"  {command} &&" for command in first), f"  {last}")
        if undo := words.uncordon(answer):
            say("If a command fails, remove no node. To let the nodes take Pods again, run:", f"  {undo}")
        say(words.REMOVAL)
    if risks := list(words.risk_sentences(answer)):
        say("", *risks)
    say("", "These nodes stay:", *_kept(answer))
    say(*(["", "Notes:", *(f"  - {note}" for note in answer.notes)] if answer.notes else []))


def _kept(answer: Answer) -> Iterator[str]:
    for rule, by_label in words.holders_by_rule(answer.plan).items():
        yield f"  {rule.reason} {rule.cure}".rstrip()
        for label, nodes in list(by_label.items())[:_WORKLOADS_SHOWN]:
            yield f"    {f'{label}: ' if label else ''}{some(nodes, _NODES_SHOWN)}"
        if len(by_label) > _WORKLOADS_SHOWN:
            yield f"    and {len(by_label) - _WORKLOADS_SHOWN:,} more; -o json has them all"
