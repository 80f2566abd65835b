"""KAI's actions and plugins, and the arguments that the plugins read."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from schedop.gojson.gotypes import is_float
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, warning
from schedop.problems.text import show

ACTIONS = ["allocate", "consolidation", "reclaim", "preempt", "stalegangeviction"]
# KAI's operator writes these plugins, the highest priority first. The binary's own defaults lack podaffinity, but no
# usual installation uses those defaults.
PRIORITIES = {
    name: 1900 - 100 * rank
    for rank, name in enumerate(
        "predicates proportion priority nodeavailability resourcetype podaffinity elastic kubeflow ray subgrouporder "
        "taskorder nominatednode dynamicresources minruntime topology snapshot".split()
    )
} | {
    "sg-nodelocalgreedy": 360,
    "sg-multinodegang": 350,
    "gpupack": 300,
    "gpuspread": 300,
    "nodeplacement": 200,
    "gpusharingorder": 100,
}
# What goes wrong without each of the plugins that filter nodes.
SAFETY_FILTERS = {
    "predicates": "taints, node selectors and volumes are not respected",
    "podaffinity": "Pod affinity is not respected",
    "dynamicresources": "Pods land without their devices",
}
# To make KAI spread, a user replaces each key of this map with its value.
REPLACED_BY = {"gpupack": "gpuspread", "gpusharingorder": "gpuspread"}


def default_plugins(minor: int) -> list[str]:
    return [name for name in PRIORITIES if name != "gpuspread" and (minor >= 16 or not name.startswith("sg-"))]


def known_plugins(minor: int) -> list[str]:
    return [*default_plugins(minor), "gpuspread", "reflectjoborder", *(["numa"] if minor >= 16 else [])]


class Argument(NamedTuple):
    default: str
    allowed: str
    accepts: Callable[[str], object]


def _choice(*words: str) -> Argument:
    return Argument(words[0], " or ".join(words), words.__contains__)


_SPAN = Argument(
    "0s", "a duration such as 10m or 1d", re.compile(r"\+?(0|(([0-9]*+\.)?[0-9]++(ns|us|µs|ms|s|m|h|d|w))++)").fullmatch
)
ARGUMENTS = {
    "nodeplacement": {"cpu": _choice("binpack", "spread"), "gpu": _choice("binpack", "spread")},
    "minruntime": {
        "defaultPreemptMinRuntime": _SPAN,
        "defaultReclaimMinRuntime": _SPAN,
        "reclaimResolveMethod": _choice("lca", "queue"),
    },
    "proportion": {
        # The misspelling is upstream's.
        "relcaimerSaturationMultiplier": Argument(
            "1", "a number of 1 or more", lambda text: is_float(text) and float(text) >= 1
        ),
        "kValue": Argument("1", "a number", is_float),
    },
    "numa": {
        "ignoreList": Argument("", "resource names, separated by commas", lambda _: True),
        "reconstructAvailable": Argument(
            "true", "true or false", re.compile("[01tfTF]|[tT]rue|TRUE|[fF]alse|FALSE").fullmatch
        ),
    },
}


def argument_problems(plugin: str, arguments: dict[str, str], at: FieldPath) -> Iterator[Problem]:
    """Check a plugin's arguments. KAI itself only logs a bad argument."""
    known = ARGUMENTS.get(plugin, {})
    for key, value in arguments.items():
        if key not in known:
            yield warning(Code.UNKNOWN_FIELD, at / key, f"{plugin} reads no such argument", (key, known))
        elif not known[key].accepts(value):
            default, allowed, _ = known[key]
            yield warning(
                Code.REPLACED, at / key, f"is {show(value)}, which KAI replaces with {default}; use {allowed}"
            )
        elif key == "kValue" and float(value) < 0:
            yield warning(Code.REPLACED, at / key, f"is {show(value)}, which KAI replaces with 0; use 0 or more")


def effective_arguments(plugin: str, arguments: dict[str, str]) -> dict[str, str]:
    """Return the arguments that the plugin will really use."""
    known = ARGUMENTS.get(plugin, {})
    used = {key: value for key, value in arguments.items() if key not in known or known[key].accepts(value)}
    if "kValue" in known and float(used.get("kValue", 0)) < 0:
        used["kValue"] = "0"
    return used | {key: argument.default for key, argument in known.items() if argument.default and key not in used}
