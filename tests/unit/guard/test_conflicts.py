"""Which bindings the guard refuses, and for how long."""

import pytest

from schedop.gojson.gotypes import timestamp
from schedop.guard.conflicts import NodeState, Refusals, Schedulers, kept_for_a_preemptor, lost_race
from schedop.guard.pods import GuardedPod
from schedop.pods.admission import sizes_offered_by
from schedop.pods.pending import PendingState, why_pending
from tests.support import harness
from tests.support.observed import NOW
from tests.support.offline import table

SCHEDULERS = Schedulers({"ours": "a", "ours-too": "a", "theirs": "b"})
DEFAULT, HOST = "default-scheduler", "kubernetes.io/hostname"


def pod(scheduler, cpu="1", ago=1, namespace="team", ports=(), metadata=None, **spec):
    made = harness.pod(scheduler, cpu, **spec)
    made["metadata"] |= {"namespace": namespace, "uid": made["metadata"]["name"], **(metadata or {})}
    made["spec"]["containers"][0]["ports"] = list(ports)
    bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(NOW - ago)}
    return GuardedPod.of(made | {"status": {"conditions": [bound]}})


def node(*pods):
    return NodeState(sizes_offered_by({"cpu": "4", "pods": "4", "a.b/gpu": "1"}), True, pods)


def avoiding(key=HOST, **fields):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": "a"}}} | fields
    return pod("ours", affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})


def on_port(scheduler, **fields):
    return pod(scheduler, ports=[{"hostPort": 80, **fields}])


def elsewhere():
    return [pod(DEFAULT, labels={"app": "a"}, namespace="other")]


BY_NAME = {"matchLabels": {"kubernetes.io/metadata.name": "other"}}
RACES = {
    "room for both": (pod("ours", "2"), [pod(DEFAULT, "2")], ""),
    "exactly enough, in sizes that floats round": (pod("ours", "100m"), [pod(DEFAULT, "1300m") for _ in range(3)], ""),
    "a millicore too little": (pod("ours", "2001m"), [pod(DEFAULT, "2")], "the cpu"),
    "overhead": (pod("ours", "2", overhead={"cpu": "1m"}), [pod(DEFAULT, "2")], "the cpu"),
    "the default scheduler loses": (pod(DEFAULT, "3"), [pod("ours", "2")], "the cpu"),
    "two profiles": (pod("ours", "3"), [pod("theirs", "2")], "the cpu"),
    "two names of one profile": (pod("ours", "3"), [pod("ours-too", "2")], ""),
    "neither scheduler is ours": (pod("volcano", "3"), [pod(DEFAULT, "2")], ""),
    "a Pod that the scheduler has long known": (pod("ours", "3"), [pod(DEFAULT, "2", ago=901)], ""),
    "which still takes its room": (pod("ours", "2"), [pod(DEFAULT, "2", ago=901), pod(DEFAULT)], "the cpu"),
    "overbooked without the rival too": (pod("ours", "3"), [pod("ours", "2"), pod(DEFAULT)], ""),
    "a resource that the node lacks": (
        pod("ours", initContainers=[{"resources": {"requests": {"a.b/c": "1"}}}]),
        [pod(DEFAULT)],
        "",
    ),
    "the number of Pods": (pod("ours", "0"), [pod(DEFAULT, "0") for _ in range(4)], "the last place"),
    "a host port": (on_port("ours"), [on_port(DEFAULT, hostIP="10.0.0.1")], "the host port 80"),
    "of another protocol": (on_port("ours"), [on_port(DEFAULT, protocol="UDP")], ""),
    "on another address": (on_port("ours", hostIP="10.0.0.2"), [on_port(DEFAULT, hostIP="10.0.0.1")], ""),
    "an anti-affinity": (avoiding(), [pod(DEFAULT, labels={"app": "a"})], "the one place"),
    "the other way": (pod(DEFAULT, labels={"app": "a"}), [avoiding()], "the one place"),
    "by zone": (avoiding("zone"), [pod(DEFAULT, labels={"app": "a"})], ""),
    "without a selector": (avoiding(labelSelector=None), [pod(DEFAULT, labels={"app": "a"})], ""),
    "in another namespace": (avoiding(), elsewhere(), ""),
    "that it lists": (avoiding(namespaces=["other"]), elsewhere(), "the one place"),
    "or among all": (avoiding(namespaceSelector={}), elsewhere(), "the one place"),
    "or selects by name": (avoiding(namespaceSelector=BY_NAME), elsewhere(), "the one place"),
    "by labels that the guard cannot read": (
        avoiding(namespaceSelector={"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}),
        elsewhere(),
        "",
    ),
}


@pytest.mark.parametrize(("new", "there", "words"), **table(RACES))
def test_lost_races(new, there, words):
    taken = lost_race(new, node(*there), SCHEDULERS, NOW)
    assert taken.startswith(words) if words else taken == ""


VICTIM = pod(DEFAULT, "2", metadata={"deletionTimestamp": "soon"})
PREEMPTORS = {
    "the preemptor needs the room": (pod(DEFAULT, "2"), pod("ours", "3", priority=9), True),
    "both fit once the victim has ended": (pod(DEFAULT, "1"), pod("ours", "3", priority=9), False),
    "the Pod is as important": (pod(DEFAULT, "2", priority=9), pod("ours", "3", priority=9), False),
    "one scheduler has both": (pod("ours", "2"), pod("ours", "3", priority=9), False),
    "neither scheduler is ours": (pod(DEFAULT, "2"), pod("volcano", "3", priority=9), False),
}


@pytest.mark.parametrize(("new", "preemptor", "is_kept"), **table(PREEMPTORS))
def test_room_for_a_preemptor(new, preemptor, is_kept):
    assert bool(kept_for_a_preemptor(new, node(VICTIM), SCHEDULERS, [preemptor])) is is_kept


@pytest.mark.parametrize(
    ("lost_at", "now", "expected"), [((), 99, True), ((0, 1), 3, True), ((0, 1, 3), 4, False), ((0,), 5, False)]
)
def test_a_pod_loses_at_most_three_races_in_five_seconds(lost_at, now, expected):
    assert Refusals(0, lost_races=lost_at).allow_a_lost_race(now) is expected


def test_refusals_that_the_scheduler_has_confirmed_do_not_count():
    used_up, retried = Refusals(0, lost_races=(0, 1, 3)), pod("ours")
    assert not Refusals.before(retried, used_up, 4).allow_a_lost_race(4)
    assert Refusals.before(retried._replace(is_unschedulable=True), used_up, 4).allow_a_lost_race(4)


@pytest.mark.parametrize(("has_waited", "limit"), [(False, 60), (True, 600)])
def test_the_wait_for_a_preemptor_has_a_limit(has_waited, limit):
    refusals = Refusals(0, has_waited)
    assert [refusals.allow_waiting_for_a_preemptor(now) for now in (limit - 1, limit)] == [True, False]


def test_little_is_kept_of_a_large_pod():
    large = pod("ours", labels={f"label-{number}": "x" * 60 for number in range(1000)}, ports=[{"hostPort": 80}] * 1000)
    assert large.labels == b""
    assert len(large.host_ports) == 32


def test_a_refusal_is_no_error_of_the_scheduler():
    message = 'running Bind plugin "DefaultBinder": admission webhook "guard.schedop.io" denied the request: words'
    status = {"conditions": [{"type": "PodScheduled", "reason": "SchedulerError", "message": message}]}
    assert why_pending(harness.pod("ours") | {"status": status}) == (PendingState.UNSCHEDULABLE, "RoomTaken", "words")
