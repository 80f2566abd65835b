"""Validates a config for the scheduler and release that the objects beside it name."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from schedop.api.profile import KAI, CustomPlugin, Spec
from schedop.files.setup import checks
from schedop.files.setup.command_line import FlagValue, flags_in, gates_in
from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.formats import HEADER, KUBECONFIG_OWNERS
from schedop.files.setup.reader import SetUp, is_kai
from schedop.files.setup.roles import grants
from schedop.files.sources import LocatedProblem, RefusalError, Source
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, warning
from schedop.problems.text import show
from schedop.schedulers.base import Scheduler
from schedop.schedulers.gates import GATES
from schedop.schedulers.kube_scheduler.legacy import RETIRED_PLUGINS
from schedop.schedulers.kube_scheduler.scheduler import KubeScheduler
from schedop.schedulers.release import Release
from schedop.schedulers.table import table
from schedop.schedulers.validation import ValidatedSpec, scheduler_named, validate_as_run
from schedop.schedulers.version_choice import default_release, skew


class ContainerCheck(NamedTuple):
    validated: ValidatedSpec
    # The problems outside the config.
    around: list[LocatedProblem]
    # Each check that could not be made, with the reason.
    unchecked: list[str]


def scheduler_of(running: SchedulerContainer, asked: str) -> Scheduler:
    if is_kai(running):
        return scheduler_named(KAI)
    told = running.image.scheduler or (running.installer and running.installer.scheduler)
    return scheduler_named(told or ("" if asked == KAI else asked))


def validate_container(
    set_up: SetUp, running: SchedulerContainer, config: Source | None, asked: str, cluster: Release | None
) -> ContainerCheck:
    """Validate the config of a scheduler's container, and the container itself."""
    scheduler = scheduler_of(running, asked)
    release, version_problems = _release_of(running, scheduler, cluster)
    if isinstance(scheduler, KubeScheduler):
        validated, problems, elsewhere, unchecked = _validate_kube_scheduler(
            set_up, running, config, scheduler, release
        )
    else:
        validated, _ = _validate(running, config.value if config else {}, {}, scheduler, release)
        path, elsewhere = set_up.config_flag(running), []
        problems = list(checks.path_problems(set_up, running, path)) if path else []
        unchecked = ["its flags and rights, which schedop checks for KAI only in a profile"]
    problems = [*version_problems, *problems]
    # A user's own build may add flags and hold files, and so may a release that we do not know.
    if running.image.is_own_build or not validated.is_known:
        problems = [problem._replace(severity="Warning") for problem in problems]
    around = [*(LocatedProblem(running.source, problem) for problem in problems), *elsewhere]
    return ContainerCheck(validated, around, [*unchecked, *_unchecked_parts(running, validated)])


def _validate_kube_scheduler(
    set_up: SetUp, running: SchedulerContainer, config: Source | None, scheduler: Scheduler, release: Release
) -> tuple[ValidatedSpec, list[Problem], list[LocatedProblem], list[str]]:
    """Return the validated config, the container's problems, the problems in other objects, and what is unchecked."""
    problems: list[Problem] = []
    try:
        flags, _ = flags_in(running.words(), table(release.minor).flags)
    except RefusalError as refusal:
        flags = {}
        problems.append(error(Code.INVALID_VALUE, refusal.where.path, refusal.text))
    validated, gate_problems = _validate(running, config.value if config else HEADER, flags, scheduler, release)
    problems += gate_problems
    path = set_up.config_flag(running) if flags else None
    if path:
        problems += checks.path_problems(set_up, running, path)
    problems += checks.flag_problems(flags, release.minor)
    problems += checks.probe_problems(running, flags, release.minor)
    problems += checks.root_user_problems(running)
    elsewhere: list[LocatedProblem] = []
    if config:
        elsewhere += checks.kubeconfig_problems(running, flags, config)
        elsewhere += checks.foreign_kubeconfig_problems(running, flags, config)
        elsewhere += checks.lease_problems(running, flags, config, validated)
    unchecked = [f"--{name}, whose value has a variable" for name, flag in flags.items() if "$" in flag.value]
    # An installer gives the scheduler its rights. Which rights are needed depends on the config.
    if (config or not path) and not (running.installer or running.is_static):
        granted = list(grants(set_up, running))
        if reason := checks.why_rights_are_unchecked(granted, flags, validated):
            unchecked.append(f"its rights, because {reason}")
        else:
            elsewhere += checks.permission_problems(granted, running, flags, validated)
    return validated, problems, elsewhere, unchecked


def _unchecked_parts(running: SchedulerContainer, validated: ValidatedSpec) -> Iterator[str]:
    if not running.is_whole:
        yield "its mounts, because the workload is only a patch"
    if custom := [plugin.name for plugin in validated.spec.custom_plugins]:
        yield f"the plugins of your own build: {', '.join(map(show, custom))}"
    kubeconfig = str(dig(validated.spec.config, "clientConnection", "kubeconfig") or "")
    if kubeconfig and kubeconfig not in KUBECONFIG_OWNERS:
        yield f"whether a file is at {show(kubeconfig)}"


def _release_of(
    running: SchedulerContainer, scheduler: Scheduler, cluster: Release | None
) -> tuple[Release, list[Problem]]:
    image, at, usual = running.image, running.origin.path / "image", default_release(scheduler, cluster)
    tagged = image.release(scheduler)
    if tagged is None or (image.is_own_build and tagged.minor not in scheduler.releases):
        return usual, []
    if tagged.minor < min(scheduler.releases):
        text = f"{tagged} is older than any known release, so this is checked for {usual}"
        return usual, [warning(Code.VERSION_SKEW, at, text)]
    return tagged.upstream(), [problem._replace(field=at) for problem in skew(scheduler, tagged, cluster)]


def _validate(
    running: SchedulerContainer, config: Object, flags: dict[str, FlagValue], scheduler: Scheduler, release: Release
) -> tuple[ValidatedSpec, list[Problem]]:
    """Validate the config with the container's flags. Return the problems of --feature-gates separately."""
    given = flags.get("feature-gates")
    gates = {name: value.lower() in ("true", "t", "1") for name, value in gates_in(given.value if given else "")}
    own = dict.fromkeys(_foreign_plugins(config, scheduler, release)) if running.image.is_own_build else {}
    custom = [CustomPlugin.model_construct(name=name) for name in own]
    spec = Spec.model_construct(scheduler=scheduler.name, config=config, feature_gates=gates, custom_plugins=custom)
    validated = validate_as_run(spec, release)
    of_gates = [problem for problem in validated.problems if problem.field.is_within(GATES)]
    moved = [
        gate._replace(field=given.origin.path, text=f"{gate.field[-1]}: {gate.text}") for gate in of_gates if given
    ]
    return replace(
        validated, problems=[problem for problem in validated.problems if not problem.field.is_within(GATES)]
    ), moved


def _foreign_plugins(config: Object, scheduler: Scheduler, release: Release) -> Iterator[str]:
    known = scheduler.registry(release.minor) if isinstance(scheduler, KubeScheduler) else {}
    listed = [plugin for tier in list_at(config, "tiers") for plugin in list_at(tier, "plugins")]
    for profile in list_at(config, "profiles"):
        sets = map_at(profile, "plugins").values()
        listed += [plugin for chosen in sets for side in ("enabled", "disabled") for plugin in list_at(chosen, side)]
        listed += list_at(profile, "pluginConfig")
    for name in (dig(plugin, "name") for plugin in listed):
        if isinstance(name, str) and name not in known and name not in RETIRED_PLUGINS and name not in ("", "*"):
            yield name
