"""The Deployments of the webhook and the guard, and the configurations that call them. Each fills in its caBundle."""

import json

from schedop.api import names
from schedop.gojson.values import Object
from schedop.install.rbac import manifest
from schedop.install.workload import PORT, workload
from schedop.routing.rules import (
    AKS_LABEL,
    AKS_VALUE,
    DEVICE_CLAIM_FIELD,
    OWN_NAMESPACES,
    SYSTEM_CLASS_PREFIX,
    SYSTEM_PREFIXES,
)

API = "admissionregistration.k8s.io/v1"
# A private GKE cluster's firewall lets the control plane reach only this port and 443.
_TLS_PORT = 10250


_HTTPS = {"name": "https", "port": 443, "targetPort": "https"}


def _container(command: str, image: str) -> Object:
    return {
        "name": command,
        "image": image,
        "args": [command, f"--listen=:{PORT}", f"--listen-tls=:{_TLS_PORT}", "--drain=5", "--log-format=json"],
        "ports": [{"name": "http", "containerPort": PORT}, {"name": "https", "containerPort": _TLS_PORT}],
        "readinessProbe": {"tcpSocket": {"port": "https"}, "periodSeconds": 2},
    }


def server(image: str) -> list[Object]:
    return workload(names.WEBHOOK_NAME, _container("webhook", image), [_HTTPS])


def guard_server(image: str) -> list[Object]:
    """Build the guard's Deployment. It has one replica, because two replicas would each miss the other's bindings."""
    # On a busy node, a check must still get enough CPU to end within a second.
    resources = {"requests": {"cpu": "200m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}}
    return workload(names.GUARD_NAME, _container("guard", image) | {"resources": resources}, [_HTTPS], replicas=1)


def guard_configuration() -> list[Object]:
    bindings = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/binding", "bindings"]}
    hook = _hook("guard", 1, bindings | {"operations": ["CREATE"], "scope": "Namespaced"}, {}, names.GUARD_NAME)
    del hook["matchConditions"]
    # The guard remembers each real binding.
    hook["sideEffects"] = "NoneOnDryRun"
    return [_configuration("ValidatingWebhookConfiguration", names.GUARD_NAME, hook)]


def _hook(
    name: str, seconds: int, rule: Object, conditions: dict[str, str], server: str = names.WEBHOOK_NAME
) -> Object:
    service = {"name": server, "namespace": names.OPERATOR_NAMESPACE, "path": f"/{name}", "port": 443}
    return {
        "name": f"{name}.{names.GROUP}",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": service},
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "timeoutSeconds": seconds,
        "rules": [rule],
        "matchConditions": [{"name": key, "expression": condition} for key, condition in conditions.items()],
    }


def routing() -> list[Object]:
    """Build the routing webhook's configuration. Exempt Pods never reach the webhook, so it cannot delay them."""
    system = [f'request.namespace.startsWith("{prefix}")' for prefix in SYSTEM_PREFIXES]
    system.append(f"request.namespace in {json.dumps(OWN_NAMESPACES)}")
    is_check = f'request.namespace == "{names.TEST_POD_NAMESPACE}" && request.name == "{names.ROUTE_CHECK}"'
    conditions = {
        "names-no-scheduler": f"object.spec.schedulerName in {json.dumps(names.DEFAULT_SCHEDULERS)}",
        "names-no-node": "!has(object.spec.nodeName)",
        "claims-no-device": f"!has(object.spec.{DEVICE_CLAIM_FIELD})",
        "of-no-daemon-set": '!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet")',
        "of-no-system-class": f'!object.spec.?priorityClassName.orValue("").startsWith("{SYSTEM_CLASS_PREFIX}")',
        "in-no-system-namespace": f"!({' || '.join(system)}) || {is_check}",
    }
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    not_opted_out = {"key": names.ROUTE_LABEL, "operator": "NotIn", "values": ["false"]}
    hook = _hook("route-pod", 1, rule | {"scope": "Namespaced"}, conditions)
    not_of_aks = {"key": AKS_LABEL, "operator": "NotIn", "values": [AKS_VALUE]}
    hook["namespaceSelector"] = {"matchExpressions": [not_opted_out, not_of_aks]}
    hook["objectSelector"] = {"matchExpressions": [not_opted_out]}
    return [_configuration("MutatingWebhookConfiguration", names.ROUTING_CONFIGURATION, hook)]


def _configuration(kind: str, name: str, hook: Object) -> Object:
    """Build a configuration that AKS leaves alone. AKS would take over the namespaceSelector, and so break upgrades."""
    configuration = manifest(API, kind, name, webhooks=[hook])
    configuration["metadata"]["annotations"] = {"admissions.enforcer/disabled": "true"}
    return configuration


def profile_writes() -> Object:
    what = {"apiGroups": [names.GROUP], "apiVersions": ["*"], "resources": [names.PLURAL], "scope": "Cluster"}
    return what | {"operations": ["CREATE", "UPDATE"]}


def admission() -> list[Object]:
    changes = {"changes-the-spec": "oldObject == null || object.?spec != oldObject.?spec"}
    hook = _hook("validate", 5, profile_writes(), changes)
    return [_configuration("ValidatingWebhookConfiguration", names.ADMISSION_CONFIGURATION, hook)]
