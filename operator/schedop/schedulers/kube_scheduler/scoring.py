"""Tells the settings of a config that only score nodes from the settings that can keep a Pod off a node."""

from typing import Any

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.schedulers.kube_scheduler.args.placement import REQUIRED

SCORING_ARGS = {
    "NodeResourcesFit": ["scoringStrategy"],
    "NodeResourcesBalancedAllocation": ["resources"],
    "NodeResourcesAllocatable": ["resources", "mode"],
    "InterPodAffinity": ["hardPodAffinityWeight", "ignorePreferredTermsOfExistingPods"],
    "VolumeBinding": ["shape"],
    # The hard constraints and the required affinity of these two plugins filter nodes, so they are compared separately.
    "PodTopologySpread": ["defaultingType", "defaultConstraints"],
    "NodeAffinity": ["addedAffinity"],
}
# Default plugins that filter and score. Listing such a plugin under multiPoint sets its weight, unless it is disabled.
WEIGHTED = ["InterPodAffinity", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread", "TaintToleration"]
# These plugins only score, so they may also be switched on and off under multiPoint.
ONLY_SCORING = ["ImageLocality", "NodeResourcesBalancedAllocation"]
_SCORING_POINTS = ("preScore", "score")
_HEADER = ("apiVersion", "kind")


def without_scoring(config: Object) -> Object:
    """Return a config as written, without its scores. Two configs with the same result accept the same nodes."""
    kept = _except(config, *_HEADER, "percentageOfNodesToScore")
    profiles = [_profile_without_scoring(profile) for profile in list_at(config, "profiles")]
    return _not_empty(kept | {"profiles": profiles if any(profiles) else None})


def _profile_without_scoring(profile: Object) -> Object:
    plugins = _except(map_at(profile, "plugins"), *_SCORING_POINTS)
    plugins["multiPoint"] = _multi_point_without_scoring(map_at(plugins, "multiPoint"))
    args = {dig(entry, "name"): _args_without_scoring(entry) for entry in list_at(profile, "pluginConfig")}
    kept = _except(profile, "schedulerName", "percentageOfNodesToScore")
    return _not_empty(kept | {"plugins": _not_empty(plugins), "pluginConfig": _not_empty(args)})


def _multi_point_without_scoring(point: Object) -> Object:
    enabled, disabled = ([dig(plugin, "name") for plugin in list_at(point, key)] for key in ("enabled", "disabled"))
    only_weighted = [] if "*" in disabled else [name for name in WEIGHTED if name not in disabled]
    return _not_empty(
        {
            "enabled": [name for name in enabled if name not in (*ONLY_SCORING, *only_weighted)],
            "disabled": [name for name in disabled if name not in ONLY_SCORING],
        }
    )


def _args_without_scoring(entry: Object) -> Object:
    args = map_at(entry, "args")
    constraints = list_at(args, "defaultConstraints")
    filtering = {
        "hardConstraints": [rule for rule in constraints if dig(rule, "whenUnsatisfiable") != "ScheduleAnyway"],
        "requiredAffinity": dig(args, "addedAffinity", REQUIRED),
    }
    return _except(args, *_HEADER, *SCORING_ARGS.get(dig(entry, "name"), ())) | _not_empty(filtering)


def _except(fields: Object | None, *keys: str) -> Object:
    return {key: value for key, value in (fields or {}).items() if key not in keys}


def _not_empty(fields: dict[Any, Any]) -> Object:
    return {key: value for key, value in fields.items() if value not in (None, {}, [])}
