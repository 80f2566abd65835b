"""Answers that are not what an API server sends, from a local stand-in for a proxy."""

import asyncio
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from schedop.kubeclient.client import ApiError, Client
from schedop.state import kinds


async def read(client):
    await client.request("GET", kinds.NODE.path())


async def watch(client):
    async with client.watch(kinds.NODE, 5) as events:
        await anext(events)


@pytest.mark.parametrize("call", [read, watch])
@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"cut": ', b"[]", b"\xff"])
def test_an_answer_that_is_no_json_object_is_an_api_error(call, body):
    async def answer(request):
        return web.Response(body=body, content_type="application/json")

    async def run():
        async with RawTestServer(answer) as server, aiohttp.ClientSession() as session:
            await call(
                Client(SimpleNamespace(server=str(server.make_url("")), session=lambda: session, namespace="default"))
            )

    with pytest.raises(ApiError):
        asyncio.run(run())


def test_large_pods_are_listed_in_small_pages_and_as_outlines():
    sizes, asked = [10] * 30 + [1_000_000] * 10 + [5_000_000] + [10] * 300, []

    async def answer(request):
        start, limit = int(request.query.get("continue", 0)), int(request.query["limit"])
        asked.append(limit)
        items = [
            {"metadata": {"name": f"{at}"}, "data": "x" * size} for at, size in list(enumerate(sizes))[start:][:limit]
        ]
        more = {"continue": f"{start + limit}"} if start + limit < len(sizes) else {}
        return web.json_response({"metadata": more, "items": items})

    async def run():
        async with RawTestServer(answer) as server, aiohttp.ClientSession() as session:
            client = Client(
                SimpleNamespace(server=str(server.make_url("")), session=lambda: session, namespace="default")
            )
            return [item async for item in client.items(kinds.BOUNDED_PENDING_POD)]

    found = asyncio.run(run())
    assert [(item["metadata"]["name"], "data" in item) for item in found] == [
        (f"{at}", size == 10) for at, size in enumerate(sizes)
    ]
    assert min(asked) == 1
    assert asked[-1] > 100
    assert len(asked) < 30
