"""Holds `schedop why` to the real API server and scheduler, on generated Pods. `make why-differential` runs it.

`why` answers before the real scheduler has seen the Pod. Then each checked fix is applied to a fresh copy of the cluster.
"""

import argparse
import copy
import json
import sys
import time
from collections import Counter

import jsonpatch

from schedop.controlplane.plane import ControlPlane
from schedop.gojson.values import dig, list_at
from schedop.snapshot.kinds import KINDS
from tests.support.api import Api
from tests.support.harness import LEAN_GO, condition
from tests.support.offline import schedop
from tests.support.stuck_pods import DRIVER, HOST, PRIORITY_CLASSES, SUBJECT, Case, thing

_PATIENCE, _POLL = 30, 0.03
# How long a Pod that has preempted others may take to be bound. Its back-off is one second.
_PREEMPTION_SECONDS = 20


class _Plane(ControlPlane):
    environment = LEAN_GO

    def start_api_server(self):
        super().start_api_server("--disable-admission-plugins=StorageObjectInUseProtection")


def _path(kind, name=""):
    is_namespaced = kind in ("Pod", "PersistentVolumeClaim", "CSIStorageCapacity", "ResourceClaim", "ReplicaSet")
    return KINDS[kind].resource._replace(namespace="default" if is_namespaced else None).path(name)


