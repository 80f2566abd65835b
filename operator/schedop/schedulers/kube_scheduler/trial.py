"""A config as it runs on trial, and what else a rollout must know of one."""

from typing import NamedTuple, Self

from schedop.gojson.gotypes import SECOND, nanoseconds
from schedop.gojson.values import Object, dig, list_at, map_at

_GATES = "SchedulingGates"
# A standby asks for the Lease once in every retry period, plus a jitter of up to 1.2 times that.
_POLL_FACTOR = 2.2


class ExtenderInfo(NamedTuple):
    url: str
    bind_verb: str
    # Empty if it is called for every Pod.
    resources: tuple[str, ...]


class ConfigTraits(NamedTuple):
    """What a proof and a rollout need to know about a valid config."""

    # The longest that a free Lease waits for a standby.
    hand_over_seconds: float
    extenders: tuple[ExtenderInfo, ...]
    has_gangs: bool

    @classmethod
    def of(cls, config: Object) -> Self:
        retry = nanoseconds(dig(config, "leaderElection", "retryPeriod") or "0") / SECOND or 2
        extenders = tuple(
            ExtenderInfo(
                each.get("urlPrefix") or "",
                each.get("bindVerb") or "",
                tuple(resource["name"] for resource in list_at(each, "managedResources")),
            )
            for each in list_at(config, "extenders")
            if each
        )
        points = [point for profile in list_at(config, "profiles") for point in map_at(profile, "plugins").values()]
        enabled = {dig(plugin, "name") for point in points for plugin in list_at(point, "enabled")}
        return cls(_POLL_FACTOR * retry, extenders, "Coscheduling" in enabled)

    @property
    def binder(self) -> ExtenderInfo | None:
        return next((each for each in self.extenders if each.bind_verb), None)


def trial_config(config: Object, aliases: dict[str, str]) -> Object:
    """Return the config for a trial.

    The trial serves only the `aliases` of its names, takes gated Pods, evicts nothing and calls no bind extender.
    """
    extenders = [_without(each, "bindVerb") for each in list_at(config, "extenders")]
    return config | {
        "leaderElection": map_at(config, "leaderElection") | {"leaderElect": False},
        "extenders": extenders,
        "profiles": [_trial_profile(each, aliases[each["schedulerName"]]) for each in config["profiles"]],
    }


def _trial_profile(profile: Object, alias: str) -> Object:
    # An entry under a point's own `disabled` beats multiPoint, but not that point's `enabled`.
    plugins = map_at(profile, "plugins")
    enabled, disabled = (
        [each for each in list_at(plugins, "preEnqueue", kind) if dig(each, "name") != _GATES]
        for kind in ("enabled", "disabled")
    )
    changed = {
        "preEnqueue": {"enabled": enabled, "disabled": [*disabled, {"name": _GATES}]},
        "postFilter": {"disabled": [{"name": "*"}]},
    }
    return profile | {"schedulerName": alias, "plugins": plugins | changed}


def _without(fields: Object, key: str) -> Object:
    return {name: value for name, value in fields.items() if name != key}
