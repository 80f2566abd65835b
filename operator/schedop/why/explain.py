"""Asks the scheduler about each Pod."""

import json
from collections import defaultdict
from collections.abc import Sequence

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.gojson.values import dig, list_at
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.replay.limits import why_it_cannot_stand_in
from schedop.replay.scheduler import Purpose
from schedop.snapshot.objects import Pod
from schedop.why.doubts import doubts_about, skipped_pods
from schedop.why.evidence import evidence_for
from schedop.why.explanation import Explanation
from schedop.why.faults import lack_of_machines, refusal_by_the_guard, stuck_claims
from schedop.why.obstacles.untried import dead_scheduler, gate_of, is_unanswered, meant_scheduler
from schedop.why.ordering import with_fixes
from schedop.why.preemption import preemption_for
from schedop.why.refusals import Verdict, judge
from schedop.why.remedies import Advice, Cause
from schedop.why.subject import Subject
from schedop.why.summary import summary_of
from schedop.why.unasked import without_a_scheduler

_DOES_NOT_FIT = (
    "The Pod's own status says that the Pod does not fit. "
    "The input may lack Pods, the cluster may have changed since, or its scheduler may have another config."
)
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
                found |= {subject.pod.key: first._replace(subject=subject) for subject in group}
    return [found[subject.pod.key] for subject in subjects]


def _config(subjects: Sequence[Subject], present: SimulatedConfig) -> SimulatedConfig:
    """Return one config for Pods that share a binary. Each profile makes the scheduler's start slower."""
    own = subjects[0].config
    profiles = {subject.pod.scheduler_name: subject.profile for subject in subjects}
    if (present.binary, present.arguments) != (own.binary, own.arguments) or subjects[0].is_hypothetical:
        return own._replace(profiles_by_name={DEFAULT_SCHEDULER: subjects[0].profile} | profiles, unasked=())
    unserved = (subject for subject in subjects if not subject.is_served)
    needed = {DEFAULT_SCHEDULER, *(name for _, name in present.routes), *map(meant_scheduler, unserved)}
    others = {name: profile for name, profile in present.profiles_by_name.items() if name in needed}
    return own._replace(profiles_by_name=others | profiles, routes=present.routes, unasked=())


def _likeness(pod: Pod) -> str:
    """Return a text that is the same for Pods that get the same answer. The names of volumes are often random."""
    volumes = [
        {key: value for key, value in volume.items() if key != "name"} for volume in list_at(pod.spec, "volumes")
    ]
    claims = [(name, dig(pod.spec, "volumes", index, "name")) for index, name in pod.claims()], pod.device_claims()
    state = pod.nominated_node and pod.key, pod.recorded_message
    owner = pod.workload or pod.key
    return json.dumps([pod.namespace, owner, pod.labels, {**pod.spec, "volumes": volumes}, claims, state])


async def _explain_one(simulated: SimulatedCluster, subject: Subject, with_scores: bool) -> Explanation:
    if lacking := why_it_cannot_stand_in(subject.config, subject.cluster.snapshot):
        return Explanation(subject, verdict=Verdict([], [], {}), doubts=[lacking])
    pod = subject.pod
    blocker = None if pod.node else gate_of(pod) or next(stuck_claims(subject), None)
    with subject.cluster.undone():
        # The room that the Pod holds, or that is kept for it, would count against its own copies.
        subject.cluster.remove_pod(pod)
        verdict = await judge(simulated, subject)
        if blocker:
            return _caused_by(Explanation(subject, "", (), verdict, False, evidence=evidence_for(subject, ())), blocker)
        found, fits = await _judged(simulated, subject, verdict)
        if with_scores and len(verdict.fitting) > 1 and subject.is_served:
            found = await _scored(simulated, found)
    return found if pod.node else await _with_what_to_do(simulated, found, verdict, fits=fits)


async def _judged(simulated: SimulatedCluster, subject: Subject, verdict: Verdict) -> tuple[Explanation, bool]:
    """Return the answer without its fixes, and whether the Pod fits in the simulated cluster."""
    fits, preemption = (True, "") if verdict.fitting else await preemption_for(simulated, subject)
    doubts = _doubts(subject, verdict, fits)
    is_refused = bool(verdict.refusals) and not fits
    is_unanswered_by_name = not subject.is_served and is_unanswered(subject.pod)
    found = Explanation(
        subject,
        summary=summary_of(subject, verdict) if is_refused or is_unanswered_by_name else "",
        verdict=verdict,
        schedulable=None if doubts else fits,
        doubts=doubts,
        preemption=preemption,
        evidence=evidence_for(subject, verdict.refusals[0].nodes if is_refused else ()),
    )
    return found, fits


async def _with_what_to_do(
    simulated: SimulatedCluster, found: Explanation, verdict: Verdict, *, fits: bool
) -> Explanation:
    subject = found.subject
    lost_race = refusal_by_the_guard(subject)
    if lost_race and (fits or not subject.is_served):
        return _caused_by(found, lost_race)
    if not subject.is_served and subject.pod.recorded_message:
        return found
    if fits and subject.is_served:
        is_waiting = subject.pod.status.get("phase") == "Pending" and is_unanswered(subject.pod)
        return _caused_by(found, dead_scheduler(subject) or _UNANSWERED) if is_waiting else found
    if machines := lack_of_machines(subject):
        return _caused_by(found, machines)
    return await with_fixes(simulated, found, verdict)


def _caused_by(found: Explanation, cause: Cause) -> Explanation:
    return found._replace(summary=cause.text, fixes=[cause.advice] if cause.advice else [])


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
        return [str(skipped) for skipped in subject.cluster.snapshot.skipped if skipped.kind == "Node"][:3]
    doubts = [*doubts_about(subject), *skipped_pods(subject, verdict.fitting)]
    was_unschedulable = subject.pod.recorded_message and not (subject.is_hypothetical or refusal_by_the_guard(subject))
    return [*doubts, _DOES_NOT_FIT] if was_unschedulable else doubts
