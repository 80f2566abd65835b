"""The one source of `schedop manifests`, the kustomize base and the Helm chart."""

from collections.abc import Callable

from schedop.api import names
from schedop.api.crd import custom_resource_definition
from schedop.api.profile import KAI, SCHEDULER_PLUGINS
from schedop.api.values import Object
from schedop.install import rbac
from schedop.install.monitoring import monitoring
from schedop.install.rbac import manifest
from schedop.resources.merge import merged
from schedop.resources.objects import RESTRICTED_CONTAINER, RESTRICTED_POD, soft_spread

# No image is published. The reserved domain makes sure that nobody else's can be pulled by mistake.
DEFAULT_IMAGE = "registry.invalid/schedop:0.1.0"
_PORT = 8080
_LABELS = {"app.kubernetes.io/name": names.OPERATOR_NAME}
_KEEP = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "helm.sh/resource-policy": "keep",
}


def _kept(objects: list[Object]) -> list[Object]:
    """What the schedulers need to go on running once the operator is removed."""
    return [merged(each, {"metadata": {"annotations": _KEEP}}) for each in objects]


def _namespace(name: str) -> Object:
    # `warn` is what makes a Deployment's dry run tell us what Pod Security would refuse.
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    namespace: Object = merged(manifest("v1", "Namespace", name), {"metadata": {"labels": labels}})
    return namespace


def _operator(image: str) -> list[Object]:
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "timeoutSeconds": 5}
    container = {
        "name": "operator",
        "image": image,
        "args": ["run", f"--listen=:{_PORT}", "--identity=$(POD_NAME)", "--log-format=json"],
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}],
        "ports": [{"name": "http", "containerPort": _PORT}],
        "readinessProbe": probe,
        "livenessProbe": probe | {"initialDelaySeconds": 15},
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": RESTRICTED_CONTAINER | {"readOnlyRootFilesystem": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = {
        "serviceAccountName": names.OPERATOR_NAME,
        "securityContext": RESTRICTED_POD,
        "topologySpreadConstraints": soft_spread(_LABELS),
        "containers": [container],
    }
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": _LABELS},
        "template": {"metadata": {"labels": _LABELS}, "spec": pod},
    }
    service = {"selector": _LABELS, "ports": [{"name": "http", "port": _PORT, "targetPort": "http"}]}
    where = names.OPERATOR_NAME, names.OPERATOR_NAMESPACE
    return [
        manifest("apps/v1", "Deployment", *where, spec=spec),
        merged(manifest("v1", "Service", *where, spec=service), {"metadata": {"labels": _LABELS}}),
    ]


def base(image: str = DEFAULT_IMAGE) -> dict[str, list[Object]]:
    """The objects by topic, in an order that applies in one go."""
    return {
        "crd": _kept([custom_resource_definition()]),
        "namespaces": [_namespace(names.OPERATOR_NAMESPACE), *_kept([_namespace(names.SCHEDULER_NAMESPACE)])],
        "scheduler-rbac": _kept(rbac.kube_scheduler_rbac()),
        "operator-rbac": rbac.operator_rbac(),
        "operator": _operator(image),
    }


COMPONENTS: dict[str, Callable[[], list[Object]]] = {
    SCHEDULER_PLUGINS: lambda: _kept(rbac.scheduler_plugins_rbac()),
    KAI: lambda: _kept(rbac.kai_rbac()),
    "monitoring": monitoring,
}


def bundle(image: str = DEFAULT_IMAGE, components: tuple[str, ...] = ()) -> list[Object]:
    groups = [*base(image).values(), *(make() for name, make in COMPONENTS.items() if name in components)]
    return [each for group in groups for each in group]
