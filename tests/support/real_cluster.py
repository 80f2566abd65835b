"""The real API server, controllers and scheduler, with stand-ins for the kubelets and for a provisioner."""

import json
import time
from collections import Counter
from contextlib import contextmanager

from schedop.controlplane.plane import ControlPlane
from schedop.gojson.values import dig, list_at
from schedop.pods.workloads import workload_of
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.snapshot.kinds import KINDS
from tests.support.api import Api
from tests.support.generated import ZONE
from tests.support.harness import LEAN_GO, condition
from tests.support.untidy import CLUSTER_WIDE, DRIVER, manifest

_CONTROLLERS = "deployment replicaset statefulset daemonset job disruption resourcequota"
_CONTROLLERS += " persistentvolume-binder taint-eviction-controller"
_OF_A_NAMESPACE = (
    "CronJob Job Deployment ReplicaSet StatefulSet DaemonSet HorizontalPodAutoscaler PodDisruptionBudget ResourceQuota "
    "LimitRange Pod PersistentVolumeClaim"
).split()
UNREACHABLE = "node.kubernetes.io/unreachable"
# The scheduler's back-off is one second, so nothing more happens after a silence of this length.
QUIET_SECONDS = 1.3


class _Plane(ControlPlane):
    environment = LEAN_GO

    def start_api_server(self):
        flags = "--disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount"
        super().start_api_server(flags, "--default-unreachable-toleration-seconds=0")


def path_of(kind, namespace=None, name=""):
    return KINDS[kind].resource._replace(namespace=namespace).path(name)


@contextmanager
def real_cluster(minor=34):
    with _Plane(minor) as plane:
        controllers = f"--controllers={','.join(_CONTROLLERS.split())}"
        plane.start_component("kube-controller-manager", controllers, "--resource-quota-sync-period=2s")
        connection = {"kubeconfig": str(plane.kubeconfig), "qps": -1}
        config = {"apiVersion": API_VERSION, "kind": KIND, "clientConnection": connection, "podMaxBackoffSeconds": 1}
        (plane.folder / "scheduler.json").write_text(json.dumps(config))
        plane.start_component("kube-scheduler", "--config=scheduler.json")
        cluster = RealCluster(plane)
        cluster.create(*CLUSTER_WIDE)
        yield cluster


