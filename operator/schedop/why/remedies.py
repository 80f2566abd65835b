"""What keeps a Pod off a node, and the changes that might mend that."""

import copy
from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from schedop.gojson.values import Object, dig
from schedop.snapshot.objects import Pod

# The last step of a path that appends to a list.
APPEND = "-"


class Edit(NamedTuple):
    """A change of one field under a Pod's spec. The value None removes the field."""

    path: tuple[str | int, ...]
    value: Any


class Means(Enum):
    EDIT_POD = "edit the Pod"
    UNCORDON = "uncordon the node"
    END_PODS = "end other Pods"
    ADD_NODE = "add a node"


class Remedy(NamedTuple):
    words: str = ""
    edits: Sequence[Edit] = ()
    # What the user loses by it, as a sentence. Such a remedy is offered last.
    gives_up: str = ""
    # Ranks the remedies for one obstacle. Less is better.
    cost: float = 0
    means: Means = Means.EDIT_POD
    # The labels that an added node needs.
    labels: tuple[tuple[str, str], ...] = ()


# Both mend whatever other Pods on the node cause.
END_PODS, ADD_NODE = Remedy(means=Means.END_PODS), Remedy(means=Means.ADD_NODE)


class Distance(IntEnum):
    """How far an obstacle puts a node from the nodes that a Pod was meant for."""

    NO_ROOM = 1
    UNWELL = 100
    VOLUME_ELSEWHERE = 1_000
    KEPT_FOR_OTHERS = 10_000
    OTHER_KIND_OF_NODE = 100_000


class Obstacle(NamedTuple):
    # Of the obstacles with one topic, a group of nodes shows only the first.
    topic: str
    text: str
    remedies: Sequence[Remedy] = ()
    # What to do that no replay can check.
    advice: str = ""
    distance: Distance = Distance.NO_ROOM


def edited(pod: Pod, edits: Iterable[Edit]) -> tuple[Pod, list[Object]]:
    """Return the changed Pod, and the JSON Patch that makes the same change."""
    written: Any = copy.deepcopy(pod.written)
    patch = [operation for edit in edits for operation in _apply(written, ("spec", *edit.path), edit.value)]
    return Pod.of(written, {pod.spec.get("priorityClassName") or "": pod.priority}), patch


def _apply(document: Object, path: tuple[str | int, ...], value: Any) -> list[Object]:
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
