"""No command that describes a profile shows a credential or a raw control character."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.offline import schedop

SECRET, ESCAPE = "s3cr3t", "\x1b[2J"
URL = f"https://user:{SECRET}@host/path?token={SECRET}"


def spec(url=URL, secret=SECRET, name=f"a{ESCAPE}"):
    provider = {"metricProvider": {"type": "Prometheus", "address": url, "token": secret}}
    plugins = {
        "schedulerName": name,
        "plugins": {"score": {"enabled": [{"name": "TargetLoadPacking"}]}},
        "pluginConfig": [{"name": "TargetLoadPacking", "args": provider}],
    }
    short, long = [{"name": "API_TOKEN", "value": secret}], [{"name": f"V{n}", "value": "x" * 40} for n in range(3)]
    sidecar = {"name": "side", "image": "a", "env": short + long, "args": [f"--password={secret}"]}
    return {
        "scheduler": "scheduler-plugins",
        "ignoreWarnings": ["SecretInConfig", "InsecureTLS"],
        "config": {"extenders": [{"urlPrefix": url}], "profiles": [plugins]},
        "workload": {"podTemplate": {"spec": {"containers": [{"name": "scheduler", "env": short}, sidecar]}}},
    }


@pytest.fixture
def file(tmp_path):
    def write(name, value):
        header = {"apiVersion": "schedop.io/v1alpha1", "kind": "SchedulerProfile", "metadata": {"name": "p"}}
        (tmp_path / name).write_text(json.dumps(value if "kind" in value else header | {"spec": value}))
        return tmp_path / name

    return write


def assert_safe(result, mentions):
    text = result.out + result.err
    assert mentions in text
    assert SECRET not in text
    assert ESCAPE not in text


def test_explain(file):
    assert_safe(schedop("explain", file("a", spec())), "https://...@host/path?token=[hidden]")


def test_diff(file):
    assert_safe(schedop("diff", file("a", {}), file("b", spec())), r"scheduler name: p -> a\x1b[2J")


def test_diff_tells_of_a_changed_secret(file):
    result = schedop("diff", file("a", spec()), file("b", spec(secret="other")))
    assert_safe(result, "+ pod.spec.containers[1].env[0].value: [hidden]")
    assert result.code == 1


@pytest.mark.parametrize("form", ["text", "json"])
def test_validate_on_an_invalid_url(file, form):
    assert_safe(schedop("validate", "-o", form, file(f"a{ESCAPE}", spec(url=f"{URL} x"))), "cannot be called")


def test_the_steps_of_a_migration(file):
    container = {"name": "s", "image": "registry.k8s.io/kube-scheduler:v1.21.1", "args": ["--scheduler-name=old"]}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": f"old{ESCAPE}"}}
    result = schedop("migrate", file("a", deployment | {"spec": {"template": {"spec": {"containers": [container]}}}}))
    assert_safe(result, r"old\x1b[2J")


def test_render_is_exact(file):
    assert URL in schedop("render", file("a", spec())).out


@pytest.mark.parametrize(
    ("value", "field"),
    [
        ({"config": {"extenders": [{"urlPrefix": "http://" + "x" * 800_000}]}}, "spec.config: makes a revision"),
        ({"config": {"extenders": [{"urlPrefix": "http://" + "x" * 1_100_000}]}}, "spec.config: takes"),
        ({"config": {"profiles": [{"schedulerName": "x" * 60_000}]}}, "spec.config: has scheduler names"),
        ({"workload": {"podTemplate": {"spec": {"hostname": "x" * 800_000}}}}, "spec.workload: makes a revision"),
    ],
    ids=["etcd", "a ConfigMap", "an annotation", "a Pod template"],
)
def test_what_a_cluster_could_not_store_is_refused_offline(file, value, field):
    result = schedop("validate", file("a", value))
    assert result.code == 1
    assert field in result.out
    assert "[TooLarge]" in result.out


def test_a_long_output_is_whole_after_the_process_was_stopped():
    command, variables = [sys.executable, "-m", "schedop", "manifests"], os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096, env=variables) as process:
        first = os.read(process.stdout.fileno(), 1)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        assert (first + process.stdout.read()).decode() == schedop("manifests").out
