"""The configs that the search tries, and how one is written down."""

import json
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object
from schedop.gojson.yaml_reader import read_documents
from schedop.problems.text import safe

_COMMENT_WIDTH = 110


class Preference(NamedTuple):
    words: str
    label: str
    # Each weight, with the values of the label that get it.
    ranks: tuple[tuple[int, tuple[str, ...]], ...]


class Spreading(NamedTuple):
    words: str
    # Each label with its maxSkew. The larger that is, the weaker the pull.
    constraints: tuple[tuple[str, int], ...]


class Recipe(NamedTuple):
    preference: Preference | None
    spreading: Spreading
    resources: tuple[str, ...] = ("cpu", "memory")
    packing_weight: int = 1
    spreading_weight: int = 2
    preference_weight: int = 2
    is_balanced: bool = False
    scores_all_nodes: bool = False

    def spec(self) -> Object:
        """Read back from its text, so that what is printed is what ran."""
        spec: Object = read_documents(self.text("tuned").encode())[0].value["spec"]
        return spec

    def text(self, name: str) -> str:
        header = [f"apiVersion: {names.API_VERSION}", f"kind: {names.KIND}", "metadata:", f"  name: {json.dumps(name)}"]
        config = [*self._sampling(), "profiles:", "  - plugins:", *_indented(6, self._plugins()), "    pluginConfig:"]
        config += _indented(6, self._args())
        return "".join(f"{line}\n" for line in (*header, "spec:", "  config:", *_indented(4, iter(config))))

    def _sampling(self) -> Iterator[str]:
        if self.scores_all_nodes:
            yield from comment("In a large cluster, a sample of the nodes would often miss the fullest.")
            yield "percentageOfNodesToScore: 100"

    def _plugins(self) -> Iterator[str]:
        yield from ("multiPoint:", "  enabled:")
        weights = {"NodeResourcesFit": self.packing_weight, "PodTopologySpread": self.spreading_weight}
        weights |= {"NodeAffinity": self.preference_weight} if self.preference else {}
        yield from _indented(
            4, comment("How much each of the choices below counts. Their usual weights are 1, 2 and 2.")
        )
        yield from (f"    - {{name: {plugin}, weight: {weight}}}" for plugin, weight in weights.items())
        if not self.is_balanced:
            yield "  disabled:"
            yield from _indented(4, comment("It pulls Pods towards emptier nodes."))
            yield "    - name: NodeResourcesBalancedAllocation"

    def _args(self) -> Iterator[str]:
        yield from comment(f"Fills the nodes that are fullest by {' and '.join(self.resources)}.")
        yield from (
            "- name: NodeResourcesFit",
            "  args:",
            "    scoringStrategy:",
            "      type: MostAllocated",
            "      resources:",
        )
        yield from (f"        - {{name: {json.dumps(resource)}, weight: 1}}" for resource in self.resources)
        yield from comment(
            f"Spreads each workload {self.spreading.words}, unless its Pods have constraints of their own."
        )
        yield from ("- name: PodTopologySpread", "  args:", "    defaultingType: List", "    defaultConstraints:")
        for label, skew in self.spreading.constraints:
            yield f"      - {{topologyKey: {label}, maxSkew: {skew}, whenUnsatisfiable: ScheduleAnyway}}"
        if self.preference is None:
            return
        yield from comment(f"Prefers {self.preference.words}. Packing alone opens the smallest empty node first.")
        yield from (
            "- name: NodeAffinity",
            "  args:",
            "    addedAffinity:",
            "      preferredDuringSchedulingIgnoredDuringExecution:",
        )
        for weight, values in self.preference.ranks:
            yield from (f"        - weight: {weight}", "          preference:", "            matchExpressions:")
            yield f"              - {{key: {self.preference.label}, operator: In, values: {json.dumps(values)}}}"


def comment(text: str) -> Iterator[str]:
    return (f"# {line}" for line in textwrap.wrap(safe(text), _COMMENT_WIDTH, break_on_hyphens=False))


def _indented(width: int, lines: Iterator[str]) -> Iterator[str]:
    return (" " * width + line for line in lines)
