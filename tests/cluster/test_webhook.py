"""Routing, admission and delegation, through a real API server."""

import http.client
import json
import ssl

import jsonpatch
import pytest

from schedop.api import names
from schedop.gojson.yaml_writer import to_yaml_stream
from schedop.savings.tuning.candidate import Candidate, Preference, Spreading
from tests.support.clusters import assert_no_traceback, paused, sandbox_cluster
from tests.support.harness import eventually, pod, profile, weighted, with_args
from tests.support.offline import load, schedop, table
from tests.support.routing import DEFAULT, naming_webhook, routing, start_webhook

COMPONENTS = "routing", "admission", "delegation"
MISSPELT = with_args("NodeResourcesFit", {"scoringStrategy": {"type": "MostAlocated"}})


@pytest.fixture(scope="module")
def cluster():
    with sandbox_cluster() as cluster:
        cluster.sandbox.install_webhook(*COMPONENTS)
        start_webhook(cluster)
        cluster.start_operator()
        for name in ("team", "shy", "openshift-x", "gke-x", "of-aks"):
            cluster.kubectl("create", "namespace", name)
        cluster.kubectl("label", "namespace", "shy", f"{names.ROUTE_LABEL}=false")
        cluster.kubectl("label", "namespace", "team", "team=a")
        cluster.kubectl("label", "namespace", "of-aks", "kubernetes.azure.com/managedby=aks")
        cluster.settle("main", weighted(2) | {"route": {}})
        eventually(lambda: scheduler_of(cluster) == "main")
        yield cluster
        for program in ("operator", "webhook"):
            assert_no_traceback(cluster.sandbox.log(program).read_text())


def scheduler_of(cluster, namespace="default", metadata=None, **spec):
    wanted = pod(DEFAULT, **spec)
    wanted["metadata"] |= metadata or {}
    return cluster.send(
        "create", wanted, flags=["--dry-run=server", "-n", namespace, "-o=jsonpath={.spec.schedulerName}"]
    )


def applying(cluster, found, *flags):
    return cluster.attempt("apply", "-f", "-", *flags, stdin=json.dumps(found))


DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
LEFT_ALONE = {
    "it names a node": {"nodeName": "worker-1"},
    "a DaemonSet's": {"metadata": {"ownerReferences": [DAEMON_SET]}},
    "a system priority": {"priorityClassName": "system-cluster-critical"},
    "it opts out": {"labels": {names.ROUTE_LABEL: "false"}},
    "its namespace opts out": {"namespace": "shy"},
    "kube-system": {"namespace": "kube-system"},
    "OpenShift's": {"namespace": "openshift-x"},
    "GKE's": {"namespace": "gke-x"},
    "AKS's": {"namespace": "of-aks"},
    "a device claim": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]},
    "a device class as a resource": {"limits": {"deviceclass.resource.kubernetes.io/gpu": "1"}},
}


@pytest.mark.parametrize("fields", **table(LEFT_ALONE))
def test_what_is_never_routed(cluster, fields):
    assert scheduler_of(cluster, **fields) == DEFAULT


def test_a_pod_whose_resource_a_device_class_backs_is_never_routed(cluster):
    kind = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass"}
    gpu, fpga = {"limits": {"nvidia.com/gpu": "1"}}, {"limits": {"example.com/fpga": "1"}}
    assert scheduler_of(cluster, **gpu) == "main"
    with cluster.existing(kind | {"metadata": {"name": "gpu"}, "spec": {"extendedResourceName": "nvidia.com/gpu"}}):
        eventually(lambda: scheduler_of(cluster, **gpu) == DEFAULT, 20)
        assert scheduler_of(cluster, **fpga) == "main"
    eventually(lambda: scheduler_of(cluster, **gpu) == "main", 20)


def test_another_webhook_that_sets_the_scheduler_keeps_its_pods(cluster):
    """Like HAMi's, this webhook skips a Pod that names a scheduler."""
    with (
        naming_webhook(cluster, "vgpu-hami-webhook", "hami-scheduler") as configuration,
        cluster.existing(configuration),
    ):
        eventually(lambda: scheduler_of(cluster, labels={"gpu": "shared"}) == "hami-scheduler", 20)
        assert scheduler_of(cluster) == "main"


