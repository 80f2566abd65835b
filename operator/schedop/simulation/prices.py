"""The file of hourly prices by instance type."""

from schedop.files.sources import read_all
from schedop.problems.errors import InputError
from schedop.problems.text import show
from schedop.simulation.cluster.objects import INSTANCE_TYPE
from schedop.simulation.cluster.replay_input import ReplayInput
from schedop.simulation.figures import Prices

_HIGHEST = 1e12


def read_prices(file: str, replay: ReplayInput) -> Prices:
    """Read a price for every node's type. A missing price would favour the config that uses the unpriced nodes."""
    sources = read_all([file])
    if len(sources) != 1:
        raise InputError(f"{file}: must hold one map, from instance types to their hourly prices")
    [source] = sources
    for problem in source.duplicates():
        raise InputError(f"{file}: {problem.field}: {problem.message}")
    for name, price in source.value.items():
        if type(price) not in (int, float) or not 0 <= price < _HIGHEST:
            line = source.position((name,))[0]
            raise InputError(f"{file}:{line}: the price of {show(name)} is {show(price)}; use a number, such as 0.38")
    nodes = replay.all_nodes.values()
    if unlabelled := [node.name for node in nodes if not node.instance_type]:
        raise InputError(f"the node {unlabelled[0]} has no label {INSTANCE_TYPE}, so it can have no price")
    if missing := sorted({node.instance_type for node in nodes} - source.value.keys()):
        raise InputError(f"{file}: has no price for {', '.join(missing[:20])}")
    return source.value
