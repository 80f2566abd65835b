"""kube-scheduler behind the common interface."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from schedop.api import names
from schedop.api.names import DEFAULT_SCHEDULER, DEFAULT_SCHEDULERS
from schedop.api.profile import KUBE_SCHEDULER
from schedop.gojson.decoding import decode
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, has_errors, warning
from schedop.problems.text import show
from schedop.schedulers.base import LEASE_NAME, SCHEDULER_NAME, PlacementChange, Runtime, UniqueName, ValidationRequest
from schedop.schedulers.gates import GATES, resolve_gates
from schedop.schedulers.kube_scheduler.advice import advice
from schedop.schedulers.kube_scheduler.autoscalers import hidden_filters
from schedop.schedulers.kube_scheduler.config import API_VERSION, GROUP, KIND, Configuration
from schedop.schedulers.kube_scheduler.extenders import extender_problems, self_blocking
from schedop.schedulers.kube_scheduler.flags import read_flags
from schedop.schedulers.kube_scheduler.gated_apis import gated_apis, unused_api_problems
from schedop.schedulers.kube_scheduler.legacy import RETIRED_FIELDS, SEE_MIGRATE
from schedop.schedulers.kube_scheduler.placement_changes import placement_changes
from schedop.schedulers.kube_scheduler.plugin import Build, Registry
from schedop.schedulers.kube_scheduler.profile import BuiltProfile, queue_sort_problems
from schedop.schedulers.kube_scheduler.registry import in_tree
from schedop.schedulers.kube_scheduler.rights import REMEDY, rights_for
from schedop.schedulers.kube_scheduler.schema import config_schema
from schedop.schedulers.kube_scheduler.stalls import stall_problems
from schedop.schedulers.release import Release
from schedop.schedulers.table import PREVIEWS, kubernetes_releases

PORT = 10259
_MOST_IGNORED = 100
# With its defaults, a profile takes over 2 KiB of a ConfigMap's 1 MiB.
MAX_PROFILES = 256
_FIELDS = {field.alias for field in Configuration.model_fields.values()}


class KubeScheduler:
    name = KUBE_SCHEDULER
    repository = "registry.k8s.io/kube-scheduler"
    published: Sequence[Release] = ()
    previews = PREVIEWS
    default_requests: Mapping[str, str] = {"cpu": "100m", "memory": "128Mi"}
    tracks_kubernetes = True
    pipeline_keys: tuple[str, ...] = ("plugins", "pluginConfig")
    config_marks: tuple[str, ...] = (KIND, GROUP)

    def is_config(self, document: Object) -> bool:
        kind = document.get("kind")
        is_old_policy = kind == "Policy" and document.keys() & {"predicates", "priorities", "extenders"}
        lacks_header = kind is None and "profiles" in document and len(document.keys() - _FIELDS) <= 1
        return bool(kind == KIND or str(document.get("apiVersion")).startswith(GROUP) or is_old_policy or lacks_header)

    @cached_property
    def releases(self) -> Mapping[int, Release]:
        return kubernetes_releases()

    def release_for(self, cluster: Release) -> Release | None:
        return self.releases.get(cluster.minor, cluster) if cluster.patch is None else cluster.upstream()

    def registry(self, minor: int) -> Registry:
        return in_tree(minor)

    def command(self, release: Release) -> str:
        return "kube-scheduler"

    def problems_across(self, profiles: list[BuiltProfile]) -> Iterator[Problem]:
        """Yield the problems that arise because the profiles share one process."""
        return queue_sort_problems(profiles)

    def config_schema(self, release: Release) -> Object:
        return config_schema(release.minor, self.registry(release.minor))

    def unique_names(self, name: str, spec: Object) -> tuple[UniqueName, ...]:
        served = [dig(profile, "schedulerName") for profile in list_at(spec, "config", "profiles")]
        served = [name] if served in ([], [None]) else served
        unique_names = [
            UniqueName(SCHEDULER_NAME, served_name) for served_name in served if isinstance(served_name, str)
        ]
        return *unique_names, UniqueName(LEASE_NAME, names.child_name(name))

    def evaluate(self, request: ValidationRequest) -> tuple[Runtime, list[Problem]]:
        """Decode the config, check it, and work out how to run it."""
        minor = request.release.minor
        gates = resolve_gates(request.spec.feature_gates, minor, lenient=request.lenient)
        build = Build(minor, gates.enabled, request)
        flags, flag_problems = read_flags(build)
        config, config_problems = _decode(build)
        ignored, ignored_problems = _ignored_resources(config, request)
        profiles = [
            BuiltProfile(profile, request.config_at / "profiles" / index, build, self.registry(minor), ignored)
            for index, profile in enumerate(config.profiles)
        ]
        problems = [*flag_problems, *gates.problems, *config_problems, *ignored_problems]
        problems += self._check(config, profiles, build)
        if not request.bare and not has_errors(problems):
            problems += hidden_filters(config, profiles, request.config_at)
        return self._render(config, profiles, build, [*gates.args, *flags]), problems

    def _check(self, config: Configuration, profiles: list[BuiltProfile], build: Build) -> Iterator[Problem]:
        extenders_score = any(extender.prioritize_verb for extender in config.extenders)
        for built in profiles:
            yield from built.problems
            yield from advice(built, extenders_score)
        yield from self.problems_across(profiles)
        yield from unused_api_problems(build)
        for problem in stall_problems(config, profiles, build.request.config_at, build.minor):
            yield problem._replace(severity="Warning") if build.request.bare else problem

    def _render(self, config: Configuration, profiles: list[BuiltProfile], build: Build, args: list[str]) -> Runtime:
        request, rendered = build.request, [built.render() for built in profiles]
        merged = config.model_dump(by_alias=True, exclude_none=True, exclude={"profiles"})
        merged["profiles"] = [profile for profile, _ in rendered]
        if request.lenient:
            final = meaning = _as_written(request, merged)
        else:
            meanings = [built.meaning(*parts) for built, parts in zip(profiles, rendered, strict=True)]
            final, meaning = merged, merged | {"profiles": meanings}
        needs = [need for built in profiles for need in built.dependencies()]
        # /readyz came in 1.31, and never passes on a standby that delays its caches.
        has_readyz = build.minor >= 31 and not config.delay_cache_until_active
        return Runtime(
            config=final,
            meaning=meaning,
            pipelines={profile.get("schedulerName", ""): pipeline for profile, pipeline in rendered},
            command=[self.command(request.release)],
            args=[f"--config={names.CONFIG_FILE}", *args],
            port=PORT,
            scheme="HTTPS",
            readiness_path="/readyz" if has_readyz else "/healthz",
            liveness_path="/livez" if build.minor >= 31 else "/healthz",
            unique_names=self.unique_names(request.name, {"config": request.spec.config}),
            dependencies=tuple(dict.fromkeys([*needs, *gated_apis(build)])),
            rights=rights_for(request.name, profiles),
            rights_remedy=REMEDY.format(name=self.name),
            routed_placement_changes=tuple(_routed_placement_changes(config, profiles, request)),
        )


def _routed_placement_changes(
    config: Configuration, profiles: list[BuiltProfile], request: ValidationRequest
) -> Iterator[PlacementChange]:
    route = request.spec.route
    for built in profiles:
        if route and route.scheduler_name in ("", built.profile.scheduler_name):
            yield from placement_changes(config, built, request.config_at)


def _decode(build: Build) -> tuple[Configuration, list[Problem]]:
    """Decode the config, apply its defaults and check everything outside the plugins."""
    request, at = build.request, build.request.config_at
    config, mistakes = decode(Configuration, request.spec.config, at)
    problems = [_with_legacy_hint(problem, request) for problem in mistakes]
    problems += _header_problems(config, request)
    if len(config.profiles) > MAX_PROFILES:
        text = f"has {len(config.profiles)} entries; the limit is {MAX_PROFILES}"
        problems.append(error(Code.OUT_OF_RANGE, at / "profiles", text))
        del config.profiles[MAX_PROFILES:]
    config.api_version, config.kind = API_VERSION, KIND
    config.apply_defaults(DEFAULT_SCHEDULER if request.bare else request.name)
    if not request.bare:
        problems += _set_operator_fields(config, build)
    problems += [*config.problems(at), *extender_problems(config.extenders, at / "extenders", request)]
    if request.bare and any(profile.scheduler_name == DEFAULT_SCHEDULER for profile in config.profiles):
        problems += self_blocking(config.extenders, at / "extenders")
    for extender in config.extenders:
        extender.apply_defaults()
    return config, problems


def _ignored_resources(config: Configuration, request: ValidationRequest) -> tuple[list[str], list[Problem]]:
    """List the resources that have ignoredByScheduler. Each profile gets a copy of the list, so it is limited."""
    managed = [resource for extender in config.extenders for resource in extender.managed_resources]
    ignored = [resource.name for resource in managed if resource.ignored_by_scheduler]
    if len(ignored) <= _MOST_IGNORED:
        return ignored, []
    text = f"has {len(ignored)} resources with ignoredByScheduler; the limit is {_MOST_IGNORED}"
    return ignored[:_MOST_IGNORED], [error(Code.OUT_OF_RANGE, request.config_at / "extenders", text)]


def _with_legacy_hint(problem: Problem, request: ValidationRequest) -> Problem:
    name = problem.field[-1]
    if problem.code is Code.UNKNOWN_FIELD and problem.field[:-1] == request.config_at and name in RETIRED_FIELDS:
        return error(Code.LEGACY, problem.field, f"is from an old release; use {RETIRED_FIELDS[name]}; {SEE_MIGRATE}")
    return problem


def _header_problems(config: Configuration, request: ValidationRequest) -> Iterator[Problem]:
    for field, value, wanted in (("apiVersion", config.api_version, API_VERSION), ("kind", config.kind, KIND)):
        at = request.config_at / field
        if value == "Policy" or value.startswith((f"{GROUP}/v1alpha", f"{GROUP}/v1beta", "componentconfig/")):
            yield error(Code.LEGACY, at, f"is {show(value)}, which is no longer read; use {wanted}; {SEE_MIGRATE}")
        elif value != wanted and (value or request.bare):
            yield error(Code.INVALID_VALUE if value else Code.REQUIRED, at, f"is {show(value)}; use {wanted}")


def _set_operator_fields(config: Configuration, build: Build) -> Iterator[Problem]:
    """Set the fields that keep this scheduler apart from the cluster's own, and refuse what would undo that."""
    request, election = build.request, config.leader_election
    election.leader_elect = True
    election.resource_namespace, election.resource_name = names.SCHEDULER_NAMESPACE, names.child_name(request.name)
    config.client_connection.kubeconfig = ""
    for section, field, ours, why in (
        ("leaderElection", "leaderElect", True, "old and new Pods overlap in a rollout"),
        ("leaderElection", "resourceNamespace", election.resource_namespace, "each profile has a Lease of its own"),
        ("leaderElection", "resourceName", election.resource_name, "each profile has a Lease of its own"),
        ("clientConnection", "kubeconfig", "", "the Pod uses its ServiceAccount"),
    ):
        written = dig(request.spec.config, section, field)
        if written not in (None, "", ours):
            text = f"{show(written)} is replaced with {show(ours)}, because {why}"
            yield warning(Code.REPLACED, request.config_at / section / field, text)
    for index, profile in enumerate(config.profiles):
        if profile.scheduler_name in DEFAULT_SCHEDULERS:
            text = (
                f"{profile.scheduler_name} would race the cluster's own scheduler for every Pod; use another name, "
                "with `route: {}` to get those Pods, or configure the cluster's own with `schedop render --for`"
            )
            yield error(Code.RESERVED, request.config_at / "profiles" / index / "schedulerName", text)
    gate = "CoordinatedLeaderElection"
    if gate in build.gates:
        cause = next(name for name in (gate, "AllBeta", "AllAlpha") if request.spec.feature_gates.get(name))
        yield error(
            Code.RESERVED, GATES / cause, f"{gate} makes this scheduler a candidate for the cluster's own Lease"
        )


def _as_written(request: ValidationRequest, merged: Object) -> Object:
    """Return the user's config with the operator's own fields, and none of our possibly outdated defaults."""
    config = request.spec.config | {"apiVersion": API_VERSION, "kind": KIND}
    if request.bare:
        return config
    ours = {key: merged["leaderElection"][key] for key in ("leaderElect", "resourceNamespace", "resourceName")}
    config["leaderElection"] = map_at(config, "leaderElection") | ours
    config["clientConnection"] = map_at(config, "clientConnection") | {"kubeconfig": ""}
    if len(merged["profiles"]) == 1:
        config["profiles"] = [map_at(config, "profiles", 0) | {"schedulerName": merged["profiles"][0]["schedulerName"]}]
    return config


SCHEDULER = KubeScheduler()
