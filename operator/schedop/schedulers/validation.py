"""Validates a whole spec, for the operator and for the offline commands alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

from schedop.api.profile import KAI, KUBE_SCHEDULER, SCHEDULER_PLUGINS, SCHEDULERS, Spec
from schedop.gojson.decoding import decode
from schedop.gojson.values import MAX_DEPTH, Object, too_deep, whole_numbers
from schedop.problems.codes import RISKS, Code
from schedop.problems.problem import ROOT, SPEC, Problem, error, has_errors, in_range, one_of, repeats, tidied, warning
from schedop.problems.text import show
from schedop.schedulers.base import (
    PLAIN_INSTALLATION,
    POD_TEMPLATE,
    Installation,
    Runtime,
    Scheduler,
    ValidationRequest,
    served_names,
)
from schedop.schedulers.credentials import credential_problems
from schedop.schedulers.pod_template import self_scheduling, workload_problems
from schedop.schedulers.release import Release
from schedop.schedulers.route_problems import route_problems
from schedop.schedulers.version_choice import VERSION, ReleaseChoice, choose_release, default_release, is_pinned

_PACKAGES = {KUBE_SCHEDULER: "kube_scheduler", SCHEDULER_PLUGINS: "scheduler_plugins", KAI: "kai"}
_CODES_FROM_TABLES = {
    Code.UNKNOWN_FIELD,
    Code.UNKNOWN_PLUGIN,
    Code.UNKNOWN_ACTION,
    Code.UNKNOWN_FLAG,
    Code.WRONG_EXTENSION_POINT,
    Code.MISSING_STEP,
    Code.NO_BINDER,
}
SERVED_NAMES = SPEC / "config" / "profiles"
HOW_TO_ACCEPT = "; to accept this risk, add"
_CODES = [str(code) for code in Code]


@cache
def scheduler_named(name: Any) -> Scheduler:
    """Return the scheduler of that name. It is imported on demand, so that a command loads only what it needs."""
    found: Scheduler = import_module(f"schedop.schedulers.{_PACKAGES.get(name, 'kube_scheduler')}.scheduler").SCHEDULER
    return found


@dataclass(frozen=True)
class ValidatedSpec:
    name: str
    spec: Spec
    scheduler: Scheduler
    release: Release
    runtime: Runtime
    problems: list[Problem]
    installation: Installation = PLAIN_INSTALLATION
    cluster: Release | None = None

    @property
    def is_known(self) -> bool:
        return self.release.minor in self.scheduler.releases

    @property
    def valid(self) -> bool:
        return not has_errors(self.problems)

    @property
    def is_runnable(self) -> bool:
        """Return whether the spec has no error apart from risks. Such a spec may run since before an upgrade."""
        return not any(problem.is_error and problem.code not in RISKS for problem in self.problems)

    @property
    def unaccepted_risks(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.is_error and problem.code in RISKS]

    @property
    def image(self) -> str:
        image = self.spec.workload.image or self.installation.defaults.image(self.scheduler.repository)
        return image if is_pinned(image) else f"{image}:{str(self.release).replace('+', '-')}"

    @property
    def scheduler_names(self) -> list[str]:
        return served_names(self.runtime.unique_names)


def validate_spec(
    name: str,
    raw_spec: Any,
    cluster: Release | None = None,
    earlier: ReleaseChoice | None = None,
    installation: Installation = PLAIN_INSTALLATION,
) -> ValidatedSpec:
    """Validate a spec and apply the defaults.

    Without a `cluster`, assume the newest known release and report no skew.
    """
    problems: list[Problem] = []
    if too_deep(raw_spec):
        problems.append(error(Code.TOO_DEEP, SPEC, f"is nested deeper than the limit of {MAX_DEPTH} levels"))
        raw_spec = {}
    spec, mistakes = decode(Spec, whole_numbers(raw_spec), SPEC)
    scheduler = scheduler_named(spec.scheduler)
    release, version_problems = choose_release(scheduler, spec, cluster, earlier)
    request = ValidationRequest(
        name, spec, release, lenient=release.minor > max(scheduler.releases), installation=installation
    )
    runtime, found = _evaluate(scheduler, request)
    problems += [
        *mistakes,
        *_own_fields(spec),
        *version_problems,
        *workload_problems(request),
        *_stock_image(request, scheduler),
    ]
    problems += [*self_scheduling(request, served_names(runtime.unique_names)), *route_problems(request, runtime)]
    # Validating a config by the wrong scheduler's rules would bury the one real mistake.
    problems += found if spec.scheduler in SCHEDULERS else []
    problems += _unreported_credentials(request, problems)
    kept = [problem for problem in problems if problem.is_error or problem.code not in spec.ignore_warnings]
    return ValidatedSpec(
        name, spec, scheduler, release, runtime, tidied(map(_risk_as_error, kept)), installation, cluster
    )


def _risk_as_error(problem: Problem) -> Problem:
    if problem.code not in RISKS:
        return problem
    return problem._replace(
        severity="Error", text=f"{problem.text}{HOW_TO_ACCEPT} {problem.code} to spec.ignoreWarnings"
    )


def _unreported_credentials(request: ValidationRequest, reported: list[Problem]) -> list[Problem]:
    """Return the credentials in a spec, except those for which a scheduler's own rule has better advice."""
    spec, known = request.spec, {problem.field for problem in reported if problem.code is Code.SECRET_IN_CONFIG}
    found = list(credential_problems(spec.config, request.config_at))
    if not request.bare:
        found += credential_problems(spec.flags, SPEC / "flags")
        found += credential_problems(spec.workload.pod_template, POD_TEMPLATE)
    return [problem for problem in found if problem.field not in known]


