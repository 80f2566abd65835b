"""NodeResourcesFit and NodeResourcesBalancedAllocation."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from schedop.gojson.decoding import Int32, Int64, Model, omit_empty
from schedop.gojson.gotypes import label_key
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, one_of, repeats, warning
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs

RATIO = "RequestedToCapacityRatio"
_STRATEGIES = ["LeastAllocated", "MostAllocated", RATIO]
_NATIVE = ["cpu", "memory", "ephemeral-storage"]


class ResourceWeight(Model):
    name: str = ""
    weight: Int64 = 0


def with_default_weights(resources: list[ResourceWeight]) -> list[ResourceWeight]:
    """Apply the defaults: an empty list means CPU and memory, and a missing weight means 1."""
    if not resources:
        return [ResourceWeight(name="cpu", weight=1), ResourceWeight(name="memory", weight=1)]
    return [ResourceWeight(name=resource.name, weight=resource.weight or 1) for resource in resources]


def resource_problems(resources: list[ResourceWeight], at: FieldPath) -> Iterator[Problem]:
    for index, resource in enumerate(resources):
        if resource.weight == 0 and "weight" in resource.model_fields_set:
            yield warning(Code.REPLACED, at / index / "weight", "is 0, which the scheduler replaces with 1")
        name = resource.name
        if name not in _NATIVE and "/" not in name and not name.startswith(("hugepages-", "attachable-volumes-")):
            text = f"{show(name)} is not a scored resource; an extended resource has a domain, as in nvidia.com/gpu"
            yield warning(Code.IGNORED, at / index / "name", text, (name, _NATIVE))


class ShapePoint(Model):
    utilization: Int32 = 0
    score: Int32 = 0


def shape_problems(shape: list[ShapePoint], at: FieldPath) -> Iterator[Problem]:
    if not shape:
        yield error(Code.REQUIRED, at, "needs at least one point with a utilization and a score")
    for index, point in enumerate(shape):
        yield from in_range(at / index / "utilization", point.utilization, 0, 100)
        yield from in_range(at / index / "score", point.score, 0, 10)
        if index and point.utilization <= (before := shape[index - 1].utilization):
            text = f"is {point.utilization}; use more than the point before, which has {before}"
            yield error(Code.OUT_OF_RANGE, at / index / "utilization", text)


class Ratio(Model):
    shape: list[ShapePoint] = omit_empty([])


class ScoringStrategy(Model):
    type: str = ""
    resources: list[ResourceWeight] = omit_empty([])
    requested_to_capacity_ratio: Ratio | None = None

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from one_of(at / "type", self.type, _STRATEGIES)
        yield from resource_problems(self.resources, at / "resources")
        for index, resource in enumerate(self.resources):
            yield from in_range(at / "resources" / index / "weight", resource.weight or 1, 1, 100)
        ratio, ratio_at = self.requested_to_capacity_ratio, at / "requestedToCapacityRatio"
        if ratio is None:
            if self.type == RATIO:
                yield error(Code.REQUIRED, ratio_at, f"is missing; {RATIO} needs it, with a shape")
            return
        yield from shape_problems(ratio.shape, ratio_at / "shape")
        if self.type in _STRATEGIES[:2]:
            text = f"is not read by {self.type}; remove it, or use the type {RATIO}"
            yield (
                error(Code.CONFLICT, ratio_at, text)
                if build.minor >= 36
                else warning(Code.IGNORED_SHAPE, ratio_at, text)
            )


class NodeResourcesFitArgs(PluginArgs):
    ignored_resources: list[str] = omit_empty([])
    ignored_resource_groups: list[str] = omit_empty([])
    scoring_strategy: ScoringStrategy = Field(default_factory=lambda: ScoringStrategy(type="LeastAllocated"))

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        for index, name in enumerate(self.ignored_resources):
            yield from label_key(at / "ignoredResources" / index, name)
        for index, group in enumerate(self.ignored_resource_groups):
            here = at / "ignoredResourceGroups" / index
            if "/" in group:
                yield error(Code.INVALID_VALUE, here, f"is {show(group)}; use only the part before the '/'")
            else:
                yield from label_key(here, group)
        yield from self.scoring_strategy.problems(at / "scoringStrategy", build)

    def apply_defaults(self, build: Build) -> None:
        self.scoring_strategy.resources = with_default_weights(self.scoring_strategy.resources)


class NodeResourcesBalancedAllocationArgs(PluginArgs):
    resources: list[ResourceWeight] = omit_empty([])

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        at /= "resources"
        yield from resource_problems(self.resources, at)
        yield from repeats((at / index / "name", resource.name) for index, resource in enumerate(self.resources))
        for index, resource in enumerate(self.resources):
            if resource.weight not in (0, 1):
                yield error(Code.OUT_OF_RANGE, at / index / "weight", f"is {resource.weight}; only 1 is allowed")

    def apply_defaults(self, build: Build) -> None:
        self.resources = with_default_weights(self.resources)
