"""Reads the scheduler's messages about a Pod that it did not bind."""

import re

_POST_FILTERS = re.compile(r" (preemption: |no new claims to deallocate|(?<=\. )not found)")
# Each pattern matches only at the start, because the rest of a message can quote the Pod.
_PLUGIN = re.compile(r'(?:binding rejected: )?running [^"]{0,40}"([^"]+)"')
_NO_REPLY = re.compile(r'(?:binding rejected: )?Post "([^"]*)"')
_BAD_STATUS = re.compile(r"(?:binding rejected: )?failed \S+ with extender at URL (\S+), code")
# Some 1.29 and 1.30 releases say this of a Pod that is pinned to a node which does not exist.
_MISSING_NODE = "nodeinfo not found"


def filter_reasons(message: str) -> str:
    """Return the filters' part of an Unschedulable message, without the part about preemption."""
    return _POST_FILTERS.split(message, maxsplit=1)[0].strip()


def failing_plugin(error: str) -> str | None:
    """Return the plugin that an error comes from, if any."""
    found = _PLUGIN.match(error)
    return found[1] if found else None


def unreachable_url(error: str) -> str | None:
    """Return the URL of an extender that gave no HTTP reply, if that is the error."""
    found = _NO_REPLY.match(error)
    return found[1] if found else None


def failing_url(error: str) -> str | None:
    """Return the URL of an extender that gave no HTTP reply or a bad status, if that is the error."""
    found = _NO_REPLY.match(error) or _BAD_STATUS.match(error)
    return found[1] if found else None


def is_extenders_reply(error: str) -> bool:
    """Return whether an error is the text of an extender's reply. Such a text names neither extender nor verb."""
    return not (failing_plugin(error) or failing_url(error) or error.startswith(_MISSING_NODE))
