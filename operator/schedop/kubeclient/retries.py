"""Repeats a request that failed for a transient reason."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from schedop.kubeclient.client import ApiError

_PAUSES = (0.1, 0.1, 0.2, 0.2, 0.5, 0.5, 1, 1)
T = TypeVar("T")


async def with_retries(request: Callable[[], Awaitable[T]]) -> T:
    """Send a request, and repeat it for a few seconds unless the server refuses it."""
    for pause in _PAUSES:
        try:
            return await request()
        except ApiError as failure:
            if failure.is_refusal:
                raise
        await asyncio.sleep(pause)
    return await request()
