"""What `schedop what-if -o json` prints."""

from schedop.gojson.output import JsonOutput
from schedop.what_if.answer import Answer
from schedop.what_if.outcome import Case, Pending
from schedop.what_if.output import words
from schedop.why.room import MoreNodes


class _Nodes(JsonOutput):
    pool: str
    like: str
    count: int


class _Pending(JsonOutput):
    workload: str
    pods: int
    reason: str
    running: int
    wanted: int
    more_nodes: list[_Nodes]


class _Preempted(JsonOutput):
    workload: str
    pods: int
    by: list[str]


class _Blocked(JsonOutput):
    workload: str
    kind: str
    pods: int
    reason: str


class _Unknown(JsonOutput):
    workload: str
    reason: str


class _Change(JsonOutput):
    before: int
    after: int


class _Case(JsonOutput):
    fits: bool | None
    summary: str
    lost: str | None
    pending: list[_Pending]
    preempted: list[_Preempted]
    blocked: list[_Blocked]
    unknown: list[_Unknown]
    at_risk: list[str]
    pending_before: list[_Pending]
    max: int | None
    more_nodes: list[_Nodes]
    free_gpu_nodes: _Change | None
    notes: list[str]


class _Cases(JsonOutput):
    fits: bool | None
    cases: list[_Case]


def json_of(answer: Answer) -> str:
    cases = [_case(answer, case) for case in answer.cases]
    return (_Cases(fits=answer.fits, cases=cases) if answer.lost_label else cases[0]).text()


def _case(answer: Answer, case: Case) -> _Case:
    free, helped = answer.free_gpu_nodes_before, (pending.more_nodes for pending in case.pending if pending.more_nodes)
    return _Case(
        fits=case.fits,
        summary=words.headline(case),
        lost=case.lost if answer.lost_label else None,
        pending=[_pending(case, pending) for pending in case.pending],
        preempted=[_Preempted(**preempted._asdict()) for preempted in case.preempted],
        blocked=[_Blocked(**blocked._asdict()) for blocked in case.blocked],
        unknown=[_Unknown(workload=key, reason=reason) for key, reason in case.unknown.items()],
        at_risk=case.at_risk,
        pending_before=[_pending(case, pending) for pending in case.pending_before],
        max=case.largest[1] if case.largest else None,
        more_nodes=_nodes(case.more_nodes or next(helped, None)),
        free_gpu_nodes=None if free is None else _Change(before=free, after=case.free_gpu_nodes),
        notes=words.notes_of(answer._replace(cases=[case])),
    )


def _pending(case: Case, pending: Pending) -> _Pending:
    tally = case.tallies[pending.workload]
    return _Pending(
        workload=pending.workload,
        pods=pending.pods,
        reason=pending.reason,
        running=tally.running,
        wanted=tally.wanted,
        more_nodes=_nodes(pending.more_nodes),
    )


def _nodes(more: MoreNodes | None) -> list[_Nodes]:
    names = [node.name for node in more.like] if more else []
    pools = {node.name: node.pool for node in more.like} if more else {}
    return [_Nodes(pool=pool, like=name, count=names.count(name)) for name, pool in pools.items()]
