"""Who may do what. The operator has no right over RBAC or Secrets, so every binding is shipped here."""

from schedop.api import names
from schedop.api.profile import KAI, KUBE_SCHEDULER, SCHEDULER_PLUGINS
from schedop.gojson.values import Object

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
_READ = "get list watch"
_MANAGE = f"{_READ} create update delete"
_Account = tuple[str, str]


def rule(group: str, resources: str, verbs: str) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def manifest(api_version: str, kind: str, name: str, namespace: str | None = None, **fields: object) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata | {"labels": {"app.kubernetes.io/part-of": "schedop"}},
        **fields,
    }


def _binding(name: str, account: _Account, role: str, namespace: str | None = None) -> Object:
    kind = "Role" if namespace else "ClusterRole"
    subject = {"kind": "ServiceAccount", "name": account[1], "namespace": account[0]}
    reference = {"apiGroup": _RBAC, "kind": kind, "name": role}
    return manifest(f"{_RBAC}/v1", f"{kind}Binding", name, namespace, roleRef=reference, subjects=[subject])


def _grant(name: str, account: _Account, rules: list[Object], namespace: str | None = None) -> list[Object]:
    role = manifest(f"{_RBAC}/v1", "Role" if namespace else "ClusterRole", name, namespace, rules=rules)
    return [role, _binding(name, account, name, namespace)]


def operator_rbac() -> list[Object]:
    account = names.OPERATOR_NAMESPACE, names.OPERATOR_NAME
    cluster = [
        rule(names.GROUP, names.PLURAL, _READ),
        rule(names.GROUP, f"{names.PLURAL}/status", "update"),
        # To watch the Pods that wait, and to copy the Pods that run for a proof.
        rule("", "pods", _READ),
        rule("", "nodes", "list"),
        # To learn which Pods a route would take.
        rule("", "namespaces", "list"),
        rule("resource.k8s.io", "deviceclasses", "list"),
        # To check the token of a trial.
        rule("authentication.k8s.io", "tokenreviews", "create"),
        # To learn whether a scheduler name is in use.
        rule("", "replicationcontrollers", "list"),
        rule("apps", "daemonsets deployments replicasets statefulsets", "list"),
        rule("batch", "cronjobs jobs", "list"),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
        # To learn whether the guard is installed.
        rule(_ADMISSION, "validatingwebhookconfigurations", "get") | {"resourceNames": [names.GUARD_NAME]},
    ]
    children = [
        rule("", "configmaps services", _MANAGE),
        rule("", "pods", "list watch create"),
        rule("", "configmaps pods", "deletecollection"),
        # The proxy reads with the rights of the trial's account.
        rule("", "serviceaccounts", "get impersonate"),
        rule("apps", "controllerrevisions deployments", _MANAGE),
        rule("apps", "replicasets", f"{_READ} delete"),
        rule("policy", "poddisruptionbudgets", _MANAGE),
        rule("coordination.k8s.io", "leases", f"{_READ} update"),
    ]
    own_lease = [
        rule("coordination.k8s.io", "leases", "create"),
        rule("coordination.k8s.io", "leases", "get watch update") | {"resourceNames": [names.OPERATOR_NAME]},
    ]
    checks = [
        rule("", "pods", "create delete deletecollection"),
        rule("", "pods/binding", "create") | {"resourceNames": [names.GUARD_CHECK]},
    ]
    return [
        manifest("v1", "ServiceAccount", account[1], account[0]),
        *_grant("schedop", account, cluster),
        *_grant("schedop", account, children, names.SCHEDULER_NAMESPACE),
        *_grant("schedop", account, own_lease, names.OPERATOR_NAMESPACE),
        *_grant("schedop", account, checks, names.TEST_POD_NAMESPACE),
        # Events about a cluster-scoped object go to `default`.
        *_grant("schedop-events", account, [rule("", "events", "create")], "default"),
    ]


def _review_server(name: str, cluster_rules: list[Object]) -> list[Object]:
    """Build an account that keeps its certificates in a Secret.

    The Secret is shipped empty, because a right to create cannot be limited to one name.
    """
    account = names.OPERATOR_NAMESPACE, name
    return [
        manifest("v1", "ServiceAccount", name, account[0]),
        manifest("v1", "Secret", name, account[0]),
        *_grant(name, account, cluster_rules),
        *_grant(name, account, [_updating("", "secrets", name)], account[0]),
    ]


