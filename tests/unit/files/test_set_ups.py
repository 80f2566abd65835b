"""`schedop validate` on what lies around a config."""

import json

import pytest

from schedop.files.setup.formats import FORMATS, K3S_KUBECONFIG, KUBEADM_KUBECONFIG, RKE2_KUBECONFIG
from schedop.gojson.yaml_writer import to_yaml, to_yaml_stream
from tests.support.handwritten import HEADER, HandWritten, enabling, packing
from tests.support.harness import profile
from tests.support.offline import load, schedop, table

BAD = HEADER | packing("MostAlocated")
TEXT = json.dumps(to_yaml(BAD))
FILES = f"files: [{{path: /etc/c.yaml, content: {TEXT}}}]"
CAPI = "apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind"
HOSTED = {
    "a ConfigMap": f"kind: ConfigMap, data: {{c: {TEXT}}}",
    "a Secret": f"kind: Secret, stringData: {{c: {TEXT}}}",
    "KubeadmControlPlane": f"{CAPI}: KubeadmControlPlane, spec: {{kubeadmConfigSpec: {{{FILES}}}}}",
    "its template": f"{CAPI}: KubeadmControlPlaneTemplate, spec: {{template: {{spec: {{kubeadmConfigSpec: {{{FILES}}}}}}}}}",
    "KubeadmConfig": f"{CAPI}: KubeadmConfig, spec: {{{FILES}}}",
    "KubeadmConfigTemplate": f"{CAPI}: KubeadmConfigTemplate, spec: {{template: {{spec: {{{FILES}}}}}}}",
    "RKE2": f"{CAPI}: RKE2ControlPlane, spec: {{{FILES}}}",
    "Talos": f"cluster: {{scheduler: {{config: {json.dumps(packing('MostAlocated'))}}}}}",
    "Talos' own document": f"apiVersion: v1alpha1, kind: KubeSchedulerConfig, config: {json.dumps(BAD)}",
    "kOps": f"apiVersion: kops.k8s.io/v1alpha2, kind: Cluster, spec: {{fileAssets: [{{content: {TEXT}}}]}}",
    "AKS": f"apiVersion: aks.azure.com/v1alpha1, kind: SchedulerConfiguration, spec: {{rawConfig: {TEXT}}}",
    "the chart": f"pluginConfig: {json.dumps(BAD['profiles'][0]['pluginConfig'])}",
}
SAVED = {
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "as UTF-16": lambda text: text.encode("utf-16"),
    "with empty documents": lambda text: f"---\n# none\n---\n{text}---\n".encode(),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(objects, *arguments, command="validate", save=str.encode):
        (tmp_path / "in.yaml").write_bytes(save(to_yaml_stream(objects)))
        return schedop(command, "in.yaml", "--kubernetes-version=1.34", *arguments)

    return run


def problems(result):
    return [problem for found in json.loads(result.out)["results"] for problem in found["problems"]]


def codes(run, objects):
    return {f"{problem['severity']} {problem['code']}" for problem in problems(run(objects, "-o=json"))}


@pytest.mark.parametrize("text", **table(HOSTED))
def test_a_mistake_is_found_in_each_host_on_its_own_line(run, tmp_path, text):
    result = run([load(f"{{{text}}}")], "-o=json")
    [problem] = [found for found in problems(result) if found["severity"] == "Error"]
    assert result.code == 1
    assert problem["code"] == "InvalidValue"
    assert json.loads(result.out)["skipped"] == []
    assert "MostAlocated" in (tmp_path / "in.yaml").read_text().splitlines()[problem["line"] - 1]


def test_each_host_that_can_hold_a_config_has_a_case():
    samples = [load(f"{{{text}}}") for text in HOSTED.values()]
    assert [host.title for host in FORMATS if (host.texts or host.config) and not any(map(host.holds, samples))] == []


@pytest.mark.parametrize("save", **table(SAVED))
@pytest.mark.parametrize(
    ("command", "objects"),
    [
        ("validate", HandWritten(args=["--port=0"]).objects()),
        ("validate", [load(f"{{{HOSTED['KubeadmConfig']}}}")]),
        ("validate", [load(f"{{{HOSTED['the chart']}}}")]),
        ("migrate", HandWritten().with_usual_rights().objects()),
        ("migrate", [{"cluster": {"scheduler": {"config": packing(schedulerName="packer")}}}]),
    ],
)
def test_files_as_people_save_them(run, save, command, objects):
    def outcome(result):
        return result.code, [line.split(": ", 1)[-1] for line in result.out.splitlines()]

    clean = run(objects, command=command)
    assert clean.out
    assert outcome(run(objects, command=command, save=save)) == outcome(clean)


def probing(probe="livenessProbe", **request):
    return {probe: {"httpGet": {"path": "/healthz", "port": 10259, "scheme": "HTTPS"} | request}}


def shell(script):
    return {"command": ["/bin/sh", "-c", script]}


CONTAINERS = {
    "nothing wrong": (probing(), []),
    "a removed flag": ({"args": ["--policy-configmap=p"]}, ["Error Legacy"]),
    "the same in a shell": (shell("exec kube-scheduler --config /etc/old/config.yaml --port=0"), ["Error Legacy"]),
    "a misspelt flag": ({"args": ["--leader-elct"]}, ["Error UnknownFlag"]),
    "which an own build may have": (
        {"args": ["--leader-elct"], "image": "own/kube-scheduler:7"},
        ["Warning UnknownFlag"],
    ),
    "an unknown gate": ({"args": ["--feature-gates=Nope=true"]}, ["Error UnknownFeatureGate"]),
    "--kubeconfig beside --config": ({"args": ["--kubeconfig=/k"]}, ["Warning IgnoredFlag"]),
    "no mount": ({"volumeMounts": []}, ["Error FileNotMounted"]),
    "no such key": ({"command": ["kube-scheduler", "--config=/etc/old/config.yml"]}, ["Error FileNotMounted"]),
    "a probe on the old port": (probing(port=10251), ["Error WrongProbe"]),
    "a plain one on the new": (probing(scheme="HTTP"), ["Error WrongProbe"]),
    "readiness does not stop it": (probing("readinessProbe", port=10251), ["Warning WrongProbe"]),
    "a port that was moved": (probing(port=10251) | {"args": ["--secure-port=10251"]}, []),
    "no user beside runAsNonRoot": ({"securityContext": {"runAsNonRoot": True}}, ["Warning Required"]),
    "a user beside it": ({"securityContext": {"runAsNonRoot": True, "runAsUser": 65532}}, []),
    "an image with a user of its own": (
        {
            "securityContext": {"runAsNonRoot": True},
            "image": "registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7",
        },
        [],
    ),
    "the cluster's own Lease": (
        {"args": ["--leader-elect-resource-name=kube-scheduler", "--leader-elect-resource-namespace=kube-system"]},
        ["Warning SchedulerNameConflict"],
    ),
    "an old image": ({"image": "registry.k8s.io/kube-scheduler:v1.30.2"}, ["Warning VersionSkew"]),
}


@pytest.mark.parametrize(("container", "expected"), **table(CONTAINERS))
def test_what_stops_a_hand_written_scheduler(run, container, expected):
    assert codes(run, HandWritten(**container).with_usual_rights().objects()) == set(expected)


@pytest.mark.parametrize(
    ("image", "plugin", "is_valid"),
    [
        ("registry.k8s.io/kube-scheduler:v1.34.3", "PodState", False),
        ("mirror.example/kube-scheduler:v1.34.3", "PodState", False),
        ("registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7", "PodState", True),
        ("registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7", "Mine", False),
        ("own.example/rack-scheduler:v2", "Mine", True),
    ],
)
def test_the_image_says_which_plugins_there_are(run, image, plugin, is_valid):
    written = HandWritten(image=image)
    written.config |= enabling(plugin)
    assert codes(run, written.objects()) == (set() if is_valid else {"Error UnknownPlugin"})


def test_a_missing_right_is_named_only_where_all_roles_are_known(run):
    leaseless = HandWritten().grant("system:kube-scheduler").grant("system:volume-scheduler")
    assert "may get leases" in run(leaseless.objects()).out
    assert "storageclasses" in run(HandWritten().grant("system:kube-scheduler").objects()).out
    assert codes(run, leaseless.grant("kept-elsewhere").objects()) == set()


def test_a_scheduler_name_of_the_wrong_type_is_named(run):
    written = HandWritten()
    written.config["profiles"] = [{"schedulerName": ["old"]}]
    assert [problem["field"] for problem in problems(run(written.objects(), "-o=json"))] == [
        "profiles[0].schedulerName"
    ]


def test_a_role_for_people_does_not_switch_the_check_of_rights_off(run):
    assert "csinodes" in run(HandWritten().grant("view").objects()).out
    assert codes(run, HandWritten().grant("cluster-admin").objects()) == set()


UNCHECKED = {
    "nothing": (HandWritten().with_usual_rights(), ""),
    "no roles": (HandWritten(), "its rights, because the input has no ClusterRoleBinding for its ServiceAccount"),
    "a role elsewhere": (
        HandWritten().with_usual_rights().grant("other"),
        'its rights, because the input lacks the rules of the role "other"',
    ),
    "a variable": (HandWritten(args=["--v=$(LEVEL)"]).with_usual_rights(), "--v, whose value has a variable"),
}


@pytest.mark.parametrize(("written", "unchecked"), **table(UNCHECKED))
def test_the_verdict_names_each_check_that_was_not_made(run, written, unchecked):
    verdict, _, rest = run(written.objects(), "--strict").out.strip().partition("; not checked: ")
    assert verdict == "in.yaml: old is valid for kube-scheduler v1.34.3"
    assert rest == unchecked
    assert json.loads(run(written.objects(), "-o=json").out)["results"][0]["unchecked"] == (
        [unchecked] if unchecked else []
    )


@pytest.mark.parametrize(
    ("folder", "kubeconfig", "expected"),
    [
        ("/etc/rancher/k3s", K3S_KUBECONFIG, set()),
        ("/etc/rancher/k3s", KUBEADM_KUBECONFIG, {"Error FileNotMounted"}),
        ("/etc/rancher/k3s", RKE2_KUBECONFIG, {"Error FileNotMounted"}),
        ("/etc/rancher/rke2", K3S_KUBECONFIG, {"Error FileNotMounted"}),
        ("/etc/rancher/rke2", RKE2_KUBECONFIG, set()),
        ("/etc/either", RKE2_KUBECONFIG, set()),
        ("/etc/either", "/data/server/cred/scheduler.kubeconfig", set()),
    ],
)
def test_a_kubeconfig_must_be_that_of_the_distribution(run, folder, kubeconfig, expected):
    settings = {"kube-scheduler-arg": [f"config={folder}/scheduler.yaml"]}
    assert codes(run, [settings, HEADER | {"clientConnection": {"kubeconfig": kubeconfig}}]) == expected


def test_routes_that_overlap_fail_a_strict_check(run):
    def routed(name, app):
        return profile(name, {"route": {"podSelector": {"matchLabels": {"app": app}}}})

    assert run([routed("a", "web"), routed("b", "db")], "--strict").code == 0
    assert run([routed("a", "web"), routed("b", "web")], "--strict").code == 1
    assert codes(run, [routed("a", "web"), routed("b", "web")]) == {"Warning RouteOverlap"}


def test_kubeadm_needs_a_mount_and_the_kubeconfig(run):
    settings = {"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "ClusterConfiguration"}
    settings["scheduler"] = {"extraArgs": {"config": "/etc/kubernetes/c.yaml"}}
    assert codes(run, [settings, HEADER]) == {"Error FileNotMounted", "Error Required"}


def test_a_shard_is_checked_at_its_own_fields(run):
    spec = {"placementStrategy": {"gpu": "pack"}, "args": {"nodepool": "a"}}
    shard = {"apiVersion": "kai.scheduler/v1", "kind": "SchedulingShard", "metadata": {"name": "s"}, "spec": spec}
    assert {problem["field"] for problem in problems(run([shard], "-o=json"))} == {
        "spec.placementStrategy.gpu",
        "spec.args.nodepool",
    }


def test_what_was_skipped_is_named(run, tmp_path):
    run([{"kind": "HelmRelease", "spec": {"values": {"config": to_yaml(BAD)}}}, profile("fine", {})])
    (tmp_path / "config.tpl").write_text(to_yaml(BAD))
    result = schedop("validate", ".")
    assert result.code == 0
    assert "spec.values.config: looks like a scheduler config, and was not checked" in result.err
    assert "config.tpl: holds a scheduler config" in result.err


def test_two_profiles_that_claim_one_name(run):
    rival = profile("b", {"config": {"profiles": [{"schedulerName": "a"}]}})
    [problem] = problems(run([profile("a", {}), rival], "-o=json"))
    assert problem["code"] == "SchedulerNameConflict"
    assert problem["field"] == "spec.config.profiles[0].schedulerName"


def test_annotations_for_github_keep_a_users_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "::a,b.yaml").write_text(to_yaml(profile("p", {"scheduler": "100%\n::error::"})))
    first, second = schedop("validate", "::a,b.yaml", "-o=github").out.splitlines()
    assert first.startswith('::error file=%3A%3Aa%2Cb.yaml,line=6,col=3,title=InvalidValue::spec.scheduler: is "100%25')
    assert not second.startswith("::")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```yaml\na: 1\n```\n", "Markdown code fence"), ("a:\n\tb: 1\n", "a tab"), ("a:\xa01\nb: 2\n", "no-break space")],
)
def test_what_pasting_leaves_is_named(tmp_path, text, cause):
    (tmp_path / "in.yaml").write_text(text)
    assert cause in schedop("validate", tmp_path / "in.yaml").err


@pytest.mark.parametrize("installer", ["kubeadm", "k3s", "talos"])
def test_what_is_rendered_for_an_installer_is_valid_and_keeps_the_clusters_lease(run, tmp_path, installer):
    printed = run([profile("p", {"config": packing(), "flags": {"v": 3}})], f"--for={installer}", command="render").out
    (tmp_path / "out.yaml").write_text(printed)
    merged = load(schedop("render", "out.yaml").out)
    assert schedop("validate", "out.yaml").code == 0
    assert merged["profiles"][0]["schedulerName"] == "default-scheduler"
    assert merged["leaderElection"]["resourceName"] == "kube-scheduler"
    assert "MostAllocated" in printed


def test_only_kubeadm_can_run_another_image(run):
    own = [profile("p", {"scheduler": "scheduler-plugins"})]
    assert "image: registry.k8s.io/scheduler-plugins/" in run(own, "--for=kubeadm", command="render").out
    assert run(own, "--for=k3s", command="render").code == 2
