"""A seeded model: candidates whose clocks differ, and whose reads and writes take any time or get lost."""

import heapq
import random

import pytest

from schedop.kubeclient.election import DURATION, Election


class World:
    def __init__(self, seed):
        self.dice, self.now, self.version, self.spec = random.Random(seed), 0.0, 0, {}
        self.elections = [Election(name) for name in "abc"]
        self._clocks = {name: (self.dice.uniform(1, 1000), self.dice.uniform(0.95, 1.05)) for name in "abc"}

    def clock(self, election):
        offset, rate = self._clocks[election.identity]
        return offset + rate * self.now

    def leaders(self):
        return [election.identity for election in self.elections if election.held_until > self.clock(election)]

    def delay(self):
        return self.dice.uniform(0, 40) if self.dice.random() < 0.1 else self.dice.uniform(0, 0.3)

    def campaign(self, election):
        """Yields the seconds until its next step."""
        while True:
            yield self.dice.uniform(0, 5)
            started = self.clock(election)
            yield self.delay()
            version, spec = self.version, self.spec
            yield self.delay()
            election.see(spec, self.clock(election))
            if election.seconds_until_open(self.clock(election)):
                continue
            bid = election.bid(str(self.now))
            yield self.delay()
            if version != self.version:
                continue
            self.version, self.spec = version + 1, bid
            yield self.delay()
            if self.dice.random() < 0.9:
                election.win(started)


@pytest.mark.parametrize("seed", range(20))
def test_there_are_never_two_leaders_and_the_lead_does_change_hands(seed):
    world, led = World(seed), set()
    campaigns = [world.campaign(election) for election in world.elections]
    due = [(0.0, number) for number in range(3)]
    while world.now < 3000:
        world.now, number = heapq.heappop(due)
        heapq.heappush(due, (world.now + next(campaigns[number]), number))
        assert len(world.leaders()) <= 1
        led.update(world.leaders())
    assert len(led) > 1


def test_a_standby_waits_out_the_holders_own_duration_from_the_last_change_it_saw():
    election, held = Election("me"), {"holderIdentity": "other", "leaseDurationSeconds": 60, "renewTime": "1"}
    election.see(held, 100)
    election.see(held, 130)
    assert election.seconds_until_open(130) == 30
    election.see(held | {"renewTime": "2"}, 140)
    assert election.seconds_until_open(140) == 60
    election.see(held | {"holderIdentity": ""}, 141)
    assert election.seconds_until_open(141) == 0
    assert election.bid("3")["leaseDurationSeconds"] == DURATION
    assert election.bid("3")["leaseTransitions"] == 0


def test_a_leader_that_sees_another_holder_resigns_at_once():
    election = Election("me")
    election.win(100)
    election.see({"holderIdentity": "usurper"}, 101)
    assert election.held_until == 0
