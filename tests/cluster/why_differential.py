"""Holds `schedop why` to the real control plane, on generated workloads. `make why-differential` runs it.

Each checked fix is carried out on a fresh copy of the cluster, with the printed commands and the real kubectl. Then all
of the workload's Pods must be bound, and no other Pod may be gone, except those that the fix names.
"""

import argparse
import copy
import json
import signal
import subprocess
import sys
import time
from collections import Counter

import jsonpatch

from schedop.controlplane.plane import ControlPlane
from schedop.gojson.values import dig, list_at
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.snapshot.kinds import KINDS, WITHOUT_NAMESPACE
from tests.support.api import Api
from tests.support.harness import LEAN_GO, condition
from tests.support.offline import schedop
from tests.support.stuck_pods import DRIVER, HOST, PRIORITY_CLASSES, SUBJECT, thing
from tests.support.stuck_workloads import WorkloadCase

_PATIENCE, _POLL, _QUIET = 45, 0.05, 0.5
# A new node does not wake a Pod that other Pods' anti-affinity has refused. By default, that Pod waits five minutes.
_RETRY = "--pod-max-in-unschedulable-pods-duration=1s"
_OWNERS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet")


class _Plane(ControlPlane):
    environment = LEAN_GO

    def start_api_server(self):
        super().start_api_server("--disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount")

    def start_components(self):
        self.start_component("kube-controller-manager", f"--controllers={','.join(_OWNERS).lower()}")
        connection = {"kubeconfig": str(self.kubeconfig), "qps": -1}
        config = {"apiVersion": API_VERSION, "kind": KIND, "clientConnection": connection, "podMaxBackoffSeconds": 1}
        (self.folder / "scheduler.json").write_text(json.dumps(config))
        self.start_component("kube-scheduler", "--config=scheduler.json", _RETRY)


def _path(kind, name=""):
    return KINDS[kind].resource._replace(namespace=None if kind in WITHOUT_NAMESPACE else "default").path(name)


def _is_own(pod):
    return pod["metadata"]["name"].startswith(SUBJECT) and "deletionTimestamp" not in pod["metadata"]


def _node_of(pod):
    return pod["spec"].get("nodeName")


