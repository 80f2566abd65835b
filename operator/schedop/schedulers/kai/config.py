"""KAI's config file."""

import json
import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from schedop.gojson.decoding import Int64, Model, omit_empty
from schedop.gojson.gotypes import Duration, nanoseconds
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, one_of, repeats, warning
from schedop.problems.text import show
from schedop.schedulers.base import ValidationRequest
from schedop.schedulers.kai import plugins

# KAI's YAML library turns a number or a boolean into text wherever text is wanted.
Text = Annotated[
    str,
    BeforeValidator(
        lambda value: json.dumps(value) if isinstance(value, int | float) else value,
        json_schema_input_type=str | float | bool,
    ),
]


class PluginOption(Model):
    name: Text = ""
    disable_job_order: bool = omit_empty(False)
    disable_task_order: bool = omit_empty(False)
    disable_preemptable: bool = omit_empty(False)
    disable_reclaimable: bool = omit_empty(False)
    disable_queue_order: bool = omit_empty(False)
    disable_predicate: bool = omit_empty(False)
    disable_node_order: bool = omit_empty(False)
    arguments: dict[str, Text] = omit_empty({})

    def problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        known = plugins.known_plugins(request.release.minor)
        if self.name in known:
            yield from plugins.argument_problems(self.name, self.arguments, at / "arguments")
        elif self.name not in request.custom_plugins:
            text = f"KAI {request.release} has no plugin {show(self.name)}, and would only log that"
            yield error(Code.UNKNOWN_PLUGIN, at / "name", text, (self.name, known))
        for key in self.render().keys() - {"name", "arguments"}:
            yield warning(Code.IGNORED, at / key, "is accepted by KAI but never read; leave the plugin out instead")


class Tier(Model):
    plugins: list[PluginOption] = []


class UsageParams(Model):
    half_life_period: Duration | None = None
    window_size: Text = "1w"
    window_type: Text = "sliding"
    tumbling_window_start_time: str | None = None
    cron_string: Text = omit_empty("")
    fetch_interval: Duration = "1m0s"
    staleness_period: Duration = "5m0s"
    wait_timeout: Duration = "1m0s"
    extra_params: dict[str, Text] = omit_empty({})

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from one_of(at / "windowType", self.window_type, ["sliding", "tumbling", "cron"])
        if self.window_type == "cron" and not self.cron_string:
            yield error(Code.REQUIRED, at / "cronString", "is missing; a cron window needs it")
        if not re.fullmatch(
            r"0|(?=.)([0-9]+y)?([0-9]+w)?([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?", self.window_size
        ):
            yield error(
                Code.INVALID_VALUE, at / "windowSize", f"is {show(self.window_size)}; use a duration such as 1w or 12h"
            )
        start = self.tumbling_window_start_time
        if start is not None and not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", start):
            text = f"is {show(start)}; use a time such as 2026-01-01T00:00:00Z"
            yield error(Code.INVALID_VALUE, at / "tumblingWindowStartTime", text)


class UsageDatabase(Model):
    client_type: Text = ""
    connection_string: Text = omit_empty("")
    connection_string_env_var: Text = omit_empty("")
    usage_params: UsageParams = Field(default_factory=UsageParams)

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from one_of(at / "clientType", self.client_type, ["prometheus", "fake", "fake-with-history"])
        if bool(self.connection_string) == bool(self.connection_string_env_var):
            code = Code.CONFLICT if self.connection_string else Code.REQUIRED
            yield error(code, at / "connectionString", "set exactly one of connectionString and connectionStringEnvVar")
        if re.search(r"://[^/@]+@", self.connection_string):
            yield warning(
                Code.SECRET_IN_CONFIG, at / "connectionString", "holds a password; use connectionStringEnvVar"
            )
        yield from self.usage_params.problems(at / "usageParams")


class SearchBudgets(Model):
    max_action_search_duration: dict[str, Duration] = {}
    max_job_search_duration: Duration = "4m0s"
    min_job_search_duration: Duration = "0s"
    max_generator_search_duration: dict[str, Duration] = {}

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        by_action, by_generator = self.max_action_search_duration, self.max_generator_search_duration
        budgets = {
            at / "maxJobSearchDuration": self.max_job_search_duration,
            at / "minJobSearchDuration": self.min_job_search_duration,
        }
        budgets |= {at / "maxActionSearchDuration" / key: value for key, value in by_action.items()}
        budgets |= {at / "maxGeneratorSearchDuration" / key: value for key, value in by_generator.items()}
        for here, value in budgets.items():
            if value.startswith("-"):
                yield error(Code.OUT_OF_RANGE, here, f"is {value}; use 0s or more")
        searching = ["default", "reclaim", "preempt", "consolidation"]
        for key in by_action:
            if key not in searching:
                yield warning(
                    Code.UNKNOWN_FIELD,
                    at / "maxActionSearchDuration" / key,
                    "is not an action that searches",
                    (key, searching),
                )
        if 0 < nanoseconds(self.max_job_search_duration) <= nanoseconds(self.min_job_search_duration):
            yield error(Code.CONFLICT, at / "minJobSearchDuration", "must be less than maxJobSearchDuration")

    def apply_defaults(self) -> None:
        by_generator = {"default": "2m0s", "NodeLocalGreedy": "30s", "MultiNodeGang": "2m0s"}
        self.max_action_search_duration = {"default": "5m0s"} | self.max_action_search_duration
        self.max_generator_search_duration = by_generator | self.max_generator_search_duration


