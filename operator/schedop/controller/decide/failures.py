"""Why a revision's Pods do not come up, in the cluster's own words."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.api import names
from schedop.controller.decide.observed import Observed
from schedop.proof.results import TrialKey
from schedop.resources.objects import PROGRESS_DEADLINE_SECONDS
from schedop.schedulers.crash_logs import last_error
from schedop.state.views import Container, Pod

# An autoscaler needs about this long to notice a Pod without a node.
UNSCHEDULABLE_SECONDS = 30
# Most containers are created within this time, so the status reports only a slower start.
_SLOW_START_SECONDS = 10
_CANNOT_START = {
    "ErrImageNeverPull",
    "InvalidImageName",
    "SignatureValidationFailed",
    "ImageInspectError",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
}
_STARTING = {"ContainerCreating", "PodInitializing"}


class Failure(NamedTuple):
    message: str
    # The cluster has too little room, so fewer replicas could help.
    lacks_room: bool = False
    # The failure can end by itself, as when a node comes or the next pull succeeds.
    is_transient: bool = False


def find_failure(seen: Observed, revision: str, *, is_patient: bool = False) -> Failure | None:
    """Return the most serious reason why a revision's Pods do not start.

    With `is_patient`, a single restart is not a failure, since a leader restarts whenever it loses its Lease.
    """
    pods = [pod for pod in seen.pods if pod.revision == revision and pod.is_running]
    overdue = seen.deployment.overdue if seen.deployment and seen.deployment.is_observed else ""
    found: list[Failure] = []
    for pod in sorted(pods, key=lambda pod: pod.meta.name):
        age = seen.now - pod.meta.created
        for failure in _pod_failures(pod, age, is_patient):
            found.append(
                failure._replace(is_transient=False) if overdue or age > PROGRESS_DEADLINE_SECONDS else failure
            )
    found += [
        Failure(replica_set.refusal, lacks_room=True) for replica_set in seen.sets_of(revision) if replica_set.refusal
    ]
    if overdue:
        advice = "; a new Pod does not turn ready, so read its log" if pods else ""
        found.append(Failure(overdue + advice, lacks_room=True))
    return min(found, key=lambda failure: failure.is_transient, default=None)


def trial_failure(seen: Observed, key: TrialKey, waiting_since: float) -> Failure | None:
    """Return why a proof has come to no outcome: its trial does not start, or its last run was inconclusive."""
    if seen.trials.progress.refusal:
        return Failure(seen.trials.progress.refusal, lacks_room=True)
    unready = (pod for pod in seen.trial_pods if pod.revision == key.revision and not pod.is_ready)
    failure = next((_trial_pod_failure(seen, pod) for pod in unready), None)
    cause = seen.trials.why_inconclusive(key)
    if not cause:
        return failure
    text = f"the proof was inconclusive and will be repeated, unless you set spec.rollout.proof to false: {cause}"
    return (
        failure._replace(message=f"{text}; {failure.message}") if failure else waiting_edit(seen, waiting_since, text)
    )


def _trial_pod_failure(seen: Observed, pod: Pod) -> Failure | None:
    """Return why a trial's Pod does not start. A trial has no Deployment, so the deadline is applied here."""
    age = seen.now - pod.meta.created
    found = min(_pod_failures(pod, age, is_patient=False), key=lambda failure: failure.is_transient, default=None)
    if age <= PROGRESS_DEADLINE_SECONDS:
        return found
    never_ready = Failure(f"the Pod {names.SCHEDULER_NAMESPACE}/{pod.meta.name} does not turn ready, so read its log")
    return (found or never_ready)._replace(is_transient=False)


def waiting_edit(seen: Observed, waiting_since: float, message: str) -> Failure:
    """Describe why an edit waits. After five minutes, the wait most likely needs a person."""
    return Failure(message, is_transient=seen.now - waiting_since < PROGRESS_DEADLINE_SECONDS)


def _pod_failures(pod: Pod, age: float, is_patient: bool) -> Iterator[Failure]:
    where = f"-n {names.SCHEDULER_NAMESPACE} {pod.meta.name}"
    if pod.unscheduled:
        yield Failure(pod.unscheduled, lacks_room=age > UNSCHEDULABLE_SECONDS, is_transient=True)
    unready = [container for container in pod.containers if not container.is_ready]
    for container in unready:
        if failure := _container_failure(container, where, is_patient):
            yield failure
    starting = [container.name for container in unready if container.waiting_reason in _STARTING]
    if starting and age > _SLOW_START_SECONDS:
        # The container has no log yet, and only the kubelet's Events name a missing volume.
        text = f"container {starting[0]} has not started; the Events in `kubectl describe pod {where}` say why"
        yield Failure(text, is_transient=True)


def _container_failure(container: Container, where: str, is_patient: bool) -> Failure | None:
    name, waiting, ended = container.name, container.waiting_reason, container.last_exit
    if pulls := container.failed_pulls:
        return Failure(f"container {name}: {pulls.cause}", is_transient=pulls.times < 2)
    if waiting in _CANNOT_START:
        return Failure(f"container {name}: {waiting}: {container.waiting_message}")
    if ended and (waiting == "CrashLoopBackOff" or (ended.code and not is_patient)):
        if ended.reason == "OOMKilled":  # The log's last line says nothing about such a kill.
            field = "spec.workload.resources" if name == names.CONTAINER else "spec.workload.podTemplate"
            return Failure(f"container {name} ran out of memory (OOMKilled); raise its memory in {field}")
        cause = last_error(ended.log_tail, f"kubectl logs --previous {where} -c {name}")
        return Failure(f"container {name} exited with code {ended.code}: {cause or ended.reason}")
    return None
