"""Requests to the API server, with plain dicts: the generated API classes would cost a third more memory."""

import json
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from kubernetes.aio import config as kube_config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject

from schedop.api.values import InputError, Object
from schedop.controller.kinds import Kind

REQUEST_TIMEOUT = 10
PAGE_SIZE = 200


class ApiError(Exception):
    """A request that failed. `code` is 0 if no answer came."""

    def __init__(self, code: int, status: Object) -> None:
        super().__init__(status.get("message") or f"the API server answered {code}")
        self.code, self.status = code, status

    @property
    def is_refusal(self) -> bool:
        """The server understood and said no, so only a person can help."""
        return self.code in (400, 403, 404, 413, 422)


class Reply(NamedTuple):
    body: Object
    warnings: list[str]


class Connection:
    """The cluster's address and credentials, from the Pod or from a kubeconfig."""

    def __init__(self, context: str | None = None) -> None:
        self._context = context
        self._settings: Any = None
        self._expired = False

    async def load(self) -> None:
        settings = Configuration()
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG"):
                kube_config.load_incluster_config(client_configuration=settings)
            else:
                file = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
                await kube_config.load_kube_config(
                    file, self._context, client_configuration=settings, persist_config=False
                )
            self._tls = RESTClientObject(settings).ssl_context
        except Exception as failure:  # The loader lets through whatever a broken file causes.
            cause = str(failure).splitlines()[0] if str(failure) else type(failure).__name__
            raise InputError(f"cannot load the cluster's credentials; check KUBECONFIG: {cause}") from failure
        self._settings, self._expired = settings, False

    @property
    def server(self) -> str:
        return str(self._settings.host).rstrip("/")

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            headers={"User-Agent": "schedop"},
            proxy=self._settings.proxy,
            middlewares=(self._authenticate, *middlewares),
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Each request gets the current token, so that a rotation needs no new session."""
        if self._expired:
            try:
                await self.load()
            except InputError as failure:  # Perhaps caught while it was being rewritten.
                raise aiohttp.ClientConnectionError(str(failure)) from failure
        if token := await self._settings.get_api_key_with_prefix("BearerToken", alias="authorization"):
            request.headers["Authorization"] = token.strip()
        request.server_hostname = self._settings.tls_server_name
        response = await send(request)
        self._expired |= response.status == 401
        return response


class Client:
    def __init__(self, connection: Connection, may_write: Callable[[], bool] = lambda: True) -> None:
        self.server, self.session, self._may_write = connection.server, connection.session(), may_write

    async def request(
        self, method: str, path: str, body: object = None, timeout: float = REQUEST_TIMEOUT, **query: str
    ) -> Reply:
        if method != "GET" and not self._may_write():
            raise ApiError(0, {"message": "this replica no longer holds the Lease"})
        # Compact and sorted as Go writes it, since a ControllerRevision's data is compared byte by byte.
        data = None if body is None else json.dumps(body, separators=(",", ":"), sort_keys=True).encode()
        try:
            async with self.session.request(
                method,
                self.server + path,
                params=query,
                data=data,
                headers={"Content-Type": "application/json-patch+json" if method == "PATCH" else "application/json"},
                timeout=aiohttp.ClientTimeout(timeout),
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise ApiError(0, {"message": f"no answer from the API server: {str(failure) or 'timed out'}"}) from failure
        is_json = response.content_type == "application/json"
        answer = json.loads(content) if is_json else {"message": content.decode(errors="replace")[:200].strip()}
        if not response.ok or not is_json:
            raise ApiError(response.status, answer)
        warnings = [text.partition(' "')[2][:-1].replace('\\"', '"') for text in response.headers.getall("Warning", [])]
        return Reply(answer, warnings)

    async def find(self, path: str, **query: str) -> Object | None:
        try:
            return (await self.request("GET", path, None, REQUEST_TIMEOUT, **query)).body
        except ApiError as failure:
            if failure.code == 404:
                return None
            raise

    async def pages(self, kind: Kind, **query: str) -> AsyncIterator[Object]:
        query |= {"labelSelector": kind.selector, "limit": str(PAGE_SIZE)}
        while True:
            page = (await self.request("GET", kind.path(), None, 60, **query)).body
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]
