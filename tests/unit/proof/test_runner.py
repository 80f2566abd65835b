"""Whole proofs, in a fake cluster."""

import asyncio
import json

import pytest

from schedop.api import names
from schedop.controller.act.trial_manager import MOST_PROOFS_AT_ONCE
from schedop.proof.running_trial import RunningTrial, TrialSetting
from schedop.proof.trial import TrialOwner
from schedop.proof.view import ListVersion
from schedop.state.annotation import STATE_ANNOTATION
from schedop.state.timings import Timings
from tests.support.fake.api import FakeApi
from tests.support.fake.cluster import (
    GPU,
    fake_cluster,
    one_trial_at_a_time,
    refusing_probes,
    refusing_trials,
    with_binder,
    with_extender,
)
from tests.support.fake.schedulers import Schedulers
from tests.support.fake.time import in_fake_time, now
from tests.support.harness import AGAINST_TEST_PODS, condition, only_on, profile, unproved, weighted
from tests.support.observed import RECORDS
from tests.support.offline import table

A_FILTER = only_on("kubernetes.io/os", "linux")
FAILURES = {
    "no node matches": (only_on("pool", "typo"), "addedAffinity"),
    "an extender is down": (with_extender("down"), "spec.config.extenders[0]"),
    "for a resource that no Pod has": (with_extender("down", managedResources=[{"name": GPU}]), f"asks for {GPU}"),
    "a bind extender is out of reach": (with_binder("down"), "does not reach its bind extender"),
    "a running Pod loses its only node": (only_on("pool", "a"), "could not re-create the Pod team/"),
}


@pytest.mark.parametrize("has_room_for_two", [True, False])
@pytest.mark.parametrize(("spec", "words"), **table(FAILURES))
@in_fake_time
async def test_an_edit_that_does_worse_than_the_running_revision_fails(spec, words, has_room_for_two):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.create_pod(nodeName="node-a", **AGAINST_TEST_PODS)
        cluster.api.admission += [] if has_room_for_two else [one_trial_at_a_time(cluster.api)]
        await cluster.place(nodeSelector={"pool": "b"})
        assert await cluster.settle(spec, "ProofFailed") == good
        assert words in cluster.condition("Stalled")["message"]


@in_fake_time
async def test_a_move_to_another_pool_passes():
    async with fake_cluster() as cluster:
        await cluster.settle(only_on("pool", "a"))
        await cluster.place()
        await cluster.settle(only_on("pool", "b"))
        assert cluster.history.current.state.proof == "Proved"
        assert cluster.history.current.state.cause == ""


@in_fake_time
async def test_a_pod_that_neither_revision_places_is_left_out():
    async with fake_cluster() as cluster:
        await cluster.settle(with_extender("ok"))
        await cluster.place(gpus=1)
        cluster.schedulers.fails["ok"] = lambda verb, pod: GPU in str(pod)
        await cluster.settle(with_extender("ok") | {"flags": {"v": 1}})
        assert (
            "left out 1 Pod that the running revision could not place either, such as team/"
            in cluster.condition("Ready")["message"]
        )


@in_fake_time
async def test_a_failed_proof_is_repeated_and_passes_once_its_cause_is_gone():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        await cluster.settle(with_extender("later"), "ProofFailed")
        cluster.schedulers.fails["later"] = lambda verb, pod: False
        await cluster.wait(seconds=30)


@pytest.mark.parametrize("refusal", [refusing_trials(500, "failed calling webhook"), refusing_trials(403, "denied")])
@in_fake_time
async def test_a_failed_edit_stays_out_until_the_user_overrules_the_proof(refusal):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        await cluster.settle(only_on("pool", "typo"), "ProofFailed")
        cluster.api.admission.append(refusal)
        await asyncio.sleep(1800)
        assert cluster.reason == "ProofFailed"
        assert cluster.deployed == good
        assert await cluster.settle(unproved(only_on("pool", "typo"))) != good


@in_fake_time
async def test_a_policy_against_test_pods_holds_up_no_edit():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_probes(403, "denied by policy"))
        await cluster.settle(A_FILTER)
        assert cluster.history.current.state.proof == "Proved"


