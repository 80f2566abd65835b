"""`schedop migrate` as a user meets it."""

import copy
import json

import pytest

from schedop.gojson.yaml_writer import to_yaml, to_yaml_stream
from tests.support.offline import first_is_quick, load, schedop, table
from tests.unit.schedulers.test_properties import spots

OLD = "apiVersion: kubescheduler.config.k8s.io/%s\nkind: KubeSchedulerConfiguration\n"
POLICY = {"kind": "Policy", "apiVersion": "v1", "priorities": [{"name": "MostRequestedPriority", "weight": 2}]}
PACKING = load(
    """
    plugins: {score: {disabled: [{name: "*"}], enabled: [{name: NodeResourcesFit, weight: 2}]}}
    pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
    """
)
DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: old, namespace: sched}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: old}, annotations: {checksum/config: abc, team: batch}}
    spec:
      dnsPolicy: ClusterFirst
      serviceAccountName: old
      tolerations: [{key: dedicated, operator: Exists}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: old}}}
      volumes: [{name: config, configMap: {name: settings, items: [{key: stored, path: c.yaml}]}}]
      containers:
        - {name: helper, image: "example/helper:1", imagePullPolicy: IfNotPresent}
        - name: main
          image: registry.k8s.io/kube-scheduler:v1.31.4
          command: [kube-scheduler, --config, /etc/old/c.yaml, -v=4, "--feature-gates=ContextualLogging=false"]
          resources: {requests: {cpu: 1}}
          volumeMounts: [{name: config, mountPath: /etc/old}]
"""
SHARD = """
apiVersion: kai.scheduler/v1
kind: SchedulingShard
metadata: {name: big}
spec:
  partitionLabelValue: big
  args: {v: "4", qps: "50"}
  placementStrategy: {gpu: spread}
  minRuntime: {preemptMinRuntime: 5m}
  plugins: {ray: {enabled: false}, mine: {priority: 5000}}
