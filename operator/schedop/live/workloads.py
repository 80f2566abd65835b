"""Reads the workloads and Pods that keep a scheduler name in use."""

from collections import Counter
from collections.abc import AsyncIterator, Collection

from schedop.kubeclient.client import Client
from schedop.kubeclient.kind import Kind
from schedop.live.status_output import NamingWorkload
from schedop.live.unrouted import running_pods
from schedop.pods.name_use import NameUse, NameUseOutline, name_use
from schedop.pods.workloads import workload_of
from schedop.state import kinds


async def name_uses(client: Client, scheduler_names: Collection[str]) -> AsyncIterator[NameUse]:
    """Yield each use of these names, those of workloads first."""
    pods = [kinds.UNFINISHED_POD.where(kinds.served_by(name)) for name in scheduler_names]
    listed: list[Kind] = [*kinds.WORKLOADS, *pods]
    for kind in listed:
        async for found in client.items(kind._replace(outline=NameUseOutline)):
            use = name_use(kind.name, found)
            if use and use.scheduler_name in scheduler_names:
                yield use


async def workloads_naming(client: Client, scheduler_names: list[str]) -> list[NamingWorkload]:
    """Return the workloads that keep any of these names in use, with their numbers of Pods."""
    pods: Counter[str] = Counter()
    async for pod in running_pods(client, scheduler_names):
        metadata = pod["metadata"]
        pods[workload_of(metadata) or f"{metadata['namespace']}/Pod/{metadata['name']}"] += 1
    in_template: dict[str, bool] = {}
    async for use in name_uses(client, scheduler_names):
        in_template.setdefault(use.workload, use.in_template)
    return [
        NamingWorkload(workload=workload, pods=pods[workload], in_template=in_template[workload])
        for workload in sorted(in_template)
    ]
