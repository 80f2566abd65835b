"""The scheduler's words about a Pod that fits no node."""

import re

_POST_FILTERS = re.compile(" (preemption: |no new claims to deallocate)")


def filter_reasons(message: str) -> str:
    """Without what the plugins that run afterwards have to say."""
    return _POST_FILTERS.split(message, maxsplit=1)[0].strip()
