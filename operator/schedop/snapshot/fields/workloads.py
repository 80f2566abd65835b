"""The fields of the objects that create, scale and protect Pods."""

from typing import Required

from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32
from schedop.snapshot.fields.common import (
    Condition,
    Count,
    Labels,
    LabelSelector,
    Message,
    NamespacedMetadata,
    NumberOrPercentage,
    Owner,
    Present,
)
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.fields.storage import ClaimTemplate


class RollingUpdate(TypedDict, total=False):
    maxSurge: NumberOrPercentage
    maxUnavailable: NumberOrPercentage
    partition: Count


class Canary(RollingUpdate, total=False):
    trafficRouting: Present
    dynamicStableScale: bool


class UpdateStrategy(TypedDict, total=False):
    type: str
    rollingUpdate: RollingUpdate
    # These two are Argo's.
    canary: Canary
    blueGreen: Present


class Reference(TypedDict):
    kind: str
    name: str


class Ordinals(TypedDict, total=False):
    start: Count


class FailureRule(TypedDict, total=False):
    action: str
    onPodConditions: list[Condition]


class FailurePolicy(TypedDict, total=False):
    rules: list[FailureRule]


class JobSpec(TypedDict, total=False):
    template: PodTemplate
    parallelism: Count
    completions: Count
    suspend: bool
    backoffLimit: Count
    backoffLimitPerIndex: Count
    podFailurePolicy: FailurePolicy
    podReplacementPolicy: str


class JobTemplate(TypedDict, total=False):
    spec: JobSpec


class WorkloadSpec(JobSpec, total=False):
    """The spec of every kind of workload. Each kind uses some of the fields."""

    replicas: Count
    selector: LabelSelector
    paused: bool
    strategy: UpdateStrategy
    updateStrategy: UpdateStrategy
    podManagementPolicy: str
    ordinals: Ordinals
    volumeClaimTemplates: list[ClaimTemplate]
    jobTemplate: JobTemplate
    workloadRef: Reference


class WorkloadStatus(TypedDict, total=False):
    updateRevision: str
    desiredNumberScheduled: Int32
    succeeded: Int32
    failed: Int32
    conditions: list[Condition]


class WorkloadMetadata(NamespacedMetadata, total=False):
    ownerReferences: list[Owner]
    creationTimestamp: str


class WorkloadObject(TypedDict, total=False):
    metadata: Required[WorkloadMetadata]
    spec: WorkloadSpec
    status: WorkloadStatus


class SelectingSpec(TypedDict, total=False):
    selector: Labels


class SelectingObject(TypedDict, total=False):
    """A Service or a ReplicationController. Default spreading follows their selectors."""

    metadata: Required[NamespacedMetadata]
    spec: SelectingSpec


class AutoscalerSpec(TypedDict, total=False):
    scaleTargetRef: Required[Reference]
    minReplicas: Count
    maxReplicas: Required[Count]


class AutoscalerObject(TypedDict):
    metadata: NamespacedMetadata
    spec: AutoscalerSpec


class BudgetSpec(TypedDict, total=False):
    selector: LabelSelector
    minAvailable: NumberOrPercentage
    maxUnavailable: NumberOrPercentage
    unhealthyPodEvictionPolicy: str


class BudgetStatus(TypedDict, total=False):
    disruptionsAllowed: Int32


class BudgetObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    spec: BudgetSpec
    status: BudgetStatus


class InvolvedObject(TypedDict, total=False):
    kind: str
    name: str


class EventSource(TypedDict, total=False):
    component: str


class EventSeries(TypedDict, total=False):
    lastObservedTime: str


class EventObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    involvedObject: InvolvedObject
    type: str
    reason: str
    message: Message
    # The older API for Events fills in these two fields, and the newer API the other three.
    source: EventSource
    lastTimestamp: str
    reportingComponent: str
    eventTime: str
    series: EventSeries
