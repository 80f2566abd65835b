"""Who gets a scheduler name."""

import random
from dataclasses import replace

import pytest

from schedop.controller.decide.name_owners import NameOwners
from schedop.kubeclient.meta import Meta, Owner
from schedop.schedulers.base import LEASE_NAME, SCHEDULER_NAME, UniqueName
from schedop.state.views import Pod
from tests.support.observed import NOW, profile
from tests.support.offline import table


def wants(name, served="shared", partition=None):
    return UniqueName(SCHEDULER_NAME, served, partition), UniqueName(LEASE_NAME, f"schedop-{name}")


def applicant(name, age=100, reason=None, unique_names=None, **fields):
    return profile(reason, name=name, created=NOW - age, unique_names=unique_names or wants(name), **fields)


def holder(name, unique_names=None, is_orphan=False, **fields):
    meta = Meta(f"{name}-pod", f"{name}-pod-uid", owner=None if is_orphan else Owner("ReplicaSet", name, "x"))
    return Pod(meta=meta, group=name, revision="r", unique_names=unique_names or wants(name), is_marked=False, **fields)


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
        applicant("me", unique_names=wants("me", partition="x")),
        [THEM],
        [holder("them", wants("them", partition="y"))],
        None,
    ),
    "the whole cluster": (applicant("me", unique_names=wants("me", partition="x")), [THEM], [holder("them")], CONFLICT),
}


@pytest.mark.parametrize(("me", "others", "holders", "reason"), **table(CASES))
def test_conflicts(me, others, holders, reason):
    owners = NameOwners(wake=lambda name: None)
    for wanting in (me, *others):
        owners.note_profile(None, wanting)
    for holding in holders:
        owners.note_holder(None, holding)
    conflict = owners.conflict(me, me.unique_names, NOW)
    assert (conflict and conflict.reason) == reason


def test_a_reservation_holds_until_it_ends():
    owners = NameOwners(wake=lambda name: None)
    with owners.reserved("them", wants("them")):
        assert owners.conflict(ME, ME.unique_names, NOW)
    assert not owners.conflict(ME, ME.unique_names, NOW)


@pytest.mark.parametrize("seed", range(20))
def test_a_name_never_has_two_holders_and_whoever_can_have_it_is_woken(seed):
    dice, woken, profiles, pods = random.Random(seed), set(), {}, {}
    owners = NameOwners(woken.add)
    for step in range(200):
        name = dice.choice("abcde")
        if name in profiles:
            owners.note_profile(profiles.pop(name), None)
        elif name in pods:
            owners.note_holder(pods.pop(name), None)
        else:
            profiles[name] = applicant(name, age=1000 - step, unique_names=wants(name, dice.choice("xy")))
            owners.note_profile(None, profiles[name])
            woken.add(name)
        while woken:
            woken.remove(name := dice.choice(sorted(woken)))
            if (
                name in profiles
                and name not in pods
                and not owners.conflict(profiles[name], profiles[name].unique_names, NOW)
            ):
                pods[name] = holder(name, profiles[name].unique_names)
                owners.note_holder(None, pods[name])
                owners.note_profile(profiles[name], replace(profiles[name], status=THEM.status))
        served = [pod.unique_names[0].name for pod in pods.values()]
        assert len(served) == len(set(served))
        assert {profile.unique_names[0].name for profile in profiles.values()} <= set(served)
