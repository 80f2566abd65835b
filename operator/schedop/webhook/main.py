"""Puts the webhook together, and runs it until a signal."""

import asyncio
import logging
import signal

from aiohttp import web
from prometheus_client import REGISTRY

from schedop.api import names
from schedop.kubeclient.client import Client
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.informer import Informer, OptionalInformer
from schedop.serving import endpoints
from schedop.serving.certificate_rotator import CertificateRotator
from schedop.serving.process import ExitCode
from schedop.webhook.admission import Admission
from schedop.webhook.reviews import Reviews
from schedop.webhook.router import Router

Address = tuple[str | None, int]
_WATCH_SECONDS = 90
_CONFIGURATIONS = {
    "MutatingWebhookConfiguration": names.ROUTING_CONFIGURATION,
    "ValidatingWebhookConfiguration": names.ADMISSION_CONFIGURATION,
}
log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, connection: Connection, certificate_lifetime: float) -> None:
        client, router = Client(connection), Router()
        self._rotator = CertificateRotator(client, names.WEBHOOK_NAME, _CONFIGURATIONS, certificate_lifetime)
        self._reviews = Reviews(router, Admission(client))
        stores = *router.stores, *self._rotator.stores
        self._informers = [Informer(client, store, _WATCH_SECONDS, lambda: None) for store in stores]
        self._informers.append(OptionalInformer(client, router.device_classes, _WATCH_SECONDS, lambda: None))
        REGISTRY.register(router)

    async def run(self, secure: Address, plain: Address | None, drain_seconds: float) -> ExitCode:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        # A Service goes on sending requests for a moment after a Pod is told to stop.
        loop.add_signal_handler(signal.SIGTERM, loop.call_later, drain_seconds, stopping.set)
        loop.add_signal_handler(signal.SIGINT, stopping.set)
        if plain:
            await endpoints.serve(*plain, self._informers)
        watches = [informer.run() for informer in self._informers]
        jobs = [stopping.wait(), self._serve(secure), self._rotate_certificates(), *watches]
        ended, _ = await asyncio.wait([asyncio.create_task(job) for job in jobs], return_when="FIRST_COMPLETED")
        for task in ended:
            task.result()
        return ExitCode.STOPPED

    async def _serve(self, address: Address) -> None:
        """Open the port once the caches have synced and a certificate is loaded, so that a ready Pod can answer."""
        await self._synced()
        await self._rotator.is_loaded.wait()
        runner = web.ServerRunner(web.Server(self._reviews.handle, access_log=None))
        await endpoints.listen(runner, *address, self._rotator.tls)
        log.info("serving")
        await asyncio.Event().wait()

    async def _rotate_certificates(self) -> None:
        await self._synced()
        await self._rotator.keep()

    async def _synced(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
