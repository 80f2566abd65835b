"""The fields of dynamic resource allocation. A driver's opaque config may hold credentials, and is not kept."""

from typing import Required

from typing_extensions import TypedDict

from schedop.gojson.decoding import Int64
from schedop.snapshot.fields.common import (
    Metadata,
    NamespacedMetadata,
    NodeSelector,
    Quantities,
    Quantity,
    Taint,
    Time,
    Toleration,
)


class Expression(TypedDict, total=False):
    expression: str


class DeviceSelector(TypedDict, total=False):
    cel: Expression


class DeviceClassSpec(TypedDict, total=False):
    selectors: list[DeviceSelector]
    extendedResourceName: str


class DeviceClassObject(TypedDict, total=False):
    metadata: Required[Metadata]
    spec: DeviceClassSpec


class Counter(TypedDict, total=False):
    value: Quantity


class CounterSet(TypedDict, total=False):
    name: str
    counterSet: str
    counters: dict[str, Counter]


class ValidRange(TypedDict, total=False):
    min: Quantity
    max: Quantity
    step: Quantity


class RequestPolicy(TypedDict, total=False):
    default: Quantity
    validValues: list[Quantity]
    validRange: ValidRange


class DeviceCapacity(Counter, total=False):
    requestPolicy: RequestPolicy


class Attribute(TypedDict, total=False):
    int: Int64
    bool: bool
    string: str
    version: str


class OnNodes(TypedDict, total=False):
    nodeName: str
    nodeSelector: NodeSelector
    allNodes: bool


class Device(OnNodes, total=False):
    name: Required[str]
    attributes: dict[str, Attribute]
    capacity: dict[str, DeviceCapacity]
    consumesCounters: list[CounterSet]
    taints: list[Taint]
    allowMultipleAllocations: bool


class DevicePool(TypedDict, total=False):
    name: str
    generation: Int64
    resourceSliceCount: Int64


class SliceSpec(OnNodes, total=False):
    driver: str
    pool: DevicePool
    perDeviceNodeSelection: bool
    sharedCounters: list[CounterSet]
    devices: list[Device]


class SliceObject(TypedDict):
    metadata: Metadata
    spec: SliceSpec


class DeviceName(TypedDict, total=False):
    driver: str
    pool: str
    device: str


class TaintRuleSpec(TypedDict, total=False):
    deviceSelector: DeviceName
    taint: Taint


class TaintRuleObject(TypedDict, total=False):
    metadata: Required[Metadata]
    spec: TaintRuleSpec


class CapacityRequests(TypedDict, total=False):
    requests: Quantities


class ExactRequest(TypedDict, total=False):
    name: str
    deviceClassName: str
    selectors: list[DeviceSelector]
    allocationMode: str
    count: Int64
    adminAccess: bool
    tolerations: list[Toleration]
    capacity: CapacityRequests


class DeviceRequest(TypedDict, total=False):
    name: str
    exactly: ExactRequest
    firstAvailable: list[ExactRequest]


class DeviceConstraint(TypedDict, total=False):
    requests: list[str]
    matchAttribute: str
    distinctAttribute: str


class RequestedDevices(TypedDict, total=False):
    requests: list[DeviceRequest]
    constraints: list[DeviceConstraint]


class DeviceClaimSpec(TypedDict, total=False):
    devices: RequestedDevices


class AllocatedDevice(DeviceName, total=False):
    request: str
    adminAccess: bool
    shareID: str
    consumedCapacity: Quantities


class AllocatedDevices(TypedDict, total=False):
    results: list[AllocatedDevice]


class Allocation(TypedDict, total=False):
    devices: AllocatedDevices
    nodeSelector: NodeSelector


class Consumer(TypedDict, total=False):
    resource: str
    name: str
    uid: str


class DeviceClaimStatus(TypedDict, total=False):
    allocation: Allocation
    reservedFor: list[Consumer]


class DeviceClaimMetadata(NamespacedMetadata, total=False):
    uid: str
    deletionTimestamp: Time


class DeviceClaimObject(TypedDict, total=False):
    metadata: Required[DeviceClaimMetadata]
    spec: DeviceClaimSpec
    status: DeviceClaimStatus
