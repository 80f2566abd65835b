"""The guard, between the default scheduler and a profile's scheduler."""

import json
import threading
import time

import pytest

from schedop.api import names
from tests.support.clusters import assert_no_traceback, paused
from tests.support.extender import running_extender
from tests.support.harness import condition, configured, eventually, steadily
from tests.support.offline import table
from tests.support.race import (
    OURS,
    Pool,
    apart_from,
    bindings,
    guarded_cluster,
    preempting,
    race,
    start_guard,
    victims_of,
)
from tests.support.routing import DEFAULT

LICENCE = "example.com/licence"


@pytest.fixture(scope="module")
def cluster():
    with guarded_cluster() as cluster:
        yield cluster
        assert_no_traceback(cluster.sandbox.log("guard").read_text())
        cluster.clean_up()


@pytest.fixture(scope="module")
def overtake(cluster):
    """Bind the default scheduler's Pod after the scheduler "slow" has chosen the same node for its own Pod."""
    has_chosen, may_go_on = threading.Event(), threading.Event()

    def hold(_):
        has_chosen.set()
        return not may_go_on.wait(20)

    def overtake(pool, ours, theirs):
        has_chosen.clear()
        may_go_on.clear()
        pool.create(ours)
        assert has_chosen.wait(60)
        pool.create(theirs)
        eventually(lambda: all(cluster.nodes_of([theirs])))
        may_go_on.set()
        eventually(
            lambda: (
                all(cluster.nodes_of([ours])) or condition(cluster.get("pod", ours["metadata"]["name"]), "PodScheduled")
            )
        )

    with running_extender() as extender:
        extender.fails["slow"] = hold
        ignoring = [{"pluginConfig": [{"name": "NodeResourcesFit", "args": {"ignoredResources": [LICENCE]}}]}]
        cluster.settle("slow", configured(extenders=[extender.entry("slow", httpTimeout="30s")], profiles=ignoring))
        yield overtake


def helper(cpu, **fields):
    return [{"name": "helper", "image": "a", "resources": {"requests": {"cpu": cpu}}, **fields}]


PORT = {"initContainers": helper("0", restartPolicy="Always", ports=[{"containerPort": 80, "hostPort": 80}])}
TAKEN = "another scheduler took"
# The node's room, the fields of our Pod and of the other Pod, and the words of the refusal.
LOST = {
    "cores": ({}, {"cpu": "2"}, {"cpu": "3"}, "the cpu"),
    "an init container": ({}, {"initContainers": helper("2")}, {"cpu": "3"}, "the cpu"),
    "a sidecar": ({}, {}, {"cpu": "2", "initContainers": helper("1500m", restartPolicy="Always")}, "the cpu"),
    "a Pod-level request": ({}, {"resources": {"requests": {"cpu": "2"}}}, {"cpu": "3"}, "the cpu"),
    "the number of Pods": ({"pods": "1"}, {}, {}, "the last place"),
    "a host port": ({}, PORT, PORT, "the host port 80"),
    "our anti-affinity": ({}, apart_from(app="a"), {"labels": {"app": "a"}}, "the one place"),
    "their anti-affinity": ({}, {"labels": {"app": "a"}}, apart_from(app="a"), "the one place"),
}


@pytest.mark.parametrize(("room", "ours", "theirs", "words"), **table(LOST))
def test_the_loser_of_a_race_is_told_so_and_tried_again(cluster, overtake, room, ours, theirs, words):
    pool = Pool(cluster)
    node, loser = pool.add_node(**room), pool.pod("slow", **ours)
    overtake(pool, loser, pool.pod(DEFAULT, **theirs))
    name = loser["metadata"]["name"]
    [event] = eventually(lambda: [text for text in cluster.events(name, "FailedScheduling") if TAKEN in text])
    assert f"{TAKEN} {words}" in event
    assert event.endswith(f"on the node {node}, so this Pod will be tried again")
    further_node = pool.add_node()
    assert eventually(lambda: cluster.nodes_of([loser])[0]) == further_node
    pool.remove()


