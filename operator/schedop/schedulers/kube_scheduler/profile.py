"""One profile of a config: its plugins and their args."""

from collections.abc import Iterator

from schedop.gojson.decoding import decode
from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.problem import ROOT, FieldPath, Problem, error, repeats, warning
from schedop.problems.text import show
from schedop.schedulers.base import Dependency, Pipeline
from schedop.schedulers.kube_scheduler.args.attachments import capacity_gate
from schedop.schedulers.kube_scheduler.args.placement import REQUIRED, NodeAffinityArgs
from schedop.schedulers.kube_scheduler.args.resources import NodeResourcesFitArgs
from schedop.schedulers.kube_scheduler.config import API_VERSION, PluginConfig, Profile
from schedop.schedulers.kube_scheduler.legacy import SEE_MIGRATE
from schedop.schedulers.kube_scheduler.pipeline import WEIGHTED, Plugins, unknown_plugin
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs, Registry
from schedop.schedulers.kube_scheduler.registry import CLOUD_VOLUME_LIMITS

FIT = "NodeResourcesFit"


class BuiltProfile:
    def __init__(self, profile: Profile, at: FieldPath, build: Build, registry: Registry, ignored: list[str]) -> None:
        """Build and check a profile. `ignored` has the resources that extenders take over from NodeResourcesFit."""
        self.profile, self.at, self.build, self.registry, self._ignored = profile, at, build, registry, ignored
        self.plugins = Plugins(profile, at, build, registry)
        self.args: dict[str, PluginArgs] = {}
        self.args_at: dict[str, FieldPath] = {}
        self._unchecked: Object = {}
        self.problems = list(self.plugins.problems())
        self._read_written_args()
        self._add_unwritten_args()
        for name, args in self.args.items():
            _apply_defaults(name, args, build, ignored)
        self.problems += self._dead_ends()

    def _read_written_args(self) -> None:
        entries = [(self.at / "pluginConfig" / i, entry) for i, entry in enumerate(self.profile.plugin_config)]
        self.problems += repeats((at / "name", entry.name) for at, entry in entries)
        for at, entry in entries:
            name, plugin = entry.name, self.registry.get(entry.name)
            self.problems += self._entry_problems(entry, at)
            if plugin and plugin.args:
                args, mistakes = decode(plugin.args, entry.args, at / "args")
                self.problems += [*mistakes, *self._args_problems(name, args, at / "args")]
                self.args[name], self.args_at[name] = args, at / "args"
            elif name in self.plugins.names and entry.args is not None:
                self._unchecked[name] = entry.args

    def _add_unwritten_args(self) -> None:
        for entries in self.plugins.enabled.values():
            for entry in entries:
                plugin = self.registry.get(entry.name)
                if not (plugin and plugin.args) or entry.name in self.args:
                    continue
                self.args[entry.name], self.args_at[entry.name] = plugin.args(), self.at
                for problem in self._args_problems(entry.name, self.args[entry.name], ROOT / "args"):
                    # The user wrote no args, so the place to point at is where they enabled the plugin.
                    text = f"{problem.field}: {problem.text}"
                    self.problems.append(problem._replace(field=entry.at or self.at, text=text))

    def _entry_problems(self, entry: PluginConfig, at: FieldPath) -> Iterator[Problem]:
        name, plugin = entry.name, self.registry.get(entry.name)
        is_used = name in self.plugins.names
        # Upstream also lists NodeResourcesFitArgs as a plugin's name by mistake, and so refuses that name.
        if (self.build.minor >= 31 and name in CLOUD_VOLUME_LIMITS) or name == f"{FIT}Args":
            yield error(Code.UNKNOWN_PLUGIN, at / "name", *unknown_plugin(name, self.build, self.registry))
        elif plugin is None and name not in self.build.request.custom_plugins and not is_used:
            text, near = unknown_plugin(name, self.build, self.registry)
            yield warning(Code.UNUSED_ARGS, at / "name", f"these args are ignored: {text}", near)
        elif not is_used:
            yield warning(Code.UNUSED_ARGS, at / "name", f"{show(name)} is not enabled, so its args are ignored")
        elif plugin and not plugin.args and entry.args:
            yield warning(Code.UNUSED_ARGS, at / "args", f"{name} takes no args in {self.build.request.release}")

    def _args_problems(self, name: str, args: PluginArgs, at: FieldPath) -> Iterator[Problem]:
        if args.api_version not in ("", API_VERSION):
            text = f"is {show(args.api_version)}; use {API_VERSION}; {SEE_MIGRATE}"
            yield error(Code.LEGACY, at / "apiVersion", text)
        if args.kind not in ("", f"{name}Args"):
            yield error(Code.INVALID_VALUE, at / "kind", f"is {show(args.kind)}; use {name}Args")
        if isinstance(args, NodeResourcesFitArgs) and self._ignored:
            if args.ignored_resources not in ([], self._ignored):
                text = "is replaced by the extenders' resources that have ignoredByScheduler; list these there too"
                yield warning(Code.REPLACED, at / "ignoredResources", text)
            args = args.model_copy(update={"ignored_resources": []})  # The scheduler never reads them.
        if name in self.plugins.names or args.checked_when_unused:
            yield from args.problems(at, self.build)

    def _dead_ends(self) -> Iterator[Problem]:
        if self._ignored and FIT not in self.args:
            at = self.plugins.switched_off_at(FIT, "filter") or self.at
            yield error(Code.CONFLICT, at, f"disables {FIT}, which an extender's ignoredByScheduler needs")
        scores_volumes = (
            self.plugins.runs("VolumeBinding", "score") if capacity_gate(self.build.minor) in self.build.gates else None
        )
        if scores_volumes and not self.plugins.runs("VolumeBinding", "preFilter"):
            at = scores_volumes.at or self.plugins.switched_off_at("VolumeBinding", "preFilter") or self.at
            yield error(
                Code.MISSING_STEP, at, "VolumeBinding scores capacity but does not run at preFilter; enable it there"
            )
        affinity = self.args.get("NodeAffinity")
        if (
            isinstance(affinity, NodeAffinityArgs)
            and affinity.matches_no_node
            and self.plugins.runs("NodeAffinity", "filter")
        ):
            at = self.args_at["NodeAffinity"] / "addedAffinity" / REQUIRED / "nodeSelectorTerms"
            yield error(Code.CANNOT_SCHEDULE, at, "has no term with a condition, so it matches no node; add one")

    def used_args(self) -> Object:
        # The scheduler insists on NodeResourcesFit's args beside ignoredByScheduler, even if the plugin is off.
        used = self.plugins.names | ({FIT} if self._ignored else set())
        typed = {name: args.render() for name, args in self.args.items() if name in used}
        return dict(sorted((typed | self._unchecked).items()))

    def dependencies(self) -> Iterator[Dependency]:
        for name in sorted(self.plugins.names & self.registry.keys()):
            yield from self.registry[name].dependencies
            yield from self.args[name].dependencies() if name in self.args else ()

    def render(self) -> tuple[Object, Pipeline]:
        args = self.used_args()
        rendered = self.profile.model_dump(by_alias=True, exclude_none=True, exclude={"plugins", "plugin_config"})
        rendered["plugins"] = self.plugins.render()
        rendered["pluginConfig"] = [{"name": name, "args": value} for name, value in args.items()]
        return rendered, Pipeline(self.plugins.stages(), args, dict(self._usual_args()))

    def meaning(self, rendered: Object, pipeline: Pipeline) -> Object:
        """Return the profile in a form that is equal for all spellings of `plugins` that build the same pipeline."""
        if not self.plugins.names <= self.registry.keys():
            return rendered  # We cannot tell at which points a custom plugin runs.
        stages = {point: sorted(stage) if point in WEIGHTED else stage for point, stage in pipeline.stages.items()}
        return rendered | {"plugins": stages}

    def _usual_args(self) -> Iterator[tuple[str, Object]]:
        for name in self.args.keys() - {entry.name for entry in self.plugins.defaults}:
            usual = type(self.args[name])()
            usual.apply_defaults(self.build)
            yield name, usual.render()


