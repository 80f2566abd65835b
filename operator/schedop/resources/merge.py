"""Merges a user's Pod template over the operator's."""

from typing import Any

from schedop.gojson.values import dig

# Lists whose items merge by a key, as in a strategic merge patch. Any other list is replaced.
MERGE_KEYS = {
    "containers": "name",
    "volumes": "name",
    "env": "name",
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
# A probe has one handler, so merging two would give an invalid one.
_REPLACED_WHOLE = {"livenessProbe"}


def _is_removable(field: str, key: str) -> bool:
    """Return whether null removes this key. For any other key, null means that the key is not set."""
    return field == "nodeSelector" or (field == "securityContext" and key in ("runAsUser", "runAsGroup"))


def merged(ours: Any, theirs: Any, field: str = "") -> Any:
    """Merge `theirs` over `ours`. `field` is the key under which both values stand."""
    if theirs is None:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict) and field not in _REPLACED_WHOLE:
        return _merged_maps(ours, theirs, field)
    if isinstance(ours, list) and isinstance(theirs, list) and field in MERGE_KEYS:
        return _merged_lists(ours, theirs, MERGE_KEYS[field])
    return theirs


def _merged_maps(ours: dict[str, Any], theirs: dict[str, Any], field: str) -> dict[str, Any]:
    result = dict(ours)
    for key, value in theirs.items():
        if value is not None:
            result[key] = merged(ours.get(key), value, key)
        elif _is_removable(field, key):
            result.pop(key, None)
    return result


def _merged_lists(ours: list[Any], theirs: list[Any], key: str) -> list[Any]:
    def counterpart(item: Any) -> Any:
        return next((other for other in theirs if dig(other, key) == item[key]), None)

    our_keys = [item[key] for item in ours]
    added = [item for item in theirs if dig(item, key) not in our_keys]
    return [merged(item, counterpart(item)) for item in ours] + added
