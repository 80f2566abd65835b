"""VolumeBinding and DynamicResources: the plugins that wait for something to be attached."""

from collections.abc import Iterator
from typing import ClassVar

from schedop.gojson.decoding import Int64
from schedop.gojson.gotypes import SECOND, Duration, nanoseconds
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, table_error
from schedop.schedulers.kube_scheduler.args.resources import ShapePoint, shape_problems
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs

_FILTER_GATES = {"DRASchedulerFilterTimeout"}
_BINDING_GATES = {"DRADeviceBindingConditions", "DRAResourceClaimDeviceStatus"}


def capacity_gate(minor: int) -> str:
    return "StorageCapacityScoring" if minor >= 33 else "VolumeCapacityPriority"


class VolumeBindingArgs(PluginArgs):
    bind_timeout_seconds: Int64 = 600
    shape: list[ShapePoint] | None = None

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from in_range(at / "bindTimeoutSeconds", self.bind_timeout_seconds, 0)
        gate = capacity_gate(build.minor)
        if gate not in build.gates and self.shape is not None:
            text = f"needs the feature gate {gate}; turn it on or remove the shape"
            yield table_error(Code.CONFLICT, at / "shape", text)
        elif self.shape:
            yield from shape_problems(self.shape, at / "shape")

    def apply_defaults(self, build: Build) -> None:
        if capacity_gate(build.minor) in build.gates and not self.shape:
            # 1.33 turned the default around, to prefer the node with the most free space.
            empty, full = (10, 0) if build.minor >= 33 else (0, 10)
            self.shape = [ShapePoint(utilization=0, score=empty), ShapePoint(utilization=100, score=full)]


class DynamicResourcesArgs(PluginArgs):
    filter_timeout: Duration | None = None

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from _timeout_problems(at / "filterTimeout", self.filter_timeout, 0, _FILTER_GATES - build.gates)

    def apply_defaults(self, build: Build) -> None:
        if build.gates >= _FILTER_GATES:
            self.filter_timeout = self.filter_timeout or "10s"


class DynamicResourcesArgs135(DynamicResourcesArgs):
    binding_timeout: Duration | None = None

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        yield from _timeout_problems(at / "bindingTimeout", self.binding_timeout, 1, _BINDING_GATES - build.gates)

    def apply_defaults(self, build: Build) -> None:
        super().apply_defaults(build)
        if build.gates >= _BINDING_GATES:
            self.binding_timeout = self.binding_timeout or "10m0s"


def _timeout_problems(at: FieldPath, timeout: str | None, least: int, gates_off: set[str]) -> Iterator[Problem]:
    if timeout and gates_off:
        yield table_error(Code.CONFLICT, at, f"needs the feature gate {' and '.join(sorted(gates_off))}, which is off")
    elif timeout and nanoseconds(timeout) < least * SECOND:
        yield error(Code.OUT_OF_RANGE, at, f"is {timeout}; use {least}s or more")
