"""A stand-in for kube-scheduler and the trials' proxy. It knows the election, node affinity, cores and extenders."""

import asyncio
from contextlib import contextmanager
from functools import cache

from schedop.api import names
from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import dig, list_at, map_at
from schedop.kubeclient.meta import condition
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.pending import has_volume_claim
from schedop.pods.requests import requests_of
from schedop.proof.trial import ProxyAddress
from schedop.resources.revision import lease_of, unique_names_in
from tests.support.fake.time import now
from tests.support.fake.workloads import is_ready
from tests.support.offline import load

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# The Lease lasts long, so that a test of many minutes has few renewals to process.
_LEASE_SECONDS, _RENEW_SECONDS = 50, 20
_parsed = cache(load)


def _meets(node, affinity):
    values = node["metadata"]["labels"] | {"metadata.name": node["metadata"]["name"]}

    def holds(term):
        needs = [*list_at(term, "matchExpressions"), *list_at(term, "matchFields")]
        return all((values.get(need["key"]) in need["values"]) == (need["operator"] == "In") for need in needs)

    return any(map(holds, list_at(affinity, _REQUIRED, "nodeSelectorTerms") or [{}]))


def _manages(extender, pod):
    managed = {resource["name"] for resource in list_at(extender, "managedResources")}
    return not managed or not managed.isdisjoint(map_at(pod, "spec", "containers", 0, "resources", "requests"))


def _cores(pod):
    return requests_of(pod["spec"]).get("cpu", 0)


def _stated(reason, message):
    return {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}


