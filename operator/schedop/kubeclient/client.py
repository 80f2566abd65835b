"""Requests to the API server, with plain dicts: the generated API classes would cost a third more memory."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp

from schedop.gojson.values import Object
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.kind import Kind

REQUEST_TIMEOUT = 10
PAGE_SIZE = 200
# As many as kubectl makes when the server says to come back later.
_RETRIES = 10
_LONGEST_PAUSE = 60
# aiohttp reads lines of twice this. An object of 1.5 MB can grow sixfold as JSON.
_LONGEST_EVENT = 5 * 2**20


class ApiError(Exception):
    """A request that failed. `code` is 0 if no answer came."""

    def __init__(self, code: int, status: Object, retry_after: int | None = None) -> None:
        super().__init__(status.get("message") or f"the API server answered {code}")
        self.code, self.status, self.retry_after = code, status, retry_after

    @property
    def is_refusal(self) -> bool:
        """Return whether the server understood the request and refused it, so that a retry would not help."""
        return self.code in (400, 403, 404, 413, 422)


class Reply(NamedTuple):
    body: Object
    warnings: list[str]


class Client:
    def __init__(self, connection: Connection, may_write: Callable[[], bool] = lambda: True) -> None:
        self.server, self.session, self._may_write = connection.server, connection.session(), may_write
        self._resume_at = 0.0

    async def request(
        self, method: str, path: str, body: object = None, timeout: float = REQUEST_TIMEOUT, **query: str
    ) -> Reply:
        """Send a request, or raise ApiError.

        A Retry-After header pauses all requests of this client, so that the workers do not crowd out the Lease's
        renewal.
        """
        retries = _RETRIES
        while True:
            if (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause * random.uniform(1, 1.5))
            try:
                return await self._attempt(method, path, body, timeout, query)
            except ApiError as failure:
                if failure.retry_after is None or not retries:
                    raise
                self._resume_at = max(self._resume_at, time.monotonic() + min(failure.retry_after, _LONGEST_PAUSE))
                retries -= 1

    async def _attempt(self, method: str, path: str, body: object, timeout: float, query: dict[str, str]) -> Reply:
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
            raise _no_answer(failure) from failure
        answer = _json_object(content) if response.ok and response.content_type == "application/json" else None
        if answer is None:
            raise _refusal(response, content)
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
        query = kind.selection | {"limit": str(PAGE_SIZE)} | query
        while True:
            page = (await self.request("GET", kind.path(), None, 60, **query)).body
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def items(self, kind: Kind) -> AsyncIterator[Object]:
        async for page in self.pages(kind):
            for item in page["items"]:
                yield item

    @asynccontextmanager
    async def watch(self, kind: Kind, seconds: int, **query: str) -> AsyncIterator[AsyncIterator[tuple[str, Object]]]:
        """Give each event's type and object, until the server ends the watch after `seconds`."""
        query = kind.selection | {"watch": "true", "timeoutSeconds": str(seconds)} | query
        timeout = aiohttp.ClientTimeout(total=seconds * 1.25, sock_connect=5)
        url = self.server + kind.path()
        try:
            async with self.session.get(url, params=query, timeout=timeout, read_bufsize=_LONGEST_EVENT) as response:
                if not response.ok:
                    raise _refusal(response, await response.read())
                yield _events(response)
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise _no_answer(failure) from failure


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[str, Object]]:
    async for line in response.content:
        event = _json_object(line)
        if event is None or not isinstance(event.get("object"), dict):
            raise ApiError(0, {"message": "a watch sent something that is not an event"})
        if event.get("type", "ERROR") == "ERROR":
            raise ApiError(event["object"].get("code", 0), event["object"])
        yield event["type"], event["object"]


def _json_object(content: bytes) -> Object | None:
    """Parse a JSON object, or return None. A proxy can answer with anything, whatever its Content-Type says."""
    try:
        value = json.loads(content)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _no_answer(failure: Exception) -> ApiError:
    return ApiError(0, {"message": f"no answer from the API server: {str(failure) or 'timed out'}"})


def _refusal(response: aiohttp.ClientResponse, content: bytes) -> ApiError:
    status = _json_object(content) or {"message": content.decode(errors="replace")[:200].strip()}
    seconds = response.headers.get("Retry-After", "")
    is_temporary = response.status == 429 or response.status >= 500
    return ApiError(response.status, status, int(seconds) if seconds.isdecimal() and is_temporary else None)
