"""The two clocks that a controller reads. A test replaces both, and so waits for nothing."""

import asyncio
from collections.abc import Callable

# Seconds since 1970, for comparing with the timestamps in objects.
WallClock = Callable[[], float]


def loop_time() -> float:
    """Return the event loop's monotonic time, which `asyncio.sleep` and `asyncio.timeout` follow too."""
    return asyncio.get_running_loop().time()
