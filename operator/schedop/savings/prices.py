"""The file of hourly prices by instance type."""

from collections.abc import Collection
from typing import Any

from schedop.files.sources import read_all
from schedop.problems.errors import InputError
from schedop.problems.text import show, some
from schedop.savings.figures import Prices
from schedop.snapshot.objects import INSTANCE_TYPE, ON_DEMAND, SPOT, Node

_HIGHEST = 1e12


def read_prices(file: str, nodes: Collection[Node]) -> Prices:
    """Read a price for every node. A missing price would favour the config that uses the unpriced nodes."""
    sources = read_all([file])
    if len(sources) != 1:
        raise InputError(f"{file}: must hold one map, from instance types to their hourly prices")
    [source] = sources
    for problem in source.duplicates():
        raise InputError(f"{file}: {problem.field}: {problem.message}")
    for name, price in source.value.items():
        if mistake := _mistake_in(price):
            raise InputError(f"{file}:{source.position((name,))[0]}: the price of {show(name)} {mistake}")
    if unlabelled := [node.name for node in nodes if not node.instance_type]:
        raise InputError(f"the node {unlabelled[0]} has no label {INSTANCE_TYPE}, so it can have no price")
    if missing := sorted({text for node in nodes if (text := _unpriced(node, source.value))}):
        raise InputError(f"{file}: has no price for {some(missing, 20)}")
    return source.value


def _mistake_in(price: Any) -> str | None:
    by_capacity_type = price if isinstance(price, dict) else {ON_DEMAND: price}
    for key, amount in by_capacity_type.items():
        if key not in (ON_DEMAND, SPOT):
            return f"has the key {show(key)}; use {ON_DEMAND} and {SPOT}"
        if type(amount) not in (int, float) or not 0 <= amount < _HIGHEST:
            return f"is {show(amount)}; use a number, such as 0.38"
    return None


def _unpriced(node: Node, prices: Prices) -> str | None:
    price = prices.get(node.instance_type)
    if isinstance(price, dict) and node.capacity_type not in price:
        return f"{node.instance_type} ({node.capacity_type})"
    return node.instance_type if price is None else None
