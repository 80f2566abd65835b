"""What keeps a Pod from being tried at all: a gate, or a scheduler that does not run."""

from collections.abc import Iterator

from schedop.api import names
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.snapshot.objects import Pod
from schedop.why.evidence import is_failing, waiting_reason
from schedop.why.remedies import Advice, Cause, Edit, Obstacle, Remedy, Step
from schedop.why.slips import meant_name
from schedop.why.subject import Subject

_KUEUE_GATE, _KUEUE_LABEL = "kueue.x-k8s.io/admission", "kueue.x-k8s.io/queue-name"


def before_any_filter(subject: Subject) -> Iterator[tuple[str, Obstacle]]:
    """Yield each such obstacle, with a name like a plugin's."""
    if gate := gate_of(subject.pod):
        yield "SchedulingGates", Obstacle("gates", gate.text, advice=gate.advice)
    elif not subject.is_served and is_unanswered(subject.pod):
        yield "SchedulerName", _unanswered(subject)


def gate_of(pod: Pod) -> Cause | None:
    gates = [gate.get("name", "") for gate in pod.spec.get("schedulingGates", [])]
    text = f"The Pod has the scheduling gate {', '.join(gates)}, so no scheduler tries the Pod yet."
    if _KUEUE_GATE not in gates:
        return Cause(text, Advice("Ask the controller that set the gate why it holds the Pod.")) if gates else None
    if queue := pod.labels.get(_KUEUE_LABEL):
        advice = Advice("The status of the Pod's Workload says why.", [["describe", "workloads", "-n", pod.namespace]])
        return Cause(f"{text} Kueue has not admitted the Pod from the LocalQueue {queue}.", advice)
    listing = ["get", "localqueues", "-n", pod.namespace]
    advice = Advice(f"Create the Pod again with the label {_KUEUE_LABEL} and the name of a LocalQueue.", [listing])
    return Cause(f"{text} Kueue set the gate, and the Pod names no LocalQueue.", advice)


def meant_scheduler(subject: Subject) -> str | None:
    served = [name for profile in subject.cluster.snapshot.profiles or () for name in profile.scheduler_names]
    # A dump may lack the profiles, and still show the Pods that they run or have placed.
    served += {pod.scheduler_name for pod in subject.cluster.bound if not pod.is_pinned}
    served += {pod.labels.get(names.PROFILE_LABEL, "") for pod in subject.cluster.pods_in(names.SCHEDULER_NAMESPACE)}
    typed = subject.pod.scheduler_name
    if typed in served:
        return None
    is_the_default = typed in ("default", "kube-scheduler")
    return DEFAULT_SCHEDULER if is_the_default else meant_name(typed, {DEFAULT_SCHEDULER, *served})


def _unanswered(subject: Subject) -> Obstacle:
    name = subject.pod.scheduler_name
    text = f"The Pod names the scheduler {name}, and no scheduler has answered the Pod"
    if meant := meant_scheduler(subject):
        remedy = Remedy(f"name the scheduler {meant}", [Edit(("schedulerName",), meant)], step=Step.SLIP)
        return Obstacle("scheduler", f"{text}; did you mean {meant}?", [remedy])
    if dead := dead_scheduler(subject):
        return Obstacle("scheduler", dead.text, advice=dead.advice)
    risk = f"The Pod then loses whatever {name} does for it, such as queues or gangs."
    remedy = Remedy("use the default scheduler", [Edit(("schedulerName",), DEFAULT_SCHEDULER)], risk)
    return Obstacle(
        "scheduler",
        f"{text}.",
        [remedy],
        Advice(f"Check that the scheduler {name} runs, and read its log.", step=Step.ROOM),
    )


def is_unanswered(pod: Pod) -> bool:
    return not pod.node and not pod.recorded_message


def dead_scheduler(subject: Subject) -> Cause | None:
    """Return that cause if the input shows Pods of the Pod's scheduler, and none of those Pods works."""
    own = subject.once(_scheduler_pods)
    if not own or not all(map(is_failing, own)):
        return None
    state = f"is in {reason}" if (reason := waiting_reason(own[0])) else "is not ready"
    text = f"No scheduler has answered the Pod, and the scheduler's own Pod {own[0].key} {state}."
    logs = ["logs", f"pod/{own[0].name}", "-n", own[0].namespace, *(["--previous"] * (reason == "CrashLoopBackOff"))]
    return Cause(text, Advice("Repair the scheduler. Its log says why it fails.", [logs]))


def _scheduler_pods(subject: Subject) -> list[Pod]:
    state, name = subject.cluster, subject.pod.scheduler_name
    if saved := state.snapshot.profile_serving(name):
        pods = state.pods_in(names.SCHEDULER_NAMESPACE)
        return [pod for pod in pods if pod.labels.get(names.PROFILE_LABEL) == saved.name]
    if name == DEFAULT_SCHEDULER:
        return [pod for pod in state.pods.values() if pod.is_static and "kube-scheduler" in pod.name]
    return [pod for pod in state.pods.values() if name in pod.name and "scheduler" in pod.name]
