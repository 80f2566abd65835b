"""The kinds that the operator watches."""

from typing import NamedTuple

from schedop.api import names


class Kind(NamedTuple):
    name: str
    group: str
    version: str
    plural: str
    namespace: str | None = names.SCHEDULER_NAMESPACE
    selector: str = names.PROFILE_LABEL

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")

    def path(self, name: str = "") -> str:
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}{scope}/{self.plural}/{name}".removesuffix("/")


PROFILE = Kind(names.KIND, names.GROUP, names.VERSION, names.PLURAL, None, "")
REVISION = Kind("ControllerRevision", "apps", "v1", "controllerrevisions")
CONFIG_MAP = Kind("ConfigMap", "", "v1", "configmaps")
DEPLOYMENT = Kind("Deployment", "apps", "v1", "deployments")
SERVICE = Kind("Service", "", "v1", "services")
BUDGET = Kind("PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets")
REPLICA_SET = Kind("ReplicaSet", "apps", "v1", "replicasets")
POD = Kind("Pod", "", "v1", "pods")
# The schedulers create their Leases themselves, without our label.
LEASE = Kind("Lease", "coordination.k8s.io", "v1", "leases", selector="")

WATCHED = (PROFILE, REVISION, CONFIG_MAP, DEPLOYMENT, SERVICE, BUDGET, REPLICA_SET, POD, LEASE)
