"""`schedop status`"""

import argparse
from collections.abc import Iterator

from schedop.api.names import DEFAULT_SCHEDULERS, OPERATOR_NAMESPACE
from schedop.api.status import Reason, Status
from schedop.cli.cluster_options import add_cluster_options, kubectl_for, with_cluster
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.live.overview import overview
from schedop.live.status_output import (
    DeletedProfileOutput,
    NamingWorkload,
    PendingOutput,
    PodGroupOutput,
    ProfileOutput,
    RouteOutput,
    Running,
    StatusOutput,
    Unknown,
    UnservedOutput,
)
from schedop.live.unrouted import rollout_command
from schedop.problems.errors import InputError
from schedop.problems.output import say, warn
from schedop.problems.text import counted

_GROUPS_SHOWN, _WORKLOADS_SHOWN = 8, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a profile or a scheduler name (default: all)")
    add_output(parser, "text", *DATA_FORMATS, "commands")
    add_cluster_options(parser)
    parser.epilog = (
        "Exits 0 if the operator runs and each profile is Ready, 1 if not, and 2 if the cluster cannot be asked."
    )


def run(options: argparse.Namespace) -> int:
    if options.name in DEFAULT_SCHEDULERS:
        warn("The cluster's own scheduler has no profile. `schedop why` explains its Pending Pods.")
        if options.output in DATA_FORMATS:
            emit_data(options.output, StatusOutput(profiles=[], unserved=[]).text())
        return 0
    found = with_cluster(options, lambda client: overview(client, options.name))
    if options.output in DATA_FORMATS:
        emit_data(options.output, found.text())
    elif options.output == "commands":
        say(*_restart_script(found, kubectl_for(options)))
    else:
        _show(found, options.name)
    if found.is_stale or (options.name and not found.profiles):
        return 1
    return 0 if all(profile.observed and profile.ready for profile in found.profiles) else 1


def _show(found: StatusOutput, name: str | None) -> None:
    paragraphs = [list(_profile_lines(profile)) for profile in found.profiles]
    if not found.profiles and not name:
        paragraphs.append(["There are no SchedulerProfiles."])
    paragraphs += [list(_deleted_lines(deleted, is_stale=found.is_stale)) for deleted in found.deleted]
    if found.is_stale:
        paragraphs.append(
            [f"No operator runs in {OPERATOR_NAMESPACE}, so no edit is rolled out and no status is updated."]
        )
    elif found.profiles and isinstance(found.operator, Unknown):
        paragraphs.append(
            [f"Cannot tell whether the operator runs, so the status may be stale: {found.operator.error}"]
        )
    if found.unserved:
        paragraphs.append(list(_unserved_lines(found.unserved)))
    say(*[line for paragraph in paragraphs for line in ("", *paragraph)][1:])


def _restart_script(found: StatusOutput, kubectl: list[str]) -> Iterator[str]:
    """Yield commands that restart one workload at a time. Restarting all at once packs much worse."""
    yield "set -e"
    for route in (profile.route for profile in found.profiles if profile.route):
        if isinstance(route, Unknown):
            raise InputError(f"cannot list the workloads: {route.error}")
        for workload in route.not_moved:
            steps = [rollout_command(verb, workload.workload, kubectl) for verb in ("restart", "status")]
            yield from (
                filter(None, steps) if all(steps) else [f"# {workload.workload} moves when its Pods are next created"]
            )


def _rows(label: str, *texts: str) -> Iterator[str]:
    for number, text in enumerate(texts):
        yield f"  {'' if number else label:<10} {text}"


def _profile_lines(profile: ProfileOutput) -> Iterator[str]:
    status = profile.status
    if profile.stale_since:
        yield f"{profile.name}: unknown; the status is stale since {profile.stale_since}, when it said {profile.reason}"
    else:
        yield f"{profile.name}: {'Ready' if profile.ready else 'not Ready'} ({profile.reason})"
    if not profile.observed:
        yield from _rows("Note", "the operator has not seen the latest edit yet")
    yield from _condition_lines(status)
    yield from _rows("Runs", *_runs(status, profile.running))
    yield from _rows("Rollout", *_rollout(status))
    for problem in status.problems:
        yield from _rows(problem.severity, f"{problem.field}: {problem.message} [{problem.code}]")
    if hidden := status.error_count + status.warning_count - len(status.problems):
        yield from _rows("", f"and {hidden} more; `schedop validate` lists them all")
    yield from _rows("Leader", _leader(profile.running))
    yield from _rows("Pending", *_pending(profile.pending))
    if profile.workloads is not None:
        yield from _rows("Named by", *_named_by(profile.workloads))
    if (routing := status.condition("Routing")) and profile.route:
        state = "unknown, as the status is stale" if profile.stale_since else f"{routing.status}: {routing.message}"
        yield from _rows("Routing", state, *_not_moved(profile.route))


def _deleted_lines(deleted: DeletedProfileOutput, *, is_stale: bool) -> Iterator[str]:
    until = "while no operator runs" if is_stale else "while its name is in use"
    yield f"{deleted.name}: deleted; its scheduler runs on as {', '.join(deleted.scheduler_names)} {until}"
    yield from _rows("Named by", *_named_by(deleted.workloads))
    yield from _rows("End it", deleted.command)


