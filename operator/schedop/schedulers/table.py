"""What each Kubernetes minor's scheduler has. docs/contributing/releases.md says where `tables/` comes from."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from schedop.schedulers.release import Release

OLDEST, NEWEST = 29, 37


class Gate(TypedDict):
    stage: str
    default: bool
    locked: NotRequired[bool]
    needs: NotRequired[list[str]]


class Flag(TypedDict):
    type: str
    default: NotRequired[str]
    choices: NotRequired[str]


class DefaultPlugin(TypedDict):
    weight: int
    gate: NotRequired[str]


class Table(NamedTuple):
    release: str
    points: list[str]
    defaults: dict[str, DefaultPlugin]
    plugins: dict[str, list[str]]
    flags: dict[str, Flag]
    gates: dict[str, Gate]


@cache
def table(minor: int) -> Table:
    return Table(**json.loads((Path(__file__).parent / "tables" / f"1.{min(minor, NEWEST)}.json").read_bytes()))


def kubernetes_releases() -> dict[int, Release]:
    return {minor: Release(1, minor, int(table(minor).release.split(".")[2])) for minor in range(OLDEST, NEWEST + 1)}
