"""The operator is killed at each write of a proof and of a rollback."""

import pytest

from tests.support.harness import configured, eventually, weighted

pytestmark = pytest.mark.full


class Killer:
    """Kills the operator before each kind of write, and after that write the next time. So a proof still advances."""

    def __init__(self, cluster, proxy):
        self._sandbox, self._url, self.kills = cluster.sandbox, proxy.url, []
        proxy.before, proxy.after = self._before, self._after

    def until(self, check):
        def is_there():
            if self._sandbox.processes["operator"].poll() is not None:
                self._sandbox.start_operator(server=self._url)
            return check()

        eventually(is_there, 400)

    def _before(self, call):
        return 500 if self._kills("before", call) else None

    def _after(self, call):
        self._kills("after", call)

    def _kills(self, moment, call):
        if not call.is_write or "dryRun" in call.query or "/namespaces/schedop-" not in call.path:
            return False
        _, kind, *name = call.path.partition("/namespaces/schedop-")[2].split("/")
        kill = moment, call.method, kind, "one" if name else "all"
        kill += (*name,) if kind == "controllerrevisions" else ()
        if kill in self.kills:
            return False
        self.kills.append(kill)
        self._sandbox.processes["operator"].kill()
        self._sandbox.processes["operator"].wait()
        return True

    def has_hit(self, *writes):
        return {(moment, *write) for moment in ("before", "after") for write in writes} <= {k[:4] for k in self.kills}


def reason(cluster, name):
    found = cluster.get("schedprof", name)
    ready = next(condition for condition in found["status"]["conditions"] if condition["type"] == "Ready")
    return ready["reason"] if ready["observedGeneration"] == found["metadata"]["generation"] else None


def test_no_kill_skips_a_proof_leaves_a_trial_or_loses_a_rollback(cluster, proxy, extender):
    good = cluster.settle("killed", weighted(2))["status"]["current"]
    killer = Killer(cluster, proxy)
    with cluster.always_serving("killed", good["revision"]):
        cluster.apply("killed", configured(extenders=[extender.entry("error")]))
        killer.until(lambda: reason(cluster, "killed") == "ProofFailed" and not cluster.trial_objects())
    assert len(cluster.owned("replicasets", "killed")) == 1
    creates = [("POST", kind, "all") for kind in ("controllerrevisions", "configmaps", "pods")]
    sweeps = [("DELETE", kind, "all") for kind in ("pods", "configmaps")]
    assert killer.has_hit(*creates, *sweeps, ("PUT", "controllerrevisions", "one"))

    proxy.heal()
    with cluster.flowing("killed", pause=3):
        cluster.apply("killed", configured(extenders=[extender.entry("ok", bindVerb="bind")]))
        killer.until(lambda: reason(cluster, "killed") == "RolledOut")
        assert cluster.rollout_states("killed")[-1].proof == "Proved"
        eventually(lambda: len(cluster.owned("pods", "killed")) == 1)
        killer = Killer(cluster, proxy)
        killer.until(lambda: cluster.get("schedprof", "killed")["status"]["current"] == good)
    killer.until(lambda: reason(cluster, "killed") == "RolledBack")
    assert killer.has_hit(("PUT", "controllerrevisions", "one"), ("PUT", "deployments", "one"))
    assert not cluster.trial_objects()


def test_a_trial_goes_with_its_profile_and_with_a_suspension(cluster, extender):
    hanging = configured(extenders=[extender.entry("hang", httpTimeout="25s")])
    cluster.settle("interrupted", weighted(2))
    for interrupt in (
        lambda: cluster.apply("interrupted", hanging | {"suspend": True}),
        lambda: cluster.delete("interrupted", "--cascade=orphan"),
    ):
        cluster.apply("interrupted", hanging)
        eventually(lambda: len(cluster.trial_objects()) == 2)
        interrupt()
        eventually(lambda: not cluster.trial_objects(), 20)
    # The new profile adopts the orphaned objects, so that they are deleted with that profile.
    cluster.settle("interrupted", weighted(2))
