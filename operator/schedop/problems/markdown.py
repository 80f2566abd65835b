"""Users' text in a comment on a pull request."""

import re

from schedop.problems.text import safe


def code_span(text: str) -> str:
    fence = _fence(text, 1)
    return f"{fence} {safe(text)} {fence}" if "`" in text else f"`{safe(text)}`"


def code_block(lines: list[str], language: str) -> list[str]:
    fence = _fence("\n".join(lines), 3)
    return [f"{fence}{language}", *map(safe, lines), fence]


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