@pytest.mark.full
def test_a_pod_that_lost_a_host_port_is_kept_off_the_node_although_its_scheduler_forgets_the_port(cluster, overtake):
    pool = Pool(cluster)
    pool.add_node()
    loser, winner = pool.pod("slow", **PORT), pool.pod(DEFAULT, **PORT)
    overtake(pool, loser, winner)
    steadily(lambda: not any(cluster.nodes_of([loser])), 12)
    cluster.kubectl("annotate", "pod", winner["metadata"]["name"], "changed=yes")
    eventually(
        lambda: "free ports" in condition(cluster.get("pod", loser["metadata"]["name"]), "PodScheduled")["message"]
    )
    pool.remove()


@pytest.mark.parametrize("room", [{}, {LICENCE: "1"}], ids=["that no node has", "that the node has"])
def test_a_scheduler_that_overbooks_a_resource_on_purpose_is_not_held_up(cluster, overtake, room):
    pool, before = Pool(cluster), bindings(cluster, "refused")
    node, overbooking = pool.add_node(**room), pool.pod("slow", limits={LICENCE: 2})
    overtake(pool, overbooking, pool.pod(DEFAULT))
    assert cluster.nodes_of([overbooking]) == [node]
    assert bindings(cluster, "refused") == before
    pool.remove()


