"""What each Kubernetes minor's scheduler has. docs/contributing/releases.md says where `tables/` comes from."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from schedop.schedulers.release import Release

_FOLDER = Path(__file__).parent / "tables"
_FILES = {int(file.stem.removeprefix("1.").removesuffix("-preview")): file for file in _FOLDER.glob("1.*.json")}
# A preview's table is from a pre-release. What it removes is certain, but the final release may add anything.
PREVIEWS = frozenset(minor for minor, file in _FILES.items() if file.stem.endswith("-preview"))
OLDEST, NEWEST = min(_FILES), max(_FILES.keys() - PREVIEWS)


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
    """Return a minor's table. A minor that is newer than every table gets the last table."""
    return Table(**json.loads(_FILES[min(minor, max(_FILES))].read_bytes()))


@cache
def removed_gates(minor: int) -> dict[str, Gate]:
    """Return the gates that an earlier minor had and this minor lacks, each in its last state."""
    earlier = {name: gate for before in sorted(_FILES) if before < minor for name, gate in table(before).gates.items()}
    return {name: gate for name, gate in earlier.items() if name not in table(minor).gates}


def kubernetes_releases() -> dict[int, Release]:
    return {minor: Release(1, minor, int(table(minor).release.split(".")[2])) for minor in range(OLDEST, NEWEST + 1)}
