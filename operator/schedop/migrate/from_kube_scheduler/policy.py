"""Policy files."""

from typing import Any

from pydantic import Field

from schedop.files.sources import Origin, Source, refuse
from schedop.gojson.decoding import Int32, Int64, Model, decode
from schedop.gojson.values import Object
from schedop.migrate.from_kube_scheduler import tables
from schedop.migrate.from_kube_scheduler.extenders import convert_extenders
from schedop.migrate.from_kube_scheduler.old_profile import Args, OldProfile, Ref
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.problem import ROOT, in_range
from schedop.problems.text import show
from schedop.schedulers.table import Table

_FILTER_STEPS = ("preFilter", "filter", "reserve", "preBind")


class Labels(Model):
    labels: list[str] = []
    label: str = ""
    presence: bool = False


class Argument(Model):
    labels_presence: Labels | None = None
    label_preference: Labels | None = None
    service_affinity: Labels | None = None
    service_anti_affinity: Labels | None = None
    requested_to_capacity_ratio_arguments: dict[str, Any] | None = None


class Rule(Model):
    name: str = ""
    weight: Int64 = 0
    argument: Argument = Field(default_factory=Argument)


class Policy(Model):
    api_version: str = ""
    kind: str = ""
    metadata: Any = None
    predicates: list[Rule] | None = None
    priorities: list[Rule] | None = None
    extenders: Any = None
    hard_pod_affinity_symmetric_weight: Int32 = 0
    always_check_all_predicates: bool = False


def apply_policy(source: Source, profile: OldProfile, target: Table, report: MigrationReport) -> list[Object]:
    """Fill `profile` from the Policy, and return the Policy's extenders."""
    origin = Origin(source)
    policy, problems = decode(Policy, source.value, ROOT, any_case=True)
    weight, weight_at = policy.hard_pod_affinity_symmetric_weight, origin / "hardPodAffinitySymmetricWeight"
    problems += in_range(weight_at.path, weight, 0, 100)
    for index, rule in enumerate(policy.priorities or ()):
        problems += in_range(ROOT / "priorities" / index / "weight", rule.weight, 1, 2**31 - 1)
    refuse_errors(origin, [*source.duplicates(), *problems])

    for field, rules, convert in (
        ("predicates", policy.predicates, _predicates),
        ("priorities", policy.priorities, _priorities),
    ):
        if rules is None:
            report.add("note", origin, f"has no {field}, so those are the target version's defaults")
        else:
            convert(rules, origin / field, profile, target, report)
    if weight:  # In a Policy, 0 means "not set".
        profile.set_arg(*tables.MOVED_TO_ARGS["hardPodAffinitySymmetricWeight"], weight, weight_at)
    if policy.always_check_all_predicates:
        report.dropped(origin / "alwaysCheckAllPredicates", "it only made the reasons for a pending Pod more complete")
    return convert_extenders(policy.extenders, origin / "extenders", report)


def _predicates(rules: list[Rule], origin: Origin, profile: OldProfile, target: Table, report: MigrationReport) -> None:
    for index, rule in enumerate(rules):
        plugins = tables.PREDICATES.get(rule.name, [])
        if rule.argument.render() or not plugins:
            plugins = _custom(rule, origin / index, profile, report) or plugins
        profile.enabled["filter"] += [Ref(name, 0, origin / index) for name in plugins]
    _disable_unlisted_filters(origin, profile, target)


def _disable_unlisted_filters(origin: Origin, profile: OldProfile, target: Table) -> None:
    wanted = {*tables.MANDATORY_FILTERS, *(ref.name for ref in profile.enabled["filter"])}
    wanted |= {tables.SUCCESSORS[name] for name in wanted & tables.SUCCESSORS.keys() if name not in target.plugins}
    # Only a filter that had a predicate can have been left out on purpose. The newer ones stay on.
    optional = {name for names in tables.PREDICATES.values() for name in names} - wanted
    for name in target.defaults:
        for step in _FILTER_STEPS:
            if name in optional and step in target.plugins[name]:
                profile.disabled[step].append(Ref(name, 0, origin))


def _priorities(rules: list[Rule], origin: Origin, profile: OldProfile, target: Table, report: MigrationReport) -> None:
    chosen: dict[str, Ref] = {}
    for index, rule in enumerate(rules):
        plugins = [tables.PRIORITIES[rule.name]] if rule.name in tables.PRIORITIES else []
        if rule.argument.render() or not plugins:
            plugins = _custom(rule, origin / index, profile, report) or plugins
        for name in plugins:
            weight = rule.weight + (chosen[name].weight if name == "NodeLabel" and name in chosen else 0)
            if name in chosen and not rule.argument.render():
                report.dropped(
                    chosen[name].origin, f"{origin.path / index} is the same priority, and the last one counts"
                )
            chosen[name] = Ref(name, weight, origin / index)
    if tables.SPREAD in chosen and "SelectorSpread" in chosen:
        report.dropped(
            chosen.pop("SelectorSpread").origin, "shares a plugin with EvenPodsSpreadPriority, whose weight counts"
        )
    # Without default constraints, the plugin spread only the Pods that had constraints of their own.
    elif tables.SPREAD in chosen:
        profile.set_arg(tables.SPREAD, "defaultingType", "List", chosen[tables.SPREAD].origin)
    profile.disabled["score"].append(Ref("*", 0, origin))
    profile.enabled["score"] += chosen.values()


def _custom(rule: Rule, origin: Origin, profile: OldProfile, report: MigrationReport) -> list[str]:
    """Convert a rule that has an argument, and return its plugins. Such a rule can have any name."""
    argument, kinds = rule.argument, list(rule.argument.render())
    if len(kinds) > 1:
        refuse(origin / "argument", f"has {' and '.join(kinds)}; exactly one is allowed")
    if not kinds:
        unknown = tables.Removed(f"no kube-scheduler release has {show(rule.name)}; it is a typo, or a fork's", True)
        gone = tables.GONE_POLICY_NAMES.get(rule.name, unknown)
        (report.lost if gone.is_loss else report.dropped)(origin, gone.why)
        return []
    origin = origin / "argument" / kinds[0]
    if argument.requested_to_capacity_ratio_arguments is not None:
        profile.args["RequestedToCapacityRatio"] = Args(argument.requested_to_capacity_ratio_arguments, origin)
    for labels, suffix in ((argument.labels_presence, "Labels"), (argument.label_preference, "LabelsPreference")):
        if labels:
            key = ("present" if labels.presence else "absent") + suffix
            earlier = profile.args.get("NodeLabel", Args({}, origin)).value.get(key, [])
            profile.set_arg("NodeLabel", key, [*earlier, *labels.labels, *filter(None, [labels.label])], origin)
    return [tables.POLICY_ARGUMENTS[kinds[0]]]
