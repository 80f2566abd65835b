"""Finds credentials that are written into a spec."""

import re
from collections.abc import Iterator
from typing import Any

from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, warning

# Narrower than the names that messages hide, because a match here holds the spec back. A name that only ends in
# "secret" usually names a Secret.
_CREDENTIAL_NAME = re.compile(
    r"(token|passw(or)?d|client[-_]?secret|key[-_]?data|(api|private|secret|secret[-_]?access)[-_]?key)$", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/:@]*+:(?!\$\()[^/@]++@")
_WORD_SEPARATORS = re.compile(r"[\s?&]+")
_ADVICE = "keep it in a Secret, which the Pod mounts or reads into a variable"


def credential_problems(value: Any, at: FieldPath) -> Iterator[Problem]:
    if isinstance(value, dict):
        for key, item in value.items():
            name = value.get("name") if key == "value" else key
            if _is_credential(name, item):
                yield warning(Code.SECRET_IN_CONFIG, at / key, f"is a credential; {_ADVICE}")
            else:
                yield from credential_problems(item, at / key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            before = value[index - 1] if index else None
            if isinstance(before, str) and before.startswith("--") and _is_credential(before, item):
                yield warning(Code.SECRET_IN_CONFIG, at / index, f"is a credential; {_ADVICE}")
            else:
                yield from credential_problems(item, at / index)
    elif isinstance(value, str):
        yield from _problems_in_text(value, at)


def _problems_in_text(value: str, at: FieldPath) -> Iterator[Problem]:
    if _URL_PASSWORD.search(value):
        text = "holds a password; remove it, and authenticate with a client certificate or through a sidecar"
        yield warning(Code.SECRET_IN_CONFIG, at, text)
    elif _assigns_a_credential(value):
        yield warning(Code.SECRET_IN_CONFIG, at, f"holds a credential; {_ADVICE}")


def _assigns_a_credential(text: str) -> bool:
    """Return whether a flag or a URL's query has a part such as token=abc."""
    assignments = (word.partition("=") for word in _WORD_SEPARATORS.split(text))
    return any(_is_credential(name, value) for name, _, value in assignments)


def _is_credential(name: Any, value: Any) -> bool:
    """Return whether a named value is a credential itself, and not a switch, a file or a reference to a variable."""
    if not (isinstance(name, str) and isinstance(value, str) and _CREDENTIAL_NAME.search(name)):
        return False
    return value.lower() not in ("", "true", "false") and not value.startswith(("/", "$", "-"))
