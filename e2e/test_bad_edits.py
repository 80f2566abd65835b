"""No edit stops scheduling."""

import pytest

from tests.support.harness import condition, eventually, missing_plugin, unproved, unpullable, weighted


def comes_back(cluster, name, revision):
    old_pods = {found["metadata"]["uid"] for found in cluster.owned("pods", name)}
    cluster.delete_deployment(name)
    eventually(lambda: not old_pods & {found["metadata"]["uid"] for found in cluster.owned("pods", name)})
    eventually(lambda: cluster.ready_pods(name, revision))
    assert cluster.place(name)


def test_three_mistakes_are_named_at_once_and_change_nothing(cluster):
    good = cluster.settle("mistakes", weighted(2))["status"]["current"]["revision"]
    before = cluster.children("mistakes")
    args = {"minCandidateNodesPercentage": 101, "minCandidateNodesAbsolute": "many"}
    config = {"paralelism": 4, "profiles": [{"pluginConfig": [{"name": "DefaultPreemption", "args": args}]}]}

    found = cluster.settle("mistakes", {"config": config, "workload": {"replicas": 3}}, "InvalidSpec")

    at = "spec.config.profiles[0].pluginConfig[0].args"
    assert {(problem["code"], problem["field"]) for problem in found["status"]["problems"]} == {
        ("UnknownField", "spec.config.paralelism"),
        ("WrongType", f"{at}.minCandidateNodesAbsolute"),
        ("OutOfRange", f"{at}.minCandidateNodesPercentage"),
    }
    states = {condition["type"]: condition["status"] for condition in found["status"]["conditions"]}
    assert states == {"Valid": "False", "Available": "True", "Scheduling": "True", "Ready": "False", "Stalled": "True"}
    assert cluster.children("mistakes") == before
    assert cluster.place("mistakes")

    cluster.stop_operator()
    cluster.start_operator()
    comes_back(cluster, "mistakes", good)
    assert cluster.deployment("mistakes")["spec"]["replicas"] == 1
    assert cluster.settle("mistakes", weighted(3))["status"]["problems"] == []


@pytest.mark.parametrize(
    ("name", "spec", "cause"),
    [
        ("no-image", unpullable(), "registry.invalid/missing-1"),
        ("no-trial", unproved(unpullable()), "registry.invalid/missing-1"),
        ("no-plugin", missing_plugin(), r"\"NotBuiltIn\" does not exist"),
    ],
    ids=["a missing image", "the same without a trial", "a plugin that the binary lacks"],
)
def test_a_revision_that_cannot_start_leaves_the_old_pods_serving(cluster, name, spec, cause):
    good = cluster.settle(name, weighted(2))["status"]["current"]["revision"]

    with cluster.always_serving(name, good):
        found = cluster.settle(name, spec, "RolloutFailed")
        assert cluster.place(name)
    assert cause in condition(found, "Stalled")["message"]
    assert condition(cluster.deployment(name), "Progressing")["status"] == "True", "the deadline was not waited for"
    assert found["status"]["current"]["revision"] == good != found["status"]["target"]["revision"]

    comes_back(cluster, name, good)
    cluster.wait(name, "RolloutFailed")
    cluster.settle(name, weighted(3))


@pytest.mark.full
def test_a_good_pod_serves_through_bad_images_and_scaling(cluster):
    good = cluster.settle("scaling", weighted(2))["status"]["current"]["revision"]
    with cluster.always_serving("scaling", good):
        for image, replicas in ((1, 1), (1, 2), (2, 2), (2, 1)):
            cluster.settle("scaling", unproved(unpullable(image, replicas)), "RolloutFailed")
            assert cluster.place("scaling")
    assert cluster.deployment("scaling")["spec"]["replicas"] == 2, "the scale-down is held back"
    assert cluster.settle("scaling", weighted(2))["status"]["replicas"] == 1


@pytest.mark.full
def test_a_good_pod_that_is_unready_for_a_moment_survives_the_next_bad_image(cluster):
    cluster.settle("unready", weighted(2))
    [good] = cluster.ready_pods("unready")
    cluster.settle("unready", unproved(unpullable(1)), "RolloutFailed")

    with cluster.frozen(good):
        eventually(lambda: not cluster.ready_pods("unready"))
        found = cluster.settle("unready", unpullable(2), "RolloutFailed")
        assert "missing-2" in condition(found, "Stalled")["message"]

    [serving] = eventually(lambda: cluster.ready_pods("unready"))
    assert serving["metadata"]["uid"] == good["metadata"]["uid"]
    assert cluster.place("unready")
