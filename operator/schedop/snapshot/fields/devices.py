"""The shapes of dynamic resource allocation. A driver's opaque config may hold credentials, and is not kept."""

from schedop.gojson.decoding import Int64
from schedop.snapshot.fields.common import (
    AMOUNTS,
    NAMED,
    NAMESPACED,
    NODE_SELECTOR,
    QUANTITY,
    TAINTS,
    TEXTS,
    TIME,
    TOLERATIONS,
)

_SELECTORS = [{"cel": {"expression": str}}]
_COUNTERS = {"*": {"value": QUANTITY}}
_NODES = {"nodeName": str, "nodeSelector": NODE_SELECTOR, "allNodes": bool}
_POLICY = {
    "default": QUANTITY,
    "validValues": [QUANTITY],
    "validRange": {"min": QUANTITY, "max": QUANTITY, "step": QUANTITY},
}
_DEVICE = {
    **_NODES,
    "name!": str,
    "attributes": {"*": {"int": Int64, "bool": bool, "string": str, "version": str}},
    "capacity": {"*": {"value": QUANTITY, "requestPolicy": _POLICY}},
    "consumesCounters": [{"counterSet": str, "counters": _COUNTERS}],
    "taints": TAINTS,
    "allowMultipleAllocations": bool,
}
_REQUEST = {
    "deviceClassName": str,
    "selectors": _SELECTORS,
    "allocationMode": str,
    "count": Int64,
    "adminAccess": bool,
    "tolerations": TOLERATIONS,
    "capacity": {"requests": AMOUNTS},
}
_RESULT = {
    "request": str,
    "driver": str,
    "pool": str,
    "device": str,
    "adminAccess": bool,
    "shareID": str,
    "consumedCapacity": AMOUNTS,
}
DEVICE_CLASS = {"metadata!": NAMED, "spec": {"selectors": _SELECTORS, "extendedResourceName": str}}
SLICE = {
    "metadata!": NAMED,
    "spec!": {
        **_NODES,
        "driver": str,
        "pool": {"name": str, "generation": Int64, "resourceSliceCount": Int64},
        "perDeviceNodeSelection": bool,
        "sharedCounters": [{"name": str, "counters": _COUNTERS}],
        "devices": [_DEVICE],
    },
}
CLAIM = {
    "metadata!": NAMESPACED | {"uid": str, "deletionTimestamp": TIME},
    "spec": {
        "devices": {
            "requests": [{"name": str, "exactly": _REQUEST, "firstAvailable": [_REQUEST | {"name": str}]}],
            "constraints": [{"requests": TEXTS, "matchAttribute": str, "distinctAttribute": str}],
        }
    },
    "status": {
        "allocation": {"devices": {"results": [_RESULT]}, "nodeSelector": NODE_SELECTOR},
        "reservedFor": [{"resource": str, "name": str, "uid": str}],
    },
}
