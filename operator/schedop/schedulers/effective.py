"""What a verdict amounts to, as flat rows that can be shown and compared."""

import json
from collections.abc import Iterator
from typing import Any

from schedop.api.problem import ROOT, FieldPath
from schedop.schedulers.base import Pipeline, Stage
from schedop.schedulers.judge import Verdict

_NOISE = ("apiVersion", "kind")


def leaves(value: Any, at: FieldPath = ROOT) -> Iterator[tuple[str, str]]:
    """Each scalar with its path. A list of small maps stays on one row, where it is easier to read."""
    if isinstance(value, dict) and value:
        for key, item in sorted(value.items()):
            yield from leaves(item, at / key)
    elif isinstance(value, list) and len(json.dumps(value)) > 120:
        for index, item in enumerate(value):
            yield from leaves(item, at / index)
    else:
        yield str(at), json.dumps(value, sort_keys=True)


def spelled(stage: Stage) -> str:
    name = json.dumps(stage.plugin)[1:-1]
    return name if stage.weight is None else f"{name} (weight {stage.weight})"


def args_of(pipeline: Pipeline) -> dict[str, str]:
    args = {
        plugin: {key: item for key, item in value.items() if key not in _NOISE} if isinstance(value, dict) else value
        for plugin, value in pipeline.args.items()
    }
    return dict(leaves({plugin: value for plugin, value in args.items() if value != {}})) if any(args.values()) else {}


def settings_of(verdict: Verdict) -> dict[str, str]:
    """Everything but the plugins: the rest of the config, and the arguments."""
    spelled_out = verdict.scheduler.pipeline_keys
    config = {
        key: value for key, value in verdict.runtime.config.items() if key not in (*_NOISE, "profiles", *spelled_out)
    }
    rows = dict(leaves(config)) if config else {}
    for index, profile in enumerate(verdict.runtime.config.get("profiles", ())):
        rest = {key: value for key, value in profile.items() if key not in (*spelled_out, "schedulerName")}
        rows |= dict(leaves(rest, ROOT / "profiles" / index)) if rest else {}
    return rows | {flag: json.dumps(value) for flag, _, value in (arg.partition("=") for arg in verdict.runtime.args)}
