"""The running workloads that a route selects, and whose Pods the default scheduler placed."""

import shlex
from collections import Counter
from collections.abc import Sequence

from schedop.gojson.values import Object, map_at
from schedop.kube.client import Client
from schedop.resources import kinds
from schedop.resources.routes import Applicant, Routes, Rule
from schedop.resources.workloads import workload_of
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER

_RUNNING = kinds.ANY_POD.where(f"spec.schedulerName={DEFAULT_SCHEDULER},status.phase!=Succeeded,status.phase!=Failed")


async def stragglers(client: Client, rules: Sequence[Rule]) -> dict[str, list[Object]]:
    """By profile."""
    by_namespace = {
        each["metadata"]["name"]: map_at(each, "metadata", "labels") async for each in client.items(kinds.NAMESPACE)
    }
    routes = Routes(rules)
    counts: Counter[tuple[str, str]] = Counter()
    async for pod in client.items(_RUNNING):
        metadata = pod["metadata"]
        rule = routes.taker(Applicant.like(metadata, pod["spec"]), by_namespace.get(metadata["namespace"], {}))
        if rule and "deletionTimestamp" not in metadata:
            counts[rule.profile, workload_of(metadata) or f"{metadata['namespace']}/Pod/{metadata['name']}"] += 1
    found: dict[str, list[Object]] = {rule.profile: [] for rule in rules}
    for (profile, workload), count in sorted(counts.items()):
        found[profile].append({"workload": workload, "pods": count, "command": restart_command(workload)})
    return found


def restart_command(workload: str) -> str | None:
    """None where a restart would lose work, or where only its own controller knows how."""
    namespace, kind, name = workload.split("/", 2)
    if kind not in ("Deployment", "StatefulSet"):
        return None
    return shlex.join(["kubectl", "rollout", "restart", f"{kind.lower()}/{name}", "-n", namespace])
