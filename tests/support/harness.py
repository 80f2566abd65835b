"""Drives a cluster through real kubectl, as a user would. Only what is polled goes over a kept connection."""

import argparse
import itertools
import json
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from schedop.api.names import API_VERSION, KIND, PROFILE_LABEL, REVISION_LABEL, TEST_POD_NAMESPACE, TRIAL_LABEL
from schedop.api.names import SCHEDULER_NAMESPACE as NAMESPACE
from schedop.gojson.values import dig
from schedop.state.history import RevisionRecord
from tests.support.api import KINDS, Api

ROOT = Path(__file__).parents[2]
CHILDREN = "deployments,configmaps,services,poddisruptionbudgets,controllerrevisions"
PATIENCE = 120
# A hand-over takes three seconds, or a Lease's fifteen if the leader was killed. The rest is for a busy machine.
LONGEST_WAIT = 30
# For tests that wait for a Pod to count as stuck. A busy machine must still answer a Pod well within this time.
STUCK_AFTER = 20
LEAN_GO = {"GOGC": "400", "GOMAXPROCS": "1"}
_POLL = 0.15
_PODS = "/api/v1/namespaces/default/pods"
_numbers = itertools.count()
_GET = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_GET.add_argument("words", nargs="+")
_GET.add_argument("-n", default="default")
_GET.add_argument("-l", default="")
_GET.add_argument("--field-selector", default="")


def eventually(check, seconds=PATIENCE):
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds}s: {check.__code__}"
        time.sleep(_POLL)
    return result


def steadily(check, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check()
        time.sleep(_POLL)


def condition(found, kind):
    return next((entry for entry in dig(found, "status", "conditions") or [] if entry["type"] == kind), {})


def is_ready(pod):
    return condition(pod, "Ready").get("status") == "True" and "deletionTimestamp" not in pod["metadata"]


def weighted(weight, replicas=1, **workload):
    """Return a spec whose only setting is the weight of one plugin."""
    plugins = {"score": {"enabled": [{"name": "ImageLocality", "weight": weight}]}}
    return {"config": {"profiles": [{"plugins": plugins}]}, "workload": {"replicas": replicas, **workload}}


def configured(replicas=1, **config):
    return {"config": config, "workload": {"replicas": replicas}}


def with_args(plugin, args):
    return configured(profiles=[{"pluginConfig": [{"name": plugin, "args": args}]}])


def only_on(key, value, operator="In"):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return with_args("NodeAffinity", {"addedAffinity": required})


def unproved(spec):
    return spec | {"rollout": {"proof": False}}


def unpullable(number=1, replicas=1):
    return {"workload": {"replicas": replicas, "image": f"registry.invalid/missing-{number}"}}


def missing_plugin(replicas=1):
    """Return a valid spec on which upstream's binary exits."""
    return {
        "customPlugins": [{"name": "NotBuiltIn"}],
        "ignoreWarnings": ["StockImage"],
        "config": {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "NotBuiltIn"}]}}}]},
        "workload": {"replicas": replicas},
    }


def megabyte_of_mistakes():
    return {"config": {f"mistake{number:08}": "x" * 10 for number in range(35_000)}}


def profile(name, spec, **metadata):
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name, **metadata}, "spec": spec}


def pod(scheduler, cpu="1m", labels=None, limits=None, **spec):
    resources = {"requests": {"cpu": cpu}, "limits": limits or {}}
    container = {"name": "app", "image": "registry.k8s.io/pause:3.10", "resources": resources}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"pod-{next(_numbers)}", "labels": labels or {}},
        "spec": {"schedulerName": scheduler, "terminationGracePeriodSeconds": 0, "containers": [container], **spec},
    }


def workload(name, scheduler, replicas=1, kind="Deployment", **pod_fields):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(scheduler, **pod_fields)["spec"]}
    if kind == "CronJob":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


