"""scheduler-plugins: release v0.N is kube-scheduler 1.N with these plugins added."""

from collections.abc import Iterator
from functools import cache

from schedop.api.profile import SCHEDULER_PLUGINS
from schedop.problems.problem import Problem
from schedop.schedulers.base import ApiResource, Dependency
from schedop.schedulers.kube_scheduler.plugin import Plugin, Registry
from schedop.schedulers.kube_scheduler.profile import BuiltProfile
from schedop.schedulers.kube_scheduler.registry import in_tree
from schedop.schedulers.kube_scheduler.scheduler import KubeScheduler
from schedop.schedulers.release import Release
from schedop.schedulers.scheduler_plugins import args, trimaran

# A release takes the patch of the Kubernetes that it is built on, so only these have an image.
_PUBLISHED = [(29, 7), (29, 8), (30, 6), (30, 12), (31, 8), (32, 7), (33, 5), (34, 7), (35, 7)]


_OWN_CRDS = "config/crd/bases in kubernetes-sigs/scheduler-plugins"
_OTHER_CRDS = "manifests/crds in kubernetes-sigs/scheduler-plugins"


def _crd(group: str, version: str, plural: str, where: str = _OTHER_CRDS) -> Dependency:
    return Dependency(ApiResource(group, version, plural), f"apply its CRD from {where}")


_POD_GROUPS = _crd("scheduling.x-k8s.io", "v1alpha1", "podgroups", _OWN_CRDS)
_QUOTAS = _crd("scheduling.x-k8s.io", "v1alpha1", "elasticquotas", _OWN_CRDS)
_TOPOLOGIES = _crd("topology.node.k8s.io", "v1alpha2", "noderesourcetopologies")
_APP_GROUPS = _crd("appgroup.diktyo.x-k8s.io", "v1alpha1", "appgroups")
_NETWORKS = _crd("networktopology.diktyo.x-k8s.io", "v1alpha1", "networktopologies")
_SECCOMP = _crd("security-profiles-operator.x-k8s.io", "v1beta1", "seccompprofiles", "the Security Profiles Operator")
_SCORE = ["score"]


@cache
def added_plugins(minor: int) -> Registry:
    gang_args = args.CoschedulingArgs034 if minor >= 34 else args.CoschedulingArgs
    topology_args = args.NodeResourceTopologyMatchArgs035 if minor >= 35 else args.NodeResourceTopologyMatchArgs
    from_pre_filter = {"filter": ["preFilter"], "score": ["preFilter"]}
    plugins = {
        "CapacityScheduling": Plugin(["preFilter", "postFilter", "reserve"], dependencies=[_QUOTAS]),
        "Coscheduling": Plugin(
            ["queueSort", "preFilter", "postFilter", "reserve", "permit"], gang_args, dependencies=[_POD_GROUPS]
        ),
        "LoadVariationRiskBalancing": Plugin(_SCORE, trimaran.LoadVariationRiskBalancingArgs),
        "LowRiskOverCommitment": Plugin(["preScore", "score"], trimaran.LowRiskOverCommitmentArgs),
        "NetworkOverhead": Plugin(
            ["preFilter", "filter", "score"],
            args.NetworkOverheadArgs,
            from_pre_filter,
            dependencies=[_APP_GROUPS, _NETWORKS],
        ),
        "NodeResourceTopologyMatch": Plugin(
            ["filter", "score", "reserve", "postBind"], topology_args, dependencies=[_TOPOLOGIES]
        ),
        "NodeResourcesAllocatable": Plugin(_SCORE, args.NodeResourcesAllocatableArgs),
        "PodState": Plugin(_SCORE),
        "PreemptionToleration": Plugin(["postFilter"], args.PreemptionTolerationArgs),
        "QOSSort": Plugin(["queueSort"]),
        "SySched": Plugin(_SCORE, args.SySchedArgs, dependencies=[_SECCOMP]),
        "TargetLoadPacking": Plugin(_SCORE, trimaran.TargetLoadPackingArgs),
        "TopologicalSort": Plugin(["queueSort"], args.TopologicalSortArgs, dependencies=[_APP_GROUPS]),
    }
    if minor >= 31:
        plugins["Peaks"] = Plugin(_SCORE, trimaran.PeaksArgs)
    if minor >= 35:
        plugins["NodeMetadata"] = Plugin(_SCORE, args.NodeMetadataArgs)
    return plugins


class SchedulerPlugins(KubeScheduler):
    name = SCHEDULER_PLUGINS
    repository = "registry.k8s.io/scheduler-plugins/kube-scheduler"
    previews = frozenset[int]()

    def __init__(self) -> None:
        self.published = [Release(0, minor, patch) for minor, patch in _PUBLISHED]
        self.releases = {release.minor: release for release in self.published}

    def release_for(self, cluster: Release) -> Release | None:
        return self.releases.get(min(cluster.minor, max(self.releases)))

    def registry(self, minor: int) -> Registry:
        return {**in_tree(minor), **added_plugins(minor)}

    def command(self, release: Release) -> str:
        return "/kube-scheduler" if release == Release(0, 29, 7) else "/bin/kube-scheduler"

    def problems_across(self, profiles: list[BuiltProfile]) -> Iterator[Problem]:
        yield from super().problems_across(profiles)
        yield from trimaran.own_watcher_problems(profiles)


SCHEDULER = SchedulerPlugins()
