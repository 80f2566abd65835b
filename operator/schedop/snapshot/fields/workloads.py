"""The shapes of the objects that create, scale and protect Pods."""

from schedop.gojson.decoding import Int32
from schedop.snapshot.fields.common import (
    CONDITIONS,
    NAMESPACED,
    NUMBER_OR_PERCENTAGE,
    OWNERS,
    SELECTOR,
)

_STRATEGY = {"type": str, "rollingUpdate": {"maxSurge": NUMBER_OR_PERCENTAGE, "maxUnavailable": NUMBER_OR_PERCENTAGE}}
_SPEC = {"replicas": Int32, "selector": SELECTOR, "template": {"spec": {"nodeName": str}}}
REPLICA_SET = {"metadata!": NAMESPACED | OWNERS, "spec": _SPEC, "status": {"conditions": CONDITIONS}}
STATEFUL_SET = {"metadata!": NAMESPACED, "spec": _SPEC, "status": {"replicas": Int32}}
DEPLOYMENT = {"metadata!": NAMESPACED, "spec": {"replicas": Int32, "strategy": _STRATEGY}}
DAEMON_SET = {"metadata!": NAMESPACED, "status": {"desiredNumberScheduled": Int32}}
JOB = {
    "metadata!": NAMESPACED,
    "spec": {"parallelism": Int32, "completions": Int32, "suspend": bool},
    "status": {"succeeded": Int32, "conditions": [{"type": str, "status": str}]},
}
AUTOSCALER = {
    "metadata!": NAMESPACED,
    "spec!": {"scaleTargetRef!": {"kind!": str, "name!": str}, "minReplicas": Int32, "maxReplicas!": Int32},
}
BUDGET = {
    "metadata!": NAMESPACED,
    "spec": {"selector": SELECTOR, "minAvailable": NUMBER_OR_PERCENTAGE, "maxUnavailable": NUMBER_OR_PERCENTAGE},
    "status": {"disruptionsAllowed": Int32},
}
EVENT = {
    "metadata!": NAMESPACED,
    "involvedObject": {"kind": str, "name": str},
    "reason": str,
    "message": str,
    "lastTimestamp": str,
}
