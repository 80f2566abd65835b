"""Turns a change of a Pod into a change of the workload that makes the Pod."""

import json
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.workloads import controller_of
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import JOBS, ON_DELETE, ROLLING, Workload
from schedop.why.remedies import Command, Edit, with_edits

_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
# A strategic merge patch merges the items of these lists by a key, and replaces any other list.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "volumes"), "name"),
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}
# Replacing more Pods than this one by one would take the simulation too long.
_MOST_ROLLED = 300


class Handling(Enum):
    PATCH = "patch the workload"
    CREATE_AGAIN = "create the Pod or the Job again"
    ELSEWHERE = "change what the workload is made from"


class Owner(NamedTuple):
    """Whoever makes a Pod, and how a user changes the Pod."""

    workload: Workload | None
    handling: Handling
    # Why a change can be tried only on the waiting Pods and not on the workload, if that is so.
    doubt: str = ""

    @property
    def name(self) -> str:
        return self.workload.kubectl_name if self.workload else "the Pod's manifest"

    @property
    def must_delete_pods(self) -> bool:
        """Return whether the controller leaves a waiting Pod alone after its template has changed."""
        workload = self.workload
        if workload is None or self.handling != Handling.PATCH:
            return False
        return workload.kind in ("StatefulSet", "ReplicaSet") or workload.strategy.type == ON_DELETE


def owner_of(state: ClusterState, pod: Pod) -> Owner:
    if not pod.workload:
        return Owner(None, Handling.CREATE_AGAIN)
    workload = state.workload(pod.workload)
    name, only = workload.kubectl_name, "so only its waiting Pods were tried"
    if not workload.is_modelled or workload.kind not in (*_PATCHABLE, *JOBS):
        return Owner(workload, Handling.ELSEWHERE, f"The controller of {name} is not simulated, {only}.")
    found = state.snapshot.find(kinds.WORKLOAD_KINDS[workload.kind], workload.name, workload.namespace)
    parent = controller_of(found["metadata"]) if found else {}
    if parent and parent["kind"] != "CronJob":
        text = f"{name} belongs to the {parent['kind']} {parent['name']}, so make the change there."
        return Owner(workload, Handling.ELSEWHERE, text)
    if workload.is_paused:
        return Owner(workload, Handling.ELSEWHERE, f"{name} is paused, so a change waits until you resume the rollout.")
    handling = Handling.CREATE_AGAIN if workload.kind in JOBS else Handling.PATCH
    if found is None and workload.revisions[1:]:
        return Owner(workload, handling, f"The input lacks {name}, and so its replicas and its strategy.")
    if not workload.has_template:
        return Owner(workload, handling, f"The input lacks the template of {name}, {only}.")
    if workload.kind in ("StatefulSet", "DaemonSet") and workload.replicas > _MOST_ROLLED:
        return Owner(workload, handling, f"{name} has more than {_MOST_ROLLED} Pods, {only}.")
    return Owner(workload, handling)


def changed_template(template: PodTemplate, pod: Pod, edits: Sequence[Edit]) -> PodTemplate | None:
    """Make a Pod's edits in its template. Return None if an edit is of something that the template does not give."""
    own = [_in_template(edit, pod, template) for edit in edits]
    changed = with_edits(template, filter(None, own))[0]
    return changed if all(own) and changed != template else None


def _in_template(edit: Edit, pod: Pod, template: PodTemplate) -> Edit | None:
    field, spec = edit.path[0], template["spec"]
    if field in ("affinity", "topologySpreadConstraints"):
        part = edit.path[: 2 if field == "affinity" else 1]
        is_the_same = _as_typed(dig(pod.spec, *part)) == _as_typed(dig(spec, *part))
        return Edit(edit.path, _as_typed(edit.value)) if is_the_same else None
    if field not in _MERGE_KEYS:
        return edit
    name, names = dig(pod.spec, *edit.path[:2], "name"), [entry.get("name") for entry in list_at(spec, field)]
    if name not in names:
        return None
    path = (field, names.index(name), *edit.path[2:])
    is_a_size, written, present = path[2] == "resources", dig(spec, *path), dig(pod.spec, *edit.path)
    # A webhook, such as a VPA's, has set the Pod's value, and would do so again.
    is_overridden = is_a_size and written and present and amount(written) != amount(present)
    return None if is_overridden else Edit(path, edit.value)


def _as_typed(value: Any) -> Any:
    """Drop the requirements that the API server made from `matchLabelKeys`."""
    if isinstance(value, list):
        return list(map(_as_typed, value))
    if not isinstance(value, dict):
        return value
    merged = [*list_at(value, "matchLabelKeys"), *list_at(value, "mismatchLabelKeys")]
    if merged and dig(value, "labelSelector", "matchExpressions"):
        own = [
            expression for expression in value["labelSelector"]["matchExpressions"] if expression["key"] not in merged
        ]
        value = value | {"labelSelector": value["labelSelector"] | {"matchExpressions": own or None}}
    return {key: _as_typed(child) for key, child in value.items() if child is not None}


def merge_patch(before: Any, after: Any, field: str = "") -> Any:
    """Return the strategic merge patch that turns one value into another."""
    if isinstance(before, dict) and isinstance(after, dict):
        changed = {key: value for key, value in after.items() if value != before.get(key)}
        removed = dict.fromkeys(key for key in before if key not in after)
        return removed | {key: merge_patch(before.get(key), value, key) for key, value in changed.items()}
    return _patch_of_items(before, after, _MERGE_KEYS[field]) if field in _MERGE_KEYS and before else after


def _patch_of_items(before: list[Object], after: list[Object], key: str) -> list[Object]:
    keys = [entry.get(key) for entry in before]
    if len(set(keys)) < len(keys) or keys != [entry.get(key) for entry in after]:
        return [*after, {"$patch": "replace"}]
    return [{key: new.get(key)} | merge_patch(old, new) for old, new in zip(before, after, strict=True) if old != new]


def template_patch(workload: Workload, template: PodTemplate) -> Object:
    spec: Object = {"template": merge_patch(workload.template, template)}
    if workload.kind == "StatefulSet" and map_at(workload.spec, "updateStrategy") == {"type": ROLLING}:
        # Without a partition, the controller may make a deleted Pod again from the old template.
        spec["updateStrategy"] = {"rollingUpdate": {"partition": 0}}
    return {"spec": spec}


def strategy_field(workload: Workload) -> str:
    return "strategy" if workload.kind == "Deployment" else "updateStrategy"


def patch_command(workload: Workload, patch: Object) -> Command:
    text = json.dumps(patch, separators=(",", ":"))
    return ["patch", workload.kubectl_name, "-n", workload.namespace, "-p", text]
