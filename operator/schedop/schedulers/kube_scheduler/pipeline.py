"""Merges a profile's plugins with the defaults and expands `multiPoint`, as the scheduler does at start."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, table_error, warning
from schedop.problems.text import show
from schedop.schedulers.base import PluginStep
from schedop.schedulers.kube_scheduler.config import PluginSet, Profile
from schedop.schedulers.kube_scheduler.legacy import RETIRED_PLUGINS, RETIRED_POINTS, SEE_MIGRATE
from schedop.schedulers.kube_scheduler.plugin import Build, Registry
from schedop.schedulers.kube_scheduler.registry import CLOUD_VOLUME_LIMITS
from schedop.schedulers.table import NEWEST, table

MULTI = "multiPoint"
WEIGHTED = ("score", "placementScore")


class Entry(NamedTuple):
    name: str
    weight: int
    # None for a default.
    at: FieldPath | None = None


@cache
def default_entries(minor: int, gates: frozenset[str]) -> tuple[Entry, ...]:
    return tuple(
        Entry(name, plugin["weight"])
        for name, plugin in table(minor).defaults.items()
        if "gate" not in plugin or plugin["gate"] in gates
    )


class Plugins:
    """The plugins of one profile."""

    def __init__(self, profile: Profile, at: FieldPath, build: Build, registry: Registry) -> None:
        self.at, self.build, self.registry = at / "plugins", build, registry
        self.points = table(build.minor).points
        self.written = profile.plugins
        self.enabled: dict[str, list[Entry]] = {point: [] for point in (MULTI, *self.points)}
        self.disabled: dict[str, dict[str, FieldPath]] = {point: {} for point in self.enabled}
        for point in self.written.keys() & self.enabled.keys():
            self._read(point, self.written[point])
        self.defaults = default_entries(build.minor, build.gates)
        self.enabled[MULTI] = self._merged()
        self.names = {entry.name for entries in self.enabled.values() for entry in entries}
        # An out-of-tree plugin under multiPoint may implement any point.
        self.has_unknown = any(entry.name not in registry for entry in self.enabled[MULTI])
        self.running = self._expanded()
        self._by_name = {point: {entry.name: entry for entry in entries} for point, entries in self.running.items()}

    def _read(self, point: str, chosen: PluginSet) -> None:
        at = self.at / point
        self.enabled[point] = [Entry(ref.name, ref.weight, at / "enabled" / i) for i, ref in enumerate(chosen.enabled)]
        self.disabled[point] = {ref.name: at / "disabled" / i for i, ref in enumerate(chosen.disabled)}

    def _merged(self) -> list[Entry]:
        """Merge the user's multiPoint plugins with the defaults.

        A default that is enabled again keeps only its place.
        """
        chosen, disabled = self.enabled[MULTI], self.disabled[MULTI]
        last = {entry.name: entry for entry in chosen}
        kept = [] if "*" in disabled else [last.get(e.name, e) for e in self.defaults if e.name not in disabled]
        placed = set(kept)
        return kept + [entry for entry in chosen if entry not in placed]

    def _expanded(self) -> dict[str, list[Entry]]:
        """Work out which plugins run at each extension point, in order."""
        inherited: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.enabled[MULTI]:
            for point in self.registry[entry.name].points if entry.name in self.registry else ():
                inherited[point].append(entry)
        return {point: self._running_at(point, inherited[point]) for point in self.points}

    def _running_at(self, point: str, inherited: list[Entry]) -> list[Entry]:
        """Order one point's plugins: overrides of multiPoint plugins, the other multiPoint plugins, and the rest."""
        own, disabled = self.enabled[point], self.disabled[point]
        if not own and not disabled:
            return inherited
        kept = [] if "*" in disabled else [entry for entry in inherited if entry.name not in disabled]
        kept_names, own_names = _names(kept), _names(own)
        overrides = [entry for entry in own if entry.name in kept_names]
        unchanged = [entry for entry in kept if entry.name not in own_names]
        added = [entry for entry in own if entry.name not in kept_names]
        return overrides + unchanged + added

    def runs(self, name: str, point: str) -> Entry | None:
        return self._by_name[point].get(name)

    def enabled_at(self, name: str) -> FieldPath:
        places = (entry.at for entries in self.enabled.values() for entry in entries if entry.name == name)
        return next(places, None) or self.at

    def switched_off_at(self, name: str, point: str) -> FieldPath | None:
        """Return the path of the user's entry that disables a plugin at a point."""
        here, everywhere = self.disabled[point], self.disabled[MULTI]
        return here.get(name) or here.get("*") or everywhere.get(name) or everywhere.get("*")

    def stages(self) -> dict[str, list[PluginStep]]:
        stages = {
            point: [PluginStep(entry.name, (entry.weight or 1) if point in WEIGHTED else None) for entry in entries]
            for point, entries in self.running.items()
        }
        stages[MULTI] = [
            PluginStep(e.name, e.weight or None) for e in self.enabled[MULTI] if e.name not in self.registry
        ]
        return {point: found for point, found in stages.items() if found}

    def render(self) -> Object:
        rendered = {}
        for point, entries in self.enabled.items():
            enabled = [{"name": e.name, "weight": e.weight} if e.weight else {"name": e.name} for e in entries]
            disabled = [{"name": name} for name in sorted(self.disabled[point])]
            if enabled or disabled:
                rendered[point] = {key: refs for key, refs in (("enabled", enabled), ("disabled", disabled)) if refs}
        return rendered

    def problems(self) -> Iterator[Problem]:
        for point in self.written:
            if point in RETIRED_POINTS:
                yield error(Code.LEGACY, self.at / point, f"{RETIRED_POINTS[point]}; {SEE_MIGRATE}")
            elif point not in self.enabled:
                yield error(Code.UNKNOWN_FIELD, self.at / point, "unknown extension point", (point, self.enabled))
        for point, entries in self.enabled.items():
            for entry in entries:
                if entry.at is not None:
                    yield from self._entry_problems(point, entry.name, entry.at / "name")
        if self.written:
            yield from self._repeats()
            yield from self._counts()
            yield from self._negative_weights()
            yield from self._missing_steps()

    def _entry_problems(self, point: str, name: str, at: FieldPath) -> Iterator[Problem]:
        plugin = self.registry.get(name)
        is_banned = self.build.minor >= 31 and name in CLOUD_VOLUME_LIMITS and point != MULTI
        if not name:
            yield error(Code.REQUIRED, at, "is missing")
        elif is_banned or (plugin is None and name not in self.build.request.custom_plugins):
            yield error(Code.UNKNOWN_PLUGIN, at, *unknown_plugin(name, self.build, self.registry))
        elif plugin and point != MULTI and point not in plugin.points:
            yield error(
                Code.WRONG_EXTENSION_POINT, at, f"{name} has no {point} step; it runs at {', '.join(plugin.points)}"
            )

    def _repeats(self) -> Iterator[Problem]:
        custom = [entry for entry in self.enabled[MULTI] if entry.name not in self.registry]
        for entries in (*self.running.values(), custom):
            first: dict[str, Entry] = {}
            for entry in entries:
                if (earlier := first.setdefault(entry.name, entry)) != entry and entry.at and earlier.at:
                    one, other = sorted((earlier.at, entry.at), key=lambda path: path[-1])
                    yield error(Code.DUPLICATE, other / "name", f"{show(entry.name)} is already enabled at {one}")

    def _counts(self) -> Iterator[Problem]:
        sorters = list({entry.name: entry for entry in self.running["queueSort"]}.values())
        if len(sorters) > 1:
            at = next((entry.at for entry in reversed(sorters) if entry.at), self.at)
            listed = " and ".join(show(entry.name) for entry in sorters[:3])
            yield table_error(Code.QUEUE_SORT, at, f"{listed} each sort the queue; disable all but one")
        if not sorters and not self.has_unknown:
            at = self.switched_off_at("PrioritySort", "queueSort") or self.at
            yield table_error(Code.QUEUE_SORT, at, "leaves no plugin to sort the queue; enable PrioritySort or another")
        if not self.running["bind"] and not self.has_unknown:
            at = self.switched_off_at("DefaultBinder", "bind") or self.at
            yield error(Code.NO_BINDER, at, "leaves no plugin to bind Pods; enable DefaultBinder or another")
        if len(self.running.get("placementGenerate", ())) > 1:
            text = "has several plugins; at most one is allowed"
            yield table_error(Code.CONFLICT, self.at / "placementGenerate", text)

    def _negative_weights(self) -> Iterator[Problem]:
        """Report negative weights.

        The scheduler adds up the weights in this order, and refuses to start once the sum is negative.
        """
        for point in self.running.keys() & WEIGHTED:
            total, seen, negative = 0, set(), None
            for entry in (*self.enabled[point], *self.enabled[MULTI]):
                if (
                    entry.name in seen
                    or entry.name not in self.registry
                    or point not in self.registry[entry.name].points
                ):
                    continue
                if total < 0 and negative:
                    yield table_error(
                        Code.OUT_OF_RANGE, negative, "is negative, which the scheduler refuses here; use 1 or more"
                    )
                    break
                seen.add(entry.name)
                total += entry.weight or 1
                if entry.weight < 0 and entry.at:
                    negative = entry.at / "weight"
            else:
                if negative:
                    yield warning(Code.OUT_OF_RANGE, negative, "is negative, so the plugin's worst node ranks first")

    def _missing_steps(self) -> Iterator[Problem]:
        for point, entries in self.running.items():
            for entry in entries:
                plugin = self.registry.get(entry.name)
                if not plugin or point not in plugin.needs or (plugin.gate and plugin.gate not in self.build.gates):
                    continue
                for step in plugin.needs[point]:
                    if not self.runs(entry.name, step):
                        at = self.disabled[step].get(entry.name) or self.disabled[step].get("*") or entry.at or self.at
                        text = f"{entry.name} runs at {point} but not at {step}, so the scheduler would start and then "
                        yield error(
                            Code.MISSING_STEP, at, f"{text}fail Pods; enable it at {step} or disable it at {point}"
                        )


