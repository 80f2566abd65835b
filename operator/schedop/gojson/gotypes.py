"""Durations, times, quantities, bytes and names, read as Go and Kubernetes read them."""

import base64
import re
import string
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator
from pydantic_core import PydanticCustomError

from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error
from schedop.problems.text import show

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND}
_TERM = rf"(?=\.?[0-9])([0-9]{{0,30}})(?:\.([0-9]{{0,30}}))?({'|'.join(_UNITS)})"
_QUANTITY = r"[+-]?[0-9]*+(\.[0-9]*+)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,9})?"
_FACTORS = {suffix: 1000.0**power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
_FACTORS |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_LABEL = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DURATION_FORM = "use a duration with a unit, such as 15s or 1m30s"


def nanoseconds(text: str) -> int:
    """Parse a duration, as Go's time.ParseDuration does."""
    if not re.fullmatch(rf"[+-]?(0|({_TERM})++)", text):
        raise ValueError(_DURATION_FORM)
    total = sum(
        int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction) for whole, fraction, unit in re.findall(_TERM, text)
    )
    total = -total if text.startswith("-") else total
    if not -(2**63) <= total < 2**63:
        raise ValueError("use a duration below 292 years")
    return int(total)


def duration_text(count: int) -> str:
    """Format a duration, as Go's Duration.String does."""

    def decimal(amount: int, unit: int) -> str:
        whole, rest = divmod(amount, unit)
        return f"{whole}.{rest:0{len(str(unit)) - 1}}".rstrip("0").rstrip(".") if rest else str(whole)

    if count < 0:
        return "-" + duration_text(-count)
    if 0 < count < SECOND:
        unit = next(unit for unit in ("ms", "\u00b5s", "ns") if count >= _UNITS[unit])
        return decimal(count, _UNITS[unit]) + unit
    minutes, rest = divmod(count, 60 * SECOND)
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return f"{hours}{f'{minutes % 60}m' if minutes else ''}{decimal(rest, SECOND)}s"


def canonical_duration(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(_DURATION_FORM)
    return duration_text(nanoseconds(value))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(text: str | None) -> float:
    """Parse a timestamp into seconds since 1970. Return 0 if there is no timestamp."""
    return datetime.fromisoformat(text).timestamp() if text else 0


def _not_null(value: Any) -> Any:
    if value is None:
        raise PydanticCustomError("null_refused", _DURATION_FORM)
    return value


def canonical_quantity(value: Any) -> str:
    text = str(value).strip() if type(value) in (str, int, float) else ""
    if not text or not re.fullmatch(_QUANTITY, text):
        raise ValueError("use a quantity, such as 500m or 2Gi")
    return text


def amount(quantity: str) -> float:
    """Parse a quantity that the API server has written."""
    number = quantity.rstrip(string.ascii_letters)
    return float(number) * _FACTORS[quantity[len(number) :]]


def _checked_base64(text: str) -> str:
    text = re.sub("[\r\n]", "", text)
    try:
        return base64.b64encode(base64.b64decode(text, validate=True)).decode()
    except ValueError:
        raise ValueError("use base64") from None


Duration = Annotated[str, BeforeValidator(canonical_duration)]
# A duration that Go holds by value, and so cannot read from null.
ValueDuration = Annotated[Duration, BeforeValidator(_not_null)]
Quantity = Annotated[str, BeforeValidator(canonical_quantity, json_schema_input_type=str | float)]
Base64 = Annotated[str, AfterValidator(_checked_base64)]


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", text) is not None


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return (not slash or is_subdomain(prefix)) and re.fullmatch(_LABEL, name) is not None


def is_integer(text: str, bits: int = 64) -> bool:
    """Return whether Go's strconv.ParseInt accepts the text in base 10."""
    return re.fullmatch(r"[+-]?[0-9]{1,40}", text) is not None and -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1)


def is_float(text: str) -> bool:
    """Return whether Go's strconv.ParseFloat accepts the text. The hexadecimal form is not supported."""
    return re.fullmatch(r"(?i)[+-]?(([0-9]++(\.[0-9]*+)?|\.[0-9]++)(e[+-]?[0-9]+)?|inf(inity)?)|nan", text) is not None


def label_key(at: FieldPath, text: str) -> Iterator[Problem]:
    if not is_label_key(text):
        rule = "up to 63 letters, digits, '-', '_' or '.', after an optional prefix such as example.com/"
        yield error(Code.INVALID_VALUE if text else Code.REQUIRED, at, f"is {show(text)}; use {rule}")


def label_value(at: FieldPath, text: str) -> Iterator[Problem]:
    if text and not re.fullmatch(_LABEL, text):
        rule = "up to 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"
        yield error(Code.INVALID_VALUE, at, f"is {show(text)}; use {rule}")
