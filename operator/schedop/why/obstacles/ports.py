"""Host ports."""

from collections.abc import Iterator

from schedop.gojson.values import Object, list_at
from schedop.snapshot.objects import Node, Pod
from schedop.why.obstacles.requests import Path, containers_by_path
from schedop.why.remedies import ADD_NODES, MOVE_PODS, Edit, Obstacle, Remedy
from schedop.why.subject import Subject

_EVERY_ADDRESS = (None, "", "0.0.0.0")


def ports(subject: Subject, node: Node) -> Iterator[Obstacle]:
    taken = [(port, pod) for pod in subject.cluster.pods_on(node.name) for _, port in _host_ports(pod)]
    for path, port in _host_ports(subject.pod):
        holder = next((pod for theirs, pod in taken if _clash(port, theirs)), None)
        if holder is None:
            continue
        name = f"{port['hostPort']}/{port.get('protocol') or 'TCP'}"
        # A DaemonSet's Pod would come back, and would be on a new node too.
        remedies = [_without_port(subject.pod, path, name), *(() if holder.is_node_bound else (MOVE_PODS, ADD_NODES))]
        yield Obstacle(name, f"The Pod needs the host port {name}, which {holder.key} holds on {node.name}.", remedies)


def _host_ports(pod: Pod) -> Iterator[tuple[Path, Object]]:
    written = pod.written["spec"]
    for path, container in containers_by_path(written):
        if path[0] == "containers" or container.get("restartPolicy") == "Always":
            for index, port in enumerate(list_at(container, "ports")):
                if number := port.get("hostPort") or (written.get("hostNetwork") and port.get("containerPort")):
                    yield (*path, "ports", index), port | {"hostPort": number}


def _clash(one: Object, other: Object) -> bool:
    addresses = one.get("hostIP"), other.get("hostIP")
    share_address = addresses[0] == addresses[1] or any(address in _EVERY_ADDRESS for address in addresses)
    share_protocol = (one.get("protocol") or "TCP") == (other.get("protocol") or "TCP")
    return bool(one["hostPort"] == other["hostPort"] and share_protocol and share_address)


def _without_port(pod: Pod, path: Path, name: str) -> Remedy:
    risk = "Clients then need a Service to reach the Pod."
    if pod.spec.get("hostNetwork"):
        edits = [Edit(("hostNetwork",), False), *(Edit((*path, "hostPort"), None) for path, _ in _host_ports(pod))]
        return Remedy("leave the host's network", edits, f"{risk} The Pod no longer sees the node's network.")
    return Remedy(f"remove the host port {name}", [Edit((*path, "hostPort"), None)], risk)
