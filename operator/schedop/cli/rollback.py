"""`schedop rollback`"""

import argparse

from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.live import timeline
from schedop.live.reading import LiveProfile, read_profile
from schedop.problems.errors import InputError
from schedop.problems.output import emit, say, warn
from schedop.state import kinds
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import Phase


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a SchedulerProfile")
    parser.add_argument("--to", type=int, metavar="N", help="a number from `schedop history` (default: the last good)")
    parser.add_argument("--print", action="store_true", help="print the profile instead of applying it")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 if it was applied or printed, and 2 if not."


def run(options: argparse.Namespace) -> int:
    with_cluster(options, lambda client: _roll_back(client, options))
    return 0


async def _roll_back(client: Client, options: argparse.Namespace) -> None:
    name, live = options.name, await read_profile(client, options.name)
    history, owner = live.history, timeline.gitops_owner(live.found)
    record = (
        timeline.last_good(history, live.view.status) if options.to is None else timeline.numbered(history, options.to)
    )
    spec, which = timeline.spec_of(record, history, live.view.spec), f"revision {record.accepted} ({record.id})"
    in_git = f"{owner} owns {name} and would undo a rollback, so the change belongs in git"
    if owner and not options.print:
        raise InputError(f"{in_git}; `schedop rollback {name} --to {record.accepted} --print` prints what to commit")
    warn(*(f"note: {note}" for note in (*_notes(live, record), *([in_git] if owner else []))))
    if options.print:
        emit(to_yaml(timeline.document(name, spec)))
    elif spec == live.view.spec:
        say(f"{name} has the spec of {which} already.")
    else:
        await _apply(client, live, spec)
        say(f"{name} has the spec of {which} again; `schedop status {name}` shows the rollout.")


def _notes(live: LiveProfile, record: RevisionRecord) -> list[str]:
    notes = []
    if timeline.is_left_behind(record, live.history):
        notes.append(f"the cluster was upgraded since, so this sets version: {record.choice.release}; remove it later")
    if record.state.phase in (Phase.PROOF_FAILED, Phase.ROLLED_BACK):
        notes.append(f"that revision ended as {record.state.phase}: {record.state.cause}")
    if live.view.is_suspended:
        notes.append("the profile stays suspended, so nothing rolls yet")
    return notes


async def _apply(client: Client, live: LiveProfile, spec: Object) -> None:
    path, patch = kinds.PROFILE.path(live.view.meta.name), timeline.replacing_spec(live.found, spec)
    try:
        await client.request("PATCH", path, patch, REQUEST_TIMEOUT, fieldManager="schedop-rollback")
    except ApiError as failure:
        if failure.code == 422 and (await read_profile(client, live.view.meta.name)).view.spec != live.view.spec:
            raise InputError("someone has just edited the profile; look at it again") from failure
        raise
