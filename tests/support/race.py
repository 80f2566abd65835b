"""Two real schedulers that want the same room."""

import itertools
from collections import Counter
from contextlib import contextmanager

from schedop.controlplane.processes import free_port
from tests.support.api import Api
from tests.support.clusters import sandbox_cluster
from tests.support.harness import condition, configured, eventually, pod
from tests.support.routing import DEFAULT, counted
from tests.support.shop import HOST, thing

OURS, PODS = "ours", "/api/v1/namespaces/default/pods"
_numbers = itertools.count()


def start_guard(cluster):
    address, log = f"127.0.0.1:{free_port()}", cluster.sandbox.log("guard")
    before = log.read_text().count(": serving") if log.exists() else 0
    cluster.sandbox.start_guard(f"--listen={address}")
    cluster.sandbox.wait("the guard", lambda: log.read_text().count(": serving") > before)
    cluster.guard_metrics = f"http://{address}/metrics"


def bindings(cluster, outcome):
    return counted(cluster.guard_metrics, f'schedop_guard_bindings_total{{outcome="{outcome}"}}')


@contextmanager
def guarded_cluster(**options):
    with sandbox_cluster(**options) as cluster:
        cluster.sandbox.install_guard()
        start_guard(cluster)
        cluster.start_operator()
        cluster.settle(OURS, configured())
        eventually(lambda: condition(cluster.get("schedprof", OURS), "Guarded").get("status") == "True")
        yield cluster


class Pool:
    """Nodes that only this pool's Pods can use."""

    def __init__(self, cluster):
        self.name, self._api = f"pool-{next(_numbers)}", Api(cluster.kubeconfig)

    def add_node(self, **room):
        name, room = f"node-{next(_numbers)}", {"cpu": "4", "memory": "16Gi", "pods": "110"} | room
        node = thing("v1", "Node", name, status={"capacity": room, "allocatable": room})
        node["metadata"]["labels"] = {HOST: name, "pool": self.name}
        self._api.request(
            "POST", "/api/v1/nodes", node | {"spec": {"taints": [{"key": "pool", "effect": "NoSchedule"}]}}
        )
        return name

    def pod(self, scheduler, cpu="1", labels=None, **fields):
        own = {"nodeSelector": {"pool": self.name}, "tolerations": [{"key": "pool", "operator": "Exists"}]}
        return pod(scheduler, cpu, {"pool": self.name} | (labels or {}), **own, **fields)

    def create(self, *pods):
        for made in pods:
            self._api.request("POST", PODS, made)

    def pods(self):
        return self._api.request("GET", PODS, labelSelector=f"pool={self.name}")["items"]

    def bound(self):
        return [found for found in self.pods() if found["spec"].get("nodeName")]

    def delete(self, selector=""):
        self._api.request("DELETE", PODS, labelSelector=f"pool={self.name}{selector}")

    def remove(self):
        self.delete()
        self._api.request("DELETE", "/api/v1/nodes", labelSelector=f"pool={self.name}")


def apart_from(**labels):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def race(cluster, percent, *, nodes_join, nodes=10):
    """Let twice as many Pods wait as there will be room for, and count what goes wrong once the room comes."""
    pool, places = Pool(cluster), 4 * nodes
    if not nodes_join:
        pool.create(*(pool.pod(DEFAULT, "4", {"role": "filler"}, nodeName=pool.add_node()) for _ in range(nodes)))
    schedulers = [OURS if number * percent % 100 < percent else DEFAULT for number in range(2 * places)]
    lonely = {"labels": {"role": "lonely"}, **apart_from(role="lonely")}
    pool.create(*(pool.pod(name, **(lonely if number % 5 == 0 else {})) for number, name in enumerate(schedulers)))
    eventually(lambda: all(condition(found, "PodScheduled") for found in pool.pods()))
    if nodes_join:
        for _ in range(nodes):
            pool.add_node()
    else:
        pool.delete(",role=filler")

    def is_settled():
        pods = pool.pods()
        phases = Counter(
            found["status"]["phase"] for found in pods if found["metadata"]["labels"].get("role") != "filler"
        )
        is_retrying = any(condition(found, "PodScheduled").get("reason") == "SchedulerError" for found in pods)
        return phases["Running"] == places and not is_retrying

    eventually(is_settled)
    bound = pool.bound()
    lonely_nodes = [found["spec"]["nodeName"] for found in bound if found["metadata"]["labels"].get("role") == "lonely"]
    pool.remove()
    return Counter(
        bound=len(bound), without_room=len(bound) - places, together=len(lonely_nodes) - len(set(lonely_nodes))
    )


def slow_to_stop(made, seconds):
    made["spec"]["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": seconds}}}
    made["spec"]["terminationGracePeriodSeconds"] = 60
    return made


@contextmanager
def preempting(cluster, scheduler, slow_seconds=8):
    """A Pod of `scheduler` preempts two Pods that end at different times, while other Pods wait for room."""
    cluster.send("apply", thing("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000))
    pool = Pool(cluster)
    node = pool.add_node()
    pool.create(*(slow_to_stop(pool.pod(DEFAULT, "2", nodeName=node), seconds) for seconds in (1, slow_seconds)))
    pool.create(*(slow_to_stop(pool.pod(DEFAULT, "2"), 2) for _ in range(6)))
    eventually(lambda: all(condition(found, "PodScheduled") for found in pool.pods()))
    preemptor = pool.pod(scheduler, "4", priorityClassName="urgent")
    pool.create(preemptor)
    yield pool, preemptor
    pool.remove()


def victims_of(cluster, scheduler, seconds=40):
    """Return how many Pods are gone once the preemptor is bound, or None if it is not bound in time."""
    with preempting(cluster, scheduler) as (pool, preemptor):
        try:
            eventually(lambda: all(cluster.nodes_of([preemptor])), seconds)
        except AssertionError:
            return None
        return 9 - len([found for found in pool.pods() if "deletionTimestamp" not in found["metadata"]])
