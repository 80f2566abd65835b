"""Carries out default plans of `schedop shrink` on the real control plane. `make shrink-differential` runs it.

The printed script runs with the real kubectl. Then the nodes are deleted, every workload is restarted, every HPA's
target gets its maximum and every CronJob starts. If a Pod is then missing or Pending, the same cluster is built again
and goes through the same steps with all its nodes, to see whether that Pod could run before.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter

from schedop.gojson.values import dig
from schedop.snapshot.objects import Node
from schedop.snapshot.volumes import unmet_for_volume
from tests.support.generated import HOST, lone_pod
from tests.support.harness import is_ready
from tests.support.offline import schedop
from tests.support.real_cluster import key_of, path_of, real_cluster
from tests.support.untidy import Untidy, claim_template, manifest, owner, pool_node, template

GPU_TAINT = {"key": "gpu", "effect": "NoSchedule"}


class Hazardous(Untidy):
    """Each hazard is a method that adds its objects."""

    def __init__(self, seed):
        super().__init__(seed, nodes=(8, 11))
        self.later = []
        hazards = [
            self.scratch,
            self.autoscaled,
            self.nightly,
            self.local_disk,
            self.bare,
            self.tolerant,
            self.on_delete,
        ]
        for hazard in self.dice.sample(hazards, 3):
            hazard()

    def scratch(self):
        pods = template("cache", volumes=[{"name": "tmp", "emptyDir": {}}])
        self.workloads.append(owner("Deployment", "cache", pods, self.namespace))

    def autoscaled(self):
        spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web-0"}}
        self.settings.append(
            manifest(
                "HorizontalPodAutoscaler", "web", self.namespace, spec=spec | {"maxReplicas": self.dice.randint(5, 12)}
            )
        )

    def nightly(self):
        self.nodes.insert(0, pool_node("gpu", 4, "zone-a", "gpu", taints=[GPU_TAINT]))
        pods = template("nightly", "3", tolerations=[GPU_TAINT], nodeSelector={"pool": "gpu"})
        self.settings.append(owner("CronJob", "nightly", pods, self.namespace))

    def local_disk(self):
        wanted, term = claim_template(storage_class="")["spec"], {"key": HOST, "operator": "In", "values": ["n5"]}
        spec = {"accessModes": wanted["accessModes"], "capacity": {"storage": "1Gi"}, "local": {"path": "/data"}}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}
        self.settings += [
            manifest("PersistentVolume", "local", spec=spec),
            manifest("PersistentVolumeClaim", "idle", self.namespace, spec=wanted),
        ]

    def bare(self):
        self.workloads.append(lone_pod("debug", self.namespace, {"app": "debug"}, priorityClassName="high"))

    def tolerant(self):
        self.workloads.append(
            owner("Deployment", "any", template("any", tolerations=[{"operator": "Exists"}]), self.namespace)
        )

    def on_delete(self):
        self.workloads.append(
            owner("StatefulSet", "manual", template("manual"), self.namespace, updateStrategy={"type": "OnDelete"})
        )
        self.later.append(("StatefulSet", "manual", {"spec": {"template": template("manual", "99")}}))


def build(cluster, seed):
    untidy = Hazardous(seed)
    cluster.build(untidy, quota_share=0.2)
    for change in untidy.later:
        cluster.patch(*change)
    return untidy, cluster.settle(quiet=0.5)


def running(pods):
    return Counter(key_of(pod) for pod in pods if is_ready(pod))


def run_script(cluster, script):
    """Return what the script printed if it failed."""
    plane = cluster.plane
    variables = {"PATH": f"{plane.kubectl_path.parent}:/usr/bin:/bin", "HOME": str(plane.folder)}
    command = ["sh", "-c", script.replace("--timeout=15m", "--timeout=90s")]
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as shell:
        cluster.settle(lambda: shell.poll() is not None, patience=600)
        return shell.stderr.read() if shell.returncode else ""


def delete_nodes(cluster, names):
    for name in names:
        cluster.api.request("DELETE", path_of("Node", name=name))
        selector = f"spec.nodeName={name}"
        cluster.api.request("DELETE", path_of("Pod", cluster.namespace), gracePeriodSeconds="0", fieldSelector=selector)


def restart_and_peak(cluster, untidy):
    """Return the running Pods of each workload afterwards, and the workloads that have a Pending Pod."""
    for workload in untidy.workloads:
        if workload["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
            cluster.patch(
                workload["kind"],
                workload["metadata"]["name"],
                {"spec": {"template": {"metadata": {"annotations": {"restarted": "yes"}}}}},
            )
            cluster.settle(quiet=0.4)
    cluster.settle()
    for autoscaler in cluster.items("HorizontalPodAutoscaler"):
        cluster.patch(
            "Deployment",
            autoscaler["spec"]["scaleTargetRef"]["name"],
            {"spec": {"replicas": autoscaler["spec"]["maxReplicas"]}},
        )
    for cron_job in cluster.items("CronJob"):
        cluster.create(
            manifest(
                "Job", cron_job["metadata"]["name"], cluster.namespace, spec=cron_job["spec"]["jobTemplate"]["spec"]
            )
        )

    def jobs_are_complete():
        """A Job replaces a preempted Pod only after ten seconds."""
        jobs = (job for job in cluster.items("Job") if not job["status"].get("conditions"))
        return all(job["status"].get("active") == job["spec"]["parallelism"] for job in jobs)

    return running(cluster.settle(jobs_are_complete, patience=25)), set(cluster.unplaced())


def stranded_volumes(cluster):
    nodes = list(map(Node.of, cluster.items("Node")))
    bound = (volume for volume in cluster.items("PersistentVolume") if dig(volume, "spec", "claimRef"))
    return [volume["metadata"]["name"] for volume in bound if all(unmet_for_volume(volume, node) for node in nodes)]


def fewer(before, after):
    return sorted(key for key in before - after if "/DaemonSet/" not in key)


def run_case(cluster, seed, counts):
    """Return what went wrong, if anything did."""
    untidy, pods = build(cluster, seed)
    done, failed = schedop("shrink", "-o", "commands", "--kubeconfig", cluster.plane.kubeconfig), cluster.failed_jobs()
    assert done.code == 0, done.err
    names = [line.split()[3] for line in done.out.splitlines() if line.startswith("kubectl") and " drain " in line]
    counts.update(clusters=1, nodes=len(untidy.nodes), removed=len(names), shrunk=bool(names))
    if not names:
        return None
    if printed := run_script(cluster, done.out):
        return f"a drain failed: {printed}"
    delete_nodes(cluster, names)
    if lost := [
        *fewer(running(pods), running(cluster.settle())),
        *stranded_volumes(cluster),
        *(cluster.failed_jobs() - failed),
    ]:
        return f"the removal of {names} cost {lost}"
    (after, pending), failed = restart_and_peak(cluster, untidy), cluster.failed_jobs()
    if not (pending or failed or fewer(running(pods), after)):
        return None
    counts.update(compared=1)
    before, pending_before = restart_and_peak(cluster, build(cluster, seed)[0])
    if worse := [*fewer(before, after), *(pending - pending_before), *(failed - cluster.failed_jobs())]:
        return f"without {names}, these fare worse: {worse}"
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+", help="a range: START STOP [STEP]")
    counts, seeds = Counter(failures=0), range(*parser.parse_args().seeds)
    with real_cluster() as cluster:
        for seed in seeds:
            if text := run_case(cluster, seed, counts):
                counts.update(failures=1)
                print(f"seed {seed}, {text}", file=sys.stderr, flush=True)
    print(json.dumps({key: int(count) for key, count in counts.items()}))
    sys.exit(bool(counts["failures"]))
