"""Seeded random edits, with the four guarantees checked after every step."""

import random
import time

import pytest

from tests.support.harness import (
    NAMESPACE,
    condition,
    configured,
    eventually,
    missing_plugin,
    only_on,
    unpullable,
    weighted,
)
from tests.support.state import come_to_rest, reaches, undisturbed

pytestmark = pytest.mark.full

ACTIONS = ["good", "same", "invalid", "unstartable", "unstartable", "replicas", "suspend", "delete", "unready"]
# Edits that would stop scheduling, and Ready's reason for each kind of spec.
STOPS = ["stalling", "misplaced", "unfiltered"]
OUTCOMES = {"weight": "RolledOut", "image": "RolloutFailed", "misplaced": "ProofFailed", "unfiltered": "ProofFailed"}
OUTCOMES["unbound"] = "RolledBack"


class Run:
    """Plays one sequence, and keeps a model of what the operator should have accepted."""

    def __init__(self, cluster, proxy, extender, seed):
        self.extender, self.is_stalling = extender, False
        self.cluster, self.proxy, self.dice, self.name = cluster, proxy, random.Random(seed), f"random-{seed}"
        self.meaning, self.replicas, self.is_invalid, self.is_suspended, self.is_spelled_out = (
            ("weight", 2),
            1,
            False,
            False,
            False,
        )
        self.accepted, self.revisions, self.steps = self.meaning, {}, 0

    def apply(self):
        kind, number = self.meaning
        spec = {
            "weight": weighted(number),
            "image": unpullable(number),
            "misplaced": only_on("pool", f"typo-{number}"),
            "unfiltered": configured(extenders=[self.extender.entry(f"typo-{number}")]),
            "unbound": configured(extenders=[self.extender.entry("ok", bindVerb="bind")]),
        }[kind]
        spec["workload"]["replicas"] = self.replicas
        if self.is_stalling:
            spec["config"] = spec.get("config", {}) | {"clientConnection": {"qps": 0.001}}
        spec |= {
            "suspend": self.is_suspended,
            "flags": {"v": "loud"}
            if self.is_invalid and not self.is_stalling
            else {"v": 0}
            if self.is_spelled_out
            else {},
        }
        if not self.is_invalid and not self.is_suspended:
            self.accepted = self.meaning
        return self.cluster.settle(
            self.name,
            spec,
            "InvalidSpec" if self.is_invalid else "Suspended" if self.is_suspended else OUTCOMES[kind],
            180,
        )

    def edit(self, action):
        self.steps += 1
        self.is_invalid, self.is_stalling = action in ("invalid", "stalling"), action == "stalling"
        if action in OUTCOMES:
            self.meaning = action, self.steps
        self.is_suspended = action == "suspend"
        if action in ("good", "suspend", "unstartable", "unready"):
            self.meaning = "weight" if action in ("good", "suspend") else "image", self.steps + 2
        self.is_spelled_out ^= action == "same"
        self.replicas = 3 - self.replicas if action == "replicas" else self.replicas
        return self.apply()

    def step(self, action):
        cluster, name = self.cluster, self.name
        before, was_accepted, was_active = (
            cluster.children(name),
            self.accepted,
            not (self.is_invalid or self.is_suspended),
        )
        if action == "delete":
            self.is_suspended = False
            self.apply()
            kind = self.dice.choice(["deployments", "services", "configmaps"])
            doomed = {found["metadata"]["uid"] for found in cluster.owned("pods", name) if kind == "deployments"}
            cluster.kubectl("delete", kind, "-n", NAMESPACE, "-l", f"schedop.io/profile={name}")
            eventually(
                lambda: cluster.owned(kind, name) and {p["metadata"]["uid"] for p in cluster.ready_pods(name)} - doomed
            )
            found = self.apply()
        else:
            frozen = cluster.ready_pods(name)[0] if action == "unready" else None
            traffic = cluster.flowing(name, pause=2) if action == "unbound" else cluster.always_serving(name)
            with cluster.frozen(frozen) if frozen else traffic:
                if frozen:
                    eventually(
                        lambda: (
                            frozen["metadata"]["uid"] not in {p["metadata"]["uid"] for p in cluster.ready_pods(name)}
                        )
                    )
                found = self.edit(action)

        # 1. Pods are still scheduled, and a spec that is not accepted changes no child.
        eventually(lambda: condition(cluster.get("schedprof", name), "Available")["status"] == "True")
        assert cluster.place(name)
        # 3. The operator comes to rest.
        eventually(
            lambda: (
                self.meaning[0] != "unbound"
                or len({p["metadata"]["labels"]["schedop.io/revision"] for p in cluster.owned("pods", name)}) == 1
            )
        )
        come_to_rest(self.proxy, quiet=1.5)
        if action in ("invalid", "stalling", "suspend") or (action == "same" and was_active):
            assert cluster.children(name) == before
        # 2. The revision changes exactly when the meaning does.
        target = found["status"]["target"]["revision"]
        assert (target == self.revisions.get(was_accepted, target)) == (self.accepted == was_accepted)
        assert self.revisions.setdefault(self.accepted, target) == target


# A rollback takes over a minute, so only one sequence includes a rollback.
@pytest.mark.parametrize(("seed", "actions"), [(1, ACTIONS + STOPS), (2, ACTIONS + STOPS + ["unbound"])])
def test_the_guarantees_hold_after_every_step(cluster, proxy, extender, seed, actions):
    run = Run(cluster, proxy, extender, seed)
    stranger = ["configmap", f"schedop-{run.name}-0123456789", "-n", NAMESPACE]
    cluster.kubectl("create", *stranger)
    theirs = cluster.get(*stranger)
    run.revisions[run.meaning] = run.apply()["status"]["target"]["revision"]
    come_to_rest(proxy)

    for action in run.dice.sample(actions, len(actions)):
        print(action)
        run.step(action)
        # 4. What is not ours is not touched.
        assert cluster.get(*stranger) == theirs


@pytest.mark.parametrize("seed", [5])
def test_edits_that_wait_for_nothing_never_stop_the_scheduler(cluster, proxy, seed):
    """Each edit comes while the edit before is still rolling out, and some of the operator's watches are behind."""
    dice, name, last = random.Random(seed), f"hasty-{seed}", weighted(100, replicas=2)
    [wanted] = undisturbed(cluster, proxy, name, [(last, "RolledOut")])
    cluster.settle(name, weighted(1))

    def has_every_config():
        pods = cluster.ready_pods(name)
        stored = {config_map["metadata"]["name"] for config_map in cluster.owned("configmaps", name)}
        bare = {p["metadata"]["uid"] for p in pods if p["spec"]["volumes"][0]["configMap"]["name"] not in stored}
        if bare:  # A Pod may have left, and its ConfigMap after it, between the two lists.
            assert not bare & {pod["metadata"]["uid"] for pod in cluster.ready_pods(name)}

    with cluster.always_serving(name), cluster.repeating(has_every_config, 1):
        for _ in range(20):
            number, replicas = dice.randint(1, 6), dice.randint(1, 3)
            good = weighted(number, replicas)
            bad = unpullable(number, replicas), missing_plugin(replicas), good | {"flags": {"v": "loud"}}
            behind = dice.choice(["nothing", "nothing", "replicasets", "pods", "deployments"])
            proxy.withholds = lambda path, behind=behind: path.endswith(behind)
            cluster.apply(name, dice.choice([good, good, good, *bad, good | {"suspend": True}]))
            time.sleep(dice.choice([0, 0.5, 1, 2, 4]))
        proxy.heal()
        cluster.apply(name, last)
        reaches(cluster, name, wanted)
    assert cluster.place(name)
