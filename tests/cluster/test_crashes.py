"""The operator is killed before and after every write of a rollout. test_proof_crashes.py has those of a proof."""

import itertools
from collections import defaultdict
from contextlib import nullcontext

import pytest

from tests.support.harness import NAMESPACE, condition, eventually, unproved, unpullable, weighted
from tests.support.state import reaches, undisturbed

pytestmark = pytest.mark.full

STAGES = [
    (weighted(2, replicas=2), "RolledOut"),
    (unproved(weighted(3, replicas=2)), "RolledOut"),
    (unproved(unpullable(1, 2)), "RolloutFailed"),
]


class Killer:
    """Kills the operator at its writes. `kills` lists each kill as (moment, method, what was written)."""

    def __init__(self, cluster, proxy, only=None):
        self._sandbox, self._url, self._only, self.kills = cluster.sandbox, proxy.url, only, []
        # The kills are tracked per write, because a restarted operator may repeat another write first.
        self._moments = defaultdict(lambda: itertools.cycle(["before", "after"]))
        proxy.before, proxy.after = self._before, self._after

    def restart_if_dead(self):
        if self._sandbox.processes["operator"].poll() is not None:
            self._sandbox.start_operator(server=self._url)

    def _before(self, call):
        if self._counts(call) and next(self._moments[call.method, call.path]) == "before":
            self._kill("before", call)
            return 500
        return None

    def _after(self, call):
        if self._counts(call):
            self._kill("after", call)

    def _counts(self, call):
        """Return whether a request is a write that changes something. A dry run is repeated after each start."""
        return call.is_write and "dryRun" not in call.query and (self._only is None or written(call) in self._only)

    def _kill(self, moment, call):
        self.kills.append((moment, call.method, written(call)))
        self._sandbox.processes["operator"].kill()
        self._sandbox.processes["operator"].wait()


def written(call):
    return call.path.split("/")[-1 if call.method == "POST" or call.path.endswith("status") else -2]


def test_a_create_an_update_and_a_failed_rollout_survive_a_kill_at_every_write(cluster, proxy):
    wanted = undisturbed(cluster, proxy, "killed", STAGES)
    killer = Killer(cluster, proxy)
    for number, ((spec, _), state) in enumerate(zip(STAGES, wanted, strict=True)):
        with cluster.always_serving("killed") if number else nullcontext():
            cluster.apply("killed", spec)
            reaches(cluster, "killed", state, seconds=400, meanwhile=killer.restart_if_dead)

    created = ["controllerrevisions", "configmaps", "deployments", "services", "poddisruptionbudgets"]
    writes = [("POST", kind) for kind in created]
    writes += [("PUT", kind) for kind in ("deployments", "controllerrevisions", "status")]
    assert {(moment, *write) for moment in ("before", "after") for write in writes} <= set(killer.kills)
    assert cluster.place("killed")


def test_a_step_back_and_the_deletion_of_a_replica_set_survive_a_kill(cluster, proxy):
    def has_failed_anew():
        killer.restart_if_dead()
        return "missing-2" in condition(cluster.get("schedprof", "back"), "Stalled").get("message", "")

    good = cluster.settle("back", weighted(2, replicas=2))["status"]["current"]["revision"]
    cluster.settle("back", unproved(unpullable(1, 2)), "RolloutFailed")
    pods = cluster.ready_pods("back")
    leader = cluster.get("lease", "schedop-back", "-n", NAMESPACE)["spec"]["holderIdentity"].partition("_")[0]
    standby = next(pod for pod in pods if pod["metadata"]["name"] != leader)

    # While a good Pod is unready, the Deployment controller leaves the failed ReplicaSet to the operator.
    with cluster.always_serving("back", good), cluster.frozen(standby):
        eventually(lambda: len(cluster.ready_pods("back")) == 1)
        killer = Killer(cluster, proxy, only=["deployments", "replicasets"])
        cluster.apply("back", unproved(unpullable(2, 2)))
        eventually(has_failed_anew)

    writes = [("PUT", "deployments"), ("DELETE", "replicasets"), ("PUT", "deployments")]
    assert killer.kills == [(moment, *write) for write in writes for moment in ("before", "after")]
    uids = {pod["metadata"]["uid"] for pod in pods}
    eventually(lambda: {pod["metadata"]["uid"] for pod in cluster.ready_pods("back")} == uids)
