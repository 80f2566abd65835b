"""Runs the real reconciler through a seeded sequence of edits, deletions, tenants' Pods, faults and crashes.

`python -m tests.unit.controller.model 2000` runs that many sequences. `test_model.py` runs the first few.
"""

import asyncio
import logging
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from schedop.api import names
from schedop.gojson.values import dig
from schedop.resources.revision import unique_names_in
from schedop.schedulers.base import served_names
from tests.support.fake.api import error
from tests.support.fake.cluster import (
    fake_cluster,
    one_trial_at_a_time,
    refusing_probes,
    refusing_trials,
    with_binder,
    with_extender,
)
from tests.support.fake.time import in_fake_time, now
from tests.support.harness import AGAINST_TEST_PODS, BAD_AFFINITY, WITH_A_CLAIM, configured, only_on, workload

STEPS = 8
# Shorter than the operator's own, since the cost of a sequence grows with its simulated time.
TIMINGS = {
    "stuck_after": 30,
    "canary_answer": 15,
    "longest_trial_delay": 40,
    "scan_interval": 10,
    "rollback_window": 3600,
}
GOOD = {"plain": configured(), "filter": with_extender("ok"), "binder": with_binder("ok")}
# A proof finds these. "pool a" is bad only while a Pod needs the other pool.
FAILS_ITS_PROOF = {
    "no node": only_on("pool", "typo"),
    "pool a": only_on("pool", "a"),
    "dead filter": with_extender("down"),
    "dead binder": with_binder("down"),
}
# These pass their proof, and then bind no Pod.
FAILS_LATER = {"failing binder": with_binder("failing"), "idle binder": with_binder("idle"), "silent": configured()}
EDITS = GOOD | FAILS_ITS_PROOF | FAILS_LATER
ROUTED = {"route": {}, "ignoreWarnings": ["RouteChangesPlacement"]}
TENANT_PODS = [
    BAD_AFFINITY,
    WITH_A_CLAIM,
    {"is_oversized": True},
    {"schedulingGates": [{"name": "a"}]},
    {"nodeSelector": {"no": "node"}},
    {"nodeName": "node-a", **AGAINST_TEST_PODS},
    {"nodeName": "no-such-node", "nodeSelector": {"no": "node"}},
    {"nodeSelector": {"pool": "b"}},
    {},
]


def _route_the_check(request):
    if dig(request.body, "metadata", "name") == names.ROUTE_CHECK:
        request.body["spec"]["schedulerName"] = names.ROUTE_CHECK