HOOK = "/webhooks/0"
WIDER = {
    "its rules": {"op": "add", "path": f"{HOOK}/rules/0/resources", "value": ["secrets"]},
    "its server": {"op": "add", "path": f"{HOOK}/clientConfig/service/name", "value": "thief"},
    "its failure policy": {"op": "add", "path": f"{HOOK}/failurePolicy", "value": "Fail"},
    "its conditions": {"op": "remove", "path": f"{HOOK}/matchConditions"},
    "its name": {"op": "add", "path": f"{HOOK}/name", "value": "other.example.com"},
    "no hooks": {"op": "remove", "path": "/webhooks"},
    "a finalizer": {"op": "add", "path": "/metadata/finalizers", "value": ["a.example/b"]},
}


@pytest.mark.parametrize(
    ("kind", "name"), [("mutating", names.ROUTING_CONFIGURATION), ("validating", names.ADMISSION_CONFIGURATION)]
)
def test_the_webhooks_account_can_change_only_the_ca_bundle(cluster, kind, name):
    live = cluster.get(f"{kind}webhookconfiguration", name)

    def refusal(step):
        account = f"--as=system:serviceaccount:{names.OPERATOR_NAMESPACE}:{names.WEBHOOK_NAME}"
        changed = json.dumps(jsonpatch.apply_patch(live, [step]))
        path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{name}?dryRun=All"
        return cluster.attempt("replace", "--raw", path, "-f", "-", account, stdin=changed).stderr

    assert refusal({"op": "add", "path": f"{HOOK}/clientConfig/caBundle", "value": "YQ=="}) == ""
    for what, step in WIDER.items():
        assert "may change only the caBundle" in refusal(step), what


def test_gkes_name_for_the_default_scheduler_is_routed(cluster):
    assert scheduler_of(cluster, schedulerName="gke.io/optimize-utilization-scheduler") == "main"


def test_the_jobs_of_a_job_set_stay_on_one_side(cluster):
    def side(job_set, job):
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"{job_set}-{job}", "uid": "1", "controller": True}
        labels = {"jobset.sigs.k8s.io/jobset-name": job_set}
        return scheduler_of(cluster, metadata={"ownerReferences": [owner], "labels": labels})

    cluster.settle("main", weighted(2) | {"route": {"percent": 50}})
    try:
        eventually(lambda: {side(f"set-{number}", 0) for number in range(4)} == {"main", DEFAULT})
        assert [len({side(f"set-{number}", job) for job in range(3)}) for number in range(4)] == [1] * 4
    finally:
        cluster.settle("main", weighted(2) | {"route": {}})
        eventually(lambda: {side(f"set-{number}", 0) for number in range(4)} == {"main"})


def test_schedops_own_pods_and_another_schedulers_are_left_alone(cluster):
    assert scheduler_of(cluster, schedulerName="theirs") == "theirs"
    cluster.settle("main", weighted(3) | {"route": {}})
    assert {found["spec"]["schedulerName"] for found in cluster.owned("pods", "main")} == {DEFAULT}


def test_a_route_rolls_nothing_and_overlaps_warn_on_both_sides(cluster):
    def warnings(name):
        return [problem["code"] for problem in cluster.get("schedprof", name)["status"].get("problems", [])]

    def children():
        """Return the profile's children without the revision, which records each change of the route."""
        return {key: child for key, child in cluster.children("first").items() if key[0] != "ControllerRevision"}

    cluster.settle("first", weighted(2))
    before = children()
    cluster.settle("first", weighted(2) | {"route": {"namespaceSelector": {"matchLabels": {"team": "a"}}}})
    eventually(lambda: [scheduler_of(cluster, namespace) for namespace in ("team", "default")] == ["first", "main"])
    eventually(lambda: warnings("first") == warnings("main") == ["RouteOverlap"])
    assert children() == before

    cluster.delete("first")
    eventually(lambda: scheduler_of(cluster, "team") == "main" and warnings("main") == [])


