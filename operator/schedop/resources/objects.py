"""The objects that run one scheduler."""

import hashlib
import json
from typing import Any

from schedop.api import names
from schedop.gojson.values import Object, list_at, map_at
from schedop.gojson.yaml_writer import to_yaml
from schedop.resources.merge import merged
from schedop.schedulers.base import OPENSHIFT_GROUP
from schedop.schedulers.validation import ValidatedSpec

RESTRICTED_CONTAINER = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
LINUX_NODES = {names.OS_LABEL: "linux"}
# The official kube-scheduler image runs as root. OpenShift picks a user itself, and refuses any other.
_OWN_USER = {"runAsUser": 65532, "runAsGroup": 65532}
PROGRESS_DEADLINE_SECONDS = 300
SCHEDULER_LABELS = {"app.kubernetes.io/name": "schedop-scheduler", "app.kubernetes.io/managed-by": "schedop"}


def content_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def selector(profile: str) -> dict[str, str]:
    return {names.PROFILE_LABEL: profile}


def child(api_version: str, kind: str, profile: str, suffix: str = "") -> Object:
    """Build a child's metadata.

    No label is copied from the profile, because Argo CD would then treat the child as its own.
    """
    metadata = {
        "name": names.child_name(profile) + (f"-{suffix}" if suffix else ""),
        "namespace": names.SCHEDULER_NAMESPACE,
        "labels": SCHEDULER_LABELS | selector(profile),
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def soft_spread(labels: dict[str, str]) -> list[Object]:
    constraint = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    return [constraint | {"labelSelector": {"matchLabels": labels}}]


def config_map(validated: ValidatedSpec) -> Object:
    text = to_yaml(validated.runtime.config, sort_keys=True)
    contents = {"immutable": True, "data": {names.CONFIG_KEY: text}}
    return child("v1", "ConfigMap", validated.name, content_hash(text)) | contents


def _port_name(validated: ValidatedSpec) -> str:
    return f"{validated.runtime.scheme.lower()}-metrics"


def pod_template(validated: ValidatedSpec, config_map_name: str) -> Object:
    runtime, workload, installation = validated.runtime, validated.spec.workload, validated.installation

    def probe(path: str, period: int, failures: int) -> Object:
        request = {"path": path, "port": runtime.port, "scheme": runtime.scheme}
        return {"httpGet": request, "periodSeconds": period, "timeoutSeconds": period, "failureThreshold": failures}

    container = {
        "name": names.CONTAINER,
        "image": validated.image,
        "command": runtime.command,
        # The kubelet expands $(NAME) in arguments, and reads $$ as $.
        "args": [arg.replace("$", "$$") for arg in runtime.args],
        "ports": [{"name": _port_name(validated), "containerPort": runtime.port}],
        "readinessProbe": probe(runtime.readiness_path, 2, 3),
        "livenessProbe": probe(runtime.liveness_path, 10, 8),
        "resources": workload.resources or {"requests": dict(validated.scheduler.default_requests)},
        "securityContext": RESTRICTED_CONTAINER | {"readOnlyRootFilesystem": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": names.CONFIG_VOLUME, "mountPath": names.CONFIG_FOLDER, "readOnly": True}],
    }
    ours = {
        "metadata": {
            "labels": SCHEDULER_LABELS | selector(validated.name),
            "annotations": {names.UNIQUE_NAMES_ANNOTATION: json.dumps(runtime.unique_names)},
        },
        "spec": {
            "serviceAccountName": validated.scheduler.name,
            "priorityClassName": names.PRIORITY_CLASS,
            "securityContext": RESTRICTED_POD | ({} if OPENSHIFT_GROUP in installation.api_groups else _OWN_USER),
            "nodeSelector": LINUX_NODES,
            "topologySpreadConstraints": soft_spread(selector(validated.name)),
            "containers": [container],
            "volumes": [{"name": names.CONFIG_VOLUME, "configMap": {"name": config_map_name}}],
        },
    }
    usual = merged(ours, {"spec": installation.defaults.pod_spec})
    template: Object = merged(usual, workload.pod_template)
    for kind in ("containers", "initContainers"):
        if listed := list_at(template, "spec", kind):
            template["spec"][kind] = [
                merged({"securityContext": RESTRICTED_CONTAINER}, container)
                if not map_at(container, "securityContext")
                else container
                for container in listed
            ]
    return template


def deployment(profile: str, template: Object) -> Object:
    """Build the Deployment, without `replicas`, which is not part of a revision."""
    spec = {
        "selector": {"matchLabels": selector(profile)},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        # A scheduler answers its probe a moment before it joins the election, where it can still die.
        "minReadySeconds": 2,
        "progressDeadlineSeconds": PROGRESS_DEADLINE_SECONDS,
        "revisionHistoryLimit": 1,
        "template": template,
    }
    return child("apps/v1", "Deployment", profile) | {"spec": spec}


def service(validated: ValidatedSpec) -> Object:
    port = {"name": _port_name(validated), "port": validated.runtime.port, "targetPort": _port_name(validated)}
    spec = {"type": "ClusterIP", "clusterIP": "None", "selector": selector(validated.name), "ports": [port]}
    return child("v1", "Service", validated.name) | {"spec": spec}


def one_at_a_time(labels: dict[str, str]) -> Object:
    """Build a PodDisruptionBudget's spec. An unready Pod of a failed rollout must not block a node's drain."""
    return {"maxUnavailable": 1, "selector": {"matchLabels": labels}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}


def disruption_budget(profile: str) -> Object:
    return child("policy/v1", "PodDisruptionBudget", profile) | {"spec": one_at_a_time(selector(profile))}
