"""A config as it runs on trial, and what else a rollout must know of one."""

from typing import NamedTuple, Self

from schedop.gojson.gotypes import SECOND, nanoseconds
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.schedulers.kube_scheduler.registry import in_tree_names

_GATES = "SchedulingGates"
# For a probe, these check only what other Pods decide: their anti-affinity, and the number of Pods on a node.
_FILTERS_ON_OTHER_PODS = ("InterPodAffinity", "NodeResourcesFit")
# A trial calls a bind extender with this made-up verb, for the one probe that asks for this made-up resource.
BIND_CHECK_VERB, BIND_CHECK_RESOURCE = "schedop-check", "schedop.io/bind-check"
_CONNECTION_FIELDS = ("urlPrefix", "enableHTTPS", "tlsConfig", "httpTimeout")
# A standby asks for the Lease once in every retry period, plus a jitter of up to 1.2 times that.
_POLL_FACTOR = 2.2


class ExtenderInfo(NamedTuple):
    url: str
    bind_verb: str
    # Empty if it is called for every Pod.
    resources: tuple[str, ...]
    filters: bool = False

    def manages(self, resources: tuple[str, ...]) -> bool:
        """Return whether the extender is called for a Pod that asks for these resources."""
        return not self.resources or not set(self.resources).isdisjoint(resources)


class ConfigTraits(NamedTuple):
    """What a proof and a rollout need to know about a valid config."""

    # The longest that a free Lease waits for a standby.
    hand_over_seconds: float
    extenders: tuple[ExtenderInfo, ...]
    # The enabled plugins that are not kube-scheduler's own.
    custom_plugins: frozenset[str]

    @classmethod
    def of(cls, config: Object) -> Self:
        retry = nanoseconds(dig(config, "leaderElection", "retryPeriod") or "0") / SECOND or 2
        extenders = tuple(
            ExtenderInfo(
                each.get("urlPrefix") or "",
                each.get("bindVerb") or "",
                tuple(resource["name"] for resource in list_at(each, "managedResources")),
                bool(each.get("filterVerb")),
            )
            for each in list_at(config, "extenders")
            if each
        )
        points = [point for profile in list_at(config, "profiles") for point in map_at(profile, "plugins").values()]
        enabled = {dig(plugin, "name") for point in points for plugin in list_at(point, "enabled")}
        return cls(_POLL_FACTOR * retry, extenders, frozenset(filter(None, enabled)) - in_tree_names())

    @property
    def has_gangs(self) -> bool:
        return "Coscheduling" in self.custom_plugins

    @property
    def binder(self) -> ExtenderInfo | None:
        return next((each for each in self.extenders if each.bind_verb), None)


def trial_config(config: Object, aliases: dict[str, str]) -> Object:
    """Return the config for a trial.

    The trial serves only the `aliases` of its names, takes gated Pods, evicts nothing, and asks no extender to bind.
    """
    extenders = [_without(each, "bindVerb") for each in list_at(config, "extenders")]
    checks = [_bind_check(each) for each in list_at(config, "extenders") if dig(each, "bindVerb")]
    return config | {
        "leaderElection": map_at(config, "leaderElection") | {"leaderElect": False},
        "extenders": [*checks, *extenders],
        "profiles": [_trial_profile(each, aliases[each["schedulerName"]]) for each in config["profiles"]],
    }


def _bind_check(binder: Object) -> Object:
    """Return an extender with the binder's address. Any HTTP status from it shows that the address and TLS work."""
    return {key: binder[key] for key in _CONNECTION_FIELDS if key in binder} | {
        "filterVerb": BIND_CHECK_VERB,
        "nodeCacheCapable": True,
        "managedResources": [{"name": BIND_CHECK_RESOURCE}],
    }


def _trial_profile(profile: Object, alias: str) -> Object:
    plugins = map_at(profile, "plugins")
    # A filter that has lost its preFilter fails every Pod, and the trial must show that.
    lost = _names(plugins, "preFilter", "disabled") - _names(plugins, "preFilter", "enabled")
    unneeded = [name for name in _FILTERS_ON_OTHER_PODS if lost.isdisjoint((name, "*"))]
    changed = {
        "preEnqueue": _disabling(map_at(plugins, "preEnqueue"), [_GATES]),
        "filter": _disabling(map_at(plugins, "filter"), unneeded),
        "postFilter": {"disabled": [{"name": "*"}]},
    }
    return profile | {"schedulerName": alias, "plugins": plugins | changed}


def _names(plugins: Object, point: str, listed_under: str) -> set[str]:
    return {dig(each, "name") for each in list_at(plugins, point, listed_under)}


def _disabling(point: Object, names: list[str]) -> Object:
    """Disable plugins at one extension point. The point's `disabled` beats multiPoint, but not its own `enabled`."""
    enabled, disabled = (
        [each for each in list_at(point, key) if dig(each, "name") not in names] for key in ("enabled", "disabled")
    )
    return {"enabled": enabled, "disabled": [*disabled, *({"name": name} for name in names)]}


def _without(fields: Object, key: str) -> Object:
    return {name: value for name, value in fields.items() if name != key}
