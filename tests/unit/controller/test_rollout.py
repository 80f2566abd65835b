"""Each step of a rollout, as "move: replicas x revision"."""

import pytest

from schedop.controller.decide.rollout import Move, next_step
from tests.support.observed import LETTERS, UNPULLABLE, deployment, new, pod, replica_set, rolling, scene, stored
from tests.support.offline import table

A, B, C = stored("a", 1), stored("b"), stored("c")
BACK_ON_A = {"revisions": [A, B, C], "deployment": deployment("a", finished=False)}
SHRINKING = {"deployment": deployment("b", 2, finished=False)}
NO_ROOM = [replica_set("a", 2), replica_set("b", ready=0, refusal="exceeded quota")]
STEPS = {
    "a new profile": (new(revisions=[stored("a", replicas=2)]), "create: 2 x a"),
    "a deleted Deployment comes back on the good revision": (rolling(deployment=None), "create: 1 x a"),
    "at rest": (scene(), "follow: 1 x a"),
    "a scale-up": (scene(revisions=[stored("a", 1, replicas=3)]), "follow: 3 x a"),
    "a scale-down at rest": (scene(deployment=deployment("a", 2), replica_sets=[replica_set("a", 2)]), "follow: 1 x a"),
    "an edit": (scene(revisions=[A, B]), "start: 1 x b"),
    "an edit keeps the Pods that it would scale away": (
        scene(revisions=[A, B], deployment=deployment("a", 2), replica_sets=[replica_set("a", 2)]),
        "start: 2 x b",
    ),
    "nothing ever worked": (
        scene(revisions=[stored("a"), B], replica_sets=[replica_set("a", ready=0)]),
        "replace: 1 x b",
    ),
    "under way": (rolling(), "follow: 1 x b"),
    "an edit over an unfinished rollout": (rolling(revisions=[A, B, C]), "step back: 1 x a"),
    "a step back that the controller has not seen": (
        rolling(revisions=[A, B, C], deployment=deployment("a", is_observed=False)),
        "step back: 1 x a",
    ),
    "a hand edit is undone first": (
        scene(revisions=[A, B], deployment=deployment("a", has_drifted=True)),
        "step back: 1 x a",
    ),
    "then the failed set goes": (rolling(**BACK_ON_A), "clear: 1 x a, without b"),
    "but not one with ready Pods": (
        rolling(**BACK_ON_A, replica_sets=[replica_set("a"), replica_set("b")]),
        "clear: 1 x a",
    ),
    "unless their replacements lack room": (
        rolling(**BACK_ON_A, replica_sets=[replica_set("a", refusal="quota"), replica_set("b")]),
        "clear: 1 x a, without b",
    ),
    "the good set is filled up first": (scene(revisions=[A, B], deployment=deployment("a", 2)), "refill: 2 x a"),
    "a later revision is the good one if only it works": (
        rolling(revisions=[A, B, C], replica_sets=[replica_set("a", ready=0), replica_set("b")]),
        "clear: 1 x b, without a",
    ),
    "the good Pods were removed by hand": (
        rolling(replica_sets=[replica_set("b", ready=0)], pods=[pod("b", False, containers=UNPULLABLE)]),
        "restore: 1 x a",
    ),
    "unless the ReplicaSets may be behind": (
        rolling(deployment=deployment("b", is_observed=False), replica_sets=[]),
        "follow: 1 x b",
    ),
    "a scale-down waits for the rollout": (rolling(**SHRINKING), "hold scale: 2 x b"),
    "unless that lacks room": (rolling(**SHRINKING, replica_sets=NO_ROOM), "make room: 2 x a"),
    "a Pod without a node lacks room after a while": (
        rolling(**SHRINKING, pods=[pod("a"), pod("b", False, age=31, unscheduled="0/3")]),
        "make room: 2 x a",
    ),
    "but not at once": (rolling(**SHRINKING, pods=[pod("a"), pod("b", False, unscheduled="0/3")]), "hold scale: 2 x b"),
    "with the room made, it starts small": (
        scene(revisions=[A, B], deployment=deployment("a", 2, is_making_room=True), replica_sets=[replica_set("a", 2)]),
        "start: 1 x b",
    ),
}


@pytest.mark.parametrize(("seen", "expected"), **table(STEPS))
def test_the_next_step(seen, expected):
    step = next_step(seen, seen.history.target)
    discarded = "".join(f", without {LETTERS[replica_set.revision]}" for replica_set in step.discard)
    assert f"{step.move}: {step.replicas} x {LETTERS[step.record.id]}{discarded}" == expected


def test_the_table_has_every_move():
    assert {expected.partition(":")[0] for _, expected in STEPS.values()} == set(Move)
