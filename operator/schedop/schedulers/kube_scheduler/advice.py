"""Warnings for a profile that starts but does not do what was meant."""

from collections.abc import Iterator

from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, warning
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler.args.placement import PodTopologySpreadArgs
from schedop.schedulers.kube_scheduler.args.resources import NodeResourcesFitArgs
from schedop.schedulers.kube_scheduler.pipeline import MULTI, WEIGHTED, Entry, Plugins, unknown_plugin
from schedop.schedulers.kube_scheduler.profile import FIT, BuiltProfile

# What goes wrong without each filter.
_SAFETY_FILTERS = {
    "NodeUnschedulable": "Pods land on cordoned nodes",
    "TaintToleration": "taints are not respected",
    "NodeAffinity": "node selectors are not respected",
    "NodePorts": "host ports collide",
    FIT: "Pods land on nodes without room",
    "VolumeRestrictions": "exclusive volumes are shared",
    "NodeVolumeLimits": "nodes get more volumes than they can attach",
    "VolumeBinding": "Pods land where their volumes are not",
    "VolumeZone": "Pods land outside their volumes' zone",
    "PodTopologySpread": "required spreading is not respected",
    "InterPodAffinity": "required Pod affinity is not respected",
    "DynamicResources": "Pods land without their devices",
}
_SPREAD, _BALANCED = "PodTopologySpread", "NodeResourcesBalancedAllocation"
# In simulations, packing with this many times the weight of spreading puts whole workloads on one node.
_OUTWEIGHING = 2.5
_ON_ONE_NODE = "so a workload without constraints of its own can end up on one node"
_ZONES_ONLY = "with several zones, give it defaultingType: List and spread only over topology.kubernetes.io/zone"


def advice(built: BuiltProfile, extenders_score: bool) -> Iterator[Problem]:
    plugins = built.plugins
    if plugins.written:
        yield from _idle_disabling(plugins)
        yield from _weights(plugins)
        yield from _safety_filters(plugins)
        if not plugins.running["score"] and not plugins.has_unknown and not extenders_score:
            at = plugins.switched_off_at(FIT, "score") or plugins.at
            yield warning(Code.NO_SCORING, at, "leaves no score plugin, so Pods go to the first node that fits")
    yield from _resource_scoring(built)
    yield from _default_spreading(built)
    yield from _load_packing(built)


def _idle_disabling(plugins: Plugins) -> Iterator[Problem]:
    others = {"*", *plugins.names, *plugins.build.request.custom_plugins}
    for point, disabled in plugins.disabled.items():
        for name, at in disabled.items():
            plugin = plugins.registry.get(name)
            if plugin is None and name not in others:
                text, near = unknown_plugin(name, plugins.build, plugins.registry)
                yield warning(Code.DISABLES_NOTHING, at / "name", f"disables nothing: {text}", near)
            elif plugin and point != MULTI and point not in plugin.points:
                yield warning(Code.DISABLES_NOTHING, at / "name", f"{name} has no {point} step, so it stays as it is")
        for index, ref in enumerate(plugins.written[point].disabled if disabled else ()):
            if ref.weight:
                at = plugins.at / point / "disabled" / index / "weight"
                yield warning(Code.IGNORED_WEIGHT, at, "has no effect on a disabled plugin")


def _weights(plugins: Plugins) -> Iterator[Problem]:
    usual = {entry.name: entry.weight for entry in plugins.defaults}
    scoring = {entry for point in WEIGHTED for entry in plugins.running.get(point, ())}
    for point, entries in plugins.enabled.items():
        for entry in entries:
            is_custom = point == MULTI and entry.name not in plugins.registry
            if not is_custom:
                yield from _weight_of(entry, point, usual.get(entry.name, 0), scores=entry in scoring)


def _weight_of(entry: Entry, point: str, default: int, *, scores: bool) -> Iterator[Problem]:
    if entry.at is None:
        return
    if scores and not entry.weight and default > 1:
        text = f"{entry.name} has the weight {default} by default, and the weight 1 when it is enabled without a weight"
        yield warning(Code.WEIGHT_RESET, entry.at, text)
    repeats_the_default = point == MULTI and entry.weight == default
    if not scores and entry.weight and not repeats_the_default:
        text = f"has no effect, because this entry does not make {show(entry.name)} score"
        yield warning(Code.IGNORED_WEIGHT, entry.at / "weight", text)


