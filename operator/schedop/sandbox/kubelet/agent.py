"""Stands in for the kubelets: registers Nodes, and takes each bound Pod through its life."""

import asyncio
import json
import logging
import signal
import sys
from pathlib import Path

from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.informer import Informer
from schedop.kubeclient.kind import Kind
from schedop.pods.phase import has_ended
from schedop.sandbox.kubelet.admission import Admission
from schedop.sandbox.kubelet.pod import PodRunner

_ZONES = "abc"
_BOUND = Kind("Pod", "", "v1", "pods", field_selector="spec.nodeName!=")
_WATCH_SECONDS = 3600
_REQUESTS_AT_ONCE = 4


def _node(number: int, zone: str) -> Object:
    name = f"worker-{number}"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone}
    room = {"cpu": "8", "memory": "32Gi", "pods": "250", "nvidia.com/gpu": "4"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": labels}, "status": status}


class FakeKubelet:
    def __init__(self, client: Client, custom_binaries: dict[str, Path]) -> None:
        self._client, self._custom_binaries = client, custom_binaries
        self._runners: dict[str, PodRunner] = {}
        self._admission = Admission()
        # A burst of Pods would otherwise swamp the API server, which shares a laptop with everything else.
        self._requests = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        for number, zone in enumerate(_ZONES, 1):
            await self._client.request("POST", "/api/v1/nodes", _node(number, f"zone-{zone}"))
        nodes = Informer(self._client, self._admission.nodes, _WATCH_SECONDS, lambda: None)
        self._tasks.add(asyncio.create_task(nodes.run()))
        await nodes.synced.wait()
        while True:
            try:
                await self._watch()
            except ApiError as failure:
                logging.warning("watching again: %s", failure)
                await asyncio.sleep(0.5)

    async def _watch(self) -> None:
        listed = await self._client.find(_BOUND.path(), **_BOUND.selection) or {}
        for uid in self._runners.keys() - {pod["metadata"]["uid"] for pod in listed["items"]}:
            self._forget(uid)
        for pod in listed["items"]:
            self._notice(pod)
        since = listed["metadata"]["resourceVersion"]
        async with self._client.watch(_BOUND, _WATCH_SECONDS, resourceVersion=since) as events:
            async for event_type, pod in events:
                self._notice(pod)
                if event_type == "DELETED":
                    self._forget(pod["metadata"]["uid"])

    def _forget(self, uid: str) -> None:
        runner = self._runners.pop(uid)
        runner.delete()
        self._admission.release(runner.node, uid)

    def _notice(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        if uid not in self._runners:
            self._runners[uid] = PodRunner(self._client, self._requests, pod, self._custom_binaries)
            task = asyncio.create_task(self._runners[uid].run(self._admission.admit(pod)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if has_ended(pod):
            self._admission.release(pod["spec"]["nodeName"], uid)
        if "deletionTimestamp" in pod["metadata"]:
            self._runners[uid].delete()


async def main(custom_binaries: dict[str, Path]) -> None:
    connection = Connection()
    await connection.load()
    work = asyncio.create_task(FakeKubelet(Client(connection), custom_binaries).run())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    await work


if __name__ == "__main__":
    asyncio.run(main({image: Path(path) for image, path in json.loads(sys.argv[1]).items()}))
