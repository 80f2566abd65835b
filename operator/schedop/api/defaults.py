"""An installation's defaults for the Pods of all its schedulers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from schedop.gojson.decoding import Int64, Model, omit_empty
from schedop.gojson.gotypes import is_subdomain, label_key, label_value
from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, one_of
from schedop.problems.text import show

# The chart's value, and the operator's variable that carries it.
VALUE, VARIABLE = "schedulerDefaults", "SCHEDOP_SCHEDULER_DEFAULTS"
REGISTRY_PATTERN = "[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*"
OPERATORS, EFFECTS = ("Equal", "Exists"), ("NoSchedule", "PreferNoSchedule", "NoExecute")


class SchedulerDefaults(NamedTuple):
    registry_mirror: str = ""
    pod_spec: Object = {}

    def image(self, official: str) -> str:
        """Return the official image, with the mirror in place of the registry's host."""
        return f"{self.registry_mirror}/{official.partition('/')[2]}" if self.registry_mirror else official

    def as_written(self) -> Object:
        return ({"registryMirror": self.registry_mirror} if self.registry_mirror else {}) | self.pod_spec


NO_DEFAULTS = SchedulerDefaults()


class _PullSecret(Model):
    name: str = ""


class _Toleration(Model):
    key: str = omit_empty("")
    operator: str = omit_empty("")
    value: str = omit_empty("")
    effect: str = omit_empty("")
    toleration_seconds: Int64 | None = None

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from one_of(at / "operator", self.operator or "Equal", OPERATORS)
        yield from label_value(at / "value", self.value)
        if self.effect:
            yield from one_of(at / "effect", self.effect, EFFECTS)
        if self.key or self.operator != "Exists":
            yield from label_key(at / "key", self.key)
        if self.value and self.operator == "Exists":
            yield error(Code.CONFLICT, at / "value", "must be left out when the operator is Exists")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            yield error(Code.CONFLICT, at / "tolerationSeconds", "needs the effect NoExecute")


class WrittenDefaults(Model):
    """The defaults, checked as strictly as the API server would. A mistake would otherwise show on every profile."""

    registry_mirror: str = ""
    image_pull_secrets: list[_PullSecret] = omit_empty([])
    tolerations: list[_Toleration] = omit_empty([])
    node_selector: dict[str, str] = omit_empty({})
    priority_class_name: str = omit_empty("")

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        if self.registry_mirror and not re.fullmatch(REGISTRY_PATTERN, self.registry_mirror):
            text = f"is {show(self.registry_mirror)}; use the form registry.example or registry.example/path"
            yield error(Code.INVALID_VALUE, at / "registryMirror", text)
        for index, secret in enumerate(self.image_pull_secrets):
            yield from _object_name(at / "imagePullSecrets" / index / "name", secret.name)
        for index, toleration in enumerate(self.tolerations):
            yield from toleration.problems(at / "tolerations" / index)
        for key, value in self.node_selector.items():
            yield from label_key(at / "nodeSelector" / key, key)
            yield from label_value(at / "nodeSelector" / key, value)
        if self.priority_class_name:
            yield from _object_name(at / "priorityClassName", self.priority_class_name)


def _object_name(at: FieldPath, name: str) -> Iterator[Problem]:
    if not is_subdomain(name):
        yield error(Code.INVALID_VALUE, at, f"is {show(name)}; use lower-case letters, digits, '-' and '.'")
