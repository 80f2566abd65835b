"""Volume claims, their volumes, and the limits of nodes."""

from collections.abc import Iterator

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at
from schedop.problems.problem import nearest
from schedop.problems.text import counted, some
from schedop.snapshot import kinds, matching
from schedop.snapshot.fields.common import Requirement
from schedop.snapshot.fields.storage import SELECTED_NODE, ClaimObject
from schedop.snapshot.objects import HOST, Node, Pod
from schedop.snapshot.volumes import (
    allowed_nodes,
    class_of,
    could_serve,
    missing_for_claim,
    provisioner_of,
    size_of,
    unmet_for_volume,
)
from schedop.why.remedies import ADD_NODE, END_PODS, Distance, Edit, Means, Obstacle, Remedy
from schedop.why.subject import Subject

# The field that identifies each kind of disk which only one Pod on a node may write to.
_DISKS = {"awsElasticBlockStore": "volumeID", "gcePersistentDisk": "pdName", "iscsi": "iqn", "rbd": "image"}


def claims(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for index, name, claim in _known_claims(subject):
        found = _unusable(subject, index, name, claim) or (claim and _elsewhere(subject, node, claim))
        if found:
            yield found._replace(topic=f"claim {name}", remedies=[*found.remedies, _scratch(subject.pod, index)])


def _known_claims(subject: Subject) -> Iterator[tuple[int, str, ClaimObject | None]]:
    cluster, namespace = subject.cluster, subject.pod.namespace
    for index, name in subject.pod.claims():
        if not missing_for_claim(cluster.snapshot, namespace, name):
            yield index, name, cluster.snapshot.find(kinds.CLAIM, name, namespace)


def _unusable(subject: Subject, index: int, name: str, claim: ClaimObject | None) -> Obstacle | None:
    """Return why a claim is of no use on any node, if that is so."""
    if claim is None:
        return _missing(subject, index, name)
    if dig(claim, "metadata", "deletionTimestamp"):
        return Obstacle("", f"The claim {name} is being deleted.", advice=f"Create the claim {name} again.")
    volume = dig(claim, "spec", "volumeName")
    if volume and subject.cluster.snapshot.find(kinds.VOLUME, volume) is None:
        return Obstacle("", f"The claim {name} is for the volume {volume}, which does not exist.")
    if volume:
        is_pending = dig(claim, "status", "phase") not in (None, "Bound")
        return Obstacle("", f"The claim {name} is not bound to its volume {volume}.") if is_pending else None
    return _never_bound(subject, name, class_of(claim))


def _missing(subject: Subject, index: int, name: str) -> Obstacle:
    namespace = subject.pod.namespace
    text = f"The claim {name} does not exist in the namespace {namespace}"
    others = [each for own, each in subject.cluster.snapshot.objects.get(kinds.CLAIM.name, {}) if own == namespace]
    # The claims of a StatefulSet differ only in their numbers, and each claim belongs to another Pod.
    likely = nearest(name, [each for each in others if each.rstrip("0123456789") != name.rstrip("0123456789")])
    if likely and dig(subject.pod.spec, "volumes", index, "persistentVolumeClaim"):
        edit = Edit(("volumes", index, "persistentVolumeClaim", "claimName"), likely)
        return Obstacle("", f"{text}; did you mean {likely}?", [Remedy(f"use the claim {likely}", [edit])])
    return Obstacle("", f"{text}.", advice=f"Create the claim {name}.")


def _never_bound(subject: Subject, name: str, class_name: str) -> Obstacle | None:
    storage_class = subject.cluster.snapshot.find(kinds.STORAGE_CLASS, class_name)
    if storage_class is None:
        known = sorted(each["metadata"]["name"] for each in subject.cluster.snapshot.of(kinds.STORAGE_CLASS))
        lacks = f"its StorageClass {class_name} does not exist" if class_name else "it has no StorageClass"
        choice = f"one of the classes {some(known)}" if known else "a StorageClass"
        advice = f"Create the claim {name} again with {choice}, or create a volume that matches the claim."
        return Obstacle("", f"The claim {name} is Pending, and {lacks}.", advice=advice)
    if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer":
        return None
    text = f"The claim {name} is Pending: {storage_class.get('provisioner')} has not made a volume for the claim."
    return Obstacle("", text, advice=f"Read the claim's Events: kubectl describe pvc {name} -n {subject.pod.namespace}")


def _elsewhere(subject: Subject, node: Node, claim: ClaimObject) -> Obstacle | None:
    """Return why a usable claim cannot be had on this node, if that is so."""
    name = claim["metadata"]["name"]
    if volume := subject.cluster.snapshot.find(kinds.VOLUME, dig(claim, "spec", "volumeName") or ""):
        return _out_of_reach(
            f"The claim {name} has the volume {volume['metadata']['name']}", unmet_for_volume(volume, node)
        )
    chosen = dig(claim, "metadata", "annotations", SELECTED_NODE)
    if chosen and chosen != node.name:
        return Obstacle("", f"A volume for the claim {name} is being made on {chosen}.")
    if any(
        could_serve(each, claim) and not unmet_for_volume(each, node)
        for each in subject.cluster.snapshot.of(kinds.VOLUME)
    ):
        return None
    return _not_provisioned(subject, node, claim)


def _not_provisioned(subject: Subject, node: Node, claim: ClaimObject) -> Obstacle | None:
    snapshot, class_name = subject.cluster.snapshot, class_of(claim)
    storage_class, size = snapshot.find(kinds.STORAGE_CLASS, class_name), size_of(claim)
    needs = f"The claim {claim['metadata']['name']} needs {size} of the class {class_name}"
    if storage_class is None or not provisioner_of(storage_class):
        advice = f"Create a volume of {size} in the class {class_name}."
        return Obstacle("", f"{needs}, which has no provisioner, and {node.name} has no such volume free.", (), advice)
    if unmet := matching.unmet(allowed_nodes(storage_class), node):
        return _out_of_reach(needs, unmet)
    if not dig(snapshot.find(kinds.CSI_DRIVER, storage_class["provisioner"]), "spec", "storageCapacity"):
        return None
    most = max(_capacities(subject, node, class_name), key=amount, default="0")
    return Obstacle("", f"{needs}, and {node.name} can provide {most}.") if amount(most) < amount(size) else None


def _capacities(subject: Subject, node: Node, class_name: str) -> Iterator[str]:
    for each in subject.cluster.snapshot.of(kinds.CAPACITY):
        if each.get("storageClassName") == class_name and matching.selects(each.get("nodeTopology"), node.labels):
            yield each.get("maximumVolumeSize") or each.get("capacity") or "0"


def _out_of_reach(beginning: str, unmet: list[Requirement]) -> Obstacle | None:
    if not unmet:
        return None
    text = f"{beginning}, which only nodes with {' and '.join(map(matching.spelled, unmet))} can use."
    if all(each["operator"] == "In" and each.get("values") and each["key"] != HOST for each in unmet):
        labels = tuple((each["key"], each["values"][0]) for each in unmet)
        return Obstacle("", text, [Remedy(means=Means.ADD_NODE, labels=labels)], distance=Distance.VOLUME_ELSEWHERE)
    return Obstacle("", text, distance=Distance.VOLUME_ELSEWHERE)


def _scratch(pod: Pod, index: int) -> Remedy:
    name = dig(pod.spec, "volumes", index, "name")
    edit = Edit(("volumes", index), {"name": name, "emptyDir": {}})
    risk = "The Pod then starts without that volume's data, and loses what it writes there."
    return Remedy(f"make the volume {name} an emptyDir", [edit], risk, cost=5)


def _unusable_claims(subject: Subject) -> Iterator[Obstacle]:
    """Yield the claims that are of no use anywhere. Each volume plugin refuses all nodes for such a claim."""
    for index, name, claim in _known_claims(subject):
        if found := _unusable(subject, index, name, claim):
            yield found._replace(topic=f"claim {name}", remedies=[*found.remedies, _scratch(subject.pod, index)])


def conflicts(subject: Subject, node: Node) -> Iterator[Obstacle]:
    yield from _unusable_claims(subject)
    yield from subject.once(_claims_in_use)
    for index, volume in enumerate(list_at(subject.pod.spec, "volumes")):
        disk = _disk_of(volume)
        users = (
            pod for pod in subject.cluster.pods_on(node.name) if disk in map(_disk_of, list_at(pod.spec, "volumes"))
        )
        if disk and (user := next(users, None)):
            text = f"The Pod {user.key} on {node.name} already uses the disk {disk}."
            yield Obstacle(disk, text, [END_PODS, _scratch(subject.pod, index)])


def _disk_of(volume: Object) -> str | None:
    return next(filter(None, (dig(volume, kind, field) for kind, field in _DISKS.items())), None)


def _claims_in_use(subject: Subject) -> list[Obstacle]:
    found = []
    for index, name, claim in _known_claims(subject):
        if "ReadWriteOncePod" in list_at(claim, "spec", "accessModes"):
            neighbours = (pod for pod in subject.cluster.bound if pod.namespace == subject.pod.namespace)
            if user := next((pod for pod in neighbours if name in dict(pod.claims()).values()), None):
                text = f"The claim {name} is ReadWriteOncePod, and {user.key} uses the claim."
                found.append(Obstacle(f"user of {name}", text, [END_PODS, _scratch(subject.pod, index)]))
    return found


def limits(subject: Subject, node: Node) -> Iterator[Obstacle]:
    yield from _unusable_claims(subject)
    for driver in list_at(subject.cluster.snapshot.find(kinds.CSI_NODE, node.name), "spec", "drivers"):
        name, limit = driver["name"], dig(driver, "allocatable", "count")
        pods = subject.cluster.pods_on(node.name)
        attached = {volume for pod in pods for volume in _volumes_of(subject, pod, name).values()}
        own = {index: each for index, each in _volumes_of(subject, subject.pod, name).items() if each not in attached}
        if own and limit is not None and len(attached) + len(own) > limit:
            text = f"{node.name} can attach {counted(limit, 'volume')} of {name}. It has {len(attached)}"
            remedies = [END_PODS, ADD_NODE, _scratch(subject.pod, max(own))]
            yield Obstacle(name, f"{text}, and the Pod needs {len(own)} more.", remedies)


def _volumes_of(subject: Subject, pod: Pod, driver: str) -> dict[int, tuple[str, str]]:
    """Return a Pod's claims that a CSI driver serves, by the indexes of their volumes."""
    snapshot, found = subject.cluster.snapshot, {}
    for index, name in pod.claims():
        claim = snapshot.find(kinds.CLAIM, name, pod.namespace)
        if claim is None:
            continue
        volume = snapshot.find(kinds.VOLUME, dig(claim, "spec", "volumeName") or "")
        provisioner = dig(snapshot.find(kinds.STORAGE_CLASS, class_of(claim)), "provisioner")
        if (dig(volume, "spec", "csi", "driver") if volume else provisioner) == driver:
            found[index] = pod.namespace, name
    return found
