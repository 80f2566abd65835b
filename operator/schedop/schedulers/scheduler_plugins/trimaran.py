"""The args of the load-aware Trimaran plugins."""

import re
from collections.abc import Iterator, Sequence

from pydantic import Field

from schedop.api import names
from schedop.gojson.decoding import Int64, Model, Number, omit_empty
from schedop.gojson.gotypes import Quantity, is_float
from schedop.gojson.values import dig, list_at
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, one_of, table_error, warning
from schedop.problems.text import show
from schedop.schedulers.base import ApiResource, Dependency, ValidationRequest
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs
from schedop.schedulers.kube_scheduler.profile import BuiltProfile

METRICS_SERVER = "KubernetesMetricsServer"
_WATCHER_PORT = 2020
_NODE_METRICS = Dependency(
    ApiResource("metrics.k8s.io", "v1beta1", "nodes"), "install metrics-server, or set watcherAddress"
)


def _replaced(at: FieldPath, value: float, default: float, allowed: str) -> Problem:
    return warning(Code.REPLACED, at, f"is {value:g}, which the plugin replaces with {default:g}; use {allowed}")


def _address_problems(at: FieldPath, address: str) -> Iterator[Problem]:
    if not re.fullmatch(r"https?://[^/\s<]\S*", address):
        text = f"is {show(address)}, so every node would score 0; use a URL that starts with http:// or https://"
        yield warning(Code.NO_METRICS_SOURCE, at, text)


class MetricProvider(Model):
    type: str = omit_empty("")
    address: str = omit_empty("")
    token: str = omit_empty("")
    insecure_skip_verify: bool | None = None

    @property
    def is_unchecked_by_default(self) -> bool:
        return self.type == "Prometheus" and self.insecure_skip_verify is None


class TrimaranArgs(PluginArgs):
    metric_provider: MetricProvider = Field(default_factory=MetricProvider)
    watcher_address: str | None = None

    @property
    def _provider_type(self) -> str:
        written = self.metric_provider.type
        return written or METRICS_SERVER if self.watcher_address is None else written

    def apply_defaults(self, build: Build) -> None:
        self.metric_provider.type = self._provider_type
        if self.metric_provider.is_unchecked_by_default:
            self.metric_provider.insecure_skip_verify = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        provider, here = self.metric_provider, at / "metricProvider"
        if provider.token:
            text = (
                "is readable in the profile and its ConfigMap; keep it in a load-watcher service and use watcherAddress"
            )
            yield warning(Code.SECRET_IN_CONFIG, here / "token", text)
        if self.watcher_address:
            yield from _address_problems(at / "watcherAddress", self.watcher_address)
            if provider.address:
                yield warning(Code.IGNORED, here, "has no effect beside watcherAddress")
            return
        yield from one_of(here / "type", self._provider_type, [METRICS_SERVER, "Prometheus", "SignalFx"])
        if provider.type in ("Prometheus", "SignalFx"):
            yield from _address_problems(here / "address", provider.address)
        is_unchecked = provider.is_unchecked_by_default or provider.insecure_skip_verify
        if is_unchecked and provider.type != METRICS_SERVER and provider.address.lower().startswith("https://"):
            setting = "true by default for Prometheus" if provider.is_unchecked_by_default else "true"
            text = f"is {setting}, so any certificate is accepted; set it to false"
            yield warning(Code.INSECURE_TLS, here / "insecureSkipVerify", text)

    def dependencies(self) -> Sequence[Dependency]:
        return [_NODE_METRICS] if not self.watcher_address and self.metric_provider.type == METRICS_SERVER else []


def own_watcher_problems(profiles: list[BuiltProfile]) -> Iterator[Problem]:
    """Refuse a second built-in load-watcher, which would panic. Each plugin without a watcherAddress starts one."""
    starters = [
        (built, name)
        for built in profiles
        for name, args in built.args.items()
        if isinstance(args, TrimaranArgs) and not args.watcher_address and name in built.plugins.names
    ]
    if not starters:
        return
    first_profile, first_name = starters[0]
    for built, name in starters[1:]:
        has_args = built.args_at[name] != built.at
        at = built.args_at[name] / "watcherAddress" if has_args else built.plugins.enabled_at(name)
        yield table_error(
            Code.CONFLICT,
            at,
            f"{name} needs a watcherAddress in its args, or the scheduler panics: {first_name} in {first_profile.at} "
            f"already runs the one built-in load-watcher, which http://127.0.0.1:{_WATCHER_PORT} reaches",
        )
    yield from _port_problems(first_profile.build.request, first_name)


