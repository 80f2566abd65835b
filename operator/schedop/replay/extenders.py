"""The two extenders by which a simulation sees and steers the scheduler."""

import json
import random
from collections.abc import Sequence

from schedop.gojson.values import Object, list_at, map_at
from schedop.replay.bodies import QUESTION

_SPARE_RANKS = 200


class TieBreak:
    """Picks among the best nodes by a seed, where the scheduler would pick by chance."""

    VERBS = {"prioritizeVerb": "rank", "weight": 1}

    def __init__(self, nodes: Sequence[str], seed: int) -> None:
        dice, stride = random.Random(seed), 2 + _SPARE_RANKS // max(len(nodes), 1)
        ranked = dice.sample(sorted(nodes), len(nodes))
        self._scores = {name: _score(name, stride * rank) for rank, name in enumerate(ranked)}
        # The ranks in between are for nodes that are added later.
        self._spare = [rank for rank in range(stride * max(len(nodes), 1)) if rank % stride]
        dice.shuffle(self._spare)
        # Plugins' weights are multiplied by this factor, so that the extender's ranks only break ties. The scheduler
        # multiplies an extender's score by ten.
        self.factor = 10 * stride * max(len(nodes), 1)

    def add(self, node: str) -> None:
        if node not in self._scores:
            self._scores[node] = _score(node, self._spare[len(self._scores) % len(self._spare)])

    def rank(self, request: Object) -> str:
        return f"[{','.join([self._scores[name] for name in request['NodeNames']])}]"


def _score(node: str, rank: int) -> str:
    return json.dumps({"Host": node, "Score": rank})


class Questions:
    """Notes where the scheduler would put a copy of a Pod, and then refuses those nodes, so that nothing changes."""

    VERBS = {"filterVerb": "filter", "preemptVerb": "preempt", "managedResources": [{"name": QUESTION}]}

    def __init__(self) -> None:
        # Both maps have the copy's name as their key. A candidate is a node, its victims' names, and the budgets that
        # they break.
        self.nodes: dict[str, list[str]] = {}
        self.candidates: dict[str, dict[str, tuple[list[str], int]]] = {}
        self.allowed = ""

    def filter(self, request: Object) -> str:
        name = request["Pod"]["metadata"]["name"]
        self.nodes[name] = request["NodeNames"]
        return json.dumps({"NodeNames": request["NodeNames"] if name == self.allowed else []})

    def preempt(self, request: Object) -> str:
        self.candidates[request["Pod"]["metadata"]["name"]] = {
            node: ([pod["UID"] for pod in list_at(victims, "Pods")], victims.get("NumPDBViolations", 0))
            for node, victims in map_at(request, "NodeNameToMetaVictims").items()
        }
        return '{"NodeNameToMetaVictims": {}}'
