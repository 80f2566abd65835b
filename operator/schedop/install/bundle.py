"""The one source of `schedop manifests`, the kustomize base and the Helm chart."""

import json
from collections.abc import Callable

from schedop import __version__
from schedop.api import names
from schedop.api.crd import custom_resource_definition
from schedop.api.defaults import NO_DEFAULTS, VARIABLE, SchedulerDefaults
from schedop.api.profile import KAI, SCHEDULER_PLUGINS
from schedop.gojson.values import Object
from schedop.install import rbac, webhook
from schedop.install.delegation import delegation
from schedop.install.monitoring import monitoring
from schedop.install.rbac import manifest
from schedop.install.webhook_policy import POLICIES_SINCE, webhook_policy
from schedop.install.workload import PORT, TRIAL_PROXY_PORT, workload
from schedop.problems.errors import InputError
from schedop.resources.merge import merged
from schedop.schedulers.table import NEWEST

# The reserved domain makes sure that nobody else's image can be pulled by mistake.
PLACEHOLDER_REPOSITORY = "registry.invalid/schedop"
DEFAULT_IMAGE = f"{PLACEHOLDER_REPOSITORY}:{__version__}"
_KEEP = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    # Without this, an Argo CD application that drops a component would stay OutOfSync.
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "helm.sh/resource-policy": "keep",
}


def _kept(objects: list[Object]) -> list[Object]:
    """Mark objects to survive an uninstall, because running schedulers need them or they may hold others' objects."""
    return [merged(item, {"metadata": {"annotations": _KEEP}}) for item in objects]


def _namespace(name: str) -> Object:
    # `warn` is what makes a Deployment's dry run tell us what Pod Security would refuse.
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    namespace: Object = merged(manifest("v1", "Namespace", name), {"metadata": {"labels": labels}})
    return namespace


def _priority_class() -> Object:
    """Build the class of schedop's own Pods. It has the highest value that is allowed, and its Pods evict nobody."""
    text = "Keeps schedop's operator, webhook, guard and schedulers from being preempted."
    fields = {"value": 1_000_000_000, "preemptionPolicy": "Never", "description": text}
    return manifest("scheduling.k8s.io/v1", "PriorityClass", names.PRIORITY_CLASS, None, **fields)


def _test_pod_service() -> Object:
    """Build a Service that selects a trial's made-up Pods. Default spreading applies only to Pods that are selected."""
    spec = {"clusterIP": "None", "selector": {names.TEST_POD_LABEL: "true"}}
    return manifest("v1", "Service", "probes", names.TEST_POD_NAMESPACE, spec=spec)


def _operator(image: str, defaults: SchedulerDefaults) -> list[Object]:
    variables: list[Object] = [
        {"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": field}}}
        for name, field in (("POD_NAME", "metadata.name"), ("POD_IP", "status.podIP"))
    ]
    if written := defaults.as_written():
        variables.append({"name": VARIABLE, "value": json.dumps(written, separators=(",", ":"), sort_keys=True)})
    proxy = f"--trial-proxy=$(POD_IP):{TRIAL_PROXY_PORT}"
    arguments = ["run", f"--listen=:{PORT}", proxy, "--identity=$(POD_NAME)", "--log-format=json"]
    ports = [{"name": "http", "containerPort": PORT}, {"name": "trial-proxy", "containerPort": TRIAL_PROXY_PORT}]
    container = {"name": "operator", "image": image, "args": arguments, "env": variables, "ports": ports}
    return workload(names.OPERATOR_NAME, container)


def base(image: str = DEFAULT_IMAGE, defaults: SchedulerDefaults = NO_DEFAULTS) -> dict[str, list[Object]]:
    """Return the objects by topic, in an order that applies in one go."""
    return {
        "crd": _kept([custom_resource_definition()]),
        "namespaces": [
            *_kept([_namespace(names.OPERATOR_NAMESPACE), _namespace(names.SCHEDULER_NAMESPACE)]),
            _namespace(names.TEST_POD_NAMESPACE),
        ],
        "priority-class": _kept([_priority_class()]),
        "probes": [_test_pod_service()],
        "scheduler-rbac": _kept(rbac.kube_scheduler_rbac()),
        "operator-rbac": rbac.operator_rbac(),
        "operator": _operator(image, defaults),
    }


COMPONENTS: dict[str, Callable[[], list[Object]]] = {
    SCHEDULER_PLUGINS: lambda: _kept(rbac.scheduler_plugins_rbac()),
    KAI: lambda: _kept(rbac.kai_rbac()),
    "monitoring": monitoring,
    "routing": webhook.routing,
    "admission": webhook.admission,
    "delegation": delegation,
}
NEEDING_THE_WEBHOOK = ("routing", "admission")


def webhook_topics(image: str = DEFAULT_IMAGE) -> dict[str, list[Object]]:
    policy = webhook_policy(names.WEBHOOK_NAME)
    return {"webhook-policy": policy, "webhook-rbac": rbac.webhook_rbac(), "webhook": webhook.server(image)}


def guard_topics(image: str = DEFAULT_IMAGE) -> dict[str, list[Object]]:
    return {
        "guard-policy": webhook_policy(names.GUARD_NAME),
        "guard-rbac": rbac.guard_rbac(),
        "guard": webhook.guard_server(image),
        "guard-configuration": webhook.guard_configuration(),
    }


def bundle(
    image: str = DEFAULT_IMAGE,
    components: tuple[str, ...] = (),
    defaults: SchedulerDefaults = NO_DEFAULTS,
    minor: int = NEWEST,
    *,
    with_guard: bool = True,
) -> list[Object]:
    if "delegation" in components and minor < POLICIES_SINCE:
        raise InputError(
            "delegation needs Kubernetes 1.30 or later: without its policy, the role schedop-edit is not safe"
        )
    topics = base(image, defaults) | (guard_topics(image) if with_guard else {})
    topics |= webhook_topics(image) if set(components) & set(NEEDING_THE_WEBHOOK) else {}
    if minor < POLICIES_SINCE:
        topics = {topic: objects for topic, objects in topics.items() if not topic.endswith("-policy")}
    groups = [*topics.values(), *(make() for name, make in COMPONENTS.items() if name in components)]
    return [item for group in groups for item in group]
