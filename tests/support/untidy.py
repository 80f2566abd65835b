"""Manifests of small, untidy clusters that a seed makes up: budgets, quotas, zonal volumes, hard rules and priorities."""

import random

from schedop.snapshot.kinds import KINDS
from tests.support.generated import HOST, ZONE, container, node

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DRIVER = "disk.example.com"
DEDICATED = {"key": "dedicated", "value": "data", "effect": "NoSchedule"}


def manifest(kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, **fields}


CLUSTER_WIDE = [
    manifest("PriorityClass", "high", value=1000),
    manifest("PriorityClass", "low", value=-10),
    manifest("StorageClass", "zonal", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer"),
    manifest("RuntimeClass", "boxed", handler="boxed", overhead={"podFixed": {"cpu": "250m"}}),
]


def template(name, cpu="100m", **spec):
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container(cpu)], **spec}}


def owner(kind, name, pods, namespace="default", **spec):
    """A workload of any kind, with the Pod template `pods`."""
    if kind in ("Job", "CronJob"):
        spec["template"] = pods | {"spec": pods["spec"] | {"restartPolicy": "Never"}}
        whole = spec if kind == "Job" else {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
        return manifest(kind, name, namespace, spec=whole)
    return manifest(kind, name, namespace, spec={"selector": {"matchLabels": {"app": name}}, "template": pods, **spec})


def claim_template(name="data", storage_class="zonal"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"metadata": {"name": name}, "spec": spec | {"storageClassName": storage_class}}


def spread(name, key=ZONE, **fields):
    selector = {"matchLabels": {"app": name}}
    return [
        {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector, **fields}
    ]


def apart(name, key=HOST):
    return {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}}]}}


def budget(name, namespace="default", app=None, **spec):
    selector = {"matchLabels": {"app": app or name}}
    return manifest("PodDisruptionBudget", name, namespace, spec={"selector": selector, **spec})


def pool_node(name, cores, zone, pool="general", **fields):
    found = node(name, cores, zone, **fields)
    found["metadata"]["labels"]["pool"] = pool
    return found


class Untidy:
    def __init__(self, seed, nodes=(4, 7)):
        self.dice = dice = random.Random(seed)
        self.namespace, cores = f"team-{seed}", dice.choice([4, 4, 8])
        self.nodes = [pool_node(f"n{n}", cores, f"zone-{'abc'[n % 3]}") for n in range(dice.randint(*nodes))]
        self.nodes += [
            pool_node(f"d{n}", 4, f"zone-{'ab'[n]}", "data", taints=[DEDICATED]) for n in range(dice.choice([0, 2]))
        ]
        self.workloads = [self.deployment(f"web-{number}") for number in range(dice.randint(2, 3))]
        self.workloads += [self.stateful_set("db"), self.daemon_set("agent")]
        self.workloads += [self.job("batch")] * (dice.random() < 0.3)
        self.settings = [budget for workload in self.workloads if (budget := self._budget(workload))]
        if dice.random() < 0.4:
            limit = {"type": "Container", "defaultRequest": {"cpu": "500m"}, "max": {"memory": "1Gi"}}
            self.settings.append(manifest("LimitRange", "usual", self.namespace, spec={"limits": [limit]}))

    def quota(self, pods, cores):
        """A quota near what runs. Some are already exceeded, as after an administrator has lowered them."""
        more = self.dice.choice([-1, 0, 1, 3])
        hard = self.dice.choice([{"pods": str(pods + more)}, {"requests.cpu": f"{(cores + more) * 1000:.0f}m"}])
        return manifest("ResourceQuota", "team", self.namespace, spec={"hard": hard})

    def pods(self, name):
        # A quota counts a lost Pod until its grace period has passed.
        dice, spec = self.dice, {"terminationGracePeriodSeconds": 1}
        spec |= dice.choice([{}, {}, {"topologySpreadConstraints": spread(name)}, {"affinity": apart(name)}])
        spec |= dice.choice([{}, {}, {}, {"priorityClassName": "high"}, {"priorityClassName": "low"}])
        spec |= dice.choice([{}] * 5 + [{"runtimeClassName": "boxed"}, {"nodeSelector": {ZONE: "zone-a"}}])
        if self.nodes[-1]["metadata"]["labels"]["pool"] == "data" and dice.random() < 0.2:
            spec |= {"tolerations": [DEDICATED], "nodeSelector": {"pool": "data"}}
        return template(name, dice.choice(["250m", "500m", "1", "1500m"]), **spec)

    def deployment(self, name):
        steps = [{"maxSurge": 0, "maxUnavailable": 1}, {"maxSurge": 1, "maxUnavailable": 0}]
        strategy = self.dice.choice([{}, {}, {"type": "Recreate"}, *({"rollingUpdate": step} for step in steps)])
        return owner(
            "Deployment", name, self.pods(name), self.namespace, replicas=self.dice.randint(1, 4), strategy=strategy
        )

    def stateful_set(self, name):
        spec = {
            "replicas": self.dice.randint(1, 3),
            "podManagementPolicy": self.dice.choice(["OrderedReady", "Parallel"]),
        }
        spec |= {"volumeClaimTemplates": [claim_template()] * (self.dice.random() < 0.8)}
        return owner("StatefulSet", name, self.pods(name), self.namespace, **spec)

    def daemon_set(self, name):
        tolerations = self.dice.choice([[], [{"operator": "Exists"}]])
        return owner(
            "DaemonSet",
            name,
            template(name, self.dice.choice(["100m", "500m"]), tolerations=tolerations),
            self.namespace,
        )

    def job(self, name):
        spec = {"parallelism": self.dice.randint(1, 2), "backoffLimit": self.dice.choice([0, 6])}
        return owner("Job", name, self.pods(name), self.namespace, **spec)

    def _budget(self, workload):
        limit = self.dice.choice(
            [{"maxUnavailable": 1}, {"minAvailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": 0}]
        )
        is_covered = workload["kind"] in ("Deployment", "StatefulSet") and self.dice.random() < 0.4
        return budget(workload["metadata"]["name"], self.namespace, **limit) if is_covered else None
