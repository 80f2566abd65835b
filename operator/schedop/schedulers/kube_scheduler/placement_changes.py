"""Finds the settings by which a profile does more than score the nodes that the default scheduler would accept."""

from collections.abc import Iterator

from schedop.problems.problem import FieldPath
from schedop.schedulers.base import PlacementChange
from schedop.schedulers.kube_scheduler.autoscalers import filtering_args
from schedop.schedulers.kube_scheduler.config import Configuration
from schedop.schedulers.kube_scheduler.profile import BuiltProfile
from schedop.schedulers.kube_scheduler.registry import in_tree_names

# At these extension points, a plugin can neither refuse a Pod nor hold it back.
_HARMLESS_POINTS = ("queueSort", "preScore", "score", "postFilter", "postBind")


def placement_changes(config: Configuration, built: BuiltProfile, config_at: FieldPath) -> list[PlacementChange]:
    return [*_of_extenders(config, config_at), *_of_added_plugins(built), *_of_default_plugins(built)]


def _of_extenders(config: Configuration, config_at: FieldPath) -> Iterator[PlacementChange]:
    for index, extender in enumerate(config.extenders):
        at = config_at / "extenders" / index
        if extender.filter_verb:
            yield PlacementChange(at / "filterVerb", "makes the extender a filter")
        if extender.bind_verb:
            yield PlacementChange(at / "bindVerb", "lets the extender bind Pods")


def _of_added_plugins(built: BuiltProfile) -> Iterator[PlacementChange]:
    plugins = built.plugins
    for point, entries in plugins.running.items():
        for entry in entries:
            if point not in _HARMLESS_POINTS and entry.name not in in_tree_names():
                yield PlacementChange(entry.at or plugins.at, f"runs {entry.name} at {point}")
    for entry in plugins.enabled.get("multiPoint", ()):
        if entry.name not in plugins.registry:
            yield PlacementChange(entry.at or plugins.at, f"enables {entry.name}, which may run at any extension point")


def _of_default_plugins(built: BuiltProfile) -> Iterator[PlacementChange]:
    plugins = built.plugins
    for entry in plugins.defaults:
        if "filter" in plugins.registry[entry.name].points and not plugins.runs(entry.name, "filter"):
            at = plugins.switched_off_at(entry.name, "filter") or plugins.at
            yield PlacementChange(at, f"switches off the filter {entry.name}")
    for name, args in built.args.items():
        if plugins.runs(name, "filter"):
            for path, what in filtering_args(args, ignored_for_extenders=()):
                yield PlacementChange(FieldPath((*built.args_at[name], *path)), what)
