"""KAI behind the common interface: one scheduler, or one node pool's shard."""

import json
from collections.abc import Mapping, Sequence

from schedop.api import names
from schedop.api.profile import KAI
from schedop.gojson.decoding import decode
from schedop.gojson.json_schema import editor_schema
from schedop.gojson.values import Object, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import Problem
from schedop.schedulers.base import (
    LEASE_NAME,
    SCHEDULER_NAME,
    ApiResource,
    Dependency,
    OtherOperator,
    Permission,
    Pipeline,
    PluginStep,
    Runtime,
    UniqueName,
    ValidationRequest,
)
from schedop.schedulers.flags import as_args, unverified_flags
from schedop.schedulers.gates import resolve_gates
from schedop.schedulers.kai.config import Configuration, Configuration016
from schedop.schedulers.kai.flags import DEFAULTS, lease_name, metrics_port, read_flags
from schedop.schedulers.kai.plugins import ARGUMENTS
from schedop.schedulers.release import Release

# v0.15 to v0.17 are built on this Kubernetes minor, and take its feature gates.
KUBERNETES = 35
_DEPENDENCIES = tuple(
    Dependency(ApiResource(*resource), "install KAI's Helm chart")
    for resource in (
        ("scheduling.run.ai", "v2", "queues"),
        ("scheduling.run.ai", "v2alpha2", "podgroups"),
        ("scheduling.run.ai", "v1alpha2", "bindrequests"),
        ("kai.scheduler", "v1alpha1", "topologies"),
    )
)
_SHARDS = ApiResource("kai.scheduler", "v1", "schedulingshards")
_SHARD_RUNS_IT = (
    "KAI's own operator runs this partition for SchedulingShard {name}; use another partition, or remove that shard "
    "at its source (the default one with defaultShard.enabled=false in KAI's chart, since a deleted one comes back)"
)
_KAI_CONFIG, _SCHEDULER_SWITCH = (
    "/apis/kai.scheduler/v1/configs/kai-config",
    ("spec", "scheduler", "service", "enabled"),
)
# KAI takes its Lease and answers its probe even if every watch is forbidden, so the operator checks these rights.
_RIGHTS = (
    Permission("watch", "", "nodes"),
    Permission("watch", "", "pods"),
    Permission("watch", "scheduling.run.ai", "queues"),
    Permission("watch", "scheduling.run.ai", "podgroups"),
    Permission("create", "scheduling.run.ai", "bindrequests"),
)


def _model(release: Release) -> type[Configuration]:
    return Configuration016 if release.minor >= 16 else Configuration


class Kai:
    name = KAI
    repository = "ghcr.io/kai-scheduler/kai-scheduler/scheduler"
    releases: Mapping[int, Release] = {15: Release(0, 15, 3), 16: Release(0, 16, 8), 17: Release(0, 17, 0)}
    published: Sequence[Release] = ()
    previews = frozenset[int]()
    default_requests: Mapping[str, str] = {"cpu": "250m", "memory": "512Mi"}
    tracks_kubernetes = False
    pipeline_keys: tuple[str, ...] = ("actions", "tiers")
    config_marks: tuple[str, ...] = (
        "actions",
        "tiers",
        "queueDepthPerAction",
        "usageDBConfig",
        "scenarioSearchBudgets",
    )

    def is_config(self, document: Object) -> bool:
        return "kind" not in document and not document.keys().isdisjoint(self.config_marks)

    def release_for(self, cluster: Release) -> Release | None:
        return None

    def config_schema(self, release: Release) -> Object:
        return editor_schema(_model(release))

    def unique_names(self, name: str, spec: Object) -> tuple[UniqueName, ...]:
        written = {
            key: value
            for key, value in map_at(spec, "flags").items()
            if key in DEFAULTS and isinstance(value, str | int | float)
        }
        flags = DEFAULTS | {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in written.items()
        }
        # Without a label key, the scheduler takes every node and Pod.
        partition = flags["partition-label-value"] if flags["nodepool-label-key"] else None
        return UniqueName(SCHEDULER_NAME, flags["scheduler-name"], partition), UniqueName(LEASE_NAME, lease_name(flags))

    def evaluate(self, request: ValidationRequest) -> tuple[Runtime, list[Problem]]:
        written, problems = read_flags(request)
        gates = resolve_gates(request.spec.feature_gates, KUBERNETES, lenient=request.lenient)
        config, mistakes = decode(_model(request.release), request.spec.config, request.config_at, any_case=True)
        for mistake in mistakes:
            is_ignored = mistake.code is Code.UNKNOWN_FIELD
            problems.append(
                mistake._replace(severity="Warning", text="KAI ignores this key") if is_ignored else mistake
            )
        problems += [*gates.problems, *config.problems(request.config_at, request)]
        config.apply_defaults(request.release.minor)

        flags = DEFAULTS | written
        ours = {"scheduler-conf": names.CONFIG_FILE, "namespace": names.SCHEDULER_NAMESPACE, "leader-elect": "true"}
        final = request.spec.config if request.lenient else config.render()
        passed_on = unverified_flags(request, problems) | written if request.lenient else flags
        partition = ("spec", "partitionLabelValue"), flags["partition-label-value"]
        runtime = Runtime(
            config=final,
            meaning=final,
            pipelines={flags["scheduler-name"]: _pipeline(config)},
            command=["/workspace/app"],
            args=[*as_args(ours), *gates.args, *as_args(passed_on)],
            port=metrics_port(flags) or 8080,
            scheme="HTTP",
            # KAI has no health endpoint, but /metrics answers on a standby too.
            readiness_path="/metrics",
            liveness_path="/metrics",
            unique_names=self.unique_names(request.name, {"flags": written}),
            dependencies=_DEPENDENCIES,
            other_operator=OtherOperator(_SHARDS, *partition, _SHARD_RUNS_IT, _KAI_CONFIG, _SCHEDULER_SWITCH),
            rights=_RIGHTS,
            rights_remedy="install KAI's Helm chart, and bind its ClusterRole kai-scheduler to that account",
            borrows_rights=True,
        )
        return runtime, problems


def _pipeline(config: Configuration) -> Pipeline:
    stages = {"actions": [PluginStep(name) for name in config.action_names]}
    stages |= {
        f"tier {number}": [PluginStep(plugin.name) for plugin in tier.plugins]
        for number, tier in enumerate(config.tiers, 1)
    }
    args = {plugin.name: plugin.arguments for tier in config.tiers for plugin in tier.plugins if plugin.arguments}
    return Pipeline(
        stages,
        args,
        {name: {key: argument.default for key, argument in known.items()} for name, known in ARGUMENTS.items()},
    )


SCHEDULER = Kai()
