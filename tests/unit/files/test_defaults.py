"""An installation's defaults, what OpenShift needs, and the defaults that this release corrected."""

import json

import pytest

from schedop.files.defaults import defaults_in_variable
from schedop.resources.revision import Revision
from schedop.schedulers.base import Installation
from schedop.schedulers.validation import validate_spec
from tests.support.offline import load, schedop, table

DEFAULTS = """
registryMirror: mirror.example:5000/k8s
imagePullSecrets: [{name: pull}]
tolerations: [{key: system, operator: Exists}]
nodeSelector: {pool: system}
priorityClassName: high
"""
HEAD = "apiVersion: schedop.io/v1alpha1\nkind: SchedulerProfile\nmetadata: {name: test}\n"
LINUX = {"kubernetes.io/os": "linux"}


def rendered(spec, defaults="{}", groups=()):
    installation = Installation(defaults_in_variable(defaults), frozenset(groups))
    return Revision.render(validate_spec("test", load(spec), installation=installation))


def own(fields):
    return f"workload: {{podTemplate: {{spec: {{{fields}}}}}}}"


@pytest.fixture
def write(tmp_path):
    def to_file(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return to_file


POD_FIELDS = {
    "a default applies": ("{}", "imagePullSecrets", [{"name": "pull"}]),
    "a list replaces it": (
        own("tolerations: [{key: mine, operator: Exists}]"),
        "tolerations",
        [{"key": "mine", "operator": "Exists"}],
    ),
    "an empty one too": (own("tolerations: []"), "tolerations", []),
    "and a name": (own("priorityClassName: low"), "priorityClassName", "low"),
    "a selector wins by key": (own("nodeSelector: {pool: gpu}"), "nodeSelector", LINUX | {"pool": "gpu"}),
    "null removes a key": (own("nodeSelector: {pool: null}"), "nodeSelector", LINUX),
    "any other null sets nothing": (own("nodeSelector: null"), "nodeSelector", LINUX | {"pool": "system"}),
}


@pytest.mark.parametrize(("spec", "field", "expected"), **table(POD_FIELDS))
def test_a_profiles_own_values_win(spec, field, expected):
    assert rendered(spec, DEFAULTS).template["spec"][field] == expected


@pytest.mark.parametrize(
    ("spec", "image"),
    [
        ("version: v1.34.3", "mirror.example:5000/k8s/kube-scheduler:v1.34.3"),
        ("{scheduler: kai, version: v0.17.0}", "mirror.example:5000/k8s/kai-scheduler/kai-scheduler/scheduler:v0.17.0"),
        (
            "{version: v1.34.3, workload: {image: registry.k8s.io/kube-scheduler}}",
            "registry.k8s.io/kube-scheduler:v1.34.3",
        ),
    ],
)
def test_the_mirror_serves_the_official_images_only(spec, image):
    assert rendered(spec, DEFAULTS).image == image


def test_a_revision_keeps_its_defaults_where_the_first_release_overlooks_them():
    revision = rendered("{}", DEFAULTS)
    data = revision.dump()
    assert Revision.load(data).defaults == revision.defaults
    assert data["format"] == 1
    assert json.loads(data["json"]).keys() == json.loads(rendered("{}").dump()["json"]).keys()


@pytest.mark.parametrize(
    ("spec", "groups", "has_user"),
    [
        ("{}", [], True),
        ("{}", ["security.openshift.io"], False),
        (own("securityContext: {runAsUser: null, runAsGroup: null, runAsNonRoot: null}"), [], False),
    ],
)
def test_no_user_is_named_on_openshift_or_on_request(spec, groups, has_user):
    security = rendered(spec, groups=groups).template["spec"]["securityContext"]
    assert ("runAsUser" in security) == has_user
    assert ("runAsGroup" in security) == has_user
    assert security["runAsNonRoot"] is True


MISTAKES = {
    "a typo": ("nodeSelecter: {}", "1:1: nodeSelecter: unknown field; did you mean nodeSelector?"),
    "in a values file": ("image: x\nschedulerDefaults: {tolerations: {}}", "schedulerDefaults.tolerations: is a map"),
    "a URL": ("registryMirror: https://mirror.example", "use the form registry.example"),
    "a toleration": ("tolerations: [{key: a, operator: Exists, value: b}]", "tolerations[0].value: must be left out"),
    "a label": ("nodeSelector: {a: b c}", 'nodeSelector.a: is "b c"'),
    "a secret by its bare name": ("imagePullSecrets: [pull]", 'imagePullSecrets[0]: is "pull"; use a map'),
    "two documents": ("{}\n---\n{}", "holds 2 maps"),
    "no YAML": ("a: [", "d.yaml:"),
}


@pytest.mark.parametrize(("text", "words"), **table(MISTAKES))
def test_a_mistake_in_the_defaults_is_named(write, text, words):
    result = schedop("render", write("p.yaml", HEAD), "--defaults", write("d.yaml", text))
    assert result.code == 2
    assert result.out == ""
    assert words in result.err


def test_the_offline_commands_take_the_defaults_alone_or_in_a_values_file(write):
    profile, alone = write("p.yaml", HEAD), write("d.yaml", DEFAULTS)
    values = write("values.yaml", json.dumps({"replicaCount": 3, "schedulerDefaults": load(DEFAULTS)}))
    printed = schedop("render", profile, "--defaults", alone).out
    assert "priorityClassName: high" in printed
    assert schedop("render", profile, "--defaults", values).out == printed

    changed = schedop("diff", profile, "--to-defaults", alone)
    assert changed.out.startswith("test: would roll the scheduler")
    shielded = write("s.yaml", f"{HEAD}spec: {{{own('priorityClassName: low')}}}")
    assert schedop("diff", shielded, "--to-defaults", write("c.yaml", "priorityClassName: high")).code == 0