class RealCluster:
    def __init__(self, plane):
        self.plane, self.api, self.kinds = plane, Api(plane.kubeconfig), {"Pod", "ReplicaSet"}
        while self.api.request("GET", "/api/v1/namespaces/default") is None:
            time.sleep(_POLL)
        for priority_class in PRIORITY_CLASSES:
            self.api.request("POST", _path("PriorityClass"), priority_class)

    def create(self, found):
        kind = found["kind"]
        self.kinds.add(kind)
        if kind == "Pod":
            found["spec"]["terminationGracePeriodSeconds"] = 0
        self.api.request("POST", _path(kind), found | {"apiVersion": KINDS[kind].api_version})
        if kind != "Node" and "status" in found:
            self.api.patch(f"{_path(kind, found['metadata']['name'])}/status", {"status": found["status"]})

    def items(self, kind):
        return self.api.request("GET", _path(kind))["items"]

    def clear(self, kinds, is_meant=lambda _: True):
        """Delete objects until the controllers have stopped making new ones."""
        while left := [(kind, item) for kind in kinds for item in self.items(kind) if is_meant(item)]:
            for kind, item in left:
                path = _path(kind, item["metadata"]["name"])
                self.api.request("DELETE", path, gracePeriodSeconds="0", propagationPolicy="Background")
                if item["metadata"].get("finalizers"):
                    self.api.patch(path, {"metadata": {"finalizers": None}})

    def build(self, case):
        """Replace all objects with those of the case, apart from its subject."""
        self.clear([*(owner for owner in _OWNERS if owner in self.kinds), "Pod"])
        self.clear(self.kinds - {*_OWNERS, "Pod"})
        self.api.request("DELETE", "/apis/apps/v1/namespaces/default/controllerrevisions")
        self.kinds = {"Pod", "ReplicaSet"}
        for item in sorted(case.everything()[:-1], key=lambda created: created["kind"] == "Pod"):
            self.create(item)
        for name in case.terminating:
            self.api.request("DELETE", _path("Pod", name))
        for neighbour in case.neighbours:
            self.create(neighbour)
            name = neighbour["metadata"]["name"]
            self.settle(lambda pods, name=name: any(_node_of(p) and name in p["metadata"]["name"] for p in pods), 0)
        time.sleep(0.1)  # The scheduler must see the obstacles before it sees the subject.

    def start(self, case, is_created=False):
        """Create the subject, and return all Pods once each of its Pods is bound or refused."""
        if not is_created:
            self.create(case.subject())
        pods = self.settle(lambda pods: self._is_answered(case, pods))
        for patch in case.later:
            self.api.patch(_path(case.kind, SUBJECT), patch)
            pods = self.settle(lambda pods: self._is_answered(case, pods))
        return pods

    def _is_answered(self, case, pods):
        own = list(filter(_is_own, pods))
        is_never_queued = {"missing_device_claim", "slipped_scheduler"} & set(case.causes)
        is_held = {"terminating_pod", "nominated_pod"} & set(case.causes)
        answered = (
            _node_of(pod) or (condition(pod, "PodScheduled") and (is_held or "nominatedNodeName" not in pod["status"]))
            for pod in own
        )
        return bool(own or case.kind == "DaemonSet") and bool(is_never_queued or all(answered))

    def settle(self, is_done, quiet=_QUIET):
        """Act as the kubelets until `is_done` holds and no Pod has changed for a while, or until the time limit."""
        begun, changed, seen = time.monotonic(), 0, None
        while True:
            pods = self.items("Pod")
            for pod in pods:
                if _node_of(pod) and pod["status"]["phase"] == "Pending":
                    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                    self.api.patch(f"{_path('Pod', pod['metadata']['name'])}/status", {"status": status})
            if "PersistentVolumeClaim" in self.kinds:
                self._bind_volumes()
            if (now := {(pod["metadata"]["uid"], _node_of(pod), pod["status"]["phase"]) for pod in pods}) != seen:
                seen, changed = now, time.monotonic()
            if (time.monotonic() - changed >= quiet and is_done(pods)) or time.monotonic() - begun > _PATIENCE:
                return pods
            time.sleep(_POLL if time.monotonic() - changed < 0.2 else 3 * _POLL)

    def _bind_volumes(self):
        """Do what the volume controller and a provisioner do, once the scheduler has chosen a node."""
        volumes = self.items("PersistentVolume")
        chosen = {dig(volume, "spec", "claimRef", "name"): volume["metadata"]["name"] for volume in volumes}
        for claim in (claim for claim in self.items("PersistentVolumeClaim") if not claim["spec"].get("volumeName")):
            name, spec = claim["metadata"]["name"], claim["spec"]
            if dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node"):
                made = {"accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]}
                made["csi"] = {"driver": DRIVER, "volumeHandle": name}
                self.create(thing("PersistentVolume", name, spec=made))
                chosen[name] = name
            if name in chosen:
                done = {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}}
                self.api.patch(_path("PersistentVolumeClaim", name), done | {"spec": {"volumeName": chosen[name]}})
                self.api.patch(f"{_path('PersistentVolumeClaim', name)}/status", {"status": {"phase": "Bound"}})

    def why(self, pod):
        done = schedop("why", pod["metadata"]["name"], "-o", "json", "--kubeconfig", self.plane.kubeconfig)
        assert done.code == 0, done.err
        return json.loads(done.out)

    def why_before_the_scheduler(self, case):
        scheduler = self.plane.processes["kube-scheduler"]
        scheduler.send_signal(signal.SIGSTOP)
        try:
            self.create(case.subject())
            return self.why(case.pod)
        finally:
            scheduler.send_signal(signal.SIGCONT)

    def carry_out(self, case, fix, asked):
        """Do what a fix says, and return what went wrong with its commands."""
        for number, wanted in enumerate(fix["addNodes"] or ()):
            new = copy.deepcopy(next(item for item in case.everything() if item["metadata"]["name"] == wanted["like"]))
            name, taints = f"new-{number}", list_at(new, "spec", "taints")
            new["metadata"] = {"name": name, "labels": new["metadata"]["labels"] | {HOST: name} | wanted["labels"]}
            self.create(new | {"spec": {"taints": [taint for taint in taints if "unschedulable" not in taint["key"]]}})
            for item in case.objects:
                if (item["kind"], item["metadata"]["name"]) == ("CSINode", wanted["like"]):
                    self.create(item | {"metadata": {"name": name}})
        if fix["podPatch"] and case.kind in ("Pod", "Job"):
            self._create_again(case, fix, asked)
        variables = {"PATH": f"{self.plane.kubectl_path.parent}:/usr/bin:/bin", "HOME": str(self.plane.folder)}
        command, quiet = ["sh", "-ec", "\n".join(fix["commands"])], subprocess.DEVNULL
        with subprocess.Popen(command, env=variables, stdout=quiet, stderr=subprocess.PIPE, text=True) as shell:
            self.settle(lambda _: shell.poll() is not None, quiet=0)
            shell.kill()
            return f"a command failed: {shell.stderr.read()}" if shell.wait() else ""

    def _create_again(self, case, fix, asked):
        """Create a Pod again with the JSON Patch applied, or a Job with the YAML applied."""
        if case.kind == "Pod":
            changed = case.pod | {"spec": jsonpatch.apply_patch(asked, fix["podPatch"])["spec"]}
        else:
            patch = ["patch", "--local", "-f", "-", "-o", "json", "-p", fix["yaml"]]
            changed = json.loads(self.plane.kubectl(*patch, stdin=json.dumps(case.subject())))
        self.clear([case.kind, "Pod"][case.kind == "Pod" :], lambda item: item["metadata"]["name"].startswith(SUBJECT))
        self.create(changed)

    def is_complete(self, case, pods):
        own, found = list(filter(_is_own, pods)), self.api.request("GET", _path(case.kind, SUBJECT))
        wanted = {"Pod": 1, "DaemonSet": dig(found, "status", "desiredNumberScheduled")}.get(case.kind, case.replicas)
        others = (pod for pod in pods if pod["metadata"]["name"].startswith("small-"))
        return len(own) == wanted and all(map(_node_of, [*own, *others]))

    def what_went_wrong(self, case, fix, before):
        if failure := self.carry_out(case, fix, _waiting(before)[0]):
            return failure
        for node in self.items("Node") if fix["uncordon"] else ():  # The node lifecycle controller would do the same.
            taints = [taint for taint in list_at(node, "spec", "taints") if "unschedulable" not in taint["key"]]
            if not node["spec"].get("unschedulable"):
                self.api.patch(_path("Node", node["metadata"]["name"]), {"spec": {"taints": taints}})
        after = self.settle(lambda pods: self.is_complete(case, pods))
        if not self.is_complete(case, after):
            return f"Pods still wait: {[condition(waiting, 'PodScheduled') for waiting in _waiting(after)][:1]}"
        kept = {found["metadata"]["uid"] for found in after}
        gone = {
            f"default/{p['metadata']['name']}" for p in before if p["metadata"]["uid"] not in kept and not _is_own(p)
        }
        return f"these Pods are gone: {gone}" if gone - set(fix["endPods"] or ()) else ""


