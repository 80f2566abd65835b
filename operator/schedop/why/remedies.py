"""What keeps a Pod off a node, and the changes that might mend that."""

import copy
from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypeVar

from schedop.gojson.values import Object, dig
from schedop.snapshot.objects import Pod

T = TypeVar("T")
# The last step of a path that appends to a list.
APPEND = "-"


class Edit(NamedTuple):
    """A change of one field under a Pod's spec. The value None removes the field."""

    path: tuple[str | int, ...]
    value: Any


class Step(IntEnum):
    """The order in which an engineer looks for a fix."""

    REPAIR = 1
    SLIP = 2
    ROLLOUT = 3
    ROOM = 4
    # The Pod asks for less than its owner wanted.
    CONCESSION = 5


class Means(Enum):
    UNCORDON = "uncordon nodes"
    EDIT_POD = "edit the Pod"
    ROLL_OUT = "let the rollout go on"
    ADD_NODES = "add nodes"
    MOVE_PODS = "move other Pods"


class Remedy(NamedTuple):
    words: str = ""
    edits: Sequence[Edit] = ()
    # What the user loses by it, as a sentence.
    gives_up: str = ""
    # Ranks the remedies for one obstacle. Less is better.
    cost: float = 0
    step: Step = Step.CONCESSION
    means: Means = Means.EDIT_POD
    # The labels that an added node needs.
    labels: tuple[tuple[str, str], ...] = ()
    # The new limits of the workload's rolling update.
    rolling_update: Object | None = None


# These two remedies help with any obstacle that other Pods on the node cause.
ADD_NODES = Remedy(cost=1, step=Step.ROOM, means=Means.ADD_NODES)
MOVE_PODS = Remedy(cost=2, step=Step.ROOM, means=Means.MOVE_PODS)
# The arguments of one kubectl command.
Command = Sequence[str]


class Advice(NamedTuple):
    """What to do that no simulation can check."""

    text: str
    commands: Sequence[Command] = ()
    step: Step = Step.REPAIR


class Cause(NamedTuple):
    """Why a Pod waits, where that is not a filter's refusal of a node."""

    text: str
    advice: Advice | None = None


def describe(kind: str, name: str, namespace: str = "") -> Command:
    return ["describe", f"{kind}/{name}", *(["-n", namespace] if namespace else [])]


class Distance(IntEnum):
    """How far an obstacle puts a node from the nodes that a Pod was meant for."""

    NO_ROOM = 1
    UNWELL = 100
    VOLUME_ELSEWHERE = 1_000
    KEPT_FOR_OTHERS = 10_000
    OTHER_KIND_OF_NODE = 100_000


class Obstacle(NamedTuple):
    # If several obstacles have the same topic, a group of nodes shows only the first.
    topic: str
    text: str
    remedies: Sequence[Remedy] = ()
    advice: Advice | None = None
    distance: Distance = Distance.NO_ROOM

    @property
    def is_a_fault(self) -> bool:
        return self.advice is not None and self.advice.step == Step.REPAIR

    @property
    def is_a_slip(self) -> bool:
        return any(remedy.step == Step.SLIP for remedy in self.remedies)


def edited(pod: Pod, edits: Iterable[Edit]) -> tuple[Pod, list[Object]]:
    """Return the changed Pod, and the JSON Patch that makes the same change."""
    written, patch = with_edits(pod.written, edits)
    return Pod.of(written, {pod.spec.get("priorityClassName") or "": pod.priority}), patch


def with_edits(pod_or_template: T, edits: Iterable[Edit]) -> tuple[T, list[Object]]:
    changed = copy.deepcopy(pod_or_template)
    return changed, [operation for edit in edits for operation in _apply(changed, ("spec", *edit.path), edit.value)]


def _apply(document: Any, path: tuple[str | int, ...], value: Any) -> list[Object]:
    """Set or remove a field, with the parents that it needs, and return the operations that did so."""
    parent, last = dig(document, *path[:-1]), path[-1]
    pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
    if value is None:
        return [{"op": "remove", "path": pointer}] if parent and parent.pop(last, None) is not None else []
    if parent is None:
        return _apply(document, path[:-1], [value] if last == APPEND else {last: value})
    if last == APPEND:
        parent.append(copy.deepcopy(value))
    else:
        parent[last] = copy.deepcopy(value)
    return [{"op": "replace" if isinstance(last, int) else "add", "path": pointer, "value": value}]
