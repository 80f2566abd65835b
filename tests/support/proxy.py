"""A proxy between the operator and the real API server, which injects the faults that a test asks for."""

import asyncio
import json
import ssl
import threading
from collections.abc import Callable
from typing import NamedTuple

import aiohttp
from aiohttp import web

from schedop.controlplane.processes import free_port

HANG = "hang"
_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    token: str

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_write(self):
        """Return whether this is a write or a dry run, apart from the operator's Lease and the check of a token."""
        return self.method != "GET" and "/schedop-system/" not in self.path and not self.path.endswith("/tokenreviews")


class Proxy:
    def __init__(self, sandbox, prefix=""):
        self._prefix = prefix
        self._upstream, self._tls = sandbox.server, ssl.create_default_context(cafile=sandbox.certificate)
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}{prefix}"
        self.writes: list[Call] = []
        self._watches: dict[asyncio.Task, str] = {}
        self.heal()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._start())

    def heal(self):
        # `before` may return a status code or HANG to stop a request. `after` sees the requests that were passed on.
        self.before: Callable[[Call], int | str | None] = lambda call: None
        self.after: Callable[[Call], None] = lambda call: None
        # While this function is true for a path, the watch events of that path are held back.
        self.withholds: Callable[[str], bool] = lambda path: False

    def end_watches(self, how):
        """End all watches. "cut" drops the connections. "expire" answers 410, and the held events are lost."""

        async def end():
            for task in list(self._watches):
                self._watches[task] = how
                task.cancel()

        self._call(end())

    def close(self):
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _call(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()

    async def _start(self):
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=self._tls))
        application = web.Application(client_max_size=2**23)
        application.router.add_route("*", self._prefix + "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()

    async def _handle(self, request):
        path, path_and_query = (path.removeprefix(self._prefix) for path in (request.path, request.path_qs))
        call = Call(request.method, path, dict(request.query), request.headers.get("Authorization", ""))
        body = await request.read() or None
        verdict = self.before(call)
        if verdict == HANG:
            await asyncio.Event().wait()
        if verdict:
            status = {"kind": "Status", "code": verdict, "message": "injected"}
            return web.json_response(status, status=verdict, headers={"Retry-After": "1"} if verdict == 429 else {})
        if call.is_write:
            self.writes.append(call)
        headers = {
            key: request.headers[key]
            for key in ("Authorization", "Content-Type", "User-Agent", "Accept", "Impersonate-User")
            if key in request.headers
        }
        try:
            async with self._session.request(
                call.method, self._upstream + path_and_query, data=body, headers=headers
            ) as upstream:
                if call.is_watch and upstream.ok:
                    return await self._stream(request, upstream)
                content = await upstream.read()
        except aiohttp.ClientError:
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)
        self.after(call)
        passed = [(key, value) for key, value in upstream.headers.items() if key in ("Content-Type", "Warning")]
        return web.Response(status=upstream.status, body=content, headers=passed)

    async def _stream(self, request, upstream):
        response = web.StreamResponse(headers={"Content-Type": upstream.headers["Content-Type"]})
        await response.prepare(request)

        async def copy():
            async for chunk in upstream.content.iter_any():
                while self.withholds(request.path):
                    await asyncio.sleep(0.05)
                await response.write(chunk)

        task = asyncio.create_task(copy())
        self._watches[task] = ""
        try:
            await asyncio.gather(task, return_exceptions=True)
        finally:
            how = self._watches.pop(task)
        if how == "expire":
            await response.write(json.dumps(_EXPIRED).encode() + b"\n")
        elif how and request.transport:
            request.transport.abort()
        return response
