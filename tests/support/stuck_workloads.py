"""The cases of stuck_pods.py with a workload in place of the Pod, and the causes that only a workload can have."""

import copy

from tests.support.generated import HOST, container
from tests.support.stuck_pods import CAUSES, REQUIRED, SUBJECT, Case, term
from tests.support.untidy import owner, template

KINDS = ("Deployment", "StatefulSet", "Pod", "DaemonSet", "Job", "Deployment", "ReplicaSet")
# The scheduler never queues such a Pod, or its devices can serve only one Pod.
_ONLY_FOR_A_POD = ("missing_device_claim", "too_few_devices")


class WorkloadCase(Case):
    def __init__(self, seed, minor):
        known = [*(name for name in CAUSES if minor >= 34 or "device" not in name), *FURTHER_CAUSES * 3]
        cause = known[seed % len(known)]
        # Each entry is an object to create before the subject, or a change to make once the subject's Pods exist.
        self.neighbours, self.later = [], []
        self.kind, self.replicas, self.settings = KINDS[seed % len(KINDS)], 1 + seed // 3 % 3, {}
        super().__init__(seed, minor, [cause] if cause in FURTHER_CAUSES else None, first=cause)
        if set(self.causes) & set(_ONLY_FOR_A_POD):
            self.kind = "Pod"
        self.spec["terminationGracePeriodSeconds"] = 0

    def subject(self):
        if self.kind == "Pod":
            return copy.deepcopy(self.pod)
        pods = {"metadata": {"labels": {"app": "web", "subject": "yes"}}, "spec": copy.deepcopy(self.spec)}
        number = {"Job": {"parallelism": self.replicas}, "DaemonSet": {}}.get(self.kind, {"replicas": self.replicas})
        strategies = {
            "StatefulSet": [{}, {"podManagementPolicy": "Parallel"}, {"updateStrategy": {"type": "RollingUpdate"}}],
            "DaemonSet": [{}, {}, {"updateStrategy": {"type": "OnDelete"}}],
            "Deployment": [{}, {}, {"strategy": {"type": "Recreate"}}],
        }
        strategy = self.settings or strategies.get(self.kind, [{}] * 3)[len(self.nodes) % 3]
        found = owner(self.kind, SUBJECT, pods, **number, **strategy)
        if "selector" in found["spec"]:
            found["spec"]["selector"] = {"matchLabels": {"subject": "yes"}}
        return found

    def slipped_unit(self, _):
        resource, size = self.dice.choice([("memory", "512Gi"), ("cpu", "500")])
        self.spec["containers"].insert(0, container(name="first"))
        self.spec["containers"][1]["resources"] = {"requests": {resource: size}, "limits": {resource: size}}

    def slipped_scheduler(self, _):
        self.spec["schedulerName"] = "default-schedular"

    def forgotten_toleration(self, _):
        for node in self.nodes[1:]:
            node["metadata"]["labels"]["pool"] = "data"
        self.taint(self.nodes[1:])
        self.spec["nodeSelector"] = {"pool": "data"}
        self.spec["tolerations"] = [{"key": "kept", "operator": "Exists"}]

    def scattered_room(self, blocked):
        self._request("cpu", "3")
        for number in range(len(blocked)):
            pods = template(f"small-{number}", "1200m", terminationGracePeriodSeconds=0)
            self.neighbours.append(owner(self.dice.choice(["Deployment", "StatefulSet"]), f"small-{number}", pods))

    def blocked_rollout(self, _):
        self.kind, self.replicas = self.dice.choice(["Deployment", "Deployment", "DaemonSet"]), len(self.nodes)
        limits = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        self.settings = {"strategy" if self.kind == "Deployment" else "updateStrategy": limits}
        if self.dice.random() < 0.5:
            self._affinity("podAntiAffinity")[REQUIRED] = [term("web", HOST)]
        else:
            self.spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        self.later.append({"spec": {"template": {"metadata": {"annotations": {"restarted": "yes"}}}}})

    def corrected_template(self, _):
        """The user has corrected the template, and the controller still waits for the old Pod."""
        self.kind, self.settings = "StatefulSet", {"podManagementPolicy": "OrderedReady"}
        self.spec["nodeSelector"] = {"pool": "gone"}
        self.later.append({"spec": {"template": {"spec": {"nodeSelector": None}}}})


FURTHER_CAUSES = [name for name in vars(WorkloadCase) if not name.startswith("_") and name != "subject"]
