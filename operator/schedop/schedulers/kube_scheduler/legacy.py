"""Names from old releases, and what took their place."""

SEE_MIGRATE = "`schedop migrate` converts an old set-up"

_STRATEGY = "use NodeResourcesFit with scoringStrategy.type"
RETIRED_PLUGINS = {
    "NodeResourcesLeastAllocated": f"{_STRATEGY} LeastAllocated",
    "NodeResourcesMostAllocated": f"{_STRATEGY} MostAllocated",
    "RequestedToCapacityRatio": f"{_STRATEGY} RequestedToCapacityRatio",
    "SelectorSpread": "PodTopologySpread does its work",
    "DefaultPodTopologySpread": "PodTopologySpread does its work",
    "NodeLabel": "use NodeAffinity's addedAffinity",
    "ServiceAffinity": "use affinity in the Pods",
    "NodePreferAvoidPods": "use taints",
    "NodeResourceLimits": "nothing took its place",
} | dict.fromkeys(("AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits"), "NodeVolumeLimits does its work")

RETIRED_POINTS = {"unreserve": "is now part of reserve"}

_PLUGINS = "profiles[].plugins"
_AFFINITY_WEIGHT = "InterPodAffinity's hardPodAffinityWeight in profiles[].pluginConfig"
# Top-level fields of old configs and of Policy files.
RETIRED_FIELDS = {
    "algorithmSource": _PLUGINS,
    "predicates": _PLUGINS,
    "priorities": _PLUGINS,
    "plugins": _PLUGINS,
    "pluginConfig": "profiles[].pluginConfig",
    "schedulerName": "profiles[].schedulerName",
    "hardPodAffinitySymmetricWeight": _AFFINITY_WEIGHT,
    "disablePreemption": f"{_PLUGINS}.postFilter.disabled",
    "bindTimeoutSeconds": "VolumeBinding's bindTimeoutSeconds in profiles[].pluginConfig",
    "healthzBindAddress": "the secure port, which needs no setting",
    "metricsBindAddress": "the secure port, which needs no setting",
}

RETIRED_FLAGS = {
    **dict.fromkeys(
        ("algorithm-provider", "policy-config-file", "policy-configmap", "policy-configmap-namespace"),
        f"spec.config.{_PLUGINS}",
    ),
    "use-legacy-policy-config": f"spec.config.{_PLUGINS}",
    "scheduler-name": "spec.config.profiles[].schedulerName",
    "hard-pod-affinity-symmetric-weight": _AFFINITY_WEIGHT,
    "lock-object-name": "spec.config.leaderElection.resourceName, which the operator sets",
    "lock-object-namespace": "spec.config.leaderElection.resourceNamespace, which the operator sets",
    "address": "the secure port, which the operator sets",
    "port": "the secure port, which the operator sets",
}

# Flags that still exist but that a config file makes void, with the field that counts instead.
VOID_FLAGS = {
    "profiling": ("enableProfiling",),
    "contention-profiling": ("enableContentionProfiling",),
    "kube-api-content-type": ("clientConnection", "contentType"),
    "kube-api-qps": ("clientConnection", "qps"),
    "kube-api-burst": ("clientConnection", "burst"),
}
