"""Asks the scheduler about each Pod, and puts the causes and the fixes in the order in which an engineer would look."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Sequence

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.gojson.values import dig, list_at
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.replay.limits import why_it_cannot_stand_in
from schedop.replay.scheduler import Purpose
from schedop.replay.state import group_of
from schedop.snapshot.objects import Pod
from schedop.why.doubts import disagrees_with_record, doubts_about, skipped_pods
from schedop.why.evidence import evidence_for
from schedop.why.explanation import Explanation
from schedop.why.faults import autoscalers_answer, lack_of_machines, stuck_claims
from schedop.why.fix import Fix
from schedop.why.fixes import FixFinder
from schedop.why.obstacles.untried import dead_scheduler, gate_of, is_unanswered, meant_scheduler
from schedop.why.preemption import preemption_for
from schedop.why.refusals import Verdict, judge
from schedop.why.remedies import Advice, Cause, Means, Step, edited
from schedop.why.subject import Subject
from schedop.why.summary import if_no_node_is_large_enough, summary_of
from schedop.why.unasked import without_a_scheduler

_DISAGREES = "The Pod's own status gives a reason that the replay does not find."
_DOES_NOT_FIT = (
    "The Pod's own status says that the Pod does not fit. "
    "The input may lack Pods, the cluster may have changed since, or its scheduler may have another config."
)
_NO_FIX = Advice("No change that was tried gets the workload's Pods placed. Start from the cause of the closest nodes.")
_UNANSWERED = Cause(
    "No scheduler has answered the Pod yet.", Advice("If that lasts for a minute, check that the scheduler runs.")
)


async def explain(subjects: Sequence[Subject], present: SimulatedConfig, *, with_scores: bool) -> list[Explanation]:
    """Explain each Pod. Pods that are alike are asked about once, and all that share a binary in one run of it.

    `present` has the configs and the routes that the new Pods of a fix get.
    """
    found: dict[str, Explanation] = {}
    runs: dict[str, dict[str, list[Subject]]] = defaultdict(lambda: defaultdict(list))
    for subject in subjects:
        if answer := without_a_scheduler(subject):
            found[subject.pod.key] = answer
        else:
            runs[repr((subject.config.binary, subject.config.arguments))][_likeness(subject.pod)].append(subject)
    for groups in runs.values():
        firsts = [group[0] for group in groups.values()]
        is_scored = with_scores and not gate_of(firsts[0].pod)
        purpose = Purpose.SCORES if is_scored else Purpose.CAUSES
        async with SimulatedCluster.running(firsts[0].cluster, _config(firsts, present), purpose=purpose) as simulated:
            for group in groups.values():
                first = await _explain_one(simulated, group[0], is_scored)
                found |= {each.pod.key: first._replace(subject=each) for each in group}
    return [found[subject.pod.key] for subject in subjects]


def _config(subjects: Sequence[Subject], present: SimulatedConfig) -> SimulatedConfig:
    """Return one config for Pods that share a binary. Each profile makes the scheduler's start slower."""
    own = subjects[0].config
    profiles = {each.pod.scheduler_name: each.profile for each in subjects}
    if (present.binary, present.arguments) != (own.binary, own.arguments) or subjects[0].is_hypothetical:
        return own._replace(profiles_by_name={DEFAULT_SCHEDULER: subjects[0].profile} | profiles, unasked=())
    unserved = (each for each in subjects if not each.is_served)
    needed = {DEFAULT_SCHEDULER, *(name for _, name in present.routes), *map(meant_scheduler, unserved)}
    others = {name: each for name, each in present.profiles_by_name.items() if name in needed}
    return own._replace(profiles_by_name=others | profiles, routes=present.routes, unasked=())


def _likeness(pod: Pod) -> str:
    """Return a text that is the same for Pods that get the same answer. The names of volumes are often random."""
    volumes = [{key: value for key, value in each.items() if key != "name"} for each in list_at(pod.spec, "volumes")]
    claims = [(name, dig(pod.spec, "volumes", index, "name")) for index, name in pod.claims()], pod.device_claims()
    state = pod.nominated_node and pod.key, pod.recorded_message
    owner = pod.workload or pod.key
    return json.dumps([pod.namespace, owner, pod.labels, {**pod.spec, "volumes": volumes}, claims, state])


async def _explain_one(simulated: SimulatedCluster, subject: Subject, with_scores: bool) -> Explanation:
    if lacking := why_it_cannot_stand_in(subject.config, subject.cluster.snapshot):
        return Explanation(subject, verdict=Verdict([], [], {}), doubts=[lacking])
    pod = subject.pod
    with subject.cluster.undone():
        # The room that the Pod holds, or that is kept for it, would count against its own copies.
        subject.cluster.remove_pod(pod)
        verdict = await judge(simulated, subject)
        is_settled = verdict.fitting or gate_of(pod)
        can_preempt, preemption = (False, "") if is_settled else await preemption_for(simulated, subject)
        fits = bool(verdict.fitting) or can_preempt
        blocker = None if pod.node else gate_of(pod) or next(stuck_claims(subject), None)
        doubts = [] if blocker else _doubts(subject, verdict, fits)
        closest = verdict.refusals[0].nodes if verdict.refusals and not fits else []
        found = Explanation(subject, "", (), verdict, None if doubts else fits, doubts, preemption)
        found = found._replace(evidence=evidence_for(subject, closest))
        if with_scores and len(verdict.fitting) > 1 and subject.is_served and not blocker:
            found = await _scored(simulated, found)
        summary = "" if not verdict.refusals or (fits and subject.is_served) else summary_of(subject, verdict)
    if blocker:
        return _caused_by(found._replace(schedulable=False), blocker)
    if pod.node or (not subject.is_served and pod.recorded_message):
        return found._replace(summary="" if fits else summary)
    if fits and subject.is_served:
        return _caused_by(found, dead_scheduler(subject) or _UNANSWERED) if is_unanswered(pod) else found
    if machines := lack_of_machines(subject):
        return _caused_by(found, machines)
    return await _with_fixes(simulated, found._replace(summary=summary), verdict)