def _port_problems(request: ValidationRequest, plugin: str) -> Iterator[Problem]:
    for at, container in request.containers():
        for index, port in enumerate(list_at(container, "ports")):
            if dig(port, "containerPort") == _WATCHER_PORT and container.get("name") != names.CONTAINER:
                text = f"is also the port of the load-watcher that {plugin} starts; give it a watcherAddress instead"
                yield warning(Code.CONFLICT, at / "ports" / index / "containerPort", text)


class TargetLoadPackingArgs(TrimaranArgs):
    default_requests: dict[str, Quantity] = {"cpu": "1"}
    default_requests_multiplier: str = "1.5"
    target_utilization: Int64 = 40

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        if not is_float(self.default_requests_multiplier):
            text = f'is {show(self.default_requests_multiplier)}; use a number in quotes, such as "1.5"'
            yield error(Code.INVALID_VALUE, at / "defaultRequestsMultiplier", text)
        if self.target_utilization <= 0:
            yield _replaced(at / "targetUtilization", self.target_utilization, 40, "1 to 100")
        elif self.target_utilization > 100:
            yield warning(
                Code.OUT_OF_RANGE, at / "targetUtilization", f"is {self.target_utilization} percent; use 1 to 100"
            )

    def apply_defaults(self, build: Build) -> None:
        super().apply_defaults(build)
        if self.target_utilization <= 0:
            self.target_utilization = 40


class LoadVariationRiskBalancingArgs(TrimaranArgs):
    safe_variance_margin: Number = 1
    safe_variance_sensitivity: Number = 1

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        if self.safe_variance_margin < 0:
            yield _replaced(at / "safeVarianceMargin", self.safe_variance_margin, 1, "0 or more")
        if self.safe_variance_sensitivity < 0:
            yield _replaced(at / "safeVarianceSensitivity", self.safe_variance_sensitivity, 1, "0 or more")

    def apply_defaults(self, build: Build) -> None:
        super().apply_defaults(build)
        if self.safe_variance_margin < 0:
            self.safe_variance_margin = 1
        if self.safe_variance_sensitivity < 0:
            self.safe_variance_sensitivity = 1


class LowRiskOverCommitmentArgs(TrimaranArgs):
    smoothing_window_size: Int64 = 5
    risk_limit_weights: dict[str, Number] = omit_empty({})

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        if self.smoothing_window_size <= 0:
            yield _replaced(at / "smoothingWindowSize", self.smoothing_window_size, 5, "1 or more")
        for resource, weight in self.risk_limit_weights.items():
            if not 0 <= weight <= 1:
                yield _replaced(at / "riskLimitWeights" / resource, weight, 0.5, "0 to 1")

    def apply_defaults(self, build: Build) -> None:
        super().apply_defaults(build)
        if self.smoothing_window_size <= 0:
            self.smoothing_window_size = 5
        weights = self.risk_limit_weights or {"cpu": 0.5, "memory": 0.5}
        self.risk_limit_weights = {name: weight if 0 <= weight <= 1 else 0.5 for name, weight in weights.items()}


class PowerModel(Model):
    k0: Number = 0
    k1: Number = 0
    k2: Number = 0


class PeaksArgs(PluginArgs):
    """The args of Peaks. Upstream's struct tags are malformed, so the keys are the names of the Go fields."""

    watcher_address: str = omit_empty("", alias="WatcherAddress")
    node_power_model: dict[str, PowerModel] = omit_empty({}, alias="NodePowerModel")

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        if self.watcher_address:
            yield from _address_problems(at / "WatcherAddress", self.watcher_address)
        else:
            yield error(Code.REQUIRED, at / "WatcherAddress", "is missing; Peaks can use no other source of metrics")
        variables = [dig(variable, "name") for variable in list_at(build.request.own_container[1], "env")]
        if not self.node_power_model and "NODE_POWER_MODEL" not in variables:
            text = "is missing; Peaks does not start without it, unless the variable NODE_POWER_MODEL names a file"
            # A bare config does not show the environment, and an image of the user's own may set it.
            cannot_tell = build.request.bare or build.request.spec.workload.image
            yield (warning if cannot_tell else error)(Code.REQUIRED, at / "NodePowerModel", text)
