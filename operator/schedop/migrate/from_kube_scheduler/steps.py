"""Adds the steps that a plugin needs today and did not need then."""

from collections.abc import Callable

from schedop.gojson.values import Object, list_at
from schedop.migrate.report import MigrationReport
from schedop.schedulers.kube_scheduler.scheduler import KubeScheduler
from schedop.schedulers.validation import ValidatedSpec


def add_missing_steps(
    spec: Object, validate_spec: Callable[[Object], ValidatedSpec], report: MigrationReport
) -> Object:
    validated = validate_spec(spec)
    if not isinstance(validated.scheduler, KubeScheduler):
        return spec
    registry = validated.scheduler.registry(validated.release.minor)
    for profile in spec["config"]["profiles"]:
        pipeline = validated.runtime.pipelines.get(profile["schedulerName"])
        running = [
            (stage.plugin, point) for point, stages in (pipeline.stages if pipeline else {}).items() for stage in stages
        ]
        for plugin, point in running:  # The list grows, since an added step may need another.
            for step in registry[plugin].needs.get(point, ()) if plugin in registry else ():
                if (plugin, step) not in running:
                    running.append((plugin, step))
                    chosen = profile["plugins"].setdefault(step, {})
                    chosen["disabled"] = [ref for ref in list_at(chosen, "disabled") if ref["name"] != plugin]
                    chosen["enabled"] = [*list_at(chosen, "enabled"), {"name": plugin}]
                    report.changed(
                        f"profile {profile['schedulerName']}", f"{plugin} is enabled at {step}, which its {point} needs"
                    )
    return spec
