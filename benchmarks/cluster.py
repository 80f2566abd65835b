"""The operator on the sandbox, beside the floor. Name parts to run only those: latency, edit, neighbour, burst, scale, rest, requests, memory, hand_over."""

import asyncio
import contextlib
import statistics
import sys
import time
from collections import Counter

import psutil
import uvloop

from benchmarks.floor import HUGE, SPECS, Floor, watch
from schedop.api.names import REVISION_LABEL
from schedop.controlplane.credentials import write_kubeconfig
from schedop.gojson.values import dig
from schedop.kubeclient.client import Client
from schedop.kubeclient.connection import Connection
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from schedop.state import kinds
from tests.support.clusters import sandbox_cluster
from tests.support.harness import NAMESPACE, eventually, megabyte_of_mistakes, pod, profile, weighted
from tests.support.proxy import Proxy
from tests.support.state import come_to_rest

PODS = kinds.POD._replace(namespace="default", selector="")


@contextlib.asynccontextmanager
async def connected(kubeconfig):
    connection = Connection(kubeconfig=str(kubeconfig))
    await connection.load()
    client = Client(connection)
    async with client.session:
        yield client


async def create_all(client, path, bodies, at_once=20):
    slots = asyncio.Semaphore(at_once)

    async def create(body):
        async with slots:
            await client.request("POST", path, body, 120)

    await asyncio.gather(*map(create, bodies))


@contextlib.asynccontextmanager
async def floor_for(cluster, names):
    sandbox = cluster.sandbox
    account = write_kubeconfig(
        sandbox.folder / "floor.kubeconfig", sandbox.server, sandbox.certificate, sandbox.operator_token()
    )
    async with connected(account) as client:
        started = asyncio.Event()
        writing = asyncio.create_task(Floor(client, names).run(started))
        await started.wait()
        yield
        writing.cancel()


async def timed_creates(client, batches, pause):
    """Return the seconds, for each batch of names, from the first create until every status names its target."""
    times = []
    async with contextlib.aclosing(watch(client, kinds.PROFILE)) as changes:
        await anext(changes)
        for batch in batches:
            waiting, begun = set(batch), time.perf_counter()
            bodies = [profile(name, SPECS[0]) for name in batch]
            creating = asyncio.create_task(create_all(client, kinds.PROFILE.path(), bodies))
            while waiting:
                if dig(found := await anext(changes), "status", "target"):
                    waiting.discard(found["metadata"]["name"])
            times.append(time.perf_counter() - begun)
            await creating
            await asyncio.sleep(pause)
    return times


async def timed_edits(client, batches, pause):
    """Return the seconds, for each name, from an edit until its Deployment has the new Pod template."""
    names, times = [name for batch in batches for name in batch], []
    await timed_creates(client, [names], pause=10)
    async with contextlib.aclosing(watch(client, kinds.DEPLOYMENT)) as changes:
        await anext(changes)
        for name in names:
            wanted, begun = Revision.render(validate_spec(name, SPECS[1], Release(1, 34))).id, time.perf_counter()
            await client.request("PATCH", kinds.PROFILE.path(name), [{"op": "add", "path": "/spec", "value": SPECS[1]}])
            while dig(await anext(changes), "spec", "template", "metadata", "labels", REVISION_LABEL) != wanted:
                pass
            times.append(time.perf_counter() - begun)
            await asyncio.sleep(pause)
    return times


async def timed_batches(cluster, batches, *, timing=timed_creates, is_floor=False, pause=0.0):
    floor = floor_for(cluster, [name for batch in batches for name in batch]) if is_floor else contextlib.nullcontext()
    async with connected(cluster.kubeconfig) as client, floor:
        return await timing(client, batches, pause)


def measure(batches, background=contextlib.nullcontext, **options):
    """Run one measurement on a fresh control plane, which has no nodes so that no scheduler process starts."""
    with sandbox_cluster(with_nodes=False, is_lean=False) as cluster:
        if not options.get("is_floor"):
            cluster.start_operator()
        # The first create after a CRD is established waits two seconds in the API server.
        with background(cluster):
            times = uvloop.run(timed_batches(cluster, [["warm-up"], *batches], **options))[1:]
        if len(batches[0]) < 1000:
            return times, None
        eventually(lambda: all(dig(found, "status", "replicas") == 2 for found in cluster.items("schedprof")), 600)
        return times, cluster.peak_memory()


