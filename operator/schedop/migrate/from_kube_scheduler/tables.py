"""What became of each old name. The tables in docs/commands/migrate.md are generated from these."""

from typing import NamedTuple

FIT, SPREAD, VOLUME_LIMITS = "NodeResourcesFit", "PodTopologySpread", "NodeVolumeLimits"


class Removed(NamedTuple):
    why: str
    is_loss: bool = False


# The plugins that the last releases with Policy files built from each predicate and priority.
PREDICATES = {
    "CheckNodeUnschedulable": ["NodeUnschedulable"],
    "GeneralPredicates": [FIT, "NodeName", "NodePorts", "NodeAffinity"],
    "HostName": ["NodeName"],
    "PodFitsHostPorts": ["NodePorts"],
    "PodFitsPorts": ["NodePorts"],
    "MatchNodeSelector": ["NodeAffinity"],
    "PodFitsResources": [FIT],
    "NoDiskConflict": ["VolumeRestrictions"],
    "PodToleratesNodeTaints": ["TaintToleration"],
    "CheckNodeLabelPresence": ["NodeLabel"],
    "CheckServiceAffinity": ["ServiceAffinity"],
    "MaxEBSVolumeCount": ["EBSLimits"],
    "MaxGCEPDVolumeCount": ["GCEPDLimits"],
    "MaxAzureDiskVolumeCount": ["AzureDiskLimits"],
    "MaxCinderVolumeCount": ["CinderLimits"],
    "MaxCSIVolumeCountPred": [VOLUME_LIMITS],
    "CheckVolumeBinding": ["VolumeBinding"],
    "NoVolumeZoneConflict": ["VolumeZone"],
    "EvenPodsSpread": [SPREAD],
    "MatchInterPodAffinity": ["InterPodAffinity"],
}
# These ran whatever the Policy said.
MANDATORY_FILTERS = ["NodeUnschedulable", "TaintToleration"]
PRIORITIES = {
    "LeastRequestedPriority": "NodeResourcesLeastAllocated",
    "MostRequestedPriority": "NodeResourcesMostAllocated",
    "RequestedToCapacityRatioPriority": "RequestedToCapacityRatio",
    "BalancedResourceAllocation": "NodeResourcesBalancedAllocation",
    "SelectorSpreadPriority": "SelectorSpread",
    "ServiceSpreadingPriority": "SelectorSpread",
    "EvenPodsSpreadPriority": SPREAD,
    "InterPodAffinityPriority": "InterPodAffinity",
    "NodeAffinityPriority": "NodeAffinity",
    "TaintTolerationPriority": "TaintToleration",
    "ImageLocalityPriority": "ImageLocality",
    "NodePreferAvoidPodsPriority": "NodePreferAvoidPods",
    "ResourceLimitsPriority": "NodeResourceLimits",
}
POLICY_ARGUMENTS = {
    "labelsPresence": "NodeLabel",
    "labelPreference": "NodeLabel",
    "serviceAffinity": "ServiceAffinity",
    "serviceAntiAffinity": "ServiceAffinity",
    "requestedToCapacityRatioArguments": "RequestedToCapacityRatio",
}
_BY_TAINTS = Removed("nodes get a taint for this, which TaintToleration respects")
GONE_POLICY_NAMES = {
    "CheckNodeCondition": _BY_TAINTS,
    "CheckNodeMemoryPressure": _BY_TAINTS,
    "CheckNodeDiskPressure": _BY_TAINTS,
    "CheckNodePIDPressure": _BY_TAINTS,
    "PodToleratesNodeNoExecuteTaints": Removed("TaintToleration covers it"),
    "EqualPriority": Removed("it gave every node the same score"),
}

