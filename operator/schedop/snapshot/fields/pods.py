"""The shapes of Pods and nodes."""

from schedop.gojson.decoding import Int32, Int64
from schedop.snapshot.fields import common
from schedop.snapshot.fields.common import AMOUNTS, LABELS, SELECTOR, TEXTS
from schedop.snapshot.fields.storage import DISKS

REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
MIRROR, CONFIG_SOURCE = "kubernetes.io/config.mirror", "kubernetes.io/config.source"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
DO_NOT_DISRUPT, DO_NOT_EVICT = "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"
NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

_POD_TERM = {
    "labelSelector": SELECTOR,
    "namespaces": TEXTS,
    "namespaceSelector": SELECTOR,
    "topologyKey!": str,
    "matchLabelKeys": TEXTS,
    "mismatchLabelKeys": TEXTS,
}
_POD_AFFINITY = {REQUIRED: [_POD_TERM], PREFERRED: [{"weight": Int32, "podAffinityTerm!": _POD_TERM}]}
_NODE_AFFINITY = {REQUIRED: common.NODE_SELECTOR, PREFERRED: [{"weight": Int32, "preference!": common.NODE_TERM}]}
_RESOURCES = {"requests": AMOUNTS, "limits": AMOUNTS, "claims": [{"name": str}]}
_CONTAINER = {
    "name": str,
    "image": str,
    "resources": _RESOURCES,
    "restartPolicy": str,
    "restartPolicyRules": [{"action": str}],
    "ports": [{"name": str, "containerPort": Int32, "hostPort": Int32, "hostIP": str, "protocol": str}],
}
_SPREAD_CONSTRAINT = {
    "maxSkew!": Int32,
    "topologyKey!": str,
    "whenUnsatisfiable!": str,
    "labelSelector": SELECTOR,
    "minDomains": Int32,
    "nodeAffinityPolicy": str,
    "nodeTaintsPolicy": str,
    "matchLabelKeys": TEXTS,
}
_VOLUME = {
    "name": str,
    "persistentVolumeClaim": {"claimName!": str},
    "ephemeral": {},
    "emptyDir": {"medium": str},
    "hostPath": {},
    "iscsi": {"iqn": str, "readOnly": bool},
    "rbd": {"monitors": TEXTS, "pool": str, "image": str, "readOnly": bool},
    **DISKS,
}
_CONTAINER_STATUS = {
    "name": str,
    "state": {"waiting": {"reason": str}},
    "resources": {"requests": AMOUNTS},
    "allocatedResources": AMOUNTS,
}
_ANNOTATIONS = (MIRROR, CONFIG_SOURCE, SAFE_TO_EVICT, SAFE_VOLUMES, DO_NOT_DISRUPT, DO_NOT_EVICT)
POD = {
    "metadata!": {
        **common.NAMESPACED,
        **common.OWNERS,
        "generateName": str,
        "creationTimestamp": str,
        "deletionTimestamp": str,
        "annotations": dict.fromkeys(_ANNOTATIONS, str),
        # Only this shows that the Pod's creator chose its node.
        "managedFields": [{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}],
    },
    "spec!": {
        "containers!": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "resources": _RESOURCES,
        "overhead": AMOUNTS,
        "nodeName": str,
        "schedulerName": str,
        "priority": Int32,
        "priorityClassName": str,
        "preemptionPolicy": str,
        "hostNetwork": bool,
        "hostUsers": bool,
        "nodeSelector": LABELS,
        "tolerations": common.TOLERATIONS,
        "affinity": {"nodeAffinity": _NODE_AFFINITY, "podAffinity": _POD_AFFINITY, "podAntiAffinity": _POD_AFFINITY},
        "topologySpreadConstraints": [_SPREAD_CONSTRAINT],
        "volumes": [_VOLUME],
        "schedulingGates": [{"name": str}],
        "resourceClaims": [{"name": str, "resourceClaimName": str, "resourceClaimTemplateName": str}],
        "workloadRef": {"name": str},
        "schedulingGroup": {"podGroupName": str},
    },
    "status": {
        "phase": str,
        "nominatedNodeName": str,
        "conditions": common.CONDITIONS,
        "containerStatuses": [_CONTAINER_STATUS],
        "initContainerStatuses": [_CONTAINER_STATUS],
        "resourceClaimStatuses": [{"name": str, "resourceClaimName": str}],
        "extendedResourceClaimStatus": {"resourceClaimName": str},
    },
}
NODE = {
    "metadata!": common.NAMED | {"annotations": {NO_SCALE_DOWN: str, DO_NOT_DISRUPT: str}},
    "spec": {"unschedulable": bool, "taints": common.TAINTS},
    "status!": {
        "allocatable": AMOUNTS,
        "capacity": AMOUNTS,
        "images": [{"names": TEXTS, "sizeBytes": Int64}],
        "declaredFeatures": TEXTS,
        "nodeInfo": {"kubeletVersion": str},
    },
}