def named(count, prefix="p"):
    return [f"{prefix}-{number}" for number in range(count)]


def memory_now(cluster):
    return psutil.Process(cluster.sandbox.processes["operator"].pid).memory_info().rss / 2**20


def latency(label="create to status", target="1.15 at p50", rounds=4, **options):
    """The operator and the floor take turns, since the machine's speed drifts."""
    batches, times = [[name] for name in named(50)], {False: [], True: []}
    for _ in range(rounds):
        for is_floor, measured in times.items():
            measured += measure(batches, is_floor=is_floor, pause=0.4, **options)[0]
    ours, floor = (statistics.quantiles(measured, n=100) for measured in times.values())
    for share, index in (("p50", 49), ("p95", 94)):
        print(
            f"{label}, {share}: {ours[index] * 1000:.0f} ms; floor {floor[index] * 1000:.0f} ms; {ours[index] / floor[index]:.2f} x (target: {target})"
        )


def edit():
    latency("edit to Pod template", target="1.2 at p50", timing=timed_edits)


def neighbour():
    """The API server stores the huge profile in both runs, but only the operator reads and judges it."""
    huge = profile(HUGE, megabyte_of_mistakes())

    def replace_huge(cluster):
        cluster.send("replace", huge, flags=["--force", "--validate=false"])

    latency(
        "the same beside a megabyte of mistakes",
        target="none",
        rounds=2,
        background=lambda cluster: cluster.repeating(lambda: replace_huge(cluster), 2),
    )


def burst():
    runs = [[measure([named(100)], is_floor=is_floor)[0][0] for is_floor in (False, True)] for _ in range(9)]
    ours, floor = (statistics.median(times) for times in zip(*runs, strict=True))
    print(f"100 at once: {ours:.1f} s; floor {floor:.1f} s; {ours / floor:.2f} x (target: 1.3)")
    ratios = sorted(mine / bare for mine, bare in runs)
    print(f"single pairs: from {ratios[0]:.2f} x to {ratios[-1]:.2f} x")


def scale():
    # One run of 100 varies by a fifth, which would decide the ratio.
    hundred = statistics.median(measure([named(100)])[0][0] for _ in range(5))
    [thousand], peak = measure([named(1000)])
    print(f"1,000 at once: {thousand:.1f} s; 100 at once {hundred:.1f} s; {thousand / hundred:.1f} x (target: 12)")
    print(f"peak memory with 1,000 profiles: {peak:.0f} MiB (target: 130)")


def rest():
    with (
        sandbox_cluster(with_nodes=False, is_lean=False) as cluster,
        contextlib.closing(Proxy(cluster.sandbox)) as proxy,
    ):
        cluster.start_operator(server=proxy.url)
        uvloop.run(timed_batches(cluster, [named(100)]))
        come_to_rest(proxy, quiet=5)
        cluster.stop_operator()
        proxy.writes.clear()
        cluster.start_operator(server=proxy.url)
        time.sleep(60)
        print(
            f"writes but the Lease in a restart with 100 profiles and a minute at rest: {len(proxy.writes)} (target: 0)"
        )


def requests():
    with sandbox_cluster(is_lean=False) as cluster, contextlib.closing(Proxy(cluster.sandbox)) as proxy:
        cluster.start_operator(server=proxy.url)
        standby = [sys.executable, "-m", "schedop", "run", "--identity=standby"]
        cluster.sandbox.start("standby", standby, {"KUBECONFIG": str(cluster.sandbox.folder / "operator.kubeconfig")})
        for name in named(3):
            cluster.settle(name, {})
        time.sleep(130)  # The polls slow down for two minutes.
        calls = []
        proxy.before = calls.append
        time.sleep(180)
        kinds_of_call = Counter("watches" if call.is_watch else call.method for call in calls)
        shares = ", ".join(f"{kind} {count / 3:.1f}" for kind, count in kinds_of_call.items())
        print(f"requests a minute at rest, of a leader and a standby: {len(calls) / 3:.1f} (target: 20); {shares}")


