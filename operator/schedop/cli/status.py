"""`schedop status`"""

import argparse
import json
from collections.abc import Iterator

from schedop.api.status import Reason, Status
from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.gojson.values import Object
from schedop.live.overview import overview
from schedop.live.pending import age
from schedop.problems.output import emit, say

_GROUPS_SHOWN, _WORKLOADS_SHOWN = 8, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a profile or a scheduler name (default: all)")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 if every profile shown is Ready, 1 if not, and 2 if the cluster cannot be asked."


def run(options: argparse.Namespace) -> int:
    found = with_cluster(options, lambda client: overview(client, options.name))
    profiles = found["profiles"]
    if options.output == "json":
        emit(json.dumps(found, indent=2) + "\n")
    else:
        lines = [line for profile in profiles for line in ("", *_profile_lines(profile))]
        lines = lines or ([] if options.name else ["", "There are no SchedulerProfiles."])
        say(*[*lines, *_unserved_lines(found["unserved"])][1:])
    is_unserved = bool(options.name) and not profiles
    return int(is_unserved or not all(each["observed"] and each["ready"] for each in profiles))


def _rows(label: str, *texts: str) -> Iterator[str]:
    for number, text in enumerate(texts):
        yield f"  {'' if number else label:<10} {text}"


def _profile_lines(profile: Object) -> Iterator[str]:
    status, running = Status.model_validate(profile["status"]), profile["running"]
    yield f"{profile['name']}: {'Ready' if profile['ready'] else 'not Ready'} ({profile['reason']})"
    if not profile["observed"]:
        yield from _rows("Note", "the operator has not seen the latest edit yet; is it running?")
    yield from _condition_lines(status)
    yield from _rows("Runs", *_runs(status, running))
    current, target = status.current, status.target
    if target:
        pods = f"{status.updated_replicas} of {status.replicas} Pods updated, {status.ready_replicas} ready"
        origin = f"{current.revision} -> " if current and current.revision != target.revision else ""
        yield from _rows("Rollout", f"{origin}{target.revision}; {pods}")
    for problem in status.problems:
        yield from _rows(problem.severity, f"{problem.field}: {problem.message} [{problem.code}]")
    if hidden := status.error_count + status.warning_count - len(status.problems):
        yield from _rows("", f"and {hidden} more; `schedop validate` lists them all")
    yield from _rows("Leader", _leader(running))
    yield from _rows("Pending", *_pending(profile["pending"]))
    if (routing := status.condition("Routing")) and profile["route"]:
        yield from _rows("Routing", f"{routing.status}: {routing.message}", *_not_moved(profile["route"]))


def _not_moved(route: Object) -> Iterator[str]:
    if "error" in route:
        yield f"Which workloads are still on the default scheduler is unknown: {route['error']}"
        return
    workloads = route["notMoved"]
    if workloads:
        counted = "1 workload is" if len(workloads) == 1 else f"{len(workloads)} workloads are"
        yield f"{counted} still on the default scheduler:"
    for each in workloads[:_WORKLOADS_SHOWN]:
        advice = f"# {each['workload']} moves when its Pods are next created"
        yield f"  {each['command'] or advice}"
    if rest := workloads[_WORKLOADS_SHOWN:]:
        yield f"  and {len(rest)} more; -o json lists them"


def _condition_lines(status: Status) -> Iterator[str]:
    ready, scheduling = status.condition("Ready"), status.condition("Scheduling")
    if ready and ready.reason != Reason.ROLLED_OUT:
        yield from _rows("Why", ready.message)
    elif ready and (left_out := ready.message.partition("; ")[2]):
        yield from _rows("Note", left_out)
    if scheduling and scheduling.status != "True" and not (ready and ready.reason == scheduling.reason):
        yield from _rows("Scheduling", f"{scheduling.status}: {scheduling.message}")


def _runs(status: Status, running: Object) -> Iterator[str]:
    if "error" in running:
        yield f"unknown: {running['error']}"
        return
    known = {each.revision: f"{each.scheduler} {each.version}" for each in (status.current, status.target) if each}
    for each in running["revisions"]:
        yield f"{known.get(each['revision'], 'revision ' + each['revision'])} as {', '.join(each['schedulerNames'])}"
    if not running["revisions"]:
        yield "nothing: no Pod is ready"


def _leader(running: Object) -> str:
    leader = running.get("leader")
    if leader is None:
        return "unknown" if "error" in running else "none"
    state = "expired, last renewed" if leader["expired"] else "renewed"
    return f"{leader['pod']}, {state} {leader['renewedSecondsAgo']}s ago"


def _pending(pending: Object) -> Iterator[str]:
    if "error" in pending:
        yield f"unknown: {pending['error']}"
        return
    yield _pods(pending["count"])
    for group in pending["groups"][:_GROUPS_SHOWN]:
        yield f"{group['count']} {group['reason']}, {_ages(group)}: {group['message']}"
        yield f"  {_examples(group)}"
    if rest := pending["groups"][_GROUPS_SHOWN:]:
        yield f"and {sum(each['count'] for each in rest)} more, for {len(rest)} other reasons; -o json lists them"


def _unserved_lines(unserved: list[Object]) -> Iterator[str]:
    if unserved:
        yield from ("", "No profile serves these scheduler names, and no scheduler has answered their Pods:")
    for group in unserved:
        hint = f"; did you mean {group['likelyName']}?" if group["likelyName"] else ""
        yield f"  {group['schedulerName']}: {_pods(group['count'])}, {_ages(group)}{hint}"
        yield f"    {_examples(group)}"
    if unserved:
        yield "A Pod's scheduler cannot be changed, so serve the name or delete the Pods; -o json lists them all."


def _pods(count: int) -> str:
    return "1 Pod" if count == 1 else f"{count} Pods"


def _ages(group: Object) -> str:
    newest, oldest = age(group["newestSeconds"]), age(group["oldestSeconds"])
    return f"{oldest} old" if newest == oldest else f"{newest} to {oldest} old"


def _examples(group: Object) -> str:
    more = group["count"] - len(group["examples"])
    return ", ".join(group["examples"]) + (f" and {more} more" if more else "")
