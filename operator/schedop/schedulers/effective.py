"""A validated spec's effective settings, as flat rows that can be shown and compared."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from schedop.problems.problem import ROOT, FieldPath
from schedop.problems.text import HIDDEN, SECRET_KEY, masked
from schedop.schedulers.base import Pipeline, PluginStep
from schedop.schedulers.validation import ValidatedSpec

_NOISE = ("apiVersion", "kind")


class Leaf(NamedTuple):
    exact: str
    # The value as it is shown, without credentials.
    shown: str


def leaves(value: Any, at: FieldPath = ROOT) -> Iterator[tuple[str, Leaf]]:
    """Yield each scalar with its path. A list of small maps stays on one row, where it is easier to read."""
    return _leaves(value, masked(value), at)


def _leaves(value: Any, shown: Any, at: FieldPath) -> Iterator[tuple[str, Leaf]]:
    if isinstance(value, dict) and value:
        for key, item in sorted(value.items()):
            yield from _leaves(item, shown[key], at / key)
    elif isinstance(value, list) and len(json.dumps(value)) > 120:
        for index, item in enumerate(value):
            yield from _leaves(item, shown[index], at / index)
    else:
        yield str(at), _leaf(value, shown)


def _leaf(value: Any, shown: Any) -> Leaf:
    return Leaf(json.dumps(value, sort_keys=True), HIDDEN if shown == HIDDEN else json.dumps(shown, sort_keys=True))


def spelled(stage: PluginStep) -> str:
    name = json.dumps(stage.plugin)[1:-1]
    return name if stage.weight is None else f"{name} (weight {stage.weight})"


def args_of(pipeline: Pipeline) -> dict[str, Leaf]:
    args = {
        plugin: {key: item for key, item in value.items() if key not in _NOISE} if isinstance(value, dict) else value
        for plugin, value in pipeline.args.items()
    }
    return dict(leaves({plugin: value for plugin, value in args.items() if value != {}})) if any(args.values()) else {}


def settings_of(validated: ValidatedSpec) -> dict[str, Leaf]:
    """Return every setting except the plugins: the rest of the config, and the arguments."""
    spelled_out = validated.scheduler.pipeline_keys
    config = {
        key: value for key, value in validated.runtime.config.items() if key not in (*_NOISE, "profiles", *spelled_out)
    }
    rows = dict(leaves(config)) if config else {}
    for index, profile in enumerate(validated.runtime.config.get("profiles", ())):
        rest = {key: value for key, value in profile.items() if key not in (*spelled_out, "schedulerName")}
        rows |= dict(leaves(rest, ROOT / "profiles" / index)) if rest else {}
    for argument in validated.runtime.args:
        flag, _, value = argument.partition("=")
        rows[flag] = _leaf(value, HIDDEN if SECRET_KEY.search(flag) else masked(value))
    return rows
