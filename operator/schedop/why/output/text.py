"""What `schedop why` prints for people: first the cause, then the fixes, and then the details."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.text import counted, some
from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.snapshot.objects import Pod
from schedop.why.explanation import Explanation
from schedop.why.fix import Fix
from schedop.why.output.fix_words import commands_of, outcome_of, patch_of, summary_of
from schedop.why.refusals import Refusal, Verdict
from schedop.why.remedies import Advice, Command, Distance
from schedop.why.targets import Refused

_GROUPS_SHOWN, _CAUSES_SHOWN, _BEST_SHOWN, _WORKLOADS_SHOWN, _FIXES_SHOWN_OF_MANY = 5, 5, 3, 3, 2


def headline(found: Explanation) -> str:
    return f"{found.subject.pod.key} {_standing(found)}"


def _standing(found: Explanation) -> str:
    pod = found.subject.pod
    if pod.node:
        state = f"is {'still Pending ' * (pod.status.get('phase') == 'Pending')}on {pod.node}."
    elif found.schedulable is False:
        state = "cannot be scheduled."
    elif found.schedulable:
        state = "can be scheduled." if found.verdict and found.verdict.fitting else "can be scheduled, by preemption."
    else:
        state = "has no node." if found.summary else "may or may not fit: the input cannot tell."
    return f"{state} {found.summary}".strip()


def shell_line(kubectl: Sequence[str], command: Command) -> str:
    return shlex.join([*kubectl, *command])


def fix_lines(found: Explanation, kubectl: Sequence[str], *, is_brief: bool = False) -> Iterator[str]:
    """Yield each fix after an empty line. The brief form has only the first fixes, and no YAML beside a command."""
    for fix in found.fixes[:_FIXES_SHOWN_OF_MANY] if is_brief else found.fixes:
        yield ""
        if isinstance(fix, Advice):
            yield f"Advice (not checked): {fix.text}"
            yield from (f"  {shell_line(kubectl, command)}" for command in fix.commands)
        else:
            yield from _one_fix(found, fix, kubectl, is_brief)


def _one_fix(found: Explanation, fix: Fix, kubectl: Sequence[str], is_brief: bool) -> Iterator[str]:
    subject, doubts = found.subject, fix.outcome.doubts
    label = f"{'Partial fix' if fix.outcome.left else 'Fix'} (checked on {subject.config.scheduler})"
    yield f"{'Advice (not fully checked)' if doubts else label}: {summary_of(fix, subject)}. {outcome_of(fix)}"
    yield from (f"  Caution: {loss}" for loss in fix.gives_up)
    yield from (f"  Unknown: {doubt}" for doubt in doubts)
    commands, patch = commands_of(fix, subject), patch_of(fix, subject)
    yield from (f"  {shell_line(kubectl, command)}" for command in commands)
    if patch and not (is_brief and commands):
        yield "  # The change as a strategic merge patch:"
        yield from (f"  {line}" for line in to_yaml(patch).splitlines())


def unknowns(found: Explanation) -> Iterator[str]:
    if found.doubts:
        yield from ("", *(f"Unknown: {doubt}" for doubt in found.doubts))


def details(found: Explanation) -> Iterator[str]:
    """Yield the evidence and each group of nodes, each paragraph after an empty line."""
    if evidence := [line for line in found.evidence if line.partition(" reports")[2] not in found.summary]:
        yield from ("", *evidence)
    if found.verdict is None:
        return
    yield from _node_lines(found, found.verdict)
    recorded = filter_reasons(found.subject.pod.recorded_message or "")
    if closing := [*filter(None, [found.preemption, recorded and f"The Pod's own status says: {recorded}"])]:
        yield from ("", *closing)


def _node_lines(found: Explanation, verdict: Verdict) -> Iterator[str]:
    fitting, refusals, _ = verdict
    if fitting:
        beginning = "The Pod" if found.schedulable else "Apart from that, the Pod" if found.summary else "Here, the Pod"
        yield from (
            "",
            f"{beginning} fits {len(fitting):,} of {len(found.subject.cluster.nodes):,} nodes: {some(fitting)}",
        )
    refusing = [refusal for refusal in refusals if refusal.nodes[0] not in fitting]
    for place, refusal in enumerate(refusing[:_GROUPS_SHOWN]):
        yield from ("", *_refusal_lines(refusal, is_closest=place == 0 and not fitting, is_alone=len(refusing) == 1))
    if rest := sum(len(refusal.nodes) for refusal in refusing[_GROUPS_SHOWN:]):
        yield f"Further from fitting: {counted(rest, 'other node')}."


def _refusal_lines(refusal: Refusal, *, is_closest: bool, is_alone: bool) -> Iterator[str]:
    """Yield a group's causes. Of nodes that the Pod was never meant for, only what sets those nodes apart counts."""
    is_far = not is_closest and refusal.distance >= Distance.KEPT_FOR_OTHERS
    causes = [cause for cause in refusal.causes if not is_far or cause[1].distance >= Distance.KEPT_FOR_OTHERS]
    plugins = " and ".join(dict.fromkeys(plugin for plugin, _ in causes[:_CAUSES_SHOWN]))
    heading = f"{counted(len(refusal.nodes), 'node')}, refused by {plugins}: {some(refusal.nodes, 3)}"
    yield f"Closest: {heading}" if is_closest and not is_alone else heading
    yield from (f"  {obstacle.text}" for _, obstacle in causes[:_CAUSES_SHOWN])


def score_rows(scores: dict[str, dict[str, int]], pod: Pod) -> list[list[str]]:
    nodes = list(scores)[:_BEST_SHOWN]
    nodes += [pod.node] if pod.node in scores and pod.node not in nodes else []
    titles = [f"{node} (its own)" if node == pod.node else node for node in nodes]
    rows = [[plugin, *(str(scores[node][plugin]) for node in nodes)] for plugin in scores[nodes[0]]]
    return [["Weighted score", *titles], *rows, ["Total", *(str(sum(scores[node].values())) for node in nodes)]]


def groups_of(explanations: Sequence[Explanation]) -> list[list[Explanation]]:
    """Group Pods by their cause, the largest group first."""
    groups: dict[tuple[object, ...], list[Explanation]] = defaultdict(list)
    for explanation in explanations:
        groups[
            bool(explanation.subject.pod.node), explanation.summary, explanation.schedulable, *explanation.doubts
        ].append(explanation)
    return sorted(groups.values(), key=len, reverse=True)


def grouped_lines(groups: Sequence[Sequence[Explanation]], kubectl: Sequence[str]) -> Iterator[str]:
    """Yield each group's cause, with the first fixes of its first workloads."""
    for group in groups:
        first, keys = group[0], [explanation.subject.pod.key for explanation in group]
        yield from ("", f"== {counted(len(group), 'Pod')}: {some(keys, 3)}", headline(first))
        yield from (f"Unknown: {doubt}" for doubt in first.doubts)
        yield from [first.preemption] if first.schedulable and first.preemption else []
        by_workload = {explanation.subject.pod.workload: explanation for explanation in reversed(group)}
        shown = list(by_workload.values())[::-1][:_WORKLOADS_SHOWN]
        for lines in dict.fromkeys(tuple(fix_lines(fix, kubectl, is_brief=True)) for fix in shown):
            yield from lines


def refused_lines(refused: Sequence[Refused]) -> Iterator[str]:
    for workload, message in refused:
        yield from ("", f"== {workload} cannot create its Pods, so no scheduler is involved.")
        yield f"Its controller says: {message}"
