"""Who gets a scheduler name."""

import random
from dataclasses import replace

import pytest

from schedop.controller.decide.claims import Claims
from schedop.kubeclient.meta import Meta, Owner
from schedop.schedulers.base import LEASE_CLAIM, NAME_CLAIM, Claim
from schedop.state.views import Pod
from tests.support.observed import NOW, profile
from tests.support.offline import table


def wants(name, served="shared", partition=None):
    return Claim(NAME_CLAIM, served, partition), Claim(LEASE_CLAIM, f"schedop-{name}")


def applicant(name, age=100, reason=None, claims=None, **fields):
    return profile(reason, name=name, created=NOW - age, claims=claims or wants(name), **fields)


def holder(name, claims=None, is_orphan=False, **fields):
    meta = Meta(f"{name}-pod", f"{name}-pod-uid", owner=None if is_orphan else Owner("ReplicaSet", name, "x"))
    return Pod(meta=meta, group=name, revision="r", claims=claims or wants(name), is_marked=False, **fields)


ME, THEM = applicant("me"), applicant("them", reason="RolledOut")
CONFLICT = "SchedulerNameConflict"
CASES = {
    "nobody else": (ME, [], [], None),
    "another name": (ME, [THEM], [holder("them", wants("them", "theirs"))], None),
    "held": (ME, [THEM], [holder("them")], CONFLICT),
    "a newcomer may be a rename": (applicant("me", age=1), [THEM], [holder("them")], "Retrying"),
    "a deleted profile's Pod will go": (ME, [], [holder("them")], "Retrying"),
    "an orphan will not": (ME, [], [holder("them", is_orphan=True)], CONFLICT),
    "an ended Pod holds nothing": (ME, [THEM], [holder("them", has_ended=True)], None),
    "our own Pod": (ME, [], [holder("me")], None),
    "a namesake's Pod on another Lease": (ME, [], [holder("me", wants("old"))], CONFLICT),
    "an older applicant": (ME, [applicant("them", age=200)], [], CONFLICT),
    "a younger one": (ME, [applicant("them", age=50)], [], None),
    "an older one that is invalid": (ME, [applicant("them", age=200, reason="InvalidSpec")], [], None),
    "or suspended": (ME, [applicant("them", age=200, is_suspended=True)], [], None),
    "who serves keeps it": (ME, [applicant("them", age=200)], [holder("me")], None),
    "another partition": (
        applicant("me", claims=wants("me", partition="x")),
        [THEM],
        [holder("them", wants("them", partition="y"))],
        None,
    ),
    "the whole cluster": (applicant("me", claims=wants("me", partition="x")), [THEM], [holder("them")], CONFLICT),
}


@pytest.mark.parametrize(("me", "others", "holders", "reason"), **table(CASES))
def test_conflicts(me, others, holders, reason):
    claims = Claims(wake=lambda name: None)
    for each in (me, *others):
        claims.note_profile(None, each)
    for each in holders:
        claims.note_holder(None, each)
    conflict = claims.conflict(me, me.claims, NOW)
    assert (conflict and conflict.reason) == reason


def test_a_reservation_holds_until_it_ends():
    claims = Claims(wake=lambda name: None)
    with claims.reserved("them", wants("them")):
        assert claims.conflict(ME, ME.claims, NOW)
    assert not claims.conflict(ME, ME.claims, NOW)


@pytest.mark.parametrize("seed", range(20))
def test_a_name_never_has_two_holders_and_whoever_can_have_it_is_woken(seed):
    dice, woken, profiles, pods = random.Random(seed), set(), {}, {}
    claims = Claims(woken.add)
    for step in range(200):
        name = dice.choice("abcde")
        if name in profiles:
            claims.note_profile(profiles.pop(name), None)
        elif name in pods:
            claims.note_holder(pods.pop(name), None)
        else:
            profiles[name] = applicant(name, age=1000 - step, claims=wants(name, dice.choice("xy")))
            claims.note_profile(None, profiles[name])
            woken.add(name)
        while woken:
            woken.remove(name := dice.choice(sorted(woken)))
            if (
                name in profiles
                and name not in pods
                and not claims.conflict(profiles[name], profiles[name].claims, NOW)
            ):
                pods[name] = holder(name, profiles[name].claims)
                claims.note_holder(None, pods[name])
                claims.note_profile(profiles[name], replace(profiles[name], status=THEM.status))
        served = [each.claims[0].name for each in pods.values()]
        assert len(served) == len(set(served))
        assert {each.claims[0].name for each in profiles.values()} <= set(served)
