"""Which failures of a new Pod a user must fix, judged from the statuses that a kubelet writes."""

from datetime import datetime

import pytest

from schedop.api.status import Status
from schedop.controller.cache import Cache
from schedop.controller.decide.failures import find_failure
from schedop.kubeclient.meta import Meta
from schedop.proof.results import TrialResults
from schedop.state.timings import Timings
from schedop.state.views import Profile
from tests.support.offline import table

CREATED = "2026-01-01T00:00:00Z"
NO_NODE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3"}]}


def waiting(reason):
    state = {"waiting": {"reason": reason, "message": f"about {reason}"}}
    return {"containerStatuses": [{"name": "scheduler", "state": state}]}


def failure_after(statuses, age):
    now = datetime.fromisoformat(CREATED).timestamp() + age
    cache, labels = Cache(lambda: now, Timings()), {"schedop.io/profile": "p", "schedop.io/revision": "r"}
    for version, status in enumerate(statuses, 1):
        metadata = {
            "name": "pod",
            "uid": "u",
            "resourceVersion": version,
            "creationTimestamp": CREATED,
            "labels": labels,
        }
        cache.pods.put({"metadata": metadata, "spec": {}, "status": status})
    return find_failure(cache.observe(Profile(meta=Meta("p", "v"), spec={}, status=Status()), TrialResults()), "r")


FAILED, BACKING_OFF = waiting("ErrImagePull"), waiting("ImagePullBackOff")
CASES = {
    "an autoscaler takes minutes": ([NO_NODE], 240, True, "Unschedulable: 0/3"),
    "but not more than five": ([NO_NODE], 301, False, "Unschedulable: 0/3"),
    "one failed pull": ([FAILED, BACKING_OFF], 60, True, "about ErrImagePull"),
    "a second": ([FAILED, BACKING_OFF, FAILED, BACKING_OFF], 20, False, "about ErrImagePull"),
    "a registry that is down": ([waiting("RegistryUnavailable")], 5, True, "about RegistryUnavailable"),
    "a signature never heals": ([waiting("SignatureValidationFailed")], 1, False, "about SignatureValidationFailed"),
    "a missing volume may come": ([waiting("ContainerCreating")], 60, True, "kubectl describe pod"),
    "and has no log in the end": ([waiting("ContainerCreating")], 301, False, "kubectl describe pod"),
}


@pytest.mark.parametrize(("statuses", "age", "is_transient", "words"), **table(CASES))
def test_what_is_transient(statuses, age, is_transient, words):
    failure = failure_after(statuses, age)
    assert failure.is_transient == is_transient
    assert words in failure.message


def test_a_container_that_is_being_created_is_no_failure():
    assert failure_after([FAILED, waiting("ContainerCreating")], 3) is None
