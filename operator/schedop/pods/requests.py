"""What a Pod takes of a node, as the scheduler counts it."""

from collections.abc import Mapping
from typing import Any

from schedop.gojson.gotypes import amount
from schedop.gojson.values import list_at, map_at

Amounts = dict[str, float]


def amounts(quantities: Mapping[str, str]) -> Amounts:
    return {name: amount(quantity) for name, quantity in quantities.items()}


def requests_of(spec: Mapping[str, Any], part: str = "requests") -> Amounts:
    """Return a Pod's requests, or with `part` its limits, which add up in the same way."""
    sidecars: Amounts = {}
    peak: Amounts = {}
    for container in list_at(spec, "initContainers"):
        meanwhile = _sum(sidecars, _asked(container, part))
        peak = _larger(peak, meanwhile)
        if container.get("restartPolicy") == "Always":
            sidecars = meanwhile
    running = sidecars
    for container in spec["containers"]:
        running = _sum(running, _asked(container, part))
    return _sum(_larger(running, peak) | _asked(spec, part), amounts(map_at(spec, "overhead")))


def _asked(holder: Mapping[str, Any], part: str) -> Amounts:
    return amounts(map_at(holder, "resources", part))


def _sum(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: one.get(name, 0) + size for name, size in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, 0), size) for name, size in other.items()}
