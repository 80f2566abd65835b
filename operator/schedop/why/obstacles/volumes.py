"""Volume claims, their volumes, and the limits of nodes."""

from collections.abc import Iterator

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at
from schedop.problems.text import counted, some
from schedop.snapshot import kinds, matching
from schedop.snapshot.fields.common import Requirement
from schedop.snapshot.fields.storage import SELECTED_NODE, ClaimObject
from schedop.snapshot.objects import HOST, Node, Pod
from schedop.snapshot.volumes import (
    allowed_nodes,
    class_of,
    could_serve,
    hosts_of,
    missing_for_claim,
    provisioner_of,
    size_of,
    unmet_for_volume,
)
from schedop.why.remedies import ADD_NODES, MOVE_PODS, Advice, Command, Distance, Edit, Obstacle, Remedy, Step, describe
from schedop.why.slips import meant_name
from schedop.why.subject import Subject

_LOST_VOLUME = (
    "Bring {node} back if you can, because the data is on that node. Otherwise delete the claim {claim} and then the "
    "Pod, which loses that data. A StatefulSet then makes a new claim, and for any other Pod you must create the claim."
)
# The field that identifies each kind of disk which only one Pod on a node may write to.
_DISKS = {"awsElasticBlockStore": "volumeID", "gcePersistentDisk": "pdName", "iscsi": "iqn", "rbd": "image"}