# The API server accepts this, and the scheduler fails on it.
_NOT_A_NUMBER = {"matchExpressions": [{"key": "size", "operator": "Gt", "values": ["1.5"]}]}
BAD_AFFINITY = {
    "affinity": {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": _NOT_A_NUMBER}]
        }
    }
}
_PROBES = {
    "labelSelector": {"matchLabels": {"schedop.io/probe": "true"}},
    "namespaces": [TEST_POD_NAMESPACE],
    "topologyKey": "kubernetes.io/os",
}
AGAINST_TEST_PODS = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_PROBES]}}}
WITH_A_CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def quota(namespace, pods):
    metadata = {"name": "pods", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": pods}}}


def stand_in_crd(group, version, kind, plural, scope="Namespaced"):
    """Another project's CRD, without its schema."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    annotations = {"api-approved.kubernetes.io": "unapproved, for a test"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": annotations},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


class Cluster:
    def __init__(self, kubectl, kubeconfig):
        self._kubectl, self.kubeconfig = str(kubectl), Path(kubeconfig)
        self._written, self._api = {}, Api(kubeconfig)

    def attempt(self, *arguments, stdin=""):
        environment = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.kubeconfig.parent), "PATH": "/usr/bin:/bin"}
        return subprocess.run(
            [self._kubectl, *arguments], input=stdin, env=environment | LEAN_GO, capture_output=True, text=True
        )

    def kubectl(self, *arguments, stdin=""):
        done = self.attempt(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def send(self, verb, *objects, flags=()):
        return self.kubectl(
            verb, "-f", "-", *flags, stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def get(self, *arguments):
        """Return what `kubectl get` would return for these arguments."""
        options, unknown = _GET.parse_known_args(arguments)
        kinds, names = [KINDS.get(word) for word in options.words[0].split(",")], options.words[1:]
        if unknown or not all(kinds) or len(names) > 1:
            return json.loads(self.kubectl("get", *arguments, "--ignore-not-found", "-o", "json") or "null")
        if names:
            return self._api.get(kinds[0], options.n, names[0])
        selectors = {"labelSelector": options.l, "fieldSelector": options.field_selector}
        return {"items": [item for kind in kinds for item in self._api.get(kind, options.n, "", **selectors)]}

    def items(self, *arguments):
        return dig(self.get(*arguments), "items") or []

    def apply(self, name, spec, **metadata):
        self._written[name] = profile(name, spec, **metadata)
        self.send("apply", self._written[name])

    def delete(self, name, *flags):
        self._written.pop(name, None)
        self.kubectl("delete", "schedprof", name, f"--timeout={PATIENCE}s", *flags)

    def wait(self, name, reason="RolledOut", seconds=PATIENCE):
        """Return the profile, once Ready has this reason for its latest generation."""
        deadline = time.monotonic() + seconds
        while True:
            found = self.get("schedprof", name)
            ready = condition(found, "Ready")
            if (ready.get("reason"), ready.get("observedGeneration")) == (reason, found["metadata"]["generation"]):
                return found
            assert time.monotonic() < deadline, f"wanted {reason}, but the status is {json.dumps(found['status'])}"
            time.sleep(_POLL)

    def settle(self, name, spec, reason="RolledOut", seconds=PATIENCE):
        self.apply(name, spec)
        return self.wait(name, reason, seconds)

    def annotate(self, name, key, value):
        self.kubectl("annotate", "schedprof", name, f"{key}={value}", "--overwrite")
        self._written[name]["metadata"].setdefault("annotations", {})[key] = value

    def owned(self, kinds, name):
        return self.items(kinds, "-n", NAMESPACE, "-l", f"{PROFILE_LABEL}={name},!{TRIAL_LABEL}")

    def active_revisions(self, name):
        return [
            revision
            for revision in self.owned("controllerrevisions", name)
            if not RevisionRecord.read(revision).is_retired
        ]

    def deployment(self, name):
        return self.get("deployment", f"schedop-{name}", "-n", NAMESPACE)

    def delete_deployment(self, name):
        self.kubectl("delete", "deployment", f"schedop-{name}", "-n", NAMESPACE)

    def children(self, name):
        """Return a value that any write by the operator changes, and that other controllers' status writes do not."""
        return {
            (child["kind"], child["metadata"]["name"], child["metadata"]["uid"]): child["metadata"].get("generation")
            if child["kind"] in ("Deployment", "PodDisruptionBudget")
            else child["metadata"]["resourceVersion"]
            for child in self.owned(CHILDREN, name)
        }

    def ready_pods(self, name, revision=None):
        pods = [found for found in self.owned("pods", name) if is_ready(found)]
        return [pod for pod in pods if revision in (None, pod["metadata"]["labels"][REVISION_LABEL])]

    def nodes_of(self, pods):
        found = (self.get("pod", pod["metadata"]["name"]) for pod in pods)
        return [dig(item, "spec", "nodeName") for item in found]

    def place(self, scheduler, count=1, cpu="1m", within=PATIENCE, **fields):
        """Creates Pods, and returns their nodes once all have one."""
        pods = [pod(scheduler, cpu, **fields) for _ in range(count)]
        for made in pods:
            self._api.request("POST", _PODS, made)
        return eventually(lambda: all(nodes := self.nodes_of(pods)) and nodes, within)

    def bind(self, asked):
        """Does what a bind extender does with its arguments."""
        path = f"/api/v1/namespaces/{asked['PodNamespace']}/pods/{asked['PodName']}/binding"
        self._api.request("POST", path, {"metadata": {"name": asked["PodName"]}, "target": {"name": asked["Node"]}})

    def share_of_a_node(self, percent):
        """Return a share of one node as a CPU request. Each node of kind has the machine's cores, which may be two."""
        cores = int(self.items("nodes")[0]["status"]["capacity"]["cpu"])
        return f"{cores * percent * 10}m"

    @contextmanager
    def repeating(self, action, pause):
        """Runs `action` again and again in the background, and fails if it ever does."""
        done, failures = threading.Event(), []

        def repeat():
            try:
                action()
                while not done.wait(pause):
                    action()
            except Exception as failure:
                failures.append(failure)

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        assert not failures

    @contextmanager
    def existing(self, *objects):
        self.send("create", *objects)
        try:
            yield
        finally:
            self.send("delete", *objects, flags=["--wait=false"])

    @contextmanager
    def always_serving(self, name, revision=None):
        """Check throughout that a scheduler Pod is ready and that new Pods get bound."""

        def check():
            assert self.ready_pods(name, revision), "no scheduler Pod is ready"

        with self.repeating(check, 0.3), self.repeating(lambda: self.place(name, within=LONGEST_WAIT), 1):
            yield

    @contextmanager
    def flowing(self, scheduler, pause=1, **fields):
        """Keep creating Pods without waiting for them, and check at the end that each Pod has a node."""
        created = []

        def create():
            created.append(pod(scheduler, **fields))
            self._api.request("POST", _PODS, created[-1])

        with self.repeating(create, pause):
            yield
        eventually(lambda: all(self.nodes_of(created)))

    def rollout_states(self, name):
        """Return the state of each stored revision, the latest last."""
        stored = sorted(self.owned("controllerrevisions", name), key=lambda revision: revision["revision"])
        return [RevisionRecord.read(revision).state for revision in stored]

    def events(self, name, reason):
        found = self.items("events", f"--field-selector=involvedObject.name={name},reason={reason}")
        return [event["message"] for event in found]

    def trial_objects(self, name=None):
        selector = f"{TRIAL_LABEL}={name}" if name else TRIAL_LABEL
        return [found["metadata"]["name"] for found in self.items("pods,configmaps", "-n", NAMESPACE, "-l", selector)]

    def clean_up(self):
        """Remove what a test created, and check that the operator has written only the status of each profile."""
        live = {item["metadata"]["name"]: item for item in self.items("schedprof")}
        written, self._written = self._written, {}
        self._api.request("DELETE", KINDS["schedprof"].path())
        self._api.request("DELETE", _PODS, gracePeriodSeconds="0")
        # A later test's profile of the same name would take these over.
        for kind in CHILDREN.split(","):
            self._api.request("DELETE", KINDS[kind].path(), labelSelector=PROFILE_LABEL)
        for name, ours in written.items():
            metadata = live[name]["metadata"]
            metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
            assert live[name].get("spec") == ours["spec"]
            for key in ("labels", "annotations", "finalizers", "ownerReferences"):
                assert (metadata.get(key) or None) == ours["metadata"].get(key)
            assert {
                field.get("subresource") for field in metadata["managedFields"] if field["manager"] == "schedop"
            } <= {"status"}
