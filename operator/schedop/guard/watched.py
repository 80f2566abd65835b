"""The two small sets of Pods that the guard watches: schedop's schedulers, and the Pods that have preempted others."""

from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object, dig
from schedop.guard.conflicts import SECONDS_FOR_A_PREEMPTOR, Schedulers
from schedop.guard.pods import GuardedPod
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.meta import Meta, version_of
from schedop.kubeclient.store import Store
from schedop.pods.outline import PodOutline
from schedop.schedulers.base import served_names
from schedop.state import kinds, parsing
from schedop.state.views import Pod

_NOMINATED = kinds.ANY_POD.where("spec.nodeName=,status.nominatedNodeName!=")._replace(outline=PodOutline)
_MOST_PREEMPTORS = 2000


class SchedulerPods(Store[Pod]):
    def __init__(self) -> None:
        super().__init__(kinds.POD._replace(selector=names.PROFILE_LABEL), parsing.pod)
        self._schedulers: Schedulers | None = None
        self.listeners.append(self._forget_the_names)

    @property
    def schedulers(self) -> Schedulers:
        if self._schedulers is None:
            running = (pod for pod in self.all() if not pod.has_ended)
            self._schedulers = Schedulers(
                {name: pod.group for pod in running for name in served_names(pod.unique_names)}
            )
        return self._schedulers

    def _forget_the_names(self, old: Pod | None, new: Pod | None) -> None:
        self._schedulers = None


class _Nomination(NamedTuple):
    meta: Meta
    # The node.
    group: str
    pod: GuardedPod
    since: float


def _nomination(raw: Object, before: _Nomination | None) -> _Nomination:
    uid, node = raw["metadata"]["uid"], dig(raw, "status", "nominatedNodeName") or ""
    since = before.since if before and before.group == node else loop_time()
    return _Nomination(Meta(uid, uid, version_of(raw)), node, GuardedPod.of(raw), since)


class Preemptors(Store[_Nomination]):
    def __init__(self) -> None:
        super().__init__(_NOMINATED, _nomination)

    def put(self, raw: Object, *, is_live: bool = False) -> None:
        if self.holds(raw) or len(self._views) < _MOST_PREEMPTORS:
            super().put(raw, is_live=is_live)

    def waiting_for(self, node: str) -> list[GuardedPod]:
        """Return the Pods for which room is kept on a node.

        From Kubernetes 1.35, a Pod that only waits for a volume is nominated too, but it is not Unschedulable.
        """
        oldest = loop_time() - SECONDS_FOR_A_PREEMPTOR
        recent = (nomination.pod for nomination in self.of(node) if nomination.since > oldest)
        return [pod for pod in recent if not pod.is_terminating and (pod.is_unschedulable or pod.was_refused)]