class Schedulers:
    address = ProxyAddress("192.0.2.1", 8443, "a certificate")

    def __init__(self, api):
        self.is_proxy_reachable = True
        # Every pending Pod that a trial was shown.
        self.tried = []
        self._api = api
        # By the last part of an extender's URL: whether the extender answers a call about a Pod with an error.
        # "idle" answers that it has bound the Pod, and has not. Any other extender cannot be reached.
        self.fails = {"ok": lambda verb, pod: False, "idle": lambda verb, pod: False}
        # The revisions whose leaders renew their Lease and answer no Pod.
        self.silent = set()

    def run(self):
        pods = self._api.all("pods", names.SCHEDULER_NAMESPACE)
        for scheduler in filter(is_ready, pods):
            revision, lease = (
                scheduler["metadata"]["labels"].get(names.REVISION_LABEL),
                lease_of(unique_names_in(scheduler)),
            )
            if lease and self._leads(scheduler, lease) and revision not in self.silent:
                self._schedule(scheduler)

    @contextmanager
    def serving(self, pod_uid, view):
        task = asyncio.create_task(self._run_trial(pod_uid, view))
        try:
            yield
        finally:
            task.cancel()

    async def _run_trial(self, pod_uid, view):
        await asyncio.sleep(1)
        trials = self._api.all("pods", names.SCHEDULER_NAMESPACE)
        config = next((self._config_of(pod) for pod in trials if pod["metadata"]["uid"] == pod_uid), None)
        if not (config and self.is_proxy_reachable):
            return
        view.has_called, view.version.value = True, view.version.value or "1"
        bound = {pod["metadata"]["uid"]: pod for pod in self._api.all("pods", fieldSelector="spec.nodeName!=")}
        with view.watch() as events:
            while True:
                event = await events.get()
                pod = event["object"]
                if event["type"] == "DELETED":
                    bound.pop(pod["metadata"]["uid"], None)
                elif pod["spec"]["nodeName"]:
                    bound[pod["metadata"]["uid"]] = pod
                else:
                    await asyncio.sleep(0.01)
                    self._answer_on_trial(view, pod, config, bound.values())

    def _answer_on_trial(self, view, pod, config, bound):
        self.tried.append(pod)
        [profile] = [found for found in config["profiles"] if found["schedulerName"] == pod["spec"]["schedulerName"]]
        name, outcome = pod["metadata"]["name"], self._attempt(pod, profile, list_at(config, "extenders"), bound)
        if isinstance(outcome, str) and not view.note_binding(name, outcome):
            outcome = _stated("SchedulerError", f'running Bind plugin "DefaultBinder": {view.refusal}')
        if isinstance(outcome, dict):
            view.note_status(name, {"status": {"conditions": [outcome]}})

    def _leads(self, scheduler, name):
        own, lease = scheduler["metadata"]["name"], self._api.get("leases", names.SCHEDULER_NAMESPACE, name)
        spec = map_at(lease, "spec")
        host = spec.get("holderIdentity", "").partition("_")[0]
        if host != own and is_ready(self._api.get("pods", names.SCHEDULER_NAMESPACE, host) or {}):
            return False
        if host != own:
            spec = {
                "holderIdentity": f"{own}_x",
                "acquireTime": timestamp(now()),
                "leaseDurationSeconds": _LEASE_SECONDS,
            }
        if spec.get("renewTime", "") < timestamp(now() - _RENEW_SECONDS):
            renewed = {"metadata": {"name": name}, "spec": spec | {"renewTime": timestamp(now())}}
            self._api.put("leases", renewed, names.SCHEDULER_NAMESPACE)
        return True

    def _config_of(self, scheduler):
        mounted = next(volume for volume in scheduler["spec"]["volumes"] if volume["name"] == names.CONFIG_VOLUME)
        config_map = self._api.get("configmaps", names.SCHEDULER_NAMESPACE, mounted["configMap"]["name"])
        return config_map and _parsed(config_map["data"][names.CONFIG_KEY])

    def _schedule(self, scheduler):
        config = self._config_of(scheduler)
        for profile in list_at(config, "profiles"):
            waiting = f"spec.nodeName=,spec.schedulerName={profile['schedulerName']}"
            for pod in self._api.all("pods", fieldSelector=waiting):
                outcome = self._attempt(pod, profile, list_at(config, "extenders"), [])
                if isinstance(outcome, str):
                    bound = {"spec": pod["spec"] | {"nodeName": outcome}, "status": {"phase": "Running"}}
                    self._api.put("pods", pod | bound)
                elif outcome:
                    self._answer(pod, outcome)

    def _attempt(self, pod, profile, extenders, bound):
        """Return a node's name, a PodScheduled condition, or None for no answer."""
        spec = pod["spec"]
        if OVERSIZED in pod or spec.get("schedulingGates"):
            return None
        if refusal := self._why_no_node(pod, profile, bound):
            return _stated("Unschedulable", f"0/2 nodes are available: {refusal}.")
        if dig(spec, "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"):
            return _stated("SchedulerError", 'running PreScore plugin "NodeAffinity": invalid value')
        if has_volume_claim(spec):
            return _stated("SchedulerError", 'running PreBind plugin "VolumeBinding": deadline exceeded')
        for verb in ("filterVerb", "bindVerb"):
            for extender in (candidate for candidate in extenders if candidate.get(verb) and _manages(candidate, pod)):
                if failure := self._call(extender["urlPrefix"], extender[verb], pod):
                    return _stated("SchedulerError", failure)
                if verb == "bindVerb" and extender["urlPrefix"].endswith("/idle"):
                    return None
        return self._with_room(pod, profile, bound)[0]

    def _why_no_node(self, pod, profile, bound):
        """Say why no node fits a Pod. Here, an anti-affinity selects every Pod in the canaries' namespace."""
        has_anti_affinity = any(dig(other, "spec", "affinity", "podAntiAffinity") for other in bound)
        if has_anti_affinity and pod["metadata"]["namespace"] == names.TEST_POD_NAMESPACE:
            return "2 node(s) didn't satisfy existing pods anti-affinity rules"
        if not self._fitting(pod["spec"], profile):
            return "2 node(s) didn't match scheduler-enforced node affinity"
        return "" if self._with_room(pod, profile, bound) else "Insufficient cpu"

    def _with_room(self, pod, profile, bound):
        def has_room(node):
            return _cores(pod) + sum(_cores(other) for other in bound if other["spec"]["nodeName"] == node) <= 8

        return [node for node in self._fitting(pod["spec"], profile) if not _cores(pod) or has_room(node)]

    def _fitting(self, spec, profile):
        args = next(
            (entry["args"] for entry in list_at(profile, "pluginConfig") if entry["name"] == "NodeAffinity"), {}
        )
        affinities = dig(spec, "affinity", "nodeAffinity"), args.get("addedAffinity")
        return [
            node["metadata"]["name"]
            for node in self._api.objects["nodes"].values()
            if map_at(spec, "nodeSelector").items() <= node["metadata"]["labels"].items()
            and all(_meets(node, affinity) for affinity in affinities)
        ]

    def _call(self, url, verb, pod):
        fails = self.fails.get(url.rpartition("/")[2])
        if fails is None:
            return f'Post "{url}/{verb}": connection refused'
        code = 404 if verb not in ("filter", "bind") else 500 if fails(verb, pod) else None
        return f"failed {verb} with extender at URL {url}/{verb}, code {code}" if code else None

    def _answer(self, pod, stated):
        since = condition(pod, "PodScheduled").get("lastTransitionTime", timestamp(now()))
        self._api.put(
            "pods", pod | {"status": {"phase": "Pending", "conditions": [stated | {"lastTransitionTime": since}]}}
        )
