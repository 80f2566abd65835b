"""The args of scheduler-plugins' plugins, apart from Trimaran's."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from schedop.gojson.decoding import Int32, Int64, Model, omit_empty
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, one_of, warning
from schedop.schedulers.kube_scheduler.args.preemption import DefaultPreemptionArgs
from schedop.schedulers.kube_scheduler.args.resources import ResourceWeight, resource_problems, with_default_weights
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs


class CoschedulingArgs(PluginArgs):
    permit_waiting_time_seconds: Int64 = 60
    pod_group_backoff_seconds: Int64 = 0

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from in_range(at / "podGroupBackoffSeconds", self.pod_group_backoff_seconds, 0)
        for problem in in_range(at / "permitWaitingTimeSeconds", self.permit_waiting_time_seconds, 0):
            yield problem if build.minor >= 32 else problem._replace(severity="Warning")  # Unchecked before v0.32.


class CoschedulingArgs034(CoschedulingArgs):
    pod_group_reject_percentage: Int32 = 10

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        yield from in_range(at / "podGroupRejectPercentage", self.pod_group_reject_percentage, 0, 100)


class NodeResourcesAllocatableArgs(PluginArgs):
    mode: str = "Least"
    resources: list[ResourceWeight] = omit_empty([])

    def apply_defaults(self, build: Build) -> None:
        self.mode = self.mode or "Least"
        # CPU counts in millicores and memory in bytes, so this makes a millicore worth a MiB.
        self.resources = self.resources or [
            ResourceWeight(name="cpu", weight=2**20),
            ResourceWeight(name="memory", weight=1),
        ]

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from one_of(at / "mode", self.mode or "Least", ["Least", "Most"])
        for index, resource in enumerate(self.resources):
            yield from in_range(at / "resources" / index / "weight", resource.weight, 1)


class TopologyScoring(Model):
    type: str = ""
    resources: list[ResourceWeight] = omit_empty([])


class TopologyCache(Model):
    foreign_pods_detect: str = "All"
    resync_method: str = "Autodetect"
    informer_mode: str = "Dedicated"
    resync_scope: str | None = None


class NodeResourceTopologyMatchArgs(PluginArgs):
    scoring_strategy: TopologyScoring = Field(default_factory=lambda: TopologyScoring(type="LeastAllocated"))
    cache_resync_period_seconds: Int64 | None = None
    discard_reserved_nodes: bool = omit_empty(False)
    cache: TopologyCache = Field(default_factory=TopologyCache)

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        strategy, cache = self.scoring_strategy, self.cache
        strategies = ["LeastAllocated", "MostAllocated", "BalancedAllocation", "LeastNUMANodes"]
        yield from one_of(at / "scoringStrategy" / "type", strategy.type, strategies)
        yield from resource_problems(strategy.resources, at / "scoringStrategy" / "resources")
        for field, value, choices in (
            ("foreignPodsDetect", cache.foreign_pods_detect, ["None", "All", "OnlyExclusiveResources"]),
            ("resyncMethod", cache.resync_method, ["Autodetect", "All", "OnlyExclusiveResources"]),
            ("informerMode", cache.informer_mode, ["Shared", "Dedicated"]),
            ("resyncScope", cache.resync_scope or "All", ["All", "OnlyResources"]),
        ):
            # Upstream starts with any word here.
            yield from (
                problem._replace(severity="Warning") for problem in one_of(at / "cache" / field, value, choices)
            )
        if self.discard_reserved_nodes and self.cache_resync_period_seconds:
            yield warning(Code.IGNORED, at / "cacheResyncPeriodSeconds", "has no effect beside discardReservedNodes")

    def apply_defaults(self, build: Build) -> None:
        self.scoring_strategy.resources = with_default_weights(self.scoring_strategy.resources)


class NodeResourceTopologyMatchArgs035(NodeResourceTopologyMatchArgs):
    preemption_mode: str = "Disabled"

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from super().problems(at, build)
        yield from one_of(at / "preemptionMode", self.preemption_mode, ["Disabled", "Enabled"])


class NodeMetadataArgs(PluginArgs):
    metadata_key: str = omit_empty("")
    metadata_source: str = omit_empty("")
    metadata_type: str = omit_empty("")
    scoring_strategy: str = omit_empty("")
    timestamp_format: str = omit_empty("")

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        strategies = {"Number": ["Highest", "Lowest"], "Timestamp": ["Newest", "Oldest"]}
        if not self.metadata_key:
            yield error(Code.REQUIRED, at / "metadataKey", "is missing; name the nodes' label or annotation")
        yield from one_of(at / "metadataSource", self.metadata_source, ["Label", "Annotation"])
        yield from one_of(at / "metadataType", self.metadata_type, strategies)
        fitting = strategies.get(self.metadata_type, [*strategies["Number"], *strategies["Timestamp"]])
        yield from one_of(at / "scoringStrategy", self.scoring_strategy, fitting)
        if self.timestamp_format and self.metadata_type != "Timestamp":
            yield warning(Code.IGNORED, at / "timestampFormat", "has no effect unless metadataType is Timestamp")

    def apply_defaults(self, build: Build) -> None:
        if self.metadata_type == "Timestamp":
            self.timestamp_format = self.timestamp_format or "2006-01-02T15:04:05Z07:00"


class PreemptionTolerationArgs(DefaultPreemptionArgs):
    checked_when_unused: ClassVar[bool] = False


class TopologicalSortArgs(PluginArgs):
    namespaces: list[str] = omit_empty([])

    def apply_defaults(self, build: Build) -> None:
        self.namespaces = self.namespaces or ["default"]


class NetworkOverheadArgs(TopologicalSortArgs):
    weights_name: str = "UserDefined"
    network_topology_name: str = "nt-default"


class SySchedArgs(PluginArgs):
    default_profile_namespace: str = "default"
    default_profile_name: str = "all-syscalls"
