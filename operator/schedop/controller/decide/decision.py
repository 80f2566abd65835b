"""What became of a spec: its problems, the record to store, or what stands in the way."""

from typing import NamedTuple, Self

from schedop.api.route import Route
from schedop.api.status import MAX_MESSAGE, MAX_PROBLEMS, Reason, ReportedProblem
from schedop.controller.decide.dropped_names import NameUsers
from schedop.problems.problem import Problem
from schedop.problems.text import clipped
from schedop.state.history import RevisionRecord


class ProblemList(NamedTuple):
    """The first problems, errors first, and how many there are."""

    first: tuple[ReportedProblem, ...] = ()
    errors: int = 0
    warnings: int = 0

    def plus(self, problems: list[Problem]) -> Self:
        if not problems:
            return self
        errors = [problem for problem in problems if problem.is_error]
        warnings = [problem for problem in problems if not problem.is_error]
        more = [_reported(problem) for problem in (errors + warnings)[:MAX_PROBLEMS]]
        first = sorted([*self.first, *more], key=lambda problem: problem.severity != "Error")[:MAX_PROBLEMS]
        return type(self)(tuple(first), self.errors + len(errors), self.warnings + len(warnings))


def _reported(problem: Problem) -> ReportedProblem:
    message = clipped(problem.message, MAX_MESSAGE)
    return ReportedProblem(severity=problem.severity, code=str(problem.code), field=str(problem.field), message=message)


class Blocker(NamedTuple):
    """What keeps a valid spec from being rolled out."""

    reason: Reason
    message: str

    @property
    def is_worth_a_retry(self) -> bool:
        return self.reason in (Reason.RETRYING, Reason.APPLY_FAILED)


class Decision(NamedTuple):
    problems: ProblemList = ProblemList()
    wanted: RevisionRecord | None = None
    blocker: Blocker | None = None
    # The API server refused the Pod template. It may accept the template later, as when Pod Security is relaxed.
    is_refused: bool = False
    ignored_warnings: tuple[str, ...] = ()
    route: Route | None = None
    name_users: NameUsers = {}
