"""Puts the operator together, and runs it for as long as it leads."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from typing import Any

from schedop.api import names
from schedop.api.defaults import SchedulerDefaults
from schedop.controller import endpoints, metrics
from schedop.controller.act.assessor import Assessor
from schedop.controller.act.facts import Facts
from schedop.controller.act.prover import Prover
from schedop.controller.act.reporter import Reporter
from schedop.controller.act.route_keeper import RouteKeeper
from schedop.controller.act.watchman import Watchman
from schedop.controller.act.witnesses import Witnesses
from schedop.controller.act.writer import Writer
from schedop.controller.cache import Cache
from schedop.controller.decide.claims import Claims
from schedop.controller.process import Exit
from schedop.controller.reconcile import WORKERS, Actors, Reconciler
from schedop.controller.triggers import BURST_SECONDS, Triggers
from schedop.kube.client import ApiError, Client
from schedop.kube.connection import Connection
from schedop.kube.informer import Informer
from schedop.kube.kopf_informer import KopfInformer
from schedop.kube.leader import Leadership
from schedop.kube.queue import Queue
from schedop.resources import kinds

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, connection: Connection, identity: str, watch_timeout: int, defaults: SchedulerDefaults) -> None:
        self._leadership = Leadership(Client(connection), names.OPERATOR_NAMESPACE, names.OPERATOR_NAME, identity)
        self._client = client = Client(connection, may_write=self._leadership.is_held)
        self._queue, self._cache = Queue(), Cache()
        cache = self._cache
        self._facts, claims = Facts(client, self._queue.add), Claims(self._queue.add)
        Triggers(self._queue, claims).listen_to(cache)

        self._profiles = KopfInformer(connection, client, cache.profiles, watch_timeout, identity)
        others = (store for store in cache.stores.values() if store is not cache.profiles)
        self._informers = [self._profiles, *(Informer(client, s, watch_timeout, self._note_outage) for s in others)]
        self._watchman = Watchman(client, cache, watch_timeout, self._wake_soon)

        writer = Writer(client, cache)
        assessor, reporter = Assessor(client, writer, self._facts, defaults), Reporter(client, cache, writer)
        prover = Prover(client, self._queue.add, metrics.count_proof)
        self._routes = RouteKeeper(client, self._wake_soon)
        cache.profiles.listeners.append(self._routes.note_profile)
        actors = Actors(assessor, prover, Witnesses(client, cache), writer, reporter, self._routes)
        self._reconciler = Reconciler(cache, self._queue, claims, actors)
        metrics.register(self._leadership.is_held, self._queue.depth, cache)
        self._tasks: list[asyncio.Task[None]] = []
        self._ended: asyncio.Future[Exit] = asyncio.get_running_loop().create_future()

    async def run(self, listen: tuple[str | None, int] | None) -> Exit:
        """Kopf's tasks are left running, because stopping them can hang."""
        self._take_signals()
        if listen:
            await endpoints.serve(*listen, self._informers)
        self._start(self._lead(), "the reconciles stopped")
        code = await self._ended
        for task in self._tasks:
            task.cancel()
        await self._leadership.release()
        return code

    async def _lead(self) -> None:
        await self._wait_for_crd()
        log.info("waiting for the Lease")
        await self._leadership.acquire()
        log.info("leading")
        self._start(self._leadership.hold(), "lost the Lease", Exit.LOST_LEASE)
        self._cache.note_outage()  # What happened while nobody led is unknown.
        for informer in (*self._informers, self._watchman):
            self._start(informer.run(), f"the watch of {informer.store.kind.plural} stopped")
        await self._profiles.started.wait()
        self._take_signals()  # Kopf has just taken them.
        self._start(self._profiles.keep_listing(), "listing stopped")
        for informer in self._informers:
            await informer.synced.wait()
        self._start(self._facts.poll(), "polling stopped")
        self._start(self._watchman.go_round(), "the rounds over waiting Pods stopped")
        self._start(self._routes.keep_checking(), "the checks of the webhook stopped")
        log.info("watching")
        await self._queue.run(self._reconciler.work_on, WORKERS)

    def _note_outage(self) -> None:
        self._facts.hurry()
        self._cache.note_outage()

    def _wake_soon(self, name: str) -> None:
        self._queue.add(name, BURST_SECONDS)

    async def _wait_for_crd(self) -> None:
        """Kopf looks for it only once, and a GitOps sync may start us first."""
        while True:
            try:
                if await self._client.find(kinds.PROFILE.path(), limit="1"):
                    return
                log.warning("waiting for the CRD %s.%s; `schedop manifests` prints it", names.PLURAL, names.GROUP)
            except ApiError as failure:
                log.warning("waiting for the cluster: %s", failure)
            await asyncio.sleep(2)

    def _start(self, job: Coroutine[Any, Any, None], ending: str, code: Exit = Exit.CRASHED) -> None:
        """The operator ends with any of its tasks."""

        def ended(task: asyncio.Task[None]) -> None:
            if not self._ended.done():
                failure = None if task.cancelled() else task.exception()
                log.error("%s; exiting", ending, exc_info=failure)
                self._ended.set_result(Exit.CRASHED if failure else code)

        self._tasks.append(asyncio.create_task(job))
        self._tasks[-1].add_done_callback(ended)

    def _take_signals(self) -> None:
        def stop() -> None:
            if not self._ended.done():
                self._ended.set_result(Exit.STOPPED)

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
