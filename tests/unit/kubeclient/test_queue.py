"""The queue on a clock that jumps, so that minutes pass in no time."""

import asyncio
import random
import selectors

import pytest

from schedop.kubeclient.queue import Queue


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, loop = 0.0, self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def play(script, work, workers):
    async def main():
        queue = Queue()
        serving = asyncio.create_task(queue.run(work, workers))
        await script(queue)
        await asyncio.sleep(100)
        assert not serving.done(), serving.exception()
        assert queue.depth() == 0

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(main())


def now():
    return asyncio.get_running_loop().time()


@pytest.mark.parametrize("seed", range(30))
def test_no_name_is_lost_or_served_twice_at_once(seed):
    dice, running, owed, counts = random.Random(seed), set(), set(), {"added": 0, "served": 0}

    async def work(name):
        assert name not in running
        running.add(name)
        owed.discard(name)
        counts["served"] += 1
        await asyncio.sleep(dice.choice([0, 0.1, 2]))
        running.remove(name)

    async def script(queue):
        for _ in range(100):
            owed.add(name := dice.choice("abcde"))
            counts["added"] += 1
            queue.add(name, dice.choice([0, 0, 0.2, 5]))
            await asyncio.sleep(dice.choice([0, 0.05, 1]))

    play(script, work, workers=3)
    assert not owed
    assert counts["served"] < counts["added"]


def served(script, seconds_each=0, workers=1):
    order = []

    async def work(name):
        order.append((name, round(now(), 1)))
        await asyncio.sleep(seconds_each)

    play(script, work, workers)
    return order


def test_what_is_wanted_at_once_overtakes_what_could_wait():
    async def script(queue):
        queue.add("busy")
        for name in ("patient", "promoted"):
            queue.add(name, 0.2)
        await asyncio.sleep(0.5)
        queue.add("urgent")
        queue.add("promoted")

    assert [name for name, _ in served(script, 1)] == ["busy", "urgent", "promoted", "patient"]


@pytest.mark.parametrize(("urgent", "at"), [(7, 0.1), (8, 1.1)])
def test_a_timer_is_put_off_until_a_rush_is_over(urgent, at):
    async def script(queue):
        queue.add("timed", 0.1)
        for number in range(urgent):
            queue.add(str(number))

    assert served(script, 1, workers=20)[-1] == ("timed", at)


def test_only_the_earliest_timer_counts():
    async def script(queue):
        for after in (9, 3, 6):
            queue.add("a", after)

    assert served(script) == [("a", 3)]


def test_retries_slow_down_until_a_success():
    async def script(queue):
        assert [queue.retry("a") for _ in range(10)] == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 15, 15]
        queue.forget_failures("a")
        assert queue.retry("a") == 0.1

    assert served(script) == [("a", 0.1)]
