"""A profile as one scheduler's converter leaves it, before its workload is added and it is shortened."""

import re
from typing import NamedTuple

from schedop.api import names
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.gojson.values import Object
from schedop.migrate.image import Image
from schedop.problems.errors import InputError
from schedop.problems.text import show


class Draft(NamedTuple):
    name: str
    spec: Object
    image: Image
    # The scheduler names that the old set-up serves.
    served: list[str]


def profile_name(chosen: str | None, own: list[str]) -> str:
    """Return the name that the user chose, or else a name made from the input's first scheduler name."""
    if not chosen and DEFAULT_SCHEDULER in own:
        raise InputError(f"the input serves {DEFAULT_SCHEDULER}, which a second scheduler must not; give it a --name")
    name = chosen or re.sub("[^a-z0-9]+", "-", own[0].lower())[: names.NAME_LIMIT].strip("-")
    if not names.is_profile_name(name):
        raise InputError(f"--name cannot be {show(name)}: {names.NAME_RULE}")
    return name
