"""The scheduler's words about a Pod that fits no node."""

import re

_POST_FILTERS = re.compile(" (preemption: |no new claims to deallocate)")


def filter_reasons(message: str) -> str:
    """Return the filters' part of an Unschedulable message, without the part about preemption."""
    return _POST_FILTERS.split(message, maxsplit=1)[0].strip()
