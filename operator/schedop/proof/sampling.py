"""Reads the Pods that a trial is asked to place from the cluster."""

from collections.abc import AsyncIterator

from schedop.api import names
from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.client import Client
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.pending import PendingState, why_pending
from schedop.proof import results
from schedop.proof.copies import TrialPod
from schedop.proof.results import Purpose, RoutedPods, TrialRequest
from schedop.proof.sample import Sample
from schedop.routing.rules import RoutablePod, Routes, backed_resource
from schedop.state import kinds


async def made_up_pods(client: Client, request: TrialRequest) -> list[TrialPod]:
    resources = {name for extender in request.baseline.info.traits.extenders for name in extender.resources}
    if any(extender.resources for extender in request.record.info.traits.extenders):
        resources |= {name async for node in client.items(kinds.NODE) for name in map_at(node, "status", "allocatable")}
    return results.made_up_pods(request.record, resources)


async def running_pods(client: Client, request: TrialRequest, version: str) -> Sample:
    """Read the Pods that the revision would have to place again, as they were at that resourceVersion."""
    sample = Sample(one_for_each_workload=request.changes_only_scores)
    for name in [] if request.key.purpose is Purpose.ROUTE else _served_by_both(request):
        async for pod in _running(client, name, version):
            sample.add(pod, name)
    if request.routed and request.routed.scheduler_name in _served_by_both(request):
        async for pod in _taken_by_the_route(client, request.routed, version):
            sample.add(pod, request.routed.scheduler_name)
    return sample


async def pods_with_errors(client: Client, request: TrialRequest) -> Sample:
    sample = Sample(one_for_each_workload=True)
    for name in _served_by_both(request):
        async for pod in client.items(kinds.BOUNDED_PENDING_POD.where(kinds.served_by(name))):
            if why_pending(pod).state is PendingState.ERROR:
                sample.add(pod, name)
    return sample


def _served_by_both(request: TrialRequest) -> list[str]:
    return [name for name in request.record.info.scheduler_names if name in request.baseline.info.scheduler_names]


async def _running(client: Client, scheduler_name: str, version: str) -> AsyncIterator[Object]:
    pods = kinds.BOUNDED_PLACED_POD.where(kinds.served_by(scheduler_name))
    async for pod in client.items(pods, resourceVersion=version, resourceVersionMatch="Exact"):
        if "deletionTimestamp" not in pod["metadata"]:
            yield pod


async def _taken_by_the_route(client: Client, routed: RoutedPods, version: str) -> AsyncIterator[Object]:
    namespaces = {
        namespace["metadata"]["name"]: map_at(namespace, "metadata", "labels")
        async for namespace in client.items(kinds.NAMESPACE)
    }
    device_resources = set(map(backed_resource, list_at(await client.find(kinds.DEVICE_CLASS.path()), "items")))
    routes = Routes([routed.rule])
    for name in names.DEFAULT_SCHEDULERS:
        async for pod in _running(client, name, version):
            metadata = pod["metadata"]
            like = RoutablePod.like(metadata, pod["spec"], device_resources)
            if OVERSIZED not in pod and routes.match(like, namespaces.get(metadata["namespace"], {})):
                yield pod
