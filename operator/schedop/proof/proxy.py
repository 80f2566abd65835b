"""The server that a trial takes for the API server. It passes reads on, and no write."""

import asyncio
import base64
import json
import ssl
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
from aiohttp import web

from schedop.api import names
from schedop.gojson.values import dig, list_at, map_at
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.meta import version_of
from schedop.proof.trial import ProxyAddress
from schedop.proof.view import PodView
from schedop.serving import endpoints
from schedop.serving.certificates import KeyPair
from schedop.state import kinds

# The key never leaves this process, and ends with the process.
_CERTIFICATE_SECONDS = 10 * 365 * 86_400
_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_POD_UID = "authentication.kubernetes.io/pod-uid"
# The scheduler's own informer of Pods has this field selector. A plugin may have further informers.
_SCHEDULERS_SELECTOR = "status.phase!="


class Proxy(Protocol):
    address: ProxyAddress

    def serving(self, pod_uid: str, view: PodView) -> AbstractContextManager[None]:
        """Answer the trial in that Pod, until the block ends."""


@dataclass
class _Session:
    view: PodView
    # The last token that the API server has vouched for, and that token's account.
    token: str = ""
    user: str = ""
    requests: set[asyncio.Task[Any]] = field(default_factory=set)


class TrialProxy:
    address: ProxyAddress

    def __init__(self, client: Client) -> None:
        self._client = client
        self._sessions: dict[str, _Session] = {}

    async def listen(self, host: str, port: int) -> None:
        pair, tls = KeyPair.issue(host, time.time(), _CERTIFICATE_SECONDS), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        pair.load_into(tls)
        runner = web.ServerRunner(web.Server(self._handle, access_log=None, handler_cancellation=True))
        await endpoints.listen(runner, host, port, tls)
        self.address = ProxyAddress(host, runner.addresses[0][1], pair.certificate.decode())

    @contextmanager
    def serving(self, pod_uid: str, view: PodView) -> Iterator[None]:
        session = self._sessions[pod_uid] = _Session(view)
        try:
            yield
        finally:
            del self._sessions[pod_uid]
            for request in session.requests:
                request.cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        pod_uid = _pod_uid_in(token)
        session = self._sessions.get(pod_uid)
        if session is None:
            return _status(401, "this proxy answers only the trials that the operator has started")
        task = asyncio.create_task(self._answer(request, session, token, pod_uid))
        session.requests.add(task)
        task.add_done_callback(session.requests.discard)
        return await task

    async def _answer(
        self, request: web.BaseRequest, session: _Session, token: str, pod_uid: str
    ) -> web.StreamResponse:
        try:
            if token != session.token:
                user = await self._account_of(token, pod_uid)
                if user is None:
                    return _status(401, "the API server does not vouch for this token")
                session.token, session.user, session.view.has_called = token, user, True
            if request.method == "GET":
                return await self._read(request, session)
            return await _refuse_write(request, session.view)
        except (ApiError, ConnectionError) as failure:
            if request.writer.output_size and request.transport:  # A stream has begun, so no status can follow.
                request.transport.abort()
            return _status(502, str(failure))

    async def _account_of(self, token: str, pod_uid: str) -> str | None:
        """Return the account of a token that was made for this proxy and for that Pod."""
        review = {"spec": {"token": token, "audiences": [names.TRIAL_PROXY_AUDIENCE]}}
        found = map_at((await self._client.request("POST", _TOKEN_REVIEWS, review)).body, "status")
        is_for_the_proxy = found.get("authenticated") and names.TRIAL_PROXY_AUDIENCE in list_at(found, "audiences")
        is_of_the_pod = list_at(found, "user", "extra", _POD_UID) == [pod_uid]
        return str(found["user"]["username"]) if is_for_the_proxy and is_of_the_pod else None

    async def _read(self, request: web.BaseRequest, session: _Session) -> web.StreamResponse:
        query, view = dict(request.query), session.view
        if request.path != kinds.ANY_POD.path():
            return await self._pass_on(request, session, query)
        # A trial that saw a real pending Pod would show that Pod to the extenders.
        selector = query.get("fieldSelector", "")
        query["fieldSelector"] = f"{selector},spec.nodeName!=".removeprefix(",")
        if _SCHEDULERS_SELECTOR not in selector:
            return await self._pass_on(request, session, query)
        if "sendInitialEvents" in query:
            return _status(422, "list the Pods instead")
        if "watch" in query:
            return await _send_events(request, view) if view.may_watch else _status(410, "list the Pods again")
        if "continue" not in query:
            query |= {"resourceVersion": await self._list_version(view), "resourceVersionMatch": "Exact"}
        return await self._pass_on(request, session, query, lists_pods=True)

    async def _list_version(self, view: PodView) -> str:
        if not view.version.value:
            almost_empty = await self._client.request("GET", kinds.TEST_POD.path(), None, limit="1")
            view.version.value = str(version_of(almost_empty.body))
        return view.version.value

    async def _pass_on(
        self, request: web.BaseRequest, session: _Session, query: dict[str, str], *, lists_pods: bool = False
    ) -> web.StreamResponse:
        """Stream the API server's answer to a GET, byte for byte. The trial's own account decides what may be read."""
        accept = request.headers.get("Accept", "*/*")
        async with self._client.get_as(session.user, request.rel_url.raw_path, query, accept) as real:
            if lists_pods and real.ok:
                session.view.note_list()
            if lists_pods and real.status == 410:  # etcd has compacted that version.
                session.view.version.value = ""
            headers = {name: real.headers[name] for name in ("Content-Type", "Retry-After") if name in real.headers}
            response = web.StreamResponse(status=real.status, headers=headers)
            await response.prepare(request)
            async for chunk in real.content.iter_any():
                await response.write(chunk)
            return response


def _pod_uid_in(token: str) -> str:
    """Return the UID of the Pod that a token names, without checking the token.

    That lets the proxy refuse a stranger's request without asking the API server.
    """
    with suppress(IndexError, RecursionError, ValueError):
        payload = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return str(dig(payload, "kubernetes.io", "pod", "uid"))
    return ""


async def _send_events(request: web.BaseRequest, view: PodView) -> web.StreamResponse:
    with view.watch() as events:
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while True:
            waiting = [await events.get()]
            waiting += [events.get_nowait() for _ in range(min(events.qsize(), 100))]
            await response.write(b"".join(msgspec.json.encode(event) + b"\n" for event in waiting))


async def _refuse_write(request: web.BaseRequest, view: PodView) -> web.Response:
    """Read the trial's answer out of a write. No write is passed on."""
    with suppress(AttributeError, KeyError, RecursionError, TypeError, ValueError):  # The body is not as expected.
        match request.path.split("/"):
            case ["", "api", "v1", "namespaces", _, "pods", name, "binding"]:
                if view.note_binding(name, str(json.loads(await request.read())["target"]["name"])):
                    return web.json_response({"apiVersion": "v1", "kind": "Status", "status": "Success"}, status=201)
            case ["", "api", "v1", "namespaces", _, "pods", name, "status"]:
                view.note_status(name, json.loads(await request.read()))
    return _status(403, view.refusal)


def _status(code: int, message: str) -> web.Response:
    body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}
    return web.json_response(body, status=code)
