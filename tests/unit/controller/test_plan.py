"""The writes for each situation, in their order."""

import json
from dataclasses import replace

import pytest

from schedop.controller.decide.plan import plan_children, plan_history
from schedop.controller.decide.progress import advanced
from schedop.controller.decide.rollout import next_step
from schedop.state.rollout_state import RolloutPolicy, RolloutState
from tests.support.observed import (
    BUDGET_CONTENTS,
    OWNER,
    PROVING,
    RECORDS,
    child,
    config_map,
    deployment,
    new,
    plain,
    pod,
    replica_set,
    rolling,
    scene,
    stored,
    unreadable,
)
from tests.support.offline import table

A, B, C = stored("a", 1), stored("b"), stored("c")
SERVICE = RECORDS["a"].info.service_contents
NAMES = {name: letter for letter, r in RECORDS.items() for name in (f"schedop-p-{r.id}", r.info.config_map)}
ON_B = {"deployment": deployment("b"), "replica_sets": [replica_set("b")], "pods": [pod("b")]}
ON_E = {"deployment": deployment("e"), "replica_sets": [replica_set("e")], "pods": [], "config_maps": [config_map("e")]}


def retired(letter):
    return stored(letter, record=RECORDS[letter]._replace(is_retired=True))


def limited(letter, limit, state=None):
    return stored(letter, 1, record=RECORDS[letter]._replace(policy=RolloutPolicy(history_limit=limit)), state=state)


def spelled(change):
    return f"{change.verb} {change.kind.name} {NAMES.get(change.name, change.name)}".removesuffix(" schedop-p")


def children(seen):
    return list(plan_children(seen, seen.history.desired, next_step(seen, seen.history.desired)))


CHILDREN = {
    "at rest": (scene(), ""),
    "under way": (rolling(), ""),
    "a new profile gets no budget before a Pod is ready": (
        new(revisions=[stored("a", replicas=2)]),
        "create ConfigMap a; create Deployment; create Service",
    ),
    "an edit": (scene(revisions=[A, B]), "create ConfigMap b; update Deployment"),
    "a hand edit": (scene(deployment=deployment("a", has_drifted=True)), "update Deployment"),
    "a Deployment that is being deleted": (
        scene(deployment=replace(deployment("a", has_drifted=True), **child("schedop-p", is_deleting=True))),
        "",
    ),
    "a changed Service": (scene(services=[plain("other")]), "update Service"),
    "an orphan is adopted": (scene(services=[plain(SERVICE, is_marked=False)]), "update Service"),
    "an owner is removed": (scene(services=[plain(SERVICE, **child("schedop-p", owner=OWNER))]), "update Service"),
    "a lost label": (scene(services=[plain(SERVICE, label=None)]), "update Service"),
    "an immutable forgery": (
        scene(config_maps=[config_map("a", contents="x")]),
        "delete ConfigMap a; create ConfigMap a",
    ),
    "a mutable one": (scene(config_maps=[config_map("a", is_immutable=False)]), "update ConfigMap a"),
    "one replica has no budget": (scene(budgets=[plain(BUDGET_CONTENTS)]), "delete PodDisruptionBudget"),
    "a spent revision is retired": (
        rolling(revisions=[A, stored("b", 2)], **ON_B),
        "update ControllerRevision a; delete ConfigMap a",
    ),
    "once": (scene(revisions=[retired("a"), stored("b", 2)], **ON_B, config_maps=[config_map("b")]), ""),
    "the oldest go beyond the limit": (
        scene(revisions=[*map(retired, "abcd"), limited("e", 3)], **ON_E),
        "delete ControllerRevision a; delete ControllerRevision b",
    ),
    "but never the last good one": (
        scene(revisions=[*map(retired, "abcd"), limited("e", 0, RolloutState(fallback=RECORDS["b"].id))], **ON_E),
        "delete ControllerRevision a; delete ControllerRevision c; delete ControllerRevision d",
    ),
    "a revision that awaits its proof changes no child": (scene(revisions=[A, stored("b", state=PROVING)]), ""),
    "whose ConfigMap a Pod still mounts": (
        rolling(revisions=[A, stored("b", 2)], **ON_B | {"pods": [pod("a"), pod("b")]}),
        "update ControllerRevision a",
    ),
    "a spent one that cannot be read": (
        rolling(revisions=[unreadable("a"), stored("b", 2)], **ON_B),
        "delete ControllerRevision a; delete ConfigMap a",
    ),
    "a stranger who copied our label": (
        scene(config_maps=[config_map("a"), config_map("b", **child("schedop-p-x", owner=None), is_managed=False)]),
        "",
    ),
    "the step back": (rolling(revisions=[A, B, C]), "create ConfigMap c; update Deployment"),
    "the failed set": (
        rolling(revisions=[A, B, C], deployment=deployment("a", finished=False)),
        "create ConfigMap c; delete ReplicaSet set-b",
    ),
    "two spent sets stay": (
        scene(replica_sets=[*(replica_set(letter, 0) for letter in "bcd"), replica_set("a")]),
        "delete ReplicaSet set-b",
    ),
    "a lagging controller may yet use the latest three": (
        scene(
            revisions=[A, *map(stored, "bcde")],
            config_maps=[config_map("a"), config_map("e")],
            deployment=deployment("a", is_observed=False),
        ),
        "update ControllerRevision b",
    ),
}


