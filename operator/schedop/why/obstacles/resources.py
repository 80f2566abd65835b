"""Requests and host ports."""

import math
from collections.abc import Iterator

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.text import counted, some
from schedop.replay.limits import device_resources
from schedop.snapshot.fields.pods import PodSpec
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.quantities import MEBIBYTE, is_in_bytes, quantity
from schedop.why.remedies import ADD_NODE, END_PODS, Distance, Edit, Obstacle, Remedy, edited
from schedop.why.subject import Subject

_Path = tuple[str | int, ...]
# For any other resource, the limit must equal the request.
_OVERCOMMITTED = ("cpu", "memory", "ephemeral-storage")
_EVERY_ADDRESS = (None, "", "0.0.0.0")


def requests(subject: Subject, node: Node) -> Iterator[Obstacle]:
    cluster, pod = subject.cluster, subject.pod
    if (running := len(cluster.pods_on(node.name))) >= node.allocatable.get("pods", 0):
        yield Obstacle("pods", f"{node.name} has {counted(running, 'Pod')}, which is its limit.", [END_PODS, ADD_NODE])
    ahead = [each for each in cluster.nominated if _is_ahead(each, pod, node)]
    for resource, size in pod.requests.items():
        taken = cluster.requested[node.name][resource] + sum(each.requests.get(resource, 0) for each in ahead)
        free = max(node.allocatable.get(resource, 0) - taken, 0)
        if size and round(size * 1000) > round(free * 1000) and not _is_ignored(subject, node, resource):
            text = f"{_asked(pod, resource)}. {_left(subject, node, resource, free, ahead)}"
            distance = Distance.NO_ROOM if node.allocatable.get(resource) else Distance.OTHER_KIND_OF_NODE
            yield Obstacle(
                resource, text, [_smaller_request(pod, resource, free), END_PODS, ADD_NODE], distance=distance
            )


def _is_ahead(other: Pod, pod: Pod, node: Node) -> bool:
    return other.nominated_node == node.name and other.key != pod.key and other.priority >= pod.priority


def _is_ignored(subject: Subject, node: Node, resource: str) -> bool:
    args = subject.profile.args.get("NodeResourcesFit")
    group = resource.partition("/")[0]
    is_from_a_claim = resource in device_resources(subject.cluster.snapshot) and not node.allocatable.get(resource)
    return (
        is_from_a_claim
        or resource in list_at(args, "ignoredResources")
        or group in list_at(args, "ignoredResourceGroups")
    )


def _holders(pod: Pod, resource: str) -> dict[_Path, float]:
    """Return what each container requests, by its path. The empty path is the Pod's own request."""
    if (own := dig(pod.spec, "resources", "requests", resource)) is not None:
        return {(): amount(own)}
    sizes = {path: map_at(each, "resources", "requests").get(resource) for path, each in _containers(pod.spec)}
    return {path: amount(size) for path, size in sizes.items() if size is not None}


def _containers(spec: PodSpec) -> Iterator[tuple[_Path, Object]]:
    for kind in ("containers", "initContainers"):
        yield from (((kind, index), each) for index, each in enumerate(list_at(spec, kind)))


def _asked(pod: Pod, resource: str) -> str:
    holders = {path: size for path, size in _holders(pod, resource).items() if path and size}
    parts = [f"{quantity(resource, size)} for {_container_name(pod, path)}" for path, size in holders.items()]
    if overhead := dig(pod.spec, "overhead", resource):
        parts.append(f"{overhead} of overhead")
    whole = f"The Pod requests {resource}={quantity(resource, pod.requests[resource])}"
    if len(parts) == 1 and holders:
        return f"{whole}, for {_container_name(pod, next(iter(holders)))}"
    return f"{whole}: {some(parts)}" if parts else whole


def _container_name(pod: Pod, path: _Path) -> str:
    return f"the {'container' if path[0] == 'containers' else 'init container'} {dig(pod.spec, *path, 'name')}"