@pytest.mark.full
def test_status_simulate_and_why_know_the_route(cluster, tmp_path):
    cluster.settle("main", weighted(3) | {"route": {"percent": 0}})
    eventually(lambda: scheduler_of(cluster) == DEFAULT)
    cluster.kubectl("create", "deployment", "old", "--image=example", "-n", "team")
    cluster.kubectl("rollout", "status", "deployment/old", "-n", "team")
    cluster.settle("main", weighted(3) | {"route": {}})
    eventually(lambda: routing(cluster, "main") == "Routed" and scheduler_of(cluster) == "main")

    [running] = cluster.items("pods", "-n", "team")
    name = f"team/{running['metadata']['name']}"
    assert json.loads(cluster.schedop("why", name, "-o", "json").stdout)["routedTo"] == "main"
    elsewhere = weighted(3) | {"route": {"namespaceSelector": {"matchLabels": {"team": "b"}}}}
    (tmp_path / "profile.yaml").write_text(json.dumps(profile("main", elsewhere)))
    assert "route" in cluster.schedop("simulate", tmp_path / "profile.yaml", "--runs=1").stdout

    printed = cluster.schedop("status", "main").stdout
    assert "1 selected workload is still on the default scheduler" in printed
    _, restart, wait = cluster.schedop("status", "main", "-o", "commands").stdout.splitlines()
    assert restart in printed
    assert wait == "kubectl rollout status deployment/old -n team"
    for command in (restart, wait):
        cluster.kubectl(*command.split()[1:])
    eventually(lambda: "still on the default" not in cluster.schedop("status", "main").stdout)
    cluster.kubectl("delete", "deployment", "old", "-n", "team")


@pytest.mark.full
def test_a_hung_webhook_refuses_nothing_and_shows_in_the_condition(cluster):
    with paused(cluster.sandbox.processes["webhook"].pid):
        assert scheduler_of(cluster) == DEFAULT
        assert applying(cluster, profile("typo", MISSPELT), "--dry-run=server").returncode == 0
        eventually(lambda: routing(cluster, "main") == "NoWebhook")
    eventually(lambda: routing(cluster, "main") == "Routed" and scheduler_of(cluster) == "main")


@pytest.mark.full
def test_a_bad_certificate_refuses_nothing_and_is_repaired(cluster):
    rights = cluster.get("clusterrolebinding", names.WEBHOOK_NAME)
    # A running operator would repair this change at once.
    cluster.kubectl("delete", "clusterrolebinding", names.WEBHOOK_NAME)
    stranger = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    cluster.kubectl(
        "patch", "mutatingwebhookconfiguration", names.ROUTING_CONFIGURATION, "--type=json", "-p", json.dumps(stranger)
    )
    eventually(lambda: scheduler_of(cluster) == DEFAULT)
    cluster.send("create", rights | {"metadata": {"name": names.WEBHOOK_NAME}})
    eventually(lambda: scheduler_of(cluster) == "main")


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_the_certificates_cause_no_drift(cluster, flags):
    shipped = to_yaml_stream(cluster.sandbox.webhook_objects(*COMPONENTS))
    cluster.kubectl("apply", "-f", "-", *flags, stdin=shipped)
    assert cluster.get("secret", names.WEBHOOK_NAME, "-n", names.OPERATOR_NAMESPACE)["data"]
    done = cluster.attempt("diff", "-f", "-", *flags, stdin=shipped)
    assert done.returncode == 0, done.stdout + done.stderr


def review(request):
    return json.dumps({"request": {"uid": "1", "namespace": "default"} | request}).encode()


ODD_REVIEWS = {
    "no JSON": (b"\xff{", 400),
    "no review": (b"[1]", 400),
    "deep": (b"[" * 100_000, 400),
    "no object": (review({}), 200),
    "wrong types": (review({"object": {"metadata": {"labels": [], "ownerReferences": 1}, "spec": 1}}), 200),
}


@pytest.mark.parametrize("path", ["/route-pod", "/validate"])
@pytest.mark.parametrize(("body", "code"), **table(ODD_REVIEWS))
def test_a_malformed_review_is_never_a_denial(cluster, path, body, code):
    connection = connect(cluster)
    connection.request("POST", path, body)
    response = connection.getresponse()
    assert response.status == code
    assert code != 200 or json.load(response)["response"]["allowed"]


