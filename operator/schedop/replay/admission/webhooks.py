"""Adds to a new Pod what webhooks added to a running Pod of the same workload, such as a sidecar."""

from schedop.api.names import DEFAULT_SCHEDULER, ROUTED_ANNOTATION
from schedop.replay.admission.defaults import containers_of, with_defaults
from schedop.snapshot.fields.common import Quantities
from schedop.snapshot.fields.pods import Container, PodSpec
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.workloads import Sample

# Each Pod has its own value of these labels.
_OWN_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
)


def added_containers(sample: Sample) -> list[Container]:
    own = {container.get("name") for container in containers_of(sample.template["spec"])}
    return [container for container in containers_of(sample.pod.written["spec"]) if container.get("name") not in own]


def added_labels(sample: Sample) -> dict[str, str]:
    own = {*sample.template.get("metadata", {}).get("labels", {}), *_OWN_LABELS}
    return {key: value for key, value in sample.pod.labels.items() if key not in own and sample.is_exact}


def with_additions(snapshot: Snapshot, spec: PodSpec, sample: Sample) -> PodSpec:
    """Return a template's spec with the additions. Of a sample from an unknown template, only the sidecars count."""
    running, present = sample.pod.written["spec"], {container.get("name") for container in containers_of(spec)}
    added = [container for container in added_containers(sample) if container.get("name") not in present]
    spec = spec | {
        "containers": spec["containers"] + [container for container in running["containers"] if container in added],
        "initContainers": [container for container in running.get("initContainers", []) if container in added]
        + spec.get("initContainers", []),
    }
    if not sample.is_exact:
        return spec
    expected = with_defaults(snapshot, sample.pod.namespace, sample.template["spec"])
    spec = spec | {"containers": [_with_resources(container, sample, expected) for container in spec["containers"]]}
    return _added_scheduler(snapshot, _added_placement(spec, sample, expected), sample)


def _added_placement(spec: PodSpec, sample: Sample, expected: PodSpec) -> PodSpec:
    running, spec = sample.pod.written["spec"], spec.copy()
    selector = dict(running.get("nodeSelector", {}).items() - expected.get("nodeSelector", {}).items())
    spec["nodeSelector"] = selector | spec.get("nodeSelector", {})
    tolerations = [
        toleration for toleration in running.get("tolerations", []) if toleration not in expected.get("tolerations", [])
    ]
    spec["tolerations"] = spec.get("tolerations", []) + tolerations
    if "affinity" in running and not expected.get("affinity") and not sample.pod.is_node_bound:
        spec.setdefault("affinity", running["affinity"])
    if "topologySpreadConstraints" in running and "topologySpreadConstraints" not in expected:
        spec.setdefault("topologySpreadConstraints", running["topologySpreadConstraints"])
    if "priorityClassName" in running and "priorityClassName" not in expected:
        spec.setdefault("priorityClassName", running["priorityClassName"])
    return spec


def _added_scheduler(snapshot: Snapshot, spec: PodSpec, sample: Sample) -> PodSpec:
    """Return a spec with the scheduler that another webhook chose. Our own routes are simulated as they are now."""
    specs = sample.pod.written["spec"], sample.template["spec"], spec
    name, written, wanted = (pod_spec.get("schedulerName") or DEFAULT_SCHEDULER for pod_spec in specs)
    is_routed = ROUTED_ANNOTATION in sample.pod.metadata.get("annotations", {}) or snapshot.profile_serving(name)
    return spec | {"schedulerName": name} if name != written == wanted and not is_routed else spec


def _with_resources(container: Container, sample: Sample, expected: PodSpec) -> Container:
    """Give a container the resources that a webhook set, as a VPA does, unless the user has changed them since."""
    name = container.get("name")
    written, running, defaulted = (
        next((found.get("resources", {}) for found in spec["containers"] if found.get("name") == name), None)
        for spec in (sample.template["spec"], sample.pod.written["spec"], expected)
    )
    if running is None or defaulted is None or written != container.get("resources", {}):
        return container

    def not_from_a_limit_range(sizes: Quantities, own: Quantities, with_defaults: Quantities) -> Quantities:
        return own | {name: size for name, size in sizes.items() if name in own or name not in with_defaults}

    own = container.get("resources", {})
    requests = not_from_a_limit_range(running.get("requests", {}), own.get("requests", {}), defaulted["requests"])
    limits = not_from_a_limit_range(running.get("limits", {}), own.get("limits", {}), defaulted["limits"])
    return container | {"resources": own | {"requests": requests, "limits": limits}}