def _updating(group: str, resource: str, name: str) -> Object:
    return rule(group, resource, f"{_READ} update") | {"resourceNames": [name]}


def webhook_rbac() -> list[Object]:
    name = names.WEBHOOK_NAME
    cluster = [
        rule(names.GROUP, names.PLURAL, "list watch"),
        rule("", "namespaces", "list watch"),
        rule("resource.k8s.io", "deviceclasses", "list watch"),
        _updating(_ADMISSION, "mutatingwebhookconfigurations", names.ROUTING_CONFIGURATION),
        _updating(_ADMISSION, "validatingwebhookconfigurations", names.ADMISSION_CONFIGURATION),
    ]
    schedulers = [rule("coordination.k8s.io", "leases", "list watch"), rule("apps", "controllerrevisions", "list")]
    account = names.OPERATOR_NAMESPACE, name
    return [*_review_server(name, cluster), *_grant(name, account, schedulers, names.SCHEDULER_NAMESPACE)]


def guard_rbac() -> list[Object]:
    own_configuration = _updating(_ADMISSION, "validatingwebhookconfigurations", names.GUARD_NAME)
    return _review_server(names.GUARD_NAME, [rule("", "pods", _READ), rule("", "nodes", "get"), own_configuration])


def profile_roles() -> list[Object]:
    roles = {"schedop-view": _READ, "schedop-edit": f"{_READ} update patch"}
    return [
        manifest(f"{_RBAC}/v1", "ClusterRole", name, rules=[rule(names.GROUP, names.PLURAL, verbs)])
        for name, verbs in roles.items()
    ]


def _scheduler(name: str) -> tuple[_Account, list[Object]]:
    account = names.SCHEDULER_NAMESPACE, name
    leases = [rule("coordination.k8s.io", "leases", "get create update")]
    return account, [
        manifest("v1", "ServiceAccount", name, account[0]),
        *_grant(f"{name}-leases", account, leases, account[0]),
    ]


def kube_scheduler_rbac(name: str = KUBE_SCHEDULER) -> list[Object]:
    """Build a scheduler's RBAC from the cluster's own roles, which always fit the cluster's version."""
    account, own = _scheduler(name)
    # The usual Role for this is bound in kube-system, where GKE Autopilot allows no write.
    client_authority = rule("", "configmaps", _READ) | {"resourceNames": ["extension-apiserver-authentication"]}
    return [
        *own,
        _binding(f"schedop-{name}", account, "system:kube-scheduler"),
        _binding(f"schedop-{name}-volumes", account, "system:volume-scheduler"),
        *_grant(f"schedop-{name}-authentication", account, [client_authority]),
    ]


def scheduler_plugins_rbac() -> list[Object]:
    """Build the RBAC for scheduler-plugins. One read-only role covers all plugins, so no plugin can lack a right."""
    rules = [
        rule("scheduling.x-k8s.io", "podgroups elasticquotas", _READ),
        rule("scheduling.k8s.io", "priorityclasses", _READ),
        rule("metrics.k8s.io", "nodes", "get list"),
        rule("topology.node.k8s.io", "noderesourcetopologies", _READ),
        rule("appgroup.diktyo.x-k8s.io", "appgroups", _READ),
        rule("networktopology.diktyo.x-k8s.io", "networktopologies", _READ),
        rule("security-profiles-operator.x-k8s.io", "seccompprofiles", _READ),
    ]
    account = names.SCHEDULER_NAMESPACE, SCHEDULER_PLUGINS
    return [*kube_scheduler_rbac(SCHEDULER_PLUGINS), *_grant("schedop-scheduler-plugins-reader", account, rules)]


def kai_rbac() -> list[Object]:
    """Build the RBAC for KAI. The role comes with KAI's own installation, and so fits KAI's release."""
    account, own = _scheduler(KAI)
    for_operator = [
        rule("kai.scheduler", "schedulingshards", "list"),
        rule("kai.scheduler", "configs", "get") | {"resourceNames": ["kai-config"]},
    ]
    return [
        *own,
        _binding("schedop-kai", account, "kai-scheduler"),
        *_grant("schedop-kai-shards", (names.OPERATOR_NAMESPACE, names.OPERATOR_NAME), for_operator),
    ]
