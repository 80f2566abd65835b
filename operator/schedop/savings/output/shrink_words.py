"""What every form of a plan says, as plain text."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from schedop.problems.text import counted
from schedop.savings.figures import Range
from schedop.savings.shrink import rules
from schedop.savings.shrink.plan import Plan
from schedop.savings.shrink.rules import Rule

HOURS_A_MONTH = 730
_DRAIN_TIMEOUT = "--timeout=15m"
REMOVAL = (
    "Check that no Pod is Pending. Then remove each node and lower its pool's size in one step, because in two steps "
    "the cloud may replace the node and end another. Use `aws autoscaling terminate-instance-in-auto-scaling-group "
    "--should-decrement-desired-capacity`, `gcloud compute instance-groups managed delete-instances` or `az aks "
    "nodepool delete-machines`."
)


class Answer(NamedTuple):
    plan: Plan
    # The plans with further risks accepted, by those risks.
    with_risks: Mapping[tuple[str, ...], Plan]
    # The start of each kubectl command.
    kubectl: Sequence[str]
    # How the plan was checked.
    checked: str
    notes: Sequence[str]


def money(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.2f}"


def headline(plan: Plan) -> str:
    """Return the one figure of a plan, with what that figure is compared with."""
    scope = "the cluster's" if len(plan.chosen) == len(plan.nodes) else "the chosen"
    if not plan.remove:
        return "No node can be removed."
    figure = "cores" if plan.prices is None else "cost"
    share, saved = plan.saved(figure) / (plan.total(figure, plan.chosen) or 1), plan.saved(figure)
    removal = f"{len(plan.remove):,} of {scope} {len(plan.chosen):,} nodes can be removed"
    moves = counted(sum(map(len, plan.evicted.values())), "Pod")
    if plan.prices is None:
        return f"{removal}, which saves {share:.0%} of their cores today and moves {moves}."
    amounts = f"{money(saved * HOURS_A_MONTH)} a month, or {money(saved)} an hour"
    return f"You can save {amounts}: {share:.0%} of what {scope} nodes cost today. {removal}, which moves {moves}."


def figure_names(plan: Plan) -> list[str]:
    return [*([] if plan.prices is None else ["cost"]), "nodes", "cores"]


def pool_table(plan: Plan) -> list[list[str]]:
    pools = defaultdict(list)
    for node in plan.chosen:
        pools[node.pool or "no pool"].append(node)
    titles = {"cost": "Cost a month now", "nodes": "Nodes now", "cores": "Cores now"}
    rows = [["Pool", *(title for name in figure_names(plan) for title in (titles[name], "after"))]]
    for pool, nodes in sorted(pools.items()) + ([("All", plan.chosen)] if len(pools) > 1 else []):
        after = [node for node in nodes if node.name in plan.kept]
        totals = (
            plan.total(name, own) * (HOURS_A_MONTH if name == "cost" else 1)
            for name in figure_names(plan)
            for own in (nodes, after)
        )
        rows.append([pool, *(str(Range(total, total)) for total in totals)])
    return rows


def zone_sentence(plan: Plan) -> list[str]:
    losses = "; ".join(f"{zone}: {today} today, {after} after" for zone, (today, after) in plan.zone_losses.items())
    is_worse = any(after > today for today, after in plan.zone_losses.values())
    advice = " --survive zone forbids a plan that makes a loss worse." if is_worse else ""
    return [f"The Pods that find no node if a zone is lost: {losses}.{advice}"] if losses else []


def risk_sentences(answer: Answer) -> Iterator[str]:
    plan, in_vain = answer.plan, list[str]()
    for risks, other in answer.with_risks.items():
        more = len(other.remove) - len(plan.remove)
        gain = 0 if plan.prices is None else (other.saved("cost") - plan.saved("cost")) * HOURS_A_MONTH
        saving = f", which would save a further {money(gain)} a month" if gain > 0 else ""
        if more > 0:
            yield f"With --accept {','.join(risks)}, {counted(more, 'more node')} could go{saving}."
        elif len(risks) == 1:
            in_vain += risks
    if in_vain:
        yield f"No more nodes could go with only --accept {' or '.join(in_vain)}."


def commands(answer: Answer) -> list[str]:
    """Return the commands that empty the nodes."""
    steps = [["cordon", *answer.plan.remove]] if answer.plan.remove else []
    for name, pods in answer.plan.evicted.items():
        has_scratch = any("emptyDir" in volume for pod in pods for volume in pod.spec.get("volumes", []))
        flags = ["--delete-emptydir-data"] * has_scratch + ["--force"] * any(not pod.workload for pod in pods)
        steps.append(["drain", name, "--ignore-daemonsets", *flags, _DRAIN_TIMEOUT])
    return [shlex.join([*answer.kubectl, *words]) for words in steps]


def uncordon(answer: Answer) -> str:
    """Return the command that takes back the plan's own cordons, or "" if the plan sets none."""
    names = [name for name in answer.plan.remove if not answer.plan.nodes[name].is_cordoned]
    return shlex.join([*answer.kubectl, "uncordon", *names]) if names else ""


def holders_by_rule(plan: Plan) -> dict[Rule, dict[str, list[str]]]:
    """Return the nodes that stay, by rule and then by workload. The rule that holds most nodes is first."""
    found: dict[Rule, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node, holders in plan.kept.items():
        for holder in (found for found in holders if found.rule != rules.NOT_CHOSEN):
            found[holder.rule][holder.label].append(node)
    ordered = sorted(found.items(), key=lambda entry: -len({node for nodes in entry[1].values() for node in nodes}))
    return {rule: dict(sorted(by_label.items())) for rule, by_label in ordered}
