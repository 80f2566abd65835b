"""Made-up days of rollouts, replica changes and Jobs. Each config gets the same events."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from schedop.savings.replay_input import ReplayInput
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import SAFE_TO_EVICT, PodTemplate
from schedop.snapshot.fields.workloads import WorkloadSpec
from schedop.snapshot.mobility import an_autoscaler_may_evict
from schedop.snapshot.objects import gpus_in
from schedop.snapshot.workloads import JOBS, WITH_REPLICA_SETS, Revision, Workload

DAY, HOURS = 24, 48
# An eviction must not take a Job out of the load.
ENDLESS_RETRIES: WorkloadSpec = {"backoffLimit": 2**31 - 1}
_JOB_CORES, _LONGEST_JOB = (0.5, 1, 1, 2, 4), 4


class Intensity(NamedTuple):
    # How far replica counts swing in a day, as a share.
    swing: float
    # The cores of Jobs, as a share of the cores that the snapshot's Pods request.
    jobs: float


LOADS = {"calm": Intensity(0.1, 0), "busy": Intensity(0.4, 0.1)}


class Hour(NamedTuple):
    replicas: dict[str, int]
    # The cores of each Job that starts, and the hour in which that Job ends.
    jobs: list[tuple[float, int]]
    rollouts: list[str]
    # The user's own Jobs that end and start again.
    reruns: Sequence[str] = ()


class Load(NamedTuple):
    hours: list[Hour]
    may_evict_jobs: bool


def generated_load(replay: ReplayInput, intensity: Intensity, seed: int) -> Load:
    """Return two days in which each Deployment rolls out daily, and half of the Deployments follow a daily wave.

    Each of the user's Jobs runs all the time, and starts anew once a day.
    """
    dice = random.Random(f"load-{seed}")
    usual = Counter(pod.workload or "" for pod in replay.replayed if pod.workload_kind in WITH_REPLICA_SETS)
    names = dice.sample(sorted(usual), len(usual))
    ranges = _ranges(replay, names, usual)
    phases = {name: dice.gauss(0, 0.5) for name in ranges}
    cores, own_jobs = _cores_in_use(replay), jobs_of(replay)
    hours, owed = [], 0.0
    for hour in range(HOURS):
        shares = {name: 1 + intensity.swing * math.sin(hour * math.tau / DAY + phase) for name, phase in phases.items()}
        replicas = {
            name: min(max(round(usual[name] * shares[name]), least), most) for name, (least, most) in ranges.items()
        }
        jobs, owed = [], owed + intensity.jobs * cores / ((1 + _LONGEST_JOB) / 2) * dice.uniform(0, 2)
        while owed > 0:
            jobs.append((dice.choice(_JOB_CORES), hour + dice.randint(1, _LONGEST_JOB)))
            owed -= jobs[-1][0]
        hours.append(Hour(replicas, jobs, names[hour % DAY :: DAY], own_jobs[hour % DAY :: DAY]))
    return Load(hours, _may_evict_jobs(replay))


def jobs_of(replay: ReplayInput) -> list[str]:
    return sorted({pod.workload or "" for pod in replay.replayed if pod.workload_kind in JOBS})


def _cores_in_use(replay: ReplayInput) -> float:
    """Return the cores of the running Pods without GPUs. A Pending Pod's request may be a mistake of any size."""
    cores = sum(pod.requests.get("cpu", 0) for pod in replay.replayed if pod.node and not gpus_in(pod.requests))
    return min(cores, sum(node.cores for node in replay.nodes))


def _ranges(replay: ReplayInput, names: list[str], usual: Counter[str]) -> dict[str, tuple[int, int]]:
    """Return the replica ranges of the Deployments that follow a wave: all with an HPA, and half of the rest."""
    ranges = {name: (min(usual[name], 2), 2 * usual[name]) for name in names[::2]}
    for autoscaler in replay.snapshot.of(kinds.AUTOSCALER):
        spec = autoscaler["spec"]
        name = "/".join(
            [autoscaler["metadata"]["namespace"], spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"]]
        )
        if name in usual:
            ranges[name] = min(spec.get("minReplicas") or 1, 2 * usual[name]), spec["maxReplicas"]
    return ranges


def _may_evict_jobs(replay: ReplayInput) -> bool:
    """Return whether the made-up Jobs may be evicted. They are like most of the snapshot's Jobs."""
    jobs = [pod for pod in replay.replayed if pod.workload_kind in JOBS]
    return 2 * sum(map(an_autoscaler_may_evict, jobs)) >= len(jobs)


def made_up_job(name: str, namespace: str, cores: float, *, may_be_evicted: bool) -> Workload:
    requests = {"cpu": f"{cores * 1000:.0f}m", "memory": f"{cores * 2048:.0f}Mi"}
    template: PodTemplate = {
        "metadata": {"annotations": {} if may_be_evicted else {SAFE_TO_EVICT: "false"}},
        "spec": {"containers": [{"name": "job", "resources": {"requests": requests, "limits": requests}}]},
    }
    return Workload("Job", namespace, name, ENDLESS_RETRIES, 1, (Revision("", template),))