@in_fake_time
async def test_an_edit_waits_while_its_trial_cannot_reach_the_proxy():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.schedulers.is_proxy_reachable = False
        cluster.apply(weighted(3))
        await cluster.wait("RolloutFailed", seconds=700)
        assert cluster.deployed == good
        assert "at 192.0.2.1:8443; most likely a NetworkPolicy" in cluster.condition("Ready")["message"]
        assert await cluster.settle(unproved(weighted(3))) != good


@in_fake_time
async def test_an_interrupted_trial_shows_in_the_status_and_is_repeated_with_back_off():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_trials(500, "failed calling webhook"))
        cluster.apply(weighted(3))
        await asyncio.sleep(600)
        assert cluster.reason == "RolloutFailed"
        assert cluster.deployed == good
        assert "failed calling webhook" in cluster.condition("Ready")["message"]
        assert (
            len([request for request in cluster.api.requests if (request.method, request.plural) == ("POST", "pods")])
            < 200
        )
        cluster.api.admission.clear()
        await cluster.wait(seconds=90)


@in_fake_time
async def test_a_failure_outlasts_its_pod_and_a_restart_until_the_user_retries():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        await cluster.place(nodeSelector={"pool": "b"})
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        cluster.delete_pods()
        await cluster.restart_operator()
        await asyncio.sleep(100)
        assert cluster.reason == "ProofFailed"
        assert cluster.deployed == good
        for way_out in ("that Pod is placed on trial", "schedop.io/retry", "spec.rollout.proof"):
            assert way_out in cluster.condition("Ready")["message"]
        cluster.retry()
        await cluster.wait(seconds=30)


@in_fake_time
async def test_a_failed_pod_is_not_excused_when_the_running_revision_fails_it_too():
    async with fake_cluster() as cluster:
        good = await cluster.settle(with_extender("ok"))
        await cluster.place(nodeSelector={"pool": "b"})
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        cluster.api.delete("nodes", cluster.api.get("nodes", None, "node-b"))
        await asyncio.sleep(100)
        assert cluster.reason == "ProofFailed"
        assert cluster.deployed == good


@in_fake_time
async def test_a_harmless_edit_passes_with_room_for_one_trial():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.create_pod(nodeName="node-a", nodeSelector={"no": "node"})
        cluster.api.admission.append(one_trial_at_a_time(cluster.api))
        await cluster.settle(A_FILTER)
        assert cluster.history.current.state.proof == "Proved"


@in_fake_time
async def test_an_edit_waits_while_neither_revision_places_any_pod():
    async with fake_cluster() as cluster:
        cluster.schedulers.fails["picky"] = lambda verb, pod: pod["metadata"]["name"].startswith("schedop-trial-")
        good = await cluster.settle(with_extender("picky"))
        await cluster.place()
        cluster.apply(with_extender("picky") | {"flags": {"v": 1}})
        await asyncio.sleep(1000)
        assert cluster.deployed == good
        assert "the running revision places no Pod on trial either" in cluster.condition("Ready")["message"]


@in_fake_time
async def test_a_pod_that_fails_only_once_fails_no_edit():
    async with fake_cluster() as cluster:
        first_pod = {}
        cluster.schedulers.fails["flaky"] = lambda verb, pod: (
            first_pod.setdefault(0, pod["metadata"]["uid"]) == pod["metadata"]["uid"]
        )
        await cluster.settle(weighted(2))
        cluster.invariants.append(lambda: cluster.reason != "ProofFailed" or pytest.fail("one blip failed the edit"))
        await cluster.settle(with_extender("flaky"))
        assert first_pod


@in_fake_time
async def test_a_trial_that_crashes_is_given_up_without_waiting_for_its_deadline():
    exited = {"name": "scheduler", "ready": False, "lastState": {"terminated": {"exitCode": 1}}}
    api = FakeApi()
    setting = TrialSetting(api, Schedulers(api), TrialOwner("p", "uid"), Timings())
    trial = RunningTrial(setting, RECORDS["a"].revision, ListVersion())
    created, began = await trial.create(), now()
    assert not await trial.wait_until_ready(created | {"status": {"containerStatuses": [exited]}}, 120)
    assert now() < began + 1


