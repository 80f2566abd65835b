"""Puts tuned settings into an existing profile, and keeps everything else of that profile."""

import copy
from collections.abc import Collection

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.snapshot.fields.pods import PREFERRED

_BALANCE = "NodeResourcesBalancedAllocation"


def tuned_index(spec: Object) -> int:
    """Return which of a spec's scheduler profiles is tuned: the target of the route, or else the first."""
    names = [dig(profile, "schedulerName") for profile in list_at(spec, "config", "profiles")]
    target = dig(spec, "route", "schedulerName")
    return names.index(target) if target and target in names else 0


def for_all_pods(spec: Object) -> Object:
    """Return a spec with only its tuned scheduler profile and no route, so that a replay gives it every Pod."""
    profiles = list_at(spec, "config", "profiles")[tuned_index(spec) :][:1]
    config = map_at(spec, "config") | ({"profiles": profiles} if profiles else {})
    return {key: value for key, value in spec.items() if key != "route"} | {"config": config}


def with_tuning(existing: Object, tuned: Object) -> Object:
    """Return the existing spec with the scoring of the tuned spec. Filters and their args stay as they are."""
    spec = copy.deepcopy(existing)
    config = spec["config"] = map_at(spec, "config")
    profiles = config["profiles"] = list_at(config, "profiles") or [{}]
    profile, [wanted] = profiles[tuned_index(spec)], tuned["config"]["profiles"]
    profile["plugins"] = _plugins(map_at(profile, "plugins"), wanted["plugins"]["multiPoint"])
    profile["pluginConfig"] = _plugin_config(list_at(profile, "pluginConfig"), wanted["pluginConfig"])
    if "percentageOfNodesToScore" in tuned["config"]:
        profile["percentageOfNodesToScore"] = tuned["config"]["percentageOfNodesToScore"]
    return spec


def _plugins(plugins: Object, wanted: Object) -> Object:
    weights = {plugin["name"]: plugin for plugin in wanted["enabled"]}
    tuned = {*weights, _BALANCE}

    def others(point: str, field: str, without: Collection[str] = tuned) -> list[Object]:
        return [plugin for plugin in list_at(plugins, point, field) if plugin["name"] not in without]

    # The order of the enabled plugins is also the order of their filters, so it stays.
    in_place = {plugin["name"]: plugin for plugin in others("multiPoint", "enabled", [_BALANCE])} | weights
    multi = {"enabled": [*in_place.values()], "disabled": others("multiPoint", "disabled") + wanted.get("disabled", [])}
    score = {"enabled": others("score", "enabled"), "disabled": others("score", "disabled")}
    if any(plugin["name"] == "*" for plugin in score["disabled"]):
        score["enabled"] += weights.values()
    return _without_empty(plugins | {"multiPoint": _without_empty(multi), "score": _without_empty(score)})


def _without_empty(fields: Object) -> Object:
    return {key: field for key, field in fields.items() if field}


def _plugin_config(entries: list[Object], wanted: list[Object]) -> list[Object]:
    args = {entry["name"]: map_at(entry, "args") for entry in entries}
    for entry in wanted:
        name, new, old = entry["name"], entry["args"], args.get(entry["name"], {})
        if name == "PodTopologySpread":
            hard = [
                one for one in list_at(old, "defaultConstraints") if one.get("whenUnsatisfiable") == "DoNotSchedule"
            ]
            new = new | {"defaultConstraints": hard + new["defaultConstraints"]}
        elif name == "NodeAffinity":
            new = {"addedAffinity": map_at(old, "addedAffinity") | {PREFERRED: new["addedAffinity"][PREFERRED]}}
        args[name] = old | new
    return [{"name": name, "args": arguments} for name, arguments in args.items()]
