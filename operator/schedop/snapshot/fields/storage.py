"""The fields of volumes, claims and what limits them."""

from typing import Annotated, Required

from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32
from schedop.snapshot.fields.common import (
    LabelSelector,
    Metadata,
    Named,
    NamespacedMetadata,
    NodeSelector,
    Present,
    Quantities,
    Quantity,
    Time,
    only,
)

BIND_COMPLETED, SELECTED_NODE = "pv.kubernetes.io/bind-completed", "volume.kubernetes.io/selected-node"
OLD_CLASS, PROVISIONER = "volume.beta.kubernetes.io/storage-class", "volume.kubernetes.io/storage-provisioner"
DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


class AwsDisk(TypedDict, total=False):
    volumeID: str
    readOnly: bool


class GceDisk(TypedDict, total=False):
    pdName: str
    readOnly: bool


class AzureDisk(TypedDict, total=False):
    diskName: str
    diskURI: str


class Disks(TypedDict, total=False):
    awsElasticBlockStore: AwsDisk
    gcePersistentDisk: GceDisk
    azureDisk: AzureDisk


class Matched(TypedDict, total=False):
    """What a claim and its volume must agree on."""

    accessModes: list[str]
    storageClassName: str
    volumeMode: str
    volumeAttributesClassName: str


class Phase(TypedDict, total=False):
    phase: str


class ClaimResources(TypedDict, total=False):
    requests: Quantities


class ClaimSpec(Matched, total=False):
    volumeName: str
    selector: LabelSelector
    resources: ClaimResources


class ClaimMetadata(NamespacedMetadata, total=False):
    uid: str
    deletionTimestamp: Time
    annotations: Annotated[dict[str, str], only(BIND_COMPLETED, SELECTED_NODE, OLD_CLASS, PROVISIONER)]


class ClaimObject(TypedDict, total=False):
    metadata: Required[ClaimMetadata]
    spec: ClaimSpec
    status: Phase


class ClaimTemplate(TypedDict, total=False):
    metadata: Named
    spec: ClaimSpec


class ClaimReference(TypedDict, total=False):
    namespace: str
    name: str
    uid: str


class VolumeAffinity(TypedDict, total=False):
    required: NodeSelector


class CsiSource(TypedDict, total=False):
    driver: str
    volumeHandle: str


class VolumeSpec(Matched, Disks, total=False):
    capacity: Quantities
    claimRef: ClaimReference
    nodeAffinity: VolumeAffinity
    csi: CsiSource
    hostPath: Present


class VolumeMetadata(Metadata, total=False):
    deletionTimestamp: Time
    annotations: Annotated[dict[str, str], only(OLD_CLASS)]


class VolumeObject(TypedDict, total=False):
    metadata: Required[VolumeMetadata]
    spec: VolumeSpec
    status: Phase


class TopologyLabel(TypedDict):
    key: str
    values: list[str]


class Topology(TypedDict, total=False):
    matchLabelExpressions: list[TopologyLabel]


class StorageClassMetadata(Metadata, total=False):
    creationTimestamp: Time
    annotations: Annotated[dict[str, str], only(*DEFAULT_CLASS)]


class StorageClassObject(TypedDict, total=False):
    metadata: Required[StorageClassMetadata]
    provisioner: str
    volumeBindingMode: str
    allowedTopologies: list[Topology]


class VolumeCount(TypedDict, total=False):
    count: Int32


class NodeDriver(TypedDict, total=False):
    name: Required[str]
    topologyKeys: list[str]
    allocatable: VolumeCount


class CsiNodeSpec(TypedDict, total=False):
    drivers: list[NodeDriver]


class CsiNodeMetadata(Metadata, total=False):
    annotations: Annotated[dict[str, str], only("storage.alpha.kubernetes.io/migrated-plugins")]


class CsiNodeObject(TypedDict, total=False):
    metadata: Required[CsiNodeMetadata]
    spec: CsiNodeSpec


class CsiDriverSpec(TypedDict, total=False):
    storageCapacity: bool
    preventPodSchedulingIfMissing: bool


class CsiDriverObject(TypedDict, total=False):
    metadata: Required[Metadata]
    spec: CsiDriverSpec


class CapacityObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    storageClassName: str
    nodeTopology: LabelSelector
    capacity: Quantity
    maximumVolumeSize: Quantity


class AttachmentSource(TypedDict, total=False):
    persistentVolumeName: str


class AttachmentSpec(TypedDict, total=False):
    attacher: str
    nodeName: str
    source: AttachmentSource


class AttachmentObject(TypedDict, total=False):
    metadata: Required[Metadata]
    spec: AttachmentSpec
