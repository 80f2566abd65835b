"""What `simulate`, `shrink`, `tune`, `what-if` and `why` share."""

import argparse
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import uvloop

from schedop.api.defaults import NO_DEFAULTS
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KAI, KUBE_SCHEDULER, SCHEDULERS
from schedop.cli import inputs
from schedop.cli.arguments import comma_separated, one_of
from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.controlplane import binaries
from schedop.files.check import CheckedConfig
from schedop.files.sources import read_all
from schedop.gojson.values import dig
from schedop.kubeclient.client import Client
from schedop.problems.errors import InputError
from schedop.problems.output import warn
from schedop.replay.config import KAI_REFUSAL, SimulatedConfig, default_config, simulated_config
from schedop.replay.limits import why_it_cannot_stand_in
from schedop.routing.selectors import Selector
from schedop.savings.replay_input import ReplayInput, Scope, input_for_scope
from schedop.schedulers.release import Release
from schedop.schedulers.table import OLDEST
from schedop.schedulers.validation import ValidatedSpec, validate_spec
from schedop.snapshot.capture import capture
from schedop.snapshot.dumps import read_snapshot
from schedop.snapshot.snapshot import SavedProfile, Snapshot

_MOST_RUNS = 100
T = TypeVar("T")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--snapshot",
        action="append",
        metavar="PATH",
        help="a file, folder or archive with the cluster's objects; may be repeated (default: read the cluster)",
    )
    parser.add_argument(
        "--kubernetes-version",
        type=inputs.kubernetes_version,
        metavar="VERSION",
        help="the release to simulate (default: the cluster's)",
    )
    parser.add_argument("--binary", type=_program, metavar="PATH", help="run this build of kube-scheduler")
    parser.add_argument(
        "--scheduler", choices=SCHEDULERS, default=KUBE_SCHEDULER, help="the scheduler that a bare config is for"
    )
    add_cluster_options(parser)


def add_baseline_and_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", metavar="FILE", help="the config of the cluster's own scheduler (default: upstream's defaults)"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="the seed of the first run (default: 1)")


def add_run_options(parser: argparse.ArgumentParser, runs: int) -> None:
    add_source_options(parser)
    add_baseline_and_seed(parser)
    parser.add_argument("--prices", metavar="FILE", help="a map from instance types to their hourly cost")
    parser.add_argument(
        "--runs",
        type=_number(1, _MOST_RUNS),
        default=runs,
        metavar="N",
        help=f"the number of runs, each with another seed (default: {runs})",
    )


def add_replay_options(parser: argparse.ArgumentParser, runs: int) -> None:
    add_run_options(parser, runs)
    parser.add_argument(
        "-n",
        "--namespace",
        action="extend",
        type=comma_separated(),
        default=[],
        help="replay only the Pods of these namespaces",
    )
    parser.add_argument("-l", "--selector", metavar="LABELS", help="replay only the Pods with these labels")
    parser.add_argument(
        "--without-nodes",
        action="append",
        default=[],
        metavar="LABELS",
        help="replay without these nodes, as if they were gone for good; for an outage, use `what-if --lose`",
    )


def add_zone_allowance(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--zone-allowance",
        type=_number(0, 100),
        default=0,
        metavar="PERCENT",
        help="the share of workloads that may lose a zone; tune adds the default config's share (default: 0)",
    )


def seeds_of(options: argparse.Namespace) -> list[int]:
    return list(range(options.seed, options.seed + options.runs))


