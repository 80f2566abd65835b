"""The fields of a node."""

from typing import Annotated, Required

from typing_extensions import TypedDict

from schedop.gojson.decoding import Int64
from schedop.snapshot.fields.common import Condition, Metadata, Quantities, Taint, only
from schedop.snapshot.fields.pods import DO_NOT_DISRUPT

# The annotations by which a node is kept from the Cluster Autoscaler and from Karpenter.
NO_SCALE_DOWN = (
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    DO_NOT_DISRUPT,
    "karpenter.sh/do-not-consolidate",
)


class NodeMetadata(Metadata, total=False):
    annotations: Annotated[dict[str, str], only(*NO_SCALE_DOWN)]


class NodeSpec(TypedDict, total=False):
    unschedulable: bool
    taints: list[Taint]


class Image(TypedDict, total=False):
    names: list[str]
    sizeBytes: Int64


class NodeInfo(TypedDict, total=False):
    kubeletVersion: str


class NodeStatus(TypedDict, total=False):
    allocatable: Quantities
    capacity: Quantities
    images: list[Image]
    declaredFeatures: list[str]
    nodeInfo: NodeInfo
    # Only the conditions that show a fault are kept.
    conditions: list[Condition]


class NodeObject(TypedDict, total=False):
    metadata: Required[NodeMetadata]
    spec: NodeSpec
    status: Required[NodeStatus]