STRATEGIES = {
    "NodeResourcesLeastAllocated": "LeastAllocated",
    "NodeResourcesMostAllocated": "MostAllocated",
    "RequestedToCapacityRatio": "RequestedToCapacityRatio",
}
PROVIDERS = {
    "DefaultProvider": "NodeResourcesLeastAllocated",
    "ClusterAutoscalerProvider": "NodeResourcesMostAllocated",
}
SUCCESSORS = {
    "SelectorSpread": SPREAD,
    "DefaultPodTopologySpread": SPREAD,
    "NodeLabel": "NodeAffinity",
    **dict.fromkeys(("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"), VOLUME_LIMITS),
}
GONE_PLUGINS = {
    "ServiceAffinity": Removed("has no equivalent; give the Pods podAffinity or topologySpreadConstraints", True),
    "NodePreferAvoidPods": Removed("has no equivalent; taint those nodes with PreferNoSchedule", True),
    "NodeResourceLimits": Removed("has no equivalent; nothing scores by limits now", True),
}

_SECURE_PORT = Removed("health and metrics are served on port 10259")
_LEASE = Removed("the operator gives each profile a Lease of its own")
_ACCOUNT = Removed("the scheduler connects with its ServiceAccount")
GONE_FIELDS: dict[tuple[str, ...], Removed] = {
    ("healthzBindAddress",): _SECURE_PORT,
    ("metricsBindAddress",): _SECURE_PORT,
    ("failureDomains",): Removed("no release that reads this file used it"),
    ("clientConnection", "kubeconfig"): _ACCOUNT,
    ("leaderElection", "leaderElect"): Removed("the election is always on"),
    **{
        ("leaderElection", field): _LEASE
        for field in ("resourceLock", "resourceName", "resourceNamespace", "lockObjectName", "lockObjectNamespace")
    },
}
# Fields of old configs and flags that are now one plugin's argument.
MOVED_TO_ARGS = {
    "hardPodAffinitySymmetricWeight": ("InterPodAffinity", "hardPodAffinityWeight"),
    "bindTimeoutSeconds": ("VolumeBinding", "bindTimeoutSeconds"),
}

_LOGGING = "add-dir-header alsologtostderr log-backtrace-at log-dir log-file log-file-max-size logtostderr one-output"
GONE_FLAGS = {
    **dict.fromkeys(("address", "port", "bind-address", "secure-port"), _SECURE_PORT),
    **dict.fromkeys(("kubeconfig", "master", "authentication-kubeconfig", "authorization-kubeconfig"), _ACCOUNT),
    "leader-elect": GONE_FIELDS["leaderElection", "leaderElect"],
    **dict.fromkeys(("lock-object-name", "lock-object-namespace"), _LEASE),
    **{f"leader-elect-resource-{part}": _LEASE for part in ("lock", "name", "namespace")},
    **dict.fromkeys(
        f"{_LOGGING} skip-headers skip-log-headers stderrthreshold experimental-logging-sanitization".split(),
        Removed("the scheduler logs to standard error"),
    ),
    "write-config-to": Removed("`schedop render --only config` prints the config"),
}
# Flags that set a field of the config, with their pflag type.
FLAG_FIELDS = {
    "scheduler-name": (("schedulerName",), "string"),
    "hard-pod-affinity-symmetric-weight": (("hardPodAffinitySymmetricWeight",), "int32"),
    "profiling": (("enableProfiling",), "bool"),
    "contention-profiling": (("enableContentionProfiling",), "bool"),
    "kube-api-content-type": (("clientConnection", "contentType"), "string"),
    "kube-api-qps": (("clientConnection", "qps"), "float32"),
    "kube-api-burst": (("clientConnection", "burst"), "int32"),
    "leader-elect-lease-duration": (("leaderElection", "leaseDuration"), "duration"),
    "leader-elect-renew-deadline": (("leaderElection", "renewDeadline"), "duration"),
    "leader-elect-retry-period": (("leaderElection", "retryPeriod"), "duration"),
}
POLICY_FLAGS = [
    "use-legacy-policy-config",
    "policy-config-file",
    "policy-configmap",
    "policy-configmap-namespace",
    "algorithm-provider",
]
