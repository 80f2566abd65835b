"""A probe: a Pod that a trial schedules from end to end, and whose binding the API server refuses for its gate."""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.meta import condition
from schedop.pods.pending import has_volume_claim
from schedop.proof.shapes import REQUIRED, Shape
from schedop.proof.trial import TrialOwner
from schedop.resources.objects import RESTRICTED_CONTAINER, RESTRICTED_POD
from schedop.schedulers.kube_scheduler.messages import filter_reasons

_GATE = {"name": names.PROBE}
_REFUSED_FOR_ITS_GATE = "has non-empty .spec.schedulingGates"
# The cluster autoscaler buys no node for a Pod before this age, and Karpenter none for one with matchFields.
_NO_SCALE_UP = {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "87600h"}
_ANY_NODE = {"key": "metadata.name", "operator": "NotIn", "values": ["none.schedop.invalid"]}


class ProbeResult(IntEnum):
    """From worst to best."""

    # The API server does not take the probe.
    REFUSED = -1
    NO_ANSWER = 0
    ERROR = 1
    NO_FIT = 2
    PLACED = 3


class Answer(NamedTuple):
    result: ProbeResult
    words: str = ""


def probe(owner: TrialOwner, shape: Shape, alias: str, image: str, nodes: Sequence[str] = ()) -> Object:
    """Build a probe. The probe requests zero of each resource, so it fits a full node and still reaches an extender."""
    constraints = json.loads(shape.constraints)
    places = [{"key": "metadata.name", "operator": "In", "values": [node]} for node in nodes] or [_ANY_NODE]
    terms = [
        {"matchExpressions": expressions, "matchFields": [place]}
        for expressions in constraints.get("terms") or [[]]
        for place in places
    ]
    zeros = dict.fromkeys(shape.resources, "0")
    container = {
        "name": "never-runs",
        # A policy on registries already allows this one.
        "image": image,
        "command": ["/never-runs"],
        "resources": {"requests": {"cpu": "0", "memory": "0", **zeros}, "limits": zeros},
        "securityContext": RESTRICTED_CONTAINER,
    }
    spec = {
        "schedulerName": alias,
        "schedulingGates": [_GATE],
        "nodeSelector": constraints.get("nodeSelector", {}),
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
        "tolerations": constraints["tolerations"],
        "automountServiceAccountToken": False,
        "securityContext": RESTRICTED_POD,
        "containers": [container],
    }
    metadata = {"generateName": f"{owner.name}-", "annotations": _NO_SCALE_UP}
    return {"metadata": owner.metadata({names.PROBE: "true"}) | metadata, "spec": spec}


def canary(owner: TrialOwner, scheduler_name: str, image: str) -> Object:
    """Build a canary: a Pod for the serving scheduler that fits no node, and so only shows whether Pods get answers."""
    constraints = json.dumps({"nodeSelector": {names.CANARY_LABEL: "no-node-has-this"}, "tolerations": []})
    body = probe(owner, Shape(scheduler_name, (), constraints), scheduler_name, image)
    del body["spec"]["schedulingGates"]
    body["metadata"] |= {"generateName": f"{owner.name}-canary-", "labels": {names.CANARY_LABEL: owner.name}}
    return body


def harmful_rewrite(sent: Object, admitted: Object) -> str | None:
    """Return what an admission policy did that makes a probe or a canary unsafe or pointless, or None."""
    spec, sent_gates = admitted["spec"], sent["spec"].get("schedulingGates")
    containers = [*spec["containers"], *list_at(spec, "initContainers")]
    requests = [quantity for each in containers for quantity in map_at(each, "resources", "requests").values()]
    harms = {
        "removed its scheduling gate": sent_gates and _GATE not in list_at(spec, "schedulingGates"),
        "gave it a scheduling gate": not sent_gates and spec.get("schedulingGates"),
        "changed its nodeSelector": not sent["spec"]["nodeSelector"].items() <= map_at(spec, "nodeSelector").items(),
        "changed its schedulerName": spec["schedulerName"] != sent["spec"]["schedulerName"],
        "gave it a claim": has_volume_claim(spec) or spec.get("resourceClaims"),
        "gave it requests": any(map(amount, requests)),
        "removed its label": not map_at(admitted, "metadata", "labels").keys()
        & {names.TRIAL_LABEL, names.ADOPTION_LABEL, names.CANARY_LABEL},
    }
    return next((harm for harm, is_done in harms.items() if is_done), None)


def answer_to(pod: Object) -> Answer | None:
    if map_at(pod, "spec").get("nodeName"):  # A canary is bound if the profile has no filter for node selectors.
        return Answer(ProbeResult.PLACED)
    stated = condition(pod, "PodScheduled")
    reason, words = stated.get("reason"), stated.get("message", "")
    if reason == "SchedulerError":
        return Answer(ProbeResult.PLACED) if _REFUSED_FOR_ITS_GATE in words else Answer(ProbeResult.ERROR, words)
    if reason == "Unschedulable":
        return Answer(ProbeResult.NO_FIT, filter_reasons(words))
    return None
