"""k3s, RKE2 and Talos, and what validation says of autoscalers and gangs."""

import json

import pytest

from schedop.gojson.yaml_reader import read_documents
from tests.support.harness import ROOT, configured, only_on, with_args
from tests.support.offline import schedop, table, validate_saved

EXAMPLE = ROOT / "examples/bin-packing.yaml"
CONFIG = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
RANCHER = {
    "k3s": ("kube-scheduler-arg: [config=/etc/s.yaml]\ndisable: [traefik]", "k3s"),
    "one text, with dashes": ("kube-scheduler-arg+: --config=/etc/s.yaml", "k3s"),
    "RKE2 by its path": ("kube-scheduler-arg: [config=/etc/rancher/rke2/s.yaml]", "rke2"),
    "RKE2 by its keys": ("kube-scheduler-arg: [config=/etc/s.yaml]\ncni: cilium", "rke2"),
}


@pytest.mark.parametrize(("text", "folder"), **table(RANCHER))
def test_a_config_for_k3s_or_rke2_must_name_the_kubeconfig(tmp_path, text, folder):
    (tmp_path / "config.yaml").write_text(text)
    (tmp_path / "s.yaml").write_text(CONFIG)
    done = schedop("validate", tmp_path)
    assert done.code == 1
    assert f"/var/lib/rancher/{folder}/server/cred/scheduler.kubeconfig" in done.out
    (tmp_path / "s.yaml").write_text(CONFIG + "clientConnection: {kubeconfig: /a}")
    assert schedop("validate", tmp_path, "--strict").code == 0


@pytest.mark.parametrize("installer", ["kubeadm", "k3s", "talos", "talos-1.14"])
def test_what_is_rendered_for_an_installer_is_valid_and_keeps_profiling_off(tmp_path, installer):
    (tmp_path / "all.yaml").write_text(rendered := schedop("render", EXAMPLE, "--for", installer).out)
    results = json.loads(schedop("validate", tmp_path, "-o", "json").out)["results"]
    assert [result["problems"] for result in results] == [[]]
    assert "enableProfiling: false" in rendered


def test_the_form_for_talos_1_14_is_a_document_of_its_own():
    first, second = (
        document.value for document in read_documents(schedop("render", EXAMPLE, "--for", "talos-1.14").out.encode())
    )
    assert first == {"apiVersion": "v1alpha1", "kind": "KubeSchedulerConfig", "config": {"$patch": "delete"}}
    assert second["kind"] == "KubeSchedulerConfig"
    assert "cluster" not in second
    assert len(second["config"]["profiles"]) == 1


@pytest.mark.parametrize("command", [("migrate", "--name", "p"), ("explain",)])
def test_a_config_in_an_unknown_format_is_pointed_at(tmp_path, command):
    (tmp_path / "playbook.yaml").write_text(json.dumps([{"tasks": [{"copy": {"content": CONFIG}}]}]))
    done = schedop(*command, tmp_path / "playbook.yaml")
    assert done.code == 2
    assert "playbook.yaml:1: tasks[0].copy.content: looks like" in done.err


def spread(when):
    constraint = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": when}
    return with_args("PodTopologySpread", {"defaultingType": "List", "defaultConstraints": [constraint]})


def with_plugin(name, point="multiPoint", **spec):
    return configured(profiles=[{"plugins": {point: {"enabled": [{"name": name}]}}}]) | spec


HIDDEN = {
    "a hard default constraint": (spread("DoNotSchedule"), "defaultConstraints[0].whenUnsatisfiable"),
    "a soft one": (spread("ScheduleAnyway"), None),
    "a required affinity": (only_on("pool", "a"), "requiredDuringSchedulingIgnoredDuringExecution"),
    "an ignored resource": (with_args("NodeResourcesFit", {"ignoredResources": ["a/b"]}), "args.ignoredResources"),
    "a filter extender": (configured(extenders=[{"urlPrefix": "http://a", "filterVerb": "f"}]), "[0].filterVerb"),
    "a scoring extender": (configured(extenders=[{"urlPrefix": "http://a", "prioritizeVerb": "p", "weight": 1}]), None),
    "a custom filter": (with_plugin("Mine", "filter", customPlugins=[{"name": "Mine"}]), "filter.enabled[0]"),
    "a custom score": (with_plugin("Mine", "score", customPlugins=[{"name": "Mine"}]), None),
}


@pytest.mark.parametrize(("spec", "field"), **table(HIDDEN))
def test_a_filter_that_autoscalers_cannot_see_gets_a_warning(spec, field):
    found = [str(problem.field) for problem in validate_saved(spec).problems if problem.code == "HiddenFromAutoscalers"]
    assert [path.endswith(field) for path in found] == ([True] if field else [])


@pytest.mark.parametrize("route", [{"route": {}}, {}])
def test_a_route_on_a_gang_profile_gets_a_warning(route):
    problems = validate_saved(with_plugin("Coscheduling", scheduler="scheduler-plugins", **route)).problems
    assert ("RouteChangesPlacement" in [problem.code for problem in problems]) == bool(route)
