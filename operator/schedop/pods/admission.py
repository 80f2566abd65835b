"""The kubelet's rules for taking a Pod: resources, the number of Pods, and host ports."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from schedop.gojson.values import list_at
from schedop.pods.requests import Amounts, amounts, requests_of

# Sizes are in thousandths, so that sums are exact.
Sizes = Mapping[str, int]
_ALL_ADDRESSES = ("", "0.0.0.0")
# A quantity can be too large for a float.
_LARGEST_SIZE = 1e30


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        shares_an_address = (
            self.address == other.address or self.address in _ALL_ADDRESSES or other.address in _ALL_ADDRESSES
        )
        return (self.port, self.protocol) == (other.port, other.protocol) and shares_an_address


def sizes_taken_by(spec: Mapping[str, Any]) -> Sizes:
    return _in_thousandths(requests_of(spec) | {"pods": 1})


def sizes_offered_by(allocatable: Mapping[str, str]) -> Sizes:
    return _in_thousandths(amounts(allocatable))


def total(sizes: Iterable[Sizes]) -> Counter[str]:
    summed: Counter[str] = Counter()
    for size in sizes:
        summed.update(size)
    return summed


def lacking(wanted: Sizes, used: Sizes, offered: Sizes) -> list[str]:
    """Return the resources of which a node has too little left. A kubelet ignores a resource that its node lacks."""
    return [
        name for name, size in wanted.items() if size and name in offered and used.get(name, 0) + size > offered[name]
    ]


def host_ports_of(spec: Mapping[str, Any]) -> tuple[HostPort, ...]:
    sidecars = [
        container for container in list_at(spec, "initContainers") if container.get("restartPolicy") == "Always"
    ]
    ports = (port for container in (*spec["containers"], *sidecars) for port in list_at(container, "ports"))
    return tuple(
        HostPort(port["hostPort"], port.get("protocol", "TCP"), port.get("hostIP", ""))
        for port in ports
        if port.get("hostPort")
    )


def _in_thousandths(given: Amounts) -> Sizes:
    return {name: round(min(size, _LARGEST_SIZE) * 1000) for name, size in given.items()}
