"""Makes text fit to show. Every message passes `safe`, and every step here takes linear time."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

HIDDEN = "[hidden]"
# A credential's field or flag, as opposed to a label's `key` or a `keyFile`.
SECRET_KEY = re.compile(
    r"(token|passw(or)?d|secret|key[-_]?data|(api|private|access)[-_]?key|connectionString)$", re.IGNORECASE
)
# The names of variables and headers follow no rule, so a hint anywhere in one is enough.
_SECRET_NAME = re.compile("token|pass|pwd|secret|key|credential|auth", re.IGNORECASE)
_SHOWN_LENGTH, _LONGEST_MESSAGE = 80, 1024
_WORD = re.compile(r'[^\s"]+')
_QUERY_VALUE = re.compile(r"([?&][^?&=]*+=)[^&]+")
_DIGEST = re.compile("sha[0-9]+:")
# A credential in a sentence: after a header's scheme, after a name and a colon, or a JSON Web Token. A plain word
# after a colon is more often the rest of an error, so the value must be quoted or have a digit.
_VALUE = r"""(?:"[^"]{1,4096}+"|'[^']{1,4096}+'|(?=[^\s0-9]{0,200}+[0-9])[^\s,;]++)"""
_IN_A_SENTENCE = re.compile(
    rf"""(?i)(\b(?:bearer|basic) |(?:token|passw(?:or)?d|secret|(?:api|access)[-_]?key)["']?: ?){_VALUE}"""
    r"|\beyJ[\w-]{10,}+[\w.-]*+"
)
# A shorter value would also be found inside ordinary words.
_SHORTEST_SECRET = 4
# Each secret costs one pass over the text.
_MOST_SECRETS = 1000
# A placeholder for HIDDEN until the last pass. A secret could match a part of that word, and make the text grow.
_GAP = "\uffff"


def safe(text: str, secrets: Iterable[str] = ()) -> str:
    """Return the text as one line, with control characters escaped, and with `secrets` and other credentials hidden."""
    for secret in secrets:
        text = text.replace(secret, _GAP)
    text = text.replace(_GAP, HIDDEN)
    if "@" in text or "=" in text:
        text = _WORD.sub(lambda word: _without_credentials(word[0]), text)
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def safe_message(text: str) -> str:
    """Return what another program wrote about an object, as one short line without credentials."""
    line = " ".join(text[: 8 * _LONGEST_MESSAGE].split())
    return clipped(safe(_IN_A_SENTENCE.sub(lambda found: (found[1] or "") + HIDDEN, line)), _LONGEST_MESSAGE)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def show(value: Any) -> str:
    """Format a user's value for a one-line message."""
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        # Hidden as a whole and before it is cut, since a password can hold a space.
        value = clipped(_without_credentials(value), _SHOWN_LENGTH)
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return clipped(json.dumps(value), _SHOWN_LENGTH)


def masked(value: Any) -> Any:
    """Return a copy of the same shape, without the credentials."""
    if isinstance(value, dict):
        return {key: HIDDEN if _is_secret(value, key) else masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [HIDDEN if _is_secret(value, index) else masked(item) for index, item in enumerate(value)]
    return _without_credentials(value) if isinstance(value, str) else value


def _is_secret(parent: Any, step: str | int) -> bool:
    if not isinstance(parent[step], str) or not parent[step]:
        return False
    if isinstance(step, int):
        flag = parent[step - 1] if step else None
        return isinstance(flag, str) and flag.startswith("-") and "=" not in flag and bool(SECRET_KEY.search(flag))
    if step == "value":
        return isinstance(parent.get("name"), str) and bool(_SECRET_NAME.search(parent["name"]))
    return bool(SECRET_KEY.search(step))


def secrets_in(source: Any) -> list[str]:
    found = [secret for secret in _secret_values(source) if len(secret) >= _SHORTEST_SECRET]
    return sorted(found[:_MOST_SECRETS], key=len, reverse=True)


def _secret_values(source: Any) -> Iterator[str]:
    pending = [source]  # No recursion: the source may be too deep for it.
    while pending:
        node = pending.pop()
        if isinstance(node, dict | list):
            for step in node if isinstance(node, dict) else range(len(node)):
                pending.append(node[step])
                if _is_secret(node, step):
                    yield node[step]


def _without_credentials(word: str) -> str:
    name, _, value = word.partition("=")
    if value and SECRET_KEY.search(name) and "?" not in name:
        return _without_user(f"{name}={HIDDEN}")
    address, mark, query = _without_user(word).partition("?")
    return address + _QUERY_VALUE.sub(rf"\1{HIDDEN}", mark + query)


def _without_user(word: str) -> str:
    """Hide user:password@, or anything before an @ after a scheme, but not an image's tag@sha256."""
    before, at, host = word.rpartition("@")
    if not at or _DIGEST.match(host):
        return word
    scheme, slashes, _ = before.partition("://")
    if slashes:
        return f"{scheme}://...@{host}"
    path, slash, user = before.rpartition("/")
    return f"{path}{slash}...@{host}" if ":" in user else word


def some(names: Sequence[str], shown: int = 5) -> str:
    """List the first names, and count the rest."""
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
