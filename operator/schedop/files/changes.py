"""Lists the differences between two valid specs, in as few lines as possible."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedop.api import names
from schedop.resources.objects import pod_template
from schedop.schedulers.base import Pipeline, PluginStep
from schedop.schedulers.effective import Leaf, args_of, leaves, settings_of, spelled
from schedop.schedulers.validation import ValidatedSpec, validate_defaults


class Difference(NamedTuple):
    """One changed setting. Without `old` the setting was added, and without `new` it was removed."""

    what: str
    old: str | None
    new: str | None
    # The old and the new value are short enough for one line.
    is_brief: bool = False

    def lines(self) -> list[str]:
        if self.is_brief:
            return [f"~ {self.what}: {self.old} -> {self.new}"]
        sides = ("-", self.old), ("+", self.new)
        return [f"{sign} {self.what}: {text}".removesuffix(": ") for sign, text in sides if text is not None]


def changes(old: ValidatedSpec, new: ValidatedSpec, *, are_profiles: bool) -> Iterator[Difference]:
    before, after = old.runtime.pipelines, new.runtime.pipelines
    usual = next(iter(validate_defaults(new, bare=not are_profiles).runtime.pipelines.values()))
    gone, come = [name for name in before if name not in after], [name for name in after if name not in before]
    was = dict(zip(come, gone, strict=False)) if len(gone) == len(come) else {}
    for name, pipeline in after.items():
        if name in was:
            yield Difference("scheduler name", was[name], name, is_brief=True)
        elif name not in before:
            yield Difference(f"scheduler name {name}", None, "")
        yield from _of_a_pipeline(name, before.get(was.get(name, name), usual), pipeline, usual)
    yield from (Difference(f"scheduler name {name}", "", None) for name in gone if not was)
    yield from _of_rows(_rows(old, are_profiles), _rows(new, are_profiles))
    if are_profiles:
        ignored, ignoring = old.spec.ignore_warnings, new.spec.ignore_warnings
        yield from (Difference("ignoreWarnings", code, None) for code in sorted(set(ignored) - set(ignoring)))
        yield from (Difference("ignoreWarnings", None, code) for code in sorted(set(ignoring) - set(ignored)))


def _of_a_pipeline(name: str, old: Pipeline, new: Pipeline, usual: Pipeline) -> Iterator[Difference]:
    before, after = _by_plugin(old), _by_plugin(new)
    for plugin in {**before, **after}:
        what = f"{name} plugin {spelled(PluginStep(plugin))}"
        yield from _of_a_plugin(what, before.get(plugin, {}), after.get(plugin, {}))
    for point, steps in new.stages.items():
        if point != "score":  # Scores are summed, so their order does not matter.
            yield from _of_the_order(f"{name} order at {point}", old.stages.get(point, []), steps)
    # A plugin that is added is compared with its default args. The args of a plugin that is removed are not shown.
    added, removed = after.keys() - before.keys(), before.keys() - after.keys()
    defaults = {**new.usual_args, **usual.args}
    earlier = {**old.args, **{plugin: defaults[plugin] for plugin in added if plugin in defaults}}
    yield from _of_rows(
        _args_without(removed, old._replace(args=earlier)), _args_without(removed, new), f"{name} args "
    )


def _of_the_order(what: str, old: list[PluginStep], new: list[PluginStep]) -> Iterator[Difference]:
    shared = {step.plugin for step in old} & {step.plugin for step in new}

    def order(steps: list[PluginStep]) -> str:
        return ", ".join(spelled(PluginStep(step.plugin)) for step in steps if step.plugin in shared)

    if order(old) != order(new):
        yield Difference(what, order(old), order(new))


def _args_without(plugins: set[str], pipeline: Pipeline) -> dict[str, Leaf]:
    kept = {plugin: args for plugin, args in pipeline.args.items() if plugin not in plugins}
    return args_of(pipeline._replace(args=kept))


def _by_plugin(pipeline: Pipeline) -> dict[str, dict[str, int | None]]:
    """Return each plugin's extension points, with its weight at each point."""
    found: dict[str, dict[str, int | None]] = {}
    for point, stages in pipeline.stages.items():
        for stage in stages:
            found.setdefault(stage.plugin, {})[point] = stage.weight
    return found


def _of_a_plugin(what: str, old: Mapping[str, int | None], new: Mapping[str, int | None]) -> Iterator[Difference]:
    def only_in(one: Mapping[str, int | None], other: Mapping[str, int | None]) -> str:
        return ", ".join(spelled(PluginStep(point, weight)) for point, weight in one.items() if point not in other)

    if lost := only_in(old, new):
        yield Difference(what, lost, None)
    if gained := only_in(new, old):
        yield Difference(what, None, gained)
    for point in (point for point in new if point in old and old[point] != new[point]):
        yield Difference(
            f"{what} weight" + ("" if point == "score" else f" at {point}"), str(old[point]), str(new[point]), True
        )


def _of_rows(before: Mapping[str, Leaf], after: Mapping[str, Leaf], prefix: str = "") -> Iterator[Difference]:
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if old != new:
            yield Difference(f"{prefix}{key}", old.shown if old else None, new.shown if new else None)


def _rows(validated: ValidatedSpec, with_workload: bool) -> dict[str, Leaf]:
    if not with_workload:
        return settings_of(validated)
    spec, template = validated.spec, pod_template(validated, "")
    del template["spec"]["containers"][0]["args"], template["metadata"]["annotations"][names.UNIQUE_NAMES_ANNOTATION]
    if not template["metadata"]["annotations"]:
        del template["metadata"]["annotations"]
    own = {"rollout": spec.rollout.render(), "replicas": spec.workload.replicas, "suspend": spec.suspend}
    if spec.route:
        own["route"] = spec.route.model_dump(by_alias=True, exclude_defaults=True) | {"percent": spec.route.percent}
    return settings_of(validated) | dict(leaves(own | {"pod": template}))
