"""Finds out when the scheduler has seen every change, since each kind reaches the scheduler on a watch of its own.

A marker object follows the changes of its kind. A checking Pod needs all new markers, and never gets a node.
The reason for which the scheduler refuses the checking Pod shows whether the markers have arrived.
"""

from collections.abc import Collection, Iterator
from typing import Any

from schedop.gojson.values import Object
from schedop.replay.config import ALL_NODES, SimulatedProfile
from schedop.schedulers.base import PluginStep
from schedop.snapshot import kinds
from schedop.snapshot.fields.storage import BIND_COMPLETED
from schedop.snapshot.kinds import ObjectKind

MARKER = "schedop-marker"
_FILTERS = list(
    map(PluginStep, ("NodeAffinity", "NodePorts", "VolumeBinding", "PodTopologySpread", "NodeResourcesFit"))
)
_UNMET_CONSTRAINT = {"topologyKey": f"{MARKER}-absent", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
CHECKING_MARKERS = SimulatedProfile(
    {"preFilter": _FILTERS, "filter": _FILTERS},
    {"PodTopologySpread": {"defaultingType": "List", "defaultConstraints": [_UNMET_CONSTRAINT]}},
    ALL_NODES,
)


class Markers:
    def __init__(self, turn: int, changed: Collection[ObjectKind[Any]]) -> None:
        """Prepare the markers.

        `turn` counts from 1, and `changed` are the kinds that have changed since the last turn.
        """
        self._turn, self._name = turn, f"{MARKER}-{turn}"
        self._has_claim = kinds.CLAIM in changed or kinds.VOLUME in changed
        self._has_owner = kinds.REPLICA_SET in changed

    def events(self) -> Iterator[tuple[ObjectKind[Any], str, Object]]:
        """Yield the events: the marker node gets a new label, and the marker Pod there gives up its host port."""
        how, named = "MODIFIED" if self._turn > 1 else "ADDED", {"name": self._name, "namespace": MARKER}
        metadata: Object = {"name": MARKER, "labels": {MARKER: str(self._turn)}}
        yield (
            kinds.NODE,
            how,
            {"metadata": metadata, "spec": {"unschedulable": True}, "status": {"allocatable": {"pods": "0"}}},
        )
        metadata = {"name": MARKER, "uid": MARKER, "namespace": MARKER, "resourceVersion": str(self._turn + 1)}
        yield (
            kinds.POD,
            how,
            {"metadata": metadata, "spec": {"nodeName": MARKER, "containers": _using_port(self._turn)}},
        )
        if self._has_claim:
            yield kinds.VOLUME, "ADDED", {"metadata": {"name": self._name}}
            bound = named | {"annotations": {BIND_COMPLETED: "yes"}}
            yield kinds.CLAIM, "ADDED", {"metadata": bound, "spec": {"volumeName": self._name}}
        if self._has_owner:
            yield (
                kinds.REPLICA_SET,
                "ADDED",
                {"metadata": named, "spec": {"selector": {"matchLabels": {MARKER: "yes"}}}},
            )

    def checking_pod(self, name: str, scheduler_name: str) -> Object:
        metadata: Object = {"name": name, "uid": name, "namespace": MARKER}
        spec: Object = {"schedulerName": scheduler_name, "nodeSelector": {MARKER: str(self._turn)}}
        spec["containers"] = _using_port(self._turn + 1)
        if self._has_claim:
            spec["volumes"] = [{"name": "marker", "persistentVolumeClaim": {"claimName": self._name}}]
        if self._has_owner:
            metadata["ownerReferences"] = [
                {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": self._name, "controller": True}
            ]
        return {"metadata": metadata, "spec": spec}

    def have_arrived(self, message: str) -> bool:
        """Return whether the checking Pod got past every filter that needs a marker."""
        return ("topology spread" if self._has_owner else "Too many pods") in message


def _using_port(turn: int) -> list[Object]:
    return [{"name": "marker", "ports": [{"hostPort": 1 + turn % 2}]}]
