"""Why a Pod that has a node is still Pending."""

from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import Container, ContainerStatus
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import RECREATE
from schedop.why.evidence import faults_of, reports_on_the_pod
from schedop.why.patches import patch_command
from schedop.why.remedies import Advice, Cause, Step, describe
from schedop.why.subject import Subject

_IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
# These only say that the kubelet has not got that far.
_NO_REASONS = (None, "ContainerCreating", "PodInitializing")
_ATTACHES_ONCE = {"ReadWriteOnce", "ReadWriteOncePod"}


def why_not_started(subject: Subject) -> Cause:
    pod, node = subject.pod, subject.cluster.nodes.get(subject.pod.node or "")
    if node and node.is_down:
        reports = f", and reports {faults_of(node)}" if node.faults else ""
        return Cause(
            f"That node is down{reports}.", Advice("Repair or delete the node.", [describe("node", node.name)])
        )
    found = (_of_a_container(subject, status) for status in pod.container_statuses)
    if cause := next(filter(None, found), None) or _held_volume(subject):
        return cause
    if reports_of_the_pod := reports_on_the_pod(subject):
        advice = Advice("Correct what that Event names. The kubelet keeps trying.", [_describe(pod)])
        return Cause(f"The Pod has not started. {reports_of_the_pod[0].quoted}", advice)
    advice = Advice("If that lasts, read the Pod's Events and the kubelet's log.", [_describe(pod)])
    return Cause("The kubelet has not started the Pod yet, and the input has no warning about the Pod.", advice)


def _describe(pod: Pod) -> list[str]:
    return list(describe("pod", pod.name, pod.namespace))


def _of_a_container(subject: Subject, status: ContainerStatus) -> Cause | None:
    pod, name, state = subject.pod, status.get("name", ""), status.get("state", {})
    container, is_init = _container_named(pod, name)
    reason, who = state.get("waiting", {}).get("reason"), f"{'init container' if is_init else 'container'} {name}"
    message = state.get("waiting", {}).get("message", "").removesuffix(".")
    logs = ["logs", f"pod/{pod.name}", "-n", pod.namespace, "-c", name]
    if "running" in state and is_init and container.get("restartPolicy") != "Always":
        return Cause(f"The {who} has not finished.", Advice("Its log should say what it waits for.", [logs]))
    if reason in _NO_REASONS:
        return None
    if reason in _IMAGE_REASONS:
        # The back-off's own message has no cause.
        failure = next(
            (report.message for report in reports_on_the_pod(subject) if "ailed to pull" in report.message), message
        )
        advice = Advice("Check the image's name and tag, and the Pod's imagePullSecrets.", [_describe(pod)])
        return Cause(f"The kubelet cannot pull the image {container.get('image')}: {failure or reason}.", advice)
    text = f"The {who} is in {reason}" + (f": {message}." if message else ".")
    if reason == "CrashLoopBackOff":
        return Cause(text, Advice("Its log should say why it fails.", [[*logs, "--previous"]]))
    return Cause(text, Advice("Create or correct what the kubelet names. It keeps trying.", [_describe(pod)]))


def _container_named(pod: Pod, name: str) -> tuple[Container, bool]:
    """Return a container, and whether it is an init container."""
    both = [(container, False) for container in pod.spec["containers"]] + [
        (container, True) for container in pod.spec["initContainers"]
    ]
    return next((pair for pair in both if pair[0].get("name") == name), (Container(), False))


def _held_volume(subject: Subject) -> Cause | None:
    pod, state = subject.pod, subject.cluster
    for _, name in pod.claims():
        claim = state.snapshot.find(kinds.CLAIM, name, pod.namespace)
        modes = set(claim.get("spec", {}).get("accessModes", [])) if claim else set()
        elsewhere = (other for other in state.pods_in(pod.namespace) if other.node and other.node != pod.node)
        users = (other for other in elsewhere if name in dict(other.claims()).values())
        holder = next((user for user in users if user.status.get("phase") != "Pending"), None)
        if holder and modes and modes <= _ATTACHES_ONCE:
            text = f"Only one node can attach the claim {name}, and {holder.key} holds the claim on {holder.node}."
            return Cause(text, _freeing(subject, holder))
    return None


def _freeing(subject: Subject, holder: Pod) -> Advice:
    pod = subject.pod
    if holder.is_terminating:
        text = "That Pod is terminating. If its node is down, the volume stays attached until you delete the node."
        return Advice(text, [_describe(holder)])
    if pod.workload and pod.workload == holder.workload and pod.workload_kind == "Deployment":
        workload = subject.cluster.workload(pod.workload)
        if workload.hash_of(pod) != workload.hash_of(holder) and workload.replicas == 1:
            text = (
                "The rollout blocks itself, so use the strategy Recreate. That stops the old Pod first, so the "
                "workload is down for a moment in this rollout and in each later rollout."
            )
            patch = {"spec": {"strategy": {"type": RECREATE, "rollingUpdate": None}}}
            return Advice(text, [patch_command(workload, patch)], Step.ROLLOUT)
    return Advice("Give each Pod a claim of its own, as a StatefulSet does, or use a ReadWriteMany volume.")
