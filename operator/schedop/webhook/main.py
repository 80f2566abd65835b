"""Puts the webhook together, and runs it until a signal."""

import asyncio
import logging
import signal

from aiohttp import web
from prometheus_client import REGISTRY

from schedop.controller import endpoints
from schedop.controller.process import Exit
from schedop.kube.client import Client
from schedop.kube.connection import Connection
from schedop.kube.informer import Informer
from schedop.webhook.admission import Admission
from schedop.webhook.identity import Identity
from schedop.webhook.reviews import Reviews
from schedop.webhook.router import Router

Address = tuple[str | None, int]
_WATCH_SECONDS = 90
log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, connection: Connection, certificate_lifetime: float) -> None:
        client, router = Client(connection), Router()
        self._identity, self._reviews = Identity(client, certificate_lifetime), Reviews(router, Admission(client))
        stores = *router.stores, *self._identity.stores
        self._informers = [Informer(client, store, _WATCH_SECONDS, lambda: None) for store in stores]
        REGISTRY.register(router)

    async def run(self, secure: Address, plain: Address | None, drain_seconds: float) -> Exit:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        # A Service goes on sending requests for a moment after a Pod is told to stop.
        loop.add_signal_handler(signal.SIGTERM, loop.call_later, drain_seconds, stopping.set)
        loop.add_signal_handler(signal.SIGINT, stopping.set)
        if plain:
            await endpoints.serve(*plain, self._informers)
        jobs = [stopping.wait(), self._serve(secure), *(informer.run() for informer in self._informers)]
        ended, _ = await asyncio.wait([asyncio.create_task(job) for job in jobs], return_when="FIRST_COMPLETED")
        for task in ended:
            task.result()
        return Exit.STOPPED

    async def _serve(self, address: Address) -> None:
        """The port opens, and so the Pod turns ready, only once it can answer."""
        for informer in self._informers:
            await informer.synced.wait()
        keeping = asyncio.create_task(self._identity.keep())
        await self._identity.is_loaded.wait()
        runner = web.ServerRunner(web.Server(self._reviews.handle, access_log=None))
        await endpoints.listen(runner, *address, self._identity.tls)
        log.info("serving")
        await keeping
