"""Finds each workload of a snapshot, from its own object and from its Pods. Either may be missing."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import cast

from schedop.pods.requests import Amounts
from schedop.pods.workloads import controller_of
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.fields.storage import ClaimTemplate
from schedop.snapshot.fields.workloads import WorkloadObject, WorkloadSpec
from schedop.snapshot.objects import Pod
from schedop.snapshot.refusals import refusals_in, wanted_pods
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.templates import is_whole, look_alike, template_like
from schedop.snapshot.workloads import (
    JOBS,
    ROLLING,
    SCALABLE,
    WITH_REPLICA_SETS,
    Revision,
    Sample,
    Workload,
    revision_label,
)

# Volcano has a Job too, and OpenKruise a StatefulSet.
_MODELLED_GROUPS = ("", "apps", "batch")
_NO_TEMPLATE: PodTemplate = {"spec": {"containers": []}}


class Catalog:
    def __init__(self, snapshot: Snapshot, pods: Iterable[Pod], *, counts_pods: bool = False) -> None:
        """Index the workloads.

        With `counts_pods`, each workload wants only the given Pods, as a sample of a cluster needs.
        """
        self._snapshot, self._counts_pods = snapshot, counts_pods
        self._pods: dict[str, list[Pod]] = defaultdict(list)
        self._found: dict[str, Workload] = {}
        for pod in sorted(pods, key=lambda pod: pod.metadata.get("creationTimestamp", "")):
            if pod.workload and not pod.is_static:
                self._pods[pod.workload].append(pod)

    @cached_property
    def keys(self) -> list[str]:
        """Return each workload as namespace/Kind/name. A ReplicaSet with an owner is a part of that owner."""
        objects = (
            f"{item['metadata']['namespace']}/{kind.name}/{item['metadata']['name']}"
            for kind in kinds.WORKLOAD_KINDS.values()
            for item in self._snapshot.of(kind)
            if kind is not kinds.REPLICA_SET or not controller_of(item["metadata"])
        )
        return sorted({*self._pods, *objects})

    def largest_use(self, key: str) -> Amounts | None:
        """Return the most that any Pod of a workload is known to use, which its next Pod may use too."""
        uses = [pod.use for pod in self._pods.get(key, []) if pod.use]
        return {name: max(use[name] for use in uses) for name in uses[0]} if uses else None

    def __getitem__(self, key: str) -> Workload:
        if key not in self._found:
            self._found[key] = self._read(key)
        return self._found[key]

    def _read(self, key: str) -> Workload:
        namespace, kind, name = key.split("/", 2)
        pods = self._pods.get(key, [])
        group = controller_of(pods[0].metadata).get("apiVersion", "").rpartition("/")[0] if pods else ""
        is_modelled = kind in (*SCALABLE, *JOBS, "DaemonSet") and group in _MODELLED_GROUPS
        known = kinds.WORKLOAD_KINDS.get(kind) if is_modelled else None
        found = self._snapshot.find(known, name, namespace) if known else None
        spec = spec_of(self._snapshot, kind, found) if found else {}
        workload = Workload(kind, namespace, name, spec, self._replicas(kind, found, pods), (), is_modelled=is_modelled)
        if kind in WITH_REPLICA_SETS:
            workload = self._with_replica_sets(workload, pods)
        else:
            workload = self._with_one_template(workload, found, pods)
        if kind == "StatefulSet":
            workload = self._with_ordinals(workload, pods)
        *earlier, current = workload.revisions
        return workload._replace(revisions=(*earlier, current._replace(refusal=self._refusal(workload))))

    def _replicas(self, kind: str, found: WorkloadObject | None, pods: list[Pod]) -> int:
        if found and not self._counts_pods and (kind == "Job" or "replicas" in found.get("spec", {})):
            return wanted_pods(kind, found)
        return sum(kind == "StatefulSet" or not pod.is_terminating for pod in pods)

    def _with_one_template(self, workload: Workload, found: WorkloadObject | None, pods: list[Pod]) -> Workload:
        status = found.get("status", {}) if found else {}
        newest = workload.hash_of(pods[-1]) if pods else ""
        current, template = status.get("updateRevision", newest), workload.spec.get("template", _NO_TEMPLATE)
        updated = [pod for pod in pods if workload.hash_of(pod) == current]
        earlier = [Revision(workload.hash_of(pod), template_like(pod)) for pod in _first_other(workload, pods, current)]
        workload = workload._replace(failures=status.get("failed", 0), has_template=is_whole(template))
        if pods and not workload.has_template:
            template = template_like((updated or pods)[-1])
        elif pods:
            is_exact = bool(updated) and (
                "updateRevision" in status or (not earlier and _follows_its_template(workload))
            )
            workload = workload._replace(sample=Sample((updated or pods)[-1], template, is_exact))
        return workload._replace(revisions=(*earlier, Revision(current, template)))

    def _with_replica_sets(self, workload: Workload, pods: list[Pod]) -> Workload:
        by_hash: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            by_hash[workload.hash_of(pod)].append(pod)
        objects = self._replica_sets[workload.key]
        wanted = workload.spec.get("template", _NO_TEMPLATE)
        hashes = dict.fromkeys([*(workload.hash_of(pod) for pod in reversed(pods))][::-1]) | dict.fromkeys(objects)
        revisions = [
            self._revision(revision_hash, objects.get(revision_hash), by_hash[revision_hash])
            for revision_hash in hashes
        ]
        revisions.sort(key=lambda revision: look_alike(revision.template, wanted))
        exact = [
            revision for revision in revisions if by_hash[revision.hash] and _has_template(objects.get(revision.hash))
        ]
        sample = Sample(by_hash[exact[-1].hash][-1], exact[-1].template, is_exact=True) if exact else None
        if not revisions:
            revisions = [Revision("first", wanted)]
        elif is_whole(wanted) and not exact and pods:
            revisions[-1], sample = revisions[-1]._replace(template=wanted), Sample(pods[-1], wanted, is_exact=False)
        return workload._replace(
            revisions=tuple(revisions),
            sample=sample,
            has_template=is_whole(wanted) or bool(exact),
            # Argo may wait at any step for a person or an analysis.
            is_paused=workload.spec.get("paused", False) or workload.kind == "Rollout",
        )

    def _revision(self, own_hash: str, found: WorkloadObject | None, pods: list[Pod]) -> Revision:
        template = found.get("spec", {}).get("template", _NO_TEMPLATE) if found else _NO_TEMPLATE
        if pods and not is_whole(template):
            template = template_like(pods[-1])
        return Revision(own_hash, template, self._replicas("ReplicaSet", found, pods))

    @cached_property
    def _replica_sets(self) -> dict[str, dict[str, WorkloadObject]]:
        """Return the ReplicaSets that have or want Pods, by their workloads and then by their hashes."""
        found: dict[str, dict[str, WorkloadObject]] = defaultdict(dict)
        in_use = {(pod.namespace, pod.owner_name): key for key, pods in self._pods.items() for pod in pods}
        for replica_set in self._snapshot.of(kinds.REPLICA_SET):
            namespace, name = replica_set["metadata"]["namespace"], replica_set["metadata"]["name"]
            owner, key = controller_of(replica_set["metadata"]), in_use.get((namespace, name))
            if key is None and owner and replica_set.get("spec", {}).get("replicas") and not self._counts_pods:
                key = f"{namespace}/{owner['kind']}/{owner['name']}"
            if key and revision_label(key.split("/")[1]):
                found[key][name.removeprefix(f"{key.split('/', 2)[2]}-")] = replica_set
        return found

    def _with_ordinals(self, workload: Workload, pods: list[Pod]) -> Workload:
        if pods and not workload.has_template:
            workload = workload._replace(spec=workload.spec | {"volumeClaimTemplates": self._claim_templates(pods[0])})
        if "replicas" in workload.spec and not self._counts_pods:
            return workload.scaled(workload.replicas)
        return workload._replace(
            pod_names=tuple(sorted((pod.name for pod in pods), key=lambda name: (len(name), name)))
        )

    def _claim_templates(self, pod: Pod) -> list[ClaimTemplate]:
        templates: list[ClaimTemplate] = []
        for _, name in pod.claims():
            if name.endswith(f"-{pod.name}"):
                claim = self._snapshot.find(kinds.CLAIM, name, pod.namespace)
                spec = claim.get("spec", {}).copy() if claim else {}
                spec.pop("volumeName", None)
                templates.append({"metadata": {"name": name.removesuffix(f"-{pod.name}")}, "spec": spec})
        return templates

    def _refusal(self, workload: Workload) -> str:
        """Return why a workload's Pods are refused today, unless a quota that is simulated explains that."""
        message = self._refusals.get(workload.key, "")
        is_simulated = " quota: " in message and self._snapshot.in_namespace(kinds.QUOTA, workload.namespace)
        return "" if is_simulated else message

    @cached_property
    def _refusals(self) -> dict[str, str]:
        return refusals_in(self._snapshot)


def _first_other(workload: Workload, pods: list[Pod], current: str) -> list[Pod]:
    return [pod for pod in pods if workload.hash_of(pod) != current][:1]


def _follows_its_template(workload: Workload) -> bool:
    """Return whether Pods that are all of one revision must be made from the present template."""
    return workload.strategy.type == ROLLING and workload.kind not in ("StatefulSet", "ReplicaSet")


def _has_template(found: WorkloadObject | None) -> bool:
    return found is not None and is_whole(found.get("spec", {}).get("template"))


def spec_of(snapshot: Snapshot, kind: str, found: WorkloadObject) -> WorkloadSpec:
    """Return a workload's spec. A CronJob stands for its next Job, and a Rollout may use a Deployment's template."""
    spec = found.get("spec", {})
    if "workloadRef" in spec:
        other = snapshot.find(kinds.DEPLOYMENT, spec["workloadRef"]["name"], found["metadata"]["namespace"])
        return spec | {"template": other.get("spec", {}).get("template", {}) if other else {}}
    if kind != "CronJob":
        return spec
    job = spec.get("jobTemplate", {}).get("spec", {})
    return cast(WorkloadSpec, job | {"suspend": spec.get("suspend", False)})
