"""The APIs that a feature gate makes the scheduler list. Without them its caches never fill."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.problems.codes import Code
from schedop.problems.problem import Problem, warning
from schedop.schedulers.base import DRA_GROUP, ApiResource, Dependency
from schedop.schedulers.gates import GATES
from schedop.schedulers.kube_scheduler.plugin import Build
from schedop.schedulers.table import table

DRA = "DynamicResourceAllocation"


class _Need(NamedTuple):
    gate: str
    first_minor: int
    last_minor: int
    api: str


_NEEDS = [
    _Need(DRA, 29, 30, "resource.k8s.io/v1alpha2/resourceclaims"),
    _Need(DRA, 31, 31, "resource.k8s.io/v1alpha3/resourceclaims"),
    _Need(DRA, 32, 33, "resource.k8s.io/v1beta1/resourceclaims"),
    _Need(DRA, 34, 37, "resource.k8s.io/v1/resourceclaims"),
    _Need("DRADeviceTaints", 33, 34, "resource.k8s.io/v1alpha3/devicetaintrules"),
    _Need("DRADeviceTaintRules", 35, 35, "resource.k8s.io/v1alpha3/devicetaintrules"),
    _Need("DRADeviceTaintRules", 36, 36, "resource.k8s.io/v1beta2/devicetaintrules"),
    _Need("DRADeviceTaintRules", 37, 37, "resource.k8s.io/v1/devicetaintrules"),
    _Need("GenericWorkload", 35, 35, "scheduling.k8s.io/v1alpha1/workloads"),
    _Need("GenericWorkload", 36, 36, "scheduling.k8s.io/v1alpha2/podgroups"),
    _Need("GenericWorkload", 37, 37, "scheduling.k8s.io/v1beta1/podgroups"),
    _Need("CompositePodGroup", 37, 37, "scheduling.k8s.io/v1alpha3/compositepodgroups"),
]


def gated_apis(build: Build) -> Iterator[Dependency]:
    for gate, first_minor, last_minor, api in _NEEDS:
        resource = ApiResource(*api.split("/"))
        is_on = gate in build.gates and (resource.group != DRA_GROUP or DRA in build.gates)
        if is_on and first_minor <= build.minor <= last_minor:
            way_out = "change spec.version" if table(build.minor).gates[gate].get("locked") else "turn the gate off"
            yield Dependency(resource, f"the feature gate {gate} needs it; enable it in the API server, or {way_out}")


def unused_api_problems(build: Build) -> Iterator[Problem]:
    if DRA not in build.gates and DRA_GROUP in build.request.installation.api_groups:
        text = f"is off, but the cluster serves {DRA_GROUP}; Pods with resource claims would be bound and never start"
        yield warning(Code.DYNAMIC_RESOURCES_OFF, GATES / DRA, text)
