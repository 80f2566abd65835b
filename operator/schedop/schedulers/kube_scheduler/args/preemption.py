"""DefaultPreemption."""

from collections.abc import Iterator
from typing import ClassVar

from schedop.gojson.decoding import Int32
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs


class DefaultPreemptionArgs(PluginArgs):
    min_candidate_nodes_percentage: Int32 = 10
    min_candidate_nodes_absolute: Int32 = 100

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        fields = at / "minCandidateNodesPercentage", at / "minCandidateNodesAbsolute"
        yield from in_range(fields[0], self.min_candidate_nodes_percentage, 0, 100)
        yield from in_range(fields[1], self.min_candidate_nodes_absolute, 0)
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            yield from (error(Code.CONFLICT, field, "the two minimums cannot both be 0; raise one") for field in fields)
