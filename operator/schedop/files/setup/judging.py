"""The verdict on a config, for the scheduler and release that the objects beside it name."""

from collections.abc import Iterator
from dataclasses import replace

from schedop.api.profile import KAI, CustomPlugin, Spec
from schedop.files.setup import faults
from schedop.files.setup.command_line import Given, flags_in, gates_in
from schedop.files.setup.hosts import HEADER
from schedop.files.setup.reader import SetUp, is_kai
from schedop.files.setup.running import Running
from schedop.files.sources import Finding, RefusalError, Source
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, warning
from schedop.schedulers.base import Scheduler
from schedop.schedulers.gates import GATES
from schedop.schedulers.judge import Verdict, judge_as_run, scheduler_named
from schedop.schedulers.kube.legacy import RETIRED_PLUGINS
from schedop.schedulers.kube.scheduler import KubeScheduler
from schedop.schedulers.release import Release
from schedop.schedulers.table import table
from schedop.schedulers.version_choice import skew, usual_release


def scheduler_of(running: Running, asked: str) -> Scheduler:
    if is_kai(running):
        return scheduler_named(KAI)
    told = running.image.scheduler or (running.installer and running.installer.scheduler)
    return scheduler_named(told or ("" if asked == KAI else asked))


def judge_running(
    set_up: SetUp, running: Running, config: Source | None, asked: str, cluster: Release | None
) -> tuple[Verdict, list[Finding]]:
    """Also gives what is wrong outside the config."""
    scheduler = scheduler_of(running, asked)
    release, outside = _release_of(running, scheduler, cluster)
    is_kube = isinstance(scheduler, KubeScheduler)
    try:
        flags = flags_in(running.words(), table(release.minor).flags)[0] if is_kube else {}
    except RefusalError as refusal:
        flags = {}
        outside.append(error(Code.INVALID_VALUE, refusal.where.path, refusal.text))
    verdict, of_gates = _verdict(
        running, config.value if config else HEADER if is_kube else {}, flags, scheduler, release
    )
    path = set_up.config_flag(running) if flags or not is_kube else None
    outside += [*of_gates, *(faults.path_problems(set_up, running, path) if path else ())]
    findings: list[Finding] = []
    if is_kube:
        outside += [*faults.flag_problems(flags, release.minor), *faults.probe_problems(running, flags, release.minor)]
        findings += faults.kubeconfig_findings(running, flags, config) if config else ()
        findings += faults.right_findings(set_up, running, flags, verdict) if config or not path else ()
    # An own build may add flags and hold files, and an unknown release may have what ours lack.
    if running.image.is_own_build or not verdict.is_known:
        outside = [each._replace(severity="Warning") for each in outside]
    return verdict, [*(Finding(running.source, each) for each in outside), *findings]


def _release_of(running: Running, scheduler: Scheduler, cluster: Release | None) -> tuple[Release, list[Problem]]:
    image, at, usual = running.image, running.origin.path / "image", usual_release(scheduler, cluster)
    tagged = image.release(scheduler)
    if tagged is None or (image.is_own_build and tagged.minor not in scheduler.releases):
        return usual, []
    if tagged.minor < min(scheduler.releases):
        text = f"{tagged} is older than any known release, so this is checked for {usual}"
        return usual, [warning(Code.VERSION_SKEW, at, text)]
    return tagged.upstream(), [each._replace(field=at) for each in skew(scheduler, tagged, cluster)]


def _verdict(
    running: Running, config: Object, flags: dict[str, Given], scheduler: Scheduler, release: Release
) -> tuple[Verdict, list[Problem]]:
    """The second part has the problems of --feature-gates."""
    given = flags.get("feature-gates")
    gates = {name: value.lower() in ("true", "t", "1") for name, value in gates_in(given.value if given else "")}
    own = dict.fromkeys(_foreign_plugins(config, scheduler, release)) if running.image.is_own_build else {}
    custom = [CustomPlugin.model_construct(name=name) for name in own]
    spec = Spec.model_construct(scheduler=scheduler.name, config=config, feature_gates=gates, custom_plugins=custom)
    verdict = judge_as_run(spec, release)
    of_gates = [each for each in verdict.problems if each.field.is_within(GATES)]
    moved = [
        each._replace(field=given.origin.path, text=f"{each.field[-1]}: {each.text}") for each in of_gates if given
    ]
    return replace(verdict, problems=[each for each in verdict.problems if not each.field.is_within(GATES)]), moved


def _foreign_plugins(config: Object, scheduler: Scheduler, release: Release) -> Iterator[str]:
    known = scheduler.registry(release.minor) if isinstance(scheduler, KubeScheduler) else {}
    listed = [each for tier in list_at(config, "tiers") for each in list_at(tier, "plugins")]
    for profile in list_at(config, "profiles"):
        sets = map_at(profile, "plugins").values()
        listed += [each for chosen in sets for side in ("enabled", "disabled") for each in list_at(chosen, side)]
        listed += list_at(profile, "pluginConfig")
    for name in (dig(each, "name") for each in listed):
        if isinstance(name, str) and name not in known and name not in RETIRED_PLUGINS and name not in ("", "*"):
            yield name
