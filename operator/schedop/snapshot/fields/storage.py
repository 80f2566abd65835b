"""The shapes of volumes, claims and what limits them."""

from schedop.gojson.decoding import Int32
from schedop.snapshot.fields.common import (
    AMOUNTS,
    NAMED,
    NAMESPACED,
    NODE_SELECTOR,
    QUANTITY,
    SELECTOR,
    TEXTS,
    TIME,
)

BIND_COMPLETED, SELECTED_NODE = "pv.kubernetes.io/bind-completed", "volume.kubernetes.io/selected-node"
OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
DISKS = {
    "awsElasticBlockStore": {"volumeID": str, "readOnly": bool},
    "gcePersistentDisk": {"pdName": str, "readOnly": bool},
    "azureDisk": {"diskName": str, "diskURI": str},
}
_MATCHED = {"accessModes": TEXTS, "storageClassName": str, "volumeMode": str, "volumeAttributesClassName": str}
CLAIM = {
    "metadata!": {
        **NAMESPACED,
        "uid": str,
        "deletionTimestamp": TIME,
        "annotations": {BIND_COMPLETED: str, SELECTED_NODE: str, OLD_CLASS: str},
    },
    "spec": _MATCHED | {"volumeName": str, "selector": SELECTOR, "resources": {"requests": AMOUNTS}},
    "status": {"phase": str},
}
VOLUME = {
    "metadata!": NAMED | {"deletionTimestamp": TIME, "annotations": {OLD_CLASS: str}},
    "spec": {
        **_MATCHED,
        **DISKS,
        "capacity": AMOUNTS,
        "claimRef": {"namespace": str, "name": str, "uid": str},
        "nodeAffinity": {"required": NODE_SELECTOR},
        "csi": {"driver": str, "volumeHandle": str},
    },
    "status": {"phase": str},
}
STORAGE_CLASS = {
    "metadata!": NAMED,
    "provisioner": str,
    "volumeBindingMode": str,
    "allowedTopologies": [{"matchLabelExpressions": [{"key!": str, "values!": TEXTS}]}],
}
CSI_NODE = {
    "metadata!": NAMED | {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": str}},
    "spec": {"drivers": [{"name!": str, "topologyKeys": TEXTS, "allocatable": {"count": Int32}}]},
}
CSI_DRIVER = {"metadata!": NAMED, "spec": {"storageCapacity": bool, "preventPodSchedulingIfMissing": bool}}
CAPACITY = {
    "metadata!": NAMESPACED,
    "storageClassName": str,
    "nodeTopology": SELECTOR,
    "capacity": QUANTITY,
    "maximumVolumeSize": QUANTITY,
}
ATTACHMENT = {"metadata!": NAMED, "spec": {"attacher": str, "nodeName": str, "source": {"persistentVolumeName": str}}}
