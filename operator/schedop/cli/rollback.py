"""`schedop rollback`"""

import argparse
from typing import NamedTuple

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
    parser.add_argument(
        "--to", type=int, metavar="N", help="a number from `schedop history` (default: undo the latest edit)"
    )
    parser.add_argument("--print", action="store_true", help="print the profile instead of applying it")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 if the profile was applied or printed, and 2 if not."


def run(options: argparse.Namespace) -> int:
    with_cluster(options, lambda client: _roll_back(client, options))
    return 0


class _Rollback(NamedTuple):
    spec: Object
    # A description of the restored spec, and the options that would choose that spec again.
    what: str
    options: str
    notes: list[str]
    rolls_pods: bool


async def _roll_back(client: Client, options: argparse.Namespace) -> None:
    name, live = options.name, await read_profile(client, options.name)
    rollback, owner = _choose(live, options.to), timeline.gitops_owner(live.found)
    in_git = f"{owner} owns {name} and would undo a rollback, so the change belongs in git"
    if owner and not options.print:
        raise InputError(f"{in_git}; `schedop rollback {name}{rollback.options} --print` prints what to commit")
    warn(*(f"note: {note}" for note in (*rollback.notes, *([in_git] if owner else []))))
    if options.print:
        emit(to_yaml(timeline.document(name, rollback.spec)))
    elif rollback.spec == live.view.spec:
        say(f"{name} has {rollback.what} already.")
    else:
        await _apply(client, live, rollback.spec)
        outlook = f"`schedop status {name}` shows the rollout" if rollback.rolls_pods else "no Pod is rolled"
        say(f"{name} has {rollback.what} again; {outlook}.")


def _choose(live: LiveProfile, number: int | None) -> _Rollback:
    history, profile = live.history, live.view
    if number is None and (earlier := timeline.route_to_restore(history, profile)):
        what = "no route" if earlier.route is None else "its previous route"
        return _Rollback(timeline.with_route(profile.spec, earlier.route), what, "", [], rolls_pods=False)
    record = timeline.last_good(history, profile.status) if number is None else timeline.numbered(history, number)
    return _Rollback(
        spec=timeline.spec_of(record, history, profile.spec),
        what=f"the spec of revision {record.accepted} ({record.id})",
        options=f" --to {record.accepted}",
        notes=_notes(live, record),
        rolls_pods=True,
    )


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
