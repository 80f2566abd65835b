"""What `schedop why` prints for people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from schedop.problems.text import counted, some
from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.snapshot.objects import Pod
from schedop.why.explain import Explanation, kubelets_reason
from schedop.why.fixes import Fix
from schedop.why.output.fix_words import summary_of, yaml_of
from schedop.why.refusals import Refusal
from schedop.why.remedies import Means
from schedop.why.targets import Refused

_GROUPS_SHOWN, _CAUSES_SHOWN, _BEST_SHOWN, _WORKLOADS_SHOWN = 5, 5, 3, 3


def headline(found: Explanation) -> str:
    pod = found.subject.pod
    if pod.node:
        return f"{pod.key} is on {pod.node}. {found.not_scheduled or kubelets_reason(pod)}".strip()
    if found.not_scheduled:
        return f"{pod.key} has no node. {found.not_scheduled}"
    return f"{pod.key} {_outcome(found)}"


def _outcome(found: Explanation) -> str:
    total = len(found.subject.cluster.nodes)
    if found.schedulable is None:
        return "may or may not fit: the input cannot tell."
    if found.schedulable:
        return "can be scheduled." if found.verdict.fitting else "can be scheduled, by preemption."
    if found.subject.pod.spec.get("schedulingGates"):
        return "cannot be scheduled while a gate holds it."
    return f"cannot be scheduled: {f'none of {total:,} nodes fits' if total > 1 else 'the only node does not fit'}."


def details(found: Explanation, groups_shown: int = _GROUPS_SHOWN) -> Iterator[str]:
    """Yield the causes and what is unknown, each paragraph after an empty line."""
    pod, (fitting, refusals, _) = found.subject.pod, found.verdict
    if found.doubts:
        yield from ("", *(f"Unknown: {each}" for each in found.doubts))
    if fitting and not pod.spec.get("schedulingGates"):
        beginning = "In the replay, the Pod" if found.doubts else "The Pod"
        yield from (
            "",
            f"{beginning} fits {len(fitting):,} of {len(found.subject.cluster.nodes):,} nodes: {some(fitting)}",
        )
    for place, refusal in enumerate(refusals[:groups_shown]):
        yield from ("", *_refusal_lines(refusal, is_closest=place == 0 and len(refusals) > 1 and not fitting))
    if rest := sum(len(each.nodes) for each in refusals[groups_shown:]):
        yield f"Further from fitting: {counted(rest, 'other node')}."
    recorded = filter_reasons(pod.recorded_message or "")
    if closing := [*filter(None, [found.preemption, recorded and f"The Pod's own status says: {recorded}"])]:
        yield from ("", *closing)


def _refusal_lines(refusal: Refusal, *, is_closest: bool) -> Iterator[str]:
    causes = refusal.causes[:_CAUSES_SHOWN]
    plugins = " and ".join(dict.fromkeys(plugin for plugin, _ in causes))
    heading = f"{counted(len(refusal.nodes), 'node')}, refused by {plugins}: {some(refusal.nodes, 3)}"
    yield f"Closest: {heading}" if is_closest else heading
    yield from (f"  {obstacle.text}" for _, obstacle in causes)


def advice_of(found: Explanation) -> list[str]:
    """Return what the user could do for the closest nodes, and what no replay can check."""
    closest = found.verdict.refusals[:1] if found.schedulable is False else []
    return [obstacle.advice for refusal in closest for _, obstacle in refusal.causes if obstacle.advice]


def fix_lines(found: Explanation, *, is_brief: bool = False) -> Iterator[str]:
    """Yield the fixes. Unchecked advice comes before a fix that gives something up.

    The brief form has only the first of these, and the fix that changes the Pod alone.
    """
    safe, risky = ([each for each in found.fixes if bool(each[0].gives_up) == is_risky] for is_risky in (False, True))
    paragraphs = [(fix.means, _one_fix(found, fix, doubts)) for fix, doubts in safe]
    advice = [(None, [f"Advice (not checked): {each}"]) for each in advice_of(found)]
    last = [(fix.means, _one_fix(found, fix, doubts)) for fix, doubts in risky]
    for place, (means, lines) in enumerate([*paragraphs, *advice, *last]):
        if not is_brief or place == 0 or means == Means.EDIT_POD:
            yield from ("", *lines)


def _one_fix(found: Explanation, fix: Fix, doubts: list[str]) -> list[str]:
    pod, scheduler = found.subject.pod, found.subject.config.scheduler
    label = "Advice (not fully checked)" if doubts else f"Fix (checked on {scheduler})"
    outcome = f"{'In the replay, the' if doubts else 'The'} Pod then fits {counted(fix.fits, 'node')}."
    lines = [f"{label}: {summary_of(fix, pod)}. {outcome}"]
    if pasted := yaml_of(fix, pod):
        lines += [f"  # under {'spec.template.spec' if pod.workload else 'spec'}"]
        lines += [f"  {line}" for line in pasted.splitlines()]
    lines += [f"  Caution: {each}" for each in fix.gives_up]
    return lines + [f"  Unknown: {each}" for each in doubts]


def score_rows(scores: dict[str, dict[str, int]], pod: Pod) -> list[list[str]]:
    nodes = list(scores)[:_BEST_SHOWN]
    nodes += [pod.node] if pod.node in scores and pod.node not in nodes else []
    titles = [f"{node} (its own)" if node == pod.node else node for node in nodes]
    rows = [[plugin, *(str(scores[node][plugin]) for node in nodes)] for plugin in scores[nodes[0]]]
    return [["Weighted score", *titles], *rows, ["Total", *(str(sum(scores[node].values())) for node in nodes)]]


def grouped_lines(explanations: Sequence[Explanation]) -> Iterator[str]:
    """Yield many Pods grouped by cause, the largest group first. Each workload gets its best fix."""
    groups: dict[tuple[object, ...], list[Explanation]] = defaultdict(list)
    for each in explanations:
        causes = [obstacle.text for refusal in each.verdict.refusals[:1] for _, obstacle in refusal.causes]
        groups[each.not_scheduled, each.schedulable, each.preemption, *each.doubts, *causes].append(each)
    for group in sorted(groups.values(), key=len, reverse=True):
        first, keys = group[0], [each.subject.pod.key for each in group]
        yield from ("", f"== {counted(len(group), 'Pod')}: {some(keys, 3)}", headline(first))
        yield from () if first.not_scheduled else details(first, groups_shown=1)
        by_workload = {each.subject.pod.workload: each for each in reversed(group)}
        for each in list(by_workload.values())[::-1][:_WORKLOADS_SHOWN]:
            yield from fix_lines(each, is_brief=True)


def refused_lines(refused: Sequence[Refused]) -> Iterator[str]:
    for workload, message in refused:
        yield from ("", f"== {workload} cannot create its Pods, so no scheduler is involved.")
        yield f"Its controller says: {message}"
