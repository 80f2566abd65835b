"""What a probe copies of a real Pod, and which Pods are worth copying."""

import json
from collections import Counter, defaultdict
from itertools import zip_longest
from typing import NamedTuple, Self

from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.requests import amounts, requests_of
from schedop.schedulers.kube_scheduler.trial import BIND_CHECK_RESOURCE
from schedop.state.rollout_state import FailedProbe

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MOST_SHAPES = 40
# These bound the memory, however many Pods there are and however large.
_MOST_COUNTED, _MOST_COUNTED_IN_A_NAMESPACE, _MOST_SHAPE_BYTES = 1000, 50, 4000
# A request can be too large for a float, and JSON has no infinity.
_LARGEST_REQUEST = 1e30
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
        spec = pod["spec"]
        requests = {name: min(size, _LARGEST_REQUEST) for name, size in requests_of(spec).items()}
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

    @classmethod
    def from_stored(cls, stored: FailedProbe) -> Self:
        shape = Shape(stored.scheduler_name, stored.resources, stored.constraints)
        return cls(shape, stored.pod, stored.node, stored.requests)

    def stored(self) -> FailedProbe:
        return FailedProbe(**self.shape._asdict(), pod=self.pod, node=self.node, requests=self.requests)

    @property
    def is_plain(self) -> bool:
        return not (self.pod or self.shape.resources)

    @property
    def checks_the_binder(self) -> bool:
        return not self.pod and self.shape.resources == (BIND_CHECK_RESOURCE,)

    def __str__(self) -> str:
        if self.pod:
            return f"a Pod like {self.pod}"
        return f"a Pod that asks for {self.shape.resources[0]}" if self.shape.resources else "a plain Pod"


class ShapeCounter:
    """Counts Pods by namespace and shape. The namespaces take turns in the sample, so no tenant crowds out another."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[Shape]] = defaultdict(Counter)
        self._templates: dict[Shape, ProbeTemplate] = {}
        self._pods = 0

    def add(self, pod: Object) -> None:
        self._pods += 1
        if OVERSIZED in pod:
            return
        template, counts = ProbeTemplate.of(pod), self._counts[pod["metadata"]["namespace"]]
        shape = template.shape
        is_small = len(shape.constraints) + len(str(template.requests)) < _MOST_SHAPE_BYTES
        has_room = len(self._templates) < _MOST_COUNTED and _has_room_for(shape, counts)
        if shape in self._templates or (is_small and has_room):
            counts[self._templates.setdefault(shape, template).shape] += 1

    def chosen(self) -> list[ProbeTemplate]:
        """Return the sample. Up to half of it goes to one shape for each scheduler name and set of resources."""
        busiest_first = sorted(self._counts.values(), key=Counter.total, reverse=True)
        rounds = zip_longest(*(counts.most_common() for counts in busiest_first))
        in_turn = [counted[0] for each_round in rounds for counted in each_round if counted]
        firsts: dict[tuple[str, tuple[str, ...]], Shape] = {}
        for shape in in_turn:
            firsts.setdefault((shape.scheduler_name, shape.resources), shape)
        ordered = dict.fromkeys([*list(firsts.values())[: MOST_SHAPES // 2], *in_turn])
        return [self._templates[shape] for shape in ordered][:MOST_SHAPES]

    def pods_left_out(self) -> int:
        """Return the number of Pods whose shape is not in the sample."""
        chosen = self.chosen()
        return self._pods - sum(counts[each.shape] for counts in self._counts.values() for each in chosen)


def _has_room_for(shape: Shape, counted: Counter[Shape]) -> bool:
    """Return whether a namespace may have another shape. Some room is reserved for shapes with other resources."""
    if len(counted) < _MOST_COUNTED_IN_A_NAMESPACE:
        return True
    return len(counted) < _MOST_COUNTED_IN_A_NAMESPACE + MOST_SHAPES and all(
        each.resources != shape.resources for each in counted
    )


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
