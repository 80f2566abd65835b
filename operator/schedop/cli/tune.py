"""`schedop tune`"""

import argparse
from collections import Counter
from typing import NamedTuple

from schedop.api import names
from schedop.cli import simulation_options as shared
from schedop.cli.output_formats import add_output, emit_objects
from schedop.display.terminal import progress_bar
from schedop.gojson.values import Object
from schedop.gojson.yaml_reader import read_documents
from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.replay.config import SimulatedConfig, simulated_config
from schedop.savings.output.tuning import NOTHING_BETTER, savings, search_account
from schedop.savings.over_time.load import HOURS, LOADS
from schedop.savings.over_time.run import over_time
from schedop.savings.over_time.saving import Saving
from schedop.savings.prices import read_prices
from schedop.savings.replay_input import ReplayInput, missing_facts
from schedop.savings.tuning.candidate import Candidate, comment
from schedop.savings.tuning.existing import for_all_pods, with_tuning
from schedop.savings.tuning.search import Search, SearchOptions
from schedop.savings.tuning.variants import running_sample_of
from schedop.schedulers.release import Release
from schedop.snapshot.partial import limited_scope
from schedop.snapshot.snapshot import SavedProfile, Snapshot, as_written

_USUAL_NAME, _RUNS_OVER_TIME = "tuned", 2


class _Present(NamedTuple):
    """The config to beat, and the whole SchedulerProfile if the tuned settings go into that profile."""

    config: SimulatedConfig | None = None
    profile: Object | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_replay_options(parser, runs=6)
    parser.add_argument(
        "--minimise",
        "--minimize",
        choices=["nodes", "cores", "gpus", "cost"],
        help="the figure to lower (default: cost with --prices, or else cores)",
    )
    shared.add_zone_allowance(parser)
    parser.add_argument(
        "-f", "--profile", metavar="FILE", help="the profile to tune (default: the profile that serves most Pods)"
    )
    parser.add_argument("--name", help=f"the name of a new profile (default: the tuned profile's, or {_USUAL_NAME})")
    add_output(parser, "yaml", "json")
    parser.epilog = "Exits 0 with a profile, 1 if nothing beats the current config, and 2 if it cannot simulate."


def run(options: argparse.Namespace) -> int:
    _check(options)
    snapshot, release = shared.snapshot_for(options)
    given = _from_file(options, release) if options.profile else None
    served = given.config.profiles_by_name if given and given.config else ()
    replay = shared.input_from_options(snapshot, options, served)
    if not replay.replayed:
        warn("No Pod can move, so no config saves anything.", *(f"Note: {note}" for note in replay.notes))
        return 1
    return _tune(options, replay, release, given or _from_snapshot(snapshot, replay, options, release))


def _tune(options: argparse.Namespace, replay: ReplayInput, release: Release, present: _Present) -> int:
    prices = read_prices(options.prices, replay.all_nodes.values()) if options.prices else None
    default, figure = shared.baseline_for(options, release), options.minimise or ("cost" if prices else "cores")
    shared.check_stand_in([default], replay.snapshot)
    with progress_bar("Searching", None, "Pods") as advance:
        settings = SearchOptions(
            replay, release, options.binary, prices, figure, options.zone_allowance, options.seed, options.runs, advance
        )._replace(existing=present.profile["spec"] if present.profile else None)
        search = Search(settings)
        outcome = shared.run_interruptibly(search.run(default, present.config))
    winner = outcome.candidate if outcome.is_better else None
    account = [
        *(limited_scope(replay.snapshot) or _headline(settings, default, search.simulated(winner) if winner else None)),
        "",
        *search_account(settings, outcome),
    ]
    notes = (*missing_facts(replay.snapshot), *replay.notes, *outcome.present.notes)
    warn(*account, *(f"Note: {note}" for note in notes))
    if winner is None:
        return 1
    document = "".join(f"{line}\n" for text in account for line in (comment(text) if text else "#"))
    document += _profile_text(winner, present.profile, options.name)
    if options.output == "json":
        emit_objects("json", [read_documents(document.encode())[0].value])
    else:
        emit(document)
    return 0


def _check(options: argparse.Namespace) -> None:
    if options.name is not None and not names.is_profile_name(options.name):
        raise InputError(f"--name: {names.NAME_RULE}")
    if options.minimise == "cost" and not options.prices:
        raise InputError("--minimise cost needs --prices")
    if options.runs < 2:
        raise InputError("--runs must be 2 or more, so that the winner is confirmed in another order of Pods")


def _from_file(options: argparse.Namespace, release: Release) -> _Present:
    checked = shared.checked_configs([options.profile], options, release)[0]
    if checked.source.value.get("kind") != names.KIND:
        return _Present(simulated_config(shared.name_of(checked), checked.validated, options.binary))
    whole = as_written(checked.source.value)
    saved = SavedProfile(checked.source.name, whole["spec"])
    return _Present(_for_all_pods(saved, options, release), whole if options.name in (None, saved.name) else None)


def _from_snapshot(snapshot: Snapshot, replay: ReplayInput, options: argparse.Namespace, release: Release) -> _Present:
    """Choose the profile that the printed profile would replace, or else the profile that serves most Pods."""
    [(commonest, _)] = Counter(pod.scheduler_name for pod in replay.replayed).most_common(1)
    by_name, serving = (
        {profile.name: profile for profile in snapshot.profiles or ()},
        snapshot.profile_serving(commonest),
    )
    saved = by_name.get(options.name, serving) if options.name else serving or by_name.get(_USUAL_NAME)
    if saved is None:
        return _Present()
    is_replaced = options.name in (None, saved.name)
    if is_replaced and saved.name not in snapshot.whole_profiles:
        advice = "give its file with --profile, or give --name for a new profile"
        raise InputError(f"the snapshot does not have all fields of the profile {saved.name}; {advice}")
    return _Present(
        _for_all_pods(saved, options, release), snapshot.whole_profiles[saved.name] if is_replaced else None
    )


def _for_all_pods(saved: SavedProfile, options: argparse.Namespace, release: Release) -> SimulatedConfig:
    validated = shared.validate_saved(saved._replace(spec=for_all_pods(saved.spec)), release)
    return simulated_config(saved.name, validated, options.binary)


def _headline(settings: SearchOptions, default: SimulatedConfig, tuned: SimulatedConfig | None) -> list[str]:
    if tuned is None:
        return [NOTHING_BETTER]
    sample, prices = running_sample_of(settings.replay), settings.prices
    seeds = range(settings.seed, settings.seed + _RUNS_OVER_TIME)
    with progress_bar("Running the days", 2 * HOURS * len(LOADS) * len(seeds), "hours") as advance:
        ours, usual = shared.run_interruptibly(over_time(sample, [tuned, default], seeds, prices, advance))
    sampled = None if sample is settings.replay else len(sample.nodes)
    return list(savings(Saving.of(ours, usual, has_prices=prices is not None), sampled))


def _profile_text(winner: Candidate, existing: Object | None, name: str | None) -> str:
    if existing is None:
        return winner.text(name or _USUAL_NAME)
    words = f"Only the scoring of this profile has changed. It now {winner.summary}. The figures are for all Pods."
    heading = "".join(f"{line}\n" for line in comment(words))
    return heading + to_yaml(existing | {"spec": with_tuning(existing["spec"], winner.spec())})
