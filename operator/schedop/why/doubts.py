"""What a replay cannot know about a Pod. With any doubt, "fits" becomes "cannot tell"."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from schedop.gojson.values import dig, list_at
from schedop.replay.bodies import shows_devices
from schedop.routing.rules import POD_GROUP_FIELDS
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import PREFERRED, REQUIRED
from schedop.snapshot.fields.storage import SELECTED_NODE
from schedop.snapshot.kinds import ObjectKind
from schedop.snapshot.matching import is_whole_number
from schedop.snapshot.volumes import class_of, missing_for_claim
from schedop.why.subject import Subject

# The words by which a scheduler's message shows that one of these plugins refused a node.
_REASONS = {
    "Insufficient |Too many pods": ("NodeResourcesFit",),
    "taint": ("TaintToleration", "NodeUnschedulable"),
    "were unschedulable": ("NodeUnschedulable",),
    "node affinity/selector|node selector": ("NodeAffinity",),
    "free ports": ("NodePorts",),
    "pod affinity|anti-affinity": ("InterPodAffinity",),
    "topology spread": ("PodTopologySpread",),
    "(?i)volume|available disk": ("VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits"),
    "cannot allocate all claims": ("DynamicResources",),
}


def doubts_about(subject: Subject) -> list[str]:
    """Return why the cluster might refuse a node that the replay accepts."""
    return [*_unasked(subject), *_volumes(subject), *_devices(subject), *_affinities(subject), *unseen(subject)]


def unseen(subject: Subject) -> list[str]:
    """Return what a user of one namespace cannot see."""
    snapshot = subject.cluster.snapshot
    if not snapshot.only_namespace:
        return []
    hidden = [
        kind.plural for kind in (kinds.NODE, kinds.VOLUME, kinds.STORAGE_CLASS) if kind.name in snapshot.forbidden
    ]
    others = f"You may not list {' or '.join([*hidden, 'the Pods of other namespaces'])}"
    return [f"{others}, so the room on the nodes is unknown. Someone who may list them gets checked fixes."]


def disagrees_with_record(subject: Subject, refusing: Collection[str]) -> bool:
    """Return whether the Pod's status names a reason that no plugin gives in the replay."""
    recorded = "" if subject.is_hypothetical else (subject.pod.recorded_message or "").partition("preemption:")[0]
    return any(re.search(words, recorded) and set(plugins).isdisjoint(refusing) for words, plugins in _REASONS.items())


def skipped_pods(subject: Subject, nodes: Collection[str]) -> list[str]:
    """Describe the Pods that could not be read, if each of these nodes has such a Pod."""
    skipped = [entry for entry in subject.cluster.snapshot.skipped if entry.kind == "Pod"]
    on_nodes = [entry for entry in skipped if entry.node in nodes]
    files = [entry for entry in skipped if entry.name.startswith("file ")]
    is_everywhere = {node.node for node in on_nodes} == set(nodes)
    return [str(entry) for entry in [*files, *(on_nodes if is_everywhere else ())][:3]]


def _unasked(subject: Subject) -> Iterator[str]:
    pod = subject.pod
    parts = (
        unasked
        for unasked in subject.config.unasked
        if not unasked.resources or unasked.resources & pod.requests.keys()
    )
    for name in dict.fromkeys(part.name for part in parts):
        yield f"The config {subject.config.name} has {name}, which was not asked."
    if any(pod.spec.get(field) is not None for field in POD_GROUP_FIELDS):
        yield "The Pod belongs to a Pod group, and the group's other Pods were not tried."


def _volumes(subject: Subject) -> Iterator[str]:
    cluster, namespace = subject.cluster, subject.pod.namespace
    needed: set[ObjectKind[Any]] = set()
    for _, name in subject.pod.claims():
        claim = cluster.snapshot.find(kinds.CLAIM, name, namespace)
        if missing := missing_for_claim(cluster.snapshot, namespace, name):
            yield f"The input lacks {missing}."
        elif claim and dig(claim, "spec", "volumeName"):
            volume = cluster.snapshot.find(kinds.VOLUME, claim["spec"]["volumeName"])
            needed |= {kinds.CSI_NODE} if dig(volume, "spec", "csi") else set()
        elif claim:
            needed |= {kinds.VOLUME, kinds.CSI_NODE, kinds.CSI_DRIVER}
            if node := dig(claim, "metadata", "annotations", SELECTED_NODE):
                maker = dig(cluster.snapshot.find(kinds.STORAGE_CLASS, class_of(claim)), "provisioner")
                yield f"The scheduler has chosen {node}, and waits for {maker} to make a volume for the claim {name}."
    if lacking := sorted(kind.name for kind in needed if not cluster.snapshot.shows_all(kind)):
        yield f"The input lacks the kind {' and '.join(lacking)}, which can keep the Pod's volumes off a node."


def _devices(subject: Subject) -> Iterator[str]:
    can_judge = shows_devices(subject.cluster.snapshot) and "DynamicResources" in subject.profile.filters
    if subject.pod.spec.get("resourceClaims") and not can_judge:
        yield (
            "A check of device claims needs Kubernetes 1.34, "
            "and the kinds ResourceClaim, ResourceSlice and DeviceClass."
        )


def _affinities(subject: Subject) -> Iterator[str]:
    affinity = subject.pod.spec.get("affinity")
    terms = [term for kind in ("podAffinity", "podAntiAffinity") for term in list_at(affinity, kind, REQUIRED)]
    if any(term.get("namespaceSelector") for term in terms) and not subject.cluster.snapshot.shows_all(kinds.NAMESPACE):
        yield "The input lacks the labels of namespaces, which the Pod's affinity selects."
    for term in list_at(affinity, "nodeAffinity", PREFERRED):
        for expression in list_at(term, "preference", "matchExpressions"):
            if expression["operator"] in ("Gt", "Lt") and not all(map(is_whole_number, list_at(expression, "values"))):
                key = expression["key"]
                yield f"The Pod's preferred node affinity compares {key} with a value that is not a whole number."
