"""The fields that several kinds share."""

import re
from datetime import datetime
from typing import Annotated, Any, NotRequired, Required

from pydantic import AfterValidator, BeforeValidator, Field
from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32, Int64
from schedop.problems.text import safe_message

_QUANTITY = re.compile(r"\+?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?")


def _quantity(value: Any) -> str:
    if type(value) not in (str, int, float) or not _QUANTITY.fullmatch(str(value)):
        raise ValueError("use a quantity, such as 500m or 2Gi")
    return str(value)


def _namespace(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^/%.]*", value):  # It becomes part of a request's path.
        raise ValueError("use a namespace's name")
    return value or "default"


def _time(value: Any) -> str:
    return datetime.fromisoformat(str(value)).isoformat(timespec="seconds")[:19] + "Z"


def _number_or_percentage(value: Any) -> int | str:
    if type(value) not in (int, str) or not re.fullmatch("[0-9]{1,9}%?", str(value)):
        raise ValueError("use a whole number or a percentage")
    return value if str(value).endswith("%") else int(value)


def only(*keys: str) -> BeforeValidator:
    """Keep only these keys of a map. Other annotations are free text, and may hold credentials."""

    def kept(value: Any) -> Any:
        return {key: value[key] for key in keys if key in value} if isinstance(value, dict) else value

    return BeforeValidator(kept)


Quantity = Annotated[str, BeforeValidator(_quantity)]
Quantities = dict[str, Quantity]
Time = Annotated[str, BeforeValidator(_time)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
NumberOrPercentage = Annotated[Int32 | str, BeforeValidator(_number_or_percentage)]
Labels = dict[str, str]
Message = Annotated[str, AfterValidator(safe_message)]


class Present(TypedDict):
    """A field whose content does not matter."""


class Named(TypedDict, total=False):
    name: str


class Requirement(TypedDict):
    key: str
    operator: str
    values: NotRequired[list[str]]


class LabelSelector(TypedDict, total=False):
    matchLabels: Labels
    matchExpressions: list[Requirement]


class NodeSelectorTerm(TypedDict, total=False):
    matchExpressions: list[Requirement]
    matchFields: list[Requirement]


class NodeSelector(TypedDict, total=False):
    nodeSelectorTerms: list[NodeSelectorTerm]


class Taint(TypedDict):
    key: str
    value: NotRequired[str]
    effect: str


class Toleration(TypedDict, total=False):
    key: str
    operator: str
    value: str
    effect: str
    tolerationSeconds: Int64


class Condition(TypedDict, total=False):
    type: str
    status: str
    reason: str
    message: str


class Owner(TypedDict, total=False):
    apiVersion: str
    kind: Required[str]
    name: Required[str]
    controller: bool


class Metadata(TypedDict):
    name: Annotated[str, Field(min_length=1)]
    labels: NotRequired[Labels]


class NamespacedMetadata(Metadata):
    namespace: Annotated[str, BeforeValidator(_namespace), Field(default="default")]


class ClusterObject(TypedDict):
    metadata: Metadata
