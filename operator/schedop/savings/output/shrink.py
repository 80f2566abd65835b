"""What `schedop shrink` prints."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from schedop.display.terminal import show_table
from schedop.gojson.output import JsonOutput
from schedop.gojson.values import list_at
from schedop.problems.output import say
from schedop.problems.text import counted, some
from schedop.savings.figures import Range, tidy
from schedop.savings.shrink.plan import Plan
from schedop.snapshot.objects import Node

_REASONS_SHOWN = 30


class _Figure(JsonOutput):
    now: int | float
    after: int | float


class _Output(JsonOutput):
    remove: list[str]
    moves: dict[str, str]
    kept: dict[str, str]
    figures: dict[str, _Figure]
    commands: list[str]
    left_out: list[str]


def json_of(plan: Plan, kubectl: Sequence[str]) -> str:
    figures = {name: _figure(plan, name, plan.replay.nodes) for name in _figure_names(plan)}
    return _Output(
        remove=plan.remove,
        moves=plan.moves,
        kept=plan.kept,
        figures=figures,
        commands=commands(plan, kubectl),
        left_out=plan.notes,
    ).text()


def _figure_names(plan: Plan) -> list[str]:
    return ["nodes", "cores", *([] if plan.prices is None else ["cost"])]


def _figure(plan: Plan, name: str, nodes: Sequence[Node]) -> _Figure:
    after = [node for node in nodes if node.name in plan.kept]
    return _Figure(now=tidy(plan.total(name, nodes)), after=tidy(plan.total(name, after)))


def commands(plan: Plan, kubectl: Sequence[str]) -> list[str]:
    """Return the commands that empty the nodes. `kubectl` is the start of each command."""
    with_scratch = {
        pod.node for pod in plan.replay.replayed if any("emptyDir" in each for each in list_at(pod.spec, "volumes"))
    }
    drains = (
        ["drain", name, "--ignore-daemonsets", *["--delete-emptydir-data"] * (name in with_scratch)]
        for name in plan.remove
    )
    return [shlex.join([*kubectl, *words]) for words in (["cordon", *plan.remove], *drains)] if plan.remove else []


def show_plan(plan: Plan, kubectl: Sequence[str], checked: str) -> None:
    """Print the plan. `checked` says how the plan was checked."""
    if plan.remove:
        say(_saving(plan), checked, "")
        show_table(_pools(plan))
        say("", "To empty these nodes, run:", *(f"  {each}" for each in commands(plan, kubectl)))
        say("Then delete the nodes with your cloud's tools, and lower their pools' sizes.")
    else:
        say("No node can be removed.")
    say("", "These nodes stay:", *_kept(plan))
    say(*(["", "Notes:", *(f"  - {note}" for note in plan.notes)] if plan.notes else []))


def _saving(plan: Plan) -> str:
    shares = " and ".join(f"{plan.share_saved(name):.0%} of the {name}" for name in _figure_names(plan)[1:])
    nodes = f"{len(plan.remove):,} of {len(plan.replay.nodes):,} nodes"
    return f"{nodes} can be removed, which saves {shares} and moves {counted(len(plan.moves), 'Pod')}."


def _pools(plan: Plan) -> list[list[str]]:
    pools = defaultdict(list)
    for node in plan.replay.nodes:
        pools[node.pool or "no pool"].append(node)
    groups = sorted(pools.items()) + ([("All", plan.replay.nodes)] if len(pools) > 1 else [])
    titles = [title for name in _figure_names(plan) for title in (f"{name.capitalize()} now", "after")]
    figures = {pool: [_figure(plan, name, nodes) for name in _figure_names(plan)] for pool, nodes in groups}
    rows = [
        [pool, *(str(Range(n, n)) for each in own for n in (each.now, each.after))] for pool, own in figures.items()
    ]
    return [["Pool", *titles], *rows]


def _kept(plan: Plan) -> Iterator[str]:
    by_reason = defaultdict(list)
    for node, reason in plan.kept.items():
        by_reason[reason].append(node)
    ordered = sorted(by_reason.items(), key=lambda each: -len(each[1]))
    yield from (f"  {some(nodes)}: {reason}" for reason, nodes in ordered[:_REASONS_SHOWN])
    if rest := sum(len(nodes) for _, nodes in ordered[_REASONS_SHOWN:]):
        yield f"  and {rest:,} more; -o json has their reasons"
