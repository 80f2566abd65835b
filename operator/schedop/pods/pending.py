"""Why a Pod has no node. The operator, `schedop status` and `schedop adopt` all ask here, and so agree."""

from enum import StrEnum
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.meta import condition
from schedop.pods.outline import GANG_LABELS

NO_VERDICT = "NoVerdict"
# Our reason for a Pod whose binding the guard has refused. Its scheduler reports that as an error.
ROOM_TAKEN = "RoomTaken"
_REFUSED_BY_THE_GUARD = f'admission webhook "guard.{names.GROUP}" denied the request: '
_GATED = "SchedulingGated"
_HOLDING_FIELDS = ("resourceClaims", "workloadRef", "schedulingGroup")


class PendingState(StrEnum):
    UNANSWERED = "unanswered"
    ERROR = "error"
    UNSCHEDULABLE = "unschedulable"
    # A gate, a claim, a gang or its own deletion holds the Pod. A healthy scheduler may leave such a Pod unanswered for
    # long.
    HELD = "held"

    @property
    def is_schedulers_turn(self) -> bool:
        """Return whether a healthy scheduler would soon move a Pod out of this state."""
        return self in (PendingState.UNANSWERED, PendingState.ERROR)


class WhyPending(NamedTuple):
    state: PendingState
    # The reason and message of the Pod's PodScheduled condition, or ours where no scheduler has written any.
    reason: str
    message: str


def why_pending(pod: Object) -> WhyPending:
    """Classify a Pod that has no node."""
    if gates := pod["spec"].get("schedulingGates"):
        # The outline of an oversized Pod lacks the names of its gates.
        named = ", ".join(gate["name"] for gate in gates if gate)
        return WhyPending(PendingState.HELD, _GATED, f"held by the gate {named}")
    why = _schedulers_answer(pod) or _without_an_answer(pod)
    return why._replace(state=PendingState.HELD) if "deletionTimestamp" in pod["metadata"] else why


def _schedulers_answer(pod: Object) -> WhyPending | None:
    stated = condition(pod, "PodScheduled")
    reason, message = stated.get("reason"), stated.get("message", "")
    if reason in (None, _GATED):  # SchedulingGated stays in the condition after the gate has been removed.
        return None
    if refusal := guards_refusal(message):
        return WhyPending(PendingState.UNSCHEDULABLE, ROOM_TAKEN, refusal)
    return WhyPending(PendingState.ERROR if reason == "SchedulerError" else PendingState.UNSCHEDULABLE, reason, message)


def guards_refusal(message: str) -> str:
    """Return the guard's words in a scheduler's message, or an empty text."""
    return message.partition(_REFUSED_BY_THE_GUARD)[2]


def _without_an_answer(pod: Object) -> WhyPending:
    spec = pod["spec"]
    is_in_gang = not GANG_LABELS.isdisjoint(map_at(pod, "metadata", "labels"))
    if has_volume_claim(spec) or is_in_gang or any(spec.get(field) for field in _HOLDING_FIELDS):
        return WhyPending(
            PendingState.HELD, NO_VERDICT, "no scheduler has answered; a claim or a gang may be the cause"
        )
    return WhyPending(PendingState.UNANSWERED, NO_VERDICT, "no scheduler has answered")


def has_volume_claim(spec: Object) -> bool:
    return any("persistentVolumeClaim" in volume or "ephemeral" in volume for volume in list_at(spec, "volumes"))
