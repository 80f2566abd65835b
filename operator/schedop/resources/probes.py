"""A probe: a Pod that a trial schedules from end to end, and whose binding the API server refuses for its gate."""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, list_at, map_at
from schedop.kube.meta import condition
from schedop.resources.objects import RESTRICTED_CONTAINER, RESTRICTED_POD
from schedop.resources.shapes import REQUIRED, Shape
from schedop.resources.trial import Subject
from schedop.schedulers.kube.verdicts import filter_reasons

_GATE = {"name": names.PROBE}
_REFUSED_FOR_ITS_GATE = "has non-empty .spec.schedulingGates"
# The cluster autoscaler buys no node for a Pod before this age, and Karpenter none for one with matchFields.
_NO_SCALE_UP = {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "87600h"}
_ANY_NODE = {"key": "metadata.name", "operator": "NotIn", "values": ["none.schedop.invalid"]}


class Grade(IntEnum):
    """From worst to best."""

    SILENT = 0
    ERROR = 1
    NO_FIT = 2
    PLACED = 3


class Answer(NamedTuple):
    grade: Grade
    words: str = ""


def probe(subject: Subject, shape: Shape, alias: str, image: str, nodes: Sequence[str] = ()) -> Object:
    """It asks for zero of each resource, which fits a full node and still reaches an extender."""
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
    metadata = {"generateName": f"{subject.name}-", "annotations": _NO_SCALE_UP}
    return {"metadata": subject.metadata({names.PROBE: "true"}) | metadata, "spec": spec}


def route_check(image: str) -> Object:
    """Only ever created as a dry run."""
    container = {"name": "never-runs", "image": image, "securityContext": RESTRICTED_CONTAINER}
    spec = {"automountServiceAccountToken": False, "securityContext": RESTRICTED_POD, "containers": [container]}
    return {"metadata": {"name": names.ROUTE_CHECK}, "spec": spec}


def rewriting(sent: Object, admitted: Object) -> str | None:
    """What an admission policy did that makes the probe unsafe or pointless."""
    spec = admitted["spec"]
    containers = [*spec["containers"], *list_at(spec, "initContainers")]
    requests = [quantity for each in containers for quantity in map_at(each, "resources", "requests").values()]
    has_claim = any("persistentVolumeClaim" in each or "ephemeral" in each for each in list_at(spec, "volumes"))
    harms = {
        "removed its scheduling gate": _GATE not in list_at(spec, "schedulingGates"),
        "changed its schedulerName": spec["schedulerName"] != sent["spec"]["schedulerName"],
        "gave it a claim": has_claim or spec.get("resourceClaims"),
        "gave it requests": any(map(amount, requests)),
        "removed its label": not map_at(admitted, "metadata", "labels").keys()
        & {names.TRIAL_LABEL, names.ADOPTION_LABEL},
    }
    return next((harm for harm, is_done in harms.items() if is_done), None)


def answer_to(pod: Object) -> Answer | None:
    stated = condition(pod, "PodScheduled")
    reason, words = stated.get("reason"), stated.get("message", "")
    if reason == "SchedulerError":
        return Answer(Grade.PLACED) if _REFUSED_FOR_ITS_GATE in words else Answer(Grade.ERROR, words)
    if reason == "Unschedulable":
        return Answer(Grade.NO_FIT, filter_reasons(words))
    return None
