"""The configs that the search tries, and how a config is written as a profile."""

import json
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from schedop.api import names
from schedop.gojson.values import Object
from schedop.gojson.yaml_reader import read_documents
from schedop.problems.text import safe

_COMMENT_WIDTH = 110


class Preference(NamedTuple):
    words: str
    label: str
    # Each weight, with the values of the label that get it.
    ranks: tuple[tuple[int, tuple[str, ...]], ...]


class Spreading(NamedTuple):
    words: str
    # Each topology label with its maxSkew. A larger maxSkew spreads more weakly.
    constraints: tuple[tuple[str, int], ...]


class Candidate(NamedTuple):
    preference: Preference | None
    spreading: Spreading
    resources: tuple[str, ...] = ("cpu", "memory")
    packing_weight: int = 1
    spreading_weight: int = 2
    preference_weight: int = 2
    is_balanced: bool = False
    scores_all_nodes: bool = False

    def spec(self) -> Object:
        """Return the profile's spec. It is parsed from the YAML, so that what is printed is what was simulated."""
        spec: Object = read_documents(self.text("tuned").encode())[0].value["spec"]
        return spec

    @property
    def summary(self) -> str:
        preference = f", and prefers {self.preference.words}" if self.preference else ""
        return f"fills the fullest nodes by {' and '.join(self.resources)}, spreads {self.spreading.words}{preference}"

    def text(self, name: str) -> str:
        """Return the candidate as a SchedulerProfile in YAML, with comments that explain each setting."""
        return _template().render(self._asdict(), name=name, api_version=names.API_VERSION, kind=names.KIND)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"quoted": json.dumps, "comment": lambda text: "\n".join(comment(text))}
    return environment.get_template("profile.yaml.jinja")


def comment(text: str) -> Iterator[str]:
    """Wrap text into the lines of a YAML comment."""
    return (f"# {line}" for line in textwrap.wrap(safe(text), _COMMENT_WIDTH, break_on_hyphens=False))