def _program(text: str) -> Path:
    if not (Path(text).is_file() and os.access(text, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an executable file")
    return Path(text).absolute()


def _number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"use a number from {least} to {most}")
        return int(text)

    return parse


def snapshot_for(
    options: argparse.Namespace, *, with_use: bool = False, live: Callable[[Client], Awaitable[Snapshot]] | None = None
) -> tuple[Snapshot, Release]:
    """Return the input and its release. `live` reads a cluster in a command's own way."""
    live = live or partial(capture, with_use=with_use)
    snapshot = read_snapshot(*options.snapshot) if options.snapshot else with_cluster(options, live)
    release = options.kubernetes_version or snapshot.release or snapshot.kubelets_release()
    if release is None:
        release = Release(1, binaries.NEWEST)
        warn(f"note: the input names no version, so {release.series} is assumed; see --kubernetes-version")
    elif release.major != 1 or release.minor < OLDEST:
        warn(f"note: there is no binary of {release.series}, so 1.{OLDEST} runs")
        release = Release(1, OLDEST)
    return snapshot, Release(1, release.minor, release.patch)


def input_from_options(snapshot: Snapshot, options: argparse.Namespace, served: Iterable[str]) -> ReplayInput:
    """Prepare a replay. `served` are the scheduler names of the configs that the user gave."""
    selector = None if options.selector is None else Selector.parse(options.selector)
    saved = (profile for profile in snapshot.profiles or () if profile.spec.get("scheduler") != KAI)
    names = {DEFAULT_SCHEDULER, *served, *(name for profile in saved for name in profile.scheduler_names)}
    return input_for_scope(snapshot, Scope(options.namespace, selector, options.without_nodes, names))


def checked_configs(files: list[str], options: argparse.Namespace, release: Release) -> list[CheckedConfig]:
    if options.scheduler == KAI:
        raise InputError(KAI_REFUSAL)
    found = inputs.checked(read_all(files), options.scheduler, release, NO_DEFAULTS)
    if any(not checked.validated.is_runnable and checked.validated.scheduler.name != KAI for checked in found):
        raise InputError("cannot simulate a config that has errors")
    return found


def name_of(checked: CheckedConfig) -> str:
    return checked.source.name or Path(checked.source.file).name


def configs_in(
    files: list[str], options: argparse.Namespace, release: Release, baseline: SimulatedConfig | None = None
) -> list[SimulatedConfig]:
    found = checked_configs(files, options, release)
    return [simulated_config(name_of(checked), checked.validated, options.binary, baseline) for checked in found]


def present_config(snapshot: Snapshot, options: argparse.Namespace, release: Release) -> SimulatedConfig:
    """Return the cluster's own config together with its profiles.

    Of a profile that cannot run in full, only the route is kept, so that its Pods count as not simulated.
    """
    config = baseline = baseline_for(options, release)
    for saved in sorted(snapshot.profiles or (), key=lambda profile: profile.name):
        if saved.rule and saved.scheduler_names:
            target = dig(saved.spec, "route", "schedulerName") or saved.scheduler_names[0]
            config = config._replace(routes=(*config.routes, (saved.rule, target)))
        with suppress(InputError):
            own = simulated_config(saved.name, validate_saved(saved, release), options.binary, baseline)
            if (own.binary, own.arguments) == (config.binary, config.arguments) and not own.unasked:
                config = config._replace(profiles_by_name=own.profiles_by_name | config.profiles_by_name)
    return config


def config_with(files: list[str], snapshot: Snapshot, options: argparse.Namespace, release: Release) -> SimulatedConfig:
    """Return the configs that run, with the user's profile in place of the profile of that name.

    A config with no route, and whose name no profile has, is asked in place of the cluster's own scheduler.
    """
    present = present_config(snapshot, options, release)
    if not files:
        return present
    chosen, *others = configs_in(files, options, release, present)
    if others:
        raise InputError(f"give {options.command} one profile")
    profiles = present.profiles_by_name | chosen.profiles_by_name
    if not chosen.routes and not any(map(snapshot.profile_serving, chosen.profiles_by_name)):
        profiles[DEFAULT_SCHEDULER] = chosen.main_profile
    routes = (*(route for route in present.routes if route[0].profile != chosen.name), *chosen.routes)
    return chosen._replace(profiles_by_name=profiles, routes=routes)


def check_stand_in(configs: Iterable[SimulatedConfig], snapshot: Snapshot) -> None:
    for config in configs:
        if lacking := why_it_cannot_stand_in(config, snapshot):
            raise InputError(f"cannot tell. {lacking}")


def add_accept_option(parser: argparse.ArgumentParser, *risks: str) -> None:
    parser.add_argument(
        "--accept",
        action="extend",
        type=comma_separated(one_of(risks)),
        default=[],
        metavar="RISKS",
        help=f"accept these risks: {', '.join(risks)}",
    )


def baseline_for(options: argparse.Namespace, release: Release) -> SimulatedConfig:
    """Return the config of the cluster's own scheduler, under the name "default"."""
    if not options.baseline:
        return simulated_config("default", default_config(release), options.binary)
    given = configs_in([options.baseline], options, release)[0].without_route()
    notes = [*given.notes, f"The default config is the config in {options.baseline}."]
    return given._replace(name="default", profiles_by_name={DEFAULT_SCHEDULER: given.main_profile}, notes=notes)


def validate_saved(saved: SavedProfile, release: Release) -> ValidatedSpec:
    validated = validate_spec(saved.name, saved.spec, release)
    if not validated.is_runnable and validated.scheduler.name != KAI:
        first = validated.problems[0]
        raise InputError(f"the SchedulerProfile {saved.name} is invalid at {first.field}; give one with --profile")
    return validated


def run_interruptibly(job: Coroutine[Any, Any, T]) -> T:
    """Run a job, and treat SIGTERM and SIGHUP like Ctrl-C, so that the schedulers stop and their files are removed."""
    # A background job starts with SIGINT ignored. SIGTERM and SIGHUP are turned into SIGINT, so restore its handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    return uvloop.run(job)
