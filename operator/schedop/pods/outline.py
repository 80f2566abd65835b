"""The fields that are read of an oversized Pod: enough to name the Pod and to tell why it is pending."""

from typing import TypedDict


class _Unread(TypedDict):
    """A map of which only the presence matters."""


_GangLabels = TypedDict(
    "_GangLabels", {"scheduling.x-k8s.io/pod-group": str, "pod-group.scheduling.sigs.k8s.io": str}, total=False
)
GANG_LABELS = frozenset(_GangLabels.__annotations__)


class _Metadata(TypedDict, total=False):
    name: str
    namespace: str
    uid: str
    resourceVersion: str
    creationTimestamp: str
    deletionTimestamp: str
    labels: _GangLabels


class _Volume(TypedDict, total=False):
    persistentVolumeClaim: _Unread
    ephemeral: _Unread


class _Spec(TypedDict, total=False):
    schedulerName: str
    priority: int
    schedulingGates: list[_Unread]
    volumes: list[_Volume]
    resourceClaims: list[_Unread]
    workloadRef: dict[str, str]
    schedulingGroup: dict[str, str]


class _Condition(TypedDict, total=False):
    type: str
    reason: str
    message: str
    lastTransitionTime: str | None


class _Status(TypedDict, total=False):
    nominatedNodeName: str
    conditions: list[_Condition]


class PodOutline(TypedDict, total=False):
    metadata: _Metadata
    spec: _Spec
    status: _Status