class RealCluster:
    def __init__(self, plane):
        self.plane, self.api, self.namespace = plane, Api(plane.kubeconfig), None
        # The kubelets of these nodes do nothing.
        self.lost = set()

    def create(self, *objects):
        for item in objects:
            self.api.request("POST", path_of(item["kind"], item["metadata"].get("namespace")), item)

    def items(self, kind):
        namespace = self.namespace if kind in _OF_A_NAMESPACE else None
        return self.api.request("GET", path_of(kind, namespace))["items"]

    def patch(self, kind, name, fields, part=""):
        self.api.patch(path_of(kind, self.namespace if kind in _OF_A_NAMESPACE else None, name) + part, fields)

    def start_anew(self, namespace):
        """Delete all nodes, volumes and workloads, and go on in this namespace."""
        for kind in _OF_A_NAMESPACE if self.namespace else ():
            self.api.request(
                "DELETE", path_of(kind, self.namespace), gracePeriodSeconds="0", propagationPolicy="Background"
            )
        while self.namespace and (pods := self.items("Pod")):
            for pod in pods:
                self.patch("Pod", pod["metadata"]["name"], {"metadata": {"finalizers": None}})
            for kind in ("ReplicaSet", "Pod"):
                self.api.request("DELETE", path_of(kind, self.namespace), gracePeriodSeconds="0")
        for kind in ("PersistentVolume", "Node"):
            self.api.request("DELETE", path_of(kind))
        if namespace != self.namespace:
            self.create(manifest("Namespace", namespace))
        self.namespace, self.lost = namespace, set()

    def build(self, untidy, quota_share=0.35):
        self.start_anew(untidy.namespace)
        self.create(*untidy.nodes, *untidy.settings, *untidy.workloads)
        pods = self.settle(
            lambda: self.pending_or_running() >= {workload["metadata"]["name"] for workload in untidy.workloads}
        )
        if untidy.dice.random() < quota_share:
            cores = sum(int(cpu.removesuffix("m")) / (1000 if "m" in cpu else 1) for cpu in map(_cpu_of, pods))
            self.create(untidy.quota(len(pods), cores))
            self.settle(lambda: all(dig(quota, "status", "used") for quota in self.items("ResourceQuota")), quiet=0)

    def pending_or_running(self):
        return {found["metadata"]["labels"]["app"] for found in self.items("Pod")}

    def settle(self, is_done=lambda: True, patience=30, quiet=QUIET_SECONDS, meanwhile=lambda: None):
        """Run the stand-ins until no Pod has changed for a while and `is_done` holds, or until the time limit."""
        begun = changed = time.monotonic()
        seen = None
        while True:
            meanwhile()
            pods = self._play_kubelets()
            if (now := {(pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]) for pod in pods}) != seen:
                seen, changed = now, time.monotonic()
            is_quiet = time.monotonic() - changed >= quiet
            if is_quiet and (is_done() or time.monotonic() - begun > patience):
                return pods
            assert time.monotonic() - begun < 10 * patience, "the cluster does not come to rest"
            time.sleep(0.08 if time.monotonic() - changed < 0.4 else 0.25)

    def _play_kubelets(self):
        pods = self.items("Pod")
        for pod in pods:
            name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
            if not node or node in self.lost:
                continue
            if "deletionTimestamp" in pod["metadata"]:
                self.patch("Pod", name, {"status": {"phase": "Failed"}}, "/status")
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                self._unless_in_conflict("DELETE", path_of("Pod", self.namespace, name), options)
            elif pod["status"]["phase"] == "Pending":
                now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                status = {"phase": "Running", "startTime": now, "conditions": [{"type": "Ready", "status": "True"}]}
                self.patch("Pod", name, {"status": status}, "/status")
        if any(not pod["spec"].get("nodeName") and "Claim" in str(pod["spec"].get("volumes")) for pod in pods):
            self._play_provisioner()
        return pods

    def _unless_in_conflict(self, *request):
        """Return whether the API server allowed the request."""
        try:
            self.api.request(*request)
        except AssertionError as refusal:
            if not any(f'"code":{code}' in str(refusal) for code in (409, 429, 500)):
                raise
            return False
        return True

    def _play_provisioner(self):
        for claim in self.items("PersistentVolumeClaim"):
            node = dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node")
            if node and not claim["spec"].get("volumeName"):
                zone = self.api.request("GET", path_of("Node", name=node))["metadata"]["labels"][ZONE]
                term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
                name, wanted = f"pvc-{claim['metadata']['uid']}", claim["spec"]
                spec = {
                    "accessModes": wanted["accessModes"],
                    "capacity": wanted["resources"]["requests"],
                    "storageClassName": wanted["storageClassName"],
                    "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
                    "csi": {"driver": DRIVER, "volumeHandle": name},
                    "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
                }
                self._unless_in_conflict(
                    "POST", path_of("PersistentVolume"), manifest("PersistentVolume", name, spec=spec)
                )

    def taint(self, name, *taints, **spec):
        present = list_at(self.api.request("GET", path_of("Node", name=name)), "spec", "taints")
        self.patch("Node", name, {"spec": {"taints": [*present, *taints], **spec}})

    def lose(self, names):
        """Do what the node lifecycle controller does when kubelets fall silent."""
        self.lost |= set(names)
        for name in names:
            self.taint(name, {"key": UNREACHABLE, "effect": "NoSchedule"})
        for pod in self.items("Pod"):
            if pod["spec"].get("nodeName") in names:
                self.patch(
                    "Pod",
                    pod["metadata"]["name"],
                    {"status": {"conditions": [{"type": "Ready", "status": "False"}]}},
                    "/status",
                )
        for name in names:
            self.taint(name, {"key": UNREACHABLE, "effect": "NoExecute"})

    def drain(self, names):
        """Evict as `kubectl drain` does, but without its five seconds between tries. Return the Pods that stay."""
        for name in names:
            self.taint(name, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}, unschedulable=True)
        left = []

        def evict():
            left[:] = [evicted for evicted in left if not self._evict(evicted)]

        for name in names:
            left += [
                found
                for found in self.items("Pod")
                if found["spec"].get("nodeName") == name and "/DaemonSet/" not in key_of(found)
            ]
            self.settle(meanwhile=evict, quiet=0.5)
        self.settle(meanwhile=evict)
        return left

    def _evict(self, pod):
        metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        present = self.api.request("GET", path := path_of("Pod", self.namespace, metadata["name"]))
        is_gone = dig(present, "metadata", "uid") != pod["metadata"]["uid"]
        return is_gone or self._unless_in_conflict("POST", f"{path}/eviction", eviction)

    def unplaced(self):
        """The number of Pods of each workload that the scheduler has refused."""
        pods = (found for found in self.items("Pod") if not found["spec"].get("nodeName"))
        return Counter(
            key_of(pod) for pod in pods if condition(pod, "PodScheduled") and "deletionTimestamp" not in pod["metadata"]
        )

    def failed_jobs(self):
        jobs = self.items("Job")
        failed = (job for job in jobs if condition(job, "FailureTarget") or condition(job, "Failed"))
        return {f"{self.namespace}/Job/{job['metadata']['name']}" for job in failed}


def key_of(pod):
    return workload_of(pod["metadata"]) or f"{pod['metadata']['namespace']}/Pod/{pod['metadata']['name']}"


def _cpu_of(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
