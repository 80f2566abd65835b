"""A fix in words, as a patch, and as kubectl commands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from schedop.gojson.values import Object
from schedop.problems.text import counted, some
from schedop.replay.state import group_of
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import ON_DELETE
from schedop.why.fix import Fix
from schedop.why.patches import Handling, merge_patch, owner_of, patch_command, strategy_field, template_patch
from schedop.why.remedies import Command, Means, edited
from schedop.why.room import MoreNodes
from schedop.why.subject import Subject


def summary_of(fix: Fix, subject: Subject) -> str:
    owner, steps = owner_of(subject.cluster, subject.pod), list(_cluster_steps(fix))
    if words := " and ".join(dict.fromkeys(remedy.words for remedy in fix.remedies if remedy.words)):
        steps.append(f"{words} in {owner.name}" if fix.edits or fix.rolling_update else words)
    if fix.edits and owner.handling == Handling.CREATE_AGAIN:
        kind = "Job" if owner.workload else "Pod"
        steps.append(f"create the {kind} again, because a {kind} cannot be changed")
    return ", and ".join(steps)


def _cluster_steps(fix: Fix) -> Iterator[str]:
    if fix.means == Means.UNCORDON:
        yield f"uncordon {some([node.name for node in fix.uncordoned])}"
    if fix.means == Means.ADD_NODES and fix.new_labels:
        labels = " and ".join(f"{key}={value}" for key, value in fix.new_labels.items())
        yield f"add {counted(len(fix.added), 'node')} with {labels}, and otherwise like {fix.node.name}"
    elif fix.means == Means.ADD_NODES:
        yield f"add {MoreNodes(list(fix.added))}"
    if fix.means == Means.MOVE_PODS:
        yield f"move {some([pod.key for pod in fix.moved])} off {some(_nodes_of(fix.moved))}"


def outcome_of(fix: Fix) -> str:
    placed, left, replaced, preempted, _ = fix.outcome
    if left:
        text = (
            f"That helps only some Pods: {placed:,} then {'has' if placed == 1 else 'have'} a node, and {left:,} not."
        )
    else:
        few = {1: "The Pod is then placed.", 2: "Both Pods then have a node."}
        text = few.get(placed, f"All {placed:,} Pods then have a node.")
    text += f" The change replaces {counted(replaced, 'running Pod')} of the workload." if replaced else ""
    return text + (f" The scheduler preempts Pods such as {some([pod.key for pod in preempted])}." if preempted else "")


def patch_of(fix: Fix, subject: Subject) -> Object | None:
    """Return the strategic merge patch for the workload, or for the Pod if its owner's kind is not known."""
    pod, workload = subject.pod, owner_of(subject.cluster, subject.pod).workload
    if workload and fix.rolling_update:
        return {"spec": {strategy_field(workload): {"rollingUpdate": fix.rolling_update}}}
    if workload and workload.is_modelled and fix.template:
        return template_patch(workload, fix.template)
    return merge_patch(pod.written, edited(pod, fix.edits)[0].written) if fix.edits else None


def commands_of(fix: Fix, subject: Subject) -> list[Command]:
    state, owner, patch = subject.cluster, owner_of(subject.cluster, subject.pod), patch_of(fix, subject)
    commands: list[Command] = [["uncordon", *(node.name for node in fix.uncordoned)]] if fix.uncordoned else []
    if patch and owner.workload and owner.handling == Handling.PATCH:
        commands.append(patch_command(owner.workload, patch))
    if fix.renews_pods and owner.must_delete_pods:
        commands += _deletions(pod for pod in state.pods_of(group_of(subject.pod)) if not pod.node)
    if fix.moved:
        nodes = _nodes_of(fix.moved)
        commands += [["cordon", *nodes], *_deletions(fix.moved), *_waits(fix, subject), ["uncordon", *nodes]]
    return commands


def _nodes_of(pods: Iterable[Pod]) -> list[str]:
    return sorted({pod.node or "" for pod in pods})


def _deletions(pods: Iterable[Pod]) -> list[Command]:
    by_namespace: dict[str, list[str]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.key):
        by_namespace[pod.namespace].append(f"pod/{pod.name}")
    return [["delete", *names, "-n", namespace, "--ignore-not-found"] for namespace, names in by_namespace.items()]


def _waits(fix: Fix, subject: Subject) -> Iterator[Command]:
    """Wait for the moved Pods' replacements, which could otherwise take the room again."""
    for workload in map(subject.cluster.workload, sorted(set(map(group_of, fix.moved)))):
        if workload.kind != "ReplicaSet" and workload.strategy.type != ON_DELETE:
            yield ["rollout", "status", workload.kubectl_name, "-n", workload.namespace, "--timeout=10m"]
