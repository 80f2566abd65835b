"""Every problem code, with its entry in the docs."""

from enum import StrEnum
from typing import Self


class Code(StrEnum):
    advice: str

    def __new__(cls, word: str, advice: str = "") -> Self:
        member = str.__new__(cls, word)
        member._value_ = word
        member.advice = advice
        return member

    UNKNOWN_FIELD = (
        "UnknownField",
        "No such field at this place in this version. Names are case-sensitive. Fix the spelling or the "
        "indentation. Only a warning for KAI, which ignores such keys, and for a release newer than any known.",
    )
    WRONG_TYPE = (
        "WrongType",
        "The value has another type than the field. YAML reads `no`, `n`, `on` and `1e3` as booleans and "
        "numbers, so quote them where text is meant.",
    )
    OUT_OF_RANGE = "OutOfRange", "Use a number in the range that the message gives."
    INVALID_VALUE = "InvalidValue", "Use one of the values, or the form, that the message gives."
    REQUIRED = "Required", "Add the field."
    DUPLICATE = "Duplicate", "Something that must be unique is there twice. Remove one."
    CONFLICT = "Conflict", "Two settings exclude each other. Change one of the settings."
    UNREADABLE = "Unreadable", "`schedop validate` cannot read the file, or it is past a limit. The message says why."
    TOO_DEEP = "TooDeep", "The spec is nested more than 64 levels deep. Flatten it."
    TOO_LARGE = (
        "TooLarge",
        "The cluster could not store this revision. A revision holds the spec twice, as written and as rendered, so a "
        "spec may have about 700 KB. Move large values into a ConfigMap or Secret, and mount it.",
    )
    LEGACY = (
        "Legacy",
        "A flag, field or `apiVersion` of an old release. Use the modern field, or run `schedop migrate`.",
    )
    UNKNOWN_PLUGIN = (
        "UnknownPlugin",
        "This scheduler release has no such plugin. Fix the name, change `scheduler`, or list a plugin of your own "
        "image under `customPlugins`.",
    )
    UNKNOWN_ACTION = "UnknownAction", "KAI has no such action. Fix the name, or list it under `customPlugins`."
    WRONG_EXTENSION_POINT = "WrongExtensionPoint", "Move the plugin to a point it implements, or to `multiPoint`."
    QUEUE_SORT = (
        "QueueSort",
        "All profiles need the same, single queue-sort plugin. Disable `PrioritySort` to use another.",
    )
    NO_BINDER = "NoBinder", "Keep `DefaultBinder` or another bind plugin enabled."
    MISSING_STEP = (
        "MissingStep",
        "A plugin runs at one extension point without another that it depends on. The scheduler would start and "
        "then fail Pods. Enable both, or disable the plugin under `multiPoint`.",
    )
    CANNOT_SCHEDULE = (
        "CannotSchedule",
        "The scheduler would pass its own checks and then place no Pod. Follow the message.",
    )
    STALLS = (
        "Stalls",
        "The scheduler would start, and then stop or stall at the next hand-over, crash or busy minute. Use a value in "
        "the range that the message gives. Only a warning for a bare config.",
    )
    UNKNOWN_FLAG = "UnknownFlag", "This release has no such flag. Write flags without dashes."
    RESERVED = "Reserved", "The operator depends on this setting. The message says what to use instead."
    UNKNOWN_FEATURE_GATE = "UnknownFeatureGate", "This release has no such gate. Remove it or fix the name."
    LOCKED_FEATURE_GATE = "LockedFeatureGate", "The gate can no longer be changed. Remove it."
    UNSUPPORTED_VERSION = "UnsupportedVersion", "Set `version` to a release in the range that the message gives."
    LEASE_CHANGE = (
        "LeaseChange",
        "The edit would move a serving profile to another Lease, so two leaders would run during the rollout. "
        "Delete the profile and its Deployment, and create the profile again.",
    )
    REJECTED_WORKLOAD = (
        "RejectedWorkload",
        "The API server or Pod Security refuses the Pod. Its words are in the message.",
    )

    REPLACED = (
        "Replaced",
        "The operator or the scheduler uses another value than yours. Remove the field or correct it.",
    )
    IGNORED = "Ignored", "The setting has no effect. Remove it, or follow the message."
    IGNORED_FLAG = "IgnoredFlag", "The scheduler ignores this flag beside a config file. Set the field in the message."
    UNUSED_ARGS = "UnusedArgs", "These args reach no plugin. Enable the plugin, fix its name or remove them."
    DISABLES_NOTHING = (
        "DisablesNothing",
        "No such plugin runs at this point, so the one you meant stays on. Fix the entry.",
    )
    IGNORED_WEIGHT = "IgnoredWeight", "A weight counts only for a score plugin, under `score` or `multiPoint`. Move it."
    WEIGHT_RESET = "WeightReset", "Enabling a default plugin again resets its weight to 1. Write the weight you want."
    IGNORED_SHAPE = (
        "IgnoredShape",
        "Only `RequestedToCapacityRatio` reads a shape. Change the type or remove the shape.",
    )
    SAFETY_FILTER_OFF = (
        "SafetyFilterOff",
        "Pods may be sent to nodes that cannot or must not run them. To stop only a plugin's scoring, disable it "
        "under `score`.",
    )
    NO_SCORING = "NoScoring", "Nothing ranks the nodes, so the first one that fits wins. Enable a score plugin."
    SCORES_ONLY_EXTENDED = (
        "ScoresOnlyExtendedResources",
        "Pods that ask for none of these resources get the same score on every node. Add `cpu` and `memory` with a "
        "low weight.",
    )
    PACKING_OPPOSED = (
        "PackingOpposed",
        "Default spreading pulls each workload over all nodes, so `MostAllocated` alone empties few nodes. With "
        "several zones, spread [only over the zones](../../examples/bin-packing-across-zones.yaml). A higher weight "
        "for packing does not help. "
        "For `TargetLoadPacking`, disable the scorers that the message names.",
    )
    SPREADING_OFF = (
        "SpreadingOff",
        "Nothing keeps a workload's Pods apart unless they ask for it, so one node's failure can take them all. Keep a "
        "default constraint for nodes. `schedop simulate` names the workloads that it would hit.",
    )
    NO_SIDECAR = "NoSidecar", "Nothing listens on the Pod's loopback. Add the extender under `workload.podTemplate`."
    FILE_NOT_MOUNTED = (
        "FileNotMounted",
        "Mount the file, in a profile through `workload.podTemplate`, unless your image holds it.",
    )
    DROPS_SCHEDULER_NAME = (
        "DropsSchedulerName",
        "From `schedop diff`: the change takes effect only once [the name is no longer in "
        "use](resource.md#scheduler-names). With this code under `ignoreWarnings`, an edit does not wait.",
    )
    VERSION_SKEW = (
        "VersionSkew",
        "Kubernetes supports a scheduler of the API server's minor or the one before. Change `version`, or remove "
        "it to follow the cluster.",
    )
    NEXT_VERSION_REFUSES = (
        "NextVersionRefuses",
        "The next minor refuses this. Change it before you upgrade the cluster.",
    )
    UNKNOWN_VERSION = (
        "UnknownVersion",
        "The release is newer than any that schedop knows. The config is passed on without defaults, and whatever "
        "rests on an older release's plugins, flags or gates is only a warning. Upgrade schedop.",
    )
    UNPUBLISHED_VERSION = (
        "UnpublishedVersion",
        "scheduler-plugins publishes images of a few patches only. Use one that the message names, or set "
        "`workload.image`.",
    )
    DYNAMIC_RESOURCES_OFF = (
        "DynamicResourcesOff",
        "The cluster has dynamic resource allocation and this scheduler does not. Set "
        "`featureGates.DynamicResourceAllocation: true`, or send it no Pods with resource claims.",
    )
    OUTDATED_DEFAULTS = (
        "OutdatedDefaults",
        "The scheduler runs as an earlier schedop rendered it, and its next rollout will change the fields in the "
        "message. To start one now, add an annotation under `workload.podTemplate.metadata`.",
    )
    NOT_PROVED = (
        "NotProved",
        "KAI has no [proof](rollouts.md), so its edits roll out unproved. Set `rollout.proof: false` to accept that.",
    )
    HIDDEN_FROM_AUTOSCALERS = (
        "HiddenFromAutoscalers",
        "The profile filters nodes in a way that [node autoscalers](../guides/do-you-need-it.md#autoscalers) do not "
        "simulate. Put the rule on the Pods instead, or ignore this warning if no autoscaler adds your nodes.",
    )
    ROUTE_CHANGES_PLACEMENT = (
        "RouteChangesPlacement",
        "A route leads to a profile that does more than score nodes. One mistake in such a profile can leave every "
        "routed Pod Pending, and a Pod that falls back to the default scheduler misses the profile's rules. Let the "
        "Pods name the scheduler instead. If you accept the risk, keep an extender's own Pods out of the route.",
    )
    PODS_STUCK = (
        "PodsStuck",
        "The named Pods have had a scheduler error, or have been passed over, for a minute. No check has found a fault "
        "in the scheduler, so the cause is most likely in those Pods. Read their Events, or ask `schedop why`.",
    )
    ROUTE_OVERLAP = (
        "RouteOverlap",
        "Two routes could select one Pod. The profile whose name sorts first gets it. Make the selectors exclude each "
        "other, or accept that.",
    )
    EXTENDER_BLOCKS_ITSELF = (
        "ExtenderBlocksItself",
        "For a default scheduler's config: while the extender is down no Pod is placed, so its own Pods must not wait "
        "for this scheduler. Follow the message.",
    )
    STOCK_IMAGE = (
        "StockImage",
        "Upstream's image lacks your plugins, so the scheduler would not start. Set `workload.image` to your build.",
    )
    NAME_CONFLICT = (
        "SchedulerNameConflict",
        "From `schedop validate`: two profiles in its input use one scheduler name or Lease, and in one cluster the "
        "later would stall. Rename one, or check each cluster's files on their own. For a hand-written scheduler, set "
        "`leaderElection.resourceName`.",
    )
    MISSING_RIGHT = (
        "MissingRight",
        "From `schedop validate`: the roles in its input lack what this release needs. Add the rule, or give it the "
        "file with the other bindings too.",
    )
    WRONG_PROBE = (
        "WrongProbe",
        "From `schedop validate`: a hand-written Pod's probe cannot pass. Ask `/healthz` over HTTPS on port 10259.",
    )
    NO_METRICS_SOURCE = "NoMetricsSource", "Give the Trimaran plugin a `watcherAddress` or a complete `metricProvider`."
    INSECURE_TLS = "InsecureTLS", "Certificates are not checked. Follow the message to turn the check on."
    SECRET_IN_CONFIG = (
        "SecretInConfig",
        "Whoever may view objects in `schedop-schedulers` could read this credential. Follow the message to move it.",
    )
    DROPS_DEFAULT_PLUGINS = (
        "DropsDefaultPlugins",
        "KAI's `tiers` replaces the whole default list. Add the missing plugins.",
    )


# These settings are legal, and harmful unless the user means them. Each is an error until `ignoreWarnings` lists it.
RISKS = (
    Code.SAFETY_FILTER_OFF,
    Code.DYNAMIC_RESOURCES_OFF,
    Code.SECRET_IN_CONFIG,
    Code.INSECURE_TLS,
    Code.ROUTE_CHANGES_PLACEMENT,
)
