"""An event loop whose clock jumps to the next timer, so that a test of fifteen minutes takes milliseconds."""

import asyncio
import functools
import selectors

_EPOCH = 1_800_000_000


class _NeverWaits(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        # Without this margin, a wait that rounding has left a little short would repeat for ever.
        self.now += timeout + 1e-6
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _NeverWaits()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def now():
    """Return the fake time of day."""
    return _EPOCH + asyncio.get_running_loop().time()


def in_fake_time(test):
    """Turn an async test into a plain test that runs on the fake clock."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        with asyncio.Runner(loop_factory=_Loop) as runner:
            return runner.run(test(*arguments, **fixtures))

    return run
