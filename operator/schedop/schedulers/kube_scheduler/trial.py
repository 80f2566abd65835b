"""A config as it runs on trial, and what else a rollout must know of one."""

from typing import NamedTuple, Self

from schedop.gojson.gotypes import SECOND, nanoseconds
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.schedulers.kube_scheduler.registry import in_tree_names

_JSON, _PROTOBUF = "application/json", "application/vnd.kubernetes.protobuf"
# The proxy reads the trial's writes, so they are JSON. Without the rate limit, a proof is not held to 50 Pods a second.
_TRIAL_CONNECTION = {"contentType": _JSON, "acceptContentTypes": f"{_PROTOBUF},{_JSON}", "qps": -1}
# A trial calls a bind extender with this made-up verb, for the one test Pod that asks for this made-up resource.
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
                extender.get("urlPrefix") or "",
                extender.get("bindVerb") or "",
                tuple(resource["name"] for resource in list_at(extender, "managedResources")),
                bool(extender.get("filterVerb")),
            )
            for extender in list_at(config, "extenders")
            if extender
        )
        points = [point for profile in list_at(config, "profiles") for point in map_at(profile, "plugins").values()]
        enabled = {dig(plugin, "name") for point in points for plugin in list_at(point, "enabled")}
        return cls(_POLL_FACTOR * retry, extenders, frozenset(filter(None, enabled)) - in_tree_names())

    @property
    def has_gangs(self) -> bool:
        return "Coscheduling" in self.custom_plugins

    @property
    def binder(self) -> ExtenderInfo | None:
        return next((extender for extender in self.extenders if extender.bind_verb), None)


def trial_config(config: Object) -> Object:
    """Return the config for a trial, which takes part in no election, preempts no Pod and asks no extender to bind."""
    extenders = [_without(extender, "bindVerb") for extender in list_at(config, "extenders")]
    checks = [_bind_check(extender) for extender in list_at(config, "extenders") if dig(extender, "bindVerb")]
    return config | {
        "leaderElection": map_at(config, "leaderElection") | {"leaderElect": False},
        "extenders": [*checks, *extenders],
        "clientConnection": map_at(config, "clientConnection") | _TRIAL_CONNECTION,
        "profiles": [_without_preemption(profile) for profile in config["profiles"]],
    }


def _bind_check(binder: Object) -> Object:
    """Return an extender with the binder's address. Any HTTP status from it shows that the address and TLS work."""
    return {key: binder[key] for key in _CONNECTION_FIELDS if key in binder} | {
        "filterVerb": BIND_CHECK_VERB,
        "nodeCacheCapable": True,
        "managedResources": [{"name": BIND_CHECK_RESOURCE}],
    }


def _without_preemption(profile: Object) -> Object:
    """Switch preemption off, because an extender would be told of real Pods as the victims."""
    return profile | {"plugins": map_at(profile, "plugins") | {"postFilter": {"disabled": [{"name": "*"}]}}}


def _without(fields: Object, key: str) -> Object:
    return {name: value for name, value in fields.items() if name != key}
