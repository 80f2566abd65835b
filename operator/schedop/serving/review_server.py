"""Runs a server of AdmissionReviews until a signal: its watches, its certificates and its two ports."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, NamedTuple

from aiohttp import web

from schedop.kubeclient.client import Client
from schedop.kubeclient.informer import Informer, Sink
from schedop.serving import endpoints
from schedop.serving.certificate_rotator import CertificateRotator
from schedop.serving.process import ExitCode

Address = tuple[str | None, int]
Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]
WATCH_SECONDS = 90
log = logging.getLogger(__name__)


class ServerOptions(NamedTuple):
    secure: Address
    # For /healthz and /metrics.
    plain: Address | None
    drain_seconds: float
    certificate_lifetime: float


def informers_for(client: Client, stores: Sequence[Sink]) -> list[Informer]:
    return [Informer(client, store, WATCH_SECONDS, lambda: None) for store in stores]


async def serve_reviews(
    options: ServerOptions,
    rotator: CertificateRotator,
    informers: Sequence[Informer],
    handle: Handler,
    *further_jobs: Coroutine[Any, Any, None],
) -> ExitCode:
    async def synced() -> None:
        for informer in informers:
            await informer.synced.wait()

    async def rotate_certificates() -> None:
        await synced()
        await rotator.keep()

    async def serve() -> None:
        """Open the port once the caches have synced and a certificate is loaded, so that a ready Pod can answer."""
        await rotator.is_loaded.wait()
        await endpoints.listen(web.ServerRunner(web.Server(handle, access_log=None)), *options.secure, rotator.tls)
        log.info("serving")
        await asyncio.Event().wait()

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    # A Service goes on sending requests for a moment after a Pod is told to stop.
    loop.add_signal_handler(signal.SIGTERM, loop.call_later, options.drain_seconds, stopping.set)
    loop.add_signal_handler(signal.SIGINT, stopping.set)
    if options.plain:
        await endpoints.serve(*options.plain, informers)
    jobs = [stopping.wait(), serve(), rotate_certificates(), *further_jobs, *(informer.run() for informer in informers)]
    ended, _ = await asyncio.wait([asyncio.create_task(job) for job in jobs], return_when="FIRST_COMPLETED")
    for task in ended:
        task.result()
    return ExitCode.STOPPED
