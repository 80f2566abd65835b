"""Claims for devices."""

from collections.abc import Iterator

from schedop.gojson.values import Object, dig, list_at
from schedop.problems.text import counted, some
from schedop.snapshot import kinds, matching
from schedop.snapshot.objects import Node
from schedop.why.remedies import Advice, Obstacle, Step
from schedop.why.subject import Subject


def claims(subject: Subject, node: Node) -> Iterator[Obstacle]:
    found = [_about_claim(subject, node, name) for name in subject.pod.device_claims().values()]
    if texts := [obstacle for obstacle in found if obstacle]:
        advice = "Create what is missing, or add or free such devices. A ResourceSlice shows what a driver has found."
        yield Obstacle("devices", " ".join(texts), advice=Advice(advice, [["get", "resourceslices"]], Step.ROOM))


def _about_claim(subject: Subject, node: Node, name: str) -> str | None:
    snapshot = subject.cluster.snapshot
    claim = snapshot.find(kinds.DEVICE_CLAIM, name, subject.pod.namespace)
    if claim is None or dig(claim, "metadata", "deletionTimestamp"):
        return f"The ResourceClaim {name} does not exist, or is being deleted."
    if allocation := dig(claim, "status", "allocation"):
        unmet = " and ".join(map(matching.spelled, matching.unmet(allocation.get("nodeSelector"), node)))
        return f"The ResourceClaim {name} already has devices, on the node with {unmet}." if unmet else None
    requests = list_at(claim, "spec", "devices", "requests")
    wanted = [request.get("exactly") or dig(request, "firstAvailable", 0) or {} for request in requests]
    for class_name in (request.get("deviceClassName") or "" for request in wanted):
        if snapshot.find(kinds.DEVICE_CLASS, class_name) is None:
            return f"The ResourceClaim {name} names the DeviceClass {class_name}, which does not exist."
    return f"The ResourceClaim {name} asks for {some([*map(_asked, wanted)])}. {_supply(subject, node)}"


def _asked(request: Object) -> str:
    number = "all devices" if request.get("allocationMode") == "All" else counted(request.get("count") or 1, "device")
    selectors = [str(dig(selector, "cel", "expression")) for selector in list_at(request, "selectors")]
    return f"{number} of the class {request.get('deviceClassName')}" + "".join(
        f" with `{selector}`" for selector in selectors
    )


def _supply(subject: Subject, node: Node) -> str:
    slices = [resource_slice["spec"] for resource_slice in subject.cluster.snapshot.of(kinds.SLICE)]
    devices = {
        (spec.get("driver"), dig(spec, "pool", "name"), device["name"])
        for spec in slices
        for device in list_at(spec, "devices")
        if node.name in (spec.get("nodeName"), device.get("nodeName"))
    }
    holders = [holder for device, holder in subject.once(_allocated).items() if device in devices]
    taken = f", and {len(holders)} went to {some(sorted(set(holders)))}" if holders else ""
    return f"{node.name} has {counted(len(devices), 'device')} of its own{taken}."


def _allocated(subject: Subject) -> dict[tuple[object, ...], str]:
    return {
        (result.get("driver"), result.get("pool"), result.get("device")): "/".join(key)
        for key, claim in subject.cluster.snapshot.objects[kinds.DEVICE_CLAIM.name].items()
        for result in list_at(claim, "status", "allocation", "devices", "results")
    }
