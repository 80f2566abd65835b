"""What differs between two valid verdicts, in as few lines as say it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object
from schedop.resources.objects import pod_template
from schedop.schedulers.base import Pipeline, Stage
from schedop.schedulers.effective import Leaf, args_of, leaves, settings_of, spelled
from schedop.schedulers.judge import Verdict, judge_defaults


class Change(NamedTuple):
    """Without `old` it was added, and without `new` removed."""

    what: str
    old: str | None
    new: str | None
    # Its two sides are short enough for one line.
    is_brief: bool = False

    def lines(self) -> list[str]:
        if self.is_brief:
            return [f"~ {self.what}: {self.old} -> {self.new}"]
        sides = ("-", self.old), ("+", self.new)
        return [f"{sign} {self.what}: {text}".removesuffix(": ") for sign, text in sides if text is not None]

    def as_json(self) -> Object:
        return {"what": self.what, "old": self.old, "new": self.new}


def changes(old: Verdict, new: Verdict, *, are_profiles: bool) -> Iterator[Change]:
    before, after = old.runtime.pipelines, new.runtime.pipelines
    usual = next(iter(judge_defaults(new, bare=not are_profiles).runtime.pipelines.values()))
    gone, come = [name for name in before if name not in after], [name for name in after if name not in before]
    was = dict(zip(come, gone, strict=False)) if len(gone) == len(come) else {}
    for name, pipeline in after.items():
        if name in was:
            yield Change("scheduler name", was[name], name, is_brief=True)
        elif name not in before:
            yield Change(f"scheduler name {name}", None, "")
        yield from _of_a_pipeline(name, before.get(was.get(name, name), usual), pipeline, usual)
    yield from (Change(f"scheduler name {name}", "", None) for name in gone if not was)
    yield from _of_rows(_rows(old, are_profiles), _rows(new, are_profiles))
    if are_profiles:
        ignored, ignoring = old.spec.ignore_warnings, new.spec.ignore_warnings
        yield from (Change("ignoreWarnings", code, None) for code in sorted(set(ignored) - set(ignoring)))
        yield from (Change("ignoreWarnings", None, code) for code in sorted(set(ignoring) - set(ignored)))


def _of_a_pipeline(name: str, old: Pipeline, new: Pipeline, usual: Pipeline) -> Iterator[Change]:
    before, after = _by_plugin(old), _by_plugin(new)
    for plugin in {**before, **after}:
        yield from _of_a_plugin(
            f"{name} plugin {spelled(Stage(plugin))}", before.get(plugin, {}), after.get(plugin, {})
        )
    for point in (point for point in new.stages if point != "score"):
        shared = {each.plugin for each in old.stages.get(point, ())} & {each.plugin for each in new.stages[point]}
        orders = [
            ", ".join(spelled(Stage(each.plugin)) for each in side.stages.get(point, ()) if each.plugin in shared)
            for side in (old, new)
        ]
        if orders[0] != orders[1]:
            yield Change(f"{name} order at {point}", orders[0], orders[1])
    # A plugin that comes is compared with its defaults, and one that goes takes its args along.
    defaults = {**new.usual_args, **usual.args}
    earlier = {plugin: args for plugin, args in old.args.items() if plugin in after or plugin not in before}
    earlier |= {plugin: defaults[plugin] for plugin in after.keys() - before.keys() if plugin in defaults}
    later = {plugin: args for plugin, args in new.args.items() if plugin in after or plugin not in before}
    yield from _of_rows(args_of(old._replace(args=earlier)), args_of(new._replace(args=later)), f"{name} args ")


def _by_plugin(pipeline: Pipeline) -> dict[str, dict[str, int | None]]:
    """Its points, with its weight at each."""
    found: dict[str, dict[str, int | None]] = {}
    for point, stages in pipeline.stages.items():
        for stage in stages:
            found.setdefault(stage.plugin, {})[point] = stage.weight
    return found


def _of_a_plugin(what: str, old: Mapping[str, int | None], new: Mapping[str, int | None]) -> Iterator[Change]:
    def only_in(one: Mapping[str, int | None], other: Mapping[str, int | None]) -> str:
        return ", ".join(spelled(Stage(point, weight)) for point, weight in one.items() if point not in other)

    if lost := only_in(old, new):
        yield Change(what, lost, None)
    if gained := only_in(new, old):
        yield Change(what, None, gained)
    for point in (point for point in new if point in old and old[point] != new[point]):
        yield Change(
            f"{what} weight" + ("" if point == "score" else f" at {point}"), str(old[point]), str(new[point]), True
        )


def _of_rows(before: Mapping[str, Leaf], after: Mapping[str, Leaf], prefix: str = "") -> Iterator[Change]:
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if old != new:
            yield Change(f"{prefix}{key}", old.shown if old else None, new.shown if new else None)


def _rows(verdict: Verdict, with_workload: bool) -> dict[str, Leaf]:
    if not with_workload:
        return settings_of(verdict)
    spec, template = verdict.spec, pod_template(verdict, "")
    del template["spec"]["containers"][0]["args"], template["metadata"]["annotations"][names.CLAIMS_ANNOTATION]
    if not template["metadata"]["annotations"]:
        del template["metadata"]["annotations"]
    own = {"rollout": spec.rollout.render(), "replicas": spec.workload.replicas, "suspend": spec.suspend}
    if spec.route:
        own["route"] = spec.route.model_dump(by_alias=True, exclude_defaults=True) | {"percent": spec.route.percent}
    return settings_of(verdict) | dict(leaves(own | {"pod": template}))
