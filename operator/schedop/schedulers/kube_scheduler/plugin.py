"""What the engine knows of one plugin."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from schedop.gojson.decoding import Model
from schedop.problems.problem import FieldPath, Problem
from schedop.schedulers.base import Dependency, ValidationRequest


class Build(NamedTuple):
    """The binary that will read the config."""

    minor: int
    gates: frozenset[str]
    request: ValidationRequest


class PluginArgs(Model):
    api_version: str = ""
    kind: str = ""

    # Most in-tree args are checked on loading. The others are checked only if their plugin is enabled.
    checked_when_unused: ClassVar[bool] = False

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        """Yield what is wrong with the args as they were written, without changing the args."""
        yield from ()

    def apply_defaults(self, build: Build) -> None:
        """Fill in what depends on other fields, and replace what the plugin would replace."""

    def dependencies(self) -> Sequence[Dependency]:
        return ()


class Plugin(NamedTuple):
    points: Sequence[str]
    args: type[PluginArgs] | None = None
    # For each point: the points without which the plugin fails Pods there.
    needs: Mapping[str, Sequence[str]] = {}
    # With this gate off, the plugin does nothing and so needs nothing.
    gate: str | None = None
    dependencies: Sequence[Dependency] = ()


Registry = Mapping[str, Plugin]