def _waiting(pods):
    return sorted((pod for pod in pods if _is_own(pod) and not _node_of(pod)), key=lambda p: p["metadata"]["name"])


def _checked(answer):
    return [fix for fix in answer["fixes"] if fix["checked"]]


def run_case(cluster, seed, counts):
    """Yield each disagreement."""
    case = WorkloadCase(seed, cluster.plane.minor)
    cluster.build(case)
    early = cluster.why_before_the_scheduler(case) if case.kind == "Pod" else None
    pods = cluster.start(case, is_created=bool(early))
    counts.update({"cases": 1, "stuck": bool(_waiting(pods)), case.kind: 1})
    answer = early or (cluster.why(_waiting(pods)[0]) if _waiting(pods) else {"schedulable": True})
    if answer["schedulable"] == bool(_waiting(pods)):
        yield f"{case.kind} {case.causes}: why says that schedulable is {answer['schedulable']}"
    if not _waiting(pods):
        return
    counts.update(fixed=bool(_checked(answer)), unknown=answer["schedulable"] is None)
    for place in range(len(_checked(answer))):
        if place:  # The commands name Pods, and those names differ in each copy of the cluster.
            cluster.build(case)
            pods = cluster.start(case)
            answer = cluster.why(_waiting(pods)[0]) if _waiting(pods) else {"fixes": []}
        for fix in _checked(answer)[place : place + 1]:
            counts.update(fixes=1, commands=len(fix["commands"]))
            if failure := cluster.what_went_wrong(case, fix, pods):
                yield f"{case.kind} {case.causes}: after `{fix['summary']}`, {failure}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minor", type=int)
    parser.add_argument("seeds", type=int, nargs="+", help="a range: START STOP [STEP]")
    options, counts = parser.parse_args(), Counter(disagreements=0)
    with _Plane(options.minor) as plane:
        cluster = RealCluster(plane)
        plane.start_components()
        for seed in range(*options.seeds):
            for text in run_case(cluster, seed, counts):
                counts.update(disagreements=1)
                print(f"1.{options.minor}, seed {seed}, {text}", file=sys.stderr, flush=True)
    print(json.dumps({key: int(count) for key, count in counts.items()}))
    sys.exit(bool(counts["disagreements"]))
