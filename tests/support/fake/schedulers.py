"""A stand-in for kube-scheduler. It knows the election, node affinity and extenders, and nothing else."""

from functools import cache

from schedop.api import names
from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import dig, list_at, map_at
from schedop.kubeclient.meta import condition
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.pending import has_volume_claim
from schedop.resources.revision import claims_in, lease_of
from tests.support.fake.time import now
from tests.support.fake.workloads import is_ready
from tests.support.offline import load

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# Long, so that a test of many minutes has few renewals to process.
_LEASE_SECONDS, _RENEW_SECONDS = 50, 20
_parsed = cache(load)


def _meets(node, affinity):
    values = node["metadata"]["labels"] | {"metadata.name": node["metadata"]["name"]}

    def holds(term):
        needs = [*list_at(term, "matchExpressions"), *list_at(term, "matchFields")]
        return all((values.get(each["key"]) in each["values"]) == (each["operator"] == "In") for each in needs)

    return any(map(holds, list_at(affinity, _REQUIRED, "nodeSelectorTerms") or [{}]))


def _manages(extender, pod):
    managed = {each["name"] for each in list_at(extender, "managedResources")}
    return not managed or not managed.isdisjoint(map_at(pod, "spec", "containers", 0, "resources", "requests"))


def _disables(profile, point, plugin):
    return {"name": plugin} in list_at(profile, "plugins", point, "disabled")


class Schedulers:
    def __init__(self, api):
        self._api = api
        # By the last part of an extender's URL: whether the extender answers a call about a Pod with an error.
        # "idle" answers that it has bound the Pod, and has not. Any other extender cannot be reached.
        self.fails = {"ok": lambda verb, pod: False, "idle": lambda verb, pod: False}
        # The revisions whose leaders renew their Lease and answer no Pod.
        self.silent = set()

    def run(self):
        pods = self._api.all("pods", names.SCHEDULER_NAMESPACE)
        for scheduler in filter(is_ready, pods):
            revision, lease = scheduler["metadata"]["labels"].get(names.REVISION_LABEL), lease_of(claims_in(scheduler))
            if not lease or (self._leads(scheduler, lease) and revision not in self.silent):
                self._schedule(scheduler)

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

    def _schedule(self, scheduler):
        mounted = next(each for each in scheduler["spec"]["volumes"] if each["name"] == names.CONFIG_VOLUME)
        config_map = self._api.get("configmaps", names.SCHEDULER_NAMESPACE, mounted["configMap"]["name"])
        if config_map is None:
            return
        config = _parsed(config_map["data"][names.CONFIG_KEY])
        for profile in config["profiles"]:
            waiting = f"spec.nodeName=,spec.schedulerName={profile['schedulerName']}"
            for pod in self._api.all("pods", fieldSelector=waiting):
                self._attempt(pod, profile, list_at(config, "extenders"))

    def _attempt(self, pod, profile, extenders):
        spec = pod["spec"]
        if OVERSIZED in pod or (
            spec.get("schedulingGates") and not _disables(profile, "preEnqueue", "SchedulingGates")
        ):
            return None
        nodes = self._fitting(spec, profile)
        if not nodes:
            return self._answer(pod, "Unschedulable", "0/2 nodes are available: no node matches the node affinity.")
        if dig(spec, "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"):
            return self._answer(pod, "SchedulerError", 'running PreScore plugin "NodeAffinity": invalid value')
        if has_volume_claim(spec):
            return self._answer(pod, "SchedulerError", 'running PreBind plugin "VolumeBinding": deadline exceeded')
        for verb in ("filterVerb", "bindVerb"):
            for extender in (each for each in extenders if each.get(verb) and _manages(each, pod)):
                if failure := self._call(extender["urlPrefix"], extender[verb], pod):
                    return self._answer(pod, "SchedulerError", failure)
                if verb == "bindVerb" and extender["urlPrefix"].endswith("/idle"):
                    return None
        if spec.get("schedulingGates"):
            return self._answer(
                pod, "SchedulerError", 'running Bind plugin "B": pod has non-empty .spec.schedulingGates'
            )
        return self._api.put("pods", pod | {"spec": spec | {"nodeName": nodes[0]}, "status": {"phase": "Running"}})

    def _is_repelled(self, spec, profile):
        """Here an anti-affinity selects every gated Pod, on every node."""
        if not spec.get("schedulingGates") or _disables(profile, "filter", "InterPodAffinity"):
            return False
        return any(dig(each, "spec", "affinity", "podAntiAffinity") for each in self._api.objects["pods"].values())

    def _fitting(self, spec, profile):
        if self._is_repelled(spec, profile):
            return []
        args = next((each["args"] for each in list_at(profile, "pluginConfig") if each["name"] == "NodeAffinity"), {})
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

    def _answer(self, pod, reason, message):
        since = condition(pod, "PodScheduled").get("lastTransitionTime", timestamp(now()))
        stated = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        self._api.put(
            "pods", pod | {"status": {"phase": "Pending", "conditions": [stated | {"lastTransitionTime": since}]}}
        )
