"""As much of an API server as a scheduler needs, in memory. A test holds its results to those of the real one.

A binding is not echoed: the scheduler counts an assumed Pod as a bound one, and nothing wakes those that failed.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from schedop.gojson.values import Object, dig, list_at
from schedop.problems.errors import InputError
from schedop.snapshot.kinds import ObjectKind

_JSON = "application/json"


class Attempt(NamedTuple):
    pod: str
    node: str | None
    message: str = ""


class FakeApiServer:
    def __init__(self, lists: Mapping[str, list[Object]], extender: Mapping[str, Callable[[Object], str]]) -> None:
        """Prepare the server.

        `lists` is keyed by plural. `extender` maps each verb to a function that answers in JSON.
        """
        self._extender = extender
        self._lists = {plural: _list_of(items) for plural, items in lists.items()}
        self.size = len(lists.get("nodes", ())) + len(lists.get("pods", ()))
        self._events: defaultdict[str, asyncio.Queue[bytes]] = defaultdict(asyncio.Queue)
        self.attempts: asyncio.Queue[Attempt] = asyncio.Queue()
        self._handlers: set[asyncio.Task[object]] = set()
        # The server asks for no credentials, so its URL has a secret that other users of this machine cannot guess.
        self._secret = secrets.token_hex()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Serve, and give the server's URL. The extender's URL is the same with /extender added."""
        runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, handler_cancellation=True), shutdown_timeout=0.01
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/{self._secret}"
        finally:
            # End the open requests first, because aiohttp logs a traceback for a request that ends during its shutdown.
            for handler in self._handlers:
                handler.cancel()
            await runner.cleanup()

    def announce(self, kind: ObjectKind[Any], event_type: str, body: Object) -> None:
        """Send a watch event."""
        event = {"type": event_type, "object": body | {"apiVersion": kind.api_version, "kind": kind.name}}
        self._events[kind.plural].put_nowait(_encoded(event) + b"\n")

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if handler := asyncio.current_task():
            self._handlers.add(handler)
            handler.add_done_callback(self._handlers.discard)
        _, secret, *path = request.path.split("/")
        if secret != self._secret:
            return web.Response(status=404)
        match request.method, path:
            case "POST", ["extender", verb]:
                return _answer(self._extender[verb](await _body(request)).encode())
            case "POST", ["api", "v1", "namespaces", _, "pods", pod, "binding"]:
                self.attempts.put_nowait(Attempt(pod, dig(await _body(request), "target", "name")))
                return _answer(b"{}")
            case "PATCH", ["api", "v1", "namespaces", _, "pods", pod, "status"]:
                for stated in list_at(await _body(request), "status", "conditions"):
                    self.attempts.put_nowait(Attempt(pod, None, stated.get("message", "")))
                return _answer(b"{}")
            case "POST", [*_, "events"]:
                await asyncio.Event().wait()  # The scheduler sends one Event at a time, and now drops the rest.
            case "GET", ["api", "v1", plural] | ["apis", _, _, plural]:
                return await self._read(request, plural)
        return web.Response(status=404)

    async def _read(self, request: web.BaseRequest, plural: str) -> web.StreamResponse:
        # The scheduler then falls back to a list, which keeps the order of our objects.
        if "sendInitialEvents" in request.query:
            return web.Response(status=422)
        if "watch" not in request.query:
            return _answer(self._lists.get(plural) or _list_of([]))
        response = web.StreamResponse(headers={"Content-Type": _JSON})
        events = self._events[plural]
        with suppress(ConnectionError):  # The scheduler is killed once the run is over.
            await response.prepare(request)
            while True:
                lines = [await events.get(), *(events.get_nowait() for _ in range(events.qsize()))]
                await response.write(b"".join(lines))
        return response


async def _body(request: web.BaseRequest) -> Object:
    body: Object = msgspec.json.decode(await request.content.read())
    return body


def _list_of(items: list[Object]) -> bytes:
    return _encoded({"metadata": {"resourceVersion": "1"}, "items": items})


def _encoded(value: Object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        raise InputError("the input has a string with half of a surrogate pair, which is not valid Unicode") from None


def _answer(content: bytes) -> web.Response:
    return web.Response(body=content, content_type=_JSON)
