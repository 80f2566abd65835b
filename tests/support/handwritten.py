"""A second scheduler as people write one by hand, in parts that a test can change."""

from schedop.gojson.yaml_writer import to_yaml

RBAC = "rbac.authorization.k8s.io"
HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def packing(strategy="MostAllocated", **profile):
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    return {"profiles": [profile | {"pluginConfig": [fit]}]}


def enabling(*plugins, name="old"):
    return {
        "profiles": [{"schedulerName": name, "plugins": {"multiPoint": {"enabled": [{"name": p} for p in plugins]}}}]
    }


class HandWritten:
    def __init__(self, name="old", namespace="sched", **container):
        self.name, self.namespace = name, namespace
        election = {"resourceName": f"{name}-lock", "resourceNamespace": namespace}
        self.config = HEADER | {"leaderElection": election, "profiles": [{"schedulerName": name}]}
        self.container = {
            "name": "main",
            "image": "registry.k8s.io/kube-scheduler:v1.34.3",
            "command": ["kube-scheduler", "--config=/etc/old/config.yaml"],
            "volumeMounts": [{"name": "config", "mountPath": "/etc/old"}],
        } | container
        volumes = [{"name": "config", "configMap": {"name": name}}]
        self.pod = {"serviceAccountName": name, "containers": [self.container], "volumes": volumes}
        template = {"metadata": {"labels": {"app": name}}, "spec": self.pod}
        spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
        self.deployment = self.named("apps/v1", "Deployment", spec=spec)
        self.others = []

    def named(self, api_version, kind, name=None, **fields):
        place = {} if kind.startswith("Cluster") else {"namespace": self.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name or self.name, **place}, **fields}

    def grant(self, role, rules=None, kind="ClusterRole"):
        """Build a binding and its role. Without `rules`, the role is left out."""
        subjects = [{"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}]
        reference = {"apiGroup": RBAC, "kind": kind, "name": role}
        name = f"{self.name}-{role}"
        self.others.append(self.named(f"{RBAC}/v1", f"{kind}Binding", name, roleRef=reference, subjects=subjects))
        self.others += [self.named(f"{RBAC}/v1", kind, role, rules=rules)] if rules else []
        return self

    def with_usual_rights(self):
        leases = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create", "get", "update"]}
        self.grant("system:kube-scheduler").grant("system:volume-scheduler")
        return self.grant(f"{self.name}-leases", [leases], "Role")

    def objects(self):
        config_map = self.named("v1", "ConfigMap", data={"config.yaml": to_yaml(self.config)})
        return [self.named("v1", "ServiceAccount"), *self.others, config_map, self.deployment]
