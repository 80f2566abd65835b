"""`schedop migrate` reports every lost behaviour as a loss, and reports nothing harmless as a loss."""

import pytest

from schedop.gojson.yaml_writer import to_yaml_stream
from tests.support.handwritten import HandWritten, enabling
from tests.support.offline import load, schedop, table

OWN = "own.example/rack-scheduler:v2"
SECRETS = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]


@pytest.fixture
def migrate(tmp_path):
    def run(written, *arguments):
        (tmp_path / "in.yaml").write_text(to_yaml_stream(written.objects()))
        return schedop("migrate", tmp_path / "in.yaml", "--kubernetes-version=1.34", *arguments)

    return run


def with_sidecar(**fields):
    written = HandWritten()
    written.pod["containers"].append({"name": "helper", "image": "helper:1", **fields})
    return written


def with_service(port, app="old"):
    written = HandWritten()
    written.others.append(written.named("v1", "Service", spec={"selector": {"app": app}, "ports": [{"port": port}]}))
    return written


def with_config(config, **container):
    written = HandWritten(**container)
    written.config |= config
    return written


def with_host_file(path, **container):
    written = with_config({"clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"}}, **container)
    written.pod["volumes"].append({"name": "host", "hostPath": {"path": path}})
    written.container["volumeMounts"].append({"name": "host", "mountPath": path})
    return written


LOSSES = {
    "a sidecar's flag names the Lease": (with_sidecar(args=["--lease", "old-lock"]), "schedop-old"),
    "or its variable": (with_sidecar(env=[{"name": "FOLLOW", "value": "old-lock"}]), "schedop-old"),
    "a sidecar's rights": (with_sidecar().grant("reader", SECRETS), "get secrets"),
    "an own build's rights": (HandWritten(image=OWN).grant("reader", SECRETS), "get secrets"),
    "a role that is not in the input": (with_sidecar().grant("reader"), "may allow more"),
    "a Service": (with_service(8443), "no endpoints"),
    "a file of the host": (with_host_file("/etc/pki"), "host"),
    "an own build that cannot read a v1 config": (
        with_config(enabling("Mine") | {"apiVersion": "kubescheduler.config.k8s.io/v1beta1"}, image=OWN),
        "image",
    ),
}
HARMLESS = {
    "a sidecar that names the scheduler": with_sidecar(args=["--scheduler=old"]),
    "rights that upstream's binary never used": HandWritten().grant("reader", SECRETS),
    "the usual rights": with_sidecar().with_usual_rights(),
    "a Service for metrics": with_service(10259),
    "a Service of other Pods": with_service(8443, "other"),
    "the kubeconfig's mount": with_host_file("/etc/kubernetes/scheduler.conf"),
    "a wrapper's flags": HandWritten(
        command=["/go-runner", "--redirect-stderr=true", "kube-scheduler", "--config=/etc/old/config.yaml"]
    ),
    "a variable from a fieldRef": HandWritten(
        args=["--leader-elect-resource-namespace=$(NS)"],
        env=[{"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
    ),
}


@pytest.mark.parametrize(("written", "words"), **table(LOSSES))
def test_a_break_is_a_loss(migrate, written, words):
    result = migrate(written)
    assert result.code == 1
    assert result.out == ""
    assert any(words in line for line in result.err.splitlines() if line.startswith("loss:")), result.err
    assert "kubectl" not in result.err  # No old scheduler runs, so there is nothing to hand over.


@pytest.mark.parametrize("written", **table(HARMLESS))
def test_what_is_harmless_is_none(migrate, written):
    result = migrate(written)
    assert result.code == 0, result.err


def test_an_own_plugin_may_have_the_name_of_one_in_scheduler_plugins(migrate):
    # Upstream's plugin of this name only scores.
    filters = {"filter": {"enabled": [{"name": "PodState"}, {"name": "Mine"}]}}
    config = {"profiles": [{"schedulerName": "old", "plugins": filters}]}
    spec = load(migrate(with_config(config, image=OWN)).out)["spec"]
    assert "scheduler" not in spec
    assert spec["customPlugins"] == [{"name": "PodState"}, {"name": "Mine"}]


def test_the_profile_is_safe_to_apply_and_follows_the_cluster(migrate):
    written = HandWritten()
    written.deployment["spec"]["replicas"] = 1
    result = migrate(written)
    assert load(result.out)["spec"] == {"suspend": True}
    assert "schedop adopt deployment/old --namespace sched" in result.err
    assert "To go back" in result.err