async def edit_many_times(cluster, names, rounds, offset):
    """Edit a profile repeatedly. Each edit waits for its status, so that the operator merges no two edits."""

    async def edit(client, name):
        for number in range(rounds):
            patch = [{"op": "add", "path": "/spec", "value": weighted(offset + number + 1)}]
            generation = (await client.request("PATCH", kinds.PROFILE.path(name), patch)).body["metadata"]["generation"]
            while dig(await client.find(kinds.PROFILE.path(name)), "status", "observedGeneration") != generation:
                await asyncio.sleep(0.2)

    async with connected(cluster.kubeconfig) as client:
        await asyncio.gather(*(edit(client, name) for name in names))


async def add_clutter(cluster):
    async with connected(cluster.kubeconfig) as client:
        await create_all(client, PODS.path(), [pod("nobody") for _ in range(5000)])
        await create_all(
            client,
            kinds.CONFIG_MAP.path(),
            [{"metadata": {"name": name}, "data": {"a": "x" * 1000}} for name in named(5000)],
        )


def memory():
    with sandbox_cluster(with_nodes=False, is_lean=False) as cluster:
        cluster.start_operator()
        uvloop.run(timed_batches(cluster, [named(10)]))
        time.sleep(5)
        print(f"memory with 10 profiles: {memory_now(cluster):.0f} MiB (target: 100)")
        sizes = []
        for offset, rounds in ((0, 40), (40, 100), (140, 100)):
            uvloop.run(edit_many_times(cluster, named(10), rounds, offset))
            sizes.append(memory_now(cluster))
        print(
            "after 400 edits to warm up, 1,000 more and 2,000 more: "
            + ", ".join(f"{size:.1f}" for size in sizes)
            + " MiB"
        )
        uvloop.run(add_clutter(cluster))
        print(f"after 5,000 unrelated Pods and 5,000 ConfigMaps: {memory_now(cluster):.1f} MiB")
        cluster.stop_operator()
        cluster.start_operator()
        print(f"restarted among them: {cluster.peak_memory():.0f} MiB at the peak")


async def longest_wait(cluster, rollout):
    """Creates ten Pods a second during the rollout. Returns the longest wait for a node, and the number of new leaders."""
    lease = kinds.LEASE.path("schedop-rolled")
    async with connected(cluster.kubeconfig) as client, contextlib.aclosing(watch(client, PODS)) as changes:
        created, waits = {}, []

        async def record():
            async for found in changes:
                name = found["metadata"]["name"]
                if dig(found, "spec", "nodeName") and name in created:
                    waits.append(time.perf_counter() - created.pop(name))

        await anext(changes)
        recording = asyncio.create_task(record())
        before = (await client.find(lease))["spec"]["leaseTransitions"]
        rolling = asyncio.create_task(asyncio.to_thread(rollout))
        while not rolling.done():
            wanted = pod("rolled")
            created[wanted["metadata"]["name"]] = time.perf_counter()
            await client.request("POST", PODS.path(), wanted)
            await asyncio.sleep(0.1)
        await rolling
        while created:
            await asyncio.sleep(0.1)
        recording.cancel()
        await asyncio.gather(recording, return_exceptions=True)
        await client.request("DELETE", PODS.path(), None, 120)
        return max(waits), (await client.find(lease))["spec"]["leaseTransitions"] - before


def hand_over():
    def recreate():
        cluster.kubectl("rollout", "restart", "deployment/schedop-rolled", "-n", NAMESPACE)
        cluster.kubectl("rollout", "status", "deployment/schedop-rolled", "-n", NAMESPACE)

    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        cluster.settle("rolled", weighted(1, replicas=2))
        rolling = [
            uvloop.run(longest_wait(cluster, lambda w=w: cluster.settle("rolled", weighted(w, replicas=2))))
            for w in range(2, 10)
        ]
        cluster.stop_operator()
        strategy = '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}'
        cluster.kubectl("patch", "deployment/schedop-rolled", "-n", NAMESPACE, "-p", strategy)
        recreating = [uvloop.run(longest_wait(cluster, recreate)) for _ in range(8)]
    for label, runs in (("our rollouts (target: 5 s)", rolling), ("Recreate rollouts", recreating)):
        waits = sorted(wait for wait, _ in runs)
        print(
            f"longest wait of a Pod in 8 {label}: {waits[-1]:.1f} s, median {statistics.median(waits):.1f} s; {sum(n for _, n in runs)} hand-overs"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for part in (latency, edit, neighbour, burst, scale, rest, requests, memory, hand_over):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
