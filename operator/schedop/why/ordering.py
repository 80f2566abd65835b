"""Puts the causes, the advice and the fixes for a refused Pod in the order in which an engineer would look."""

import dataclasses
from collections.abc import Iterator, Sequence

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import group_of
from schedop.why.doubts import disagrees_with_record, doubts_about, skipped_pods
from schedop.why.explanation import Explanation
from schedop.why.faults import autoscalers_answer
from schedop.why.fix import Fix
from schedop.why.fixes import FixFinder
from schedop.why.refusals import Verdict
from schedop.why.remedies import Advice, Cause, Means, Step, edited
from schedop.why.subject import Subject
from schedop.why.summary import if_no_node_is_large_enough

_DISAGREES = "The Pod's own status gives a reason that the replay does not find."
_NO_FIX = Advice(
    "No change that was tried gets the workload's Pods placed. "
    "Start with the reason why the closest nodes refuse the Pod."
)


async def with_fixes(simulated: SimulatedCluster, found: Explanation, verdict: Verdict) -> Explanation:
    subject, fault, autoscaler = found.subject, _fault_of_a_node(verdict), autoscalers_answer(found.subject)
    last_step = Step.ROOM if fault or autoscaler else Step.CONCESSION
    tried = await FixFinder(simulated, subject).find(verdict.refusals, last_step)
    fixes = [_with_doubts(subject, verdict, fix) for fix in tried]
    first = next((fix for fix in fixes if not fix.outcome.left), None)
    if first and first.step == Step.SLIP:
        return found._replace(fixes=fixes)
    if first and first.means == Means.ROLL_OUT:
        cause = "The rollout blocks itself." if first.rolling_update else "The Pod was made from an older template."
        return _told(found, [fault, Cause(cause), Cause(found.summary)], fixes)
    return _told(found, [fault, Cause(found.summary), autoscaler], [*_further_advice(found, verdict), *fixes])


def _told(found: Explanation, possible: Sequence[Cause | None], further: Sequence[Fix | Advice]) -> Explanation:
    """Return an explanation with these causes, without repeating a sentence or a piece of advice."""
    causes = [explanation for explanation in possible if explanation]
    texts = (cause.text for cause in causes if cause.text == found.summary or cause.text not in found.summary)
    proposals = [cause.advice for cause in causes if cause.advice]
    ordered = sorted([*proposals, *(proposal for proposal in further if proposal not in proposals)], key=_place)
    return found._replace(summary=" ".join(dict.fromkeys(texts)), fixes=ordered or [_NO_FIX])


def _place(proposal: Fix | Advice) -> tuple[Step, bool]:
    """Return the sort key. A fix that helps only some Pods comes after the others of its step."""
    return proposal.step, isinstance(proposal, Fix) and bool(proposal.outcome.left)


def _fault_of_a_node(verdict: Verdict) -> Cause | None:
    """Return a fault of the closest nodes, or else of nodes that nothing else keeps the Pod from."""
    further = (refusal for refusal in verdict.refusals[1:] if all(obstacle.is_a_fault for obstacle in refusal.closest))
    obstacles = (obstacle for refusal in [*verdict.refusals[:1], *further] for obstacle in refusal.closest)
    return next((Cause(obstacle.text, obstacle.advice) for obstacle in obstacles if obstacle.is_a_fault), None)


def _further_advice(found: Explanation, verdict: Verdict) -> Iterator[Advice]:
    yield from filter(None, [_if_old_pods_are_in_the_way(found), if_no_node_is_large_enough(found.subject, verdict)])
    yield from (obstacle.advice for refusal in verdict.refusals[:1] for obstacle in refusal.closest if obstacle.advice)


def _if_old_pods_are_in_the_way(found: Explanation) -> Advice | None:
    """Return the usual fix for a rollout, where the input lacks the Deployment on which to try that fix."""
    state, pod = found.subject.cluster, found.subject.pod
    if pod.workload_kind != "Deployment" or state.workload(group_of(pod)).spec:
        return None
    old = (sibling for sibling in state.pods_of(group_of(pod)) if sibling.owner_name != pod.owner_name)
    text = "An older Pod of the same Deployment is in the way. If its maxUnavailable rounds down to 0, set that to 1."
    return Advice(text, step=Step.ROLLOUT) if any(sibling.key in found.summary for sibling in old) else None


def _with_doubts(subject: Subject, verdict: Verdict, fix: Fix) -> Fix:
    changed = dataclasses.replace(subject, pod=edited(subject.pod, fix.edits)[0])
    doubts = [*fix.outcome.doubts, *doubts_about(changed), *skipped_pods(subject, [fix.node.name])]
    doubts += [_DISAGREES] if disagrees_with_record(subject, verdict.reasons) else []
    return fix._replace(outcome=fix.outcome._replace(doubts=doubts))
