"""Lets a scheduler of another minor stand in for the cluster's: its feature gates, and the features that it lacks."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from schedop.schedulers.table import removed_gates, table
from schedop.snapshot import kinds
from schedop.snapshot.fields.devices import Device
from schedop.snapshot.fields.pods import PodObject, PodSpec
from schedop.snapshot.snapshot import Snapshot

# Earlier releases read other versions of the kinds for devices.
_FIRST_WITH_DEVICES_V1 = 34


class _Input(NamedTuple):
    snapshot: Snapshot
    pods: list[PodObject]
    specs: list[PodSpec]

    @property
    def devices(self) -> list[Device]:
        return [
            device
            for resource_slice in self.snapshot.of(kinds.SLICE)
            for device in resource_slice["spec"].get("devices", [])
        ]


def _needs_a_declared_feature(spec: PodSpec) -> bool:
    rules = (
        rule
        for container in (*spec["containers"], *spec.get("initContainers", []))
        for rule in container.get("restartPolicyRules", [])
    )
    has_own_users = spec.get("hostNetwork", False) and not spec.get("hostUsers", True)
    return has_own_users or any(rule.get("action") == "RestartAllContainers" for rule in rules)


# The gates that change where a Pod fits, each with whether an input uses the feature.
_FEATURES: dict[str, Callable[[_Input], bool]] = {
    "PodLevelResources": lambda found: any(spec.get("resources") for spec in found.specs),
    "InPlacePodVerticalScaling": lambda found: any(
        "resources" in status and "waiting" not in status.get("state", {})
        for pod in found.pods
        for status in pod.get("status", {}).get("containerStatuses", [])
    ),
    "InPlacePodLevelResourcesVerticalScaling": lambda found: any(
        pod["status"]["resources"].get("requests") != pod["spec"].get("resources", {}).get("requests")
        for pod in found.pods
        if "resources" in pod.get("status", {})
    ),
    "NodeDeclaredFeatures": lambda found: any(map(_needs_a_declared_feature, found.specs)),
    "TaintTolerationComparisonOperators": lambda found: any(
        toleration.get("operator") in ("Gt", "Lt") for spec in found.specs for toleration in spec.get("tolerations", [])
    ),
    "VolumeLimitScaling": lambda found: any(
        driver.get("spec", {}).get("preventPodSchedulingIfMissing") for driver in found.snapshot.of(kinds.CSI_DRIVER)
    ),
    "DynamicResourceAllocation": lambda found: any(spec.get("resourceClaims") for spec in found.specs),
    "DRAExtendedResource": lambda found: any(
        device_class.get("spec", {}).get("extendedResourceName")
        for device_class in found.snapshot.of(kinds.DEVICE_CLASS)
    ),
    "DRADeviceTaints": lambda found: any(device.get("taints") for device in found.devices),
    "DRADeviceTaintRules": lambda found: bool(found.snapshot.of(kinds.DEVICE_TAINT_RULE)),
    "DRAPartitionableDevices": lambda found: any(device.get("consumesCounters") for device in found.devices),
    "DRAConsumableCapacity": lambda found: any(device.get("allowMultipleAllocations") for device in found.devices),
}


def _is_on(gate: str, minor: int) -> bool:
    """Return a gate's default. A gate that a release no longer lists is always on there."""
    if gate in table(minor).gates:
        return table(minor).gates[gate]["default"]
    return gate in removed_gates(minor)


def _can_turn_on(gate: str, minor: int) -> bool:
    if gate.startswith(("DRA", "DynamicResource")) and minor < _FIRST_WITH_DEVICES_V1:
        return False
    return gate in table(minor).gates or _is_on(gate, minor)


def stand_in_gates(wanted: int, actual: int, given: Mapping[str, bool]) -> tuple[dict[str, bool], list[str]]:
    """Return the gates that make the minor `actual` act as `wanted`, and the features that `actual` cannot have."""
    gates, lacking = {}, []
    for gate in _FEATURES:
        is_on = given.get(gate, _is_on(gate, wanted))
        if is_on and not _can_turn_on(gate, actual):
            lacking.append(gate)
        elif is_on != _is_on(gate, actual) and not table(actual).gates.get(gate, {"locked": True}).get("locked"):
            gates[gate] = is_on
    return gates, lacking


def features_in_use(gates: Iterable[str], snapshot: Snapshot) -> list[str]:
    """Return those of the features that the snapshot's Pods, templates, devices or drivers use."""
    pods = snapshot.of(kinds.POD)
    workloads = (workload for kind in kinds.WORKLOAD_KINDS.values() for workload in snapshot.of(kind))
    templates = (workload.get("spec", {}).get("template", {}) for workload in workloads)
    found = _Input(
        snapshot,
        pods,
        [*(pod["spec"] for pod in pods), *(template["spec"] for template in templates if "spec" in template)],
    )
    return [gate for gate in gates if _FEATURES[gate](found)]
