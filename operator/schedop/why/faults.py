"""What is broken around a Pod without a node, apart from the nodes themselves."""

from collections.abc import Iterator

from schedop.pods.pending import guards_refusal
from schedop.snapshot import kinds
from schedop.snapshot.events import NO_SCALE_UP, SCALE_UPS
from schedop.snapshot.fields.storage import PROVISIONER, SELECTED_NODE, ClaimObject
from schedop.snapshot.mobility import is_virtual
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.volumes import class_of, provisioner_of, volume_name, waits_for_a_pod
from schedop.why.evidence import reports_on_claim, reports_on_the_pod
from schedop.why.remedies import Advice, Cause, Step, describe
from schedop.why.subject import Subject

# Karpenter reports FailedScheduling as a scheduler does, but in other words.
_REFUSALS = (NO_SCALE_UP, "FailedScaleUp", "FailedScheduling", "NoCompatibleInstanceTypes")
_AUTOSCALERS = ("autoscaler", "karpenter")


def stuck_claims(subject: Subject) -> Iterator[Cause]:
    """Yield each claim for which a provisioner has been asked in vain."""
    snapshot, namespace = subject.cluster.snapshot, subject.pod.namespace
    for _, name in subject.pod.claims():
        claim = snapshot.find(kinds.CLAIM, name, namespace)
        if claim is None or volume_name(claim) or not (driver := _awaited_provisioner(snapshot, claim)):
            continue
        look = [describe("pvc", name, namespace)]
        if _is_absent(snapshot, driver):
            text = f"The claim {name} waits for the CSI driver {driver}, and no node has that driver."
            yield Cause(text, Advice(f"Install {driver}, or create the claim again with another StorageClass.", look))
        elif reports := reports_on_claim(subject, name):
            advice = Advice("Correct what that Event names. The provisioner keeps trying.", look)
            yield Cause(f"The claim {name} gets no volume. {reports[0].quoted}", advice)


def _awaited_provisioner(snapshot: Snapshot, claim: ClaimObject) -> str:
    annotations = claim["metadata"].get("annotations", {})
    storage_class = snapshot.find(kinds.STORAGE_CLASS, class_of(claim))
    is_asked = SELECTED_NODE in annotations or not waits_for_a_pod(storage_class)
    # For a class of an in-tree plugin, only the annotation names the CSI driver that has replaced the plugin.
    return annotations.get(PROVISIONER) or (provisioner_of(storage_class) if is_asked else "")


def _is_absent(snapshot: Snapshot, driver: str) -> bool:
    """Return whether a provisioner is a CSI driver that is not installed. Only CSI drivers register with the nodes."""
    nodes = snapshot.of(kinds.CSI_NODE)
    installed = {installed["name"] for node in nodes for installed in node.get("spec", {}).get("drivers", [])}
    return bool(nodes) and "csi" in driver and driver not in installed and not snapshot.find(kinds.CSI_DRIVER, driver)


def autoscalers_answer(subject: Subject) -> Cause | None:
    """Return what a node autoscaler last said about the Pod."""
    for report in reports_on_the_pod(subject):
        if report.reason in SCALE_UPS:
            advice = Advice("Wait for that node. If no node comes, read the autoscaler's log.", step=Step.ROOM)
            return Cause(f"The autoscaler is adding a node. {report.quoted}", advice)
        if report.reason in _REFUSALS and any(autoscaler in report.reporter for autoscaler in _AUTOSCALERS):
            text = "Raise the limit that the autoscaler names, or give the autoscaler a pool whose nodes suit the Pod."
            return Cause(f"The autoscaler adds no node. {report.quoted}", Advice(text, step=Step.ROOM))
    return None


def refusal_by_the_guard(subject: Subject) -> Cause | None:
    """Return that cause if the Pod's scheduler had found a node, and schedop's guard refused the binding."""
    words = guards_refusal(subject.pod.recorded_message or "")
    if not words:
        return None
    wait = "Wait until the preempted Pods have ended" if "preempted" in words else "Wait a few seconds"
    advice = Advice(f"{wait}. The scheduler tries the Pod again by itself.")
    return Cause(f"Its scheduler found a node, but {words}.", advice)


def lack_of_machines(subject: Subject) -> Cause | None:
    """Return that cause if the cluster has no node on which a scheduler could place a Pod."""
    nodes = subject.cluster.nodes.values()
    if not all(map(is_virtual, nodes)):
        return None
    if not any("fargate" in node.labels.values() for node in nodes):
        text = "The cluster has only virtual nodes." if nodes else "The cluster has no node."
        return Cause(text, Advice("Add a node, or find out why the nodes do not join."))
    text = "The cluster has only Fargate nodes, and no Fargate profile selected the Pod when the Pod was created."
    advice = (
        "Make a Fargate profile select the Pod's namespace and labels. "
        "Then delete the Pod, so that its controller creates a new Pod."
    )
    return Cause(text, Advice(advice))
