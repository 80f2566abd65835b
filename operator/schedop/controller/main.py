"""Puts the operator together, and runs it for as long as it leads."""

import asyncio
import logging
import signal
import time
from collections.abc import Coroutine
from typing import Any

from schedop.api import names
from schedop.controller import metrics
from schedop.controller.controller import Controller, Options
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.kopf_informer import KopfInformer
from schedop.kubeclient.leader import Leadership
from schedop.proof.proxy import TrialProxy
from schedop.serving import endpoints
from schedop.serving.process import ExitCode
from schedop.state import kinds

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, connection: Connection, identity: str, options: Options) -> None:
        self._leadership = Leadership(Client(connection), names.OPERATOR_NAMESPACE, names.OPERATOR_NAME, identity)
        self._client = Client(connection, may_write=self._leadership.is_held)
        self._proxy = TrialProxy(self._client)
        self._controller = Controller(self._client, self._proxy, time.time, options)
        cache = self._controller.cache
        self._profiles = KopfInformer(connection, self._client, cache.profiles, options.watch_timeout, identity)
        self._informers = [self._profiles, *self._controller.informers]
        metrics.register(self._leadership.is_held, self._controller.queue.depth, cache)
        self._tasks: list[asyncio.Task[None]] = []
        self._ended: asyncio.Future[ExitCode] = asyncio.get_running_loop().create_future()

    async def run(self, listen: tuple[str | None, int] | None, trial_proxy: tuple[str, int]) -> ExitCode:
        """Run the operator, and return its exit code. Kopf's tasks are left running, because stopping them can hang."""
        self._take_signals()
        await self._proxy.listen(*trial_proxy)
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
        self._start(self._leadership.hold(), "lost the Lease", ExitCode.LOST_LEASE)
        self._controller.cache.note_outage()  # Nothing is known about the time before this operator became the leader.
        for informer in (*self._informers, self._controller.pending_watcher):
            self._start(informer.run(), f"the watch of {informer.store.kind.plural} stopped")
        await self._profiles.started.wait()
        self._take_signals()  # Kopf has just installed its own signal handlers.
        self._start(self._profiles.keep_listing(), "listing stopped")
        for informer in self._informers:
            await informer.synced.wait()
        for name, job in self._controller.background_jobs().items():
            self._start(job(), f"{name} stopped")
        log.info("watching")
        await self._controller.reconcile_for_ever()

    async def _wait_for_crd(self) -> None:
        """Wait until the CRD exists.

        Kopf looks for the CRD only once, and a GitOps sync may start the operator first.
        """
        while True:
            try:
                if await self._client.find(kinds.PROFILE.path(), limit="1"):
                    return
                log.warning("waiting for the CRD %s.%s, which comes with the install", names.PLURAL, names.GROUP)
            except ApiError as failure:
                log.warning("waiting for the cluster: %s", failure)
            await asyncio.sleep(2)

    def _start(self, job: Coroutine[Any, Any, None], ending: str, code: ExitCode = ExitCode.CRASHED) -> None:
        """Start a task. If the task ends, the operator exits."""

        def ended(task: asyncio.Task[None]) -> None:
            if not self._ended.done():
                failure = None if task.cancelled() else task.exception()
                log.error("%s; exiting", ending, exc_info=failure)
                self._ended.set_result(ExitCode.CRASHED if failure else code)

        self._tasks.append(asyncio.create_task(job))
        self._tasks[-1].add_done_callback(ended)

    def _take_signals(self) -> None:
        def stop() -> None:
            if not self._ended.done():
                self._ended.set_result(ExitCode.STOPPED)

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