def _names(entries: list[Entry]) -> set[str]:
    return {entry.name for entry in entries}


def unknown_plugin(name: str, build: Build, registry: Registry) -> tuple[str, tuple[str, Registry] | None]:
    """Return why there is no such plugin, and the names that may have been meant."""
    if name in RETIRED_PLUGINS:
        return f"{name} was removed: {RETIRED_PLUGINS[name]}; {SEE_MIGRATE}", None
    if name in SCHEDULER_PLUGINS and "Coscheduling" not in registry:
        return f"{name} is not part of kube-scheduler; it comes with `scheduler: scheduler-plugins`", None
    if name in SCHEDULER_PLUGINS or name in table(NEWEST).plugins:
        return f"{name} is not in {build.request.release}; it needs a newer release", None
    hint = "" if build.request.bare else " (list your image's own plugins under spec.customPlugins)"
    return f"{build.request.release} has no plugin {show(name)}{hint}", (name, registry)


# These are only names, so that validating kube-scheduler need not import the plugins' models. A test checks the list.
SCHEDULER_PLUGINS = frozenset(
    "CapacityScheduling Coscheduling LoadVariationRiskBalancing LowRiskOverCommitment NetworkOverhead "
    "NodeMetadata NodeResourceTopologyMatch NodeResourcesAllocatable Peaks PodState PreemptionToleration QOSSort "
    "SySched TargetLoadPacking TopologicalSort".split()
)
