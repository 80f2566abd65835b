"""The chart's values, through `helm template`. tests/cluster/test_helm.py installs it."""

import json
import subprocess

import pytest

from schedop import __version__
from schedop.controlplane import binaries
from tests.binaries.test_packaging import objects
from tests.support.offline import ROOT, load, schedop, table
from tests.unit.files.test_defaults import DEFAULTS

DIGEST = "sha256:" + "0" * 64


def helm_template(values):
    command = [binaries.program("kubernetes-helm", "3.19.0", "helm"), "template", "charts/schedop", "--values=-"]
    return subprocess.run(command, input=values, cwd=ROOT, capture_output=True, text=True)


def templated(values, kind, with_guard=False):
    done = helm_template(json.dumps({"guard": {"enabled": with_guard}} | load(values)))
    assert done.returncode == 0, done.stderr
    return [item for item in objects(done.stdout) if item["kind"] == kind]


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("{repository: a/b}", f"a/b:{__version__}"),
        ("{repository: a/b, tag: 20261226}", "a/b:20261226"),
        (f"{{repository: a/b, digest: '{DIGEST}'}}", f"a/b@{DIGEST}"),
        (f"{{repository: a/b, tag: v1, digest: '{DIGEST}'}}", f"a/b:v1@{DIGEST}"),
    ],
)
def test_the_image(image, expected):
    [deployment] = templated(f"image: {image}", "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == expected


def test_the_operators_pods_take_the_usual_values():
    placement = {
        "imagePullSecrets": [{"name": "pull"}],
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "priorityClassName": "123",
    }
    labels, notes = {"team": "true", "app.kubernetes.io/name": "other"}, {"note": "{{ .Values }}\n: x"}
    rest = {"replicaCount": 0, "resources": {"limits": {"memory": "1Gi"}}, "podLabels": labels, "podAnnotations": notes}
    [deployment] = templated(json.dumps(placement | rest), "Deployment")

    template = deployment["spec"]["template"]
    assert template["spec"].items() >= placement.items()
    assert template["metadata"] == {"labels": labels | {"app.kubernetes.io/name": "schedop"}, "annotations": notes}
    assert template["spec"]["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}
    assert deployment["spec"]["replicas"] == 0


def test_the_schedulers_defaults_reach_the_operator_as_from_the_command(tmp_path):
    values = json.dumps({"schedulerDefaults": load(DEFAULTS)})
    (tmp_path / "values.yaml").write_text(values)
    printed = schedop("manifests", "--defaults", tmp_path / "values.yaml").out
    assert "mirror.example" in printed
    assert objects(helm_template(values).stdout) == objects(printed)


def test_the_monitors_take_labels_and_a_token():
    values = "{with: {monitoring: true}, monitoring: {labels: {release: stack}, tokenSecret: scraper, runbookUrl: 'https://a/b'}}"
    monitors = templated(values, "ServiceMonitor")
    labelled = [*monitors, *templated(values, "PrometheusRule")]
    assert [item["metadata"]["labels"]["release"] for item in labelled] == ["stack"] * 3
    assert '"runbook_url": "https://a/b#schedulerunavailable"' in json.dumps(labelled)
    assert "bearerTokenFile" not in json.dumps(monitors)
    assert '{"credentials": {"name": "scraper", "key": "token"}}' in json.dumps(monitors)


def test_the_budget_and_the_network_policy_have_switches():
    assert [len(templated("{}", kind)) for kind in ("PodDisruptionBudget", "NetworkPolicy")] == [1, 0]
    values = "{podDisruptionBudget: {enabled: false}, networkPolicy: {enabled: true, apiServerPorts: [8443]}}"
    [policy] = templated(values, "NetworkPolicy")
    assert [port["port"] for port in policy["spec"]["egress"][0]["ports"]] == [8443, 53, 53]
    assert templated(values, "PodDisruptionBudget") == []


def test_the_webhook_takes_a_port_and_the_hosts_network():
    values = "{with: {routing: true}, webhook: {port: 9443, metricsPort: 9090, hostNetwork: true}}"
    specs = {
        deployment["metadata"]["name"]: deployment["spec"]["template"]["spec"]
        for deployment in templated(values, "Deployment", True)
    }
    assert [port["containerPort"] for port in specs["schedop-guard"]["containers"][0]["ports"]] == [9091, 9444]
    assert specs["schedop-guard"]["hostNetwork"]
    [container] = specs["schedop-webhook"]["containers"]
    assert [port["containerPort"] for port in container["ports"]] == [9090, 9443]
    assert all(any(f":{port}" in argument for argument in container["args"]) for port in (9090, 9443))
    assert specs["schedop-webhook"]["hostNetwork"] is True
    assert "hostNetwork" not in specs["schedop"]


REFUSED = {
    "the kubelet's port on the host": ("{with: {routing: true}, webhook: {hostNetwork: true}}", "port"),
    "the image as one string": ("image: a/b:1", "image"),
    "at the top": ("replicas: 3", "replicas"),
    "in the image": ("image: {registry: a}", "registry"),
    "a component": ("with: {kay: true}", "kay"),
    "a scheduler's default": ("schedulerDefaults: {affinity: {}}", "affinity"),
    "a tag that YAML has rounded": ("image: {tag: 1.10}", "tag"),
}


@pytest.mark.parametrize(("values", "name"), **table(REFUSED))
def test_an_unknown_key_or_wrong_type_is_refused(values, name):
    done = helm_template(values)
    assert done.returncode == 1
    assert name in done.stderr


def test_global_values_are_let_through():
    assert templated("global: {anything: 1}", "Deployment")
