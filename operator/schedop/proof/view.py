"""The Pods as one trial sees them. The trial lists the real Pods once, and from then on hears only our events."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.proof.answers import Answer, Result, answer_in

_DISCONNECTED = Answer(Result.NO_ANSWER, "the scheduler stopped before it answered")


@dataclass
class ListVersion:
    """The resourceVersion at which both trials of a proof list the Pods, so that both see the same Pods."""

    # Empty until the first trial lists the Pods.
    value: str = ""


class _Question(NamedTuple):
    name: str
    keeps_its_room: bool
    answer: asyncio.Future[Answer]


class PodView:
    def __init__(self, version: ListVersion) -> None:
        self.version = version
        self.has_called = False
        self.has_answered = False
        # Each new watch follows a new list, which undoes all earlier events.
        self.watches = 0
        self.is_watching = asyncio.Event()
        # The proxy refuses each write in these words. A scheduler that repeats them has found a node for the Pod.
        self.refusal = f"a trial may not write ({secrets.token_hex(4)})"
        self._has_listed = False
        self._events: asyncio.Queue[Object] = asyncio.Queue()
        self._question: _Question | None = None

    def note_list(self) -> None:
        self._has_listed = True

    @property
    def may_watch(self) -> bool:
        """Return whether the trial has just listed the Pods, which also shows that its account may read them."""
        return self._has_listed and not self.is_watching.is_set()

    @contextmanager
    def watch(self) -> Iterator[asyncio.Queue[Object]]:
        """Give the events for the trial's watch of Pods, for as long as that watch is open."""
        self._has_listed, self._events = False, asyncio.Queue()
        self.watches += 1
        self.is_watching.set()
        try:
            yield self._events
        finally:
            self.is_watching.clear()
            if self._question:
                self._answer(self._question.name, _DISCONNECTED)

    def note_binding(self, name: str, node: str) -> bool:
        """Take the trial's binding of a Pod, and return whether the trial may believe that the Pod is bound.

        The scheduler counts the room of such a Pod at once. An event could reach it only after the next Pod.
        """
        question = self._question
        return question is not None and question.keeps_its_room and self._answer(name, Answer(Result.PLACED, node=node))

    def note_status(self, name: str, patch: Object) -> None:
        if answer := answer_in(patch):
            is_placed = answer.result is Result.ERROR and self.refusal in answer.words
            self._answer(name, Answer(Result.PLACED) if is_placed else answer)

    def hide(self, pod: Object) -> None:
        self._send("DELETED", pod)

    def show(self, pod: Object, node: str) -> None:
        self._send("ADDED", _bound(pod, node))

    async def ask(self, copy: Object, patience: float, *, keeps_its_room: bool) -> Answer:
        """Show the trial a pending Pod, and return the trial's answer."""
        answer = Answer(Result.NO_ANSWER, f"the scheduler gave no answer in {patience:.0f} seconds")
        self._question = _Question(copy["metadata"]["name"], keeps_its_room, asyncio.Future())
        self._send("ADDED", copy)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                answer = await self._question.answer
        self._question = None
        self.has_answered |= answer.result is not Result.NO_ANSWER
        if answer.node:
            self._send("MODIFIED", _bound(copy, answer.node))
        else:
            self.hide(copy)
        return answer

    def _answer(self, name: str, answer: Answer) -> bool:
        """Pass on an answer, and return whether it was awaited. A scheduler may try an abandoned Pod once more."""
        question = self._question
        if question is None or question.name != name or question.answer.done():
            return False
        question.answer.set_result(answer)
        return True

    def _send(self, event_type: str, pod: Object) -> None:
        metadata = pod["metadata"] | {"resourceVersion": self.version.value}
        body = pod | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        self._events.put_nowait({"type": event_type, "object": body})


def _bound(pod: Object, node: str) -> Object:
    return pod | {"spec": pod["spec"] | {"nodeName": node}, "status": {"phase": "Running"}}
