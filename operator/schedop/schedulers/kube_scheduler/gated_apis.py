"""The APIs that a feature gate makes the scheduler list. Without them its caches never fill."""

from collections.abc import Iterator

from schedop.problems.codes import Code
from schedop.problems.problem import Problem, warning
from schedop.schedulers.base import DRA_GROUP, ApiResource, Dependency
from schedop.schedulers.gates import GATES
from schedop.schedulers.kube_scheduler.plugin import Build
from schedop.schedulers.table import table

DRA = "DynamicResourceAllocation"


# The API of each gate, by the first minor that lists it. An API holds until the next entry, and None ends the need.
_APIS: dict[str, dict[int, str | None]] = {
    DRA: {
        29: "resource.k8s.io/v1alpha2/resourceclaims",
        31: "resource.k8s.io/v1alpha3/resourceclaims",
        32: "resource.k8s.io/v1beta1/resourceclaims",
        34: "resource.k8s.io/v1/resourceclaims",
    },
    "DRADeviceTaints": {33: "resource.k8s.io/v1alpha3/devicetaintrules", 35: None},
    "DRADeviceTaintRules": {
        35: "resource.k8s.io/v1alpha3/devicetaintrules",
        36: "resource.k8s.io/v1beta2/devicetaintrules",
        37: "resource.k8s.io/v1/devicetaintrules",
    },
    "GenericWorkload": {
        35: "scheduling.k8s.io/v1alpha1/workloads",
        36: "scheduling.k8s.io/v1alpha2/podgroups",
        37: "scheduling.k8s.io/v1beta1/podgroups",
    },
    "CompositePodGroup": {37: "scheduling.k8s.io/v1alpha3/compositepodgroups"},
}


def gated_apis(build: Build) -> Iterator[Dependency]:
    known = table(build.minor).gates
    for gate, by_minor in _APIS.items():
        api = by_minor.get(max((minor for minor in by_minor if minor <= build.minor), default=0))
        if api is None or gate not in build.gates:
            continue
        resource = ApiResource(*api.split("/"))
        if resource.group != DRA_GROUP or DRA in build.gates:
            way_out = "turn the gate off" if gate in known and not known[gate].get("locked") else "change spec.version"
            yield Dependency(resource, f"the feature gate {gate} needs it; enable it in the API server, or {way_out}")


def unused_api_problems(build: Build) -> Iterator[Problem]:
    if DRA not in build.gates and DRA_GROUP in build.request.installation.api_groups:
        text = f"is off, but the cluster serves {DRA_GROUP}; Pods with resource claims would be bound and never start"
        yield warning(Code.DYNAMIC_RESOURCES_OFF, GATES / DRA, text)
