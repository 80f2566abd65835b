"""`--fail-if`: a condition on a figure that fails the command."""

import operator
import re
from typing import NamedTuple, Self

from schedop.problems.errors import InputError
from schedop.problems.problem import nearest
from schedop.problems.text import show
from schedop.savings.figures import TITLES
from schedop.savings.over_time import run
from schedop.savings.over_time.load import LOADS
from schedop.savings.report import Report, Result

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}
_FIGURES = [*TITLES, *(f"{load}.{name}" for load in LOADS for name in run.TITLES)]
_FORM = re.compile(rf"\s*+([\w.-]++)\s*+({'|'.join(_COMPARISONS)})\s*+(default|current|[0-9]++(?:\.[0-9]++)?)\s*+")


class FailCondition(NamedTuple):
    figure: str
    comparison: str
    # A number, or a baseline's name.
    bound: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _FORM.fullmatch(text)
        if found is None:
            raise InputError(f"--fail-if {show(text)}: write it like 'unplaced>0' or 'nodes>default'")
        if found[1] not in _FIGURES:
            likely = nearest(found[1], _FIGURES)
            advice = f"did you mean {likely}?" if likely else f"use one of {', '.join(_FIGURES)}"
            raise InputError(f"--fail-if {show(text)}: there is no such figure; {advice}")
        if found[1] not in TITLES and found[3] == "current":
            raise InputError(
                f"--fail-if {show(text)}: a figure over time can be compared with a number or with default"
            )
        return cls(*found.groups())

    def breach(self, report: Report, result: Result) -> str | None:
        """Describe how a result meets the condition, or return None.

        A comparison with a number holds if it holds in any run. Against a baseline, ranges that overlap are equal.
        """
        holds, ours = _COMPARISONS[self.comparison], result.range(self.figure)
        baseline = {"default": report.default, "current": report.current}.get(self.bound)
        if baseline:
            theirs = baseline.range(self.figure)
            is_breached, beside = holds(ours.against(theirs), 0), f", and {self.bound} has {theirs}"
        else:
            is_breached, beside = any(holds(value, float(self.bound)) for value in result.values(self.figure)), ""
        return f"{result.name} fails for {''.join(self)}: it has {ours}{beside}" if is_breached else None
