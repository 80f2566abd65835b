"""A small scheduler in place of the binary, so that the simulated cluster has unit tests. tests/binaries has the real.

It knows only what the watch events have told it, so a change that is not sent shows in its answers.
"""

import json
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from schedop.gojson.values import dig, list_at
from schedop.replay import config, scheduler
from schedop.replay.bodies import QUESTION
from schedop.replay.fake_api_server import Attempt
from schedop.replay.markers import MARKER
from schedop.replay.scheduler_binary import SchedulerBinary
from schedop.snapshot import matching
from schedop.snapshot.fields.pods import REQUIRED
from schedop.snapshot.objects import CORDON_TAINT, Node, Pod
from schedop.snapshot.volumes import unmet_for_volume


@pytest.fixture
def fake_scheduler(monkeypatch):
    @asynccontextmanager
    async def session(simulated, server, profiles, extenders, flags):
        server.filters = {
            profile["schedulerName"]: [step["name"] for step in list_at(profile, "plugins", "filter", "enabled")]
            for profile in profiles
        }
        yield server

    monkeypatch.setattr(scheduler, "FakeApiServer", FakeScheduler)
    monkeypatch.setattr(scheduler, "session", session)
    monkeypatch.setattr(config, "scheduler_binary", lambda release: SchedulerBinary(Path("fake"), release))