def validate_config(config: Object, scheduler: Scheduler, cluster: Release | None = None) -> ValidatedSpec:
    """Validate a config file on its own, as the scheduler would run it."""
    return validate_as_run(
        Spec.model_construct(scheduler=scheduler.name, config=config), default_release(scheduler, cluster)
    )


def validate_as_run(spec: Spec, release: Release) -> ValidatedSpec:
    """Validate a config as the given release would run it, with the gates and plugins in `spec`."""
    scheduler = scheduler_named(spec.scheduler)
    request = ValidationRequest("", spec, release, bare=True, lenient=release.minor > max(scheduler.releases))
    runtime, problems = _evaluate(scheduler, request)
    problems += _unreported_credentials(request, problems)
    return ValidatedSpec("", spec, scheduler, release, runtime, tidied(problems))


def validate_defaults(like: ValidatedSpec, *, bare: bool) -> ValidatedSpec:
    """Return the result for the same scheduler and release, with nothing configured."""
    spec = Spec.model_construct(scheduler=like.scheduler.name)
    runtime, _ = like.scheduler.evaluate(ValidationRequest(like.name, spec, like.release, bare))
    return replace(like, spec=spec, runtime=runtime, problems=[])


def _evaluate(scheduler: Scheduler, request: ValidationRequest) -> tuple[Runtime, list[Problem]]:
    runtime, problems = scheduler.evaluate(request)
    if request.lenient:
        problems = [_softened(problem) for problem in problems]
        if request.release.minor not in scheduler.previews:
            text = f"{scheduler.name} {request.release} is newer than any known; no defaults are added"
            problems.append(warning(Code.UNKNOWN_VERSION, ROOT if request.bare else VERSION, text))
        return _of_unknown_release(runtime), problems
    if scheduler.tracks_kubernetes and not has_errors(problems):
        problems += _refused_by_the_next_minor(scheduler, request)
    return runtime, problems


def _refused_by_the_next_minor(scheduler: Scheduler, request: ValidationRequest) -> Iterator[Problem]:
    minor = request.release.minor + 1
    is_preview = minor in scheduler.previews
    if minor not in scheduler.releases and not is_preview:
        return
    following = scheduler.releases.get(minor, request.release._replace(minor=minor, patch=0))
    _, problems = scheduler.evaluate(replace(request, release=following, lenient=is_preview))
    for problem in map(_softened, problems) if is_preview else problems:
        if problem.is_error:
            yield warning(
                Code.NEXT_VERSION_REFUSES, problem.field, f"{following.series} will refuse this: {problem.text}"
            )


def _softened(problem: Problem) -> Problem:
    is_in_doubt = problem.rests_on_table or problem.code in _CODES_FROM_TABLES
    return problem._replace(severity="Warning") if is_in_doubt else problem


def _of_unknown_release(runtime: Runtime) -> Runtime:
    """Accept any version of each needed API, because an unknown release may have moved to another version."""
    needs = (need._replace(resource=need.resource._replace(version="")) for need in runtime.dependencies)
    return replace(runtime, dependencies=tuple(needs))


def _stock_image(request: ValidationRequest, scheduler: Scheduler) -> Iterator[Problem]:
    """Warn of custom plugins with upstream's image. A release newer than any known may really have such plugins."""
    image = request.spec.workload.image
    is_upstreams = not image or re.split("[:@]", image)[0] == scheduler.repository
    if request.spec.custom_plugins and is_upstreams and not request.lenient:
        text = f"is upstream's image, which cannot have the plugin {show(request.spec.custom_plugins[0].name)}"
        yield warning(Code.STOCK_IMAGE, SPEC / "workload" / "image", f"{text}; set it to your own build")


def _own_fields(spec: Spec) -> Iterator[Problem]:
    yield from one_of(SPEC / "scheduler", spec.scheduler, SCHEDULERS)
    yield from in_range(SPEC / "workload" / "replicas", spec.workload.replicas, 1)
    yield from in_range(SPEC / "rollout" / "historyLimit", spec.rollout.history_limit, 0, 100)
    custom = [(SPEC / "customPlugins" / i / "name", plugin.name) for i, plugin in enumerate(spec.custom_plugins)]
    yield from (error(Code.REQUIRED, at, "is missing") for at, name in custom if not name)
    yield from (problem._replace(severity="Warning") for problem in repeats(custom))
    for index, code in enumerate(spec.ignore_warnings):
        if code not in _CODES:
            yield warning(
                Code.IGNORED, SPEC / "ignoreWarnings" / index, f"{show(code)} is not a known code", (code, _CODES)
            )
