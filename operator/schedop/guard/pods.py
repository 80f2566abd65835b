"""What the guard keeps of a Pod. A part that is unusually large is dropped, and then causes no refusal."""

from typing import NamedTuple, Self

import msgspec

from schedop.api import names
from schedop.api.route import LabelSelector
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kubeclient.meta import condition
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.admission import HostPort, Sizes, host_ports_of, sizes_taken_by
from schedop.pods.pending import guards_refusal
from schedop.routing.selectors import Selector

_NAME_LABEL = "kubernetes.io/metadata.name"
_MOST_BYTES, _MOST_RESOURCES, _MOST_PORTS, _LONGEST_NAME = 4096, 16, 32, 253


class GuardedPod(NamedTuple):
    uid: str
    namespace: str
    name: str
    scheduler_name: str
    priority: int = 0
    sizes: Sizes = {}
    host_ports: tuple[HostPort, ...] = ()
    # Its labels, and its required anti-affinity terms by hostname, as JSON. Few Pods have such terms.
    labels: bytes = b""
    repelling_terms: bytes = b""
    node: str = ""
    # By the API server's clock. It is 0 for a Pod without a node.
    bound_at: float = 0
    is_terminating: bool = False
    # The last time that its scheduler tried, it found no node.
    is_unschedulable: bool = False
    # The last time that its scheduler tried, the guard refused the binding.
    was_refused: bool = False

    @classmethod
    def of(cls, pod: Object) -> Self:
        metadata, spec, scheduled = pod["metadata"], pod["spec"], condition(pod, "PodScheduled")
        outline = cls(
            uid=metadata["uid"],
            namespace=metadata["namespace"],
            name=metadata["name"],
            scheduler_name=spec["schedulerName"][:_LONGEST_NAME],
            priority=spec.get("priority", 0),
            node=spec.get("nodeName", ""),
            bound_at=moment(scheduled.get("lastTransitionTime")) if scheduled.get("status") == "True" else 0,
            is_terminating="deletionTimestamp" in metadata,
            is_unschedulable=scheduled.get("reason") == "Unschedulable",
            was_refused=bool(guards_refusal(scheduled.get("message", ""))),
        )
        if OVERSIZED in pod:
            return outline
        sizes = sizes_taken_by(spec)
        terms = list_at(spec, "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        by_hostname = [term for term in terms if term["topologyKey"] == names.HOST_LABEL]
        return outline._replace(
            sizes=sizes if len(sizes) <= _MOST_RESOURCES else {},
            host_ports=host_ports_of(spec)[:_MOST_PORTS],
            labels=_as_small_json(map_at(metadata, "labels")),
            repelling_terms=_as_small_json(by_hostname) if by_hostname else b"",
        )

    def repels(self, other: "GuardedPod") -> bool:
        """Return whether this Pod's anti-affinity forbids the other Pod on the same node."""
        if not (self.repelling_terms and other.labels):
            return False
        labels = msgspec.json.decode(other.labels)
        return any(
            self._covers_namespace(term, other.namespace) and _selects(term.get("labelSelector"), labels)
            for term in msgspec.json.decode(self.repelling_terms)
        )

    def _covers_namespace(self, term: Object, namespace: str) -> bool:
        """Return whether a term is sure to cover a namespace. The guard knows only the label with its name."""
        listed, selector = list_at(term, "namespaces"), term.get("namespaceSelector")
        if selector is None:
            return namespace in (listed or [self.namespace])
        keys = {*map_at(selector, "matchLabels"), *(dig(rule, "key") for rule in list_at(selector, "matchExpressions"))}
        return namespace in listed or (keys <= {_NAME_LABEL} and _selects(selector, {_NAME_LABEL: namespace}))


def _selects(selector: Object | None, labels: dict[str, str]) -> bool:
    return selector is not None and Selector.of(LabelSelector.model_validate(selector)).matches(labels)


def _as_small_json(value: object) -> bytes:
    text = msgspec.json.encode(value)
    return text if len(text) <= _MOST_BYTES else b""
