"""The fields of the objects by which the API server changes or refuses a new Pod."""

from typing import Required

from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32
from schedop.snapshot.fields.common import Labels, Metadata, NamespacedMetadata, Quantities, Toleration


class PriorityClassObject(TypedDict, total=False):
    metadata: Required[Metadata]
    value: Required[Int32]
    globalDefault: bool
    preemptionPolicy: str


class Overhead(TypedDict, total=False):
    podFixed: Quantities


class RuntimeScheduling(TypedDict, total=False):
    nodeSelector: Labels
    tolerations: list[Toleration]


class RuntimeClassObject(TypedDict, total=False):
    metadata: Required[Metadata]
    overhead: Overhead
    scheduling: RuntimeScheduling


class Limit(TypedDict, total=False):
    type: str
    min: Quantities
    max: Quantities
    default: Quantities
    defaultRequest: Quantities
    maxLimitRequestRatio: Quantities


class LimitRangeSpec(TypedDict, total=False):
    limits: list[Limit]


class LimitRangeObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    spec: LimitRangeSpec


class Scope(TypedDict, total=False):
    scopeName: Required[str]
    operator: Required[str]
    values: list[str]


class ScopeSelector(TypedDict, total=False):
    matchExpressions: list[Scope]


class QuotaSpec(TypedDict, total=False):
    hard: Quantities
    scopes: list[str]
    scopeSelector: ScopeSelector


class QuotaObject(TypedDict, total=False):
    metadata: Required[NamespacedMetadata]
    spec: QuotaSpec
