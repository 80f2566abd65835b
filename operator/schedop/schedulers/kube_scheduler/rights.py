"""What kube-scheduler's account must be allowed. Without some of these it turns ready and places no Pod."""

from schedop.api import names
from schedop.schedulers.base import Permission
from schedop.schedulers.kube_scheduler.profile import BuiltProfile

REMEDY = "bind it to the ClusterRoles system:kube-scheduler and system:volume-scheduler, and to the Role {name}-leases"
_LEASES = "coordination.k8s.io", "leases"


def rights_for(profile: str, profiles: list[BuiltProfile]) -> tuple[Permission, ...]:
    namespace, lease = names.SCHEDULER_NAMESPACE, names.child_name(profile)
    rights = [
        *(Permission(verb, "", resource) for resource in ("pods", "nodes") for verb in ("list", "watch")),
        Permission("create", "", "pods", "binding"),
        Permission("patch", "", "pods", "status"),
        Permission("create", *_LEASES, namespace=namespace),  # A request to create has no name yet.
        *(Permission(verb, *_LEASES, namespace=namespace, name=lease) for verb in ("get", "update")),
    ]
    if any(built.plugins.runs("VolumeBinding", "preBind") for built in profiles):
        rights += [Permission("update", "", resource) for resource in ("persistentvolumes", "persistentvolumeclaims")]
        rights.append(Permission("watch", "storage.k8s.io", "storageclasses"))
    return tuple(rights)
