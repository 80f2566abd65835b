import pytest

from schedop.adopt.source import replica_owner


def autoscaler(kind, name):
    return {"metadata": {"name": "scale"}, "spec": {"scaleTargetRef": {"kind": kind, "name": name}}}


def owned(**more):
    return {"ownerReferences": [{"kind": "Stack", "name": "infra", **more}]}


def add_on(mode):
    return {"labels": {"addonmanager.kubernetes.io/mode": mode}}


@pytest.mark.parametrize(
    ("metadata", "autoscalers", "words"),
    [
        (owned(controller=True), [], "the Stack infra"),
        (add_on("Reconcile"), [], "the add-on manager"),
        ({}, [autoscaler("Deployment", "old")], "the HorizontalPodAutoscaler scale"),
    ],
)
def test_what_would_scale_it_up_again_is_named(metadata, autoscalers, words):
    assert words in replica_owner({"metadata": {"name": "old"} | metadata}, autoscalers)


@pytest.mark.parametrize(
    ("metadata", "autoscalers"),
    [
        (owned(), []),
        (add_on("EnsureExists"), []),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, []),
        ({}, [autoscaler("Deployment", "other"), autoscaler("StatefulSet", "old")]),
    ],
)
def test_what_leaves_its_replicas_alone_is_no_rival(metadata, autoscalers):
    assert replica_owner({"metadata": {"name": "old"} | metadata}, autoscalers) is None
