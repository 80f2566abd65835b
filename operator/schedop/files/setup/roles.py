"""The rights that the input gives a scheduler's ServiceAccount."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.reader import SetUp
from schedop.files.sources import Source
from schedop.gojson.values import Object, dig, list_at
from schedop.schedulers.base import Permission


def policy_rule(groups: str, resources: str, verbs: str, *only: str) -> Object:
    return {
        "apiGroups": groups.split(" "),
        "resources": resources.split(),
        "verbs": verbs.split(),
        "resourceNames": [*only],
    }


_READ = "get list watch"
# What every cluster's own roles allow, on the newest release.
BUILT_IN = {
    "system:kube-scheduler": [
        policy_rule(
            "", "pods nodes namespaces services replicationcontrollers persistentvolumes persistentvolumeclaims", _READ
        ),
        policy_rule("", "bindings pods/binding", "create"),
        policy_rule("", "pods", "delete"),
        policy_rule("", "pods/status pods/finalizers", "patch update"),
        policy_rule(" events.k8s.io", "events", "create patch update"),
        policy_rule("apps extensions", "replicasets statefulsets", _READ),
        policy_rule("policy", "poddisruptionbudgets", _READ),
        policy_rule("storage.k8s.io", "csinodes csidrivers csistoragecapacities volumeattachments", _READ),
        policy_rule("resource.k8s.io", "*", _READ),
        policy_rule("resource.k8s.io", "resourceclaims resourceclaims/status", "create delete patch update"),
        policy_rule("authentication.k8s.io authorization.k8s.io", "tokenreviews subjectaccessreviews", "create"),
        policy_rule("coordination.k8s.io", "leases", "create"),
        policy_rule("coordination.k8s.io", "leases", f"{_READ} update", "kube-scheduler"),
    ],
    "system:volume-scheduler": [
        policy_rule("", "persistentvolumes persistentvolumeclaims", f"{_READ} patch update"),
        policy_rule("storage.k8s.io", "storageclasses", _READ),
    ],
    "extension-apiserver-authentication-reader": [
        policy_rule("", "configmaps", _READ, "extension-apiserver-authentication")
    ],
    "system:auth-delegator": [
        policy_rule("authentication.k8s.io authorization.k8s.io", "tokenreviews subjectaccessreviews", "create")
    ],
}
_VIEW = [
    policy_rule("", "pods namespaces services replicationcontrollers persistentvolumeclaims", _READ),
    policy_rule("apps", "replicasets statefulsets", _READ),
    policy_rule("policy", "poddisruptionbudgets", _READ),
    policy_rule("resource.k8s.io", "resourceclaims", _READ),
]
_EDIT = [*_VIEW, policy_rule("coordination.k8s.io", "leases", "*")]
# Of the roles for people, only the rights that a scheduler needs. A cluster's add-ons extend them for their own kinds.
FOR_PEOPLE = {"view": _VIEW, "edit": _EDIT, "admin": _EDIT, "cluster-admin": [policy_rule("*", "*", "*")]}


class Grant(NamedTuple):
    binding: Source
    role: str
    # None if the role is not in the input, or gathers its rules in the cluster.
    rules: list[Any] | None
    source: Source | None = None

    def allows(self, right: Permission) -> bool:
        is_in_reach = self.binding.kind != "RoleBinding" or (
            bool(right.namespace) and self.binding.namespace in ("", right.namespace)
        )
        return is_in_reach and allows(self.rules or [], right)


def grants(set_up: SetUp, running: SchedulerContainer) -> Iterator[Grant]:
    for binding in set_up.bindings(running):
        kind, name = (str(dig(binding.value, "roleRef", key)) for key in ("kind", "name"))
        roles = set_up.objects(kind, name, binding, binding.namespace if kind == "Role" else "")
        if roles and "aggregationRule" not in roles[0].value:
            yield Grant(binding, name, list_at(roles[0].value, "rules"), roles[0])
        else:
            yield Grant(binding, name, (BUILT_IN | (FOR_PEOPLE if kind == "ClusterRole" else {})).get(name))


def allows(rules: list[Any], right: Permission) -> bool:
    resource = f"{right.resource}/{right.subresource}".removesuffix("/")
    wanted = {"verbs": right.verb, "apiGroups": right.group, "resources": resource}
    return any(
        all(word in list_at(rule, key) or "*" in list_at(rule, key) for key, word in wanted.items())
        and (not dig(rule, "resourceNames") or right.name in list_at(rule, "resourceNames"))
        for rule in rules
    )
