"""Applies manifests to a simulated cluster, as `kubectl apply` would."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from schedop.problems.errors import InputError
from schedop.replay import provisioning
from schedop.replay.admission.checks import why_invalid
from schedop.replay.admission.pods import admitted
from schedop.replay.admission.quotas import Quotas
from schedop.replay.admission.webhooks import added_containers
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.catalog import spec_of
from schedop.snapshot.fields.workloads import WorkloadSpec
from schedop.snapshot.naming import did_you_mean
from schedop.snapshot.templates import is_whole, look_alike
from schedop.snapshot.workloads import JOBS, ROLLABLE, Revision, Sample, Workload, pods_at_once
from schedop.what_if.manifests import SETTINGS, Manifest, Manifests


@dataclass
class Applied:
    keys: list[str] = field(default_factory=list)
    # The workloads whose templates look as before. A changed variable would still roll them out.
    unchanged: list[str] = field(default_factory=list)
    # Why the API server refuses an object itself, by its key.
    refused: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def apply_settings(state: ClusterState, manifests: Manifests) -> list[str]:
    """Add all that the scheduler must know at its start, and return notes on namespaces and names."""
    notes = list(_about_namespaces(state, manifests))
    for setting in sorted(manifests.settings.values(), key=lambda manifest: SETTINGS.index(manifest.kind)):
        namespace, _, name = setting.key.split("/", 2)
        is_new = state.snapshot.find(setting.kind, name, namespace) is None
        if setting.kind is kinds.CLAIM and is_new:
            spec = provisioning.with_default_class(state.snapshot, setting.found.get("spec", {}))
            provisioning.create_claim(state, setting.found | {"spec": spec})
        elif setting.kind is kinds.VOLUME and is_new:
            state.put(setting.kind, "", name, setting.found | {"status": {"phase": "Available"}})
        elif setting.kind is kinds.NAMESPACE:
            labels = state.namespace_labels.setdefault(name, {"kubernetes.io/metadata.name": name})
            labels |= setting.found["metadata"].get("labels", {})
        elif setting.kind not in (kinds.CLAIM, kinds.VOLUME):
            state.put(setting.kind, namespace, name, setting.found)
    for workload in manifests.workloads.values():
        namespace, _, name = workload.key.split("/", 2)
        state.namespace_labels.setdefault(namespace, {"kubernetes.io/metadata.name": namespace})
        if workload.kind is not kinds.POD:
            state.put(workload.kind, namespace, name, workload.found)
    return notes


def _about_namespaces(state: ClusterState, manifests: Manifests) -> Iterator[str]:
    created = {
        setting.found["metadata"]["name"] for setting in manifests.settings.values() if setting.kind is kinds.NAMESPACE
    }
    existing = set(state.catalog.keys)
    for namespace in sorted(
        {key.partition("/")[0] for key in manifests.workloads} - created - state.namespace_labels.keys()
    ):
        ending = did_you_mean(namespace, state.namespace_labels) or "."
        yield f"The namespace {namespace} does not exist, and is taken to be created{ending}"
    elsewhere = {key.partition("/")[2]: key.partition("/")[0] for key in existing}
    for key in sorted(manifests.workloads.keys() - existing):
        if other := elsewhere.get(key.partition("/")[2]):
            yield f"{key} is taken to be new. To change the workload of that name in {other}, add -n {other}."


def apply_workloads(cluster: SimulatedCluster, manifests: Manifests) -> Applied:
    applied, existing = Applied(), set(cluster.state.catalog.keys)
    for key, manifest in manifests.workloads.items():
        applied.keys.append(key)
        if manifest.kind is kinds.POD:
            _create_pod(cluster, manifest, applied)
            continue
        spec = spec_of(cluster.state.snapshot, manifest.kind.name, manifest.found)
        if not is_whole(spec.get("template")):
            raise InputError(f"{key} has no Pod template with containers")
        before = cluster.state.workload(key) if key in existing else None
        if manifest.kind.name in JOBS:
            _start_job(cluster, manifest, spec, before, applied)
        elif before:
            _update(cluster, spec, before, applied)
        else:
            cluster.controllers.update(_new(cluster, key, spec).scaled(_replicas(cluster.state, key, spec, 1)))
    new = {key.partition("/")[0] for key in manifests.workloads.keys() - existing}
    applied.notes += _about_sidecars(cluster.state, new)
    return applied


def _new(cluster: SimulatedCluster, key: str, spec: WorkloadSpec) -> Workload:
    namespace, kind, name = key.split("/", 2)
    return Workload(kind, namespace, name, spec, 0, (Revision(cluster.state.new_suffix(), spec["template"]),))


def _replicas(state: ClusterState, key: str, spec: WorkloadSpec, present: int) -> int:
    """Return the replicas after an apply. An HPA brings any other number back into its range."""
    namespace, kind, name = key.split("/", 2)
    replicas = spec.get("replicas", present)
    for autoscaler in state.snapshot.in_namespace(kinds.AUTOSCALER, namespace):
        if autoscaler["spec"]["scaleTargetRef"] == {"kind": kind, "name": name} and replicas:
            return min(max(replicas, autoscaler["spec"].get("minReplicas", 1)), autoscaler["spec"]["maxReplicas"])
    return replicas


def _update(cluster: SimulatedCluster, spec: WorkloadSpec, before: Workload, applied: Applied) -> None:
    if before.spec.get("selector", spec.get("selector")) != spec.get("selector") and before.kind != "Rollout":
        applied.refused[before.key] = "The API server refuses the manifest, because spec.selector cannot change."
        return
    workload = before._replace(spec=spec).scaled(_replicas(cluster.state, before.key, spec, before.replicas))
    if not before.has_template and (pods := cluster.state.pods_of(before.key)):
        workload = workload._replace(sample=Sample(pods[-1], spec["template"], is_exact=False), has_template=True)
    if before.has_template and look_alike(before.template, spec["template"]):
        applied.unchanged += [before.key] * (before.kind in ROLLABLE)
    else:
        workload = workload.with_template(spec["template"], cluster.state.new_suffix())
    cluster.controllers.update(workload)


def _start_job(
    cluster: SimulatedCluster, manifest: Manifest, spec: WorkloadSpec, before: Workload | None, applied: Applied
) -> None:
    key, is_running = manifest.key, bool(before and before.replicas and not manifest.is_hook)
    if before and is_running and before.has_template and not look_alike(before.template, spec["template"]):
        applied.refused[key] = "The API server refuses the manifest, because a running Job's template cannot change."
    elif before and is_running:
        more = spec.get("parallelism", 1) - before.spec.get("parallelism", 1)
        cluster.scale(key, max(min(before.replicas + more, pods_at_once(spec)), 0))
    elif manifest.kind is kinds.CRON_JOB and spec.get("suspend"):
        applied.notes.append(f"{key} is suspended, so it starts no Pod.")
    else:
        for pod in cluster.state.pods_of(key):
            cluster.state.remove_pod(pod)
        cluster.controllers.update(_new(cluster, key, spec).scaled(pods_at_once(spec)))
        applied.notes += _about_a_start(manifest, spec, has_run=before is not None)


def _about_a_start(manifest: Manifest, spec: WorkloadSpec, *, has_run: bool) -> list[str]:
    if manifest.kind is kinds.CRON_JOB:
        return [f"One run of {manifest.key} is taken to start now."]
    if spec.get("suspend"):
        return [f"{manifest.key} is suspended, as for a queue. The answer is for the moment when the Job starts."]
    return [f"{manifest.key} has ended, and is taken to be deleted and created again."] * (
        has_run and not manifest.is_hook
    )


def _create_pod(cluster: SimulatedCluster, manifest: Manifest, applied: Applied) -> None:
    state, metadata = cluster.state, manifest.found["metadata"]
    pod = admitted(state.snapshot, metadata | {"ownerReferences": []}, manifest.found["spec"])
    if pod.key in state.pods:
        applied.notes.append(f"The Pod {pod.key} exists, and is left as it is.")
    elif refusal := why_invalid(state.snapshot, pod) or cluster.controllers.create(
        pod, None, Quotas(state, pod.namespace)
    ):
        applied.refused[manifest.key] = f"The API server refuses the Pod. {refusal}"


def _about_sidecars(state: ClusterState, namespaces: set[str]) -> list[str]:
    """Name the sidecars that webhooks add in these namespaces. Whether a new workload gets them too is unknown."""
    samples = (state.catalog[key].sample for key in state.catalog.keys if key.partition("/")[0] in namespaces)
    added = {
        container.get("name", ""): sample.pod.namespace
        for sample in samples
        if sample and sample.is_exact
        for container in added_containers(sample)
    }
    return [
        f"A webhook adds the container {name} to Pods in {namespace}. The new workloads there were tried without it."
        for name, namespace in sorted(added.items())
    ]