def _safety_filters(plugins: Plugins) -> Iterator[Problem]:
    lost: dict[object, list[str]] = {}
    for entry in plugins.defaults:
        if entry.name in _SAFETY_FILTERS and not plugins.runs(entry.name, "filter"):
            lost.setdefault(plugins.switched_off_at(entry.name, "filter"), []).append(entry.name)
    for filters in lost.values():
        at = plugins.switched_off_at(filters[0], "filter") or plugins.at
        text = f"switches off the filter {', '.join(filters)}, so {_SAFETY_FILTERS[filters[0]]}"
        yield warning(Code.SAFETY_FILTER_OFF, at, text)
    for name, lacking in (("VolumeBinding", "volumes"), ("DynamicResources", "devices")):
        if plugins.runs(name, "filter") and not plugins.runs(name, "preBind"):
            at = plugins.switched_off_at(name, "preBind") or plugins.at
            yield warning(
                Code.SAFETY_FILTER_OFF, at, f"switches off {name} at preBind, so Pods are bound without their {lacking}"
            )


def _resource_scoring(built: BuiltProfile) -> Iterator[Problem]:
    fit, scoring = built.args.get(FIT), built.plugins.runs(FIT, "score")
    if not isinstance(fit, NodeResourcesFitArgs):
        return
    strategy, at = fit.scoring_strategy, built.args_at[FIT] / "scoringStrategy"
    if scoring is None:
        if strategy.type != "LeastAllocated" and FIT in built.plugins.names:
            yield warning(Code.IGNORED, at, f"has no effect, because {FIT} is disabled at score")
        return
    if all("/" in resource.name for resource in strategy.resources):
        text = "names neither cpu nor memory, so Pods that ask for none of these score the same on every node"
        yield warning(Code.SCORES_ONLY_EXTENDED, at / "resources", text)
    if strategy.type == "MostAllocated":
        yield from _packing(built, scoring, at / "type")


def _packing(built: BuiltProfile, scoring: Entry, at: FieldPath) -> Iterator[Problem]:
    spread, spreading = built.args.get(_SPREAD), built.plugins.runs(_SPREAD, "score")
    if not (isinstance(spread, PodTopologySpreadArgs) and spreading) or _is_enforced(built, spread):
        return
    if scoring.weight >= _OUTWEIGHING * (spreading.weight or 1):
        if spread.defaulting_type == "System" or spread.default_constraints:
            text = f"lets packing outweigh {_SPREAD}, {_ON_ONE_NODE}; use a weight of 1"
            yield warning(Code.SPREADING_OFF, scoring.at / "weight" if scoring.at else at, text)
    elif spread.defaulting_type == "System":
        text = f"{_SPREAD} by default spreads each workload over all nodes, which weakens MostAllocated"
        yield warning(Code.PACKING_OPPOSED, at, f"{text}; {_ZONES_ONLY}")


def _load_packing(built: BuiltProfile) -> Iterator[Problem]:
    packing, fit = built.plugins.runs("TargetLoadPacking", "score"), built.args.get(FIT)
    spreads = isinstance(fit, NodeResourcesFitArgs) and fit.scoring_strategy.type == "LeastAllocated"
    opposed = [name for name in ([FIT] if spreads else []) + [_BALANCED] if built.plugins.runs(name, "score")]
    if packing and opposed:
        text = f"the scoring of {' and '.join(opposed)} pulls against TargetLoadPacking; disable it under score"
        yield warning(Code.PACKING_OPPOSED, packing.at or built.plugins.at, text)


def _default_spreading(built: BuiltProfile) -> Iterator[Problem]:
    spread, plugins = built.args.get(_SPREAD), built.plugins
    if isinstance(spread, PodTopologySpreadArgs) and _is_enforced(built, spread):
        return
    if not plugins.runs(_SPREAD, "score"):
        # Without its filter, or without any scoring, there is a graver warning already.
        if plugins.runs(_SPREAD, "filter") and plugins.running["score"]:
            at = plugins.switched_off_at(_SPREAD, "score") or plugins.at
            yield warning(Code.SPREADING_OFF, at, f"switches off the scoring of {_SPREAD}, {_ON_ONE_NODE}")
    elif (
        isinstance(spread, PodTopologySpreadArgs)
        and spread.defaulting_type == "List"
        and not spread.default_constraints
    ):
        text = f"is List with no defaultConstraints, {_ON_ONE_NODE}; add one for kubernetes.io/hostname"
        yield warning(Code.SPREADING_OFF, built.args_at[_SPREAD] / "defaultingType", text)


def _is_enforced(built: BuiltProfile, spread: PodTopologySpreadArgs) -> bool:
    is_hard = any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in spread.default_constraints)
    return is_hard and built.plugins.runs(_SPREAD, "filter") is not None
