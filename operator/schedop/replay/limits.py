"""What a simulated cluster cannot tell."""

from schedop.replay.config import SimulatedConfig
from schedop.replay.features import features_in_use
from schedop.replay.state import ClusterState
from schedop.routing.rules import POD_GROUP_FIELDS, backed_resource, claims_a_device
from schedop.snapshot import kinds
from schedop.snapshot.objects import Pod
from schedop.snapshot.snapshot import Snapshot

GATED = "has a scheduling gate"


def device_resources(snapshot: Snapshot) -> set[str]:
    """Return the extended resources that a DeviceClass backs."""
    return set(map(backed_resource, snapshot.of(kinds.DEVICE_CLASS))) - {""}


def why_it_cannot_stand_in(config: SimulatedConfig, snapshot: Snapshot) -> str:
    """Return a sentence if the input uses a feature that the binary of another minor lacks, or else ""."""
    used = features_in_use(config.lacking, snapshot) if config.lacking else []
    advice = "Give a binary of the cluster's release with --binary."
    return f"The input uses {' and '.join(used)}, which {config.scheduler} lacks. {advice}" if used else ""


def why_not_simulated(state: ClusterState, config: SimulatedConfig, pod: Pod) -> str:
    """Return the end of a sentence about a waiting Pod, or "" if the simulated scheduler can place the Pod."""
    name = config.scheduler_name_for(pod, state.namespace_labels[pod.namespace])
    if pod.spec.get("schedulingGates"):
        return GATED
    if pod.is_pinned:
        return f"names the node {pod.spec.get('nodeName')}, which does not exist"
    if not config.serves(name):
        return f"is for the scheduler {name}, which is not simulated"
    if claims_a_device(pod.spec, device_resources(state.snapshot)):
        return "needs a device claim, and allocating devices is not simulated"
    if any(field in pod.spec for field in POD_GROUP_FIELDS):
        return "belongs to a Pod group, which is not simulated"
    unasked = (part.name for part in config.unasked if not part.resources or part.resources & pod.requests.keys())
    return next((f"would be checked by {part}, which is not simulated" for part in unasked), "")
