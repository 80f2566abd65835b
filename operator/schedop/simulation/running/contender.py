"""A config as a simulation runs it. It may be a stranger's, so only its plugins and their checked args get through."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from schedop.api.profile import KAI
from schedop.controlplane import binaries
from schedop.gojson.values import Object, list_at
from schedop.problems.errors import InputError
from schedop.problems.text import show
from schedop.resources.routes import Rule
from schedop.schedulers.base import Pipeline, Stage
from schedop.schedulers.judge import Verdict, judge, judge_bare, scheduler_named
from schedop.schedulers.kube.config import API_VERSION, DEFAULT_SCHEDULER, KIND
from schedop.schedulers.kube.pipeline import MULTI
from schedop.schedulers.kube.registry import in_tree
from schedop.schedulers.release import Release
from schedop.schedulers.table import NEWEST
from schedop.simulation.cluster.parts import Pod
from schedop.simulation.cluster.scene import Scene

# The order is the replay's, nothing is evicted, nothing waits, and the stand-in takes the bindings.
_POINTS = ("preFilter", "filter", "preScore", "score", "reserve", MULTI)
_FIXED = {"queueSort": {"enabled": [{"name": "PrioritySort"}]}, "bind": {"enabled": [{"name": "DefaultBinder"}]}}
# Those of scheduler-plugins that need nothing but Pods and nodes.
_SELF_CONTAINED = frozenset({"NodeResourcesAllocatable", "NodeMetadata", "PodState"})
_READ_LIVE_LOAD = frozenset({"TargetLoadPacking", "LoadVariationRiskBalancing", "LowRiskOverCommitment", "Peaks"})
_LARGEST_WEIGHT = 2**31 - 1
_UNROUTED = "the Pods that its route does not take and that do not name it: they got the default config"
KAI_REFUSAL = (
    "KAI cannot be simulated: it needs its queues, its Pod groups and its binder, and schedop has no binary of it"
)


class Lane(NamedTuple):
    """What runs for one scheduler name."""

    stages: Mapping[str, list[Stage]]
    args: Mapping[str, object]
    share_of_nodes: int

    def as_profile(self, alias: str, factor: int = 1) -> Object:
        def entry(stage: Stage) -> Object:
            weight = (stage.weight or 1) * factor
            if abs(weight) > _LARGEST_WEIGHT:
                raise InputError(f"the weight of {stage.plugin} is too large to simulate on this many nodes")
            return {"name": stage.plugin, "weight": weight}

        plugins: Object = {point: {"enabled": [*map(entry, stages)]} for point, stages in self.stages.items()}
        plugins[MULTI] = plugins.get(MULTI, {}) | {"disabled": [{"name": "*"}]}
        used = {stage.plugin for stages in self.stages.values() for stage in stages}
        return {
            "schedulerName": alias,
            "percentageOfNodesToScore": self.share_of_nodes,
            "plugins": plugins | _FIXED,
            "pluginConfig": [{"name": name, "args": args} for name, args in self.args.items() if name in used],
        }


class Contender(NamedTuple):
    name: str
    # By scheduler name. Without a route, a Pod with any other name gets the first.
    lanes: dict[str, Lane]
    binary: Path
    arguments: list[str]
    # What ran, for a person.
    scheduler: str
    notes: list[str]
    # With a route, and the name that it leads to, only the Pods that it takes get the config.
    route: tuple[Rule, str] | None = None

    def without_route(self) -> "Contender":
        return self._replace(route=None, notes=[each for each in self.notes if each != _UNROUTED])

    def lane_for(self, pod: Pod, scene: Scene) -> str:
        if self.route and pod.scheduler_name == DEFAULT_SCHEDULER:
            rule, to = self.route
            return to if scene.route_of(pod, [rule]) else DEFAULT_SCHEDULER
        if pod.scheduler_name in self.lanes:
            return pod.scheduler_name
        return DEFAULT_SCHEDULER if self.route else next(iter(self.lanes))


def default_verdict(release: Release) -> Verdict:
    return judge_bare({"apiVersion": API_VERSION, "kind": KIND}, scheduler_named(None), release)


def contender_of(name: str, verdict: Verdict, lent: Path | None) -> Contender:
    if verdict.scheduler.name == KAI:
        raise InputError(f"{name}: {KAI_REFUSAL}")
    notes, minor = [], verdict.release.minor
    if lent is None and minor not in binaries.RELEASES:
        notes.append(f"1.{minor}'s own behaviour: there is no binary of it, so 1.{binaries.NEWEST} ran; see --binary")
        verdict, minor = _judged_for(name, verdict, binaries.NEWEST), binaries.NEWEST
    custom = {each.name for each in verdict.spec.custom_plugins} - in_tree(min(minor, NEWEST)).keys()
    foreign = _used(verdict) - in_tree(min(minor, NEWEST)).keys()
    left_out = foreign - _SELF_CONTAINED - custom
    if lent is None and (needed := sorted(foreign - left_out)):
        raise InputError(f"{name}: kube-scheduler has no {show(needed[0])}; lend a build that has it with --binary")
    shares = [each.get("percentageOfNodesToScore") for each in verdict.runtime.config["profiles"]]
    usual = verdict.runtime.config.get("percentageOfNodesToScore") or 0
    lanes = {
        served: _lane(pipeline, left_out, custom, usual if share is None else share)
        for (served, pipeline), share in zip(verdict.runtime.pipelines.items(), shares, strict=True)
    }
    route = None
    if written := verdict.spec.route:
        route = Rule.of(name, written), written.scheduler_name or next(iter(lanes))
        lanes |= contender_of("default", default_verdict(verdict.release), lent).lanes
        notes.append(_UNROUTED)
    return Contender(
        name=name,
        lanes=lanes,
        binary=lent or binaries.server("kube-scheduler", minor),
        arguments=[each for each in verdict.runtime.args if each.startswith("--feature-gates=")],
        scheduler=lent.name if lent else f"kube-scheduler v{binaries.RELEASES[minor]}",
        notes=[*notes, *_left_out(verdict, left_out, custom)],
        route=route,
    )


def _judged_for(name: str, verdict: Verdict, minor: int) -> Verdict:
    if verdict.name:
        spec = verdict.spec.model_dump(by_alias=True, exclude_defaults=True, exclude={"version", "workload", "flags"})
        again = judge(verdict.name, spec, Release(1, minor))
    else:
        again = judge_bare(verdict.spec.config, verdict.scheduler, Release(1, minor))
    if not again.valid:
        first = again.problems[0]
        text = f"there is no binary of {verdict.release.series}, and 1.{minor} refuses {first.field}: {first.message}"
        raise InputError(f"{name}: {text}; lend one with --binary")
    return again


def _used(verdict: Verdict) -> set[str]:
    pipelines = verdict.runtime.pipelines.values()
    return {stage.plugin for pipeline in pipelines for stages in pipeline.stages.values() for stage in stages}


def _lane(pipeline: Pipeline, left_out: set[str], custom: set[str], share_of_nodes: int) -> Lane:
    stages = {point: [s for s in pipeline.stages.get(point, ()) if s.plugin not in left_out] for point in _POINTS}
    args = {name: each for name, each in pipeline.args.items() if name not in custom}
    return Lane({point: each for point, each in stages.items() if each}, args, share_of_nodes)


def _left_out(verdict: Verdict, plugins: set[str], custom: set[str]) -> Iterator[str]:
    if list_at(verdict.runtime.config, "extenders"):
        yield "its extenders, which were not called"
    if live := sorted(plugins & _READ_LIVE_LOAD):
        yield f"{' and '.join(live)}, for want of live load metrics"
    if rest := sorted(plugins - _READ_LIVE_LOAD):
        yield f"{' and '.join(rest)}: a replay has no gangs, quotas or other custom resources, and its own order"
    pipelines = verdict.runtime.pipelines.values()
    if unchecked := sorted({name for pipeline in pipelines for name in pipeline.args if name in custom}):
        yield f"the args of {' and '.join(unchecked)}, which could name an address or a file"
