"""The fields of a Pod and of a Pod template."""

from typing import Annotated, Any, Final, Required

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from schedop.api.names import ROUTED_ANNOTATION
from schedop.gojson.decoding import Int32, Int64
from schedop.snapshot.fields.common import (
    Condition,
    Labels,
    LabelSelector,
    Message,
    Named,
    NamespacedMetadata,
    NodeSelector,
    NodeSelectorTerm,
    Owner,
    Present,
    Quantities,
    Time,
    Toleration,
    only,
)
from schedop.snapshot.fields.storage import ClaimTemplate, Disks

REQUIRED: Final = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED: Final = "preferredDuringSchedulingIgnoredDuringExecution"
MIRROR, CONFIG_SOURCE = "kubernetes.io/config.mirror", "kubernetes.io/config.source"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
DO_NOT_DISRUPT, DO_NOT_EVICT = "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"
Annotations = Annotated[
    dict[str, str],
    only(MIRROR, CONFIG_SOURCE, SAFE_TO_EVICT, SAFE_VOLUMES, DO_NOT_DISRUPT, DO_NOT_EVICT, ROUTED_ANNOTATION),
]


class PodAffinityTerm(TypedDict, total=False):
    labelSelector: LabelSelector
    namespaces: list[str]
    namespaceSelector: LabelSelector
    topologyKey: Required[str]
    matchLabelKeys: list[str]
    mismatchLabelKeys: list[str]


class WeightedPodTerm(TypedDict, total=False):
    weight: Int32
    podAffinityTerm: Required[PodAffinityTerm]


class PodAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: list[PodAffinityTerm]
    preferredDuringSchedulingIgnoredDuringExecution: list[WeightedPodTerm]


class WeightedNodeTerm(TypedDict, total=False):
    weight: Int32
    preference: Required[NodeSelectorTerm]


class NodeAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: NodeSelector
    preferredDuringSchedulingIgnoredDuringExecution: list[WeightedNodeTerm]


class Affinity(TypedDict, total=False):
    nodeAffinity: NodeAffinity
    podAffinity: PodAffinity
    podAntiAffinity: PodAffinity


class SpreadConstraint(TypedDict, total=False):
    maxSkew: Required[Int32]
    topologyKey: Required[str]
    whenUnsatisfiable: Required[str]
    labelSelector: LabelSelector
    minDomains: Int32
    nodeAffinityPolicy: str
    nodeTaintsPolicy: str
    matchLabelKeys: list[str]


class Resources(TypedDict, total=False):
    requests: Quantities
    limits: Quantities
    claims: list[Named]


class Port(TypedDict, total=False):
    name: str
    containerPort: Int32
    hostPort: Int32
    hostIP: str
    protocol: str


class RestartRule(TypedDict, total=False):
    action: str


class Container(TypedDict, total=False):
    name: str
    image: str
    resources: Resources
    restartPolicy: str
    restartPolicyRules: list[RestartRule]
    ports: list[Port]


class ClaimSource(TypedDict):
    claimName: str


class EphemeralSource(TypedDict, total=False):
    volumeClaimTemplate: ClaimTemplate


class EmptyDir(TypedDict, total=False):
    medium: str


class Iscsi(TypedDict, total=False):
    iqn: str
    readOnly: bool


class Rbd(TypedDict, total=False):
    monitors: list[str]
    pool: str
    image: str
    readOnly: bool


class Volume(Disks, total=False):
    name: str
    persistentVolumeClaim: ClaimSource
    ephemeral: EphemeralSource
    emptyDir: EmptyDir
    hostPath: Present
    iscsi: Iscsi
    rbd: Rbd


class DeviceClaimSource(TypedDict, total=False):
    name: str
    resourceClaimName: str
    resourceClaimTemplateName: str


class SchedulingGroup(TypedDict, total=False):
    podGroupName: str


class PodSpec(TypedDict, total=False):
    containers: Required[list[Container]]
    initContainers: list[Container]
    resources: Resources
    overhead: Quantities
    nodeName: str
    schedulerName: str
    priority: Int32
    priorityClassName: str
    preemptionPolicy: str
    runtimeClassName: str
    activeDeadlineSeconds: Int64
    hostNetwork: bool
    hostUsers: bool
    nodeSelector: Labels
    tolerations: list[Toleration]
    affinity: Affinity
    topologySpreadConstraints: list[SpreadConstraint]
    volumes: list[Volume]
    schedulingGates: list[Named]
    resourceClaims: list[DeviceClaimSource]
    workloadRef: Named
    schedulingGroup: SchedulingGroup


class Waiting(TypedDict, total=False):
    reason: str
    message: Message


class ContainerState(TypedDict, total=False):
    waiting: Waiting
    running: Present


class ContainerStatus(TypedDict, total=False):
    name: str
    state: ContainerState
    resources: Resources
    allocatedResources: Quantities


class PodStatus(TypedDict, total=False):
    phase: str
    startTime: Time
    nominatedNodeName: str
    # Only the conditions and the containers that are not as in every healthy Pod.
    conditions: list[Condition]
    containerStatuses: list[ContainerStatus]
    initContainerStatuses: list[ContainerStatus]
    resources: Resources
    allocatedResources: Quantities
    resourceClaimStatuses: list[DeviceClaimSource]
    extendedResourceClaimStatus: DeviceClaimSource


class ManagedFields(TypedDict, total=False):
    fieldsV1: Annotated[dict[str, Annotated[dict[str, Present], only("f:nodeName")]], only("f:spec")]


class PodMetadata(NamespacedMetadata, total=False):
    ownerReferences: list[Owner]
    generateName: str
    creationTimestamp: str
    deletionTimestamp: str
    annotations: Annotations
    # Only this shows that the Pod's creator chose its node.
    managedFields: list[ManagedFields]


class PodObject(TypedDict, total=False):
    metadata: Required[PodMetadata]
    spec: Required[PodSpec]
    status: PodStatus


class ContainerMetrics(TypedDict, total=False):
    usage: Quantities


class PodMetricsObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    containers: list[ContainerMetrics]


class TemplateMetadata(TypedDict, total=False):
    labels: Labels
    annotations: Annotations


def _with_containers(spec: Any) -> Any:
    """Accept a template without containers, since earlier releases saved only a template's node name."""
    return {"containers": []} | spec if isinstance(spec, dict) else spec


class PodTemplate(TypedDict, total=False):
    metadata: TemplateMetadata
    spec: Annotated[PodSpec, BeforeValidator(_with_containers)]
