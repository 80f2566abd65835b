"""After each fault of the API server or the network, the cluster reaches the state of an undisturbed run."""

import itertools
import random
import time

import pytest

from schedop.controlplane.credentials import write_kubeconfig
from tests.support.harness import NAMESPACE, eventually, weighted
from tests.support.proxy import HANG
from tests.support.state import come_to_rest, reaches, undisturbed

pytestmark = pytest.mark.full

NAME = "faulty"
SPECS = [weighted(2), weighted(3)]


@pytest.fixture(scope="module")
def edits(own_cluster, running_proxy):
    """Run one profile for the whole file. Each call gives the next edit and the state that the edit must lead to."""
    own_cluster.start_operator(server=running_proxy.url)
    states = undisturbed(own_cluster, running_proxy, NAME, [(spec, "RolledOut") for spec in SPECS])
    own_cluster.settle(NAME, SPECS[1])
    yield itertools.cycle(zip(SPECS, states, strict=True))
    own_cluster.clean_up()


@pytest.fixture
def edit(own_cluster, edits):
    def make(during=lambda: None):
        spec, state = next(edits)
        with own_cluster.always_serving(NAME):
            own_cluster.apply(NAME, spec)
            during()
            reaches(own_cluster, NAME, state)
        assert own_cluster.place(NAME)
        return state

    return make


@pytest.mark.parametrize("code", [409, 429, 500])
def test_half_of_all_requests_fail(edit, proxy, code):
    dice, failed = random.Random(code), []

    def fail(call):
        if "/schedop-system/" not in call.path and (call.is_write or code != 409) and dice.random() < 0.5:
            failed.append(call)
            return code
        return None

    proxy.before = fail
    edit(during=lambda: proxy.end_watches("cut"))
    assert any(call.is_write for call in failed)


def test_a_write_hangs(edit, proxy):
    hangs = [HANG]
    proxy.before = lambda call: hangs.pop() if hangs and call.method == "PUT" and "/deployments/" in call.path else None
    edit()
    assert not hangs


def test_watches_are_cut_again_and_again(edit, proxy, own_cluster):
    with own_cluster.repeating(lambda: proxy.end_watches("cut"), 1):
        edit()


def test_the_cache_is_stale(edit, proxy):
    def catch_up():
        time.sleep(4)
        proxy.heal()

    proxy.withholds = lambda path: "schedulerprofiles" not in path
    edit(during=catch_up)


def test_a_deletion_is_missed_during_an_expired_watch(edit, proxy, own_cluster):
    state = edit()
    come_to_rest(proxy)
    proxy.withholds = lambda path: True
    own_cluster.kubectl("delete", "service", f"schedop-{NAME}", "-n", NAMESPACE)
    time.sleep(2)
    assert not own_cluster.owned("services", NAME), "the operator must not have seen it"

    proxy.end_watches("expire")
    proxy.heal()
    reaches(own_cluster, NAME, state)


def test_the_token_is_rotated(edit, proxy, own_cluster):
    sandbox, old = own_cluster.sandbox, proxy.writes[-1].token
    operator = sandbox.processes["operator"]
    write_kubeconfig(sandbox.folder / "operator.kubeconfig", proxy.url, sandbox.certificate, sandbox.operator_token())
    proxy.before = lambda call: 401 if call.token == old else None
    proxy.end_watches("cut")
    edit()
    assert proxy.writes[-1].token != old
    assert operator.poll() is None


def test_the_api_server_restarts_in_the_middle_of_a_rollout(edits, proxy, own_cluster):
    sandbox, (spec, state) = own_cluster.sandbox, next(edits)

    def restart_if_dead():
        """Restart the operator as a kubelet would. An outage of over ten seconds costs the operator its Lease."""
        if sandbox.processes["operator"].poll() is not None:
            sandbox.start_operator(server=proxy.url)

    own_cluster.settle(NAME, spec, "RollingOut")
    operator = sandbox.processes.pop("operator")
    sandbox.stop("kube-apiserver")
    sandbox.start_api_server()
    sandbox.processes["operator"] = operator

    eventually(lambda: own_cluster.ready_pods(NAME))
    reaches(own_cluster, NAME, state, meanwhile=restart_if_dead)
    assert own_cluster.place(NAME)