@pytest.mark.parametrize(("seen", "expected"), **table(CHILDREN))
def test_children(seen, expected):
    assert "; ".join(map(spelled, children(seen))) == expected


UNDONE = {
    "a hand edit": (scene(deployment=deployment("a", has_drifted=True, contents="theirs")), ["theirs"]),
    "a deletion": (scene(services=[], config_maps=[]), ["", ""]),
    "but no edit of the profile": (scene(revisions=[A, stored("b", replicas=2)]), [None] * 3),
    "nor a new one": (new(revisions=[stored("a", replicas=2)]), [None] * 3),
}


@pytest.mark.parametrize(("seen", "expected"), **table(UNDONE))
def test_a_repair_knows_what_it_undoes(seen, expected):
    assert [change.undoes for change in children(seen)] == expected


def test_a_refused_step_back_gives_way_to_the_target():
    _, change = children(rolling(revisions=[A, B, C]))
    assert change.needs == RECORDS["a"].info.config_map
    assert change.otherwise.needs == RECORDS["c"].info.config_map


def test_the_service_stays_with_the_revision_that_serves():
    other_port = RECORDS["b"]._replace(info=RECORDS["b"].info._replace(service_contents="other"))
    assert not children(rolling(revisions=[A, stored("b", record=other_port)]))


def test_an_update_foretells_its_generation_and_keeps_a_restart():
    _, change = children(scene(revisions=[A, B], deployment=deployment("a", restarted_at="noon")))
    assert change.annotations == {
        "schedop.io/generation": "2",
        "schedop.io/making-room": None,
        "schedop.io/spec": '{"config":{"parallelism":2}}',
    }
    assert change.body["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] == "noon"


HISTORY = {
    "the first spec": (new(), "a", ["create a: accepted 1, rolled out 0"]),
    "the same spec": (scene(), "a", []),
    "an invalid one": (scene(), None, []),
    "an edit": (scene(), "b", ["create b: accepted 2, rolled out 0"]),
    "a revert": (rolling(), "a", ["update a: accepted 3, rolled out 1"]),
    "an unfinished rollout": (rolling(), "b", []),
    "a finished one": (rolling(**ON_B), "b", ["update b: accepted 2, rolled out 2"]),
    "also while the spec is invalid": (rolling(**ON_B), None, ["update b: accepted 2, rolled out 2"]),
    "but not on a hand-edited Deployment": (rolling(deployment=deployment("b", has_drifted=True)), "b", []),
    "with an owner": (scene(revisions=[stored("a", 1, owner=OWNER)]), "a", ["update a: accepted 1, rolled out 1"]),
    "a deleted one comes back, also while the spec is invalid": (
        scene(revisions=[], remembered=[A.record]),
        None,
        ["create a: accepted 1, rolled out 1"],
    ),
    "an unreadable target stops all": (scene(revisions=[A, unreadable("b")]), "c", []),
    "so does an unreadable revision with Pods": (rolling(revisions=[unreadable("a"), B]), "c", []),
    "a spent one is replaced": (
        rolling(revisions=[unreadable("a"), stored("b", 2)], **ON_B),
        "a",
        ["delete a", "create a: accepted 3, rolled out 0"],
    ),
}


@pytest.mark.parametrize(("seen", "wanted", "expected"), **table(HISTORY))
def test_history(seen, wanted, expected):
    def with_state(change):
        if not change.body:
            return f"{change.verb} {NAMES[change.name]}"
        state = json.loads(change.body["metadata"]["annotations"]["schedop.io/state"])
        return (
            f"{change.verb} {NAMES[change.name]}: accepted {change.body['revision']}, rolled out {state['rolledOut']}"
        )

    assert [with_state(write) for write in plan_history(seen, advanced(seen, RECORDS.get(wanted)))] == expected
