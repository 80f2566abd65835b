"""Warns of filters that node autoscalers cannot see.

The Cluster Autoscaler and Karpenter simulate the default filters. If a Pod fits a node by those, no node is added.
"""

from collections.abc import Iterator, Sequence

from schedop.gojson.values import map_at
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, warning
from schedop.schedulers.kube_scheduler.args.placement import REQUIRED, NodeAffinityArgs, PodTopologySpreadArgs
from schedop.schedulers.kube_scheduler.args.resources import NodeResourcesFitArgs
from schedop.schedulers.kube_scheduler.config import Configuration
from schedop.schedulers.kube_scheduler.profile import BuiltProfile
from schedop.schedulers.kube_scheduler.registry import in_tree_names

_EFFECT = "which the Cluster Autoscaler and Karpenter do not see; they may add no node, so a Pod can wait for good"


def _hidden(at: FieldPath, what: str) -> Problem:
    return warning(Code.HIDDEN_FROM_AUTOSCALERS, at, f"{what}, {_EFFECT}")


def hidden_filters(config: Configuration, profiles: Sequence[BuiltProfile], at: FieldPath) -> Iterator[Problem]:
    ignored = []
    for index, extender in enumerate(config.extenders):
        own = [resource.name for resource in extender.managed_resources if resource.ignored_by_scheduler]
        ignored += own
        if extender.filter_verb:
            yield _hidden(at / "extenders" / index / "filterVerb", "makes the extender a filter")
        elif own:
            yield _hidden(at / "extenders" / index / "managedResources", "loosens the filter on resources")
    for built in profiles:
        yield from _plugin_filters(built, ignored)


def _plugin_filters(built: BuiltProfile, ignored_for_extenders: Sequence[str]) -> Iterator[Problem]:
    filters = {entry.name: entry for entry in built.plugins.running["filter"]}
    for name, entry in filters.items():
        if name not in in_tree_names():
            yield _hidden(entry.at or built.plugins.at, f"enables the filter {name}")
        elif name in built.args:
            for path, what in filtering_args(built.args[name], ignored_for_extenders):
                yield _hidden(FieldPath((*built.args_at[name], *path)), what)


def filtering_args(args: object, ignored_for_extenders: Sequence[str]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(args, PodTopologySpreadArgs):
        for index, constraint in enumerate(args.default_constraints):
            if constraint.when_unsatisfiable == "DoNotSchedule":
                yield ("defaultConstraints", index, "whenUnsatisfiable"), "is a hard default constraint"
    if isinstance(args, NodeAffinityArgs) and map_at(args.render(), "addedAffinity", REQUIRED):
        yield ("addedAffinity", REQUIRED), "restricts the nodes"
    if isinstance(args, NodeResourcesFitArgs) and args.ignored_resource_groups:
        yield ("ignoredResourceGroups",), "loosens the filter on resources"
    if isinstance(args, NodeResourcesFitArgs) and set(args.ignored_resources) - set(ignored_for_extenders):
        yield ("ignoredResources",), "loosens the filter on resources"
