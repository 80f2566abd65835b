"""Runs kopf for one kind, and adds what kopf lacks: the deletions that a watch missed, and a sign of life."""

import asyncio
import contextlib
import itertools
from typing import Any
from urllib.parse import unquote, urlsplit

import aiohttp
import kopf

from schedop.kubeclient.client import PAGE_SIZE, ApiError, Client
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.informer import Informer
from schedop.kubeclient.store import Store

_RELIST_SECONDS = 600


class _NoDiffs(kopf.DiffBaseStorage):
    """Switches off kopf's diffs, which we do not use. They copy each object, which is slow and fails on a deep spec."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class KopfInformer(Informer):
    """Runs kopf for one kind. The kind's handler is in kopf's default registry, and finds the store in `memo.store`."""

    def __init__(self, connection: Connection, client: Client, store: Store[Any], timeout: int, identity: str) -> None:
        super().__init__(client, store, timeout, on_outage=lambda: None)
        self._connection, self._identity = connection, identity
        self._path = unquote(urlsplit(connection.server).path) + store.kind.path()  # Rancher's URLs have a path.
        self._has_kopf_listed = False
        self._needs_list = asyncio.Event()
        self._logins = 0
        self.started = asyncio.Event()

    async def run(self) -> None:
        self._note_watch()
        kopf.on.login()(self._login)
        await kopf.operator(
            settings=self._settings(),
            memo=kopf.Memo(store=self.store),
            standalone=True,
            clusterwide=True,
            # Without an identity, kopf looks up the user's name, and the image's user has no name.
            identity=self._identity,  # type: ignore[arg-type]  # Its type is a private alias of str.
            ready_flag=self.started,
        )

    async def keep_listing(self) -> None:
        """List the profiles after each of kopf's lists, and at intervals, to find deletions that kopf missed."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RELIST_SECONDS):
                    await self._needs_list.wait()
            self._needs_list.clear()
            try:
                await self._list()
            except ApiError as failure:
                self._note_failure(failure)
                self._needs_list.set()
                await asyncio.sleep(1)

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.persistence.diffbase_storage = _NoDiffs()
        settings.posting.enabled = False
        settings.scanning.disabled = True  # Scanning would need rights on all CRDs and namespaces.
        settings.queueing.idle_timeout = 0.5
        settings.watching.chunk_size = PAGE_SIZE
        settings.watching.server_timeout = self._timeout
        settings.watching.client_timeout = self._timeout * 1.25
        settings.watching.connect_timeout = settings.networking.connect_timeout = 5
        settings.networking.request_timeout = 30
        # Kopf gives up a watch for good once its retries run out.
        settings.networking.error_backoffs = itertools.repeat(1)
        return settings

    async def _login(self, **_: Any) -> kopf.AiohttpSession:
        """Give kopf a session. Kopf asks again after every 401, so later calls are delayed."""
        await asyncio.sleep(min(self._logins, 1))
        self._logins += 1
        session = self._connection.session(self._track)
        return kopf.AiohttpSession(server=self._connection.server, aiohttp_session=session)

    async def _track(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Watch kopf's requests, because kopf reports neither a new list nor a dead watch."""
        response = await send(request)
        if request.url.path != self._path or not response.ok:
            return response
        if "watch" not in request.url.query:
            self._has_kopf_listed = True
            return response
        self._note_watch()
        if self._has_kopf_listed:
            self._has_kopf_listed = False
            self._needs_list.set()
        return response
