"""The kinds that make up a profile in a cluster."""

from schedop.api import names
from schedop.kubeclient.kind import Kind
from schedop.pods.outline import PodOutline

_NAMESPACE, _LABEL = names.SCHEDULER_NAMESPACE, names.PROFILE_LABEL

PROFILE = Kind(names.KIND, names.GROUP, names.VERSION, names.PLURAL)
REVISION = Kind("ControllerRevision", "apps", "v1", "controllerrevisions", _NAMESPACE, _LABEL)
CONFIG_MAP = Kind("ConfigMap", "", "v1", "configmaps", _NAMESPACE, _LABEL)
DEPLOYMENT = Kind("Deployment", "apps", "v1", "deployments", _NAMESPACE, _LABEL)
SERVICE = Kind("Service", "", "v1", "services", _NAMESPACE, _LABEL)
BUDGET = Kind("PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets", _NAMESPACE, _LABEL)
REPLICA_SET = Kind("ReplicaSet", "apps", "v1", "replicasets", _NAMESPACE, _LABEL)
# A trial's Pod lacks the profile label.
POD = Kind("Pod", "", "v1", "pods", _NAMESPACE, names.REVISION_LABEL)
TEST_POD = Kind("Pod", "", "v1", "pods", names.TEST_POD_NAMESPACE)
ANY_POD = Kind("Pod", "", "v1", "pods")
UNFINISHED_POD = ANY_POD.where(
    f"status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!={names.TEST_POD_NAMESPACE}"
)
PENDING_POD = ANY_POD.where(f"spec.nodeName=,status.phase=Pending,metadata.namespace!={names.TEST_POD_NAMESPACE}")
# The same, for the operator, whose memory must not depend on what tenants create.
BOUNDED_PENDING_POD = PENDING_POD._replace(outline=PodOutline)
BOUNDED_PLACED_POD = UNFINISHED_POD.where("spec.nodeName!=")._replace(outline=PodOutline)
NOT_OF_THE_DEFAULT_SCHEDULER = ",".join(f"spec.schedulerName!={name}" for name in names.DEFAULT_SCHEDULERS)
WORKLOADS = (
    Kind("Deployment", "apps", "v1", "deployments"),
    Kind("StatefulSet", "apps", "v1", "statefulsets"),
    Kind("DaemonSet", "apps", "v1", "daemonsets"),
    Kind("CronJob", "batch", "v1", "cronjobs"),
    Kind("Job", "batch", "v1", "jobs"),
    Kind("ReplicaSet", "apps", "v1", "replicasets"),
    Kind("ReplicationController", "", "v1", "replicationcontrollers"),
)
NODE = Kind("Node", "", "v1", "nodes")
DEVICE_CLASS = Kind("DeviceClass", "resource.k8s.io", "v1", "deviceclasses")
NAMESPACE = Kind("Namespace", "", "v1", "namespaces")
# The schedulers create their Leases themselves, without our label.
LEASE = Kind("Lease", "coordination.k8s.io", "v1", "leases", _NAMESPACE)
OPERATOR_LEASE = LEASE._replace(namespace=names.OPERATOR_NAMESPACE)


def served_by(scheduler_name: str) -> str:
    """Return a field selector for the Pods that name this scheduler."""
    return "spec.schedulerName=" + "".join(
        f"\\{character}" if character in "\\,=" else character for character in scheduler_name
    )
