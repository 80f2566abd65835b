"""A config as a simulation runs it. It may be a stranger's, so only its plugins and their checked args get through."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KAI
from schedop.gojson.values import Object, list_at
from schedop.problems.errors import InputError
from schedop.problems.text import show
from schedop.replay.features import stand_in_gates
from schedop.replay.scheduler_binary import SchedulerBinary, given_binary, scheduler_binary
from schedop.routing.rules import RoutablePod, RouteRule, Routes
from schedop.routing.selectors import Labels
from schedop.schedulers.base import Pipeline, PluginStep
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.schedulers.kube_scheduler.pipeline import MULTI
from schedop.schedulers.kube_scheduler.registry import in_tree
from schedop.schedulers.release import Release
from schedop.schedulers.table import NEWEST
from schedop.schedulers.validation import ValidatedSpec, scheduler_named, validate_config, validate_spec
from schedop.snapshot.objects import Pod

# Only these extension points run. The replay itself orders and binds the Pods, and evicts none.
_POINTS = ("preFilter", "filter", "preScore", "score", "reserve", MULTI)
_FIXED = {"queueSort": {"enabled": [{"name": "PrioritySort"}]}, "bind": {"enabled": [{"name": "DefaultBinder"}]}}
# The plugins of scheduler-plugins that read nothing but Pods and nodes.
_SELF_CONTAINED = frozenset({"NodeResourcesAllocatable", "NodeMetadata", "PodState"})
_READ_LIVE_LOAD = frozenset({"TargetLoadPacking", "LoadVariationRiskBalancing", "LowRiskOverCommitment", "Peaks"})
PREEMPTION, ALL_NODES = "DefaultPreemption", 100
# Reserving would write to the scheduler's caches of volumes and devices, and nothing would follow that up.
_NEVER_RESERVE = frozenset({"VolumeBinding", "DynamicResources"})
_LARGEST_WEIGHT = 2**31 - 1
_UNROUTED = "Pods that do not name this profile, and that its route does not select, got the default config."
KAI_REFUSAL = (
    "KAI cannot be simulated: it needs its queues, its Pod groups and its binder, and schedop has no binary of it"
)


class SimulatedProfile(NamedTuple):
    """What runs for one scheduler name."""

    stages: Mapping[str, list[PluginStep]]
    args: Mapping[str, object]
    percentage_of_nodes: int
    preempts: bool = True

    @property
    def filters(self) -> list[str]:
        return [step.plugin for step in self.stages.get("filter", ())]

    def as_profile(self, alias: str, factor: int = 1) -> Object:
        def entry(stage: PluginStep) -> Object:
            weight = (stage.weight or 1) * factor
            if abs(weight) > _LARGEST_WEIGHT:
                raise InputError(f"the weight of {stage.plugin} is too large to simulate on this many nodes")
            return {"name": stage.plugin, "weight": weight}

        plugins: Object = {point: {"enabled": [*map(entry, stages)]} for point, stages in self.stages.items()}
        plugins[MULTI] = plugins.get(MULTI, {}) | {"disabled": [{"name": "*"}]}
        used = {stage.plugin for stages in self.stages.values() for stage in stages}
        return {
            "schedulerName": alias,
            "percentageOfNodesToScore": self.percentage_of_nodes,
            "plugins": plugins | _FIXED,
            "pluginConfig": [{"name": name, "args": args} for name, args in self.args.items() if name in used],
        }


class Unasked(NamedTuple):
    """A part of a config that can refuse a Pod, and that a simulation does not run."""

    name: str
    # If this is not empty, the part is called only for Pods that request one of these resources.
    resources: frozenset[str] = frozenset()


class SimulatedConfig(NamedTuple):
    name: str
    # By scheduler name. Without a route, a Pod with any other name gets the first.
    profiles_by_name: dict[str, SimulatedProfile]
    binary: Path
    arguments: list[str]
    # The scheduler and its release, as shown to the user.
    scheduler: str
    notes: list[str]
    # Each route with the name that it leads to. Only the Pods that a route takes get that profile.
    routes: tuple[tuple[RouteRule, str], ...] = ()
    unasked: tuple[Unasked, ...] = ()
    # The features of the cluster's release that a binary of another minor lacks.
    lacking: tuple[str, ...] = ()

    @property
    def main_profile(self) -> SimulatedProfile:
        return self.profiles_by_name.get(DEFAULT_SCHEDULER) or next(iter(self.profiles_by_name.values()))

    def without_route(self) -> "SimulatedConfig":
        return self._replace(routes=(), notes=[note for note in self.notes if note != _UNROUTED])

    def serves(self, scheduler_name: str) -> bool:
        return scheduler_name == DEFAULT_SCHEDULER or scheduler_name in self.profiles_by_name

    def scheduler_name_for(self, pod: Pod, namespace: Labels) -> str:
        """Return the scheduler name that a new Pod like this Pod would have, after routing."""
        if not self.routes or pod.scheduler_name != DEFAULT_SCHEDULER:
            return pod.scheduler_name
        targets = dict(self.routes)
        rule = Routes(targets).match(RoutablePod.like(pod.metadata, pod.spec), namespace)
        return targets[rule] if rule else DEFAULT_SCHEDULER

    def profile_for(self, pod: Pod, namespace: Labels) -> SimulatedProfile:
        if profile := self.profiles_by_name.get(self.scheduler_name_for(pod, namespace)):
            return profile
        return self.main_profile if self.routes else next(iter(self.profiles_by_name.values()))


def default_config(release: Release) -> ValidatedSpec:
    return validate_config({"apiVersion": API_VERSION, "kind": KIND}, scheduler_named(None), release)


def simulated_config(
    name: str, validated: ValidatedSpec, custom_binary: Path | None, baseline: SimulatedConfig | None = None
) -> SimulatedConfig:
    """Reduce a validated config to what a simulation can run, and pick the binary for it.

    `baseline` is the config of the cluster's own scheduler, which gets the Pods that a route does not take.
    """
    if validated.scheduler.name == KAI:
        raise InputError(f"{name}: {KAI_REFUSAL}")
    wanted = Release(1, validated.release.minor, validated.release.patch)
    binary = given_binary(custom_binary, wanted) if custom_binary else scheduler_binary(wanted)
    notes, gates, lacking = _about(binary, wanted), dict[str, bool](), list[str]()
    if binary.cause:
        gates, lacking = stand_in_gates(wanted.minor, binary.release.minor, validated.spec.feature_gates)
        validated = _validated_for(name, validated, binary.release.minor)
    built_in = in_tree(min(binary.release.minor, NEWEST)).keys()
    custom = {plugin.name for plugin in validated.spec.custom_plugins} - built_in
    out_of_tree = _used(validated) - built_in
    left_out = out_of_tree - _SELF_CONTAINED - custom
    if custom_binary is None and (needed := sorted(out_of_tree - left_out)):
        raise InputError(f"{name}: kube-scheduler has no {show(needed[0])}; give a build that has it with --binary")
    profiles, routes = _simulated_profiles(validated, left_out, custom), []
    if written := validated.spec.route:
        routes.append((RouteRule.of(name, written), written.scheduler_name or next(iter(profiles))))
        rest = baseline.main_profile if baseline else _default_profile(validated.release)
        profiles[DEFAULT_SCHEDULER] = rest
        notes.append(_UNROUTED)
    return SimulatedConfig(
        name=name,
        profiles_by_name=profiles,
        binary=binary.path,
        arguments=_gate_flags(validated, gates),
        scheduler=custom_binary.name if custom_binary else f"kube-scheduler {binary.release}",
        notes=[*notes, *_left_out(validated, left_out, custom)],
        routes=tuple(routes),
        unasked=tuple(_unasked(validated, left_out)),
        lacking=tuple(lacking),
    )


def _gate_flags(validated: ValidatedSpec, further: Mapping[str, bool]) -> list[str]:
    own = [argument for argument in validated.runtime.args if argument.startswith("--feature-gates=")]
    settings = ",".join(f"{gate}={str(is_on).lower()}" for gate, is_on in further.items())
    return [*own, f"--feature-gates={settings}"] if further else own


def _about(binary: SchedulerBinary, wanted: Release) -> list[str]:
    if binary.is_assumed:
        return [f"{binary.path.name} --version names no Kubernetes release, so it is taken to be {wanted.series}."]
    if binary.cause:
        stood_in = f"{binary.release.series} ran instead of {wanted.series}, with the feature gates of {wanted.series}"
        return [f"{stood_in}: {binary.cause}."]
    return []


def _default_profile(release: Release) -> SimulatedProfile:
    return _simulated_profiles(default_config(Release(1, release.minor)), set(), set())[DEFAULT_SCHEDULER]


def _simulated_profiles(validated: ValidatedSpec, left_out: set[str], custom: set[str]) -> dict[str, SimulatedProfile]:
    config, profiles = validated.runtime.config, {}
    for (served, pipeline), written in zip(validated.runtime.pipelines.items(), config["profiles"], strict=True):
        percentage = written.get("percentageOfNodesToScore")
        if percentage is None:
            percentage = config.get("percentageOfNodesToScore") or 0
        profiles[served] = _simulated_profile(pipeline, left_out, custom, percentage)
    return profiles


def _validated_for(name: str, validated: ValidatedSpec, minor: int) -> ValidatedSpec:
    if validated.name:
        spec = validated.spec.model_dump(by_alias=True, exclude_defaults=True, exclude={"version", "workload", "flags"})
        again = validate_spec(validated.name, spec, Release(1, minor))
    else:
        again = validate_config(validated.spec.config, validated.scheduler, Release(1, minor))
    if not again.is_runnable:
        first = again.problems[0]
        text = f"there is no binary of {validated.release.series}, and 1.{minor} refuses {first.field}: {first.message}"
        raise InputError(f"{name}: {text}; give a binary with --binary")
    return again


def _used(validated: ValidatedSpec) -> set[str]:
    pipelines = validated.runtime.pipelines.values()
    return {stage.plugin for pipeline in pipelines for stages in pipeline.stages.values() for stage in stages}


def _simulated_profile(
    pipeline: Pipeline, left_out: set[str], custom: set[str], percentage_of_nodes: int
) -> SimulatedProfile:
    stages = {point: [s for s in pipeline.stages.get(point, ()) if s.plugin not in left_out] for point in _POINTS}
    stages["reserve"] = [step for step in stages["reserve"] if step.plugin not in _NEVER_RESERVE]
    args = {name: arguments for name, arguments in pipeline.args.items() if name not in custom}
    preempts = any(step.plugin == PREEMPTION for step in pipeline.stages.get("postFilter", ()))
    used = {point: stage for point, stage in stages.items() if stage}
    return SimulatedProfile(used, args, percentage_of_nodes, preempts)


def _unasked(validated: ValidatedSpec, left_out: set[str]) -> Iterator[Unasked]:
    for extender in list_at(validated.runtime.config, "extenders"):
        yield Unasked("an extender", frozenset(resource["name"] for resource in list_at(extender, "managedResources")))
    yield from (Unasked(f"the plugin {name}") for name in sorted(left_out - _READ_LIVE_LOAD))


def _left_out(validated: ValidatedSpec, plugins: set[str], custom: set[str]) -> Iterator[str]:
    if list_at(validated.runtime.config, "extenders"):
        yield "The extenders were not called."
    if live := sorted(plugins & _READ_LIVE_LOAD):
        yield f"{' and '.join(live)} did not run, because a replay has no live load metrics."
    if rest := sorted(plugins - _READ_LIVE_LOAD):
        yield f"{' and '.join(rest)} did not run. A replay has no custom resources, and orders the Pods itself."
    pipelines = validated.runtime.pipelines.values()
    if unchecked := sorted({name for pipeline in pipelines for name in pipeline.args if name in custom}):
        yield f"The args of {' and '.join(unchecked)} were not used, because they could name an address or a file."