class RealCluster:
    def __init__(self, plane):
        self.plane, self.api, self.kinds = plane, Api(plane.kubeconfig), set()
        while self.api.request("GET", "/api/v1/namespaces/default") is None:
            time.sleep(_POLL)
        self.api.request("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        for each in PRIORITY_CLASSES:
            self.api.request("POST", _path("PriorityClass"), each)

    def create(self, found):
        kind = found["kind"]
        self.kinds.add(kind)
        if kind == "Pod":
            found["spec"]["terminationGracePeriodSeconds"] = 0
        created = self.api.request("POST", _path(kind), found | {"apiVersion": KINDS[kind].api_version})
        if kind != "Node" and "status" in found:
            self.api.patch(f"{_path(kind, found['metadata']['name'])}/status", {"status": found["status"]})
        return created

    def remove(self, kind, name):
        self.api.patch(_path(kind, name), {"metadata": {"finalizers": None}})
        self.api.request("DELETE", _path(kind, name), gracePeriodSeconds="0")

    def build(self, case):
        """Replace all objects with those of the case, apart from its subject."""
        for kind in sorted(self.kinds, key=lambda kind: kind != "Pod"):
            self.api.request("DELETE", _path(kind), gracePeriodSeconds="0")
            for each in self.api.request("GET", _path(kind))["items"]:
                self.remove(kind, each["metadata"]["name"])
        self.kinds.clear()
        for each in sorted(case.everything()[:-1], key=lambda each: each["kind"] == "Pod"):
            self.create(each)
        for name in case.terminating:
            self.api.request("DELETE", _path("Pod", name))

    def why(self):
        done = schedop("why", SUBJECT, "-o", "json", "--kubeconfig", self.plane.kubeconfig)
        assert done.code == 0, done.err
        return json.loads(done.out)

    def _bind_volumes(self):
        """Do what the volume controller and a provisioner do, once the scheduler has chosen a node."""
        volumes = self.api.request("GET", _path("PersistentVolume"))["items"]
        chosen = {dig(each, "spec", "claimRef", "name"): each["metadata"]["name"] for each in volumes}
        for claim in self.api.request("GET", _path("PersistentVolumeClaim"))["items"]:
            name, spec = claim["metadata"]["name"], claim["spec"]
            if not spec.get("volumeName") and dig(
                claim, "metadata", "annotations", "volume.kubernetes.io/selected-node"
            ):
                made = {"accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]}
                self.create(
                    thing("PersistentVolume", name, spec=made | {"csi": {"driver": DRIVER, "volumeHandle": name}})
                )
                chosen[name] = name
            if not spec.get("volumeName") and name in chosen:
                done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
                self.api.patch(
                    _path("PersistentVolumeClaim", name), {"metadata": done, "spec": {"volumeName": chosen[name]}}
                )

    def is_bound(self, gives_up):
        """Wait until the subject is bound, or until `gives_up` holds for it and the seconds that have passed."""
        begun = time.monotonic()
        while not dig(pod := self.api.request("GET", _path("Pod", SUBJECT)), "spec", "nodeName"):
            if gives_up(pod, time.monotonic() - begun):
                return False
            if "PersistentVolumeClaim" in self.kinds:
                self._bind_volumes()
            time.sleep(_POLL)
        return True

    def is_refused(self, pod, seconds):
        assert seconds < _PATIENCE + _PREEMPTION_SECONDS, f"the scheduler gave no answer: {pod['status']}"
        node = dig(pod, "status", "nominatedNodeName")
        if '"resourceClaimName": "gone"' in json.dumps(pod["spec"]):  # The scheduler never queues such a Pod.
            return seconds > 3
        if not node:
            return condition(pod, "PodScheduled").get("status") == "False"
        neighbours = self.api.request("GET", _path("Pod"), fieldSelector=f"spec.nodeName={node}")["items"]
        # A finalizer holds the victim for good.
        is_held = any(condition(each, "DisruptionTarget") and each["metadata"].get("finalizers") for each in neighbours)
        return seconds > (3 if is_held or "terminating" in str(pod["status"]) else _PREEMPTION_SECONDS)

    def fix_works(self, case, created, fix):
        self.build(case)
        if name := fix["uncordon"]:
            taints = list_at(self.api.request("GET", _path("Node", name)), "spec", "taints")
            kept = [each for each in taints if each["key"] != "node.kubernetes.io/unschedulable"]
            self.api.patch(_path("Node", name), {"spec": {"unschedulable": None, "taints": kept}})
        if wanted := fix["addNode"]:
            new = copy.deepcopy(next(each for each in case.everything() if each["metadata"]["name"] == wanted["like"]))
            new["metadata"] = {"name": "new", "labels": new["metadata"]["labels"] | {HOST: "new"} | wanted["labels"]}
            new["spec"] = {
                "taints": [each for each in list_at(new, "spec", "taints") if "unschedulable" not in each["key"]]
            }
            self.create(new)
        for key in fix["endPods"] or ():
            self.remove("Pod", key.partition("/")[2])
        time.sleep(0.1)  # So that the scheduler sees the obstacles before the Pod.
        spec = jsonpatch.apply_patch(created, fix["podPatch"] or [])["spec"]
        self.create(case.pod | {"spec": spec})
        return self.is_bound(lambda _, seconds: seconds > _PATIENCE)


def run_case(cluster, seed, counts):
    """Yield each disagreement."""
    case = Case(seed, cluster.plane.minor)
    cluster.build(case)
    created, found = cluster.create(case.pod), cluster.why()
    cluster.plane.start_component("kube-scheduler")
    try:
        is_bound = cluster.is_bound(cluster.is_refused)
        counts.update(cases=1, stuck=not is_bound)
        if found["schedulable"] != is_bound:
            yield f"{case.causes}: bound is {is_bound}, and why says {found['schedulable']}: {found['unknown']}"
        if is_bound:
            return
        found = cluster.why() if seed % 2 else found  # Users mostly ask once the Pod has its message.
        checked = [each for each in found["fixes"] if each["checked"]]
        counts.update(fixed=bool(checked), fixes=len(checked), safely=any(not each["givesUp"] for each in checked))
        counts.update(unexplained=any(" says: " in each["message"] for each in found["causes"]))
        for fix in checked:
            if not cluster.fix_works(case, created, fix):
                yield f"{case.causes}: this did not get the Pod bound: {fix['summary']}"
    finally:
        cluster.plane.stop("kube-scheduler")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minor", type=int)
    parser.add_argument("seeds", type=int, nargs="+", help="a range: START STOP [STEP]")
    options, counts = parser.parse_args(), Counter(disagreements=0)
    with _Plane(options.minor) as plane:
        cluster = RealCluster(plane)
        for seed in range(*options.seeds):
            for text in run_case(cluster, seed, counts):
                counts.update(disagreements=1)
                print(f"1.{options.minor}, seed {seed}, {text}", file=sys.stderr, flush=True)
    print(json.dumps({key: int(count) for key, count in counts.items()}))
    sys.exit(bool(counts["disagreements"]))
