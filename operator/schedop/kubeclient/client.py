"""Requests to the API server, with plain dicts: the generated API classes would cost a third more memory."""

import asyncio
import copy
import json
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple, Self, TypeVar

import aiohttp

from schedop.gojson.values import Object
from schedop.kubeclient.connection import Connection
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.oversized import parse_event, parse_page

REQUEST_TIMEOUT = 10
_LIST_TIMEOUT = 60
PAGE_SIZE = 200
# kubectl retries this often when the server says to come back later.
_RETRIES = 10
_LONGEST_PAUSE = 60
# For kinds with an outline. A larger page is asked for again with fewer items.
_LARGEST_PAGE = 4 * 2**20
# A small compressed chunk could expand to any size.
_UNCOMPRESSED = {"Accept-Encoding": "identity"}
T = TypeVar("T")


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
        self.namespace = connection.namespace
        self._resume_at = 0.0
        self._reading_a_bounded_page = asyncio.Lock()

    def writing_only_while(self, may_write: Callable[[], bool]) -> Self:
        """Return a client on the same connection that refuses every write while `may_write` is false."""
        guarded = copy.copy(self)
        guarded._may_write = may_write
        return guarded

    async def request(
        self, method: str, path: str, body: object = None, timeout: float = REQUEST_TIMEOUT, **query: str
    ) -> Reply:
        """Send a request, or raise ApiError."""
        return await self._when_allowed(partial(self._attempt, method, path, body, timeout, query))

    async def _when_allowed(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make an attempt, and repeat the attempt when the server says to come back later.

        A Retry-After header pauses all requests of this client, so that the workers do not crowd out the Lease's
        renewal.
        """
        retries = _RETRIES
        while True:
            if (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause * random.uniform(1, 1.5))
            try:
                return await attempt()
            except ApiError as failure:
                if failure.retry_after is None or not retries:
                    raise
                self._resume_at = max(self._resume_at, time.monotonic() + min(failure.retry_after, _LONGEST_PAUSE))
                retries -= 1

    async def _attempt(self, method: str, path: str, body: object, timeout: float, query: dict[str, str]) -> Reply:
        if method != "GET" and not self._may_write():
            raise ApiError(0, {"message": "this process no longer holds the Lease"})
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
            if kind.outline:
                page, query["limit"] = await self._bounded_page(kind.path(), query, kind.outline)
            else:
                page = (await self.request("GET", kind.path(), None, _LIST_TIMEOUT, **query)).body
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return
            # The token holds the version of the list, and the server refuses to be given that version twice.
            query = {key: value for key, value in query.items() if not key.startswith("resourceVersion")}
            query["continue"] = token

    async def _bounded_page(self, path: str, query: dict[str, str], outline: type) -> tuple[Object, str]:
        """Read as many items as fit into memory. Return the page, and the number of items to ask for next."""
        limit = int(query["limit"])
        async with self._reading_a_bounded_page:
            while (content := await self._when_allowed(partial(self._read_page, path, query, limit))) is None:
                limit = max(limit // 8, 1)
        try:
            page = parse_page(content, outline)
        except ValueError:
            raise ApiError(0, {"message": "the answer to a list is not a list"}) from None
        has_room = len(content) < _LARGEST_PAGE // 4
        return page, str(min(2 * limit, PAGE_SIZE) if has_room else limit)

    async def _read_page(self, path: str, query: dict[str, str], limit: int) -> bytearray | None:
        """Return the JSON of one page, or None if the page has several items and is too large."""
        return await self.read_at_most(_LARGEST_PAGE if limit > 1 else math.inf, path, **query | {"limit": str(limit)})

    async def read_at_most(self, most_bytes: float, path: str, **query: str) -> bytearray | None:
        """Send a GET once, and return the answer's JSON, or None if the answer is larger than that."""
        content, timeout, url = bytearray(), aiohttp.ClientTimeout(_LIST_TIMEOUT), self.server + path
        try:
            async with self.session.get(url, params=query, timeout=timeout, headers=_UNCOMPRESSED) as response:
                if not response.ok:
                    raise _refusal(response, await response.read())
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > most_bytes:
                        return None
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise _no_answer(failure) from failure
        return content

    @asynccontextmanager
    async def get_as(
        self, user: str, path: str, query: Mapping[str, str], accept: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a GET with another user's rights, and give the unread response, whatever its status."""
        headers = _UNCOMPRESSED | {"Impersonate-User": user, "Accept": accept}
        timeout, url = aiohttp.ClientTimeout(sock_connect=5), self.server + path
        try:
            async with self.session.get(
                url, params=query, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                yield response
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise _no_answer(failure) from failure

    async def items(self, kind: Kind, **query: str) -> AsyncIterator[Object]:
        async for page in self.pages(kind, **query):
            for item in page["items"]:
                yield item

    @asynccontextmanager
    async def watch(self, kind: Kind, seconds: int, **query: str) -> AsyncIterator[AsyncIterator[tuple[str, Object]]]:
        """Give each event's type and object, until the server ends the watch after `seconds`."""
        query = kind.selection | {"watch": "true", "timeoutSeconds": str(seconds)} | query
        timeout = aiohttp.ClientTimeout(total=seconds * 1.25, sock_connect=5)
        url = self.server + kind.path()
        try:
            async with self.session.get(url, params=query, timeout=timeout, headers=_UNCOMPRESSED) as response:
                if not response.ok:
                    raise _refusal(response, await response.read())
                yield _events(response, kind.outline)
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise _no_answer(failure) from failure


async def _events(response: aiohttp.ClientResponse, outline: type | None) -> AsyncIterator[tuple[str, Object]]:
    async for line in _lines(response.content):
        try:
            event = parse_event(line, outline) if outline else json.loads(line)
        except ValueError:
            event = None
        if not isinstance(event, dict) or not isinstance(event.get("object"), dict):
            raise ApiError(0, {"message": "a watch sent something that is not an event"})
        if event.get("type", "ERROR") == "ERROR":
            raise ApiError(event["object"].get("code", 0), event["object"])
        yield event["type"], event["object"]


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytearray]:
    """Yield each line. aiohttp's own reader would hold a long line three times over."""
    line = bytearray()
    async for chunk in stream.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line += end
            yield line
            line = bytearray()
        line += rest
    if line:
        yield line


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
