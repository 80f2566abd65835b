"""A scheduler's command line, read as the kubelet, a shell and Go's pflag read it."""

import json
import posixpath
import re
import shlex
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from schedop.files.sources import Origin, refuse
from schedop.gojson.values import whole_numbers
from schedop.problems.problem import ROOT
from schedop.problems.text import show
from schedop.schedulers.flags import Setting, read_flag
from schedop.schedulers.table import Flag

Word = tuple[str, Origin]
_OLD_SWITCHES = (
    "use-legacy-policy-config add-dir-header alsologtostderr logtostderr one-output skip-headers skip-log-headers "
    "experimental-logging-sanitization"
)
_WRAPPERS = ("go-runner", "tini", "dumb-init", "catatonit", "env")
_KUBELETS_VARIABLE, _SHELLS_VARIABLE = re.compile(r"\$\(([-.\w]+)\)"), re.compile(r"\$\{(\w+)\}|\$(\w+)")
# Variables that are made of variables can double at each step.
_LONGEST_VARIABLE = 4096


class FlagValue(NamedTuple):
    value: str
    origin: Origin

    def typed(self, kind: str) -> Any:
        """Return the flag's value with the type that a config or `spec.flags` needs."""
        text, problems = read_flag(Setting(ROOT, "flag", self.value), {"flag": Flag(type=kind)})
        if text is None:
            refuse(self.origin, problems[0].message)
        if kind == "float32":
            return whole_numbers(float(text))
        return json.loads(text) if kind in ("bool", "int", "int32", "Level") else self.value


def expanded(text: str, variables: Mapping[str, str], pattern: re.Pattern[str] = _KUBELETS_VARIABLE) -> str:
    def value(found: re.Match[str]) -> str:
        known = variables.get(found[found.lastindex or 0], found[0])
        return known if len(known) <= _LONGEST_VARIABLE else found[0]

    return pattern.sub(value, text)


def unwrap_shell(words: list[Word], variables: Mapping[str, str]) -> list[Word]:
    """Return the program and its arguments from a line such as `sh -c "exec kube-scheduler ... >> log"`."""
    if (
        len(words) < 3
        or not re.fullmatch(r"(.*/)?(ba|da|a)?sh", words[0][0])
        or not re.fullmatch("-[abd-z]*c[a-z]*", words[1][0])
    ):
        return words
    script, origin = words[2]
    line = max(
        script.replace("\\\n", " ").splitlines(), key=lambda line: line.partition("#")[0].count(" --"), default=""
    )
    try:
        inner = shlex.split(expanded(line, variables, _SHELLS_VARIABLE), comments=True)
    except ValueError as failure:
        refuse(origin, f"cannot be read as a shell line: {failure}")
    end = next((i for i, word in enumerate(inner) if re.match(r"[0-9]?[>|;&]", word)), len(inner))
    return [(word, origin) for word in inner[:end] if word != "exec"]


def unwrap_entrypoint(words: list[Word]) -> list[Word]:
    """Drop the words before the scheduler's name, such as go-runner, which is the entrypoint of upstream's image."""
    is_wrapped = bool(words) and posixpath.basename(words[0][0]) in _WRAPPERS
    for index, (word, _) in enumerate(words):
        program = "" if word.startswith("-") else posixpath.basename(word)
        is_upstreams = program == "kube-scheduler" and (index == 0 or "/" in word)
        if is_upstreams or (is_wrapped and "scheduler" in program and "." not in program and "=" not in word):
            return words[index:]
    return words


def flags_in(words: list[Word], known: Mapping[str, Flag]) -> tuple[dict[str, FlagValue], list[FlagValue]]:
    """Return each flag's last value, and the values that a later value overrides."""
    flags: dict[str, FlagValue] = {}
    overridden = []
    for name, given in _flags(words, known):
        if name == "feature-gates" and name in flags:
            given = given._replace(value=f"{flags[name].value},{given.value}")
        elif name in flags and flags[name].value != given.value:
            overridden.append(flags[name])
        flags[name] = given
    return flags, overridden


def _flags(words: list[Word], known: Mapping[str, Flag]) -> Iterator[tuple[str, FlagValue]]:
    switches: Collection[str] = {*_OLD_SWITCHES.split(), *(name for name in known if known[name]["type"] == "bool")}
    start = next((index for index, (word, _) in enumerate(words) if word.startswith("-")), len(words))
    remaining = deque(words[start:])
    while remaining:
        word, origin = remaining.popleft()
        if not word:
            continue
        name, value = _split_flag(word, origin)
        # A boolean flag takes a value only after an equals sign.
        if value is None and name not in switches and remaining and not remaining[0][0].startswith("--"):
            value = remaining.popleft()[0]
        yield name, FlagValue("true" if value is None else value, origin._replace(flag=name))


def _split_flag(word: str, origin: Origin) -> tuple[str, str | None]:
    if long := re.fullmatch(r"--([^-=][^=]*)(?:=(.*))?", word, re.DOTALL):
        return long[1].replace("_", "-"), long[2]
    short = re.fullmatch(r"-v=?(.+)?", word, re.DOTALL)
    if short is None:
        refuse(origin, f"{show(word)} is not a flag, and the scheduler takes no other arguments")
    return "v", short[1]


def value_of(flag: str, words: list[Word]) -> FlagValue | None:
    """Return one flag's value, from a command line that need not be a scheduler's."""
    given = None
    for (word, origin), (following, _) in zip(words, [*words[1:], ("", None)], strict=False):
        name, equals, value = word.partition("=")
        if name.replace("_", "-") == f"--{flag}":
            given = FlagValue(value if equals else following, origin._replace(flag=flag))
    return given


def gates_in(text: str) -> Iterator[tuple[str, str]]:
    for entry in filter(None, text.split(",")):
        name, _, value = entry.strip().removeprefix("kube:").partition("=")
        yield name, value
