"""The whole answer about each Pod."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from schedop.gojson.values import dig, list_at
from schedop.problems.text import some
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.limits import why_it_cannot_stand_in
from schedop.replay.profiles import PREEMPTING
from schedop.replay.scheduler import Purpose
from schedop.snapshot.objects import Pod
from schedop.why.doubts import disagrees_with_record, doubts_about, skipped_pods
from schedop.why.fixes import Fix, find_fixes
from schedop.why.refusals import Verdict, judge
from schedop.why.remedies import edited
from schedop.why.subject import Subject

_NO_VERDICT = Verdict([], [], {})
_DISAGREES = "The Pod's own status gives a reason that the replay does not find."


class Explanation(NamedTuple):
    subject: Subject
    verdict: Verdict = _NO_VERDICT
    # None if the input cannot settle the question, or if no scheduler is involved.
    schedulable: bool | None = None
    doubts: Sequence[str] = ()
    # Why no scheduler is involved, if none is.
    not_scheduled: str = ""
    # What preemption does or would do, as a sentence.
    preemption: str = ""
    # Each fix, with the reasons why its check does not settle that the fix works.
    fixes: Sequence[tuple[Fix, list[str]]] = ()
    # By node, the best first, and then by plugin. Nothing is scored where only one node fits.
    scores: dict[str, dict[str, int]] | None = None


async def explain(subjects: Sequence[Subject], *, with_scores: bool) -> list[Explanation]:
    """Explain each Pod. Pods that are alike are asked about once, and all that share a binary in one run of it."""
    found: dict[str, Explanation] = {}
    runs: dict[str, dict[str, list[Subject]]] = defaultdict(lambda: defaultdict(list))
    for subject in subjects:
        if text := _without_scheduler(subject, with_scores):
            found[subject.pod.key] = Explanation(subject, not_scheduled=text)
        else:
            runs[repr((subject.config.binary, subject.config.arguments))][_likeness(subject.pod)].append(subject)
    for groups in runs.values():
        firsts = [group[0] for group in groups.values()]
        state, profiles = firsts[0].cluster, {str(number): each.profile for number, each in enumerate(firsts)}
        config = firsts[0].config._replace(profiles_by_name=profiles)
        purpose = Purpose.SCORES if with_scores else Purpose.CAUSES
        async with SimulatedCluster.running(state, config, purpose=purpose) as simulated:
            for group in groups.values():
                with state.undone():
                    # The room that the Pod holds, or that is kept for it, would count against its own copies.
                    state.remove_pod(group[0].pod)
                    first = await _explain_one(simulated, group[0], with_scores)
                found |= {each.pod.key: first._replace(subject=each) for each in group}
    return [found[subject.pod.key] for subject in subjects]


def _likeness(pod: Pod) -> str:
    """Return a text that is the same for Pods that get the same answer. The names of volumes are often random."""
    volumes = [{key: value for key, value in each.items() if key != "name"} for each in list_at(pod.spec, "volumes")]
    claims = [(name, dig(pod.spec, "volumes", index, "name")) for index, name in pod.claims()], pod.device_claims()
    state = pod.nominated_node and pod.key, pod.recorded_message
    return json.dumps([pod.namespace, pod.workload, pod.labels, {**pod.spec, "volumes": volumes}, claims, state])


def _without_scheduler(subject: Subject, is_named: bool) -> str:
    """Return why no scheduler is asked about a Pod, or "" if a scheduler is."""
    pod = subject.pod
    if pod.is_static:
        return "It is a static Pod: the node's kubelet runs it from a file, and no scheduler is involved."
    if pod.node and pod.node not in subject.cluster.nodes:
        return f"It names the node {pod.node}, which the input does not have. No scheduler looks at a Pod with a node."
    if pod.node and dig(pod.written, "status", "phase") == "Pending" and not is_named:
        return f"It has a node, so scheduling is done. {kubelets_reason(pod)}"
    if pod.is_pinned:
        return f"Its creator set spec.nodeName, so no scheduler is involved. {kubelets_reason(pod)}".strip()
    return "It is being deleted, so no scheduler tries it." if pod.is_terminating and not pod.node else ""


def kubelets_reason(pod: Pod) -> str:
    """Return a sentence on why a Pod that has a node is still Pending, or "" if the Pod is not Pending."""
    status = pod.written.get("status")
    if not pod.node or dig(status, "phase") != "Pending":
        return ""
    containers = [*list_at(status, "initContainerStatuses"), *list_at(status, "containerStatuses")]
    reason = next(filter(None, (dig(each, "state", "waiting", "reason") for each in containers)), None)
    said = f"The kubelet reports {reason}" if reason else "The kubelet has not started the Pod yet"
    return f"{said}; see `kubectl describe pod`."


async def _explain_one(simulated: SimulatedCluster, subject: Subject, with_scores: bool) -> Explanation:
    if lacking := why_it_cannot_stand_in(subject.config, subject.cluster.snapshot):
        return Explanation(subject, doubts=[lacking])
    pod, verdict = subject.pod, await judge(simulated, subject)
    is_gated = bool(pod.spec.get("schedulingGates"))
    can_preempt, preemption = (False, "") if verdict.fitting or is_gated else await _preemption(simulated, subject)
    fits = (bool(verdict.fitting) or can_preempt) and not is_gated
    doubts = _doubts(subject, verdict, fits)
    found = Explanation(subject, verdict, None if doubts else fits, doubts, preemption=preemption)
    if _needs_a_fix(subject, fits=fits):
        fixes = await find_fixes(simulated, subject, verdict.refusals)
        found = found._replace(fixes=[(fix, _doubts_about_fix(subject, verdict, fix)) for fix in fixes])
    return await _scored(simulated, found) if with_scores and len(verdict.fitting) > 1 else found


def _needs_a_fix(subject: Subject, *, fits: bool) -> bool:
    return not subject.pod.node and (not fits if subject.is_served else not subject.pod.recorded_message)


async def _scored(simulated: SimulatedCluster, found: Explanation) -> Explanation:
    scores, error = await simulated.scheduler.scores(found.subject.profile, found.subject.pod)
    if error:
        return found._replace(schedulable=None, doubts=[*found.doubts, f"The scheduler fails on the Pod: {error}"])
    return found._replace(scores=scores)


def _doubts(subject: Subject, verdict: Verdict, fits: bool) -> list[str]:
    """Return why the replay's answer may not be the cluster's. What is unknown can only refuse more nodes."""
    if not subject.is_served:
        return [f"The input does not show the rules of the scheduler {subject.pod.scheduler_name}."]
    if not fits:
        return [str(each) for each in subject.cluster.snapshot.skipped if each.kind == "Node"][:3]
    doubts = [*doubts_about(subject), *skipped_pods(subject, verdict.fitting)]
    if subject.pod.recorded_message and not subject.is_hypothetical:
        causes = (
            "The input may lack Pods, the cluster may have changed since, or its scheduler may have another config."
        )
        doubts.append(f"The Pod's own status says that the Pod does not fit. {causes}")
    return doubts


def _doubts_about_fix(subject: Subject, verdict: Verdict, fix: Fix) -> list[str]:
    changed = dataclasses.replace(subject, pod=edited(subject.pod, fix.edits)[0])
    doubts = [*doubts_about(changed), *skipped_pods(subject, [fix.node.name])]
    return [*doubts, _DISAGREES] if disagrees_with_record(subject, verdict.reasons) else doubts


async def _preemption(simulated: SimulatedCluster, subject: Subject) -> tuple[bool, str]:
    """Return whether the scheduler would make room by preempting, and a sentence about that."""
    pod, node = subject.pod, subject.pod.nominated_node
    ending = [
        each.key for each in subject.cluster.pods_on(node) if each.is_terminating and each.priority < pod.priority
    ]
    if node and ending:
        return False, f"The scheduler has preempted {some(ending)} on {node}, and waits for that to end."
    [answer] = await simulated.scheduler.ask(
        subject.profile, [(PREEMPTING, pod._replace(spec=pod.spec | {"preemptionPolicy": "PreemptLowerPriority"}))]
    )
    if not answer.candidates:
        return False, "Preemption does not help: no Pods of lower priority are in the way." if pod.priority > 0 else ""
    name, victims, _ = answer.candidates[0]
    example = f"Pods of lower priority, such as {some([each.key for each in victims])} on {name}"
    if pod.spec.get("preemptionPolicy") == "Never":
        return False, f"The Pod would fit by preempting {example}, but its preemptionPolicy is Never."
    if not subject.profile.preempts:
        return False, f"The Pod would fit by preempting {example}, but the config has no DefaultPreemption."
    if all(each.is_terminating for each in victims):
        return False, f"The Pod must wait for {some([each.key for each in victims])} on {name} to end."
    return True, f"The scheduler makes room by preempting {example}."
