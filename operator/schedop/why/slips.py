"""Tells a typo from a value that exists in its own right."""

import re
from collections.abc import Collection, Mapping

from schedop.gojson.gotypes import amount
from schedop.snapshot.objects import OLD_LABELS, POOL_LABELS, SPOT_LABELS

_SHORTEST_WORD = 4
_ON_DEMAND_LABELS = {"karpenter.sh/capacity-type": "on-demand", "eks.amazonaws.com/capacityType": "ON_DEMAND"}
_ARCH, _OS = "kubernetes.io/arch", "kubernetes.io/os"
_KEYS_ALIKE: list[Collection[str]] = [POOL_LABELS, *OLD_LABELS.items(), (_ARCH, f"beta.{_ARCH}"), (_OS, f"beta.{_OS}")]
# A smaller number of cores or GiB may well be meant.
_SMALLEST_SLIPPED_NUMBER = 100
_MOST_MEMORY_FOR_A_CORE = amount("64Gi")


def is_slip(typed: str, real: str) -> bool:
    """Return whether two names differ only in case, in punctuation, or by one keystroke in a word without digits."""
    ours, theirs = (re.findall("[a-z0-9]+", text.lower()) for text in (typed, real))
    if "".join(ours) == "".join(theirs):
        return typed != real
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    return len(ours) == len(theirs) and len(differing) == 1 and _is_one_keystroke(*sorted(differing[0], key=len))


def _is_one_keystroke(shorter: str, longer: str) -> bool:
    if len(longer) < _SHORTEST_WORD or not (shorter + longer).isalpha() or longer == f"x{shorter}":  # As in xlarge.
        return False
    if len(shorter) < len(longer):
        return any(longer[:index] + longer[index + 1 :] == shorter for index in range(len(longer)))
    places = [index for index in range(len(longer)) if shorter[index] != longer[index]]
    if len(places) == 1:
        # Short words that differ in one letter, and names that end in a, b and c, are different things.
        return len(longer) > _SHORTEST_WORD and places[0] < len(longer) - 1
    first = places[0]
    return shorter == longer[:first] + longer[first + 1] + longer[first] + longer[first + 2 :]


def meant_name(typed: str, names: Collection[str]) -> str | None:
    return next((name for name in sorted(names) if is_slip(typed, name)), None)


def meant_label(key: str, value: str, known: Mapping[str, Collection[str]]) -> tuple[str, str] | None:
    """Return the label that nodes have in place of a label that no node has. `known` has each key's values."""
    if key in known:
        return (key, found) if (found := meant_name(value, known[key])) else None
    others = [
        (known_key, value) for known_key in sorted(known) if is_slip(key, known_key) or known_key.endswith(f"/{key}")
    ]
    others += [(alike, value) for keys in _KEYS_ALIKE if key in keys for alike in keys]
    for labels in (SPOT_LABELS, _ON_DEMAND_LABELS):
        others += labels.items() if labels.get(key) == value else []
    return next((pair for pair in others if pair[1] in known.get(pair[0], ())), None)


def meant_quantity(resource: str, typed: str, largest: float, cores: float) -> str | None:
    """Return a request with the unit that was probably meant, if the request is far above the `largest` node."""
    number, unit = (re.findall("^([0-9]+)([A-Za-z]*)$", typed) or [("0", "")])[0]
    if int(number) < _SMALLEST_SLIPPED_NUMBER or amount(typed) < 2 * largest:
        return None
    if resource == "cpu":
        return f"{number}m"
    is_out_of_proportion = amount(typed) > _MOST_MEMORY_FOR_A_CORE * cores
    return f"{number}M{unit[1:]}" if resource == "memory" and unit in ("Gi", "G") and is_out_of_proportion else None
