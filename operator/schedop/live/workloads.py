"""The workloads that name a scheduler, and so would be stranded if its profile were deleted."""

from collections import Counter

from schedop.gojson.values import dig
from schedop.kubeclient.client import Client
from schedop.kubeclient.kind import Kind
from schedop.live.status_output import NamingWorkload
from schedop.live.unrouted import running_pods
from schedop.pods.workloads import controller_of, workload_of

_TEMPLATE = ("spec", "template")
# Each kind with the path of its Pod template.
_TEMPLATES = {
    Kind("Deployment", "apps", "v1", "deployments"): _TEMPLATE,
    Kind("StatefulSet", "apps", "v1", "statefulsets"): _TEMPLATE,
    Kind("DaemonSet", "apps", "v1", "daemonsets"): _TEMPLATE,
    Kind("CronJob", "batch", "v1", "cronjobs"): ("spec", "jobTemplate", *_TEMPLATE),
    Kind("Job", "batch", "v1", "jobs"): _TEMPLATE,
}


async def workloads_naming(client: Client, scheduler_names: list[str]) -> list[NamingWorkload]:
    """Return the workloads whose templates name the scheduler, and the owners of other kinds whose Pods have the name.

    A Deployment whose Pods got the name from a route is left out, since its next Pods would get the default scheduler.
    """
    pods: Counter[str] = Counter()
    async for pod in running_pods(client, scheduler_names):
        metadata = pod["metadata"]
        pods[workload_of(metadata) or f"{metadata['namespace']}/Pod/{metadata['name']}"] += 1
    known_kinds = {kind.name for kind in _TEMPLATES}
    found = {workload: False for workload in pods if workload.split("/")[1] not in known_kinds}
    for kind, path in _TEMPLATES.items():
        async for each in client.items(kind):
            metadata = each["metadata"]
            is_over = dig(each, "status", "completionTime") or controller_of(metadata).get("kind") == "CronJob"
            if dig(each, *path, "spec", "schedulerName") in scheduler_names and not is_over:
                found[f"{metadata['namespace']}/{kind.name}/{metadata['name']}"] = True
    return [
        NamingWorkload(workload=workload, pods=pods[workload], in_template=in_template)
        for workload, in_template in sorted(found.items())
    ]
