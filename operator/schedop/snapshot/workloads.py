"""A workload: its kind, its templates and its strategy."""

import math
from typing import NamedTuple, Self

from schedop.pods.workloads import REVISION_LABELS
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.fields.workloads import RollingUpdate, WorkloadSpec
from schedop.snapshot.objects import Pod

ROLLING, RECREATE, ON_DELETE = "RollingUpdate", "Recreate", "OnDelete"
# The kinds whose revisions are ReplicaSets, and the kinds that run to an end.
WITH_REPLICA_SETS, JOBS = ("Deployment", "Rollout"), ("Job", "CronJob")
SCALABLE = (*WITH_REPLICA_SETS, "StatefulSet", "ReplicaSet", "ReplicationController")
ROLLABLE = (*WITH_REPLICA_SETS, "StatefulSet", "DaemonSet")
_REVISION_LABELS = {kind: label for label, kind in REVISION_LABELS.items()}
_REVISION_LABELS |= dict.fromkeys(("StatefulSet", "DaemonSet"), "controller-revision-hash")


def revision_label(kind: str) -> str:
    """Return the label by which a controller marks the Pods of one template, or "" if it has no such label."""
    return _REVISION_LABELS.get(kind, "")


def share_of(number_or_percentage: int | str, total: int) -> float:
    if isinstance(number_or_percentage, int):
        return number_or_percentage
    return int(number_or_percentage.removesuffix("%")) * total / 100


class Steps(NamedTuple):
    """By how many Pods a rollout may exceed the wanted number, and fall short of it."""

    surge: int
    unavailable: int


class Strategy(NamedTuple):
    type: str
    surge: int | str
    unavailable: int | str
    # A StatefulSet's Pods before this position keep their revision.
    partition: int = 0

    @classmethod
    def of(cls, kind: str, spec: WorkloadSpec) -> Self:
        written = spec.get("strategy") or spec.get("updateStrategy") or {}
        canary = written.get("canary", {})
        # Argo then keeps all old Pods until all new Pods are ready.
        if "blueGreen" in written or ("trafficRouting" in canary and not canary.get("dynamicStableScale")):
            return cls(ROLLING, "100%", 0)
        limits: RollingUpdate = written.get("rollingUpdate") or canary
        surge, unavailable = ("25%", "25%") if kind in WITH_REPLICA_SETS else (0, 1)
        return cls(
            written.get("type") or ROLLING,
            limits.get("maxSurge", surge),
            limits.get("maxUnavailable", unavailable),
            limits.get("partition", 0),
        )

    def steps(self, kind: str, replicas: int) -> Steps:
        rounded = math.ceil if kind == "DaemonSet" else math.floor
        surge, unavailable = math.ceil(share_of(self.surge, replicas)), rounded(share_of(self.unavailable, replicas))
        return Steps(surge, unavailable if surge or unavailable else 1)


class Revision(NamedTuple):
    """One template of a workload. For a Deployment, that is one ReplicaSet."""

    hash: str
    template: PodTemplate
    # Only a revision that is a ReplicaSet has its own number of replicas.
    replicas: int = 0
    # Why the API server refuses this template's Pods today, where the cause is a policy that is not simulated.
    refusal: str = ""


class Sample(NamedTuple):
    """A running Pod of a workload, which shows what webhooks add to a template."""

    pod: Pod
    template: PodTemplate
    # Whether the Pod is known to be made from that template.
    is_exact: bool


class Workload(NamedTuple):
    kind: str
    namespace: str
    name: str
    spec: WorkloadSpec
    # The number of Pods that should run. A DaemonSet follows its nodes instead.
    replicas: int
    # The current revision is last.
    revisions: tuple[Revision, ...]
    # False if the input lacks the template, so that a running Pod stands in for the template.
    has_template: bool = True
    # False for a controller that is not Kubernetes' own or Argo Rollouts.
    is_modelled: bool = True
    sample: Sample | None = None
    is_paused: bool = False
    # A StatefulSet's Pods, in the order of their ordinals.
    pod_names: tuple[str, ...] = ()
    # A Job's Pods that have failed, and whether the Job has failed with them.
    failures: int = 0
    has_failed: bool = False
    # The Pods that the controller last could not create, and the API server's reason.
    refused: int = 0
    refusal: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"

    @property
    def kubectl_name(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def template(self) -> PodTemplate:
        return self.revisions[-1].template

    @property
    def strategy(self) -> Strategy:
        return Strategy.of(self.kind, self.spec)

    def hash_of(self, pod: Pod) -> str:
        return pod.labels.get(revision_label(self.kind), "")

    def is_current(self, pod: Pod) -> bool:
        return self.kind not in ROLLABLE or self.hash_of(pod) == self.revisions[-1].hash

    def scaled(self, replicas: int) -> "Workload":
        """Return the workload with another number of replicas. Its largest ReplicaSet takes the difference."""
        largest = max(reversed(self.revisions), key=lambda revision: revision.replicas)
        count = max(largest.replicas + replicas - self.replicas, 0)
        revisions = tuple(
            revision._replace(replicas=count) if revision is largest else revision for revision in self.revisions
        )
        first = self.spec.get("ordinals", {}).get("start", 0)
        ordinals = range(first, first + replicas) if self.kind == "StatefulSet" else ()
        names = tuple(f"{self.name}-{ordinal}" for ordinal in ordinals)
        return self._replace(replicas=replicas, revisions=revisions, pod_names=names)

    def with_template(self, template: PodTemplate, new_hash: str) -> "Workload":
        """Return the workload with a new current revision, which its controller then rolls out."""
        earlier = self.revisions if self.kind in ROLLABLE else ()
        revisions = (*earlier, Revision(new_hash, template))
        return self._replace(revisions=revisions, is_paused=self.spec.get("paused", False))


def pods_at_once(job: WorkloadSpec, succeeded: int = 0) -> int:
    """Return how many Pods a Job runs at the same time."""
    parallelism = job.get("parallelism", 1)
    return max(min(parallelism, job["completions"] - succeeded), 0) if "completions" in job else parallelism
