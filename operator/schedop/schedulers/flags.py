"""Command-line flags, checked by the types of Go's pflag."""

import ipaddress
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from schedop.gojson.gotypes import canonical_duration, canonical_quantity, is_float
from schedop.gojson.values import list_at
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, FieldPath, Problem, error, one_of, table_error, warning
from schedop.problems.text import show
from schedop.schedulers.base import ValidationRequest
from schedop.schedulers.table import Flag

FLAGS = SPEC / "flags"
_BOOLEANS = dict.fromkeys(["1", "t", "T", "true", "TRUE", "True"], "true") | dict.fromkeys(
    ["0", "f", "F", "false", "FALSE", "False"], "false"
)
_ALWAYS_THERE = {"/var/run/secrets/kubernetes.io/serviceaccount", "/etc/ssl"}
_ZERO = {"bool": "false", "int": "0", "Level": "0", "duration": "0s"}


class Setting(NamedTuple):
    at: FieldPath
    name: str
    value: Any

    @property
    def in_command(self) -> bool:
        return self.at[:2] != FLAGS


def settings(request: ValidationRequest, known: Mapping[str, Flag]) -> Iterator[Setting]:
    """Yield the flags under `flags`, and the flags in the Pod template's `command`, also inside a shell line."""
    for name, value in request.spec.flags.items():
        if value is not None:
            yield Setting(FLAGS / name, name, value)
    at, container = request.own_container
    words = [(i, word) for i, item in enumerate(list_at(container, "command")) for word in str(item).split()]
    for position, (index, word) in enumerate(words):
        if word.startswith("--") and word != "--":
            name, equals, value = word[2:].partition("=")
            name = name.replace("_", "-")
            if not equals:
                takes_next = name in known and known[name]["type"] != "bool" and position + 1 < len(words)
                value = words[position + 1][1] if takes_next else "true"
            yield Setting(at / "command" / index, name, value)


def default_of(flag: Flag) -> str:
    return flag.get("default", _ZERO.get(flag["type"], ""))


def read_flag(setting: Setting, known: Mapping[str, Flag]) -> tuple[str | None, list[Problem]]:
    """Return the flag's value in canonical form, or None if the value is unusable, along with any problems."""
    at, name, value = setting
    if isinstance(value, dict | list):
        return None, [error(Code.WRONG_TYPE, at, f"is {show(value)}; use a string, a number or a boolean")]
    text = _as_text(value)
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9.-]*", name):
        advice = "write the flag's name alone, without dashes in front or a value"
        return None, [error(Code.INVALID_VALUE, at, advice, (name.lstrip("-").partition("=")[0], known))]
    if "\0" in text:
        return None, [error(Code.INVALID_VALUE, at, "holds a NUL character, which no argument can")]
    if name not in known:
        return text, [error(Code.UNKNOWN_FLAG, at, f"this release has no flag --{name[:80]}", (name, known))]
    try:
        text = _READERS.get(known[name]["type"], str)(text)
    except ValueError as failure:
        return None, [table_error(Code.INVALID_VALUE, at, f"is {show(value)}; {failure}")]
    choices = known[name].get("choices", "").split()
    parts = text.split(",") if known[name]["type"] == "strings" else [text]
    refusals = [problem for part in parts if choices and text for problem in one_of(at, part, choices)]
    return text, [problem._replace(rests_on_table=True) for problem in refusals]


def unverified_flags(request: ValidationRequest, problems: list[Problem]) -> dict[str, str]:
    """Return the flags that our table refuses, to be passed on as written to a release newer than any known."""
    doubted = {problem.field for problem in problems if problem.rests_on_table and request.lenient}
    return {name: _as_text(value) for name, value in request.spec.flags.items() if FLAGS / name in doubted}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def as_args(values: Mapping[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in sorted(values.items())]


def unmounted(request: ValidationRequest, at: FieldPath, file: str) -> Iterator[Problem]:
    folders = {file, *map(str, PurePosixPath(file[:4096]).parents)}
    if file and not request.bare and not (folders & request.mount_paths or folders & _ALWAYS_THERE):
        yield warning(
            Code.FILE_NOT_MOUNTED, at, f"no volume is mounted at {show(file)}, so the scheduler may not start"
        )


def _matching(test: Callable[[str], object], advice: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not test(text):
            raise ValueError(advice)
        return text

    return read


def _boolean(text: str) -> str:
    return _BOOLEANS[_matching(_BOOLEANS.get, "use true or false")(text)]


def _integer(low: int, high: int) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch("[+-]?(0|[1-9][0-9]{0,20})", text) or not low <= int(text) <= high:
            raise ValueError("use a whole number" + (" of 0 or more" if low == 0 else ""))
        return str(int(text))

    return read


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError("use an IP address") from None


_READERS: dict[str, Callable[[str], str]] = {
    "bool": _boolean,
    "int": _integer(-(2**63), 2**63 - 1),
    "int32": _integer(-(2**31), 2**31 - 1),
    "Level": _integer(0, 2**31 - 1),
    "duration": canonical_duration,
    "quantity": canonical_quantity,
    "ip": _address,
    "float32": _matching(is_float, "use a number"),
    "int32Slice": _matching(re.compile(r"-?[0-9]{1,9}(,-?[0-9]{1,9})*").fullmatch, "use numbers, such as 23,29"),
    "pattern=N,...": _matching(re.compile(r"([^=,]++=[0-9]{1,9}(,|$)|,)*+").fullmatch, "use the form file=3,other=4"),
    "stringToString": _matching(lambda text: "=" in text, "use the form key=value"),
}
