"""`schedop schema`"""

import argparse
import json

from schedop.api import names
from schedop.api.profile import KUBE_SCHEDULER, SCHEDULERS, Spec
from schedop.cli import inputs
from schedop.gojson.json_schema import editor_schema
from schedop.gojson.values import Object
from schedop.problems.output import emit
from schedop.schedulers.release import Release
from schedop.schedulers.validation import scheduler_named
from schedop.schedulers.version_choice import default_release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_version(parser)
    parser.add_argument(
        "--scheduler", choices=SCHEDULERS, help="describe this scheduler's bare config, not a SchedulerProfile"
    )


def run(options: argparse.Namespace) -> int:
    cluster = options.kubernetes_version
    schema = _config(options.scheduler, cluster) if options.scheduler else _profile(cluster)
    emit(json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema}, indent=2) + "\n")
    return 0


def _config(name: str, cluster: Release | None) -> Object:
    scheduler = scheduler_named(name)
    return scheduler.config_schema(default_release(scheduler, cluster))


def _profile(cluster: Release | None) -> Object:
    spec = editor_schema(Spec)
    spec["allOf"] = [
        {
            "if": {
                "properties": {"scheduler": {"const": name}},
                "required": [] if name == KUBE_SCHEDULER else ["scheduler"],
            },
            "then": {"properties": {"config": _config(name, cluster)}},
        }
        for name in SCHEDULERS
    ]
    name = {"type": "string", "maxLength": names.NAME_LIMIT, "pattern": f"^{names.NAME_PATTERN}$"}
    return {
        "title": names.KIND,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {"const": names.API_VERSION},
            "kind": {"const": names.KIND},
            "metadata": {"type": "object", "required": ["name"], "properties": {"name": name}},
            "spec": spec,
            "status": {"type": "object"},
        },
    }