def _left(subject: Subject, node: Node, resource: str, free: float, ahead: list[Pod]) -> str:
    size = node.allocatable.get(resource, 0)
    if not size:
        return f"{node.name} has none."
    words = f"{node.name} has {quantity(resource, free)} of its {quantity(resource, size)} left"
    ending = [pod.key for pod in subject.cluster.pods_on(node.name) if pod.is_terminating and resource in pod.requests]
    words += f", and the terminating Pod {some(ending)} still holds room there" if ending else ""
    words += f", and room is kept there for {some([each.key for each in ahead])}" if ahead else ""
    return f"{words}."


def _smaller_request(pod: Pod, resource: str, free: float) -> Remedy:
    """Return the largest request that fits. One container's request shrinks if that is enough, or else all do."""
    holders, total = _holders(pod, resource), pod.requests[resource]
    overhead = amount(dig(pod.spec, "overhead", resource) or "0")
    share = max(free - overhead, 0) / ((total - overhead) or 1)
    edits = [edit for path, size in holders.items() for edit in _request(path, resource, size * share)]
    if holders:
        largest = max(holders, key=holders.__getitem__)
        alone = _request(largest, resource, holders[largest] - (total - free))
        if total - free < holders[largest] and edited(pod, alone)[0].requests[resource] <= free:
            edits = alone
    smaller = edited(pod, edits)[0].requests.get(resource, 0)
    risk = f"The Pod is then sure of less than half of the {resource} that it asked for." if share < 0.5 else ""
    return Remedy(f"request {resource}={quantity(resource, smaller)}", edits, risk, 1 - share)


def _request(holder: _Path, resource: str, size: float) -> list[Edit]:
    parts = ["requests"] if resource in _OVERCOMMITTED else ["requests", "limits"]
    unit = 0.001 if resource == "cpu" else MEBIBYTE if is_in_bytes(resource) else 1
    if resource.startswith("hugepages-"):
        unit = amount(resource.removeprefix("hugepages-"))
    rounded = math.floor(round(max(size, 0) / unit, 6)) * unit
    return [Edit((*holder, "resources", part, resource), quantity(resource, rounded)) for part in parts]


def ports(subject: Subject, node: Node) -> Iterator[Obstacle]:
    taken = [(port, pod) for pod in subject.cluster.pods_on(node.name) for _, port in _host_ports(pod)]
    for path, port in _host_ports(subject.pod):
        holder = next((pod for theirs, pod in taken if _clash(port, theirs)), None)
        if holder is None:
            continue
        name = f"{port['hostPort']}/{port.get('protocol') or 'TCP'}"
        # A DaemonSet's Pod would come back, and would be on a new node too.
        remedies = [_without_port(subject.pod, path, name), *(() if holder.is_node_bound else (END_PODS, ADD_NODE))]
        yield Obstacle(name, f"The Pod needs the host port {name}, which {holder.key} holds on {node.name}.", remedies)


def _host_ports(pod: Pod) -> Iterator[tuple[_Path, Object]]:
    written = pod.written["spec"]
    for path, container in _containers(written):
        if path[0] == "containers" or container.get("restartPolicy") == "Always":
            for index, port in enumerate(list_at(container, "ports")):
                if number := port.get("hostPort") or (written.get("hostNetwork") and port.get("containerPort")):
                    yield (*path, "ports", index), port | {"hostPort": number}


def _clash(one: Object, other: Object) -> bool:
    addresses = one.get("hostIP"), other.get("hostIP")
    share_address = addresses[0] == addresses[1] or any(each in _EVERY_ADDRESS for each in addresses)
    share_protocol = (one.get("protocol") or "TCP") == (other.get("protocol") or "TCP")
    return bool(one["hostPort"] == other["hostPort"] and share_protocol and share_address)


def _without_port(pod: Pod, path: _Path, name: str) -> Remedy:
    risk = "Clients then need a Service to reach the Pod."
    if pod.spec.get("hostNetwork"):
        edits = [Edit(("hostNetwork",), False), *(Edit((*each, "hostPort"), None) for each, _ in _host_ports(pod))]
        return Remedy("leave the host's network", edits, risk)
    return Remedy(f"remove the host port {name}", [Edit((*path, "hostPort"), None)], risk)
