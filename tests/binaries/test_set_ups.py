"""What schedop says of whole set-ups, held to the real kubeadm, scheduler and API server."""

import json
import re
import subprocess
import time

import pytest

from schedop.controlplane import binaries, processes
from schedop.controlplane.plane import ControlPlane
from schedop.files.setup.formats import KUBEADM_KUBECONFIG
from schedop.files.setup.roles import BUILT_IN, FOR_PEOPLE, allows
from schedop.gojson.yaml_reader import read_documents
from schedop.gojson.yaml_writer import to_yaml, to_yaml_stream
from schedop.schedulers.base import Permission
from schedop.schedulers.kube_scheduler.watched_resources import needed_rights, watched_resources
from tests.support.generated import node
from tests.support.harness import LEAN_GO, ROOT, Cluster, eventually, stand_in_crd
from tests.support.offline import first_is_quick, load, schedop, validate_saved


@pytest.fixture(scope="module")
def plane():
    found = ControlPlane()
    found.environment = LEAN_GO
    with found:
        yield found


def static_pod(cluster_configuration, minor, folder, **settings):
    """Return kubeadm's static Pod, from a dry run of the phase that writes it. The dry run starts nothing."""
    version = {"apiVersion": cluster_configuration["apiVersion"]}
    node_settings = {"criSocket": f"unix://{folder}/none.sock", "name": "first"}
    init = {"kind": "InitConfiguration", "nodeRegistration": node_settings, **settings}
    init["localAPIEndpoint"] = {"advertiseAddress": "192.0.2.1"}
    release = {"kubernetesVersion": f"v{binaries.RELEASES[minor]}"}
    (folder / "kubeadm.yaml").write_text(to_yaml_stream([version | init, cluster_configuration | release]))
    kubeadm = binaries.program("kubernetes-node", binaries.RELEASES[minor], "kubeadm")
    command = [kubeadm, "init", "phase", "control-plane", "scheduler", "--dry-run", "--config=kubeadm.yaml"]
    done = subprocess.run(command, cwd=folder, env={"KUBEADM_INIT_DRYRUN_DIR": str(folder)}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"unknown field" not in done.stderr, done.stderr
    [file] = folder.rglob("kube-scheduler.yaml")
    return load(file.read_text())


def command_of(pod, minor, host_files, folder):
    """Return the Pod's command, with each path that the Pod mounts from its host moved below `folder`."""
    [container], volumes = pod["spec"]["containers"], {volume["name"]: volume for volume in pod["spec"]["volumes"]}

    def moved(text):
        return text.replace("/etc/kubernetes/", f"{folder}/")

    for mount in container["volumeMounts"]:
        content = host_files[volumes[mount["name"]]["hostPath"]["path"]]
        (folder / mount["mountPath"].removeprefix("/etc/kubernetes/")).write_text(moved(content))
    flags = [*map(moved, container["command"][1:]), f"--secure-port={processes.free_port()}"]
    return [binaries.server("kube-scheduler", minor), *flags]


@pytest.mark.parametrize("minor", [pytest.param(29, marks=pytest.mark.full), 34])
def test_kubeadm_makes_a_profile_the_default_scheduler(plane, tmp_path, minor):
    example, cluster = ROOT / "examples/bin-packing.yaml", Cluster(plane.kubectl_path, plane.kubeconfig)
    printed = schedop("render", example, "--for=kubeadm", f"--kubernetes-version=1.{minor}").out
    config, patch = (document.value for document in read_documents(printed.encode()))
    pod, place = static_pod(patch, minor, tmp_path), re.search(r"Save as (\S+)", printed)[1]

    def start_with(config):
        (tmp_path / "both.yaml").write_text(to_yaml_stream([pod, config]))
        files = {place: to_yaml(config), KUBEADM_KUBECONFIG: plane.kubeconfig.read_text()}
        plane.start("own", command_of(pod, minor, files, tmp_path))
        return schedop("validate", tmp_path / "both.yaml")

    verdict = start_with({key: value for key, value in config.items() if key != "clientConnection"})
    assert plane.processes.pop("own").wait(60) != 0
    assert verdict.code == 1
    assert "clientConnection.kubeconfig" in verdict.out

    cluster.send("apply", *(node(name, 8, "zone-a") for name in "abc"))
    cluster.attempt("create", "serviceaccount", "default")
    assert start_with(config).code == 0
    try:
        assert len(set(cluster.place("default-scheduler", 6, "1"))) == 1
    finally:
        plane.stop("own", grace=10)
        cluster.kubectl("delete", "pods", "--all", "--force")


def test_scheduler_plugins_under_kubeadm_may_read_its_kubeconfig_and_its_apis(plane, tmp_path):
    example, cluster = ROOT / "examples/gang-scheduling.yaml", Cluster(plane.kubectl_path, plane.kubeconfig)
    printed = schedop("render", example, "--for=kubeadm", "--kubernetes-version=1.34").out
    rights, _, settings, patch = (document.value for document in read_documents(printed.encode()))
    (tmp_path / "patches").mkdir()
    (tmp_path / "patches/kube-scheduler+strategic.yaml").write_text(to_yaml(patch))
    [container] = static_pod(settings, 34, tmp_path, patches={"directory": "patches"})["spec"]["containers"]
    assert container["securityContext"] == {"runAsUser": 0}
    assert "scheduler-plugins" in container["image"]

    check = re.search(r"succeeds: kubectl (.*)", printed)[1].split()
    cluster.send("apply", *rights["items"])
    assert cluster.attempt(*check).returncode == 1
    cluster.send("apply", stand_in_crd("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups"))
    eventually(lambda: cluster.attempt(*check).returncode == 0, 30)


@pytest.mark.parametrize(
    ("example", "installer", "cause"),
    [
        ("gang-scheduling", "talos", "tag is a Kubernetes version"),
        ("gang-scheduling", "talos-1.14", "tag is a Kubernetes version"),
        ("gang-scheduling", "k3s", "runs upstream's kube-scheduler"),
        ("extender-sidecar", "kubeadm", "would leave out the sidecars"),
    ],
)
def test_what_would_stop_the_only_scheduler_is_refused(example, installer, cause):
    result = schedop("render", ROOT / f"examples/{example}.yaml", f"--for={installer}")
    assert {"code": result.code, "out": result.out} == {"code": 2, "out": ""}
    assert cause in result.err


@pytest.mark.parametrize("minor", first_is_quick(sorted(binaries.RELEASES, reverse=True)))
def test_what_each_release_lists(plane, tmp_path, minor):
    """An account without rights is refused each list, and the scheduler logs that."""
    kubeconfig = load(plane.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["as"] = "nobody"
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    flags = [f"--kubeconfig={tmp_path}/kubeconfig", "--secure-port=0", "--leader-elect=false"]
    name = f"lister-{minor}"
    plane.start(name, [binaries.server("kube-scheduler", minor), *flags])

    def refused():
        text = plane.log(name).read_text().replace("\\", "")
        return [(group, kind) for kind, group in re.findall(r'list resource "(\w+)" in API group "(.*?)"', text)]

    try:
        # By the time one list is tried again, every list has been tried once.
        eventually(lambda: refused().count(("", "nodes")) > 1)
        time.sleep(0.2)
    finally:
        plane.stop(name)
    assert set(refused()) == set(watched_resources(validate_saved({}, f"1.{minor}").runtime, minor))


@pytest.mark.parametrize("role", BUILT_IN)
def test_the_built_in_roles_allow_what_we_take_them_to(plane, role):
    kind = "clusterrole" if role.startswith("system:") else "role"
    rules = json.loads(plane.kubectl("get", kind, role, "-n", "kube-system", "-o", "json"))["rules"]
    rights = [
        Permission(verb, group, resource, name=name)
        for rule in rules
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    ]
    # The gate that needs leasecandidates is refused.
    assert [
        right for right in rights if not allows(BUILT_IN[role], right) and right.resource != "leasecandidates"
    ] == []


@pytest.mark.parametrize(
    ("role", "parts"), [("view", ["view"]), ("edit", ["view", "edit"]), ("admin", ["view", "edit", "admin"])]
)
def test_the_roles_for_people_give_a_scheduler_what_we_take_them_to(plane, role, parts):
    roles = [
        json.loads(plane.kubectl("get", "clusterrole", f"system:aggregate-to-{part}", "-o", "json")) for part in parts
    ]
    rules = [rule for found in roles for rule in found["rules"]]
    needed = list(needed_rights(validate_saved({}, "1.34").runtime, 34, ("sched", "own")))
    assert {right for right in needed if allows(FOR_PEOPLE[role], right)} == {
        right for right in needed if allows(rules, right)
    }


@pytest.mark.full
def test_a_second_patch_for_talos_replaces_the_first(tmp_path):
    def talosctl(*arguments):
        command = [binaries.program("talosctl", "1.12.6", "talosctl"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    talosctl("gen", "config", "test", "https://127.0.0.1:6443", "--output-types=controlplane", "--output=node.yaml")
    for example in ("zone-spreading", "bin-packing"):
        patch = schedop("render", ROOT / f"examples/{example}.yaml", "--for=talos", "--kubernetes-version=1.34").out
        (tmp_path / "patch.yaml").write_text(patch)
        talosctl("machineconfig", "patch", "node.yaml", "--patch=@patch.yaml", "--output=node.yaml")
    machine = load((tmp_path / "node.yaml").read_text())
    [profile] = machine["cluster"]["scheduler"]["config"]["profiles"]
    assert "MostAllocated" in json.dumps(profile)