def _apply_defaults(name: str, args: PluginArgs, build: Build, ignored: list[str]) -> None:
    args.api_version, args.kind = API_VERSION, f"{name}Args"
    if isinstance(args, NodeResourcesFitArgs) and ignored:
        args.ignored_resources = ignored
    args.apply_defaults(build)


def queue_sort_problems(profiles: list[BuiltProfile]) -> Iterator[Problem]:
    """Check that all profiles sort the queue alike. Upstream compares both the result and the text under queueSort."""

    def sorting(built: BuiltProfile) -> tuple[object, ...]:
        written = built.profile.plugins.get("queueSort")
        enabled = [(ref.name, ref.weight) for ref in written.enabled] if written else []
        disabled = [ref.name for ref in written.disabled] if written else []
        sorters = [entry.name for entry in built.plugins.running["queueSort"]]
        args = built.used_args()
        return enabled, disabled, sorters, [args.get(name) for name in sorters]

    first = sorting(profiles[0]) if profiles[1:] else None
    for other in profiles[1:]:
        # Without a queueSort entry, upstream takes the sorting plugin's name to be "". So args without a name count as
        # that plugin's.
        for index, entry in enumerate(other.profile.plugin_config):
            if not entry.name and entry.args is not None and not profiles[0].plugins.enabled["queueSort"]:
                yield error(Code.REQUIRED, other.at / "pluginConfig" / index / "name", "is missing")
        if sorting(other) != first:
            text = f"must sort the queue exactly as {profiles[0].at} does: the same queueSort entries, plugin and args"
            has_own = "queueSort" in other.profile.plugins or "multiPoint" not in other.profile.plugins
            yield error(Code.QUEUE_SORT, other.at / "plugins" / ("queueSort" if has_own else "multiPoint"), text)
