"""A fix in words, and as YAML for the workload that owns the Pod."""

import shlex
from typing import Any

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.text import some
from schedop.snapshot.objects import Pod
from schedop.why.fixes import Fix
from schedop.why.remedies import APPEND, Means, edited

_LISTS_BY_NAME = ("containers", "initContainers", "volumes")


def summary_of(fix: Fix, pod: Pod) -> str:
    steps = [_cluster_step(fix, pod)] if fix.means != Means.EDIT_POD else []
    if edits := list(dict.fromkeys(each.words for each in fix.remedies if each.edits)):
        steps.append(f"{' and '.join(edits)} in {owner_of(pod)}")
    return ", and ".join(steps)


def _cluster_step(fix: Fix, pod: Pod) -> str:
    if fix.means == Means.UNCORDON:
        return f"run `{shlex.join(['kubectl', 'uncordon', fix.node.name])}`"
    if fix.means == Means.ADD_NODE:
        labels = " and ".join(f"{key}={value}" for key, value in fix.new_labels.items())
        return f"add a node like {fix.node.name}" + (f", but with {labels}" if labels else "")
    victims = f"{some([each.key for each in fix.victims])} on {fix.node.name}"
    if all(each.is_terminating for each in fix.victims):
        return f"let {victims} finish terminating"
    is_old_revision = all(each.workload == pod.workload and each.labels != pod.labels for each in fix.victims)
    is_deployment = "/Deployment/" in (pod.workload or "")
    return f"end {victims}" + (
        ", as a rollout with a higher maxUnavailable does" if is_old_revision and is_deployment else ""
    )


def owner_of(pod: Pod) -> str:
    if pod.workload is None:
        return "the Pod's manifest"
    _, kind, name = pod.workload.split("/", 2)
    return f"{kind.lower()}/{name}"


def yaml_of(fix: Fix, pod: Pod) -> str:
    """Return the changed parts of the Pod's spec. A removed field is null, as in a patch for kubectl."""
    spec, parts = map_at(edited(pod, fix.edits)[0].written, "spec"), dict[str, Any]()
    for path, value in fix.edits:
        field = str(path[0])
        if path[1:] == (APPEND,):
            parts.setdefault(field, []).append(value)
        elif field in _LISTS_BY_NAME:
            _add_item(parts.setdefault(field, []), spec[field][path[1]], path[2:3])
        else:
            parts[field] = _as_typed(spec.get(field)) or (False if value is False else None)
    return to_yaml(parts) if parts else ""


def _add_item(items: list[Object], changed: Object, fields: tuple[str | int, ...]) -> None:
    """Add the changed field of a container or a volume, under the item's name."""
    if not any(each["name"] == changed.get("name") for each in items):
        items.append({"name": changed.get("name")})
    item = next(each for each in items if each["name"] == changed.get("name"))
    item |= {key: value for key, value in changed.items() if not fields or key in fields}


def _as_typed(value: Any) -> Any:
    """Drop empty fields, and the requirements that the API server made from `matchLabelKeys`."""
    if isinstance(value, list):
        return list(map(_as_typed, value))
    if not isinstance(value, dict):
        return value
    merged = [*list_at(value, "matchLabelKeys"), *list_at(value, "mismatchLabelKeys")]
    if merged and dig(value, "labelSelector", "matchExpressions"):
        own = [each for each in value["labelSelector"]["matchExpressions"] if each["key"] not in merged]
        value = value | {"labelSelector": value["labelSelector"] | {"matchExpressions": own or None}}
    cleaned = {key: _as_typed(each) for key, each in value.items() if each is not None}
    # An empty selector selects everything, so that must stay.
    return {key: each for key, each in cleaned.items() if each != {} or key.endswith("Selector")}