class Sequence:
    def __init__(self, cluster, seed):
        self.cluster, self.random = cluster, random.Random(seed)
        self.steps, self.seen = [], Counter()
        # The kind of each edit, by the `parallelism` that marks the edit.
        self.kinds, self.specs = {}, []
        # Revisions by id: the kind of each, and those that failed their proof and were not overruled since.
        self.revisions, self.failed = {}, set()
        # When a revision that is not good last had a Pod, and whether the present good edit has been Ready.
        self.harmed_at, self.is_ready = 0, False
        self.may_skip_proofs = False
        cluster.schedulers.fails["failing"] = lambda verb, pod: True
        self.stop_faults()

    def edit(self, kind=None):
        kind = kind or self.random.choice([*GOOD, *EDITS])
        number = len(self.kinds) + 1
        self.kinds[number] = kind
        self.specs.append(EDITS[kind] | {"config": EDITS[kind]["config"] | {"parallelism": number}} | ROUTED)
        self._apply(self.specs[-1])
        return kind

    def rename(self):
        """Give the scheduler another name, although a workload uses the name "p" throughout."""
        number = len(self.kinds) + 1
        self.kinds[number] = "renamed"
        self._apply(configured(parallelism=number, profiles=[{"schedulerName": "q"}]) | ROUTED)

    async def delete_and_create(self):
        cluster, spec = self.cluster, self.cluster.profile["spec"]
        cluster.api.delete(names.PLURAL, cluster.profile)
        self.seen["deleted"] = 1
        await asyncio.sleep(self.random.choice([0, 1, 12, 80]))
        self._apply(spec)

    def revert(self):
        self._apply(self.random.choice(self.specs))

    def overrule(self):
        target = self.cluster.history.target
        if self.random.random() < 0.5:
            self.cluster.retry()
        else:
            self._apply(self.cluster.profile["spec"] | {"rollout": {"proof": False}})
        self.may_skip_proofs = True
        self.failed -= {target.id, *self._revisions_of(self.cluster.profile["spec"])}

    def create_pods(self):
        for fields in self.random.choices(TENANT_PODS, k=3):
            self.cluster.create_pod(**fields)

    def delete_pods(self):
        self.cluster.delete_pods()

    def start_fault(self):
        api = self.cluster.api

        def sometimes(request):
            if self.random.random() < 0.2:
                raise error(self.random.choice([0, 500, 504]), "the server is unwell")

        name, checks, check = self.random.choice(
            [
                ("webhook down", api.admission, refusing_probes(500, "failed calling webhook")),
                ("policy", api.admission, refusing_probes(403, "denied by a policy")),
                ("webhook down for trials", api.admission, refusing_trials(500, "failed calling webhook")),
                ("quota", api.admission, one_trial_at_a_time(api)),
                ("errors", api.admission, sometimes),
                ("lost answers", api.after_request, sometimes),
            ]
        )
        checks.append(check)
        return name

    def stop_faults(self):
        self.cluster.api.admission[:] = [_route_the_check]
        self.cluster.api.after_request.clear()

    async def run(self):
        cluster = self.cluster
        self.edit(self.random.choice(list(GOOD)))
        await cluster.wait()
        cluster.api.put("cronjobs", workload("nightly", "p", kind="CronJob"), "team")
        cluster.invariants += [self._check_the_name, self._check_the_profile]
        actions = [self.edit, self.create_pods, self.start_fault] * 3
        actions += [self.revert, self.overrule, self.delete_pods, self.stop_faults, self.rename]
        actions += [cluster.restart_operator, cluster.restart_operator, self.delete_and_create]
        for action in self.random.choices(actions, k=STEPS):
            done = await action() if asyncio.iscoroutinefunction(action) else action()
            pause = self.random.choice([0.4, 1, 3, 12, 45, 80])
            self.steps.append((action.__name__, done, pause))
            await asyncio.sleep(pause)
        await self._check_that_it_settles()

    def _apply(self, spec):
        self.is_ready = False
        self.cluster.apply(spec)

    def _revisions_of(self, spec):
        records = self.cluster.history.records.values()
        return [record.id for record in records if record.revision.spec["config"] == spec["config"]]

    @property
    def _kind_in_spec(self):
        return self.kinds[self.cluster.profile["spec"]["config"]["parallelism"]]

    def _running(self):
        pods = self.cluster.api.all("pods", names.SCHEDULER_NAMESPACE, labelSelector=names.PROFILE_LABEL)
        return {self.cluster.deployed, *(pod["metadata"]["labels"][names.REVISION_LABEL] for pod in pods)}

    def _check_the_name(self):
        deployment = self.cluster.api.get("deployments", names.SCHEDULER_NAMESPACE, "schedop-p")
        assert deployment, "the scheduler was removed while its name is in use"
        assert served_names(unique_names_in(deployment["spec"]["template"])) == ["p"], "a name in use was dropped"

    def _check_the_profile(self):
        if self.cluster.profile and self.cluster.condition("Ready"):
            self._note_revisions()
            self._check_failed_edits()
            self._check_tenants()

    def _note_revisions(self):
        for record in self.cluster.history.records.values():
            if record.id not in self.revisions:
                self.revisions[record.id] = self.kinds[record.revision.spec["config"]["parallelism"]]
            if self.revisions[record.id] == "silent":
                self.cluster.schedulers.silent.add(record.id)
            is_waived = not record.policy.proof or record.state.retry != self._retry
            if record.state.phase == "ProofFailed" and not is_waived and not self._is_waived_in_spec(record):
                self.failed.add(record.id)
            self.seen[str(record.state.phase)] = 1
            if self.revisions[record.id] in GOOD:
                assert record.state.phase in ("Proving", "Admitted"), f"a good edit is {record.state}"
        if any(self.revisions[revision_id] not in GOOD for revision_id in self._running()):
            self.harmed_at = now()

    @property
    def _retry(self):
        return dig(self.cluster.profile, "metadata", "annotations", names.RETRY_ANNOTATION) or ""

    def _is_waived_in_spec(self, record):
        spec = self.cluster.profile["spec"]
        return "rollout" in spec and record.revision.spec["config"] == spec["config"]

    def _check_failed_edits(self):
        running = self._running()
        assert self.failed.isdisjoint(running), "a revision that failed its proof serves"
        kinds = {self.revisions[revision_id] for revision_id in running}
        if not self.may_skip_proofs:
            assert kinds.isdisjoint(FAILS_ITS_PROOF.keys() - {"pool a"}), "a bad edit serves without a proof"

    def _check_tenants(self):
        """While only good revisions have run, no fault is ever reported, whatever Pods there are."""
        cluster = self.cluster
        self.seen["PodsStuck"] |= "PodsStuck" in cluster.warnings
        self.seen["not scheduling"] |= cluster.condition("Scheduling")["status"] == "False"
        if self.harmed_at:
            return
        assert cluster.condition("Scheduling")["status"] != "False", cluster.condition("Scheduling")
        routing = cluster.condition("Routing")
        assert routing["reason"] != "SchedulerDown", routing
        assert routing["reason"] != "NotServed" or self.seen["deleted"] or "renamed" in self.kinds.values(), routing
        assert not self.is_ready or cluster.reason in ("RolledOut", "Retrying"), cluster.condition("Ready")
        self.is_ready |= cluster.reason == "RolledOut"

    async def _check_that_it_settles(self):
        cluster = self.cluster
        self.stop_faults()
        if self._kind_in_spec not in GOOD:
            outcomes = ("RolledOut", "ProofFailed", "RolledBack", "RolloutFailed")
            await cluster.until(lambda: cluster.reason in outcomes or self.harmed_at, 400)
            self.edit("binder")
        await cluster.wait(seconds=400)  # The tenant's Pods are still there.
        await cluster.place()
        await cluster.until(lambda: cluster.condition("Routing")["status"] == "True")
        cluster.delete_pods()
        await cluster.until(lambda: not cluster.leftovers and "PodsStuck" not in cluster.warnings, 60)
        await asyncio.sleep(15)
        cluster.api.requests.clear()
        await asyncio.sleep(45)
        assert cluster.reason == "RolledOut"
        assert cluster.leftovers == []
        assert not [
            request for request in cluster.api.requests if request.is_write and request.plural != "subjectaccessreviews"
        ]


@in_fake_time
async def run_sequence(seed):
    """Run one sequence, and return which states it reached."""
    random.seed(seed)  # The operator's own jitter.
    async with fake_cluster(**TIMINGS) as cluster:
        sequence = Sequence(cluster, seed)
        try:
            await sequence.run()
        finally:
            cluster.invariants.clear()
            logging.getLogger(__name__).error("seed %d: %s", seed, sequence.steps)
    return +sequence.seen


def _outcome(seed):
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        return run_sequence(seed)
    except Exception as failure:
        sys.stdout.write(f"seed {seed} failed: {failure}\n")
        return Counter(failed=1)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        reached = sum(pool.map(_outcome, range(int(sys.argv[1])), chunksize=10), Counter())
    sys.stdout.write(f"{sys.argv[1]} sequences; the number that reached each state: {dict(reached)}\n")
    sys.exit(bool(reached["failed"]))
