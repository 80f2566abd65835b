"""The running workloads that a route selects, and whose Pods the default scheduler placed."""

import shlex
from collections import Counter
from collections.abc import AsyncIterator, Sequence

from schedop.api.names import DEFAULT_SCHEDULERS
from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.client import Client
from schedop.live.status_output import UnroutedWorkload
from schedop.pods.workloads import workload_of
from schedop.routing.rules import RoutablePod, RouteRule, Routes, backed_resource
from schedop.state import kinds


async def running_pods(client: Client, scheduler_names: Sequence[str]) -> AsyncIterator[Object]:
    for name in scheduler_names:
        async for pod in client.items(kinds.UNFINISHED_POD.where(kinds.served_by(name))):
            yield pod


async def unrouted_workloads(client: Client, rules: Sequence[RouteRule]) -> dict[str, list[UnroutedWorkload]]:
    """Return the workloads that have yet to move, by the profile whose route selects them."""
    by_namespace = {
        namespace["metadata"]["name"]: map_at(namespace, "metadata", "labels")
        async for namespace in client.items(kinds.NAMESPACE)
    }
    routes = Routes(rules)
    device_resources = set(map(backed_resource, list_at(await client.find(kinds.DEVICE_CLASS.path()), "items")))
    counts: Counter[tuple[str, str]] = Counter()
    async for pod in running_pods(client, DEFAULT_SCHEDULERS):
        metadata = pod["metadata"]
        rule = routes.match(
            RoutablePod.like(metadata, pod["spec"], device_resources), by_namespace.get(metadata["namespace"], {})
        )
        if rule and "deletionTimestamp" not in metadata:
            counts[rule.profile, workload_of(metadata) or f"{metadata['namespace']}/Pod/{metadata['name']}"] += 1
    found: dict[str, list[UnroutedWorkload]] = {rule.profile: [] for rule in rules}
    for (profile, workload), count in sorted(counts.items()):
        found[profile].append(
            UnroutedWorkload(workload=workload, pods=count, command=rollout_command("restart", workload))
        )
    return found


def rollout_command(verb: str, workload: str, kubectl: Sequence[str] = ("kubectl",)) -> str | None:
    """Return a `kubectl rollout` command, or None if a restart would lose work or kubectl cannot do it."""
    namespace, kind, name = workload.split("/", 2)
    if kind not in ("Deployment", "StatefulSet"):
        return None
    return shlex.join([*kubectl, "rollout", verb, f"{kind.lower()}/{name}", "-n", namespace])