def claims(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for index, name, claim in _known_claims(subject):
        found = _unusable(subject, index, name, claim) or (claim and _elsewhere(subject, node, claim))
        if found:
            yield found._replace(topic=f"claim {name}")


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
        advice = Advice(f"Create the claim {name} again, once the old claim is gone.", [_describe(subject, name)])
        return Obstacle("", f"The claim {name} is being deleted.", advice=advice)
    volume = dig(claim, "spec", "volumeName")
    if volume and subject.cluster.snapshot.find(kinds.VOLUME, volume) is None:
        advice = Advice(f"Restore the volume {volume}, or create the claim again.", [_describe(subject, name)])
        return Obstacle("", f"The claim {name} is for the volume {volume}, which does not exist.", advice=advice)
    if volume and dig(claim, "status", "phase") not in (None, "Bound"):
        advice = Advice("Check that the volume is free, and matches the claim.", [describe("pv", volume)])
        return Obstacle("", f"The claim {name} is not bound to its volume {volume}.", advice=advice)
    return None if volume else _never_bound(subject, name, class_of(claim))


def _describe(subject: Subject, claim: str) -> Command:
    return describe("pvc", claim, subject.pod.namespace)


def _missing(subject: Subject, index: int, name: str) -> Obstacle:
    namespace = subject.pod.namespace
    text = f"The claim {name} does not exist in the namespace {namespace}"
    used = {claim_name for pod in subject.cluster.pods_in(namespace) for _, claim_name in pod.claims()}
    others = {found["metadata"]["name"] for found in subject.cluster.snapshot.in_namespace(kinds.CLAIM, namespace)}
    meant = meant_name(name, others - used)
    if meant and dig(subject.pod.spec, "volumes", index, "persistentVolumeClaim"):
        edit = Edit(("volumes", index, "persistentVolumeClaim", "claimName"), meant)
        return Obstacle(
            "", f"{text}; did you mean {meant}?", [Remedy(f"use the claim {meant}", [edit], step=Step.SLIP)]
        )
    return Obstacle("", f"{text}.", advice=Advice(f"Create the claim {name}."))


def _never_bound(subject: Subject, name: str, class_name: str) -> Obstacle | None:
    storage_class = subject.cluster.snapshot.find(kinds.STORAGE_CLASS, class_name)
    if storage_class is None:
        known = sorted(
            storage_class["metadata"]["name"] for storage_class in subject.cluster.snapshot.of(kinds.STORAGE_CLASS)
        )
        lacks = f"its StorageClass {class_name} does not exist" if class_name else "it has no StorageClass"
        choice = f"one of the classes {some(known)}" if known else "a StorageClass"
        advice = f"Create the claim {name} again with {choice}, or create a volume that matches the claim."
        return Obstacle("", f"The claim {name} is Pending, and {lacks}.", advice=Advice(advice))
    if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer":
        return None
    text = f"The claim {name} is Pending: {storage_class.get('provisioner')} has not made a volume for the claim."
    return Obstacle("", text, advice=Advice("Check the provisioner and its log.", [_describe(subject, name)]))


def _elsewhere(subject: Subject, node: Node, claim: ClaimObject) -> Obstacle | None:
    """Return why a usable claim cannot be had on this node, if that is so."""
    name = claim["metadata"]["name"]
    if volume := subject.cluster.snapshot.find(kinds.VOLUME, dig(claim, "spec", "volumeName") or ""):
        beginning, hosts = f"The claim {name} has the volume {volume['metadata']['name']}", hosts_of(volume)
        if hosts and subject.once(_host_names).isdisjoint(hosts):
            text = f"{beginning}, which lies on the node {hosts[0]}, and the cluster no longer has that node."
            return Obstacle("", text, advice=Advice(_LOST_VOLUME.format(node=hosts[0], claim=name)))
        return _out_of_reach(beginning, unmet_for_volume(volume, node))
    chosen = dig(claim, "metadata", "annotations", SELECTED_NODE)
    if chosen and chosen != node.name:
        return Obstacle("", f"A volume for the claim {name} is being made on {chosen}.")
    if any(
        could_serve(offered, claim) and not unmet_for_volume(offered, node)
        for offered in subject.cluster.snapshot.of(kinds.VOLUME)
    ):
        return None
    return _not_provisioned(subject, node, claim)


def _host_names(subject: Subject) -> set[str | None]:
    return {node.labels.get(HOST) for node in subject.cluster.nodes.values()}


def _not_provisioned(subject: Subject, node: Node, claim: ClaimObject) -> Obstacle | None:
    snapshot, class_name = subject.cluster.snapshot, class_of(claim)
    storage_class, size = snapshot.find(kinds.STORAGE_CLASS, class_name), size_of(claim)
    needs = f"The claim {claim['metadata']['name']} needs {size} of the class {class_name}"
    if storage_class is None or not provisioner_of(storage_class):
        advice = Advice(f"Create a volume of {size} in the class {class_name}.", step=Step.ROOM)
        return Obstacle("", f"{needs}, which has no provisioner, and {node.name} has no such volume free.", (), advice)
    if unmet := matching.unmet(allowed_nodes(storage_class), node):
        return _out_of_reach(needs, unmet)
    if not dig(snapshot.find(kinds.CSI_DRIVER, storage_class["provisioner"]), "spec", "storageCapacity"):
        return None
    most = max(_capacities(subject, node, class_name), key=amount, default="0")
    advice = Advice(f"Add storage to the class {class_name}, or create a smaller claim.", step=Step.ROOM)
    text = f"{needs}, and {node.name} can provide {most}."
    return Obstacle("", text, advice=advice) if amount(most) < amount(size) else None


def _capacities(subject: Subject, node: Node, class_name: str) -> Iterator[str]:
    for capacity in subject.cluster.snapshot.of(kinds.CAPACITY):
        if capacity.get("storageClassName") == class_name and matching.selects(
            capacity.get("nodeTopology"), node.labels
        ):
            yield capacity.get("maximumVolumeSize") or capacity.get("capacity") or "0"


def _out_of_reach(beginning: str, unmet: list[Requirement]) -> Obstacle | None:
    if not unmet:
        return None
    text = f"{beginning}, which only nodes with {' and '.join(map(matching.spelled, unmet))} can use."
    if all(
        requirement["operator"] == "In" and requirement.get("values") and requirement["key"] != HOST
        for requirement in unmet
    ):
        labels = tuple((requirement["key"], requirement["values"][0]) for requirement in unmet)
        return Obstacle("", text, [ADD_NODES._replace(labels=labels)], distance=Distance.VOLUME_ELSEWHERE)
    return Obstacle("", text, distance=Distance.VOLUME_ELSEWHERE)


def unusable_claims(subject: Subject) -> Iterator[Obstacle]:
    """Yield the claims that are of no use anywhere. Each volume plugin refuses all nodes for such a claim."""
    for index, name, claim in _known_claims(subject):
        if found := _unusable(subject, index, name, claim):
            yield found._replace(topic=f"claim {name}")


def conflicts(subject: Subject, node: Node) -> Iterator[Obstacle]:
    yield from unusable_claims(subject)
    yield from subject.once(_claims_in_use)
    for volume in list_at(subject.pod.spec, "volumes"):
        disk = _disk_of(volume)
        users = (
            pod for pod in subject.cluster.pods_on(node.name) if disk in map(_disk_of, list_at(pod.spec, "volumes"))
        )
        if disk and (user := next(users, None)):
            text = f"The Pod {user.key} on {node.name} already uses the disk {disk}."
            yield Obstacle(disk, text, advice=Advice("Give each Pod a disk of its own."))


def _disk_of(volume: Object) -> str | None:
    return next(filter(None, (dig(volume, kind, field) for kind, field in _DISKS.items())), None)


def _claims_in_use(subject: Subject) -> list[Obstacle]:
    found = []
    for _, name, claim in _known_claims(subject):
        if "ReadWriteOncePod" in list_at(claim, "spec", "accessModes"):
            neighbours = (pod for pod in subject.cluster.bound if pod.namespace == subject.pod.namespace)
            if user := next((pod for pod in neighbours if name in dict(pod.claims()).values()), None):
                text = f"The claim {name} is ReadWriteOncePod, and {user.key} uses the claim."
                advice = Advice("Stop that Pod's workload, or give each Pod a claim of its own.", step=Step.ROOM)
                found.append(Obstacle(f"user of {name}", text, advice=advice))
    return found


def limits(subject: Subject, node: Node) -> Iterator[Obstacle]:
    yield from unusable_claims(subject)
    for driver in list_at(subject.cluster.snapshot.find(kinds.CSI_NODE, node.name), "spec", "drivers"):
        name, limit = driver["name"], dig(driver, "allocatable", "count")
        pods = subject.cluster.pods_on(node.name)
        attached = {volume for pod in pods for volume in _volumes_of(subject, pod, name).values()}
        own = {
            index: handle for index, handle in _volumes_of(subject, subject.pod, name).items() if handle not in attached
        }
        if own and limit is not None and len(attached) + len(own) > limit:
            text = f"{node.name} can attach {counted(limit, 'volume')} of {name}. It has {len(attached)}"
            yield Obstacle(name, f"{text}, and the Pod needs {len(own)} more.", [MOVE_PODS, ADD_NODES])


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