class Configuration(Model):
    actions: Text = ""
    tiers: list[Tier] = []
    queue_depth_per_action: dict[str, Int64] = omit_empty({})
    usage_database: UsageDatabase | None = Field(None, alias="usageDBConfig")

    @property
    def action_names(self) -> list[str]:
        return [name.strip() for name in self.actions.split(",")] if self.actions else list(plugins.ACTIONS)

    def apply_defaults(self, minor: int) -> None:
        self.actions = ", ".join(self.action_names)
        self.tiers = self.tiers or [Tier(plugins=[PluginOption(name=name) for name in plugins.default_plugins(minor)])]
        known = plugins.known_plugins(minor)
        for tier in self.tiers:
            for option in tier.plugins:
                if option.name in known:
                    option.arguments = plugins.effective_arguments(option.name, option.arguments)

    def problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        yield from self._action_problems(at, request)
        if self.tiers:
            yield from self._tier_problems(at / "tiers", request)
        elif request.lenient:
            text = "is missing, so the binary uses its own list, which up to v0.17 lacks podaffinity; list the plugins"
            yield warning(Code.DROPS_DEFAULT_PLUGINS, at / "tiers", text)
        if self.usage_database:
            yield from self.usage_database.problems(at / "usageDBConfig")

    def _tier_problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        options = [
            (at / i / "plugins" / j, option)
            for i, tier in enumerate(self.tiers)
            for j, option in enumerate(tier.plugins)
        ]
        for here, option in options:
            yield from option.problems(here, request)
        for problem in repeats((here / "name", option.name) for here, option in options):
            yield problem._replace(severity="Warning")
        yield from self._dropped_plugins({option.name for _, option in options}, at, request)

    @staticmethod
    def _dropped_plugins(listed: set[str], at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        defaults = plugins.default_plugins(request.release.minor)
        dropped = [name for name in defaults if name not in listed and plugins.REPLACED_BY.get(name) not in listed]
        for name in dropped:
            if name in plugins.SAFETY_FILTERS:
                yield warning(Code.SAFETY_FILTER_OFF, at, f"leaves out {name}, so {plugins.SAFETY_FILTERS[name]}")
        if others := [name for name in dropped if name not in plugins.SAFETY_FILTERS]:
            text = f"replaces the default list, and leaves out {', '.join(others)}"
            yield warning(Code.DROPS_DEFAULT_PLUGINS, at, text)

    def _action_problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        names = dict.fromkeys(self.action_names)
        unknown = [name for name in names if name not in plugins.ACTIONS and name not in request.custom_plugins]
        for name in unknown:
            text = f"KAI has no action {show(name)}; use {', '.join(plugins.ACTIONS)}, separated by commas"
            yield error(Code.UNKNOWN_ACTION, at / "actions", text, (name, plugins.ACTIONS))
        if set(names) <= set(plugins.ACTIONS[1:]):
            yield error(Code.CANNOT_SCHEDULE, at / "actions", "leaves out allocate, the action that places Pods")
        for name, depth in self.queue_depth_per_action.items():
            here = at / "queueDepthPerAction" / name
            if name not in names:
                yield warning(Code.IGNORED, here, "is not one of the actions that run", (name, plugins.ACTIONS))
            elif depth == 0 or depth < -1:
                report = error if name == "allocate" else warning
                yield report(
                    Code.CANNOT_SCHEDULE, here, f"is {depth}, so {name} sees no job; use 1 or more, or -1 for all"
                )


class Configuration016(Configuration):
    scenario_search_budgets: SearchBudgets = Field(default_factory=SearchBudgets)

    def problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        yield from super().problems(at, request)
        yield from self.scenario_search_budgets.problems(at / "scenarioSearchBudgets")

    def apply_defaults(self, minor: int) -> None:
        super().apply_defaults(minor)
        self.scenario_search_budgets.apply_defaults()
