"""The shapes that several kinds share."""

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from schedop.gojson.decoding import Int32

_QUANTITY = re.compile(r"\+?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?")


def _quantity(value: Any) -> str:
    if type(value) not in (str, int, float) or not _QUANTITY.fullmatch(str(value)):
        raise ValueError("use a quantity, such as 500m or 2Gi")
    return str(value)


def _namespace(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^/%.]+", value):  # It becomes part of a request's path.
        raise ValueError("use a namespace's name")
    return value


def _time(value: Any) -> str:
    return datetime.fromisoformat(str(value)).isoformat(timespec="seconds")[:19] + "Z"


def _number_or_percentage(value: Any) -> int | str:
    if type(value) not in (int, str) or not re.fullmatch("[0-9]{1,9}%?", str(value)):
        raise ValueError("use a whole number or a percentage")
    return value if str(value).endswith("%") else int(value)


QUANTITY = Annotated[str, BeforeValidator(_quantity)]
TIME = Annotated[str, BeforeValidator(_time)]
NUMBER_OR_PERCENTAGE = Annotated[Int32 | str, BeforeValidator(_number_or_percentage)]
TEXTS, LABELS = list[str], dict[str, str]
AMOUNTS = dict[str, QUANTITY]
REQUIREMENTS = [{"key!": str, "operator!": str, "values": TEXTS}]
SELECTOR = {"matchLabels": LABELS, "matchExpressions": REQUIREMENTS}
NODE_TERM = {"matchExpressions": REQUIREMENTS, "matchFields": REQUIREMENTS}
NODE_SELECTOR = {"nodeSelectorTerms": [NODE_TERM]}
TAINTS = [{"key!": str, "value": str, "effect!": str}]
TOLERATIONS = [{"key": str, "operator": str, "value": str, "effect": str}]
CONDITIONS = [{"type": str, "status": str, "reason": str, "message": str}]
NAMED = {"name!": Annotated[str, Field(min_length=1)], "labels": LABELS}
NAMESPACED = NAMED | {"namespace": Annotated[str, BeforeValidator(_namespace)]}
OWNERS = {"ownerReferences": [{"apiVersion": str, "kind!": str, "name!": str, "controller": bool}]}
