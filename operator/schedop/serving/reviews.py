"""Answers an AdmissionReview over HTTP. Whatever goes wrong, the request is allowed."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext

from aiohttp import web

from schedop.gojson.values import Object, map_at

# Takes the review's request, and returns the fields of its response.
Decide = Callable[[Object], Awaitable[Object]]
_READ_SECONDS = 5
log = logging.getLogger(__name__)


async def answer_review(
    request: web.BaseRequest, decide: Decide, largest: int, reading: AbstractAsyncContextManager[None] | None = None
) -> web.Response:
    """Answer a review of at most `largest` bytes. With `failurePolicy: Ignore`, an HTTP error allows the request."""
    if (request.content_length or 0) > largest:
        return web.Response(status=413, text=f"a review may have {largest:,} bytes")
    try:
        async with reading or nullcontext(), asyncio.timeout(_READ_SECONDS):
            asked = map_at(json.loads(await request.clone(client_max_size=largest).read()), "request")
    except (ConnectionError, RecursionError, TimeoutError, ValueError):
        asked = {}
    if not isinstance(asked.get("uid"), str):
        return web.Response(status=400, text="this is not an AdmissionReview")
    try:
        decided = await decide(asked)
    except Exception as failure:
        log.warning("allowing a request that could not be checked: %r", failure)
        decided = {}
    response = {"uid": asked["uid"], "allowed": True} | decided
    return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


def denial(code: int, message: str) -> Object:
    return {"allowed": False, "status": {"code": code, "message": message}}
