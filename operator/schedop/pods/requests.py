"""What a Pod takes of a node, as the scheduler counts it."""

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, list_at, map_at

Amounts = dict[str, float]


def amounts(quantities: Object) -> Amounts:
    return {name: amount(quantity) for name, quantity in quantities.items()}


def requests_of(spec: Object) -> Amounts:
    sidecars: Amounts = {}
    peak: Amounts = {}
    for container in list_at(spec, "initContainers"):
        meanwhile = _sum(sidecars, _asked(container))
        peak = _larger(peak, meanwhile)
        if container.get("restartPolicy") == "Always":
            sidecars = meanwhile
    running = sidecars
    for container in spec["containers"]:
        running = _sum(running, _asked(container))
    return _sum(_larger(running, peak) | _asked(spec), amounts(map_at(spec, "overhead")))


def _asked(holder: Object) -> Amounts:
    return amounts(map_at(holder, "resources", "requests"))


def _sum(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: one.get(name, 0) + size for name, size in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, 0), size) for name, size in other.items()}
