"""A replay on etcd and a real API server. It shares only the tie-break with a simulation."""

import asyncio
import json

from schedop.controlplane import binaries
from schedop.gojson.values import dig
from schedop.kubeclient.client import Client
from schedop.kubeclient.connection import Connection
from schedop.replay.extenders import TieBreak
from schedop.replay.fake_api_server import FakeApiServer
from schedop.replay.session import extender_at
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.snapshot.kinds import KINDS
from schedop.state import kinds

USUAL_WEIGHTS = {"TaintToleration": 3, "NodeAffinity": 2, "PodTopologySpread": 2, "InterPodAffinity": 2}
USUAL_WEIGHTS |= {"NodeResourcesFit": 1, "NodeResourcesBalancedAllocation": 1, "ImageLocality": 1}


def key_of(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def bare_config(args, factor=1):
    weights = [{"name": name, "weight": weight * factor} for name, weight in USUAL_WEIGHTS.items()]
    entries = [{"name": name, "args": arguments} for name, arguments in args.items()]
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "profiles": [{"plugins": {"score": {"enabled": weights}}, "pluginConfig": entries}],
    }


async def connect(plane):
    connection = Connection(kubeconfig=str(plane.kubeconfig))
    await connection.load()
    return Client(connection)


async def create(client, objects):
    """Create the objects one after another, so that the scheduler sees them in this order."""
    for item in objects:
        kind = KINDS[item["kind"]].resource._replace(namespace=item["metadata"].get("namespace"))
        await client.request("POST", kind.path(), item)


async def load(plane, objects):
    client = await connect(plane)
    async with client.session:
        for name in sorted({item["metadata"].get("namespace") or "default" for item in objects} | {"default"}):
            if not await client.find(f"/api/v1/namespaces/{name}"):
                await client.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
            await client.request(
                "POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}}
            )
        await create(client, objects)


async def replay_for_real(plane, args, nodes, pods, seed, placed):
    """Return the Pods' nodes, once `placed` of the Pods have a node and the scheduler has refused the rest."""
    ties, client = TieBreak(nodes, seed), await connect(plane)
    async with client.session, FakeApiServer({}, {"rank": ties.rank}).serving() as url:
        connection = {"kubeconfig": str(plane.kubeconfig), "qps": -1}
        ours = {
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
            "extenders": [extender_at(url) | TieBreak.VERBS],
        }
        file = plane.folder / "scheduler.json"
        file.write_text(json.dumps(bare_config(args, ties.factor) | ours | {"parallelism": 1}))
        plane.start(
            "scheduler", [binaries.server("kube-scheduler", plane.minor), f"--config={file}", "--secure-port=0"]
        )
        await _wait_for_the_scheduler(client, pods[0])
        wanted, found = set(map(key_of, pods)), {}
        async with client.watch(kinds.ANY_POD, 600) as events:
            creating = asyncio.create_task(create(client, pods))
            async for _, pod in events:
                if key_of(pod) in wanted and dig(pod, "status", "conditions"):
                    found[key_of(pod)] = pod["spec"].get("nodeName")
                if len(found) == len(wanted) and sum(map(bool, found.values())) >= placed:
                    break
            await creating
        return found


async def _wait_for_the_scheduler(client, like):
    """Wait until the scheduler runs, because it would queue by name the Pods that it finds at its start."""
    spec = {"containers": like["spec"]["containers"], "nodeSelector": {"no": "node"}}
    path = "/api/v1/namespaces/default/pods"
    await client.request("POST", path, {"metadata": {"name": "first"}, "spec": spec})
    async with asyncio.timeout(120):
        while not dig(await client.find(f"{path}/first"), "status", "conditions"):
            await asyncio.sleep(0.1)
    await client.request("DELETE", f"{path}/first")
