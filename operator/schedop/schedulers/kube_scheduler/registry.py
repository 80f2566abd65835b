"""The in-tree plugins of each minor."""

from functools import cache

from schedop.schedulers.kube_scheduler.args.attachments import (
    DynamicResourcesArgs,
    DynamicResourcesArgs135,
    VolumeBindingArgs,
)
from schedop.schedulers.kube_scheduler.args.placement import (
    InterPodAffinityArgs,
    NodeAffinityArgs,
    PodTopologySpreadArgs,
)
from schedop.schedulers.kube_scheduler.args.preemption import DefaultPreemptionArgs
from schedop.schedulers.kube_scheduler.args.resources import NodeResourcesBalancedAllocationArgs, NodeResourcesFitArgs
from schedop.schedulers.kube_scheduler.plugin import Plugin, Registry
from schedop.schedulers.table import NEWEST, OLDEST, table

# From 1.31, naming one of these at an extension point or in pluginConfig is refused.
CLOUD_VOLUME_LIMITS = ("AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits")

# A plugin fails at a later extension point without the state from these earlier points.
# test_missing_steps.py proves each on the real binary.
_FILTER = {"filter": ["preFilter"]}
_SCORE = {"score": ["preScore"]}
_VOLUMES = {"filter": ["preFilter"], "reserve": ["preFilter"], "preBind": ["preFilter", "reserve"]}
_DEVICES = _VOLUMES | {"reserve": ["preFilter", "filter"], "score": ["preFilter"]}

# By the first minor that has them.
_DEVICE_ARGS = {34: DynamicResourcesArgs, 35: DynamicResourcesArgs135}

_KNOWN = {
    "DefaultPreemption": Plugin((), DefaultPreemptionArgs),
    "InterPodAffinity": Plugin((), InterPodAffinityArgs, _FILTER | _SCORE),
    "NodeAffinity": Plugin((), NodeAffinityArgs),
    "NodeDeclaredFeatures": Plugin((), None, _FILTER, gate="NodeDeclaredFeatures"),
    "NodePorts": Plugin((), None, _FILTER),
    "NodeResourcesBalancedAllocation": Plugin((), NodeResourcesBalancedAllocationArgs),
    "NodeResourcesFit": Plugin((), NodeResourcesFitArgs, _FILTER),
    "PodTopologySpread": Plugin((), PodTopologySpreadArgs, _FILTER | _SCORE),
    "TaintToleration": Plugin((), None, _SCORE),
    "VolumeBinding": Plugin((), VolumeBindingArgs, _VOLUMES),
    "VolumeRestrictions": Plugin((), None, _FILTER),
}


@cache
def in_tree(minor: int) -> Registry:
    points = table(minor).plugins
    if minor == 31:  # Still registered, and so still accepted under multiPoint.
        points = points | {name: table(30).plugins[name] for name in CLOUD_VOLUME_LIMITS}
    dra_args = _DEVICE_ARGS.get(min(minor, max(_DEVICE_ARGS)))
    known = _KNOWN | {"DynamicResources": Plugin((), dra_args, _DEVICES, gate="DynamicResourceAllocation")}
    return {name: known.get(name, Plugin(()))._replace(points=implemented) for name, implemented in points.items()}


@cache
def in_tree_names() -> frozenset[str]:
    """Return the names of the in-tree plugins of all known minors."""
    return frozenset(name for minor in range(OLDEST, NEWEST + 1) for name in table(minor).plugins)
