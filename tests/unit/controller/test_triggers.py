"""Which changes wake a profile, and how soon."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from schedop.controller.decide.name_owners import NameOwners
from schedop.controller.triggers import BURST_SECONDS, Triggers
from tests.support.observed import deployment, led_by, pod, profile
from tests.support.offline import table


def lease(holder, renewed_ago):
    return replace(led_by(holder)["schedop-p"], renewed=time.time() - renewed_ago)


CASES = {
    "a new profile": lambda: ("on_profile", None, profile(), {("p", 0)}),
    "an edit": lambda: ("on_profile", profile(), profile(generation=2), {("p", 0)}),
    "its own status": lambda: ("on_profile", profile(), profile("RolledOut"), {("p", BURST_SECONDS)}),
    "a deleted Deployment": lambda: ("on_deployment", deployment("a"), None, {("p", 0)}),
    "a changed one": lambda: ("on_deployment", deployment("a"), deployment("b"), {("p", BURST_SECONDS)}),
    "a moved Pod": lambda: ("on_child", pod("a"), replace(pod("a"), group="q"), {("p", 0.2), ("q", 0.2)}),
    "a renewal": lambda: ("on_lease", lease("a", 2), lease("a", 0), set()),
    "one after an expiry": lambda: ("on_lease", lease("a", 20), lease("a", 0), {("p", 0)}),
    "a new leader": lambda: ("on_lease", lease("a", 2), lease("b", 0), {("p", 0)}),
}


@pytest.mark.parametrize("case", **table(CASES))
def test_wakes(case):
    handler, old, new, expected = case()
    added, owners = set(), NameOwners(wake=lambda name: None)
    owners.note_holder(None, pod("a"))
    triggers = Triggers(SimpleNamespace(add=lambda name, after=0: added.add((name, after))), owners, time.time)
    getattr(triggers, handler)(old, new)
    assert added == expected
