"""The Deployment, Service and disruption budget of one of schedop's own programs."""

from schedop.api import names
from schedop.gojson.values import Object
from schedop.install.rbac import manifest
from schedop.resources.merge import merged
from schedop.resources.objects import LINUX_NODES, RESTRICTED_CONTAINER, RESTRICTED_POD, one_at_a_time, soft_spread

PORT = 8080
TRIAL_PROXY_PORT = 8443


def workload(name: str, own: Object, ports: list[Object] | None = None, replicas: int = 2) -> list[Object]:
    """Build a Deployment with its Service and PodDisruptionBudget.

    `own` has the container's name, image and arguments. `ports` are extra ports of the Service.
    """
    labels = {"app.kubernetes.io/name": name}
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "timeoutSeconds": 5}
    usual = {
        "ports": [{"name": "http", "containerPort": PORT}],
        "readinessProbe": probe,
        # On a saturated node, Python may need minutes to load the program.
        "startupProbe": probe | {"periodSeconds": 2, "failureThreshold": 300},
        "livenessProbe": probe,
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": RESTRICTED_CONTAINER | {"readOnlyRootFilesystem": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        # Python loads a TLS key only from a file.
        "volumeMounts": [{"name": "key", "mountPath": "/tmp"}],
    }
    pod = {
        "serviceAccountName": name,
        "priorityClassName": names.PRIORITY_CLASS,
        # No user is named: the image has a numeric one, and OpenShift picks its own.
        "securityContext": RESTRICTED_POD,
        "nodeSelector": LINUX_NODES,
        "topologySpreadConstraints": soft_spread(labels),
        "containers": [own | {key: value for key, value in usual.items() if key not in own}],
        "volumes": [{"name": "key", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    service = {"selector": labels, "ports": [{"name": "http", "port": PORT, "targetPort": "http"}, *(ports or ())]}
    where = name, names.OPERATOR_NAMESPACE
    return [
        manifest("apps/v1", "Deployment", *where, spec=spec),
        merged(manifest("v1", "Service", *where, spec=service), {"metadata": {"labels": labels}}),
        manifest("policy/v1", "PodDisruptionBudget", *where, spec=one_at_a_time(labels)),
    ]