"""


def config_map(text, name="settings", key="stored"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {key: text}}


def manifest(config=OLD % "v1" + "profiles: [{schedulerName: batch}]", **container):
    deployment = load(DEPLOYMENT)
    deployment["spec"]["template"]["spec"]["containers"][1] |= container
    return [deployment, config_map(config)]


@pytest.fixture
def migrate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments):
        text = (
            to_yaml_stream(content)
            if isinstance(content, list)
            else json.dumps(content)
            if isinstance(content, dict)
            else content
        )
        (tmp_path / "in.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = schedop("migrate", "in.json", *arguments)
        if result.code == 0:
            (tmp_path / "out.yaml").write_text(result.out)
            assert schedop("validate", "out.yaml").code == 0
        return result

    return run


def spec_of(result):
    assert result.code == 0, result.err
    return load(result.out).get("spec", {})


def losses(result):
    return [line.split(": ")[2] for line in result.err.splitlines() if line.startswith("loss: ")]


@pytest.mark.parametrize(
    "content",
    **table(
        {
            "tabs": json.dumps(POLICY, indent="\t"),
            "BOM and CRLF": json.dumps(POLICY, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
            "YAML in a .json file": to_yaml(POLICY),
            "in a ConfigMap": [config_map(json.dumps(POLICY, indent="\t"), key="policy.cfg")],
            "a whole number with a point": json.dumps(POLICY).replace("2", "2.0"),
            "without a kind": {"priorities": POLICY["priorities"]},
        }
    ),
)
def test_a_policy_however_it_was_saved(migrate, content):
    assert spec_of(migrate(content, "--name=new")) == {"config": {"profiles": [PACKING]}}


def test_a_manifest_saved_another_way(migrate):
    clean = to_yaml_stream(manifest())
    assert migrate(clean.replace("\n", "\r\n").encode("utf-8-sig")) == migrate(clean)


def test_an_absent_list_means_the_defaults_and_an_empty_one_means_none(migrate):
    absent = migrate({"kind": "Policy", "apiVersion": "v1"}, "--name=new")
    assert spec_of(absent) == {}
    assert losses(absent) == []
    empty = spec_of(migrate({"kind": "Policy", "apiVersion": "v1", "priorities": []}, "--name=new"))
    assert empty == load("config: {profiles: [{plugins: {score: {disabled: [{name: '*'}]}}}]}")


def test_a_loss_prints_no_profile_unless_it_is_allowed(migrate):
    lossy = POLICY | {"priorities": [*POLICY["priorities"], {"name": "NodePreferAvoidPodsPriority", "weight": 9}]}
    refused, allowed = migrate(lossy, "--name=new"), migrate(lossy, "--name=new", "--allow-loss")
    assert refused.code == 1
    assert refused.out == ""
    assert losses(refused) == ["priorities[1]"]
    assert spec_of(allowed) == {"config": {"profiles": [PACKING]}}
    assert losses(allowed) == ["priorities[1]"]


def test_labels_and_extenders_of_a_policy(migrate):
    policy = load(
        """
        kind: Policy
        predicates: [{name: GeneralPredicates}, {name: rack, argument: {labelsPresence: {labels: [retiring], presence: false}}}]
        priorities: [{name: fast, weight: 3, argument: {labelPreference: {label: ssd, presence: true}}}]
        extenders: [{urlPrefix: "https://e", FilterVerb: f, enableHttps: true, httpTimeout: 30000000000, tlsConfig: {caFile: /ca}}]
        """
    )
    result = migrate(policy, "--name=new", "--allow-loss", "--ignore-warnings=InsecureTLS,SafetyFilterOff")
    config = spec_of(result)["config"]
    required, preferred = config["profiles"][0]["pluginConfig"][0]["args"]["addedAffinity"].values()
    assert required == {"nodeSelectorTerms": [{"matchExpressions": [{"key": "retiring", "operator": "DoesNotExist"}]}]}
    assert preferred[0]["preference"] == {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}
    assert config["profiles"][0]["plugins"]["score"]["enabled"] == [{"name": "NodeAffinity", "weight": 3}]
    assert config["extenders"][0].items() >= {"filterVerb": "f", "enableHTTPS": True, "httpTimeout": "30s"}.items()
    assert 'loss: extenders[0].tlsConfig.caFile: "/ca" stays with the old scheduler' in result.err


def test_the_policy_config_map_comes_before_the_file_unless_the_legacy_flag_is_set(migrate, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(POLICY | {"priorities": []}))
    flags = ["p.json", "--name=new", "--", "--policy-config-file=/etc/p.json", "--policy-configmap=settings"]
    stored = [config_map(json.dumps(POLICY), key="policy.cfg")]
    assert spec_of(migrate(stored, *flags))["config"]["profiles"] == [PACKING]
    assert "pluginConfig" not in spec_of(migrate(stored, *flags, "--use-legacy-policy-config"))["config"]["profiles"][0]


def test_flags_alone_and_each_is_accounted_for():
    flags = "--scheduler-name=packer --kubeconfig=/k --lock-object-name=a --lock-object-namespace=b --contention-profiling=false"
    flags += " --kube-api-content-type=application/json --kube-api-burst=7 --logtostderr --algorithm-provider=DefaultProvider"
    result = schedop("migrate", "--", "kube-scheduler", *flags.split())
    assert load(result.out)["metadata"] == {"name": "packer"}
    assert spec_of(result) == load(
        "config: {clientConnection: {contentType: application/json, burst: 7}, enableContentionProfiling: false}"
    )
    assert all(f": {flag.partition('=')[0]}: " in result.err for flag in flags.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--use-legacy-policy-config", "--use-legacy-policy-config: needs --policy-config-file"),
        ("--hard-pod-affinity-symmetric-weight=101", "is 101; use 0 to 100"),
        ("--algorithm-provider=Other", "use one of DefaultProvider, ClusterAutoscalerProvider"),
        ("--policy-configmap=p", "names the ConfigMap kube-system/p, which is not in the input"),
        ("--config=/absent.yaml", 'names "/absent.yaml", which is not in the input'),
        ("--kube-api-qps=fast", "use a number"),
        ("--v=2", "give it a --name"),
    ],
)
def test_faulty_flags_are_refused(flags, message):
    result = schedop("migrate", "--", *flags.split())
    assert result.code == 2
    assert result.out == ""
    assert message in result.err


def test_an_old_filter_and_score_get_the_steps_that_they_now_need(migrate):
    only = "{disabled: [{name: '*'}], enabled: [{name: %s}]}"
    plugins = f"preScore: {{disabled: [{{name: '*'}}]}}, score: {only % 'SelectorSpread'}, filter: {{enabled: [{{name: NetworkOverhead}}]}}"
    result = migrate(OLD % "v1beta1" + f"profiles: [{{schedulerName: a, plugins: {{{plugins}}}}}]")
    assert "PodTopologySpread is enabled at preScore" in result.err
    assert "NetworkOverhead is enabled at preFilter" in result.err
    assert spec_of(result)["scheduler"] == "scheduler-plugins"


def test_what_never_had_an_effect_is_left_out_but_not_silently(migrate):
    profile = (
        "{schedulerName: a, plugins: {score: {disabled: [{name: Typo}]}}, pluginConfig: [{name: Off1, args: {a: 1}}]}"
    )
    result = migrate(OLD % "v1" + f"profiles: [{profile}]")
    dropped = [line.split(": ")[1] for line in result.err.splitlines() if line.startswith("dropped: ")]
    assert spec_of(result) == {}
    assert sorted(dropped) == ["profiles[0].pluginConfig[0].name", "profiles[0].plugins.score.disabled[0].name"]


def test_a_hand_written_scheduler_carries_over(migrate):
    result = migrate(manifest())
    assert spec_of(result) == load(
        """
        suspend: true
        version: v1.31.4
        flags: {v: 4}
        featureGates: {ContextualLogging: false}
        workload:
          replicas: 3
          resources: {requests: {cpu: 1}}
          podTemplate:
            metadata: {annotations: {team: batch}}
            spec:
              tolerations: [{key: dedicated, operator: Exists}]
              topologySpreadConstraints:
                - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {schedop.io/profile: batch}}}
              containers: [{name: helper, image: "example/helper:1"}]
        """
    )
    steps = result.err.partition("To hand over:\n")[2].splitlines()
    assert "`kubectl scale deployment/old --namespace sched --replicas=0`" in steps[2]
    assert steps[-2].endswith("schedulerprofile/batch`.")
    assert "version" not in spec_of(migrate(manifest(), "--kubernetes-version=1.34"))


def test_host_access_and_what_stays_behind_are_losses(migrate):
    secret = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "creds", "key": "t"}}}
    objects = manifest(env=[secret])
    pod = objects[0]["spec"]["template"]["spec"]
    pod |= {"hostNetwork": True, "imagePullSecrets": [{"name": "pull"}]}
    pod["volumes"] += [{"name": "host", "hostPath": {"path": "/etc"}}, {"name": "extra", "configMap": {"name": "more"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "host", "mountPath": "/h"}, {"name": "extra", "mountPath": "/e"}]
    assert sorted(field.removeprefix("spec.template.spec.") for field in losses(migrate(objects))) == [
        "containers[1].env[0].valueFrom.secretKeyRef.name",
        "hostNetwork",
        "imagePullSecrets[0].name",
        "volumes[1]",
        "volumes[2].configMap.name",
    ]


def test_an_image_with_plugins_of_its_own(migrate):
    config = OLD % "v1" + "profiles: [{schedulerName: batch, plugins: {filter: {enabled: [{name: Mine}]}}}]"
    line = "exec /app --config=/etc/old/c.yaml \\\n  --mine=1 2>&1"
    spec = spec_of(
        migrate(manifest(config, image="example/mine:7", command=["sh", "-c", line]), "--kubernetes-version=1.34")
    )
    assert spec["customPlugins"] == [{"name": "Mine"}]
    assert spec["version"] == "v1.34.3"
    assert spec["flags"] == {"mine": "1"}
    assert spec["workload"]["image"] == "example/mine:7"
    assert spec["workload"]["podTemplate"]["spec"]["containers"][0] == {"name": "scheduler", "command": ["/app"]}


def test_a_static_pod_with_a_policy_file(migrate, tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps(POLICY))
    container = {
        "name": "s",
        "image": "k8s.gcr.io/kube-scheduler:v1.18.8",
        "command": ["kube-scheduler", "--policy-config-file=/etc/policy.json"],
    }
    result = migrate(
        {"kind": "Pod", "metadata": {"name": "s"}, "spec": {"containers": [container]}}, "policy.json", "--name=new"
    )
    assert spec_of(result) == {"config": {"profiles": [PACKING]}}
    assert "Leave the old scheduler running" in result.err


def test_a_kai_deployment(migrate):
    arguments = [
        "--scheduler-conf=/etc/old/c.yaml",
        "--namespace=kai",
        "--leader-elect",
        "--partition-label-value=p",
        "--qps=50",
    ]
    objects = manifest(
        "actions: allocate, preempt",
        image="ghcr.io/kai-scheduler/kai-scheduler/scheduler:v0.16.2",
        command=None,
        args=arguments,
    )
    result = migrate(objects)
    spec = spec_of(result)
    assert load(result.out)["metadata"]["name"] == "kai-scheduler-p"
    assert spec["scheduler"] == "kai"
    assert spec["version"] == "v0.16.2"
    assert spec["workload"]["replicas"] == 3
    assert spec["flags"] == {"partition-label-value": "p"}
    assert spec["config"] == {"actions": "allocate, preempt"}


def test_a_scheduling_shard(migrate):
    result = migrate(SHARD)
    spec = spec_of(result)
    plugins = {plugin["name"]: plugin.get("arguments") for plugin in spec["config"]["tiers"][0]["plugins"]}
    assert spec["flags"] == {"partition-label-value": "big", "v": 4}
    assert spec["config"]["actions"] == "allocate, reclaim, preempt, stalegangeviction"
    assert list(plugins)[:2] == ["mine", "predicates"]
    assert plugins.keys() & {"ray", "gpupack", "gpuspread", "podaffinity"} == {"gpuspread", "podaffinity"}
    assert plugins["nodeplacement"] == {"gpu": "spread"}
    assert plugins["minruntime"] == {"defaultPreemptMinRuntime": "5m"}
    assert "kubectl delete schedulingshard/big" in result.err


@pytest.mark.parametrize("value", first_is_quick([7, None, [None], {"a": []}, "x"]), ids=repr)
def test_no_damage_to_an_input_gives_a_traceback(migrate, value):
    config = load(
        OLD
        % "v1alpha2"
        + "extenders: [{urlPrefix: 'http://a'}]\nprofiles: [{plugins: {filter: {enabled: [{name: NodeLabel}]}, "
        "score: {enabled: [{name: RequestedToCapacityRatio}]}}, pluginConfig: [{name: NodeLabel, args: {presentLabels: [a]}}, "
        "{name: NodeAffinity, args: {addedAffinity: {}}}, {name: RequestedToCapacityRatio, args: {shape: [{score: 1}]}}]}]"
    )
    for original in (manifest(), [POLICY], [config], [load(SHARD)]):
        for position in range(len(list(spots(original)))):
            damaged = copy.deepcopy(original)
            parent, key = list(spots(damaged))[position]
            parent[key] = value
            result = migrate(damaged, "--name=new", "--allow-loss")
            assert result.code == 0 or "\nschedop: " in f"\n{result.err}"
