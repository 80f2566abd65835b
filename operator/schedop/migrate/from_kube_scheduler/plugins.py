"""Brings a profile's plugins and args from their old names to today's."""

from typing import Any

from schedop.gojson.decoding import Model, decode, omit_empty, recased
from schedop.gojson.values import Object, list_at, map_at
from schedop.migrate.from_kube_scheduler import tables
from schedop.migrate.from_kube_scheduler.old_profile import Args, OldProfile, Ref
from schedop.migrate.from_kube_scheduler.tables import FIT, SPREAD, STRATEGIES
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.codes import Code
from schedop.problems.problem import in_range
from schedop.schedulers.kube_scheduler.args.placement import PREFERRED, REQUIRED
from schedop.schedulers.kube_scheduler.args.resources import RATIO, ResourceWeight, ShapePoint, shape_problems
from schedop.schedulers.kube_scheduler.pipeline import MULTI, SCHEDULER_PLUGINS
from schedop.schedulers.kube_scheduler.plugin import Registry
from schedop.schedulers.kube_scheduler.registry import CLOUD_VOLUME_LIMITS

_HEADER = ("apiVersion", "kind")


class ResourceScoringArgs(Model):
    resources: list[ResourceWeight] = omit_empty([])
    shape: list[ShapePoint] = omit_empty([])


class NodeLabelArgs(Model):
    present_labels: list[str] = []
    absent_labels: list[str] = []
    present_labels_preference: list[str] = []
    absent_labels_preference: list[str] = []


def modernise(profile: OldProfile, registry: Registry, minor: int, report: MigrationReport) -> Object:
    """Convert an old profile into an entry of `profiles` for the given minor."""
    known = {name: plugin for name, plugin in registry.items() if minor < 31 or name not in CLOUD_VOLUME_LIMITS}
    for name, args in profile.args.items():
        if isinstance(args.value, dict):
            profile.args[name] = args._replace(value={k: v for k, v in args.value.items() if k not in _HEADER})
    _current_args(profile, known, report)
    _resource_scoring(profile, report)
    _node_labels(profile, report)
    _retired_plugins(profile, known, report)
    return _rendered(profile)


def _rendered(profile: OldProfile) -> Object:
    plugins = {
        point: {"disabled": _entries(profile.disabled[point]), "enabled": _entries(profile.enabled[point])}
        for point in dict.fromkeys([*profile.disabled, *profile.enabled])
    }
    modern = {
        "schedulerName": profile.name,
        "percentageOfNodesToScore": profile.percentage,
        "plugins": {point: chosen for point, chosen in plugins.items() if any(chosen.values())},
        "pluginConfig": [{"name": name, "args": args.value} for name, args in profile.args.items() if args.value],
    }
    return {key: value for key, value in modern.items() if value is not None}


def _entries(refs: list[Ref]) -> list[Object]:
    """List each plugin once, with its highest weight."""
    heaviest: dict[str, int] = {}
    for ref in refs:
        heaviest[ref.name] = max(ref.weight, heaviest.get(ref.name, ref.weight))
    return [{"name": name, "weight": weight} if weight else {"name": name} for name, weight in heaviest.items()]


def _current_args(profile: OldProfile, known: Registry, report: MigrationReport) -> None:
    """Bring the args of the plugins that still exist up to date."""
    for name, args in list(profile.args.items()):
        model = known[name].args if name in known else None
        if not args.value:
            continue
        if model:
            profile.args[name] = _converted_args(name, args, model, profile, report)
        elif name in SCHEDULER_PLUGINS and name in known:
            text = f"{name} takes no args in scheduler-plugins; these are kept, but only a fork reads them"
            report.add("note", args.origin, text)


def _converted_args(name: str, args: Args, model: type[Model], profile: OldProfile, report: MigrationReport) -> Args:
    # The alpha versions left args to each plugin, which read them loosely.
    is_loose, origin = profile.is_before("v1beta1"), args.origin
    value = recased(model, args.value) if is_loose else args.value
    _, problems = decode(model, value, origin.path)
    allows_unknown = is_loose or name in SCHEDULER_PLUGINS
    unknown = [problem for problem in problems if allows_unknown and problem.code is Code.UNKNOWN_FIELD]
    refuse_errors(origin, [problem for problem in problems if problem not in unknown])
    for problem in unknown:
        report.lost(origin._replace(path=problem.field), f"{name} no longer has this argument")
        del map_at(value, *problem.field[len(origin.path) : -1])[str(problem.field[-1])]
    if name == SPREAD and profile.is_before("v1beta2") and value.get("defaultConstraints"):
        value.setdefault("defaultingType", "List")
    return Args(value, origin)


def _resource_scoring(profile: OldProfile, report: MigrationReport) -> None:
    """Convert the three old resource scorers to strategies of NodeResourcesFit, which can run only one strategy."""
    written = [ref for name in STRATEGIES for ref in profile.enables(name, "score", MULTI)]
    if not profile.is_before("v1beta2") and not written:
        return
    usual = profile.provided.name if profile.provided else tables.PROVIDERS["DefaultProvider"]
    running = _running_scorers(profile, [*written, *profile.enables(FIT, "score")], usual, report)
    for loser in running[1:]:
        report.lost(loser.origin, f"{loser.name} cannot score beside {running[0].name}, since {FIT} has one strategy")

    switched_off = [ref._replace(name=FIT) for ref in profile.disabled["score"] if ref.name == usual]
    _remove_scorers(profile)
    if running:
        profile.enabled["score"].append(running[0]._replace(name=FIT))
        if running[0].name != FIT:
            _set_strategy(profile, running[0], report)
    elif switched_off:
        profile.disabled["score"] += switched_off
        report.changed(switched_off[0].origin, f"{usual} is now the scoring of {FIT}")


