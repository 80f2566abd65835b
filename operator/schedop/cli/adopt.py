"""`schedop adopt`"""

import argparse
import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from schedop.adopt.lock import exclusive_run
from schedop.adopt.plan import AdoptionPlan, plan_for, require_the_operator
from schedop.adopt.source import AdoptionRecord, SourceDeployment
from schedop.adopt.state import AdoptionState
from schedop.adopt.takeover import Takeover, TakeoverError
from schedop.adopt.trial import prove
from schedop.api import names
from schedop.api.profile import KAI
from schedop.cli.arguments import add_accepted_risks
from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.gojson.yaml_writer import to_yaml
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.retries import with_retries
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.schedulers.base import served_names

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("deployment", type=_deployment, metavar="deployment/NAME", help="the running scheduler")
    parser.add_argument("-n", "--namespace", required=True, help="the namespace of the Deployment")
    parser.add_argument("--name", help="the profile's name (default: the scheduler name)")
    parser.add_argument("--allow-loss", action="store_true", help="go on even though behaviour is lost")
    add_accepted_risks(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    parser.add_argument(
        "--timeout", type=int, default=180, metavar="SECONDS", help="how long to wait for each step (default: 180)"
    )
    add_cluster_options(parser)
    parser.epilog = (
        "Exits 0 if the profile serves or the plan was shown, 1 if the old scheduler stays, and 2 on an error."
    )


def _deployment(text: str) -> str:
    kind, _, name = text.partition("/")
    if kind not in ("deployment", "deployments", "deploy", "deployment.apps") or not name.strip("."):
        raise argparse.ArgumentTypeError("write it like deployment/my-scheduler")
    return name


def run(options: argparse.Namespace) -> int:
    if options.timeout < 1:
        raise InputError("--timeout must be 1 or more")
    old = with_cluster(options, lambda client: SourceDeployment.read(client, options.namespace, options.deployment))
    if progress := old.progress:
        warn(
            f"An adoption of {old} as {progress.profile} is under way or was interrupted.",
            "This run finishes an interrupted adoption if that is possible, and otherwise undoes the adoption.",
        )
        if options.dry_run or not _is_agreed(options):
            return int(not options.dry_run)
        return with_cluster(options, lambda client: _locked(client, old, progress, None, options.timeout))
    if not old.replicas and (profile := old.annotations.get(names.ADOPTED_BY_ANNOTATION)):
        state = with_cluster(options, lambda client: AdoptionState.read(client, old, quote(profile, safe="")))
        if not state.is_adopted:
            raise InputError(f"{old} was adopted earlier, but now {state}")
        warn(f"The {names.KIND} {profile} has taken over from {old} already.")
        return 0

    plan = with_cluster(options, lambda client: plan_for(client, old, options.name, options.ignore_warnings))
    warn(*plan.report.lines())
    if refusals := plan.report.refusals(allow_loss=options.allow_loss):
        warn(*refusals)
        return 1
    emit(to_yaml(plan.profile))
    warn("The plan:", *(f"  {number}. {step}" for number, step in enumerate(_steps(plan), 1)))
    if options.dry_run or not _is_agreed(options):
        return int(not options.dry_run)
    record = AdoptionRecord(profile=plan.validated.name, replicas=plan.old.replicas)
    return with_cluster(options, lambda client: _locked(client, old, record, plan, options.timeout))


def _steps(plan: AdoptionPlan) -> list[str]:
    trial = "Create the profile above suspended, have the operator prove it, and delete it again."
    return [
        "KAI has no trial, so the profile is not proved." if plan.validated.scheduler.name == KAI else trial,
        f"Scale {plan.old} from {plan.old.replicas} to 0, and wait until its Pods are gone.",
        f"Create the {names.KIND} {plan.validated.name}. New Pods wait from step 2 until its scheduler leads.",
        "On a failure or Ctrl-C, remove that profile and scale the Deployment back. Nothing of yours is deleted.",
    ]


def _is_agreed(options: argparse.Namespace) -> bool:
    if options.yes:
        return True
    warn("Go on? [y/N]")
    is_agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
    warn(*([] if is_agreed else ["Nothing was changed. --yes goes on without asking."]))
    return is_agreed


def _on_a_signal(action: Callable[[], object]) -> None:
    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, action)


async def _locked(
    client: Client, old: SourceDeployment, record: AdoptionRecord, plan: AdoptionPlan | None, patience: int
) -> int:
    """Adopt as the only run, report what the cluster then shows, and return the exit code.

    Without a `plan`, resume an earlier run.
    """
    if plan:
        await require_the_operator(client)
    async with exclusive_run(client, old, _tell) as writer:
        present = await SourceDeployment.read(client, old.namespace, old.name)
        if (present.uid, present.found["spec"], present.progress) != (old.uid, old.found["spec"], old.progress):
            _tell(f"schedop: someone has changed {old} since this run read it")
            has_acted = False
        else:
            has_acted = plan is None or plan.validated.scheduler.name == KAI or await _passes(writer, plan, patience)
        if has_acted:
            await _take_over(writer, old, record, plan, patience)
        return _report(await with_retries(partial(AdoptionState.read, client, old, record.profile)), has_acted)


def _report(state: AdoptionState, has_acted: bool) -> int:
    if has_acted and state.is_adopted:
        _tell(f"The {state.profile} serves. Commit it, and remove {state.deployment} from wherever it is applied from.")
    elif has_acted and state.is_as_before:
        _tell(f"The adoption is undone, and {state.deployment} runs.")
    elif has_acted:
        raise InputError(f"the adoption is neither finished nor undone: {state}")
    else:
        _tell(f"Nothing was changed. Now {state}.")
    if state.is_adopted:
        return 0
    return 1 if state.ready_replicas else 2


async def _passes(client: Client, plan: AdoptionPlan, patience: int) -> bool:
    warn("Trying the profile")
    trial = asyncio.create_task(prove(client, plan, patience))
    _on_a_signal(trial.cancel)
    await asyncio.wait([trial])
    if trial.cancelled():
        warn("schedop: interrupted")
        return False
    has_passed, message = trial.result()
    if has_passed:
        warn(f"The profile places Pods; the trial left out {message}" if message else "The profile places Pods")
    else:
        warn(f"schedop: {message}")
    return has_passed


async def _take_over(
    client: Client, old: SourceDeployment, progress: AdoptionRecord, plan: AdoptionPlan | None, patience: int
) -> None:
    """Run the takeover, and undo the takeover if it fails."""
    takeover = Takeover(client, old, progress, patience, _tell)
    _on_a_signal(takeover.interrupt)
    try:
        if plan:
            await takeover.begin(plan.profile, served_names(plan.validated.runtime.unique_names))
        elif await takeover.profile() is None:
            raise TakeoverError("the profile was not created")
        await takeover.finish()
    except (ApiError, TakeoverError) as failure:
        _tell(f"schedop: {failure}")
    else:
        return
    try:
        await takeover.undo()
    except (ApiError, TakeoverError) as failure:
        raise InputError(f"could not undo the adoption: {failure}; run this command again") from failure


def _tell(text: str) -> None:
    with suppress(OSError):  # A closed terminal must not keep the adoption from being undone.
        warn(text)
