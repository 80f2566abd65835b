"""What a probe copies of a real Pod, and which Pods are worth copying."""

import json
from collections import Counter
from typing import NamedTuple, Self

from schedop.gojson.values import Object, list_at, map_at
from schedop.pods.requests import amounts, requests_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MOST_SHAPES = 40
# Bounds the memory, however many Pods there are.
_MOST_COUNTED, _MOST_CONSTRAINT_BYTES = 500, 4000
_EVERY_POD_HAS = frozenset({"cpu", "memory"})


class Shape(NamedTuple):
    scheduler_name: str
    # Beside cpu and memory.
    resources: tuple[str, ...] = ()
    # The node selector, the node affinity's terms and the tolerations, as JSON.
    constraints: str = json.dumps({"tolerations": [{"operator": "Exists"}]})


class ProbeTemplate(NamedTuple):
    """A shape, and the Pod that it was taken from, if any."""

    shape: Shape
    pod: str = ""
    node: str = ""
    requests: dict[str, float] = {}

    @classmethod
    def of(cls, pod: Object) -> Self:
        spec, requests = pod["spec"], requests_of(pod["spec"])
        # A DaemonSet ties each of its Pods to one node by a field, which would make each a shape of its own.
        terms = list_at(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
        constraints = {
            "nodeSelector": map_at(spec, "nodeSelector"),
            "terms": [term["matchExpressions"] for term in terms if term.get("matchExpressions")],
            "tolerations": list_at(spec, "tolerations"),
        }
        resources = tuple(sorted(requests.keys() - _EVERY_POD_HAS))
        shape = Shape(spec["schedulerName"], resources, json.dumps(constraints, sort_keys=True))
        return cls(
            shape, f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", spec.get("nodeName", ""), requests
        )

    def __str__(self) -> str:
        if self.pod:
            return f"a Pod like {self.pod}"
        return f"a Pod that asks for {self.shape.resources[0]}" if self.shape.resources else "a plain Pod"


class ShapeCounter:
    """Counts Pods by shape."""

    def __init__(self) -> None:
        self._counts: Counter[Shape] = Counter()
        self._templates: dict[Shape, ProbeTemplate] = {}

    def add(self, pod: Object) -> None:
        template = ProbeTemplate.of(pod)
        has_room = len(self._counts) < _MOST_COUNTED and len(template.shape.constraints) < _MOST_CONSTRAINT_BYTES
        if has_room or template.shape in self._counts:
            self._counts[template.shape] += 1
            self._templates.setdefault(template.shape, template)

    def __len__(self) -> int:
        return len(self._counts)

    def chosen(self) -> list[ProbeTemplate]:
        """Return the commonest shape for each scheduler name and set of resources, and then the other shapes."""
        by_count = [shape for shape, _ in self._counts.most_common()]
        firsts: dict[tuple[str, tuple[str, ...]], Shape] = {}
        for shape in by_count:
            firsts.setdefault((shape.scheduler_name, shape.resources), shape)
        ordered = dict.fromkeys([*firsts.values(), *by_count])
        return [self._templates[shape] for shape in ordered][:MOST_SHAPES]


class NodeCapacity(NamedTuple):
    name: str
    allocatable: dict[str, float]

    @classmethod
    def of(cls, node: Object) -> Self:
        return cls(node["metadata"]["name"], amounts(map_at(node, "status", "allocatable")))


def nodes_large_enough(template: ProbeTemplate, nodes: list[NodeCapacity]) -> list[str]:
    """Return the nodes that could hold the Pod if they were empty. Resources that no node offers are ignored."""
    offered = {name for node in nodes for name in node.allocatable}
    wanted = {name: size for name, size in template.requests.items() if name in offered}
    return [node.name for node in nodes if all(node.allocatable.get(name, 0) >= wanted[name] for name in wanted)]