def _running_scorers(profile: OldProfile, enabled: list[Ref], usual: str, report: MigrationReport) -> list[Ref]:
    """Return the resource scorers that ran, the heaviest first. The default scorer counts if the input mentions it."""
    running, names = list(enabled), {ref.name for ref in enabled}
    has_default = not profile.disables(usual if profile.is_before("v1beta2") else FIT, "score", MULTI)
    if has_default and usual not in names:
        if profile.provided or usual in profile.args:
            running.append(profile.provided or Ref(usual, 0, profile.args[usual].origin))
        elif running and FIT not in names:
            report.changed(running[0].origin, f"ran beside the default {STRATEGIES[usual]}, and now replaces it")
    return sorted(running, key=lambda ref: (-max(ref.weight, 1), ref.name == tables.PROVIDERS["DefaultProvider"]))


def _remove_scorers(profile: OldProfile) -> None:
    scorers = (*STRATEGIES, FIT)
    profile.disabled["score"] = [ref for ref in profile.disabled["score"] if ref.name not in scorers]
    profile.enabled["score"] = [ref for ref in profile.enabled["score"] if ref.name not in scorers]
    profile.enabled[MULTI] = [ref for ref in profile.enabled[MULTI] if ref.name not in STRATEGIES]


def _set_strategy(profile: OldProfile, ref: Ref, report: MigrationReport) -> None:
    written, origin = profile.args.pop(ref.name, Args({}, ref.origin))
    args, problems = decode(ResourceScoringArgs, written, origin.path, any_case=True)
    strategy: Object = {"type": STRATEGIES[ref.name], **args.model_dump(include={"resources"}, exclude_unset=True)}
    for index, resource in enumerate(args.resources):
        problems += in_range(origin.path / "resources" / index / "weight", resource.weight, 0, 100)
    if ref.name == RATIO:
        problems += shape_problems(args.shape, origin.path / "shape")
        strategy["requestedToCapacityRatio"] = args.model_dump(include={"shape"})
    refuse_errors(origin, problems)
    profile.set_arg(FIT, "scoringStrategy", strategy, origin)
    report.changed(ref.origin, f"{ref.name} is now {FIT} with the strategy {strategy['type']}")


def _node_labels(profile: OldProfile, report: MigrationReport) -> None:
    if "NodeLabel" not in profile.args or not profile.enables("NodeLabel"):
        return
    written, origin = profile.args.pop("NodeLabel")
    args, problems = decode(NodeLabelArgs, written, origin.path, any_case=True)
    refuse_errors(origin, problems)

    def conditions(present: list[str], absent: list[str]) -> list[Object]:
        return [{"key": key, "operator": "Exists" if key in present else "DoesNotExist"} for key in (*present, *absent)]

    added: dict[str, Any] = map_at(profile.args.get("NodeAffinity", Args({}, origin)).value, "addedAffinity")
    required = conditions(args.present_labels, args.absent_labels)
    if required and profile.enables("NodeLabel", "filter", MULTI):
        terms = list_at(added, REQUIRED, "nodeSelectorTerms") or [{}]
        terms = [term | {"matchExpressions": [*list_at(term, "matchExpressions"), *required]} for term in terms]
        added[REQUIRED] = {"nodeSelectorTerms": terms}
    preferred = conditions(args.present_labels_preference, args.absent_labels_preference)
    if preferred and profile.enables("NodeLabel", "score", MULTI):
        terms = [{"weight": 100, "preference": {"matchExpressions": [expression]}} for expression in preferred]
        added[PREFERRED] = [*list_at(added, PREFERRED), *terms]
    profile.set_arg("NodeAffinity", "addedAffinity", added, origin)
    report.changed(origin, "the labels are now NodeAffinity's addedAffinity, and count together with a Pod's own")


def _retired_plugins(profile: OldProfile, known: Registry, report: MigrationReport) -> None:
    retired = {*tables.SUCCESSORS, *tables.GONE_PLUGINS, *STRATEGIES} - known.keys()

    def successor(ref: Ref, point: str) -> list[Ref]:
        if ref.name not in retired:
            return [ref]
        now = tables.SUCCESSORS.get(ref.name)
        if now:
            report.changed(ref.origin, f"{ref.name} is gone, and {now} does its work")
        else:
            gone = tables.GONE_PLUGINS.get(ref.name, tables.Removed(f"cannot run at {point}", True))
            report.lost(ref.origin, f"{ref.name} {gone.why}")
        return [ref._replace(name=now)] if now and point in (MULTI, *known[now].points) else []

    for point, listed in profile.enabled.items():
        profile.enabled[point] = [new for ref in listed for new in successor(ref, point)]
    for point, listed in profile.disabled.items():
        profile.disabled[point] = [ref for ref in listed if ref.name not in retired]
        for ref in (ref for ref in listed if ref.name in retired):
            _retired_disabling(profile, ref, point, report)
    for name in [name for name in profile.args if name in retired]:
        report.dropped(profile.args.pop(name).origin, f"{name} is gone, and its args with it")


def _retired_disabling(profile: OldProfile, ref: Ref, point: str, report: MigrationReport) -> None:
    was_default = profile.is_before("v1beta1") and tables.SUCCESSORS.get(ref.name) == SPREAD and point == "score"
    if was_default and not profile.enables(SPREAD, "score") and SPREAD not in profile.args:
        profile.set_arg(SPREAD, "defaultingType", "List", ref.origin)
        report.changed(ref.origin, f"spreading by default is now turned off by {SPREAD}'s defaultingType")
    else:
        report.dropped(ref.origin, f"{ref.name} is gone, so there is nothing to disable")
