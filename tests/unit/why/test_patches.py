"""How an edit of a Pod becomes a patch of its workload."""

import pytest

from schedop.snapshot.objects import Pod
from schedop.why.patches import changed_template, merge_patch
from schedop.why.remedies import Edit
from tests.support.generated import container, lone_pod
from tests.support.offline import table
from tests.support.untidy import spread

TCP, UDP = {"containerPort": 53, "hostPort": 53}, {"containerPort": 53, "protocol": "UDP"}
PATCHES = {
    "a removed key is null": ({"a": {"b": 1, "c": 2}}, {"a": {"c": 2}}, {"a": {"b": None}}),
    "tolerations are one value": ({"tolerations": [1]}, {"tolerations": [1, 2]}, {"tolerations": [1, 2]}),
    "only the changed container": (
        {"containers": [{"name": "a"}, {"name": "b", "image": "x"}]},
        {"containers": [{"name": "a"}, {"name": "b", "image": "y"}]},
        {"containers": [{"name": "b", "image": "y"}]},
    ),
    "two items with one key": (
        {"ports": [TCP, UDP]},
        {"ports": [UDP, UDP]},
        {"ports": [UDP, UDP, {"$patch": "replace"}]},
    ),
    "a further item": ({"volumes": [{"name": "a"}]}, {"volumes": []}, {"volumes": [{"$patch": "replace"}]}),
    "a new list": ({}, {"ports": [TCP]}, {"ports": [TCP]}),
}


@pytest.mark.parametrize(("before", "after", "patch"), **table(PATCHES))
def test_merge_patches(before, after, patch):
    assert merge_patch(before, after) == patch


CPU, SPREAD = ("resources", "requests", "cpu"), "topologySpreadConstraints"
TYPED = spread("a", matchLabelKeys=["hash"])
MERGED = [TYPED[0] | {"labelSelector": {"matchLabels": {"app": "a"}, "matchExpressions": [{"key": "hash"}]}}]
SIDECAR = {"containers": [container(name="side"), container()]}
TEMPLATES = {
    "a container after a sidecar": (SIDECAR, {}, Edit(("containers", 1, *CPU), "1"), {"containers": [container("1")]}),
    "the sidecar itself": (SIDECAR, {}, Edit(("containers", 0, *CPU), "1"), None),
    "a request that a VPA has set": ({"containers": [container("2")]}, {}, Edit(("containers", 0, *CPU), "1"), None),
    "a selector that the template lacks": ({"nodeSelector": {"a": "b"}}, {}, Edit(("nodeSelector", "a"), None), None),
    "a constraint that a webhook has added": ({SPREAD: TYPED}, {}, Edit((SPREAD, 0, "maxSkew"), 2), None),
    "what the API server has merged": (
        {SPREAD: MERGED},
        {SPREAD: TYPED},
        Edit((SPREAD, 0, "maxSkew"), 2),
        {SPREAD: [TYPED[0] | {"maxSkew": 2}]},
    ),
}


@pytest.mark.parametrize(("of_the_pod", "of_the_template", "edit", "expected"), **table(TEMPLATES))
def test_only_what_the_template_gives_is_edited(of_the_pod, of_the_template, edit, expected):
    spec = {"containers": [container()], **of_the_template}
    changed = changed_template({"spec": spec}, Pod.of(lone_pod("p", **of_the_pod), {}), [edit])
    assert changed == (expected and {"spec": spec | expected})