def _caused_by(found: Explanation, cause: Cause) -> Explanation:
    return found._replace(summary=cause.text, fixes=[cause.advice] if cause.advice else [])


async def _with_fixes(simulated: SimulatedCluster, found: Explanation, verdict: Verdict) -> Explanation:
    subject, faults, autoscaler = found.subject, _faults_of_nodes(verdict), autoscalers_answer(found.subject)
    last_step = Step.ROOM if faults or autoscaler else Step.CONCESSION
    fixes = [
        _with_doubts(subject, verdict, each)
        for each in await FixFinder(simulated, subject).find(verdict.refusals, last_step)
    ]
    first = fixes[0] if fixes and not fixes[0].outcome.left else None
    if first and first.step == Step.SLIP:
        return found._replace(fixes=fixes)
    sentences, advice = [*(each.text for each in faults), found.summary], [each.advice for each in faults]
    if first and first.means == Means.ROLL_OUT:
        cause = "The rollout blocks itself." if first.rolling_update else "The Pod was made from an older template."
        sentences = [cause, found.summary]
    else:
        advice.append(_if_old_pods_are_in_the_way(subject, found.summary))
        sentences += [autoscaler.text] if autoscaler else []
        advice += [autoscaler.advice if autoscaler else None, if_no_node_is_large_enough(subject, verdict)]
        advice += [each.advice for refusal in verdict.refusals[:1] for each in refusal.closest]
    shown = [each for each in sentences if each == found.summary or each not in found.summary]
    proposals: list[Fix | Advice] = [*{each.text: each for each in advice if each}.values(), *fixes]
    return found._replace(summary=" ".join(dict.fromkeys(shown)), fixes=sorted(proposals, key=_place) or [_NO_FIX])


def _if_old_pods_are_in_the_way(subject: Subject, cause: str) -> Advice | None:
    """Return the usual fix for a rollout, where the input lacks the Deployment on which to try that fix."""
    state, pod = subject.cluster, subject.pod
    if pod.workload_kind != "Deployment" or state.workload(group_of(pod)).spec:
        return None
    old = (each for each in state.pods_of(group_of(pod)) if each.owner_name != pod.owner_name)
    text = "An older Pod of the same Deployment is in the way. If its maxUnavailable rounds down to 0, set that to 1."
    return Advice(text, step=Step.ROLLOUT) if any(each.key in cause for each in old) else None


def _place(proposal: Fix | Advice) -> tuple[Step, bool]:
    """Return the sort key. A fix that helps only some Pods comes after the others of its step."""
    return proposal.step, isinstance(proposal, Fix) and bool(proposal.outcome.left)


def _faults_of_nodes(verdict: Verdict) -> list[Cause]:
    """Return the faults of the closest nodes, or else of nodes that nothing else keeps the Pod from."""
    further = (each for each in verdict.refusals[1:] if all(obstacle.is_a_fault for obstacle in each.closest))
    for refusal in [*verdict.refusals[:1], *further]:
        if faults := [Cause(each.text, each.advice) for each in refusal.closest if each.is_a_fault]:
            return faults[:1]
    return []


async def _scored(simulated: SimulatedCluster, found: Explanation) -> Explanation:
    scores, error = await simulated.scheduler.scores(found.subject.profile, found.subject.pod)
    if error:
        return found._replace(schedulable=None, doubts=[*found.doubts, f"The scheduler fails on the Pod: {error}"])
    return found._replace(scores=scores)


def _doubts(subject: Subject, verdict: Verdict, fits: bool) -> list[str]:
    """Return why the replay's answer may not be the cluster's. What is unknown can only refuse more nodes."""
    if not subject.is_served:
        return [_unknown_rules(subject.pod)]
    if not fits:
        return [str(each) for each in subject.cluster.snapshot.skipped if each.kind == "Node"][:3]
    doubts = [*doubts_about(subject), *skipped_pods(subject, verdict.fitting)]
    return [*doubts, _DOES_NOT_FIT] if subject.pod.recorded_message and not subject.is_hypothetical else doubts


def _unknown_rules(pod: Pod) -> str:
    return f"The input does not show the rules of the scheduler {pod.scheduler_name}."


def _with_doubts(subject: Subject, verdict: Verdict, fix: Fix) -> Fix:
    changed = dataclasses.replace(subject, pod=edited(subject.pod, fix.edits)[0])
    doubts = [*fix.outcome.doubts, *doubts_about(changed), *skipped_pods(subject, [fix.node.name])]
    doubts += [_DISAGREES] if disagrees_with_record(subject, verdict.reasons) else []
    return fix._replace(outcome=fix.outcome._replace(doubts=doubts))
