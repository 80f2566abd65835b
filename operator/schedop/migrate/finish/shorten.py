"""Makes a spec as short as a person would write it, by trying shorter ones that mean the same."""

import copy
import json
from collections.abc import Callable, Iterator
from typing import Any

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.schedulers.base import Pipeline
from schedop.schedulers.effective import settings_of
from schedop.schedulers.validation import ValidatedSpec

# Each attempt validates the whole spec, so shortening stops once this many characters have been validated.
_BUDGET = 5_000_000
# Every plugin at these points runs, whatever their order.
_UNORDERED = ("preFilter", "filter", "preScore", "score")
# These keys are kept even at their defaults, because a reader needs them to understand the profile.
_ALWAYS_KEPT = ("name", "type", "utilization", "score", "key", "operator")


def _meaning(validated: ValidatedSpec) -> object:
    """Return a value that is equal for any two specs whose schedulers behave alike."""
    custom = {plugin.name for plugin in validated.spec.custom_plugins}
    profiles = {name: _pipeline_meaning(pipeline, custom) for name, pipeline in validated.runtime.pipelines.items()}
    return validated.is_runnable, profiles, settings_of(validated), validated.spec.workload.replicas


def _pipeline_meaning(pipeline: Pipeline, custom: set[str]) -> object:
    # An in-tree plugin's preScore only prepares its score, so it does nothing for a plugin that does not score.
    useful = custom | {step.plugin for step in pipeline.stages.get("score", ())}
    pre_score = [step for step in pipeline.stages.get("preScore", ()) if step.plugin in useful]
    stages = {**pipeline.stages, "preScore": pre_score}
    running = {step.plugin for steps in stages.values() for step in steps}
    ordered = {point: sorted(steps) if point in _UNORDERED else steps for point, steps in stages.items() if steps}
    return ordered, {plugin: args for plugin, args in pipeline.args.items() if plugin in running}


class _Shortener:
    """Changes `spec` in place, and takes back each change that alters its meaning or adds a warning."""

    def __init__(
        self, spec: Object, validated: ValidatedSpec, validate_spec: Callable[[Object], ValidatedSpec]
    ) -> None:
        self._spec, self._judge = spec, validate_spec
        self._meaning, self._warnings = _meaning(validated), len(validated.problems)
        self._attempts = _BUDGET // len(json.dumps(spec))

    def replace(self, parent: Object, key: str, value: Any) -> None:
        before, parent[key] = parent[key], value
        if not self._is_same():
            parent[key] = before

    def prune(self, parent: Any, keys: list[Any]) -> None:
        for key in reversed(keys):
            child = parent[key]
            if self._attempts < 0 or (key in _ALWAYS_KEPT and not isinstance(child, dict)):
                continue
            if not self._remove(parent, key) and isinstance(child, dict | list):
                self.prune(child, list(child) if isinstance(child, dict) else list(range(len(child))))

    def _remove(self, parent: Any, key: Any) -> bool:
        before = copy.copy(parent)
        del parent[key]
        if self._is_same():
            return True
        if isinstance(parent, dict):
            parent.clear()  # The keys keep their order.
            parent.update(before)
        else:
            parent[:] = before
        return False

    def _is_same(self) -> bool:
        self._attempts -= 1
        if self._attempts < 0:
            return False
        shorter = self._judge(self._spec)
        if len(shorter.problems) > self._warnings or _meaning(shorter) != self._meaning:
            return False
        self._warnings = len(shorter.problems)
        return True


def shorten(spec: Object, validated: ValidatedSpec, validate_spec: Callable[[Object], ValidatedSpec]) -> Object:
    spec = copy.deepcopy(spec)
    trials = _Shortener(spec, validated, validate_spec)
    for profile in list_at(spec, "config", "profiles"):
        for plugins in _gathered(profile):
            trials.replace(profile, "plugins", plugins)
    for _ in range(2):  # The second pass removes what the first left empty.
        trials.prune(spec, [key for key in ("config", "flags", "featureGates") if key in spec])
    if dig(spec, "workload", "replicas") is not None:
        trials.prune(spec["workload"], ["replicas"])
    return {key: value for key, value in spec.items() if value != {}}


def _gathered(profile: Object) -> Iterator[Object]:
    """Yield variants of `plugins` in which a plugin that is listed at several points moves to multiPoint."""
    for side in ("disabled", "enabled"):
        refs = [ref for chosen in map_at(profile, "plugins").values() for ref in list_at(chosen, side)]
        by_name: dict[str, list[Object]] = {}
        for ref in refs:
            by_name.setdefault(ref["name"], []).append(ref)
        for name, listed in by_name.items():
            if len(listed) > 1 and name != "*":
                plugins = {
                    point: chosen | {side: [ref for ref in list_at(chosen, side) if ref["name"] != name]}
                    for point, chosen in ({"multiPoint": {}} | profile["plugins"]).items()
                }
                plugins["multiPoint"][side].append(max(listed, key=len))
                yield plugins