class FakeScheduler:
    log = Path("/dev/null")

    def __init__(self, lists, verbs):
        self._verbs, self._attempts, self.filters = verbs, [], {}
        self._objects = {plural: {_key(item): item for item in items} for plural, items in lists.items()}
        self._pods = {key: Pod.of(pod, {}) for key, pod in self._objects["pods"].items()}

    async def next_attempt(self):
        return self._attempts.pop(0)

    def announce(self, kind, event_type, body):
        body, known = json.loads(json.dumps(body)), self._objects.setdefault(kind.plural, {})
        assert (_key(body) in known) == (event_type != "ADDED"), (event_type, _key(body))
        known[_key(body)] = body
        if event_type == "DELETED":
            del known[_key(body)]
        if kind.name == "Pod" and event_type == "DELETED":
            assert self._pods.pop(_key(body)).node == body["spec"].get("nodeName")
        elif kind.name == "Pod":
            pod = self._pods[_key(body)] = Pod.of(body, {})
            if not pod.node and not pod.nominated_node:
                self._attempts.append(self._try(pod, body))

    def _try(self, pod, body):
        if pod.namespace == MARKER:
            return Attempt(pod.name, None, "Too many pods, topology spread")
        self._nodes = {node["metadata"]["name"]: Node.of(node) for node in self._objects["nodes"].values()}
        others = [other for other in self._pods.values() if other.node in self._nodes]
        reasons = {name: self._refusal(pod, node, others) for name, node in self._nodes.items()}
        fitting = [name for name, reason in reasons.items() if not reason]
        if dig(body, "spec", "containers", 0, "resources", "limits", QUESTION):
            fitting = json.loads(self._verbs["filter"]({"Pod": body, "NodeNames": fitting}))["NodeNames"]
        if pod.scheduler_name.endswith("preempting"):
            victims = {name: found for name, node in self._nodes.items() if (found := self._victims(pod, node, others))}
            self._verbs["preempt"]({"Pod": body, "NodeNameToMetaVictims": victims})
        if not fitting:
            counts = ", ".join(f"{count} {text}" for text, count in Counter(filter(None, reasons.values())).items())
            return Attempt(pod.name, None, f"0/{len(reasons)} nodes are available: {counts}.")
        ranks = {rank["Host"]: rank["Score"] for rank in json.loads(self._verbs["rank"]({"NodeNames": fitting}))}
        best = max(fitting, key=lambda name: (-_used(others, name, "cpu") / self._nodes[name].cores, ranks[name]))
        self._pods[_key(body)] = pod._replace(node=best)
        return Attempt(pod.name, best)

    def _victims(self, pod, node, others):
        victims = [other for other in others if other.node == node.name and other.priority < pod.priority]
        if self._refusal(pod, node, [other for other in others if other not in victims]):
            return None
        for spared in sorted(victims, key=lambda victim: -victim.priority):
            if not self._refusal(pod, node, [other for other in others if other is spared or other not in victims]):
                victims.remove(spared)
        return {"Pods": [{"UID": victim.name} for victim in victims]}

    def _refusal(self, pod, node, others):
        plugins = (getattr(self, f"_{name}", None) for name in self.filters[pod.scheduler_name])
        return next((text for plugin in plugins if plugin and (text := plugin(pod, node, others))), "")

    def _NodeUnschedulable(self, pod, node, _):
        cordon = {"key": CORDON_TAINT, "effect": "NoSchedule"}
        is_tolerated = any(matching.tolerates(toleration, cordon) for toleration in pod.spec.get("tolerations", []))
        return node.is_cordoned and not is_tolerated and "node(s) were unschedulable"

    def _TaintToleration(self, pod, node, _):
        return matching.untolerated(node, pod) and "node(s) had untolerated taint(s)"

    def _NodeAffinity(self, pod, node, _):
        return not matching.has_the_labels(node, pod) and "node(s) didn't match Pod's node affinity/selector"

    def _NodePorts(self, pod, node, others):
        taken = {port for other in others if other.node == node.name for port in _ports(other)}
        return taken & _ports(pod) and "node(s) didn't have free ports"

    def _NodeResourcesFit(self, pod, node, others):
        ahead = (other for other in self._pods.values() if other.nominated_node and other.priority >= pod.priority)
        others = [*others, *(other._replace(node=other.nominated_node) for other in ahead)]
        for name, size in (pod.requests | {"pods": 1}).items():
            if (
                size
                and name != QUESTION
                and _used(others, node.name, name) + size > node.allocatable.get(name, 0) + 1e-9
            ):
                return f"Insufficient {name}"
        return ""

    def _VolumeBinding(self, pod, node, _):
        for _, name in pod.claims():
            claim = self._objects["persistentvolumeclaims"].get((pod.namespace, name))
            volume = self._objects["persistentvolumes"].get((None, dig(claim, "spec", "volumeName")))
            storage_class = self._objects["storageclasses"].get((None, dig(claim, "spec", "storageClassName")))
            if not volume and dig(storage_class, "volumeBindingMode") != "WaitForFirstConsumer":
                return "pod has unbound immediate PersistentVolumeClaims"
            if volume and (unmet_for_volume(volume, node) or not claim["metadata"].get("annotations")):
                return "node(s) didn't match PersistentVolume's node affinity"
        return ""

    def _InterPodAffinity(self, pod, node, others):
        for kind, is_wanted in (("podAffinity", True), ("podAntiAffinity", False)):
            for term in list_at(pod.spec, "affinity", kind, REQUIRED):
                if (node.labels.get(term["topologyKey"]) in self._domains(pod, term, others)) != is_wanted:
                    return "node(s) didn't match pod affinity rules"
        return ""

    def _PodTopologySpread(self, pod, node, others):
        for constraint in pod.spec.get("topologySpreadConstraints", []):
            key, counts = (
                constraint["topologyKey"],
                self._domains(pod, constraint, [p for p in others if not p.is_terminating]),
            )
            eligible = (n for n in self._nodes.values() if key in n.labels and matching.has_the_labels(n, pod))
            fewest = min((counts[n.labels[key]] for n in eligible), default=0)
            if (
                constraint["whenUnsatisfiable"] == "DoNotSchedule"
                and counts[node.labels.get(key)] + 1 - fewest > constraint["maxSkew"]
            ):
                return "node(s) didn't match pod topology spread constraints"
        return ""

    def _domains(self, pod, term, others):
        selected = (
            p for p in others if p.namespace == pod.namespace and matching.selects(term["labelSelector"], p.labels)
        )
        return Counter(self._nodes[other.node].labels.get(term["topologyKey"]) for other in selected)


def _key(found):
    return found["metadata"].get("namespace"), found["metadata"]["name"]


def _used(pods, node, resource):
    return sum((pod.requests | {"pods": 1}).get(resource, 0) for pod in pods if pod.node == node)


def _ports(pod):
    return {port["hostPort"] for container in pod.spec["containers"] for port in container["ports"]}