@pytest.mark.parametrize("path", ["pods/{name}/binding", "bindings"])
def test_another_binder_is_refused_three_times_at_most_and_only_beside_our_scheduler(cluster, path):
    def bind(late, node):
        name = late["metadata"]["name"]
        binding = json.dumps(
            {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
        )
        api_path = f"/api/v1/namespaces/default/{path.format(name=name)}"
        return cluster.attempt(
            "create", f"--raw={api_path}", "-f", "-", "--as=another", "--as-group=system:masters", stdin=binding
        )

    refusals = {}
    for first in (OURS, DEFAULT):
        pool = Pool(cluster)
        node, late = pool.add_node(), pool.pod("foreign", "3")
        pool.create(pool.pod(first, "3"), late)
        eventually(pool.bound)
        refusals[first] = next(number for number in range(5) if bind(late, node).returncode == 0)
        eventually(lambda name=late["metadata"]["name"]: cluster.get("pod", name)["status"].get("reason") == "OutOfcpu")
        pool.remove()
    assert refusals[DEFAULT] == 0
    assert 1 <= refusals[OURS] <= 3


@pytest.mark.parametrize("nodes_join", [True, pytest.param(False, marks=pytest.mark.full)])
def test_no_pod_is_bound_without_room_while_both_schedulers_have_pods_waiting(cluster, nodes_join):
    before = bindings(cluster, "timed_out")
    found = race(cluster, 50, nodes_join=nodes_join, nodes=5)
    # A busy machine can make a check time out, and the guard then allows the binding.
    assert found["without_room"] + found["together"] <= 2 * (bindings(cluster, "timed_out") - before)


@pytest.mark.full
def test_a_preemption_has_as_many_victims_as_with_one_scheduler(cluster):
    assert victims_of(cluster, OURS) == victims_of(cluster, DEFAULT) == 2


@pytest.mark.full
def test_why_and_status_explain_a_refusal_and_the_operator_sees_no_error(cluster):
    with preempting(cluster, "slow-start", slow_seconds=50) as (pool, preemptor):
        cluster.settle("slow-start", configured())

        def refused():
            return [
                found
                for found in pool.pods()
                if "preempted Pods" in condition(found, "PodScheduled").get("message", "")
            ]

        name = eventually(refused)[0]["metadata"]["name"]
        ours = pool.pod(OURS, "2")
        pool.create(ours)
        eventually(lambda: ours["metadata"]["name"] in [found["metadata"]["name"] for found in refused()])
        assert "1 RoomTaken" in cluster.schedop("status", OURS).stdout
        answer = " ".join(cluster.schedop("why", name).stdout.split())
        assert "another scheduler has preempted Pods on the node" in answer, answer
        assert not any(cluster.nodes_of([preemptor, ours]))


def test_its_account_reads_only_pods_and_nodes_and_changes_only_its_ca_bundle(cluster):
    account = f"--as=system:serviceaccount:{names.OPERATOR_NAMESPACE}:{names.GUARD_NAME}"
    rights = {
        "list pods": True,
        "get nodes": True,
        "list secrets": False,
        "delete pods": False,
        "list schedprof": False,
    }
    assert {
        right: cluster.attempt("auth", "can-i", *right.split(), "-A", account).returncode == 0 for right in rights
    } == rights
    live = cluster.get("validatingwebhookconfiguration", names.GUARD_NAME)
    live["webhooks"][0]["failurePolicy"] = "Fail"
    refusal = cluster.attempt("replace", "-f", "-", "--validate=false", account, stdin=json.dumps(live)).stderr
    assert "may change only the caBundle" in refusal


@pytest.mark.full
def test_pods_that_are_too_large_to_read_keep_no_pod_out(cluster):
    pool, before = Pool(cluster), cluster.peak_memory("guard")
    node = pool.add_node()
    large = [pool.pod(OURS, "0", nodeName=node) for _ in range(12)] + [pool.pod(OURS, "0")]
    for made in large:
        made["spec"]["containers"][0]["env"] = [{"name": "A", "value": "x" * 1_000_000}]
    unchecked = bindings(cluster, "unchecked") + bindings(cluster, "timed_out")
    pool.create(*large, pool.pod(OURS), pool.pod(DEFAULT))
    eventually(lambda: len(pool.bound()) == len(large) + 2)
    assert bindings(cluster, "unchecked") + bindings(cluster, "timed_out") > unchecked
    assert cluster.peak_memory("guard") - before < 40
    pool.remove()


@pytest.mark.full
def test_a_race_is_refused_on_a_node_whose_pods_are_unusually_large(cluster, overtake):
    pool = Pool(cluster)
    node, loser = pool.add_node(), pool.pod("slow", "2")
    large = [pool.pod(OURS, "0", nodeName=node) for _ in range(3)]
    for made in large:
        made["spec"]["containers"][0]["env"] = [{"name": "A", "value": "x" * 400_000}]
    pool.create(*large)
    eventually(lambda: {found["status"]["phase"] for found in pool.pods()} == {"Running"})
    overtake(pool, loser, pool.pod(DEFAULT, "3"))
    assert eventually(
        lambda: any(TAKEN in text for text in cluster.events(loser["metadata"]["name"], "FailedScheduling"))
    )
    pool.remove()


@pytest.mark.full
def test_the_sandbox_survives_a_burst_of_500_pods(cluster):
    pool = Pool(cluster)
    for _ in range(5):
        pool.add_node()
    pool.create(*(pool.pod((OURS, DEFAULT)[number % 2], "10m") for number in range(500)))
    eventually(lambda: time.sleep(1) or {found["status"]["phase"] for found in pool.pods()} == {"Running"})
    pool.remove()


def guarded(cluster):
    return condition(cluster.get("schedprof", OURS), "Guarded").get("status")


@pytest.mark.full
def test_a_hung_or_dead_guard_keeps_no_pod_out_and_is_reported(cluster):
    with paused(cluster.sandbox.processes["guard"].pid):
        assert cluster.place(OURS, 5, within=30)
    cluster.sandbox.stop("guard")
    assert cluster.place(OURS, 5, within=30)
    cluster.stop_operator()  # A running operator would check only within a minute.
    cluster.start_operator()
    eventually(lambda: guarded(cluster) == "False")
    shown = cluster.schedop("status", OURS)
    assert "Guard      the API server does not reach the guard" in shown.stdout
    start_guard(cluster)
    eventually(lambda: guarded(cluster) == "True")


@pytest.mark.full
def test_without_a_profile_nothing_is_read_and_an_uninstall_keeps_no_pod_out(cluster):
    cluster.clean_up()
    eventually(lambda: not cluster.items("pods", "-n", names.SCHEDULER_NAMESPACE))
    before = bindings(cluster, "uncontested")
    cluster.place(DEFAULT, 3)
    assert bindings(cluster, "uncontested") == before + 3

    cluster.settle(OURS, configured())
    with cluster.flowing(OURS, 0.1):
        cluster.sandbox.stop("guard")
        cluster.send("delete", *cluster.sandbox.guard_objects())
        eventually(lambda: guarded(cluster) is None)
