"""KubeSchedulerConfiguration, from v1alpha1 to v1."""

import copy
from typing import Any, NamedTuple

from schedop.files.sources import Origin, refuse
from schedop.gojson.decoding import Int32, Int64, decode
from schedop.gojson.values import Object, map_at
from schedop.migrate.from_kube_scheduler import tables
from schedop.migrate.from_kube_scheduler.extenders import convert_extenders
from schedop.migrate.from_kube_scheduler.old_profile import API_VERSIONS, Args, OldProfile, Ref
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.codes import Code
from schedop.problems.problem import ROOT, FieldPath, in_range, one_of, repeats
from schedop.schedulers.kube_scheduler.config import GROUP, Configuration, PluginConfig, PluginSet, Profile
from schedop.schedulers.table import NEWEST, table


class OldConfiguration(Configuration):
    extenders: Any = None
    algorithm_source: dict[str, Any] = {}
    scheduler_name: str | None = None
    plugins: dict[str, PluginSet] = {}
    plugin_config: list[PluginConfig] = []
    hard_pod_affinity_symmetric_weight: Int32 | None = None
    bind_timeout_seconds: Int64 | None = None
    disable_preemption: bool = False


class Converted(NamedTuple):
    # The top-level fields that v1 still has.
    settings: Object
    profiles: list[OldProfile]
    algorithm_source: Object


def api_version_of(config: Object, origin: Origin) -> str:
    version = str(config.get("apiVersion") or "").replace("componentconfig/", f"{GROUP}/")
    refuse_errors(
        origin, one_of(ROOT / "apiVersion", version, [f"{GROUP}/{api_version}" for api_version in API_VERSIONS])
    )
    return version.rpartition("/")[2]


def convert_config(written: Object, origin: Origin, api_version: str, report: MigrationReport) -> Converted:
    config = _decoded(written, origin, api_version, report)
    if config.profiles:
        if misplaced := config.model_fields_set & {"scheduler_name", "plugins", "plugin_config"}:
            refuse(origin / str(OldConfiguration.model_fields[min(misplaced)].alias), "cannot stand beside profiles")
        profiles = [
            _profile(profile, origin / "profiles" / i, api_version, report) for i, profile in enumerate(config.profiles)
        ]
    else:
        only = Profile.model_construct(
            scheduler_name=config.scheduler_name, plugins=config.plugins, plugin_config=config.plugin_config
        )
        profiles = [_profile(only, origin, api_version, report)]
    for field, (plugin, key) in tables.MOVED_TO_ARGS.items():
        if written.get(field) is not None:
            report.changed(origin / field, f"is now {plugin}'s argument {key}")
            for profile in profiles:
                profile.set_arg(plugin, key, written[field], origin / field)
    if config.disable_preemption:
        report.changed(origin / "disablePreemption", "is now the plugin DefaultPreemption, disabled")
        for profile in profiles:
            profile.disabled["postFilter"].append(Ref("DefaultPreemption", 0, origin / "disablePreemption"))

    kept = Configuration.model_fields.keys() - {"api_version", "kind", "profiles", "extenders"}
    settings = config.model_dump(by_alias=True, exclude_unset=True, exclude_none=True, include=kept)
    settings["extenders"] = convert_extenders(config.extenders, origin / "extenders", report)
    return Converted(settings, profiles, config.algorithm_source)


def _decoded(written: Object, origin: Origin, api_version: str, report: MigrationReport) -> OldConfiguration:
    value = copy.deepcopy(written)
    for path, gone in tables.GONE_FIELDS.items():
        if map_at(value, *path[:-1]).pop(path[-1], None) not in (None, ""):
            report.dropped(origin._replace(path=FieldPath(path)), gone.why)
    config, problems = decode(OldConfiguration, value, ROOT)
    # Only v1alpha1 was decoded loosely.
    refuse_errors(
        origin, [problem for problem in problems if problem.code is not Code.UNKNOWN_FIELD or api_version != "v1alpha1"]
    )
    for problem in problems:
        report.dropped(origin._replace(path=problem.field), "is not a field of v1alpha1, and was ignored")
    refuse_errors(
        origin, in_range(ROOT / "hardPodAffinitySymmetricWeight", config.hard_pod_affinity_symmetric_weight, 0, 100)
    )
    return config


def _profile(written: Profile, origin: Origin, api_version: str, report: MigrationReport) -> OldProfile:
    profile = OldProfile(api_version, written.scheduler_name, written.percentage_of_nodes_to_score)
    renamed = {"unreserve": "reserve"} | ({"postFilter": "preScore"} if api_version == "v1alpha1" else {})
    for point, chosen in written.plugins.items():
        at = origin / "plugins" / point
        refuse_errors(origin, one_of(at.path, point, ["multiPoint", *table(NEWEST).points, "unreserve"]))
        if point in renamed and (chosen.enabled or chosen.disabled):
            report.changed(at, f"is now {renamed[point]}")
        now = renamed.get(point, point)
        profile.enabled[now] += [Ref(ref.name, ref.weight, at / "enabled" / i) for i, ref in enumerate(chosen.enabled)]
        if point != "unreserve":  # Undoing a reservation can no longer be disabled on its own.
            profile.disabled[now] += [Ref(ref.name, 0, at / "disabled" / i) for i, ref in enumerate(chosen.disabled)]
    profile.args = _plugin_args(written, origin)
    return profile


def _plugin_args(written: Profile, origin: Origin) -> dict[str, Args]:
    entries = [(origin / "pluginConfig" / index, entry) for index, entry in enumerate(written.plugin_config)]
    refuse_errors(origin, repeats((at.path / "name", entry.name) for at, entry in entries))
    for at, entry in entries:
        if entry.name in table(NEWEST).plugins and not isinstance(entry.args, dict | None):
            refuse(at / "args", "must be a map")
    return {entry.name: Args(entry.args, at / "args") for at, entry in entries}