def stored_state(cluster):
    stored = max(cluster.api.all("controllerrevisions"), key=lambda revision: revision["revision"])
    return stored, json.loads(stored["metadata"]["annotations"][STATE_ANNOTATION])


@pytest.mark.parametrize("has_room_for_two", [True, False])
@in_fake_time
async def test_an_edit_fails_at_the_replica_for_which_the_moved_replicas_leave_no_room(has_room_for_two):
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.api.admission += [] if has_room_for_two else [one_trial_at_a_time(cluster.api)]
        cluster.create_replicas(["node-a", "node-b", "node-b"], cpu="3")
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        assert "the Pod team/web-2 of the StatefulSet web" in cluster.condition("Ready")["message"]


@in_fake_time
async def test_a_lack_of_room_stays_a_failure_when_the_workload_is_scaled_down_and_ends_when_room_comes():
    async with fake_cluster(longest_trial_delay=20) as cluster:
        await cluster.settle(weighted(2))
        *_, last = cluster.create_replicas(["node-a", "node-b", "node-b"], cpu="3")
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        cluster.api.delete("pods", last)
        await asyncio.sleep(100)
        assert cluster.reason == "ProofFailed"
        cluster.api.put("nodes", {"metadata": {"name": "node-c", "labels": {"pool": "a"}}})
        await cluster.wait(seconds=60)


@in_fake_time
async def test_a_harmless_filter_passes_on_an_overcommitted_cluster():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.create_replicas(["node-a"] * 4 + ["node-b"] * 2, cpu="3")
        await cluster.settle(A_FILTER)
        assert "4 Pods that the running revision could not place either" in cluster.condition("Ready")["message"]


@pytest.mark.parametrize(("spec", "copies"), [(weighted(3), 1), (A_FILTER, 5)])
@in_fake_time
async def test_an_edit_of_scores_tries_one_pod_of_a_workload_and_any_other_edit_tries_all(spec, copies):
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        real = cluster.create_replicas(["node-b"] * 5)
        await cluster.settle(spec)
        tried = [pod["metadata"] for pod in cluster.schedulers.tried if pod["metadata"]["namespace"] == "team"]
        assert len(tried) == copies
        for key in ("name", "uid"):
            assert {pod["metadata"][key] for pod in real}.isdisjoint(metadata[key] for metadata in tried)


@in_fake_time
async def test_when_time_runs_out_every_workload_was_tried_and_the_status_has_shown_progress():
    async with fake_cluster(proof=8) as cluster:
        await cluster.settle(weighted(2))
        cluster.create_replicas(["node-a"] * 1000, name="large")
        cluster.create_replicas(["node-a"], name="small")
        cluster.apply(A_FILTER)
        await cluster.until(lambda: " of 1,001 Pods" in cluster.condition("Ready")["message"])
        await cluster.wait()
        assert "Pods for lack of time" in cluster.condition("Ready")["message"]
        assert "'small'" in str(cluster.schedulers.tried[:3])


@pytest.mark.parametrize(("refused", "stored_annotations"), [("team", {}), ("gpu-type", {"gpu-type": "a100"})])
@in_fake_time
async def test_only_what_causes_a_failure_is_stored(refused, stored_annotations):
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        [pod] = cluster.create_replicas(["node-a"])
        pod["metadata"]["annotations"] = {"gpu-type": "a100", "note": "hunter2"}
        pod["spec"]["containers"][0] |= {"env": [{"name": "A", "value": "hunter2"}], "args": ["hunter2"]}
        cluster.schedulers.fails["picky"] = lambda verb, copy: f"'{refused}'" in str(copy["metadata"])
        await cluster.settle(with_extender("picky"), "ProofFailed")
        stored, state = stored_state(cluster)
        assert state["course"]["failed_pod"]["body"]["metadata"]["annotations"] == stored_annotations
        assert "hunter2" not in str(stored)


