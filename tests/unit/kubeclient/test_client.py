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
            await call(Client(SimpleNamespace(server=str(server.make_url("")), session=lambda: session)))

    with pytest.raises(ApiError):
        asyncio.run(run())
