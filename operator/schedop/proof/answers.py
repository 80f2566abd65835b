"""A scheduler's answer to a Pod."""

from enum import IntEnum
from typing import NamedTuple

from schedop.gojson.values import Object, map_at
from schedop.kubeclient.meta import condition
from schedop.schedulers.kube_scheduler.messages import filter_reasons


class Result(IntEnum):
    """What a scheduler did with a Pod, from the worst result to the best."""

    NO_ANSWER = 0
    ERROR = 1
    NO_FIT = 2
    PLACED = 3


class Answer(NamedTuple):
    result: Result
    words: str = ""
    # Where a trial has put the Pod, if the Pod now takes room there.
    node: str = ""


def answer_in(pod: Object) -> Answer | None:
    """Return the answer that a Pod shows, or that a patch of a Pod's status holds."""
    if map_at(pod, "spec").get("nodeName"):
        return Answer(Result.PLACED)
    stated = condition(pod, "PodScheduled")
    reason, words = stated.get("reason"), stated.get("message", "")
    if reason == "SchedulerError":
        return Answer(Result.ERROR, words)
    if reason == "Unschedulable":
        return Answer(Result.NO_FIT, filter_reasons(words))
    return None