@in_fake_time
async def test_a_failure_that_the_third_release_stored_holds_its_edit_back():
    constraints = {"nodeSelector": {"pool": "b"}, "terms": [], "tolerations": []}
    probe = {"scheduler_name": "p", "resources": [], "constraints": json.dumps(constraints)}
    probe |= {"pod": "team/gone", "node": "node-b", "requests": {"cpu": 0.5}}
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        await cluster.place(nodeSelector={"pool": "b"})
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        await cluster.kill_operator()
        cluster.delete_pods()
        stored, state = stored_state(cluster)
        del state["course"]["failed_pod"]
        state["course"]["failed_probe"] = probe
        annotations = stored["metadata"]["annotations"] | {STATE_ANNOTATION: json.dumps(state)}
        cluster.api.put("controllerrevisions", stored | {"metadata": stored["metadata"] | {"annotations": annotations}})
        cluster.start_operator()
        await asyncio.sleep(100)
        assert cluster.reason == "ProofFailed"
        assert cluster.deployed == good
        assert "the Pod team/gone" in cluster.condition("Ready")["message"]


@in_fake_time
async def test_only_a_few_proofs_run_at_once():
    def are_all_ready():
        readies = [(condition(found, "Ready"), found["metadata"]) for found in cluster.api.all(names.PLURAL)]
        return all(
            (ready.get("status"), ready.get("observedGeneration")) == ("True", metadata["generation"])
            for ready, metadata in readies
        )

    trials_at_once = set()
    async with fake_cluster() as cluster:
        cluster.invariants.append(
            lambda: trials_at_once.add(len(cluster.api.all("pods", labelSelector=names.TRIAL_LABEL)))
        )
        for weight in (2, 3):
            for number in range(10):
                cluster.api.put(
                    names.PLURAL,
                    (cluster.api.get(names.PLURAL, None, f"p{number}") or profile(f"p{number}", {}))
                    | {"spec": weighted(weight)},
                )
            await cluster.until(are_all_ready)
    assert max(trials_at_once) == MOST_PROOFS_AT_ONCE


def routed(spec, **route):
    return spec | {"route": route, "ignoreWarnings": ["RouteChangesPlacement"]}


@in_fake_time
async def test_a_route_widens_only_after_a_proof_on_the_pods_that_it_would_take():
    narrow = {"podSelector": {"matchLabels": {"app": "other"}}}
    async with fake_cluster(longest_trial_delay=20) as cluster:
        cluster.create_replicas(["node-b"], scheduler="default-scheduler", nodeSelector={"pool": "b"})
        await cluster.settle(routed(only_on("pool", "a"), **narrow))
        in_force = cluster.profile["status"]["route"]
        assert in_force["to"] == "p"

        await cluster.settle(routed(only_on("pool", "a")), "ProofFailed")
        assert cluster.condition("Ready")["message"].startswith("spec.route: spec.config.profiles[0].pluginConfig")
        cluster.delete_pods()
        await asyncio.sleep(100)
        assert cluster.reason == "ProofFailed"
        assert cluster.profile["status"]["route"] == in_force

        cluster.retry()
        await cluster.wait()
        assert not cluster.profile["status"]["route"]["podSelector"]["matchLabels"]


@in_fake_time
async def test_a_narrower_route_needs_no_proof():
    async with fake_cluster() as cluster:
        await cluster.settle(routed(weighted(2)))
        cluster.schedulers.is_proxy_reachable = False
        await cluster.settle(routed(weighted(2), percent=10, namespaceSelector={"matchLabels": {"tier": "test"}}))
        assert cluster.profile["status"]["route"]["percent"] == 10


@in_fake_time
async def test_an_edit_is_also_proved_on_the_pods_that_its_route_has_yet_to_take():
    async with fake_cluster() as cluster:
        cluster.create_replicas(["node-b"], scheduler="default-scheduler", nodeSelector={"pool": "b"})
        await cluster.settle(routed(weighted(2)))
        await cluster.settle(routed(only_on("pool", "a")), "ProofFailed")
        assert "the Pod team/web-0" in cluster.condition("Ready")["message"]
