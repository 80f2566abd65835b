"""The floor: a bare script that makes the operator's API writes, rendered beforehand, and decides nothing."""

import asyncio
import copy
import time

from schedop.controller.act.event_recorder import EVENTS_PATH, event_object
from schedop.controller.decide.events import Event
from schedop.controller.reconcile import WORKERS
from schedop.gojson.gotypes import timestamp
from schedop.kubeclient.meta import Meta
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from schedop.schedulers.version_choice import ReleaseChoice
from schedop.state import kinds
from schedop.state.history import RevisionRecord

# The name of a profile that the benchmark and the floor leave to the operator.
HUGE = "huge"
# Each profile is created with the first spec, and may be edited to the second.
SPECS = [{}, {"config": {"parallelism": 8}}]
CHILDREN = [kinds.REVISION, kinds.CONFIG_MAP, kinds.DEPLOYMENT, kinds.SERVICE, kinds.BUDGET]


async def watch(client, kind):
    """Yield the objects of a watch that starts now. The first item is None, and means that the watch has started."""
    version = (await client.find(kind.path(), limit="1"))["metadata"]["resourceVersion"]
    yield None
    # The API server closes a watch that falls behind, which can happen on a busy machine.
    while True:
        async with client.watch(kind, 600, fieldSelector=f"metadata.name!={HUGE}", resourceVersion=version) as events:
            async for _, found in events:
                version = found["metadata"]["resourceVersion"]
                yield found


def _prepared(name, spec):
    revision = Revision.render(validate_spec(name, spec, Release(1, 34)))
    record = RevisionRecord.of(revision, 2, ReleaseChoice("kube-scheduler", "", 34, "v1.34.3"))
    return copy.deepcopy([record.as_object(name), *revision.children(name, 2)]), record.summary().render()


class Floor:
    def __init__(self, client, names):
        self._client, self._slots = client, asyncio.Semaphore(WORKERS)
        self._to_write = {
            (name, number): _prepared(name, spec) for name in names for number, spec in enumerate(SPECS, 1)
        }

    async def run(self, started):
        async with asyncio.TaskGroup() as tasks:
            async for profile in watch(self._client, kinds.PROFILE):
                if profile is None:
                    started.set()
                elif prepared := self._to_write.pop(
                    (profile["metadata"]["name"], profile["metadata"]["generation"]), None
                ):
                    tasks.create_task(self._write(profile, *prepared))

    async def _write(self, profile, children, summary):
        meta, request, now = Meta.of(profile), self._client.request, time.time()
        owner = {"apiVersion": profile["apiVersion"], "kind": profile["kind"], "name": meta.name, "uid": meta.uid}
        writes = [("POST", kind.path(), child) for kind, child in zip(CHILDREN, children, strict=True)]
        if meta.generation > 1:
            writes[2:] = [("PUT", kinds.DEPLOYMENT.path(children[2]["metadata"]["name"]), children[2])]
        why = {"reason": "RollingOut", "message": "rolling out"}
        stamps = {"observedGeneration": meta.generation, "lastTransitionTime": timestamp(now)}
        conditions = [
            {"type": kind, "status": "False", **why, **stamps}
            for kind in ("Valid", "Available", "Scheduling", "Ready", "Reconciling")
        ]
        status = {"observedGeneration": meta.generation, "conditions": conditions, "target": summary}
        async with self._slots:
            await request(*writes[2], dryRun="All", fieldValidation="Strict")
            for method, path, child in writes:
                child["metadata"]["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
                await request(method, path, child)
            await request("PUT", kinds.PROFILE.path(f"{meta.name}/status"), profile | {"status": status})
            await request("POST", EVENTS_PATH, event_object(meta, Event("Normal", **why), now))