def test_an_oversized_review_is_answered_before_it_is_sent(cluster):
    connection = connect(cluster)
    connection.request("POST", "/route-pod", headers={"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413


def connect(cluster):
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection("127.0.0.1", cluster.sandbox.webhook_port, context=unchecked, timeout=30)


@pytest.mark.parametrize("flags", [[], ["--dry-run=server"], ["--server-side"]])
def test_an_invalid_spec_is_refused_in_the_words_of_validate(cluster, tmp_path, flags):
    (tmp_path / "typo.yaml").write_text(json.dumps(profile("typo", MISSPELT)))
    [problem] = json.loads(schedop("validate", tmp_path / "typo.yaml", "-o", "json").out)["results"][0]["problems"]
    done = applying(cluster, profile("typo", MISSPELT), *flags)
    assert done.returncode == 1
    assert f"{problem['field']}: {problem['message']}" in done.stderr
    assert cluster.get("schedprof", "typo") is None


def test_warnings_are_kubectls(cluster):
    opposed = with_args("NodeResourcesFit", {"scoringStrategy": {"type": "MostAllocated"}})
    done = applying(cluster, profile("opposed", opposed), "--dry-run=server")
    assert done.returncode == 0
    assert done.stderr.startswith("Warning: spec.config.profiles[0]")
    assert "[PackingOpposed]" in done.stderr


@pytest.mark.full
def test_an_invalid_stored_profile_can_be_labelled_suspended_rolled_back_and_deleted(cluster):
    cluster.settle("stored", weighted(2))
    cluster.settle("stored", weighted(3))
    with paused(cluster.sandbox.processes["webhook"].pid):
        cluster.settle("stored", MISSPELT, "InvalidSpec")
    cluster.kubectl("label", "schedprof", "stored", "a=b")
    for state in ("true", "false"):
        cluster.kubectl("patch", "schedprof", "stored", "--type=merge", "-p", f'{{"spec":{{"suspend":{state}}}}}')
    assert applying(cluster, profile("stored", MISSPELT | {"flags": {"v": 2}})).returncode == 1
    done = cluster.schedop("rollback", "stored")
    assert done.returncode == 0, done.stderr
    cluster.wait("stored")
    cluster.delete("stored")


SHARED = """
suspend: true
config:
  profiles:
    - pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
"""


@pytest.fixture(scope="module")
def as_the_team(cluster):
    cluster.apply("shared", load(SHARED))
    cluster.kubectl("create", "clusterrolebinding", "team", "--clusterrole=schedop-edit", "--user=team")

    def patch(text, *flags, name="shared"):
        flags += "--as=team", "--dry-run=server", "--type=merge", "-p", json.dumps(load(text))
        return cluster.attempt("patch", "schedprof", name, *flags)

    eventually(lambda: "escalate" in patch("spec: {suspend: false}").stderr)
    return patch


def in_profile(text):
    return f"spec: {{config: {{profiles: [{{{text}}}]}}}}"


def in_args(plugin, args):
    return in_profile(f"pluginConfig: [{{name: {plugin}, args: {args}}}]")


def spread(when):
    constraint = f"{{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: {when}}}"
    return in_args("PodTopologySpread", f"{{defaultingType: List, defaultConstraints: [{constraint}]}}")


TUNED = Candidate(Preference("large nodes", "size", ((100, ("large",)),)), Spreading("over the zones", (("zone", 1),)))
TERM = "{matchExpressions: [{key: a, operator: Exists}]}"
SCORING = {
    "a weight": in_profile("plugins: {score: {enabled: [{name: ImageLocality, weight: 5}]}}"),
    "a scorer off": in_profile("plugins: {score: {disabled: [{name: ImageLocality}]}}"),
    "what tune writes": json.dumps({"spec": TUNED.spec()}),
    "a strategy": in_args("NodeResourcesFit", "{scoringStrategy: {type: LeastAllocated}}"),
    "soft spreading": spread("ScheduleAnyway"),
    "a preference": in_args(
        "NodeAffinity",
        f"{{addedAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 1, preference: {TERM}}}]}}}}",
    ),
    "all defaults": "spec: {config: null}",
    "a warning ignored": "spec: {ignoreWarnings: [PackingOpposed]}",
    "a retry": f"metadata: {{annotations: {{{names.RETRY_ANNOTATION}: '1'}}}}",
}
ESCALATIONS = {
    "any image": ("spec: {workload: {image: evil}}", "spec.workload"),
    "another team's Secret": (
        "spec: {workload: {podTemplate: {spec: {volumes: [{name: s, secret: {secretName: theirs}}]}}}}",
        "spec.workload",
    ),
    "a system priority": (
        "spec: {workload: {podTemplate: {spec: {priorityClassName: system-node-critical}}}}",
        "spec.workload",
    ),
    "an unserved name": (in_profile("schedulerName: other"), "schedulerName"),
    "a second name": ("spec: {config: {profiles: [{}, {schedulerName: other}]}}", "schedulerName"),
    "everybody's Pods": ("spec: {route: {}}", "spec.route"),
    "another scheduler": ("spec: {scheduler: kai}", "spec.scheduler"),
    "a flag": ("spec: {flags: {v: 9}}", "spec.flags"),
    "an extender": ("spec: {config: {extenders: [{urlPrefix: 'http://a.invalid'}]}}", "spec.config.extenders"),
    "a filter off": (in_profile("plugins: {filter: {disabled: [{name: TaintToleration}]}}"), "plugins.filter"),
    "by multiPoint": (in_profile("plugins: {multiPoint: {disabled: [{name: TaintToleration}]}}"), "plugins.multiPoint"),
    "a plugin on": (in_profile("plugins: {multiPoint: {enabled: [{name: NodePorts}]}}"), "multiPoint.enabled"),
    "all plugins off": (in_profile("plugins: {multiPoint: {disabled: [{name: '*'}]}}"), "multiPoint.disabled"),
    "a resource ignored": (in_args("NodeResourcesFit", "{ignoredResources: [a/b]}"), "args.ignoredResources"),
    "preemption": (in_args("DefaultPreemption", "{minCandidateNodesAbsolute: 1}"), "DefaultPreemption"),
    "hard spreading": (spread("DoNotSchedule"), "DoNotSchedule"),
    "a requirement": (
        in_args(
            "NodeAffinity",
            f"{{addedAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{TERM}]}}}}}}",
        ),
        "required addedAffinity",
    ),
    "no proof": ("spec: {rollout: {proof: false}}", "spec.rollout"),
    "a risk accepted": ("spec: {ignoreWarnings: [SecretInConfig]}", "the risks in spec.ignoreWarnings"),
    "a label": ("metadata: {labels: {a: b}}", "label a"),
    "a finalizer": ("metadata: {finalizers: [a/b]}", "finalizers"),
}


@pytest.mark.parametrize("patch", **table(SCORING))
def test_a_team_may_change_its_scoring(as_the_team, patch):
    done = as_the_team(patch)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("patch", "field"), **table(ESCALATIONS))
def test_and_nothing_else(as_the_team, patch, field):
    refusal = as_the_team(patch).stderr
    assert "may not be changed" in refusal
    assert field in refusal.partition("denied request")[2]


@pytest.mark.parametrize("manager", names.GITOPS_MANAGERS)
def test_a_team_cannot_pose_as_a_gitops_tool(as_the_team, manager):
    assert "Argo CD or Flux" in as_the_team(SCORING["a weight"], f"--field-manager={manager}").stderr


def test_a_team_edits_beside_argo_cd_and_a_finalizer_and_cannot_switch_a_disabled_filter_on(cluster, as_the_team):
    def multi_point(enabled):
        return in_profile(f"plugins: {{multiPoint: {{disabled: [{{name: TaintToleration}}], enabled: [{enabled}]}}}}")

    found = profile(
        "owned",
        load(multi_point(""))["spec"] | {"suspend": True, "ignoreWarnings": ["SafetyFilterOff"]},
        finalizers=["a/b"],
    )
    cluster.send("create", found, flags=["--field-manager=argocd-controller"])
    assert as_the_team(multi_point("{name: NodeAffinity, weight: 9}"), name="owned").returncode == 0
    assert "multiPoint.enabled" in as_the_team(multi_point("{name: TaintToleration}"), name="owned").stderr
    assert "metadata.finalizers" in as_the_team("metadata: {finalizers: []}", name="owned").stderr


def test_a_foreground_deletion_still_ends(cluster, as_the_team):
    cluster.settle("deleted", weighted(2))
    cluster.delete("deleted", "--cascade=foreground")
    assert cluster.get("schedprof", "deleted") is None


def test_even_a_wider_role_cannot_create_a_profile(cluster, as_the_team):
    assert cluster.attempt("delete", "schedprof", "shared", "--as=team").returncode == 1
    cluster.kubectl("create", "clusterrole", "maker", "--verb=get,create", "--resource=schedulerprofiles")
    cluster.kubectl("create", "clusterrolebinding", "maker", "--clusterrole=maker", "--user=team")
    eventually(lambda: "may not be created" in applying(cluster, profile("new", {}), "--as=team").stderr, 20)
