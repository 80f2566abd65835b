"""Turns what the API server says about a Deployment into problems at the user's own paths."""

import re
from collections.abc import Iterator
from typing import Any

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, FieldPath, Problem, error
from schedop.problems.text import safe, secrets_in
from schedop.resources.merge import MERGE_KEYS
from schedop.resources.revision import Revision
from schedop.schedulers.base import POD_TEMPLATE

_WORKLOAD = SPEC / "workload"
# The server quotes the user's text, so what the patterns below read of its answer is bounded.
_READ_LENGTH, _MOST_CAUSES = 4000, 50
_Steps = list[str | int]
# Pod Security names a check, not a field. These are the checks whose words do not hold the field's name.
_SECURITY_FIELDS = {
    "host namespaces": ("hostNetwork", "hostPID", "hostIPC"),
    "hostPort": ("ports",),
    "capabilities": ("capabilities",),
}


def refusal_problems(status: Object, revision: Revision) -> list[Problem]:
    """Turn the server's refusal into problems. The list is empty if the refusal names no field, as with a quota."""
    message = str(status.get("message"))[:_READ_LENGTH]
    found = [
        (Code.REJECTED_WORKLOAD, cause["field"], cause.get("message", ""))
        for cause in list_at(status, "details", "causes")[:_MOST_CAUSES]
        if cause.get("field", "").startswith("spec.template")
    ]
    if status.get("code") == 400 and "cannot be handled as a Deployment" in message:
        found += [(Code.UNKNOWN_FIELD, f, "unknown field") for f in re.findall(r'unknown field "(.*?)"', message)]
        for got, field, wanted in re.findall(r"unmarshal (.*?) into Go struct field \w*\.(\S+) of type (\S+)", message):
            found.append((Code.WRONG_TYPE, field, f"the API server got {got} and wants {wanted}"))
        found = found or [(Code.REJECTED_WORKLOAD, "spec.template", message.rpartition("Deployment: ")[2])]
    secrets = secrets_in(revision.spec)
    return [
        error(code, _user_path(_steps(field[:_READ_LENGTH]), revision), safe(text, secrets))
        for code, field, text in found[:_MOST_CAUSES]
    ]


def security_problems(warnings: list[str], revision: Revision) -> Iterator[Problem]:
    for warning in warnings:
        if violations := re.match(r'would violate PodSecurity "(.*?)": (.*)', warning[:_READ_LENGTH]):
            for check, detail in re.findall(r"(?:^|, )([^(]+) \((.*?)\)(?=, |$)", violations[2]):
                text = f'Pod Security "{violations[1]}" forbids {check}: {detail}'
                yield error(Code.REJECTED_WORKLOAD, _security_path(check, detail, revision), text)


def _security_path(check: str, detail: str, revision: Revision) -> FieldPath:
    """Find the field of the user's Pod template that a Pod Security violation is about."""
    words = re.findall(r"\w+", f"{check} {detail}")
    words += [field for phrase, fields in _SECURITY_FIELDS.items() if phrase in check for field in fields]
    subject, at = _violating_part(check, detail, map_at(revision.spec, "workload", "podTemplate", "spec"))
    for key in subject:
        if key in words and key not in ("securityContext", "containers", "volumes", "name"):
            return at / key
    if "securityContext" not in subject:
        return at
    named = [key for key in map_at(subject, "securityContext") if key in words]
    return at / "securityContext" / named[0] if named else at / "securityContext"


def _violating_part(check: str, detail: str, pod: Object) -> tuple[Object, FieldPath]:
    """Return the volume or container that a violation names, or else the Pod's spec, with its path."""
    quoted, at = re.findall(r'"(.*?)"', detail), POD_TEMPLATE / "spec"
    for kind in ("volumes",) if "volume" in check else ("containers", "initContainers"):
        for index, item in enumerate(list_at(pod, kind)):
            if dig(item, "name") in quoted:
                return item, at / kind / index
    return pod, at


def _steps(field: str) -> _Steps:
    steps = [name or key for name, key in re.findall(r"([^.\[\]]+)|\[(.*?)\]", field.removeprefix("spec.template"))]
    # Go names an embedded struct, and validation leaves `metadata` out of some paths.
    path: _Steps = [
        int(s) if s.isdecimal() else s for s in steps if s not in ("ProbeHandler", "VolumeSource", "ObjectMeta")
    ]
    return ["metadata", *path] if path[:1] in (["labels"], ["annotations"]) else path


class _Cursor:
    """One place in both the merged Pod template and the user's, whose lists have different indexes."""

    def __init__(self, revision: Revision) -> None:
        self.merged: Any = revision.template
        self.written: Any = map_at(revision.spec, "workload", "podTemplate")
        self.path = POD_TEMPLATE
        # The name of the field that the cursor is at, or empty at an item of a list.
        self.field = ""

    def enter(self, step: str | int) -> None:
        self.merged, self.written = dig(self.merged, step), dig(self.written, step)
        self.path, self.field = self.path / step, str(step)

    def enter_only_item_with(self, key: str) -> bool:
        """Move to the one item of the user's list that has `key`. Return False if there is not exactly one."""
        indexes = [index for index, item in enumerate(self.written or ()) if dig(item, key) is not None]
        if len(indexes) != 1:
            return False
        self.merged = self.written = self.written[indexes[0]]
        self.path /= indexes[0]
        return True

    def enter_merged_item(self, index: int) -> bool:
        """Move to an item of the merged list, and to the user's item of the same name. Return False without one."""
        key, items = MERGE_KEYS[self.field], list_at(self.written)
        self.merged, self.written, self.field = dig(self.merged, index), None, ""
        for own_index, item in enumerate(items):
            if dig(item, key) == dig(self.merged, key):
                self.written, self.path = item, self.path / own_index
                return True
        return False


def _user_path(steps: _Steps, revision: Revision) -> FieldPath:
    """Translate a path in the merged Pod template into the path that the user wrote, as far as there is one."""
    cursor = _Cursor(revision)
    for position, step in enumerate(steps):
        if isinstance(step, int) and cursor.field in MERGE_KEYS:
            is_container, is_written = cursor.field == "containers", cursor.enter_merged_item(step)
            if is_container and _comes_from_workload(cursor, steps[position + 1 :]):
                return FieldPath((*_WORKLOAD, *steps[position + 1 :]))
            if not is_written:
                break
            continue
        # Go's decoder leaves the indexes out of its paths.
        if isinstance(cursor.merged, list) and isinstance(step, str) and not cursor.enter_only_item_with(step):
            break
        cursor.enter(step)
    return cursor.path


def _comes_from_workload(container: _Cursor, rest: _Steps) -> bool:
    """Return whether the field is the scheduler's image or resources, which `spec.workload` itself sets."""
    is_scheduler = dig(container.merged, "name") == names.CONTAINER
    return is_scheduler and rest[:1] in (["resources"], ["image"]) and dig(container.written, *rest[:2]) is None
