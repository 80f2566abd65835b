"""Each reason for which a node stays, with its cure."""

from typing import NamedTuple

from schedop.snapshot.fields.pods import SAFE_TO_EVICT

# The risks that a user can accept.
EMPTY_DIR, JOBS, NO_REQUESTS, PEAK = RISKS = "emptydir", "jobs", "no-requests", "peak"
# A real drain places Pods in another order than a trial did, and rollouts need room too.
FULLEST = 0.9
_GIVE_UP = f'the Pod the annotation {SAFE_TO_EVICT}: "true"'


class Rule(NamedTuple):
    reason: str
    cure: str = ""
    lifted_by: str = ""


class Holder(NamedTuple):
    """What keeps a node: a workload, a volume, or with no subject the node itself."""

    rule: Rule
    subject: str = ""
    detail: str = ""

    @property
    def label(self) -> str:
        return f"{self.subject} ({self.detail})" if self.subject and self.detail else self.subject or self.detail


NOT_CHOSEN = Rule("The node is outside --nodes.")
DOWN = Rule("The node is down, so it gives no room and cannot be drained.", "Repair the node, or delete it.")
CONTROL_PLANE = Rule("It is a control-plane node.")
VIRTUAL = Rule("It is a Fargate node or another virtual node.")
NODE_ANNOTATION = Rule("An annotation protects the node.", "Remove that annotation.")
SYSTEM_POOL = Rule("AKS needs two nodes in its system pool.")
TIED_VOLUME = Rule("A volume can be reached from no other node.", "Move its data, or delete the volume.")

STATIC = Rule("The node runs a static Pod.")
PINNED = Rule("A Pod was given its node by its creator.", "Remove nodeName from the Pod's template.")
NOT_SIMULATED = Rule("schedop cannot tell where a Pod would go.")
TERMINATING = Rule(
    "A Pod is still terminating, so a drain could hang.", "Wait for that Pod, or look at its finalizers."
)
POD_ANNOTATION = Rule("A Pod's annotation forbids its eviction.", "Wait for the Pod to end, or remove that annotation.")
NO_CONTROLLER = Rule("A Pod has no controller, so it would not come back.", f"Delete the Pod, or give {_GIVE_UP}.")
UNKNOWN_CONTROLLER = Rule(
    "A Pod's controller is unknown, so the Pod may not come back.",
    f"If the controller copes with that, give {_GIVE_UP}.",
)
REFUSED = Rule(
    "The API server would refuse a Pod's replacement.", "Raise the quota, or correct what the API server names."
)
CHANGED_TEMPLATE = Rule("A Pod would come back from a changed template.", "Finish the rollout, or undo the change.")
DOES_NOT_START = Rule("Another Pod of the workload is not ready, so a Pod may not come back.", "See `schedop why`.")
CANNOT_RETRY = Rule(
    "A running Job would fail.", "Wait for the Job, or let its podFailurePolicy ignore DisruptionTarget."
)
TOLERATES_CORDON = Rule(
    "A Pod tolerates the cordon, so a drain cannot move it.",
    "Give each of the Pod's tolerations a key, so that none matches every taint.",
)
BUDGET = Rule(
    "A PodDisruptionBudget allows no eviction.", "Let the budget allow one eviction, as with maxUnavailable: 1."
)
BUDGET_OF_ONE = Rule(
    "A PodDisruptionBudget protects a workload's only Pod.",
    "Add a second replica, or give the budget maxUnavailable: 1.",
)
TWO_BUDGETS = Rule("A Pod has two PodDisruptionBudgets, so it cannot be evicted.", "Delete one of the budgets.")
UNKNOWN_CLAIM = Rule("The input lacks a Pod's claim or volume.", "Make a snapshot with `schedop snapshot`.")
HOST_PATH = Rule("A Pod has a hostPath volume.", f"If that volume's data may go, give {_GIVE_UP}.")
HOST_PATH_CLAIM = Rule("A Pod's claim keeps its data in a folder of the node.", "Move that data to another volume.")
SCRATCH = Rule(
    "A Pod has an emptyDir or an ephemeral volume.",
    f"If that data may go, add --accept {EMPTY_DIR}, or give {_GIVE_UP}.",
    EMPTY_DIR,
)
RUNNING_JOB = Rule(
    "A running Job would have to start its Pod again.", f"Wait for the Job, or add --accept {JOBS}.", JOBS
)
NO_MEMORY_REQUEST = Rule(
    "A Pod has no memory request, so its size is unknown.",
    f"Set a request, install metrics-server, or add --accept {NO_REQUESTS}.",
    NO_REQUESTS,
)

PEAK_ROOM = Rule(
    "An HPA's maximum, a CronJob's next run or a Pending Pod needs the node's room.", f"Add --accept {PEAK}.", PEAK
)
UNKNOWN_PEAK = PEAK_ROOM._replace(reason="A Pod that is not simulated may need the node's room.")
STUCK_DRAIN = Rule("The node's drain would get stuck on a PodDisruptionBudget.")
NO_OTHER_NODE = Rule("A Pod would find no other node.")
PREEMPTS = Rule("A Pod would preempt another Pod.")
ON_ONE_NODE = Rule("All Pods of a workload would be on one node.")
LOSES_A_ZONE = Rule("A workload would lose a zone.", "Raise --zone-allowance.")
TOO_FULL = Rule(f"The node's Pods would fill a pool above {FULLEST:.0%}.")
ROLLOUT_ROOM = Rule("A workload's next rollout needs the node's room.")
SURVIVAL = Rule("Without the node, an outage would leave more Pods Pending.", "Leave out --survive.")
ROOM = Rule(
    "The other Pods need the node's room. A plan keeps a node in each zone and for each volume, "
    f"and fills no pool above {FULLEST:.0%}."
)
