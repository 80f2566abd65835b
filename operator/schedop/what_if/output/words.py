"""What every form of an answer says, as plain text."""

from collections import defaultdict
from collections.abc import Iterator

from schedop.problems.text import counted, some
from schedop.what_if.answer import Answer
from schedop.what_if.outcome import Block, Case

MODEL = "A new Pod counts as ready once it has a node. The answer is for the nodes that exist, without an autoscaler."
_AT_RISK_SHOWN = 30
_BLOCKS = {
    Block.REFUSED: "the API server refuses Pods of {}",
    Block.DRAIN: "the drain is stuck on {}",
    Block.ROLLOUT: "the rollout of {} is stuck",
    Block.JOB_FAILS: "{} would fail",
    Block.WAITS: "{} cannot create all Pods",
}


def headline(case: Case) -> str:
    return f"If {_listed(case.clauses) or 'nothing changes'}, {_listed(list(_results(case)))}."


def _listed(parts: list[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if parts[1:] else "".join(parts)


def _results(case: Case) -> Iterator[str]:
    if pods := sum(pending.pods for pending in case.pending):
        verb = "stays" if pods == 1 else "stay"
        yield f"{counted(pods, 'Pod')} of {counted(len(case.pending), 'workload')} {verb} Pending"
    if pods := sum(preempted.pods for preempted in case.preempted):
        yield f"{counted(pods, 'Pod')} {'is' if pods == 1 else 'are'} preempted"
    for kind, words in _BLOCKS.items():
        if count := sum(blocked.kind == kind for blocked in case.blocked):
            yield words.format(counted(count, "Job" if kind == Block.JOB_FAILS else "workload"))
    if case.unknown:
        yield f"schedop cannot tell what becomes of {counted(len(case.unknown), 'workload')}"
    if case.fits:
        yield f"it gets {counted(case.largest[1], 'replica')}" if case.largest else "everything fits"


def table_of(case: Case) -> list[list[str]]:
    """Return a row for each workload that suffers or that the user changed, or no rows if there is none."""
    reasons = defaultdict(list)
    for pending in case.pending:
        reasons[pending.workload].append(pending.reason)
        reasons[pending.workload] += [f"{pending.more_nodes} would be enough."] * bool(pending.more_nodes)
    for preempted in case.preempted:
        reasons[preempted.workload].insert(0, f"{some(preempted.by, 2)} preempts {counted(preempted.pods, 'Pod')}.")
    for blocked in case.blocked:
        reasons[blocked.workload].append(blocked.reason)
    for key, reason in case.unknown.items():
        reasons[key].append(f"Cannot tell. {reason}")
    keys = [*sorted(reasons, key=case.urgency), *(key for key in case.changed if key not in reasons)]
    if case.largest:
        reasons[case.largest[0]].append(f"No more replicas fit. {case.largest[2]}")
    rows = [[key, _running(case, key), " ".join(reasons[key])] for key in keys]
    return [["Workload", "Running after", "Why" if any(row[2] for row in rows) else ""], *rows] if rows else []


def _running(case: Case, key: str) -> str:
    tally = case.tallies.get(key)
    if tally is None or key in case.unknown:
        return "unknown"
    return f"{tally.running:,} of {tally.wanted:,}" if tally.wanted else f"{tally.running:,}"


def remarks(answer: Answer, case: Case) -> Iterator[str]:
    if case.at_risk:
        others = some(case.at_risk, _AT_RISK_SHOWN)
        yield f"Room is short, so the order of the Pods decides who waits. In other orders, these wait too: {others}."
    if case.more_nodes:
        yield f"For all workloads that more nodes help, {case.more_nodes} would be enough."
    if case.moved:
        yield f"{counted(case.moved, 'running Pod')} would end with the lost or drained nodes."
    if answer.free_gpu_nodes_before is not None:
        yield f"GPU nodes that are wholly free: {answer.free_gpu_nodes_before} now, {case.free_gpu_nodes} after."
    if pods := sum(pending.pods for pending in case.pending_before):
        workloads = some([pending.workload for pending in case.pending_before], 3)
        yield f"Pending before, and not counted: {counted(pods, 'Pod')} of {workloads}; see `schedop why`."


def overview(answer: Answer) -> tuple[str, list[list[str]]]:
    """Return the headline and the table of --lose-each. The table has the cases that do harm, the worst first."""
    harmful = worst_first(answer)
    label, total = answer.lost_label, len(answer.cases)
    if not harmful:
        return f"Everything fits after the loss of any one of the {total:,} values of {label}.", []
    rows = [
        [case.lost, f"{_listed(list(_results(case)))}: {some([row[0] for row in table_of(case)[1:]], 3)}"]
        for case in harmful
    ]
    verb = "does harm" if answer.fits is False else "may do harm"
    return f"The loss {verb} for {len(harmful):,} of the {total:,} values of {label}.", [["Lost", "Result"], *rows]


def worst_first(answer: Answer) -> list[Case]:
    return sorted(
        (case for case in answer.cases if not case.fits),
        key=lambda case: -sum(pending.pods for pending in case.pending),
    )


def notes_of(answer: Answer) -> list[str]:
    own = (note for case in answer.cases for note in case.notes)
    return list(dict.fromkeys([*own, *answer.notes, f"Asked: {answer.scheduler}. {MODEL}"]))
