"""The answers that need no scheduler."""

from collections.abc import Sequence

from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.why.doubts import unseen
from schedop.why.evidence import evidence_for
from schedop.why.explanation import Explanation
from schedop.why.faults import autoscalers_answer, lack_of_machines, stuck_claims
from schedop.why.kubelet import why_not_started
from schedop.why.obstacles.untried import gate_of
from schedop.why.obstacles.volumes import unusable_claims
from schedop.why.remedies import Advice, Cause
from schedop.why.subject import Subject


def without_a_scheduler(subject: Subject) -> Explanation | None:
    """Explain a Pod that no scheduler deals with, or for which the input has no nodes. Return None for other Pods."""
    pod, state = subject.pod, subject.cluster
    is_starting = bool(pod.node) and pod.status.get("phase") == "Pending"
    if pod.node and pod.node not in state.nodes and state.nodes:
        text = f"It names the node {pod.node}, which the input does not have. No scheduler looks at a Pod with a node."
        return _answer(subject, [Cause(text, Advice("Correct or remove spec.nodeName, and create the Pod again."))])
    causes = [why_not_started(subject)] if is_starting else []
    if pod.is_static:
        text = "It is a static Pod: the node's kubelet runs it from a file, and no scheduler is involved."
        return _answer(subject, [Cause(text), *causes])
    if pod.is_pinned:
        return _answer(subject, [Cause("Its creator set spec.nodeName, so no scheduler is involved."), *causes])
    if is_starting:
        return _answer(subject, causes)
    if pod.is_terminating and not pod.node:
        return _answer(subject, [Cause("It is being deleted, so no scheduler tries it.")])
    return None if state.nodes else _without_nodes(subject)


def _without_nodes(subject: Subject) -> Explanation:
    pod, is_hidden = subject.pod, "Node" in subject.cluster.snapshot.forbidden
    if pod.node:
        return _answer(subject, [])._replace(doubts=unseen(subject))
    claims = [*stuck_claims(subject)] or [Cause(claim.text, claim.advice) for claim in unusable_claims(subject)]
    recorded = filter_reasons(pod.recorded_message or "")
    status = Cause(f"Its scheduler says: {recorded}" if recorded else "No scheduler has answered the Pod.")
    first = gate_of(pod) or (status if is_hidden else lack_of_machines(subject))
    causes = [finding for finding in (*claims, first, autoscalers_answer(subject)) if finding]
    return _answer(subject, causes)._replace(doubts=unseen(subject), schedulable=None if is_hidden else False)


def _answer(subject: Subject, causes: Sequence[Cause]) -> Explanation:
    advice = [cause.advice for cause in causes if cause.advice]
    evidence = evidence_for(subject, [subject.pod.node or ""])
    return Explanation(subject, " ".join(cause.text for cause in causes), advice, evidence=evidence)
