"""Volume claims, their volumes, and the limits of nodes."""

from collections.abc import Iterator

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.problem import nearest
from schedop.problems.text import counted, some
from schedop.snapshot import matching
from schedop.snapshot.fields.storage import SELECTED_NODE
from schedop.snapshot.objects import HOST, ZONE, Node, Pod
from schedop.why.cluster import CLAIM, VOLUME, claims_of, class_of
from schedop.why.remedies import ADD_NODE, END_PODS, Edit, Means, Obstacle, Remedy
from schedop.why.subject import Subject

NO_PROVISIONER = "kubernetes.io/no-provisioner"
_OLD_TOPOLOGY = "failure-domain.beta.kubernetes.io/"
_TOPOLOGY_LABELS = (ZONE, "topology.kubernetes.io/region", f"{_OLD_TOPOLOGY}zone", f"{_OLD_TOPOLOGY}region")
# The field that identifies each kind of disk which only one Pod on a node may write to.
_DISKS = {"awsElasticBlockStore": "volumeID", "gcePersistentDisk": "pdName", "iscsi": "iqn", "rbd": "image"}


def claims(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for index, name, claim in _known_claims(subject):
        found = _unusable(subject, index, name, claim) or (claim and _elsewhere(subject, node, claim))
        if found:
            yield found._replace(topic=f"claim {name}", remedies=[*found.remedies, _scratch(subject.pod, index)])


def _known_claims(subject: Subject) -> Iterator[tuple[int, str, Object | None]]:
    cluster, namespace = subject.cluster, subject.pod.namespace
    for index, name in claims_of(subject.pod):
        if not cluster.missing_for_claim(namespace, name):
            yield index, name, cluster.snapshot.find(CLAIM, name, namespace)


def _unusable(subject: Subject, index: int, name: str, claim: Object | None) -> Obstacle | None:
    """Return why a claim is of no use on any node, if that is so."""
    if claim is None:
        return _missing(subject, index, name)
    if dig(claim, "metadata", "deletionTimestamp"):
        return Obstacle("", f"The claim {name} is being deleted.", advice=f"Create the claim {name} again.")
    volume = dig(claim, "spec", "volumeName")
    if volume and subject.cluster.snapshot.find(VOLUME, volume) is None:
        return Obstacle("", f"The claim {name} is for the volume {volume}, which does not exist.")
    if volume:
        is_pending = dig(claim, "status", "phase") not in (None, "Bound")
        return Obstacle("", f"The claim {name} is not bound to its volume {volume}.") if is_pending else None
    return _never_bound(subject, name, class_of(claim))


def _missing(subject: Subject, index: int, name: str) -> Obstacle:
    namespace = subject.pod.namespace
    text = f"The claim {name} does not exist in the namespace {namespace}"
    others = [each for own, each in subject.cluster.snapshot.objects.get(CLAIM, {}) if own == namespace]
    # The claims of a StatefulSet differ only in their numbers, and each claim belongs to another Pod.
    likely = nearest(name, [each for each in others if each.rstrip("0123456789") != name.rstrip("0123456789")])
    if likely and dig(subject.pod.spec, "volumes", index, "persistentVolumeClaim"):
        edit = Edit(("volumes", index, "persistentVolumeClaim", "claimName"), likely)
        return Obstacle("", f"{text}; did you mean {likely}?", [Remedy(f"use the claim {likely}", [edit])])
    return Obstacle("", f"{text}.", advice=f"Create the claim {name}.")


def _never_bound(subject: Subject, name: str, class_name: str) -> Obstacle | None:
    storage_class = subject.cluster.snapshot.find("StorageClass", class_name)
    if storage_class is None:
        known = sorted(each["metadata"]["name"] for each in subject.cluster.snapshot.of("StorageClass"))
        lacks = f"its StorageClass {class_name} does not exist" if class_name else "it has no StorageClass"
        choice = f"one of the classes {some(known)}" if known else "a StorageClass"
        advice = f"Create the claim {name} again with {choice}, or create a volume that matches the claim."
        return Obstacle("", f"The claim {name} is Pending, and {lacks}.", advice=advice)
    if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer":
        return None
    text = f"The claim {name} is Pending: {storage_class.get('provisioner')} has not made a volume for the claim."
    return Obstacle("", text, advice=f"Read the claim's Events: kubectl describe pvc {name} -n {subject.pod.namespace}")


def _elsewhere(subject: Subject, node: Node, claim: Object) -> Obstacle | None:
    """Return why a usable claim cannot be had on this node, if that is so."""
    name = claim["metadata"]["name"]
    if volume := subject.cluster.snapshot.find(VOLUME, dig(claim, "spec", "volumeName") or ""):
        return _out_of_reach(f"The claim {name} has the volume {volume['metadata']['name']}", _unmet(volume, node))
    chosen = dig(claim, "metadata", "annotations", SELECTED_NODE)
    if chosen and chosen != node.name:
        return Obstacle("", f"A volume for the claim {name} is being made on {chosen}.")
    if any(_could_serve(each, claim) and not _unmet(each, node) for each in subject.cluster.snapshot.of(VOLUME)):
        return None
    return _not_provisioned(subject, node, claim)


def _not_provisioned(subject: Subject, node: Node, claim: Object) -> Obstacle | None:
    snapshot, class_name = subject.cluster.snapshot, class_of(claim)
    storage_class, size = snapshot.find("StorageClass", class_name) or {}, _size(claim)
    needs = f"The claim {claim['metadata']['name']} needs {size} of the class {class_name}"
    if storage_class.get("provisioner") in (None, "", NO_PROVISIONER):
        advice = f"Create a volume of {size} in the class {class_name}."
        return Obstacle("", f"{needs}, which has no provisioner, and {node.name} has no such volume free.", (), advice)
    terms = [
        {"matchExpressions": [each | {"operator": "In"} for each in list_at(topology, "matchLabelExpressions")]}
        for topology in list_at(storage_class, "allowedTopologies")
    ]
    if unmet := matching.unmet({"nodeSelectorTerms": terms}, node):
        return _out_of_reach(needs, unmet)
    if not dig(snapshot.find("CSIDriver", storage_class["provisioner"]), "spec", "storageCapacity"):
        return None
    most = max(_capacities(subject, node, class_name), key=amount, default="0")
    return Obstacle("", f"{needs}, and {node.name} can provide {most}.") if amount(most) < amount(size) else None


def _capacities(subject: Subject, node: Node, class_name: str) -> Iterator[str]:
    for each in subject.cluster.snapshot.of("CSIStorageCapacity"):
        if each.get("storageClassName") == class_name and matching.selects(each.get("nodeTopology"), node.labels):
            yield each.get("maximumVolumeSize") or each.get("capacity") or "0"


def _size(claim: Object) -> str:
    return str(dig(claim, "spec", "resources", "requests", "storage") or "0")


def _could_serve(volume: Object, claim: Object) -> bool:
    is_large_enough = amount(dig(volume, "spec", "capacity", "storage") or "0") >= amount(_size(claim))
    has_the_modes = set(list_at(claim, "spec", "accessModes")) <= set(list_at(volume, "spec", "accessModes"))
    is_free = dig(volume, "status", "phase") == "Available"
    return is_free and is_large_enough and has_the_modes and class_of(volume) == class_of(claim)


def _unmet(volume: Object, node: Node) -> list[Object]:
    """Return what a node lacks for a volume, by the volume's node affinity or by its zone labels."""
    unmet = matching.unmet(dig(volume, "spec", "nodeAffinity", "required"), node)
    for key, zones in map_at(volume, "metadata", "labels").items():
        own = node.labels.get(key) or node.labels.get(key.replace(_OLD_TOPOLOGY, "topology.kubernetes.io/"))
        if key in _TOPOLOGY_LABELS and own and own not in zones.split("__"):
            unmet.append({"key": key, "operator": "In", "values": zones.split("__")})
    return unmet


def _out_of_reach(beginning: str, unmet: list[Object]) -> Obstacle | None:
    if not unmet:
        return None
    text = f"{beginning}, which only nodes with {' and '.join(map(matching.spelled, unmet))} can use."
    if all(each["operator"] == "In" and each.get("values") and each["key"] != HOST for each in unmet):
        labels = tuple((each["key"], each["values"][0]) for each in unmet)
        return Obstacle("", text, [Remedy(means=Means.ADD_NODE, labels=labels)])
    return Obstacle("", text)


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
            pod for pod in subject.cluster.pods_on[node.name] if disk in map(_disk_of, list_at(pod.spec, "volumes"))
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
            if user := next((pod for pod in neighbours if name in dict(claims_of(pod)).values()), None):
                text = f"The claim {name} is ReadWriteOncePod, and {user.key} uses the claim."
                found.append(Obstacle(f"user of {name}", text, [END_PODS, _scratch(subject.pod, index)]))
    return found


def limits(subject: Subject, node: Node) -> Iterator[Obstacle]:
    yield from _unusable_claims(subject)
    for driver in list_at(subject.cluster.snapshot.find("CSINode", node.name), "spec", "drivers"):
        name, limit = driver["name"], dig(driver, "allocatable", "count")
        pods = subject.cluster.pods_on[node.name]
        attached = {volume for pod in pods for volume in _volumes_of(subject, pod, name).values()}
        own = {index: each for index, each in _volumes_of(subject, subject.pod, name).items() if each not in attached}
        if own and limit is not None and len(attached) + len(own) > limit:
            text = f"{node.name} can attach {counted(limit, 'volume')} of {name}. It has {len(attached)}"
            remedies = [END_PODS, ADD_NODE, _scratch(subject.pod, max(own))]
            yield Obstacle(name, f"{text}, and the Pod needs {len(own)} more.", remedies)


def _volumes_of(subject: Subject, pod: Pod, driver: str) -> dict[int, tuple[str, str]]:
    """Return a Pod's claims that a CSI driver serves, by the indexes of their volumes."""
    snapshot, found = subject.cluster.snapshot, {}
    for index, name in claims_of(pod):
        claim = snapshot.find(CLAIM, name, pod.namespace) or {}
        volume = snapshot.find(VOLUME, dig(claim, "spec", "volumeName") or "")
        provisioner = dig(snapshot.find("StorageClass", class_of(claim)), "provisioner")
        if (dig(volume, "spec", "csi", "driver") if volume else provisioner) == driver:
            found[index] = pod.namespace, name
    return found
