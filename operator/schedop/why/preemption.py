"""What preemption does or would do for a Pod that fits no node."""

from schedop.problems.text import some
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.profiles import PREEMPTING
from schedop.why.subject import Subject


async def preemption_for(simulated: SimulatedCluster, subject: Subject) -> tuple[bool, str]:
    """Return whether the scheduler would make room by preempting, and a sentence about that."""
    pod, node = subject.pod, subject.pod.nominated_node
    ending = [
        other.key for other in subject.cluster.pods_on(node) if other.is_terminating and other.priority < pod.priority
    ]
    if node and ending:
        return (
            False,
            f"The scheduler has preempted {some(ending)} on {node}, and waits until the preempted Pods have ended.",
        )
    [answer] = await simulated.scheduler.ask(
        subject.profile, [(PREEMPTING, pod._replace(spec=pod.spec | {"preemptionPolicy": "PreemptLowerPriority"}))]
    )
    if not answer.candidates:
        return False, "Preemption does not help: no Pods of lower priority are in the way." if pod.priority > 0 else ""
    name, victims, _ = answer.candidates[0]
    example = f"Pods of lower priority, such as {some([victim.key for victim in victims])} on {name}"
    if pod.spec.get("preemptionPolicy") == "Never":
        return False, f"The Pod would fit by preempting {example}, but its preemptionPolicy is Never."
    if not subject.profile.preempts:
        return False, f"The Pod would fit by preempting {example}, but the config has no DefaultPreemption."
    if all(victim.is_terminating for victim in victims):
        return False, f"The Pod must wait for {some([victim.key for victim in victims])} on {name} to end."
    return True, f"The scheduler makes room by preempting {example}."