def _condition_lines(status: Status) -> Iterator[str]:
    ready, scheduling = status.condition("Ready"), status.condition("Scheduling")
    if ready and ready.reason == Reason.INVALID_SPEC:
        yield from _rows("Why", "the latest edit is invalid, so it was not rolled out; each error has a line below")
    elif ready and ready.reason != Reason.ROLLED_OUT:
        yield from _rows("Why", ready.message)
    elif ready and (note := ready.message.partition("; ")[2]):
        yield from _rows("Note", note)
    if scheduling and scheduling.status != "True" and not (ready and ready.reason == scheduling.reason):
        yield from _rows("Scheduling", f"{scheduling.status}: {scheduling.message}")
    if (guarded := status.condition("Guarded")) and guarded.status == "False":
        yield from _rows("Guard", guarded.message)


def _runs(status: Status, running: Running | Unknown) -> Iterator[str]:
    if isinstance(running, Unknown):
        yield f"unknown: {running.error}"
        return
    known = {
        summary.revision: f"{summary.scheduler} {summary.version}"
        for summary in (status.current, status.target)
        if summary
    }
    for revision in running.revisions:
        scheduler = known.get(str(revision.revision), f"revision {revision.revision}")
        yield f"{scheduler} as {', '.join(revision.scheduler_names)}"
    if not running.revisions:
        yield "nothing: no Pod is ready"


def _rollout(status: Status) -> Iterator[str]:
    current, target = status.current, status.target
    if target:
        pods = f"{status.updated_replicas} of {status.replicas} Pods updated, {status.ready_replicas} ready"
        origin = f"{current.revision} -> " if current and current.revision != target.revision else ""
        yield f"{origin}{target.revision}; {pods}"


def _leader(running: Running | Unknown) -> str:
    if isinstance(running, Unknown):
        return "unknown"
    if running.leader is None:
        return "none"
    state = "expired, last renewed" if running.leader.expired else "renewed"
    return f"{running.leader.pod}, {state} {running.leader.renewed_seconds_ago}s ago"


def _pending(pending: PendingOutput | Unknown) -> Iterator[str]:
    if isinstance(pending, Unknown):
        yield f"unknown: {pending.error}"
        return
    yield counted(pending.count, "Pod")
    for group in pending.groups[:_GROUPS_SHOWN]:
        yield f"{group.count} {group.reason}, {_ages(group)}: {group.message}"
        yield f"  {_examples(group)}"
    if rest := pending.groups[_GROUPS_SHOWN:]:
        more = sum(output.count for output in rest)
        yield f"and {more} more, for {counted(len(rest), 'other reason')}; -o json lists them"
    if pending.count:
        yield "`schedop why` names the causes, with fixes"


def _named_by(workloads: list[NamingWorkload] | Unknown) -> Iterator[str]:
    if isinstance(workloads, Unknown):
        yield f"unknown: {workloads.error}"
        return
    if not workloads:
        yield "no workload"
        return
    yield f"{counted(len(workloads), 'workload')}, whose Pods would stay Pending without this scheduler:"
    for workload in workloads[:_WORKLOADS_SHOWN]:
        yield f"  {workload.workload}: {counted(workload.pods, 'Pod')}"
    if rest := workloads[_WORKLOADS_SHOWN:]:
        yield f"  and {len(rest)} more; -o json lists them"


def _not_moved(route: RouteOutput | Unknown) -> Iterator[str]:
    if isinstance(route, Unknown):
        yield f"Which workloads are still on the default scheduler is unknown: {route.error}"
        return
    workloads = route.not_moved
    if workloads:
        verb = "is" if len(workloads) == 1 else "are"
        yield f"{counted(len(workloads), 'selected workload')} {verb} still on the default scheduler:"
    for workload in workloads[:_WORKLOADS_SHOWN]:
        advice = f"# {workload.workload} moves when its Pods are next created"
        yield f"  {workload.command or advice}"
    if rest := workloads[_WORKLOADS_SHOWN:]:
        yield f"  and {len(rest)} more"
    if workloads[1:]:
        yield "Restart one workload at a time; `-o commands` prints a script that does so."


def _unserved_lines(unserved: list[UnservedOutput]) -> Iterator[str]:
    yield "No profile serves these scheduler names, and no scheduler has answered their Pods:"
    for group in unserved:
        hint = f"; did you mean {group.likely_name}?" if group.likely_name else ""
        yield f"  {group.scheduler_name}: {counted(group.count, 'Pod')}, {_ages(group)}{hint}"
        yield f"    {_examples(group)}"
    yield (
        "A Pod's scheduler cannot be changed, so create a profile with that name or delete the Pods; "
        "-o json lists all of the Pods."
    )


def _ages(group: PodGroupOutput) -> str:
    newest, oldest = _age(group.newest_seconds), _age(group.oldest_seconds)
    return f"{oldest} old" if newest == oldest else f"{newest} to {oldest} old"


def _age(seconds: int) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def _examples(group: PodGroupOutput) -> str:
    more = group.count - len(group.examples)
    return ", ".join(group.examples) + (f" and {more} more" if more else "")
