"""/healthz and /metrics."""

import ssl
from collections.abc import Sequence

import prometheus_client
from aiohttp import web

from schedop.kubeclient.informer import Informer
from schedop.problems.errors import InputError


async def serve(host: str | None, port: int, informers: Sequence[Informer]) -> None:
    async def health(_: web.Request) -> web.Response:
        if stalled := [informer.store.kind.plural for informer in informers if informer.is_stalled]:
            return web.Response(status=503, text=f"not watching {', '.join(stalled)}")
        return web.Response(text="ok")

    async def scrape(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    application = web.Application()
    application.add_routes([web.get("/healthz", health), web.get("/metrics", scrape)])
    await listen(web.AppRunner(application, access_log=None), host, port)


async def listen(
    runner: web.AppRunner | web.ServerRunner, host: str | None, port: int, tls: ssl.SSLContext | None = None
) -> None:
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
    except OSError as failure:
        raise InputError(f"cannot listen on port {port}: {failure.strerror}") from failure
