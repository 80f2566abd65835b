"""A SchedulingShard, expanded as KAI's own operator would."""

import json
from dataclasses import replace
from typing import Any

from pydantic import Field

from schedop.api.profile import KAI
from schedop.files.sources import Source
from schedop.gojson.decoding import Int64, Model, decode
from schedop.gojson.gotypes import Quantity
from schedop.gojson.values import Object
from schedop.problems.problem import ROOT, SPEC, Problem, one_of
from schedop.schedulers.flags import Setting, read_flag
from schedop.schedulers.kai.flags import KNOWN, RESERVED
from schedop.schedulers.kai.plugins import ACTIONS, PRIORITIES, known_plugins
from schedop.schedulers.validation import ValidatedSpec, scheduler_named, validate_config
from schedop.schedulers.version_choice import default_release

MANAGED_PROMETHEUS = "http://usage-prometheus.kai-scheduler.svc.cluster.local:9090"
_TIER = ROOT / "tiers" / 0 / "plugins"
_SET_BY = {"nodeplacement": SPEC / "placementStrategy", "minruntime": SPEC / "minRuntime"}


class Override(Model):
    enabled: bool | None = None
    priority: Int64 | None = None
    arguments: dict[str, str] | None = None


class Placement(Model):
    gpu: str = "binpack"
    cpu: str = "binpack"


class MinRuntime(Model):
    preempt_min_runtime: str | None = None
    reclaim_min_runtime: str | None = None


class Shard(Model):
    args: dict[str, str] = {}
    partition_label_value: str = ""
    placement_strategy: Placement = Field(default_factory=Placement)
    min_runtime: MinRuntime = Field(default_factory=MinRuntime)
    k_value: float | None = None
    plugins: dict[str, Override] = {}
    actions: dict[str, Override] = {}
    queue_depth_per_action: dict[str, Any] | None = None
    usage_database: dict[str, Any] | None = Field(None, alias="usageDBConfig")
    scenario_search_budgets: dict[str, Any] | None = None
    go_mem_limit: Quantity | None = None
    go_mem_limit_ratio: float | None = None

    @property
    def uses_managed_prometheus(self) -> bool:
        database = self.usage_database or {}
        has_address = database.keys() & {"connectionString", "connectionStringEnvVar"}
        return database.get("clientType") == "prometheus" and not has_address


def read_shard(source: Source) -> tuple[Shard, list[Problem]]:
    shard, problems = decode(Shard, source.value.get("spec"), SPEC)
    for device, strategy in shard.placement_strategy.render().items():
        problems += one_of(SPEC / "placementStrategy" / device, strategy, ("binpack", "spread"))
    return shard, [*source.duplicates(), *problems]


def config_of(shard: Shard, source: Source, minor: int) -> Source:
    placement, plugins = shard.placement_strategy, _plugins(shard, minor)
    off = {"consolidation"} if "spread" in (placement.gpu, placement.cpu) else set()
    actions = _ordered({name: 500 - 100 * rank for rank, name in enumerate(ACTIONS)}, off, shard.actions)
    passed_on = shard.model_dump(
        by_alias=True,
        exclude_none=True,
        include={"queue_depth_per_action", "usage_database", "scenario_search_budgets"},
    )
    if shard.uses_managed_prometheus:
        passed_on["usageDBConfig"]["connectionString"] = MANAGED_PROMETHEUS
    places = {ROOT: SPEC, ROOT / "tiers": SPEC / "plugins"}
    for index, name in enumerate(plugin["name"] for plugin in plugins):
        places[_TIER / index] = places[_TIER / index / "name"] = SPEC / "plugins" / name
        if name in _SET_BY and name not in shard.plugins:
            places[_TIER / index / "arguments"] = _SET_BY[name]
    config = {"actions": ", ".join(actions), "tiers": [{"plugins": plugins}], **passed_on}
    return source._replace(value=config, places=places)


def _plugins(shard: Shard, minor: int) -> list[Object]:
    placement, runtime = shard.placement_strategy, shard.min_runtime
    off = {"gpuspread"} if placement.gpu == "binpack" else {"gpupack", "gpusharingorder"}
    arguments = {
        "proportion": {"kValue": None if shard.k_value is None else json.dumps(shard.k_value)},
        "minruntime": {
            "defaultPreemptMinRuntime": runtime.preempt_min_runtime,
            "defaultReclaimMinRuntime": runtime.reclaim_min_runtime,
        },
        "nodeplacement": placement.render(),
    }
    usual = {name: priority for name, priority in PRIORITIES.items() if name in known_plugins(minor)}
    plugins = []
    for name in _ordered(usual, off, shard.plugins):
        override = shard.plugins.get(name, Override()).arguments
        given = {
            key: value
            for key, value in (arguments.get(name, {}) if override is None else override).items()
            if value is not None
        }
        plugins.append({"name": name, "arguments": given} if given else {"name": name})
    return plugins


def _ordered(usual: dict[str, int], off: set[str], overrides: dict[str, Override]) -> list[str]:
    priorities = {}
    for name in usual.keys() | overrides.keys():
        override = overrides.get(name, Override())
        if name not in off if override.enabled is None else override.enabled:
            priorities[name] = usual.get(name, 0) if override.priority is None else override.priority
    return sorted(priorities, key=lambda name: (-priorities[name], name))


def check_shard(source: Source) -> tuple[Source, ValidatedSpec, list[Problem]]:
    """Return a SchedulingShard's config, the result of validating that config, and the shard's own problems."""
    (shard, problems), release = read_shard(source), default_release(scheduler_named(KAI), None)
    config = config_of(shard, source, release.minor)
    validated = validate_config(config.value, scheduler_named(KAI))
    for name, value in shard.args.items():
        problems += [] if name in RESERVED else read_flag(Setting(SPEC / "args" / name, name, value), KNOWN)[1]
    blamed = {problem.field for problem in problems}
    rest = [problem for problem in validated.problems if config.written(problem.field) not in blamed]
    return config, replace(validated, problems=rest), problems
